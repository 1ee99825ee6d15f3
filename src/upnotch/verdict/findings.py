"""What the checks and the measurement have found about a candidate, and the one function that builds its verdict.

The candidate is a proposed change. It is measured against its parent commit in *pairs*, each of which measures both
once. A `Series` follows one number through the pairs, and the `Tally` holds all series. A score below 1 is a gain.

A KEEP is the verdict that accepts the candidate, and `STATUS` maps each reason to such a word. A *guard* limits how
much worse a number may get. A `Bound` is the series of a metric against a fixed `max` or `min`.
"""

import math
from collections.abc import Iterable

from msgspec import Struct, field
from msgspec.structs import replace

from upnotch.core import secrets
from upnotch.core.errors import STATUS
from upnotch.core.text import some
from upnotch.verdict.cases.changes import CaseChanges
from upnotch.verdict.checks import Check
from upnotch.verdict.decision import Decision
from upnotch.verdict.result import Benchmark, Checked, Interval, Verdict, headline
from upnotch.verdict.rules import pairs_for_keep
from upnotch.verdict.series import Bound, Series, relative
from upnotch.verdict.tally import Tally
from upnotch.verdict.terms import Terms

# These are the reasons of a change that was measured, did no harm, and gained too little.
NO_GAIN = ("no_significant_improvement", "improvement_below_min_effect")


class Measured(Struct, frozen=True):
    """The pairs of one measurement, and what a rule has made of them."""

    decision: Decision
    tally: Tally
    pairs: int
    # The unit of the benchmarks' values.
    unit: str

    def rows(self, numbers: Iterable[Series]) -> list[Benchmark]:
        """Return the verdict's row for each of these numbers, once for each name."""
        metrics, alpha = self.tally.metrics, self.tally.terms.decide.alpha
        # A metric may be past two of its limits, and a `Bound` has the limit in place of the parent's value.
        by_name = {series.name: metrics[series.name] if isinstance(series, Bound) else series for series in numbers}
        return [_row(series, "" if name in metrics else self.unit, alpha) for name, series in by_name.items()]

    @property
    def past_limits(self) -> str:
        """The words for the regressions, such as "parse +12.00%, peak_mem_mb is 120, over its max of 100"."""
        return some(self._describe(series) for series in self.decision.regressions)

    def _describe(self, regression: Series) -> str:
        if isinstance(regression, Bound):
            return f"{regression.name} {regression.excess}"
        (row,) = self.rows([regression])
        return f"{regression.name} {row.change}"


class Refused(Struct, frozen=True):
    """A check's refusal of the candidate. `reason` becomes the verdict's, and `why` goes into its message."""

    reason: str
    why: str
    regressions: list[Benchmark] = field(default_factory=list)


class Findings(Struct):
    """All that is known of one candidate. Each stage of judging adds to it, and none of them writes to a verdict."""

    # It is None where the candidate was refused for what it did, so that its numbers mean nothing.
    measured: Measured | None = None
    refused: Refused | None = None
    # The checks by name, in the order in which they ran.
    checks: dict[str, Check] = field(default_factory=dict)
    # These are only about this candidate. What holds for the whole run is said at the baseline and in the report.
    warnings: list[str] = field(default_factory=list)
    # How many benchmarks had their answers compared with the baseline commit's.
    oracle: Checked = field(default_factory=Checked)
    # The score and its interval on unseen inputs, where most of the measured gain was gone there.
    unseen: tuple[float, Interval] | None = None
    # The cases that the candidate has fixed and broken, where the measure reports any.
    cases: CaseChanges | None = None

    def add(self, *checks: Check) -> None:
        """Record these checks. Of two outcomes under one name, "unchecked" wins over "passed"."""
        for check in checks:
            if check.name not in self.checks or self.checks[check.name].has_passed:
                self.checks[check.name] = check

    @property
    def would_keep(self) -> bool:
        """Whether the verdict would be a KEEP if nothing more were found."""
        if not self.measured or self.refused:
            return False
        return STATUS[self.measured.decision.reason] == "KEEP"


def conclude(findings: Findings) -> Verdict:
    """Build the verdict, with the user's secrets hidden. A check that refuses outweighs whatever was measured."""
    measured, refused = findings.measured, findings.refused
    checks = [Check(check.name, check.outcome, secrets.hide(check.why)) for check in findings.checks.values()]
    if not measured:
        assert refused
        return Verdict(STATUS[refused.reason], refused.reason, 0.0, secrets.hide(refused.why), checks=checks)
    decision, tally = measured.decision, measured.tally
    score, interval = findings.unseen or (tally.score.score, tally.score.interval(tally.terms.decide.alpha))
    reason = refused.reason if refused else decision.reason
    warnings = [*decision.warnings, *_few_pairs_warnings(tally, interval), *findings.warnings]
    verdict = Verdict(
        STATUS[reason],
        reason,
        score,
        message="",
        regressions=refused.regressions if refused else measured.rows(decision.regressions),
        warnings=[secrets.hide(warning) for warning in warnings],
        interval=interval,
        pairs=measured.pairs,
        oracle=findings.oracle,
        benchmarks=measured.rows(tally.benchmarks.values()),
        metrics=measured.rows(tally.metrics.values()),
        checks=checks,
        cases=findings.cases,
    )
    return replace(verdict, message=secrets.hide(_message(verdict, findings, measured)))


def _message(verdict: Verdict, findings: Findings, measured: Measured) -> str:
    """Word the score, and then why the verdict is what it is."""
    score = measured.tally.score
    parts = [f"{headline(verdict)}, on unseen inputs" if findings.unseen else headline(verdict)]
    # Where higher is better, the score alone would read as a fall. A change that is not relative, as from zero, is
    # worded as a plain difference, which says little without the values.
    if measured.tally.terms.higher or not verdict.scored().is_relative:
        parts.append(f"{score.name} from {score.parent:.6g} to {score.candidate:.6g}")
    explanation = findings.refused.why if findings.refused else _explain(measured)
    if explanation:
        parts.append(explanation)
    if findings.cases and findings.cases.moved:
        parts.append(findings.cases.in_brief)
    if verdict.status == "KEEP" and (side_effects := _side_effects(measured.tally)):
        parts.append(f"also moved: {some(side_effects)}")
    return "; ".join(parts)


def _side_effects(tally: Tally) -> list[str]:
    """Word the moves of the exact metrics that no guard watches, as a script may report its cases in that way.

    Such a metric has no known direction, so those that go against the score come first.
    """
    unguarded = [series for name, series in tally.metrics.items() if name not in tally.terms.guards]
    moved = [series for series in unguarded if series.exact and series.candidate != series.parent]
    moved.sort(key=lambda series: (series.candidate > series.parent) == tally.terms.higher)
    return [f"{series.name} from {series.parent:.6g} to {series.candidate:.6g}" for series in moved]


def _explain(measured: Measured) -> str:
    """Word the rule's decision. A plain gain needs no words."""
    decision = measured.decision
    if decision.regressions:
        return f"past the guard: {measured.past_limits}"
    usual_words = {
        "improvement_below_min_effect": f"a real gain, but under the minimum of {measured.tally.min_effect_pct:g}%",
        "no_significant_improvement": "no gain shown",
        "simpler": "no worse, with less code",
    }
    return decision.why or usual_words.get(decision.reason, "")


def _row(series: Series, unit: str, alpha: float) -> Benchmark:
    """Return the verdict's row for one number. An exact number has no noise, and so no p-value."""
    pct = relative(series.candidate - series.parent, series.parent) * 100
    p = None if series.exact else series.p
    pct_interval = (pct, pct) if series.exact else _pct_interval(pct, series, alpha)
    return Benchmark(series.name, unit, series.parent, series.candidate, pct, p, series.score, pct_interval)


def _pct_interval(pct: float, series: Series, alpha: float) -> Interval:
    """Return the confidence interval around the series' change of `pct` percent."""
    # The bounds are effects, which as a rule are logarithms of scores, and `to_score` turns one back. Their interval
    # reaches equally far both ways, so it does not matter which way is better.
    _, upper_end = series.bounds(alpha)
    reach = upper_end - series.mean
    if series.logarithmic:
        low = (100 + pct) * series.to_score(-reach) - 100
        high = (100 + pct) * series.to_score(reach) - 100
    else:
        low, high = pct - 100 * reach, pct + 100 * reach
    return (low, high) if math.isfinite(reach) and math.isfinite(high) else (None, None)


def _few_pairs_warnings(tally: Tally, interval: Interval) -> list[str]:
    """Warn where there were too few pairs for an interval, or too few allowed for any KEEP."""
    warnings = []
    if interval[0] is None:
        warnings.append("Too few pairs for an interval, so take the score as rough.")
    if not tally.score.exact:
        warnings += unreachable(tally.terms, "was")
    return warnings


def unreachable(terms: Terms, verb: str = "is") -> list[str]:
    """Return a warning if `max_pairs` is too small for any KEEP. This holds only for a noisy score.

    `verb` is "is" or "was", for the tense of the warning.
    """
    most_pairs = terms.decide.max_pairs
    # A clear win is kept as soon as it is significant. A narrow one has to show again in further pairs.
    for_clear_win, for_narrow_win = pairs_for_keep(terms)
    if most_pairs >= for_clear_win:
        return []
    return [
        f"No KEEP {verb} reachable with max_pairs = {most_pairs}. A clear win needs max_pairs = {for_clear_win}, "
        f"and a narrow one {for_narrow_win} or more."
    ]
