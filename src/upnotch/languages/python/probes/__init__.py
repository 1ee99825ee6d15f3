"""Scripts that run in other interpreters: Python 3.9 and later, and nothing of upnotch is imported."""
