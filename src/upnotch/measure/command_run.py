"""The record of a command that has run in turns: what it printed, and which parts of the wall time were its own.

To compare two checkouts, the *sides*, upnotch runs a command on each and suspends them by turns, so that load hits both
alike. The wall clock then includes the other side's turns, and this record serves to take those out again.
"""

import bisect
import math
from dataclasses import dataclass, field


@dataclass
class CommandRun:
    """One command on one side. It is filled in turn by turn while the command runs. All times are in seconds."""

    # The exit code. It is None while the command runs.
    code: int | None = None
    printed: bytearray = field(default_factory=bytearray)
    # The wall clock at the start and at the end of each turn, so two items for each turn.
    wall: list[float] = field(default_factory=list)
    # For each item of `wall`, the time that had been charged to this command by then.
    own: list[float] = field(default_factory=list)
    # For each piece of output, this has the bytes that were printed by then, and the wall clock.
    marks: list[tuple[int, float]] = field(default_factory=list)
    # The CPU time that was seen, which misses a process's last moment.
    used: float = 0.0
    # The time in which no thread was at work.
    waited: float = 0.0

    @property
    def output(self) -> str:
        """What it printed, with one character for each byte, so that a place in it can be passed to `share`."""
        return self.printed.decode("ascii", errors="replace")

    @property
    def text(self) -> str:
        """What it printed, for people to read."""
        return self.printed.decode(errors="replace")

    @property
    def seconds(self) -> float:
        """The whole time that was charged to the command, without the other side's turns."""
        return self.own[-1]

    def share(self, timed: float = math.inf, until: int | None = None) -> float:
        """Return the factor that takes the other side's turns out of a time that the command itself has measured.

        That timing took `timed` seconds by the command's clock, and ended when it printed the byte at `until`. By
        default it covers the whole run.
        """
        end = self.wall[-1] if until is None else self.printed_at(until)
        start = max(self.wall[0], end - timed)
        if end <= start:
            return 1.0
        return (self._own_at(end) - self._own_at(start)) / (end - start)

    def printed_at(self, place: int) -> float:
        """Return the wall clock at which the byte at this place in the output arrived."""
        piece = bisect.bisect(self.marks, place, key=lambda mark: mark[0])
        _, moment = self.marks[piece]
        return moment

    def _own_at(self, moment: float) -> float:
        """Return the time charged to the command by this moment of the wall clock, by linear interpolation."""
        # These are the indexes of the two readings around `moment`, or of the nearest two if it lies outside them all.
        after = min(max(bisect.bisect(self.wall, moment), 1), len(self.wall) - 1)
        before = after - 1
        passed_share = (moment - self.wall[before]) / (self.wall[after] - self.wall[before] or 1)
        return self.own[before] + min(passed_share, 1) * (self.own[after] - self.own[before])
