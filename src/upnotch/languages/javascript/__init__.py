"""JavaScript and TypeScript: vitest's benchmarks and tests."""

from pathlib import Path

# This folder holds the scripts of upnotch's that run inside the project's Node processes.
PROBES = Path(__file__).parent / "probes"
