"""Rust: benchmarks, kernels, `cargo test`, and the tests inside source files."""

from pathlib import Path

# This folder holds the code that upnotch puts into the project's build of its benchmarks.
PROBES = Path(__file__).parent / "probes"
