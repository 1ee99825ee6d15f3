"""The oracle for Go: it records the calls that tests and benchmarks make, and plays them on each commit.

Nothing is written into a checkout. `probes/instrument` makes copies of the source with hooks in them, and `overlay`
builds those with the package `probes/player`. `journal` runs the tests and benchmarks in that build, and `capture`
turns their calls into cases. `signatures` gives each call its types, and `notation` writes it as Go. `races` runs the
race detector.
"""
