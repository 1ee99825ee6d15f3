"""`init --from-tests` for JavaScript and TypeScript: makes a benchmark file from the calls that the tests make.

`drafting` records the calls and tries each by itself, `choice` picks those that are worth timing, and `benchmark_file`
writes them as code. A *case* is a list of calls, of which the earlier ones make the objects that the last one needs.
"""
