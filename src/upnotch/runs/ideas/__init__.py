"""Finds the ideas that a run has tried before. They are only ever pointed out, and never refused.

`fingerprint` tells when two changes or two descriptions are the same, and `record` looks through a run's experiments.
"""
