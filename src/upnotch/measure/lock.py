"""Allows one measurement at a time on this machine, whichever repository it is for.

Two measurements at once would slow each other down, unless each runs on a GPU of its own. A `Transcript` is where
progress is shown and logged.
"""

import contextlib
import fcntl
from collections.abc import Iterator
from typing import IO

from upnotch.core.home import measure_lock
from upnotch.execution.gpus import lease
from upnotch.execution.transcript import Transcript


@contextlib.contextmanager
def machine_lock(transcript: Transcript) -> Iterator[None]:
    """Hold the right to measure. If another process has it, say so and wait.

    Where the measure runs on leased GPUs, the right is shared with measurements on the other GPUs.
    """
    mode = fcntl.LOCK_SH if lease.shares_machine() else fcntl.LOCK_EX
    with measure_lock().open("w") as lock:
        # Whoever waits holds this second lock. Otherwise overlapping shared holders could keep it waiting all night.
        with measure_lock().with_suffix(".queue").open("w") as queue:
            _take(queue, fcntl.LOCK_EX, transcript)
            _take(lock, mode, transcript)
        yield


def _take(lock: IO[str], mode: int, transcript: Transcript) -> None:
    try:
        fcntl.flock(lock, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        transcript.step("waiting for another measurement on this machine")
        fcntl.flock(lock, mode)
