"""Keeps the machine from sleeping, where the system offers that."""

import contextlib
import shutil
import subprocess
from collections.abc import Iterator

_INHIBITORS = (
    ("caffeinate", "-is"),
    ("systemd-inhibit", "--what=idle:sleep", "--who=upnotch", "--why=A run is under way"),
)


@contextlib.contextmanager
def kept_awake() -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        if command := next((words for words in _INHIBITORS if shutil.which(words[0])), None):
            # `cat` ends when its input does, so the hold ends with upnotch, even after `kill -9`.
            quiet = subprocess.DEVNULL
            holder = subprocess.Popen(
                [*command, "cat"], stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, start_new_session=True
            )
            stack.enter_context(holder)
            stack.callback(holder.terminate)
        yield
