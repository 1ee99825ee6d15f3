"""One number as both sides measured it, pair after pair."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import fmean, geometric_mean, median
from typing import Self

import msgspec

from upnotch.verdict import stats
from upnotch.verdict.checks import Check
from upnotch.verdict.plan import FEWEST_PAIRS, Plan

Values = tuple[float, float]  # the measure commit's, then the candidate's
_LARGEST_CHANGE = 1e100


def relative(change: float, old: float) -> float:
    """Bounded, since a loss that has diverged would overflow the statistics, and JSON has no infinity."""
    return max(-_LARGEST_CHANGE, min(change / (abs(old) or 1), _LARGEST_CHANGE))


class Pair(msgspec.Struct, frozen=True, omit_defaults=True):
    benchmarks: dict[str, Values]
    # Where `benchmarks` holds the typical slice, this holds the plain mean, stalls included.
    means: dict[str, Values] = {}
    metrics: dict[str, Values] = {}
    # What has been compared of the two sides' output, in this pair and those before it.
    checks: list[Check] = []


# Measures the named benchmarks in one fresh pair, with the given seed.
TakePair = Callable[[Sequence[str], int], Pair]


@dataclass
class Series:
    """`effects` are below zero where the candidate is better: log scores, or score - 1 if a value is not positive."""

    name: str
    effects: list[float]
    parent: float
    candidate: float
    logarithmic: bool = True
    exact: bool = False
    # Whether higher is better.
    higher: bool = False

    @classmethod
    def of(cls, name: str, values: Sequence[Values], higher: bool, exact: bool) -> "Series":
        sign = -1 if higher else 1
        base, candidate = zip(*values, strict=True)
        if len(set(values)) == 1:
            old, new = values[0]
        else:
            average = geometric_mean if min(base + candidate) > 0 else fmean
            old, new, exact = average(base), average(candidate), False
        if min(base + candidate) > 0:
            return cls(name, [sign * (math.log(b) - math.log(a)) for a, b in values], old, new, True, exact, higher)
        return cls(name, [sign * relative(b - a, old) for a, b in values], old, new, False, exact, higher)

    @classmethod
    def benchmark(cls, name: str, pairs: Sequence[Pair], higher: bool, exact: bool) -> "Series":
        """Typical slices shut out the machine's stalls. Stalls that the candidate has pair after pair are its own."""
        typical = cls.of(name, [pair.benchmarks[name] for pair in pairs if name in pair.benchmarks], higher, exact)
        if means := [pair.means[name] for pair in pairs if name in pair.means]:
            whole = cls.of(name, means, higher, exact)
            stalls = sorted(mean - usual for mean, usual in zip(whole.effects, typical.effects, strict=True))
            if len(stalls) >= 5 and stalls[len(stalls) // 6] > 0.03:
                return whole
        return typical

    @classmethod
    def geomean(cls, parts: Sequence["Series"]) -> "Series":
        """Over the pairs that measured all the parts, which come first."""
        if len(parts) == 1:
            return parts[0]
        effects = [fmean(row) for row in zip(*(part.effects for part in parts), strict=False)]
        base = geometric_mean(part.parent for part in parts)
        return cls("score", effects, base, base * math.exp(fmean(effects)))

    def __len__(self) -> int:
        return len(self.effects)

    def part(self, start: int, stop: int | None = None) -> Self:
        return replace(self, effects=self.effects[start:stop])

    @cached_property
    def mean(self) -> float:
        return fmean(self.effects)

    @cached_property
    def median(self) -> float:
        return median(self.effects)

    @cached_property
    def error(self) -> float:
        return 0.0 if self.exact else stats.standard_error(self.effects)

    @property
    def score(self) -> float:
        return self.to_score(self.mean)

    def to_score(self, effect: float) -> float:
        return math.exp(min(effect, 700)) if self.logarithmic else 1 + effect

    def to_effect(self, pct: float) -> float:
        """The effect of a number that gets worse by this many percent of its old value."""
        if not self.logarithmic:
            return pct / 100
        if self.higher:
            return -math.log1p(-pct / 100) if pct < 100 else math.inf
        return math.log1p(pct / 100)

    def is_below(self, bound: float, alpha: float) -> bool:
        return self.mean < bound if self.exact else stats.is_below(self.effects, bound, alpha)

    def is_worse(self, alpha: float) -> bool:
        return self.mean > 0 if self.exact else stats.is_below([-effect for effect in self.effects], 0, alpha)

    def bounds(self, alpha: float) -> tuple[float, float]:
        return stats.interval(self.effects, alpha)

    def interval(self, alpha: float) -> tuple[float | None, float | None]:
        low, high = (self.mean, self.mean) if self.exact else self.bounds(alpha)
        return (self.to_score(low), self.to_score(high)) if math.isfinite(high) else (None, None)

    @property
    def p(self) -> float:
        return stats.p_value(self.effects)


@dataclass(kw_only=True)
class Bound(Series):
    """A metric against its `max` or `min`, which stands in for the measure commit. Past it, effects are positive."""

    key: str
    limit: float

    @classmethod
    def on(cls, name: str, values: Sequence[float], key: str, limit: float, exact: bool) -> "Bound":
        # Differences, since a limit holds for the plain mean, and may be zero.
        sign = 1 if key == "max" else -1
        effects = [sign * relative(value - limit, limit) for value in values]
        is_exact = exact and len(set(values)) == 1
        return cls(name, effects, limit, fmean(values), False, is_exact, key=key, limit=limit)

    @property
    def excess(self) -> str:
        return f"is {self.candidate:.8g}, {'over' if self.key == 'max' else 'under'} its {self.key} of {self.limit:.8g}"


@dataclass(kw_only=True)
class Planned(Series):
    """A long measure. A gain rests on its own pairs alone, so it is sound however much noisier the candidate is.

    Harm and hopelessness also go by the noise known from earlier runs, and can show in the first pair.
    """

    plan: Plan

    @property
    def freedom(self) -> int:
        return self.plan.freedom + len(self) - 1

    @cached_property
    def own_error(self) -> float:
        return stats.standard_error(self.effects)

    @cached_property
    def error(self) -> float:
        if self.exact or not self.freedom:
            return 0.0 if self.exact else math.inf
        squares = sum((effect - self.mean) ** 2 for effect in self.effects)
        return math.sqrt((squares + self.plan.freedom * self.plan.noise(self.parent) ** 2) / self.freedom / len(self))

    def quantile(self, n: int, alpha: float) -> float:
        return stats.student_quantile(n - 1, alpha * self.plan.share(n)) if n >= FEWEST_PAIRS else math.inf

    def bounds(self, alpha: float) -> tuple[float, float]:
        reach = self.quantile(len(self), alpha) * self.own_error
        return self.mean - reach, self.mean + reach

    def is_below(self, bound: float, alpha: float) -> bool:
        return (self.mean if self.exact else self.bounds(alpha)[1]) < bound

    def is_worse(self, alpha: float) -> bool:
        return self.mean > 0 and (self.exact or self.p <= alpha)

    @property
    def p(self) -> float:
        def of(error: float, freedom: int) -> float:
            return stats.student_p(self.mean / error if error else math.inf, freedom) if freedom and self.mean else 1.0

        own = min(1.0, of(self.own_error, len(self) - 1) / self.plan.share(len(self))) if len(self) > 1 else 1.0
        return min(own, of(self.error, self.freedom)) if self.mean > 0 else own
