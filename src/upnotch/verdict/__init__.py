"""The statistics and the rules that turn measured pairs into a verdict. Nothing in this package does any I/O.

A pair is one measurement of a candidate change and of its parent commit. The verdict says whether the change is kept.
"""
