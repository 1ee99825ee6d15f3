"""The pairs so far, as series."""

from collections.abc import Sequence

from upnotch.verdict.series import Bound, Pair, Planned, Series
from upnotch.verdict.terms import Terms

_SCORE_BIAS = 0.002
_BENCHMARK_BIAS = 0.01
ROUNDING = 1e-12


class Tally:
    """The pairs so far, as series."""

    def __init__(self, pairs: Sequence[Pair], terms: Terms) -> None:
        self.terms = terms
        self.benchmarks = {
            name: Series.benchmark(name, pairs, terms.higher, name in terms.exact)
            for name in (*terms.focus, *terms.others)
            if any(name in pair.benchmarks for pair in pairs)
        }
        if terms.plan:
            self.benchmarks = {name: Planned(**vars(s), plan=terms.plan) for name, s in self.benchmarks.items()}
        self.focus = [self.benchmarks[name] for name in terms.focus]
        self.score = Series.geomean(self.focus)
        whole = pairs[: len(self.score)]
        self.metrics = {
            name: Series.of(
                name,
                [pair.metrics[name] for pair in whole if name in pair.metrics],
                name in terms.guards and terms.guards[name].higher,
                name in terms.exact,
            )
            for name in dict.fromkeys(name for pair in whole for name in pair.metrics)
        }
        self._bounds = [
            Bound.on(name, [p.metrics[name][1] for p in whole if name in p.metrics], key, limit, name in terms.exact)
            for name, guard in terms.guards.items()
            if name in self.metrics
            for key, limit in guard.bounds.items()
        ]

    @property
    def min_effect_pct(self) -> float:
        chosen = self.terms.decide.min_effect_pct
        return chosen if chosen is not None else 0.0 if self.score.exact else 1.0

    @property
    def threshold(self) -> float:
        return self.score.to_effect(-self.min_effect_pct) - ROUNDING

    def limits(self) -> list[tuple[Series, float]]:
        """Each guarded series, with the effect that it may not pass."""
        found = [(series, self.terms.decide.max_regress_pct) for series in self.benchmarks.values()]
        for name, guard in self.terms.guards.items():
            if name in self.metrics and guard.pct is not None:
                found.append((self.metrics[name], guard.pct))
        found += [(bound, 0.0) for bound in self._bounds]
        return [(series, series.to_effect(pct) + ROUNDING) for series, pct in found]

    def routes(self) -> list[tuple[Series, float, float]]:
        """The series in which a gain may show, each with the bound to beat and its share of alpha."""
        alpha, k, minimum = self.terms.decide.alpha, len(self.focus), -self.threshold
        margin = 0.0 if self.score.exact else min(_SCORE_BIAS, minimum / 4)
        if k == 1:
            return [(self.score, -margin, alpha)]
        singles = [(series.part(0, len(self.score)), -_BENCHMARK_BIAS, alpha / 2 / k) for series in self.focus]
        return [(self.score, -margin, alpha / 2), *singles]
