"""The formats of recorded calls and their answers, and the code that varies their inputs for timing.

upnotch needs them, and so does its *probe*, the code that it runs inside the project's own interpreter.
These modules run on Python 3.9 and later. They import only the standard library and, relatively, each other.
"""
