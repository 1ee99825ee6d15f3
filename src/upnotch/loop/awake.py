"""Keeps the machine from sleeping, where the system offers that."""

import contextlib
import shutil
import subprocess
from collections.abc import Iterator

# Each keeps the machine awake for as long as the command after it runs. The first is macOS's, the second Linux's.
_INHIBITORS = (
    ("caffeinate", "-is"),
    ("systemd-inhibit", "--what=idle:sleep", "--who=upnotch", "--why=A run is under way"),
)


@contextlib.contextmanager
def kept_awake() -> Iterator[None]:
    """Keep the machine awake during the block. On a system without an inhibitor, do nothing."""
    installed = [argv for argv in _INHIBITORS if shutil.which(argv[0])]
    if not installed:
        yield
        return
    # `cat` ends when its input does, so the hold ends with upnotch, even after `kill -9`.
    with subprocess.Popen(
        [*installed[0], "cat"],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    ) as inhibitor:
        try:
            yield
        finally:
            inhibitor.terminate()
