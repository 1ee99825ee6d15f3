"""How closely two sides can share the machine for a piece of work, going by what they were seen to do. No I/O."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum

_MOSTLY_WAITING = 0.25


class Pace(Enum):
    # One after the other. Waiting goes on while a process is suspended, so in turns it would seem to cost nothing.
    APART = "one after the other"
    # Turns of equal wall time, on all cores.
    SHARED = "in turns, on all cores"
    # Turns of equal CPU time, on one core. Other load then drops out.
    CORE = "in turns, on one core"


@dataclass
class ThreadActivity:
    """Counts of looks at one side's threads."""

    looks: int = 0
    waiting: int = 0
    # From the time in which it ran freely, since resuming wakes every thread: its wall and CPU seconds, and those wall
    # seconds in which several threads wanted a core.
    wall: float = 0.0
    used: float = 0.0
    crowded: float = 0.0

    @property
    def further_cores(self) -> float:
        """How many it keeps busy besides one. Load hides them from the CPU time, and makes any threads crowd."""
        return max(0, self.used / self.wall - 1, 2 * self.crowded / self.wall - 1) if self.wall else 0


def choose(sides: Sequence[ThreadActivity], most_parallel: float) -> Pace:
    """`most_parallel` is how many further cores work may keep busy, and still be held to one."""
    base, candidate = (side.waiting / max(side.looks, 1) for side in sides)
    looks = max(1, min(side.looks for side in sides))
    if max(base, candidate) > _MOSTLY_WAITING + 1 / looks:
        return Pace.APART
    if abs(candidate - base) > 0.02 + 2 * math.sqrt((base + candidate) / looks):
        return Pace.APART
    low, high = sorted(side.further_cores for side in sides)
    return Pace.SHARED if high > most_parallel or high - low > most_parallel * 0.6 else Pace.CORE
