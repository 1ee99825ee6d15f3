"""Pools the noise of a dear measure, whose runs are too few for any one commit to tell it.

A *group* is the runs of one commit. They differ only by noise, so the spread within all groups shows how much one run
varies. Values are put on a relative scale first, where 0.01 is about 1%.
"""

import math
from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

from upnotch.verdict import stats
from upnotch.verdict.series import relative

Group = Sequence[float]

# A group counts with at most this many times the typical variance, so that one run that has diverged cannot hide the
# rest of the night's gains.
_MOST_TIMES_TYPICAL = 16
# A group varies more than the pool if chance would explain its spread less often than this.
_WILDER_ALPHA = 0.05
# A run shows drift if chance would explain its distance from the earlier ones less often than this.
_DRIFT_ALPHA = 0.02


class Spread(NamedTuple):
    """The variance of one run, with the degrees of freedom that it rests on. With none, nothing is known."""

    variance: float
    freedom: int

    @classmethod
    def of(cls, group: Group) -> "Spread":
        if len(group) < 2:
            return cls(0.0, 0)
        # Taking the first value off makes the variance of equal values exactly zero.
        distances = [value - group[0] for value in group]
        mean = fmean(distances)
        return cls(sum((distance - mean) ** 2 for distance in distances) / (len(group) - 1), len(group) - 1)

    @property
    def deviation(self) -> float:
        """The standard deviation of one run."""
        return math.sqrt(self.variance) if self.freedom else math.inf


def on_relative_scale(groups: Sequence[Group], level: float) -> list[list[float]]:
    """Return the values as logarithms. If some are not positive, return their distances from `level`, as its shares."""
    if all(value > 0 for group in groups for value in group):
        return [[math.log(value) for value in group] for group in groups]
    return [[relative(value - level, level) for value in group] for group in groups]


def pooled(groups: Sequence[Group]) -> Spread:
    """Return the spread that the groups have in common."""
    spreads = sorted(Spread.of(group) for group in groups if len(group) > 1)
    if not spreads:
        return Spread(0.0, 0)
    # Each variance is listed once for each degree of freedom, so the middle one is their weighted median.
    variances = [spread.variance for spread in spreads for _ in range(spread.freedom)]
    typical = variances[(len(variances) - 1) // 2]
    ceiling = typical * _MOST_TIMES_TYPICAL if typical else math.inf
    return Spread(fmean(min(variance, ceiling) for variance in variances), len(variances))


def spread_for(group: Group, others: Sequence[Group]) -> Spread:
    """Return the spread to assume for this group's commit: the pool's, unless its runs plainly vary more than that."""
    own, known = Spread.of(group), pooled(others)
    if own.freedom and known.freedom:
        widest = stats.student_quantile(known.freedom, _WILDER_ALPHA) * known.deviation
        if own.deviation > widest:
            return own
    return pooled([group, *others])


def has_drifted(earlier: Group, latest: float, others: Sequence[Group]) -> bool:
    """Whether a commit's latest run lies too far from its earlier runs for noise. These values are not yet scaled."""
    if not earlier:
        return False
    (new,), old, *scaled = on_relative_scale([[latest], earlier, *others], earlier[-1])
    spread = spread_for(old, scaled)
    if not spread.freedom:
        return False
    error = spread.deviation * math.sqrt(1 + 1 / len(old))
    distance = abs(fmean(value - new for value in old))
    return distance > stats.student_quantile(spread.freedom, _DRIFT_ALPHA) * error
