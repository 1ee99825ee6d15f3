"""The verdict, in the shape of its JSON, and the one function that builds it from what the checks have found."""

import re
from collections.abc import Iterable, Sequence
from statistics import geometric_mean

import msgspec

from upnotch.core import secrets
from upnotch.core.errors import STATUS, ReasonError
from upnotch.verdict.change import Change
from upnotch.verdict.checks import Check

Interval = tuple[float | None, float | None]


class Benchmark(msgspec.Struct, frozen=True):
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


class Checked(msgspec.Struct, frozen=True):
    checked: int = 0
    of: int = 0


class Verdict(msgspec.Struct, frozen=True):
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
            return msgspec.structs.replace(verdict, message=_reworded(verdict))
        return verdict

    @classmethod
    def of_error(cls, error: ReasonError) -> "Verdict":
        return cls(STATUS[error.reason], error.reason, 0.0, secrets.hide(error.message))

    def with_warnings(self, warnings: Iterable[str]) -> "Verdict":
        return msgspec.structs.replace(self, warnings=[*self.warnings, *warnings])


def headline(verdict: Verdict) -> str:
    return f"score {verdict.score:.4f} ({verdict.scored()})"


def _reworded(verdict: Verdict) -> str:
    """Earlier releases wrote each score as a percentage, which has the wrong sign where higher is better."""

    def as_written(score: float) -> str:
        return f"{(score - 1) * 100:+.2f}%"

    message = verdict.message.replace(f"score {verdict.score:.4f} ({as_written(verdict.score)})", headline(verdict))
    for row in verdict.regressions:
        written = re.escape(f"{row.name} {as_written(row.score)}")
        message = f"{row.name} {row.change}".join(re.split(rf"(?<=[:,] ){written}", message))
    return message
