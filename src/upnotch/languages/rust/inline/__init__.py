"""Compares two versions of a Rust file, to put its tests back or to refuse the change. Nothing here does I/O."""
