"""Compares two versions of a Rust file, to undo a change's edits to the tests in it, or to refuse the change.

Rust keeps tests inside source files, so a change that may edit the source could also weaken its tests. Only `guard.py`
does I/O.
"""
