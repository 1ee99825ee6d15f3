"""The statistics of one number of a dear measure, where a verdict has only a few runs of the candidate change.

An *effect* is how much worse the candidate is than its parent commit, as a rule in logarithms. Below zero, it is a
gain. There are two ways to estimate it. The first compares all runs of the candidate with the parent's latest, stored
or fresh, by the noise that is pooled over the night. The second compares each run with the parent's on the same seed,
and sees a smaller gain where the seed is most of the noise. The verdict goes by the more precise one.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields
from statistics import fmean, geometric_mean
from typing import NamedTuple

from upnotch.verdict import spread, stats
from upnotch.verdict.history import values_of
from upnotch.verdict.plan import FEWEST_PAIRS, ParentRuns, Plan
from upnotch.verdict.series import Pair, Series

# The comparison within pairs is a second chance for a gain to show, so it gets only this share of alpha.
_PAIRED_SHARE = 0.5


class Estimate(NamedTuple):
    """One way's estimate of the effect."""

    series: Series
    # The standard error that a gain is tested by. It allows for a candidate that varies more than is usual.
    error: float
    freedom: int
    # The standard error at the usual noise. It says whether a candidate looks good, or plainly bad, from one run on.
    usual_error: float
    usual_freedom: int
    alpha_share: float = 1.0

    def reach(self, alpha: float) -> float:
        """Return how far the confidence interval reaches on each side of the mean."""
        if len(self.series) < FEWEST_PAIRS or not self.freedom:
            return math.inf
        return stats.student_quantile(self.freedom, alpha * self.alpha_share) * self.error


@dataclass(frozen=True, kw_only=True)
class DearSeries(Series):
    """A series with the effects of the more precise estimate. Its tests are Student's t, at the plan's levels."""

    plan: Plan
    chosen: Estimate
    estimates: Sequence[Estimate]
    # Whether the parent's runs are enough to say where it stands. After a drift they are not, until it has run twice.
    is_settled: bool
    # Whether the candidate has run alone in some pair.
    has_stored_pair: bool

    @classmethod
    def under(cls, plan: Plan, in_pairs: Series, pairs: Sequence[Pair], runs: ParentRuns, alpha: float) -> "DearSeries":
        """Return the series of the number that `in_pairs` follows through these pairs."""
        has_stored_pair = any(pair.is_stored for pair in pairs)
        apart = _estimate_apart(in_pairs, pairs, runs)
        if plan.is_short_timing:
            estimates = [_estimate_in_pairs(in_pairs, apart.usual_error, apart.usual_freedom)]
        elif plan.gains_by_pairing(in_pairs.parent):
            # Until a second pair shows how well this candidate's pairs agree, those of earlier candidates stand in.
            usual_error = in_pairs.error if len(in_pairs) > 1 else plan.history.paired_noise
            estimates = [apart, _estimate_in_pairs(in_pairs, usual_error, len(in_pairs) - 1)]
        else:
            estimates = [apart]
        chosen = min(estimates, key=lambda estimate: estimate.reach(plan.alpha_at(len(pairs), alpha)))
        # An exact number is the same in every pair, and needs no estimate.
        source = in_pairs if in_pairs.exact else chosen.series
        members = {field.name: getattr(source, field.name) for field in fields(Series)}
        is_settled = plan.is_short_timing or len(runs.current) >= FEWEST_PAIRS or len(pairs) >= plan.pairs
        return cls(
            **members,
            plan=plan,
            chosen=chosen,
            estimates=estimates,
            is_settled=is_settled,
            has_stored_pair=has_stored_pair,
        )

    @property
    def error(self) -> float:
        """The standard error of the mean effect, at the usual noise."""
        return 0.0 if self.exact else self.chosen.usual_error

    def looks_below(self, bound: float) -> bool:
        """Whether some estimate lies far enough below `bound` to be worth another run."""
        hurdle = self.plan.hurdle(len(self))
        return any(estimate.series.mean + hurdle * estimate.usual_error < bound for estimate in self.estimates)

    def bounds(self, alpha: float) -> tuple[float, float]:
        chosen = self.chosen
        reach = chosen.reach(self.plan.alpha_at(len(self), alpha))
        if len(self) < FEWEST_PAIRS and chosen.usual_freedom:
            # One run has no spread of its own, so its interval is that of the usual noise. No gain is tested by it.
            reach = stats.student_quantile(chosen.usual_freedom, alpha) * chosen.usual_error
        return self.mean - reach, self.mean + reach

    def is_below(self, bound: float, alpha: float) -> bool:
        if self.exact:
            return self.mean < bound
        _, upper_end = self.bounds(alpha)
        return len(self) >= FEWEST_PAIRS and self.is_settled and upper_end < bound

    def is_worse(self, alpha: float) -> bool:
        return self.mean > 0 and (self.exact or self.p <= alpha)

    @property
    def p(self) -> float:
        """The p-value. That of a gain is corrected for the repeated tests, and that of a loss shows in one run."""
        chosen = self.chosen
        if self.mean > 0:
            return _student_p(self.mean, chosen.usual_error, chosen.usual_freedom)
        if len(self) < FEWEST_PAIRS:
            return 1.0
        share = self.plan.alpha_at(len(self), chosen.alpha_share)
        return min(1.0, _student_p(self.mean, chosen.error, chosen.freedom) / share)


def _estimate_apart(in_pairs: Series, pairs: Sequence[Pair], runs: ParentRuns) -> Estimate:
    """Compare the candidate's runs with the parent's latest, whatever their seeds."""
    name = in_pairs.name
    candidates = values_of(name, [pair.observations[1] for pair in pairs])
    # A further number may be missing from the parent's latest runs, but never from its own pairs.
    latest = values_of(name, runs.latest) or [in_pairs.parent]
    level = _average(latest)
    series = Series.of(name, [(level, value) for value in candidates], in_pairs.higher, exact=False)

    unscaled = [candidates, *(values_of(name, group) for group in (runs.current, *runs.others))]
    new, old, *others = spread.on_relative_scale(unscaled, level)
    usual = spread.pooled([new, old, *others])
    of_new, of_old = spread.spread_for(new, [old, *others]), spread.spread_for(old, [new, *others])
    return Estimate(
        series,
        error=math.hypot(of_new.deviation / math.sqrt(len(new)), of_old.deviation / math.sqrt(len(latest))),
        freedom=min(of_new.freedom, of_old.freedom),
        usual_error=usual.deviation * math.sqrt(1 / len(new) + 1 / len(latest)),
        usual_freedom=usual.freedom,
    )


def _estimate_in_pairs(in_pairs: Series, usual_error: float, usual_freedom: int) -> Estimate:
    """Compare the two runs of each pair. A gain then rests on this candidate's own pairs alone."""
    return Estimate(in_pairs, in_pairs.error, len(in_pairs) - 1, usual_error, usual_freedom, _PAIRED_SHARE)


def _average(values: Sequence[float]) -> float:
    if len(set(values)) == 1:
        return values[0]
    return geometric_mean(values) if min(values) > 0 else fmean(values)


def _student_p(mean: float, error: float, freedom: int) -> float:
    if freedom == 0 or mean == 0:
        return 1.0
    return stats.student_p(mean / error if error else math.inf, freedom)
