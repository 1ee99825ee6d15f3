"""Sorts the measured pairs into one series for each number, and says what each series is tested against.

A *pair* is one measurement of a candidate change and of its parent commit. The *score* is the geometric mean over the
benchmarks in `focus`. A *guarded* number may get worse only up to a limit.

An *effect* is how much worse the candidate is in one pair, as a rule in logarithms. Below zero, it is a gain. A
number is *exact* if it has no noise, and so needs no statistics. `Terms` has the run's settings for a decision, and for
a measure that takes minutes, its `plan` of few pairs.
"""

from collections.abc import Sequence
from typing import NamedTuple

from upnotch.verdict.dear_series import DearSeries
from upnotch.verdict.series import Bound, Pair, Series
from upnotch.verdict.terms import Terms

# Added to a limit, so that the rounding of floats cannot put a value that is exactly at the limit past it.
ROUNDING = 1e-12
# An edit that changes nothing still moves the memory layout, and shifts the time a little in every pair. A gain in the
# score has to clear that bias, which as an effect is 0.2%.
_SCORE_BIAS = 0.002
# A gain in one benchmark of several has to clear 1%.
_BENCHMARK_BIAS = 0.01
# The allowance for the score's bias is at most this share of the smallest gain that counts.
_MOST_BIAS_SHARE = 0.25
DEFAULT_MIN_EFFECT_PCT = 1.0


class GuardedSeries(NamedTuple):
    """A series, with the effect that it may not pass."""

    series: Series
    limit: float


class Route(NamedTuple):
    """One way for a gain to show: the series lies below `bound`, at the significance level `alpha`."""

    series: Series
    bound: float
    alpha: float


class Tally:
    """The pairs so far, as series. There has to be at least one pair."""

    def __init__(self, pairs: Sequence[Pair], terms: Terms) -> None:
        self.terms = terms
        # A benchmark that no pair has measured yet is missing here.
        self.benchmarks = _under_plan(_benchmark_series(pairs, terms), pairs, terms)
        self.focus = [self.benchmarks[name] for name in terms.focus]
        self.score = Series.geomean(self.focus)
        # A series' length is its number of pairs, and the score has only those that ran every benchmark in focus.
        # Later pairs ran only some of the benchmarks, so their metrics describe other work.
        whole_pairs = pairs[: len(self.score)]
        self.metrics = _under_plan(_metric_series(whole_pairs, terms), pairs, terms)
        self._bounds = _bound_series(whole_pairs, terms)

    @property
    def min_effect_pct(self) -> float:
        """The smallest gain that is kept, in percent. Unless the config sets it, only a noisy time has one."""
        if self.terms.decide.min_effect_pct is not None:
            return self.terms.decide.min_effect_pct
        return DEFAULT_MIN_EFFECT_PCT if self.terms.is_time and not self.score.exact else 0.0

    @property
    def threshold(self) -> float:
        """The smallest gain that is kept, as an effect. The score's mean has to lie below it."""
        return self.score.to_effect(-self.min_effect_pct) - ROUNDING

    def limits(self) -> list[GuardedSeries]:
        """Return all that is guarded: each benchmark, each metric with a limit in percent, and each `max` or `min`."""
        limits_in_pct = [(series, self.terms.decide.max_regress_pct) for series in self.benchmarks.values()]
        for name, guard in self.terms.guards.items():
            if name in self.metrics and guard.pct is not None:
                limits_in_pct.append((self.metrics[name], guard.pct))
        # A `Bound` compares a metric with its `max` or `min` in place of the parent, so it may be 0% worse than that.
        limits_in_pct += [(bound, 0.0) for bound in self._bounds]
        return [GuardedSeries(series, series.to_effect(pct) + ROUNDING) for series, pct in limits_in_pct]

    def routes(self) -> list[Route]:
        """Return the ways in which a gain may show. The score's route comes first.

        With several benchmarks, the score gets half of alpha, and the single benchmarks share the other half.
        """
        alpha = self.terms.decide.alpha
        smallest_gain = -self.threshold
        bias = 0.0 if self.score.exact else min(_SCORE_BIAS, smallest_gain * _MOST_BIAS_SHARE)
        if len(self.focus) == 1:
            return [Route(self.score, -bias, alpha)]
        alpha_each = alpha / 2 / len(self.focus)
        singles = [Route(series.part(0, len(self.score)), -_BENCHMARK_BIAS, alpha_each) for series in self.focus]
        return [Route(self.score, -bias, alpha / 2), *singles]


def _benchmark_series(pairs: Sequence[Pair], terms: Terms) -> dict[str, Series]:
    by_name = {}
    for name in (*terms.focus, *terms.others):
        if any(name in pair.benchmarks for pair in pairs):
            by_name[name] = Series.benchmark(name, pairs, terms.higher, name in terms.exact)
    return by_name


def _under_plan(by_name: dict[str, Series], pairs: Sequence[Pair], terms: Terms) -> dict[str, Series]:
    """Return the series as they are, or for a dear measure with what the night's earlier runs add to them."""
    plan = terms.plan
    if not plan or not by_name:
        return by_name
    runs = plan.parent_runs(pairs)
    return {name: DearSeries.under(plan, series, pairs, runs, terms.decide.alpha) for name, series in by_name.items()}


def _metric_series(pairs: Sequence[Pair], terms: Terms) -> dict[str, Series]:
    """Return a series for each metric, in the order in which the pairs first have them."""
    by_name = {}
    for name in dict.fromkeys(name for pair in pairs for name in pair.metrics):
        values = [pair.metrics[name] for pair in pairs if name in pair.metrics]
        is_higher_better = name in terms.guards and terms.guards[name].higher
        by_name[name] = Series.of(name, values, is_higher_better, name in terms.exact)
    return by_name


def _bound_series(pairs: Sequence[Pair], terms: Terms) -> list[Bound]:
    """Return a series for each `max` and each `min` on a metric that was measured."""
    bounds = []
    for name, guard in terms.guards.items():
        values = [pair.metrics[name] for pair in pairs if name in pair.metrics]
        candidates = [candidate for _, candidate in values]
        if candidates:
            bounds += [
                Bound.on(name, candidates, key, limit, name in terms.exact) for key, limit in guard.bounds.items()
            ]
    return bounds
