"""What a night may use up: iterations, hours, money and the disk."""

import contextlib
import math
import shutil
import signal
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from upnotch.loop.agents.base import Usage
from upnotch.text import count

_FREE_BYTES, _FREE_SHARE = 200 * 2**20, 0.1
_MOST_GRACE_SECONDS = 60
_UNPRICED_TURNS = 2


class Ending(Exception):
    def __init__(self, code: str, why: str, failed: bool = False) -> None:
        self.code, self.why, self.failed = code, why, failed


@dataclass
class Budget:
    """Each counts from now."""

    iterations: float = math.inf
    hours: float = math.inf
    dollars: float = math.inf
    done: int = 0
    spent: float = 0.0
    # Turns in a row that used tokens and cost nothing.
    _unpriced: int = 0
    _started: float = field(default_factory=time.monotonic)

    @property
    def seconds_left(self) -> float:
        return self._started + self.hours * 3600 - time.monotonic()

    def spend(self, usage: Usage) -> None:
        self.spent += usage.cost or 0
        self._unpriced = 0 if usage.cost else self._unpriced + bool(usage.output_tokens)

    def check(self) -> None:
        if self._unpriced >= _UNPRICED_TURNS and self.dollars < math.inf == min(self.iterations, self.hours):
            why = "the agent knows no price for this model, so --max-cost would never be reached. Use --hours"
            raise Ending("agent_unusable", why, failed=True)
        if self.done >= self.iterations:
            raise Ending("iterations", f"the budget of {count(self.done, 'iteration')} is used up")
        if self.seconds_left <= 0:
            raise Ending("hours", "the time is up")
        if self.spent >= self.dollars:
            raise Ending("cost", f"${self.spent:.2f} of the budget of ${self.dollars:.2f} is spent")

    @contextlib.contextmanager
    def enforced(self) -> Iterator[None]:
        """A verdict gets a little longer than the budget. Then it is aborted, as by Ctrl+C."""
        if self.seconds_left < 1e8:
            grace = min(_MOST_GRACE_SECONDS, self.hours * 3600 / 10)
            signal.signal(signal.SIGALRM, lambda *_: signal.raise_signal(signal.SIGINT))
            signal.setitimer(signal.ITIMER_REAL, max(self.seconds_left + grace, 0.001))
        try:
            yield
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)


def check_disks(folders: Iterable[Path]) -> None:
    """Ahead of time, since on a full disk every candidate would seem to fail."""
    for folder in folders:
        disk = shutil.disk_usage(folder)
        if disk.free < min(_FREE_BYTES, disk.total * _FREE_SHARE):
            why = (
                f"the disk that holds {folder} is full, with {disk.free / 2**20:.0f} MB left. Free some, and run again"
            )
            raise Ending("disk_full", why, failed=True)
