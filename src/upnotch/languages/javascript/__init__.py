"""JavaScript and TypeScript: vitest's benchmarks and tests."""

from pathlib import Path

PROBES = Path(__file__).parent / "probes"
