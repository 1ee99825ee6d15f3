"""Holds changed code to the project's own formatters, linters and type checkers, which `languages/linting/` finds.

What a tool can mend by itself, `export` has it mend. So a candidate is judged by the findings that are left after that.
"""
