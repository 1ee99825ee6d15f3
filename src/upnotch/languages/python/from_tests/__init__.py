"""`init --from-tests`, which builds benchmarks from the calls that the tests make. `drafting` leads the work."""
