"""How far a number has moved, in its own direction. All that people and agents read of a change is worded here.

A score is below 1 for better whichever way the number goes, so a score is never shown as a percentage.
"""

import math
from dataclasses import dataclass


def percent(share: float, decimals: int = 2) -> str:
    """Word a share of the old value, with enough digits that a small change never reads as none, or a large as all."""
    pct = 100 * share
    if abs(pct) >= 1e9:
        return f"{pct:+.2g}%"
    if pct >= 1000:
        return f"{pct:+,.0f}%"
    if abs(pct) < 1e-10:  # All that is left is the rounding of floats.
        return f"{0:+.{decimals}f}%"
    if -100 < pct < -99.9:
        return f"{pct:+.6g}%"
    if abs(pct) < 10.0 ** (1 - decimals):
        two_digits = f"{pct:+.{1 - math.floor(math.log10(abs(pct)))}f}".rstrip("0")
        if len(two_digits.partition(".")[2]) > decimals:
            return f"{two_digits}%"
    return f"{pct:+.{decimals}f}%"


@dataclass(frozen=True)
class Change:
    before: float
    after: float
    unit: str = ""
    # The interval of `after`, lowest first.
    bounds: tuple[float, float] | None = None

    @classmethod
    def of_time(cls, score: float) -> "Change":
        """For a time, and only for a time, the score is the ratio of the new value to the old."""
        return cls(1.0, score)

    @property
    def is_exact(self) -> bool:
        return self.bounds == (self.after, self.after)

    @property
    def is_proven(self) -> bool:
        return bool(self.bounds and not self.bounds[0] <= self.before <= self.bounds[1])

    @property
    def is_relative(self) -> bool:
        """Whether a percentage makes sense. A share of zero or of a negative number would mislead."""
        return self.before > 0 and self.after >= 0

    def to(self, value: float, decimals: int = 2) -> str:
        """Word the way from `before` to this value, as a percentage or else as a plain difference."""
        if self.is_relative:
            return percent(value / self.before - 1, decimals)
        difference = float(f"{value - self.before:.4g}")
        return f"{difference + 0.0:+,.12g} {self.unit}".rstrip()

    def __str__(self) -> str:
        return self.to(self.after)

    @property
    def interval(self) -> str:
        """Empty where there were too few pairs for one."""
        return " to ".join(self.to(end) for end in self.bounds or ())

    def applied_to(self, value: float) -> float:
        """Move another value of the same number as far. Pairs share a seed and a machine, and other values do not."""
        if math.isclose(value, self.before, rel_tol=1e-12, abs_tol=1e-12 * abs(self.after)):
            return self.after
        if self.is_relative and value > 0:
            return value * (self.after / self.before)
        return value + (self.after - self.before)
