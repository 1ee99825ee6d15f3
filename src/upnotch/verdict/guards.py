"""Holds the guards over the whole run, so that small losses in many keeps cannot add up.

A *guard* limits how much worse a benchmark or a metric may get. A *keep* is a change that was accepted, and its *score*
for a number is the ratio of the new value to the old, turned so that above 1 is worse.

A number's *drift* is the product of its scores in the keeps so far. Above 1, it has become worse since the baseline.

The baseline is the commit that the run began with. A `Series` follows one number through the measurements, and `Terms`
has the settings of one measurement: `focus` names the benchmarks to measure, and `guards` the metrics' limits.
"""

import math
from collections.abc import Mapping

from msgspec.structs import replace

from upnotch.core.config import CONFIG_FILE, Config, Guard
from upnotch.core.errors import UsageError
from upnotch.verdict.series import Series
from upnotch.verdict.tally import Tally
from upnotch.verdict.terms import Terms

# A drift holds every keep's noise, so it decides nothing. From this share of a limit on, the number is measured against
# the baseline commit.
_NEAR_SHARE = 0.7


def check_baseline(config: Config, metrics: Mapping[str, float]) -> None:
    """Refuse a run whose baseline is outside a `max` or a `min`, since next to nothing could be kept."""
    for name, guard in config.guard_limits.items():
        if broken := guard.broken_by(metrics[name]):
            raise UsageError(
                f"`{name}` is {metrics[name]:.6g} at the baseline, which already breaks its `{broken}` of "
                f"{guard.bounds[broken]:g}, so next to nothing could be kept. Change that limit under [guards] in "
                f"{CONFIG_FILE}, or use `total_pct = 0` to keep the number from getting worse."
            )


def to_measure(tally: Tally, drift: Mapping[str, float], at_baseline: Mapping[str, float]) -> list[Terms]:
    """Return the terms of each measurement of a would-be KEEP against the baseline commit. As a rule there is none.

    One measurement covers the benchmarks that come near their limit for the run, and another the metrics that do.
    `tally` has the candidate's measurements against its parent commit, and `at_baseline` has each metric's value at
    the baseline.
    """
    terms = tally.terms
    measurements = []
    total_pct = terms.decide.max_total_regress_pct
    benchmarks = [name for name, series in tally.benchmarks.items() if _is_near(series, total_pct, drift)]
    if benchmarks:
        measurements.append(replace(_only_guarding(terms, total_pct), focus=benchmarks))
    # The limit for the whole run, `limit_in_all`, takes the place of the guard's limit for one keep.
    guards = {
        name: Guard(guard.limit_in_all, guard.direction, max=guard.max, min=guard.min)
        for name, guard in terms.guards.items()
        if name in tally.metrics and _may_break(tally.metrics[name], guard, drift, at_baseline.get(name))
    }
    if guards:
        # An infinite limit leaves the benchmarks unguarded, so that only these metrics decide.
        measurements.append(replace(_only_guarding(terms, math.inf), guards=guards))
    return measurements


def _only_guarding(terms: Terms, limit_pct: float) -> Terms:
    """Return terms that ask for no gain and guard no metric, with this limit on each benchmark in the score."""
    decide = replace(terms.decide, max_regress_pct=limit_pct)
    # The stored runs of a dear measure are the parent's, and this measurement is against another commit.
    plan = terms.plan.without_stored_runs() if terms.plan else None
    return replace(terms, decide=decide, plan=plan, others=(), guards={}, tie_pct=None, has_won=True)


def _is_near(series: Series, limit_pct: float, drift: Mapping[str, float]) -> bool:
    """Whether this candidate makes the number worse, and together with the keeps comes near the limit."""
    since_baseline = series.score * drift.get(series.name, 1)
    return series.score > 1 and since_baseline > 1 + _NEAR_SHARE * limit_pct / 100


def _may_break(series: Series, guard: Guard, drift: Mapping[str, float], at_baseline: float | None) -> bool:
    """Whether a metric may be past its `max` or `min`, or past its limit for the whole run."""
    # As a rule, the measurement against the parent has caught this. `upnotch export`, which judges keeps again, takes a
    # fixed number of measurements without looking at the guards.
    if guard.broken_by(series.candidate):
        return True
    if guard.limit_in_all is None:
        return False
    if _is_near(series, guard.limit_in_all, drift):
        return True
    if at_baseline is None or series.score <= 1:
        return False
    # The drift may mislead: scores do not multiply where a value is zero or negative, and `upnotch export` has no
    # drift. So the candidate's value is also set directly against the baseline's.
    against_baseline = Series.of(series.name, [(at_baseline, series.candidate)], series.higher, exact=True)
    return _is_near(against_baseline, guard.limit_in_all, drift={})
