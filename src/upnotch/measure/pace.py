"""Chooses how closely two sides can share the machine for a piece of work, by what their threads were seen to do.

The *sides* are the checkouts of a candidate change and of its parent commit. The more closely their commands take
turns, the more alike load hits them. But turns are unfair to work that waits, and one core is unfair to parallel work.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum

# Work that waits for more than this share of its time does not take turns.
_MOSTLY_WAITING = 0.25
# Work does not take turns either if the sides' shares of waiting differ by more than this.
_WAITING_DIFFERENCE = 0.02
# This many standard errors of that difference are allowed on top.
_WAITING_ERRORS = 2
# To share one core, the sides' `further_cores` may differ by at most this share of `most_parallel`.
_PARALLEL_DIFFERENCE_SHARE = 0.6


class Pace(Enum):
    """How the two sides of a measurement share the machine. The values are the words in the log."""

    # The sides do not take turns. Waiting goes on while a process is suspended, so in turns it would seem to cost
    # nothing.
    APART = "one after the other"
    # The turns have equal wall time.
    SHARED = "in turns, on all cores"
    # The turns have equal CPU time, so other load drops out.
    CORE = "in turns, on one core"


@dataclass
class ThreadActivity:
    """Running totals of what one side's threads were doing whenever upnotch looked at them."""

    looks: int = 0
    # The looks at which no thread was at work.
    waiting: int = 0
    # These three count only the time in which the side ran freely, since resuming it wakes every thread. They are its
    # wall seconds, its CPU seconds, and the wall seconds in which several threads wanted a core.
    wall: float = 0.0
    used: float = 0.0
    crowded: float = 0.0

    @property
    def waiting_share(self) -> float:
        return self.waiting / max(self.looks, 1)

    @property
    def further_cores(self) -> float:
        """How many cores the side keeps busy besides one."""
        if not self.wall:
            return 0
        by_cpu_time = self.used / self.wall - 1
        # On a loaded machine, parallel threads may get only one core's CPU time between them, so crowding counts too.
        # But load also makes threads queue that are not parallel work, so only crowding in over half of the time
        # counts.
        by_crowding = 2 * self.crowded / self.wall - 1
        return max(0, by_cpu_time, by_crowding)


def choose(sides: Sequence[ThreadActivity], most_parallel: float) -> Pace:
    """Return the closest pace that is fair to both sides.

    `most_parallel` is how many further cores the work may keep busy, and still be held to one.
    """
    parent, candidate = sides
    looks = max(1, min(parent.looks, candidate.looks))
    # One look more or less may be chance.
    if max(parent.waiting_share, candidate.waiting_share) > _MOSTLY_WAITING + 1 / looks:
        return Pace.APART
    standard_error = math.sqrt((parent.waiting_share + candidate.waiting_share) / looks)
    if abs(candidate.waiting_share - parent.waiting_share) > _WAITING_DIFFERENCE + _WAITING_ERRORS * standard_error:
        return Pace.APART
    fewer, more = sorted([parent.further_cores, candidate.further_cores])
    if more > most_parallel or more - fewer > most_parallel * _PARALLEL_DIFFERENCE_SHARE:
        return Pace.SHARED
    return Pace.CORE
