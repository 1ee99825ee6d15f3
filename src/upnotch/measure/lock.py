"""Allows one measurement at a time on this machine, whichever repository it is for.

Two measurements at once would slow each other down, unless each runs on a GPU of its own. A `Transcript` is where
progress is shown and logged.
"""

import contextlib
import fcntl
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO

from upnotch.core.home import home, make_private, measure_lock
from upnotch.execution.gpus import lease
from upnotch.execution.transcript import Transcript


@contextlib.contextmanager
def machine_lock(transcript: Transcript) -> Iterator[None]:
    """Hold the right to measure. If another process has it, say so and wait.

    Where the measure runs on leased GPUs, the right is shared with measurements on the other GPUs.
    """
    mode = fcntl.LOCK_SH if lease.shares_machine() else fcntl.LOCK_EX
    with _in_turn(measure_lock(), mode, lambda: transcript.step("waiting for another measurement on this machine")):
        yield


def between_measurements() -> contextlib.AbstractContextManager[None]:
    """Wait until no measurement has the machine to itself, and let none begin. This is for work that must not disturb.

    Measurements on leased GPUs share the machine with other work anyway, and are not waited for.
    """
    make_private(home())
    return _in_turn(measure_lock(), fcntl.LOCK_SH, lambda: None)


def verdict_lock(state: Path, transcript: Transcript, is_verdict: bool) -> contextlib.AbstractContextManager[None]:
    """Keep a repository's verdicts apart from its commands of `upnotch exec`. `state` is its folder of state.

    Such a command could otherwise slow a gate until it times out, or take a port that the tests need.
    """
    mode, other = (fcntl.LOCK_EX, "a command of `upnotch exec`") if is_verdict else (fcntl.LOCK_SH, "a verdict")
    return _in_turn(state / "verdict.lock", mode, lambda: transcript.step(f"waiting for {other}"))


def checkout_lock(checkout: Path, transcript: Transcript) -> contextlib.AbstractContextManager[None]:
    """Hold the right to use a checkout that the repository's lock does not cover."""
    return _in_turn(
        checkout.with_suffix(".lock"), fcntl.LOCK_EX, lambda: transcript.step("waiting for another command")
    )


@contextlib.contextmanager
def _in_turn(file: Path, mode: int, on_waiting: Callable[[], None]) -> Iterator[None]:
    with file.open("w") as lock:
        # Whoever waits holds this second lock. Otherwise overlapping shared holders could keep it waiting all night.
        with file.with_suffix(".queue").open("w") as queue:
            _take(queue, fcntl.LOCK_EX, on_waiting)
            _take(lock, mode, on_waiting)
        yield


def _take(lock: IO[str], mode: int, on_waiting: Callable[[], None]) -> None:
    try:
        fcntl.flock(lock, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        on_waiting()
        fcntl.flock(lock, mode)
