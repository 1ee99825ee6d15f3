"""Allows one measurement at a time on this machine, whichever repository it is for.

Two measurements at once would slow each other down. A `Transcript` is where progress is shown and logged.
"""

import contextlib
import fcntl
from collections.abc import Iterator

from upnotch.core.home import measure_lock
from upnotch.execution.transcript import Transcript


@contextlib.contextmanager
def machine_lock(transcript: Transcript) -> Iterator[None]:
    """Hold the right to measure. If another process has it, say so and wait."""
    with measure_lock().open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            transcript.step("waiting for another measurement on this machine")
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield
