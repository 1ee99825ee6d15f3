"""What the checks have found, and the one function that builds a verdict from it."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field

import msgspec

from upnotch.core import secrets
from upnotch.core.errors import STATUS
from upnotch.core.text import some
from upnotch.verdict.checks import Check
from upnotch.verdict.decision import Decision
from upnotch.verdict.result import Benchmark, Checked, Interval, Verdict, headline
from upnotch.verdict.rules import pairs_for_keep
from upnotch.verdict.series import Bound, Series, relative
from upnotch.verdict.tally import Tally
from upnotch.verdict.terms import Terms


@dataclass(frozen=True)
class Measured:
    """The pairs of one measurement, and what a rule has made of them."""

    decision: Decision
    tally: Tally
    pairs: int
    unit: str

    def rows(self, found: Iterable[Series]) -> list[Benchmark]:
        metrics, alpha = self.tally.metrics, self.tally.terms.decide.alpha
        # A metric may be past two of its limits, and a `Bound` has the limit in place of the old value.
        whole = {series.name: metrics[series.name] if isinstance(series, Bound) else series for series in found}
        return [_row(series, "" if name in metrics else self.unit, alpha) for name, series in whole.items()]

    @property
    def past_limits(self) -> str:
        return some(
            f"{series.name} {series.excess}" if isinstance(series, Bound) else f"{series.name} {row.change}"
            for series in self.decision.regressions
            for row in self.rows([series])
        )


@dataclass(frozen=True)
class Refused:
    """The check that has refused the candidate."""

    reason: str
    why: str
    regressions: list[Benchmark] = field(default_factory=list)


@dataclass
class Findings:
    """All that is known of one candidate. Each stage adds to it, and none of them writes to a verdict."""

    # None where the candidate was refused for what it did, so that its numbers mean nothing.
    measured: Measured | None = None
    refused: Refused | None = None
    # By name, in the order in which they ran.
    checks: dict[str, Check] = field(default_factory=dict)
    # Only about this candidate. What holds for the whole run is said at the baseline and in the report.
    warnings: list[str] = field(default_factory=list)
    oracle: Checked = field(default_factory=Checked)
    # The score and its interval on unseen inputs, where most of the measured gain was gone there.
    unseen: tuple[float, Interval] | None = None

    def add(self, *checks: Check) -> None:
        """Record these checks. Of two outcomes under one name, the one that could not tell stays."""
        for check in checks:
            if check.name not in self.checks or self.checks[check.name].has_passed:
                self.checks[check.name] = check

    @property
    def would_keep(self) -> bool:
        return bool(self.measured and not self.refused and STATUS[self.measured.decision.reason] == "KEEP")


def conclude(found: Findings) -> Verdict:
    """Build the verdict. A check that refuses outweighs whatever was measured."""
    measured, refused = found.measured, found.refused
    checks = [Check(check.name, check.outcome, secrets.hide(check.why)) for check in found.checks.values()]
    if not measured:
        assert refused
        return Verdict(STATUS[refused.reason], refused.reason, 0.0, secrets.hide(refused.why), checks=checks)
    decision, tally = measured.decision, measured.tally
    interval = tally.score.interval(tally.terms.decide.alpha)
    score, interval = found.unseen or (tally.score.score, interval)
    reason = refused.reason if refused else decision.reason
    verdict = Verdict(
        STATUS[reason],
        reason,
        score,
        "",
        regressions=refused.regressions if refused else measured.rows(decision.regressions),
        warnings=[secrets.hide(text) for text in (*decision.warnings, *_warnings(tally, interval), *found.warnings)],
        interval=interval,
        pairs=measured.pairs,
        oracle=found.oracle,
        benchmarks=measured.rows(tally.benchmarks.values()),
        metrics=measured.rows(tally.metrics.values()),
        checks=checks,
    )
    parts = [headline(verdict) + (", on unseen inputs" if found.unseen else "")]
    # The score alone would read as a fall, and a plain difference says little without the values.
    if tally.terms.higher or not verdict.scored().is_relative:
        parts.append(f"{tally.score.name} from {tally.score.parent:.6g} to {tally.score.candidate:.6g}")
    parts.append(refused.why if refused else _explain(measured))
    return msgspec.structs.replace(verdict, message=secrets.hide("; ".join(filter(None, parts))))


def _row(series: Series, unit: str, alpha: float) -> Benchmark:
    change = relative(series.candidate - series.parent, series.parent) * 100
    p = None if series.exact else series.p
    span = (change, change) if series.exact else _around(change, series, alpha)
    return Benchmark(series.name, unit, series.parent, series.candidate, change, p, series.score, span)


def _around(change: float, series: Series, alpha: float) -> Interval:
    """The interval reaches equally far both ways, so it does not matter which way is better."""
    reach = series.bounds(alpha)[1] - series.mean
    if series.logarithmic:
        low, high = ((100 + change) * series.to_score(way * reach) - 100 for way in (-1, 1))
    else:
        low, high = change - 100 * reach, change + 100 * reach
    return (low, high) if math.isfinite(reach + high) else (None, None)


def _explain(measured: Measured) -> str:
    decision = measured.decision
    if decision.regressions:
        return f"past the guard: {measured.past_limits}"
    return decision.why or {
        "improvement_below_min_effect": f"a real gain, but under the minimum of {measured.tally.min_effect_pct:g}%",
        "no_significant_improvement": "no gain shown",
        "simpler": "no worse, with less code",
    }.get(decision.reason, "")


def _warnings(tally: Tally, interval: Interval) -> list[str]:
    warnings = []
    if interval[0] is None:
        warnings.append("Too few pairs for an interval, so take the score as rough.")
    return warnings if tally.score.exact else warnings + unreachable(tally.terms, "was")


def unreachable(terms: Terms, verb: str = "is") -> list[str]:
    """For a metric that is not exact: a warning if `max_pairs` allows no KEEP."""
    most, (clear, narrow) = terms.decide.max_pairs, pairs_for_keep(terms)
    if most >= clear:
        return []
    return [
        f"No KEEP {verb} reachable with max_pairs = {most}. A clear win needs max_pairs = {clear}, "
        f"and a narrow one {narrow} or more."
    ]
