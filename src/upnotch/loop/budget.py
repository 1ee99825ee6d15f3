"""What a night may use up: iterations, hours, money and the disk.

A night is one `upnotch run`. Each of its lanes has an agent, which makes one change in each turn. An iteration is one
change with its verdict. A limit that is reached raises an `Ending`, which stops the lane or the night.
"""

import contextlib
import math
import signal
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from upnotch.core.home import fullness
from upnotch.core.text import count
from upnotch.loop.agents.base import Usage
from upnotch.loop.ending import Ending

_SECONDS_PER_HOUR = 3600
# A verdict that is under way when the time is up gets this share of the budget more, up to a limit.
_GRACE_SHARE = 0.1
_MOST_GRACE_SECONDS = 60
# No timer is set for a budget of years or without end.
_LONGEST_TIMER_SECONDS = 1e8
# A timer of 0 seconds would never go off.
_SHORTEST_TIMER_SECONDS = 0.001
# After this many turns in a row that used tokens and cost nothing, the agent is taken not to know its model's price.
_UNPRICED_TURNS = 2


class Budget:
    """The limits of one night, and what all its lanes have used of them. The hours count from when it is made."""

    def __init__(self, iterations: float = math.inf, hours: float = math.inf, dollars: float = math.inf) -> None:
        self.iterations = iterations
        self.hours = hours
        self.dollars = dollars
        # The number of iterations that have a verdict.
        self.done = 0
        # The dollars of the turns that have ended.
        self.spent = 0.0
        self._dearest_turn_dollars = 0.0
        # The dollars that each lane's open turn may spend, by the lane's number.
        self._reserved_dollars: dict[int, float] = {}
        # Each lane's number of turns in a row that used tokens and reported no cost.
        self._unpriced_turns: Counter[int] = Counter()
        self._started = time.monotonic()

    @property
    def seconds_left(self) -> float:
        return self._started + self.hours * _SECONDS_PER_HOUR - time.monotonic()

    @property
    def cost_is_only_limit(self) -> bool:
        return self.dollars < math.inf and self.iterations == math.inf and self.hours == math.inf

    @property
    def _unreserved_dollars(self) -> float:
        return self.dollars - self.spent - sum(self._reserved_dollars.values())

    def can_spare_money(self) -> bool:
        """Whether what the open turns leave is enough for another turn."""
        return not self._reserved_dollars or self._unreserved_dollars > self._dearest_turn_dollars

    def reserve(self, lane: int, idle_lanes: int) -> float:
        """Set aside the dollars that the lane's next turn may spend, and return them.

        The `idle_lanes`, which are not in a turn, share what is left, so that all lanes together keep to the budget.
        While the money lasts, a share is no smaller than the dearest turn so far.
        """
        if self.dollars == math.inf:
            return math.inf
        available = self._unreserved_dollars
        share = max(available / idle_lanes, self._dearest_turn_dollars)
        self._reserved_dollars[lane] = min(available, share)
        return self._reserved_dollars[lane]

    def spend(self, lane: int, usage: Usage) -> None:
        """Count what the lane's turn has cost, and release what was set aside for it."""
        self._reserved_dollars.pop(lane, None)
        if usage.cost:
            self.spent += usage.cost
            self._dearest_turn_dollars = max(self._dearest_turn_dollars, usage.cost)
            self._unpriced_turns[lane] = 0
        elif usage.output_tokens:
            self._unpriced_turns[lane] += 1

    def check(self, lane: int) -> None:
        """Raise an Ending if a limit is reached, or if this lane could never reach the only limit that there is."""
        if self._unpriced_turns[lane] >= _UNPRICED_TURNS and self.cost_is_only_limit:
            why = "the agent knows no price for this model, so --max-cost would never be reached. Use --hours"
            raise Ending("agent_unusable", why, failed=True)
        if self.done >= self.iterations:
            raise Ending("iterations", f"the budget of {count(self.done, 'iteration')} is used up")
        if self.seconds_left <= 0:
            raise Ending("hours", "the time is up")
        if self.spent >= self.dollars:
            raise Ending("cost", f"${self.spent:.2f} of the budget of ${self.dollars:.2f} is spent")

    @contextlib.contextmanager
    def deadline_enforced(self) -> Iterator[None]:
        """Interrupt the block, as Ctrl+C does, a little after the time is up. Until then a verdict may finish."""
        if self.seconds_left < _LONGEST_TIMER_SECONDS:
            grace = min(_MOST_GRACE_SECONDS, self.hours * _SECONDS_PER_HOUR * _GRACE_SHARE)
            signal.signal(signal.SIGALRM, lambda *_: signal.raise_signal(signal.SIGINT))
            signal.setitimer(signal.ITIMER_REAL, max(self.seconds_left + grace, _SHORTEST_TIMER_SECONDS))
        try:
            yield
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)


def check_disks(folders: Iterable[Path]) -> None:
    """Raise an Ending if the disk of one of these folders is all but full."""
    for folder in folders:
        if message := fullness(folder):
            raise Ending("disk_full", f"{message}. Free some, and run again", failed=True)
