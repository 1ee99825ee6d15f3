"""Rust: criterion, kernels, `cargo test`, and the tests inside source files."""

from pathlib import Path

PROBES = Path(__file__).parent / "probes"
