"""Reads how a project's tests judge the functions that its benchmarks time, for `init`'s `[oracle]` table.

`uses` finds the tests' calls of those functions, `tolerance` the tolerance that they are compared with, and `lifting`
makes `accept` and `inputs` of the code around them. `settings` puts these together.
"""
