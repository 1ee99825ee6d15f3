"""Ruby: minitest, RSpec and benchmark-ips."""

from pathlib import Path

# This folder holds the scripts of upnotch's that run inside the project's Ruby processes.
PROBES = Path(__file__).parent / "probes"
