"""Holds the guards over the whole run, so that small losses cannot add up."""

import dataclasses
import math
from collections.abc import Mapping

import msgspec

from upnotch.core.config import CONFIG_FILE, Config, Guard
from upnotch.core.errors import UsageError
from upnotch.verdict.series import Series
from upnotch.verdict.tally import Tally
from upnotch.verdict.terms import Terms

# The keeps' scores hold every keep's noise, so they only say where to measure: from this share of a limit on.
_NEAR = 0.7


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
    """The terms on which to measure a would-be KEEP against the baseline commit. As a rule there are none.

    `drift` has each number's score over the keeps so far, and `at_baseline` has the value of each metric.
    """
    terms, found = tally.terms, []
    total_pct = terms.decide.max_total_regress_pct

    def with_limit(pct: float) -> Terms:
        decide = msgspec.structs.replace(terms.decide, max_regress_pct=pct)
        return dataclasses.replace(terms, decide=decide, others=(), guards={}, tie_pct=None, has_won=True)

    benchmarks = [name for name, series in tally.benchmarks.items() if _is_near(series, total_pct, drift)]
    if benchmarks:
        found.append(dataclasses.replace(with_limit(total_pct), focus=benchmarks))
    guards = {
        name: Guard(guard.limit_in_all, guard.direction, max=guard.max, min=guard.min)
        for name, guard in terms.guards.items()
        if name in tally.metrics and _may_break(tally.metrics[name], guard, drift, at_baseline.get(name))
    }
    if guards:
        found.append(dataclasses.replace(with_limit(math.inf), guards=guards))
    return found


def _is_near(series: Series, limit_pct: float, drift: Mapping[str, float]) -> bool:
    """Whether this candidate makes the number worse, and the keeps together come near the limit."""
    return series.score > 1 and series.score * drift.get(series.name, 1) > 1 + _NEAR * limit_pct / 100


def _may_break(series: Series, guard: Guard, drift: Mapping[str, float], at_baseline: float | None) -> bool:
    # The rules of an export take a fixed number of pairs, and have not looked at the guards.
    if guard.broken_by(series.candidate):
        return True
    if guard.limit_in_all is None:
        return False
    if _is_near(series, guard.limit_in_all, drift):
        return True
    if at_baseline is None or series.score <= 1:
        return False
    # Scores do not multiply where a value is zero or negative, and an export has no keeps' scores.
    return _is_near(
        Series.of(series.name, [(at_baseline, series.candidate)], series.higher, True), guard.limit_in_all, {}
    )
