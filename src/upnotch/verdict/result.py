"""The verdict, in the shape of its JSON, and the one function that builds it from what the checks have found."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from statistics import geometric_mean

import msgspec

from upnotch.core import secrets
from upnotch.core.errors import STATUS, ReasonError
from upnotch.core.text import some
from upnotch.verdict.change import Change
from upnotch.verdict.checks import Check
from upnotch.verdict.rules import Decision, Tally, Terms, pairs_for_keep
from upnotch.verdict.series import Bound, Series, relative

Interval = tuple[float | None, float | None]


class Benchmark(msgspec.Struct):
    name: str
    unit: str
    base: float
    candidate: float
    pct_change: float
    p: float | None
    # Turned so that below 1 is better, as the verdict's score is.
    score: float
    pct_interval: Interval = (None, None)

    @property
    def change(self) -> Change:
        low, high = self.pct_interval
        bounds = None
        if self.p is None:
            bounds = (self.candidate, self.candidate)
        elif low is not None and high is not None:
            one_percent = (abs(self.base) or 1) / 100
            bounds = (self.base + low * one_percent, self.base + high * one_percent)
        return Change(self.base, self.candidate, self.unit, bounds)


class Checked(msgspec.Struct):
    checked: int = 0
    of: int = 0


class Verdict(msgspec.Struct):
    status: str
    reason: str
    score: float
    message: str
    regressions: list[Benchmark] = []
    warnings: list[str] = []
    stop_requested: bool = False
    interval: Interval = (None, None)
    pairs: int = 0
    seconds: float = 0.0
    oracle: Checked = msgspec.field(default_factory=Checked)
    benchmarks: list[Benchmark] = []
    metrics: list[Benchmark] = []
    # Empty in the verdicts of releases that did not record them.
    checks: list[Check] = []

    def scored(self, focus: Sequence[str] = ()) -> Change:
        """How the number in the score has moved. With several benchmarks, `focus` names those in the score."""
        if len(self.benchmarks) == 1 and self.benchmarks[0].score == self.score:
            return self.benchmarks[0].change
        # Only times come as several benchmarks, or are scored again on unseen inputs.
        names = set(focus)
        rows = [row for row in self.benchmarks if row.name in names]
        before = geometric_mean(row.base for row in rows) if rows else 1.0
        low, high = self.interval
        bounds = None if low is None or high is None else (before * low, before * high)
        return Change(before, before * self.score, rows[0].unit if rows else "", bounds)

    @classmethod
    def of_json(cls, stored: str) -> "Verdict":
        """Read a verdict from the ledger."""
        verdict = msgspec.json.decode(stored, type=cls)
        if verdict.benchmarks and not verdict.checks:
            verdict.message = _reworded(verdict)
        return verdict

    @classmethod
    def of_error(cls, error: ReasonError) -> "Verdict":
        return conclude(Findings(refused=Refused(error.reason, error.message)))

    @classmethod
    def of_decision(cls, decision: Decision, tally: Tally, pairs: int, unit: str) -> "Verdict":
        return conclude(Findings(Measured(decision, tally, pairs, unit)))


@dataclass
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


@dataclass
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
    parts = [_headline(verdict) + (", on unseen inputs" if found.unseen else "")]
    # The score alone would read as a fall, and a plain difference says little without the values.
    if tally.terms.higher or not verdict.scored().is_relative:
        parts.append(f"{tally.score.name} from {tally.score.base:.6g} to {tally.score.candidate:.6g}")
    parts.append(refused.why if refused else _explain(measured))
    verdict.message = secrets.hide("; ".join(filter(None, parts)))
    return verdict


def _headline(verdict: Verdict) -> str:
    return f"score {verdict.score:.4f} ({verdict.scored()})"


def _reworded(verdict: Verdict) -> str:
    """Earlier releases wrote each score as a percentage, which has the wrong sign where higher is better."""

    def as_written(score: float) -> str:
        return f"{(score - 1) * 100:+.2f}%"

    message = verdict.message.replace(f"score {verdict.score:.4f} ({as_written(verdict.score)})", _headline(verdict))
    for row in verdict.regressions:
        written = re.escape(f"{row.name} {as_written(row.score)}")
        message = f"{row.name} {row.change}".join(re.split(rf"(?<=[:,] ){written}", message))
    return message


def _row(series: Series, unit: str, alpha: float) -> Benchmark:
    change = relative(series.candidate - series.base, series.base) * 100
    p = None if series.exact else series.p
    span = (change, change) if series.exact else _around(change, series, alpha)
    return Benchmark(series.name, unit, series.base, series.candidate, change, p, series.score, span)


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
