"""Tells how far one case has moved, and how easily its noise alone could have done that.

The values here are *merits*: the results of single trials, turned so that higher is better. A trial that gave no
number is None, which is worse than any number. A case is *flaky* if its result varies on unchanged code.
"""

import math
from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

from upnotch.verdict import stats
from upnotch.verdict.cases.scale import mean, numbers

Merits = Sequence[float | None]

# A flaky case whose rate of passing moves by no more than this is taken as it was.
SLIGHT_RATE = 0.2
# The baseline's trials count as the parent's too, unless their rates of passing are further apart than this.
_SAME_RATE = 0.5
# Numbers that differ by no more than this share of their size are the same, but for the order of a sum.
_ROUNDING = 1e-9


class Shift(NamedTuple):
    """One case's move from the old code to the new."""

    # It is above zero for a gain, and below for a loss.
    size: float = 0.0
    # About how often a flaky case moves as far as this on unchanged code.
    chance: float = 1.0
    # Whether the move is small beside the case's noise.
    is_slight: bool = True
    # Whether every new trial went the same way.
    is_unanimous: bool = False

    def is_shown(self, flaky_cases: int, alpha: float) -> bool:
        """Whether noise is unlikely to have moved any of that many flaky cases so far.

        Where nothing is flaky, a result that repeats needs no statistics.
        """
        if not self.size:
            return False
        return (self.is_unanimous and not flaky_cases) or self.chance * max(flaky_cases, 1) <= alpha


def varies(values: Merits) -> bool:
    return any(not _is_same(value, values[0]) for value in values)


def between(old: Merits, new: Merits, earlier: Merits = ()) -> Shift:
    """Compare the old code's trials with the new code's. `earlier` has the baseline's, which tell of the noise."""
    if not old or not new or not varies([*old, *new]):
        return Shift()
    if {*old, *new} <= {0, 1}:
        old_passes, earlier_passes = [value == 1 for value in old], [value == 1 for value in earlier]
        if earlier and abs(fmean(old_passes) - fmean(earlier_passes)) <= _SAME_RATE:
            old_passes += earlier_passes
        return _of_rates(old_passes, [value == 1 for value in new])
    have_numbers = _of_rates([value is not None for value in old], [value is not None for value in new])
    if not have_numbers.is_slight or not numbers([old]) or not numbers([new]):
        return have_numbers
    return _of_numbers(numbers([old]), numbers([new]), numbers([earlier]))


def _of_numbers(old: Sequence[float], new: Sequence[float], earlier: Sequence[float]) -> Shift:
    """Compare two means by Student's t, with the noise of the unchanged code alone, which no candidate can raise."""
    size = (mean(new) or 0) - (mean(old) or 0)
    if not varies(old) and not varies(earlier):
        # No noise has been seen, so all that can be counted is how often the result has left its one value.
        usual = len(old) + sum(_is_same(value, old[0]) for value in earlier)
        moved = [not _is_same(value, old[0]) and (value > old[0]) == (size > 0) for value in new]
        return _of_rates([False] * usual, moved)._replace(size=size if any(moved) else 0.0)
    groups = [(group, mean(group) or 0) for group in (old, earlier) if group]
    freedom = sum(len(group) - 1 for group, _ in groups)
    noise = math.hypot(*(value - middle for group, middle in groups for value in group)) / math.sqrt(freedom)
    t = size / (noise * math.sqrt(1 / len(old) + 1 / len(new)))
    is_unanimous = max(new) < min(old) or min(new) > max(old)
    return Shift(size, stats.student_p(t, freedom), abs(size) <= noise, is_unanimous)


def _of_rates(old: Sequence[bool], new: Sequence[bool]) -> Shift:
    """Compare how often something is true. The chance is the likelihood of one rate for both, over that of two."""
    size = fmean(new) - fmean(old)
    chance = math.exp(_log_likelihood([*old, *new]) - _log_likelihood(old) - _log_likelihood(new))
    return Shift(size, chance, abs(size) <= SLIGHT_RATE + _ROUNDING, all(new) if size > 0 else not any(new))


def _log_likelihood(outcomes: Sequence[bool]) -> float:
    counts = (sum(outcomes), len(outcomes) - sum(outcomes))
    return sum(times * math.log(times / len(outcomes)) for times in counts if times)


def _is_same(one: float | None, other: float | None) -> bool:
    return one == other or (one is not None and other is not None and math.isclose(one, other, rel_tol=_ROUNDING))
