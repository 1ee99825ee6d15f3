"""The measured data behind a verdict, and the statistics of each number in it.

A `Pair` is one measurement of two sides: a candidate change, and the parent commit that it has to beat. A `Series`
follows one number from pair to pair. Throughout, `alpha` is the significance level.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import fmean, geometric_mean, median
from typing import Self

import msgspec

from upnotch.verdict import stats
from upnotch.verdict.checks import Check
from upnotch.verdict.observation import CaseLine, CaseResults, Observation

# The parent's value, and then the candidate's.
Values = tuple[float, float]

# A true mean is likely to lie within this many standard errors of the measured one.
LIKELY_ERRORS = 2
# No relative change counts as larger. A loss that has diverged would overflow the statistics, and JSON has no infinity.
LARGEST_CHANGE = 1e100
# `math.exp` overflows a little above this.
_LARGEST_EXPONENT = 700
# A stall is a rare long pause, which raises a benchmark's mean time and not its usual one.
# It takes this many pairs to tell whether stalls are the candidate's own.
_FEWEST_PAIRS_FOR_STALLS = 5
# One pair in this many may be free of the candidate's stalls.
_PAIRS_PER_STALL_FREE = 6
# In all other pairs, the stalls have to add more than this to the effect.
_OWN_STALL_EFFECT = 0.03


def relative(change: float, old: float) -> float:
    """Return a change as a share of the old value's size, which counts as 1 where it is zero. The share is bounded."""
    return max(-LARGEST_CHANGE, min(change / (abs(old) or 1), LARGEST_CHANGE))


class Pair(msgspec.Struct, frozen=True, omit_defaults=True):
    """One measurement of the parent and the candidate, each in a fresh process. It is the unit of evidence."""

    benchmarks: dict[str, Values]
    # A benchmark may be timed in many short slices. `benchmarks` then holds the time in the typical slice, and this
    # holds the plain mean, stalls included.
    means: dict[str, Values] = {}
    # Further numbers, such as peak memory. They are not in the score.
    metrics: dict[str, Values] = {}
    # What has been compared of the two sides' output, in this pair and those before it.
    checks: list[Check] = []
    # The cases that a measured command has reported: the parent's, and then the candidate's.
    cases: tuple[CaseResults, CaseResults] | None = None
    # Some of the candidate's lines for those cases, for the sake of their texts.
    case_lines: list[CaseLine] = []
    # The UPNOTCH_SEED of a measured command's two runs.
    seed: int | None = None
    # Whether only the candidate has run, and the parent's values are those of a stored run.
    is_stored: bool = False

    @classmethod
    def of(cls, main: str, old: Observation, new: Observation, checks: Sequence[Check] = ()) -> "Pair":
        """Pair a command's run on the parent with one on the candidate. `main` names the number in the score."""
        values = {name: (value, new.values[name]) for name, value in old.values.items() if name in new.values}
        cases = (old.cases, new.cases) if old.cases or new.cases else None
        return cls(
            {main: values.pop(main)},
            metrics=values,
            checks=[*checks, *new.checks],
            cases=cases,
            case_lines=new.case_lines,
            seed=new.seed,
        )

    @classmethod
    def against(cls, main: str, stored: Observation, new: Observation, checks: Sequence[Check] = ()) -> "Pair":
        """Pair a stored run of the parent with a run of the candidate that had the same seed."""
        return msgspec.structs.replace(cls.of(main, stored, new, checks), seed=stored.seed, is_stored=True)

    @property
    def runs(self) -> int:
        """How many runs were made for this pair."""
        return 1 if self.is_stored else 2

    @property
    def observations(self) -> tuple[Observation, Observation]:
        """The parent's run of a measured command, and the candidate's."""
        numbers = self.benchmarks | self.metrics
        old_cases, new_cases = self.cases or ({}, {})
        return (
            Observation(self.seed or 0, {name: old for name, (old, _) in numbers.items()}, old_cases),
            Observation(self.seed or 0, {name: new for name, (_, new) in numbers.items()}, new_cases),
        )


# Measures the named benchmarks in one fresh pair, with the given seed.
TakePair = Callable[[Sequence[str], int], Pair]


@dataclass(frozen=True)
class Series:
    """One number in all the pairs that measured it. Its length is the number of those pairs.

    A pair's *score* is candidate / parent, turned over where higher is better. Its *effect* is the logarithm of that,
    or the score less 1 where some value is not positive. Either way, an effect below zero is a gain.
    """

    name: str
    effects: list[float]
    # The average value on each side.
    parent: float
    candidate: float
    logarithmic: bool = True
    # Whether the number had one value at the baseline, and every pair has the same values. It then needs no statistics.
    exact: bool = False
    # Whether higher is better.
    higher: bool = False

    @classmethod
    def of(cls, name: str, values: Sequence[Values], higher: bool, exact: bool) -> "Series":
        """Make the series of these values. `exact` says that the number had no noise at the baseline."""
        parents, candidates = zip(*values, strict=True)
        is_positive = min(parents + candidates) > 0
        is_constant = len(set(values)) == 1
        if is_constant:
            parent, candidate = values[0]
        else:
            average = geometric_mean if is_positive else fmean
            parent, candidate = average(parents), average(candidates)
        sign = -1 if higher else 1
        if is_positive:
            effects = [sign * (math.log(new) - math.log(old)) for old, new in values]
        else:
            effects = [sign * relative(new - old, parent) for old, new in values]
        return cls(name, effects, parent, candidate, is_positive, exact and is_constant, higher)

    @classmethod
    def benchmark(cls, name: str, pairs: Sequence[Pair], higher: bool, exact: bool) -> "Series":
        """Make a benchmark's series from its typical slices, which shut out the machine's stalls.

        Stalls that the candidate has in pair after pair are its own, and the plain means are then used.
        """
        typical = cls.of(name, [pair.benchmarks[name] for pair in pairs if name in pair.benchmarks], higher, exact)
        means = [pair.means[name] for pair in pairs if name in pair.means]
        if len(means) < _FEWEST_PAIRS_FOR_STALLS:
            return typical
        with_stalls = cls.of(name, means, higher, exact)
        stalls = sorted(mean - usual for mean, usual in zip(with_stalls.effects, typical.effects, strict=True))
        # The list is sorted, so this passes over the luckiest pairs, and asks whether all the others have stalled.
        has_own_stalls = stalls[len(stalls) // _PAIRS_PER_STALL_FREE] > _OWN_STALL_EFFECT
        return with_stalls if has_own_stalls else typical

    @classmethod
    def geomean(cls, parts: Sequence["Series"]) -> "Series":
        """Return the geometric mean of the parts, over the first pairs. Later pairs measure only some of the parts."""
        if len(parts) == 1:
            return parts[0]
        effects = [fmean(in_pair) for in_pair in zip(*(part.effects for part in parts), strict=False)]
        parent = geometric_mean(part.parent for part in parts)
        return cls("score", effects, parent, parent * math.exp(fmean(effects)))

    def __len__(self) -> int:
        return len(self.effects)

    def part(self, start: int, stop: int | None = None) -> Self:
        """Return the series with a slice of its effects. The average values stay those of the whole."""
        return replace(self, effects=self.effects[start:stop])

    @cached_property
    def mean(self) -> float:
        return fmean(self.effects)

    @cached_property
    def median(self) -> float:
        return median(self.effects)

    @cached_property
    def error(self) -> float:
        """The standard error of the mean effect."""
        return 0.0 if self.exact else stats.standard_error(self.effects)

    @property
    def best_case(self) -> float:
        """The lowest effect that is likely to be the true one. This is a rough guide, and no test of significance."""
        return self.mean - LIKELY_ERRORS * self.error

    @property
    def worst_case(self) -> float:
        """The highest effect that is likely to be the true one."""
        return self.mean + LIKELY_ERRORS * self.error

    def worst_effect(self, ignoring: int) -> float:
        """Return the highest effect of a pair, after the `ignoring` highest are left out."""
        return sorted(self.effects, reverse=True)[ignoring]

    @property
    def score(self) -> float:
        """The score of all pairs together. Below 1, the candidate is better."""
        return self.to_score(self.mean)

    def to_score(self, effect: float) -> float:
        return math.exp(min(effect, _LARGEST_EXPONENT)) if self.logarithmic else 1 + effect

    def to_effect(self, pct: float) -> float:
        """Return the effect of this number getting worse by `pct` percent of its old value."""
        if not self.logarithmic:
            return pct / 100
        if self.higher:
            return -math.log1p(-pct / 100) if pct < 100 else math.inf
        return math.log1p(pct / 100)

    def is_below(self, bound: float, alpha: float) -> bool:
        """Whether the effect is significantly below `bound`."""
        return self.mean < bound if self.exact else stats.is_below(self.effects, bound, alpha)

    def is_worse(self, alpha: float) -> bool:
        """Whether the effect is significantly above zero."""
        return self.mean > 0 if self.exact else stats.is_below([-effect for effect in self.effects], 0, alpha)

    def bounds(self, alpha: float) -> tuple[float, float]:
        """Return the confidence interval of the effect. It is infinite while there are too few pairs."""
        return stats.interval(self.effects, alpha)

    def interval(self, alpha: float) -> tuple[float | None, float | None]:
        """Return the confidence interval of the score. Both ends are None while there are too few pairs."""
        low, high = (self.mean, self.mean) if self.exact else self.bounds(alpha)
        return (self.to_score(low), self.to_score(high)) if math.isfinite(high) else (None, None)

    @property
    def p(self) -> float:
        """The two-sided p-value against an effect of zero."""
        return stats.p_value(self.effects)


@dataclass(frozen=True, kw_only=True)
class Bound(Series):
    """A metric against its `max` or `min`, which stands in for the parent. Past that limit, effects are positive."""

    # It is "max" or "min", as in the config.
    key: str
    limit: float

    @classmethod
    def on(cls, name: str, values: Sequence[float], key: str, limit: float, exact: bool) -> "Bound":
        """Make the series of the candidate's values against this limit."""
        # The effects are not logarithms, since a limit holds for the plain mean, and may be zero.
        sign = 1 if key == "max" else -1
        effects = [sign * relative(value - limit, limit) for value in values]
        is_exact = exact and len(set(values)) == 1
        return cls(name, effects, limit, fmean(values), logarithmic=False, exact=is_exact, key=key, limit=limit)

    @property
    def excess(self) -> str:
        """The words for a metric that is past this limit, such as "is 12, over its max of 10"."""
        side = "over" if self.key == "max" else "under"
        return f"is {self.candidate:.8g}, {side} its {self.key} of {self.limit:.8g}"
