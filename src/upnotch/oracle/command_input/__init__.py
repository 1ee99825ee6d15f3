"""Varies the input of a timed command, in any language, so that a cache or a special case for that input shows.

The input is the text files that the command reads, and the sizes on its command line. `calibration` finds at the
baseline how it may vary, `texts` and `placing` vary it, and `check` tries a would-be keep on it.
"""
