"""The patterns of the names of Python's test and benchmark files, which experiments may not edit."""

TESTS = ("conftest.py", "test_*.py", "*_test.py", "tests.py", "bench_*.py", "*_bench.py", "bench.py", "asv_bench/")
