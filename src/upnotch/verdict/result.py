"""The verdict, in the shape of its JSON."""

import math
from collections.abc import Sequence

import msgspec

from upnotch import keys
from upnotch.errors import STATUS, ReasonError
from upnotch.text import percent, some
from upnotch.verdict.checks import Check
from upnotch.verdict.rules import Decision, Tally, Terms, pairs_for_keep
from upnotch.verdict.series import Series, relative


class Benchmark(msgspec.Struct):
    name: str
    unit: str
    base: float
    candidate: float
    pct_change: float
    p: float | None
    # Turned so that below 1 is better, as the verdict's score is.
    score: float
    pct_interval: tuple[float | None, float | None] = (None, None)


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
    interval: tuple[float | None, float | None] = (None, None)
    pairs: int = 0
    seconds: float = 0.0
    oracle: Checked = msgspec.field(default_factory=Checked)
    benchmarks: list[Benchmark] = []
    metrics: list[Benchmark] = []
    checks: list[Check] = []

    def change(self, higher: bool) -> str:
        """The change of the number, as a percentage in its own direction."""
        return f"{self.benchmarks[0].pct_change:+.2f}%" if higher else percent(self.score)

    @classmethod
    def of_error(cls, error: ReasonError) -> "Verdict":
        return cls(STATUS[error.reason], error.reason, 0.0, keys.hide(error.message))

    @classmethod
    def of_decision(cls, decision: Decision, tally: Tally, pairs: int, unit: str) -> "Verdict":
        def rows(found: Sequence[Series]) -> list[Benchmark]:
            return [_row(s, "" if s.name in tally.metrics else unit, tally.terms.decide.alpha) for s in found]

        score = tally.score.score
        interval = tally.score.interval(tally.terms.decide.alpha)
        warnings = [*decision.warnings, *_warnings(tally, interval)]
        return cls(
            STATUS[decision.reason],
            decision.reason,
            score,
            f"score {score:.4f} ({percent(score)}){_rise(tally)}{_explain(decision, tally)}",
            regressions=rows(decision.regressions),
            warnings=warnings,
            interval=interval,
            pairs=pairs,
            benchmarks=rows(list(tally.benchmarks.values())),
            metrics=rows(list(tally.metrics.values())),
        )

    def overrule(self, reason: str, why: str) -> None:
        """Turn a would-be KEEP into a DISCARD, keeping its measurements."""
        self.status, self.reason = STATUS[reason], reason
        self.message = f"score {self.score:.4f} ({percent(self.score)}); {why}"


def _row(series: Series, unit: str, alpha: float) -> Benchmark:
    change = relative(series.candidate - series.base, series.base) * 100
    p = None if series.exact else series.p
    span = (change, change) if series.exact else _around(change, series, alpha)
    return Benchmark(series.name, unit, series.base, series.candidate, change, p, series.score, span)


def _around(change: float, series: Series, alpha: float) -> tuple[float | None, float | None]:
    """The interval reaches equally far both ways, so it does not matter which way is better."""
    reach = series.bounds(alpha)[1] - series.mean
    if series.logarithmic:
        low, high = ((100 + change) * series.to_score(way * reach) - 100 for way in (-1, 1))
    else:
        low, high = change - 100 * reach, change + 100 * reach
    return (low, high) if math.isfinite(reach + high) else (None, None)


def _rise(tally: Tally) -> str:
    """A score below 1 would read as a fall."""
    series = tally.score
    return f"; {series.name} from {series.base:.6g} to {series.candidate:.6g}" if tally.terms.higher else ""


def _explain(decision: Decision, tally: Tally) -> str:
    if decision.regressions:
        return "; past the guard: " + some(f"{s.name} {percent(s.score)}" for s in decision.regressions)
    return {
        "improvement_below_min_effect": f"; a real gain, but under the minimum of {tally.min_effect_pct:g}%",
        "no_significant_improvement": "; no gain shown",
        "simpler": "; no worse, with less code",
    }.get(decision.reason, "")


def _warnings(tally: Tally, interval: tuple[float | None, float | None]) -> list[str]:
    warnings = []
    if interval[0] is None:
        warnings.append("Too few pairs for an interval, so take the score as rough.")
    return warnings if tally.score.exact else warnings + unreachable(tally.terms, "was")


def unreachable(terms: Terms, verb: str = "is") -> list[str]:
    """For a metric that is not exact: a warning if `max_pairs` allows no KEEP."""
    most, (clear, narrow) = terms.decide.max_pairs, pairs_for_keep(terms)
    return [
        f"No KEEP {verb} reachable with max_pairs = {most}. A clear win needs max_pairs = {clear}, "
        f"and a narrow one {narrow} or more."
    ] * (most < clear)
