"""What a night may use up: iterations, hours, money and the disk."""

import contextlib
import math
import signal
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from upnotch.core.home import fullness
from upnotch.core.text import count
from upnotch.loop.agents.base import Usage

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
    # In seconds, of those that made an edit.
    longest_turn: float = 0.0
    _dearest_turn: float = 0.0
    # By lane: the dollars that its open turn may spend, and its turns in a row that used tokens and cost nothing.
    _allowed: dict[int, float] = field(default_factory=dict)
    _unpriced: Counter[int] = field(default_factory=Counter)
    _started: float = field(default_factory=time.monotonic)

    @property
    def seconds_left(self) -> float:
        return self._started + self.hours * 3600 - time.monotonic()

    @property
    def _spare(self) -> float:
        return self.dollars - self.spent - sum(self._allowed.values())

    def can_spare_money(self) -> bool:
        """Whether what the open turns leave is enough for another."""
        return not self._allowed or self._spare > self._dearest_turn

    def allow(self, lane: int, idle: int) -> float:
        """The dollars for a turn: one of `idle` shares, so that all lanes together keep to the budget."""
        if self.dollars == math.inf:
            return math.inf
        self._allowed[lane] = min(self._spare, max(self._spare / idle, self._dearest_turn))
        return self._allowed[lane]

    def spend(self, lane: int, usage: Usage) -> None:
        self._allowed.pop(lane, None)
        self.spent += usage.cost or 0
        self._dearest_turn = max(self._dearest_turn, usage.cost or 0)
        self._unpriced[lane] = 0 if usage.cost else self._unpriced[lane] + bool(usage.output_tokens)

    def check(self, lane: int) -> None:
        if self._unpriced[lane] >= _UNPRICED_TURNS and self.dollars < math.inf == min(self.iterations, self.hours):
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
    for full in filter(None, map(fullness, folders)):
        raise Ending("disk_full", f"{full}. Free some, and run again", failed=True)
