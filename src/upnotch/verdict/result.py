"""The verdict on a candidate, in the shape of its JSON. It is printed for agents, and stored in the ledger.

A candidate is a proposed change. It is measured against its parent commit in *pairs*, each of which measures both once.
The *score* sums those up as a ratio, and the ledger is upnotch's database.
"""

import re
from collections.abc import Iterable, Sequence
from statistics import geometric_mean

import msgspec
from msgspec.structs import replace

from upnotch.core import secrets
from upnotch.core.errors import STATUS, ReasonError
from upnotch.verdict.cases.changes import CaseChanges
from upnotch.verdict.change import Change
from upnotch.verdict.checks import Check

# A confidence interval, lowest first. Both ends are None where there were too few pairs for one.
Interval = tuple[float | None, float | None]


class Benchmark(msgspec.Struct, frozen=True):
    """One row of a verdict: how a benchmark or a metric has moved."""

    name: str
    unit: str
    # The parent's value, and the candidate's.
    base: float
    candidate: float
    # The change in the number's own direction, whether that is better or worse.
    pct_change: float
    # The p-value. An exact number has none.
    p: float | None
    # The ratio of the two values, turned so that below 1 is better, as the verdict's score is.
    score: float
    pct_interval: Interval = (None, None)

    @property
    def change(self) -> Change:
        """The move from the parent's value to the candidate's, with its interval in the row's own unit."""
        low, high = self.pct_interval
        bounds = None
        if self.p is None:
            bounds = (self.candidate, self.candidate)
        elif low is not None and high is not None:
            one_percent = (abs(self.base) or 1) / 100
            bounds = (self.base + low * one_percent, self.base + high * one_percent)
        return Change(self.base, self.candidate, self.unit, bounds)


class Checked(msgspec.Struct, frozen=True):
    """How many benchmarks had their answers compared with the original code's, of how many in all."""

    checked: int = 0
    of: int = 0


class Verdict(msgspec.Struct, frozen=True):
    """How a candidate has fared. It is stored, so a new field needs a default."""

    # The status, such as KEEP or DISCARD, follows from the reason, such as "improved".
    status: str
    reason: str
    # Below 1, the candidate is better. It is 0 where nothing was measured.
    score: float
    message: str
    # The numbers that are past their guard's limit.
    regressions: list[Benchmark] = []
    warnings: list[str] = []
    # Whether the user has asked the agent to stop.
    stop_requested: bool = False
    # The confidence interval of the score.
    interval: Interval = (None, None)
    pairs: int = 0
    seconds: float = 0.0
    oracle: Checked = msgspec.field(default_factory=Checked)
    benchmarks: list[Benchmark] = []
    metrics: list[Benchmark] = []
    # It is empty in the verdicts of releases that did not record checks.
    checks: list[Check] = []
    # It is None where the measure reports no cases.
    cases: CaseChanges | None = None

    @classmethod
    def of_json(cls, stored: str) -> "Verdict":
        """Read a verdict from the ledger."""
        verdict = msgspec.json.decode(stored, type=cls)
        is_from_early_release = verdict.benchmarks and not verdict.checks
        return replace(verdict, message=_corrected_message(verdict)) if is_from_early_release else verdict

    @classmethod
    def of_error(cls, error: ReasonError) -> "Verdict":
        """Return the verdict on a candidate that this error has stopped before it was measured."""
        return cls(STATUS[error.reason], error.reason, 0.0, secrets.hide(error.message))

    def with_warnings(self, warnings: Iterable[str]) -> "Verdict":
        """Return the verdict with these warnings after its own."""
        return replace(self, warnings=[*self.warnings, *warnings])

    def scored(self, focus: Sequence[str] = ()) -> Change:
        """Return how the number in the score has moved. With several benchmarks, `focus` names those in the score."""
        # With one benchmark the score is that row's, unless it was measured again on inputs that the candidate had not
        # seen.
        if len(self.benchmarks) == 1 and self.benchmarks[0].score == self.score:
            return self.benchmarks[0].change
        # Only times come as several benchmarks, or are scored again on unseen inputs. So the score is a plain ratio.
        names = set(focus)
        rows = [row for row in self.benchmarks if row.name in names]
        before = geometric_mean(row.base for row in rows) if rows else 1.0
        unit = rows[0].unit if rows else ""
        low, high = self.interval
        bounds = None if low is None or high is None else (before * low, before * high)
        return Change(before, before * self.score, unit, bounds)


def headline(verdict: Verdict) -> str:
    """Return the start of a verdict's message, such as "score 0.9000 (-10.00%)"."""
    return f"score {verdict.score:.4f} ({verdict.scored()})"


def _corrected_message(verdict: Verdict) -> str:
    """Reword a message of the early releases, whose percentages have the wrong sign where higher is better."""

    def as_written(score: float) -> str:
        return f"{(score - 1) * 100:+.2f}%"

    message = verdict.message.replace(f"score {verdict.score:.4f} ({as_written(verdict.score)})", headline(verdict))
    for row in verdict.regressions:
        # Each regression is an item of a list, and so follows a colon or a comma.
        old_item = r"(?<=[:,] )" + re.escape(f"{row.name} {as_written(row.score)}")
        message = f"{row.name} {row.change}".join(re.split(old_item, message))
    return message
