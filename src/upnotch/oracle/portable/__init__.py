"""The parts of the oracle that a probe in the project's own interpreter needs too.

These modules run on Python 3.9 and later. They import only the standard library and, relatively, each other.
"""
