"""The command line. `main` parses it, calls the command's function, and prints the `Output` that comes back.

A command's function takes the parsed flags, calls into the packages below, and words the result as JSON and as text.
"""
