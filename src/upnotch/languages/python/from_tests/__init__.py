"""`init --from-tests`, which builds a file of benchmarks from the calls that the tests make into the scope.

The scope is the code that experiments may edit. This gives a project that has tests and no benchmarks something to
measure.

`drafting` leads the work. `cases` prepares the recorded calls, `screen` has a probe try them, `choice` picks some and
groups them, and `benchmark_file` writes them out, with the help of `expressions`, `literals` and `names`.
`in_tests` finds requests and whole tests to time where they are, and `reach` lists what the benchmarks miss.
"""
