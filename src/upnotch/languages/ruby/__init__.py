"""Ruby: minitest, RSpec and benchmark-ips."""

from pathlib import Path

PROBES = Path(__file__).parent / "probes"
