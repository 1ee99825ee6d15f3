"""JavaScript and TypeScript: their benchmarks, their tests, and the oracle's recorder for them."""

from pathlib import Path

# This folder holds the scripts of upnotch's that run inside the project's Node processes.
PROBES = Path(__file__).parent / "probes"
# These words start Node with the channel to upnotch as descriptor 9, since Node would make its stdin non-blocking.
START_NODE = ("/bin/sh", "-c", 'exec node "$@" 9<&0 </dev/null', "sh")
