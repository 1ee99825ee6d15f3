"""A score, turned back into what people read: how far the number itself has moved."""

import math
from collections.abc import Sequence
from statistics import geometric_mean
from typing import NamedTuple

from upnotch.report.terminal import quantity
from upnotch.verdict.result import Verdict


def number(value: float) -> str:
    return f"{value + 0.0:,.12g}"


def _percent(share: float) -> str:
    """With enough digits that neither a small change reads as none, nor a large one as all."""
    if 1000 <= share < 1e9:
        return f"{share:+,.0f}%"
    if -100 < share < -99.9:
        return f"{share:+.6g}%"
    return f"{share:+.1f}%" if 1 <= abs(share) < 1e9 else f"{share:+.2g}%" if share else "0%"


class Change(NamedTuple):
    before: float
    after: float
    unit: str
    higher: bool
    # The interval of `after`, lowest first.
    bounds: tuple[float, float] | None = None

    @classmethod
    def of(cls, verdict: Verdict, focus: Sequence[str], higher: bool) -> "Change":
        scored = set(focus)
        rows = [row for row in verdict.benchmarks if row.name in scored]
        before = rows[0].base if len(rows) == 1 else geometric_mean(row.base for row in rows)
        # Where higher is better a score is a ratio turned over, unless some value was not positive.
        is_ratio = higher and min(before, rows[0].candidate) > 0
        is_ratio = is_ratio and math.isclose(rows[0].score, before / rows[0].candidate)

        def value(score: float) -> float:
            if is_ratio:
                return before / score if score else math.inf
            return before + (1 - score if higher else score - 1) * (abs(before) or 1)

        is_plain = len(rows) == 1 and verdict.score == rows[0].score
        after = rows[0].candidate if is_plain else value(verdict.score)
        ends = sorted(after if end == verdict.score else value(end) for end in verdict.interval if end is not None)
        return cls(before, after, rows[0].unit, higher, (ends[0], ends[1]) if ends else None)

    @property
    def is_exact(self) -> bool:
        return self.bounds == (self.after, self.after)

    @property
    def is_proven(self) -> bool:
        return bool(self.bounds and not self.bounds[0] <= self.before <= self.bounds[1])

    @property
    def is_better(self) -> bool:
        return self.after > self.before if self.higher else self.after < self.before

    def to(self, value: float) -> str:
        """The way from `before` to this value. A share of zero or of a negative number would mislead."""
        if self.before > 0 and self.after >= 0:
            text = _percent((value / self.before - 1) * 100)
        else:
            text = f"{float(f'{value - self.before:.4g}'):+,.12g} {self.unit}".rstrip()
        return text.replace("-", "\N{MINUS SIGN}", text.startswith("-"))

    def __str__(self) -> str:
        return self.to(self.after)

    @property
    def interval(self) -> str:
        return " to ".join(map(self.to, self.bounds or ()))

    def show(self, value: float) -> str:
        """A mean of noisy values has no eight digits to show."""
        is_rough = not self.is_exact and value % 1 and abs(self.after - self.before) > abs(self.before) / 1000
        if self.unit == "ns" and not self.is_exact:
            return quantity(value, self.unit)
        return f"{number(float(f'{value:.5g}') if is_rough else value)} {self.unit}".rstrip()
