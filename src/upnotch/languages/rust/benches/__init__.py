"""Finds, builds and times benchmarks. A *harness* is the library that they are written for, such as criterion."""
