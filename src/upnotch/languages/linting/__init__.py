"""Finds the formatters, linters and type checkers that a project holds its code to. All three are called linters here.

Each language lists the `Tool`s that it knows in its own `linters.py`. `search.find` turns those that a project uses
into `Linter`s, which are commands that are ready to run. `judge/linting/` runs them.
"""
