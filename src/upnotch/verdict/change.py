"""How far a number has moved, in its own direction. All that people and agents read of a change is worded here.

A verdict's score sums up a candidate change against its parent commit. It is below 1 for better whichever way the
number goes, so a score is never shown as a percentage.
"""

import math

from msgspec import Struct

# From this percentage on, a change is written with no decimals.
_WHOLE_FROM_PCT = 1000
# From this percentage on, it is written with an exponent.
_EXPONENT_FROM_PCT = 1e9
# All that is left under this is the rounding of floats.
_NOTHING_UNDER_PCT = 1e-10
# A larger fall needs more digits, or it would read as -100%.
_NEARLY_ALL_PCT = -99.9
# Two values this close, relative to their size, differ only by the rounding of floats.
_ROUNDING = 1e-12


def percent(share: float, decimals: int = 2) -> str:
    """Word `share` of the old value as a percentage. A small change never reads as 0%, nor a large fall as -100%."""
    pct = 100 * share
    if abs(pct) >= _EXPONENT_FROM_PCT:
        return f"{pct:+.2g}%"
    if pct >= _WHOLE_FROM_PCT:
        return f"{pct:+,.0f}%"
    if abs(pct) < _NOTHING_UNDER_PCT:
        return f"{0:+.{decimals}f}%"
    if -100 < pct < _NEARLY_ALL_PCT:
        return f"{pct:+.6g}%"
    if abs(pct) < 10.0 ** (1 - decimals):
        # The usual decimals would show fewer than two significant digits.
        decimals_for_two_digits = 1 - math.floor(math.log10(abs(pct)))
        longer = f"{pct:+.{decimals_for_two_digits}f}".rstrip("0")
        if len(longer.partition(".")[2]) > decimals:
            return f"{longer}%"
    return f"{pct:+.{decimals}f}%"


class Change(Struct, frozen=True):
    """A number's move from one value to another. As text it reads like "-12.50%", or like "+3 MB"."""

    before: float
    after: float
    unit: str = ""
    # The confidence interval of `after`, lowest first.
    bounds: tuple[float, float] | None = None

    @classmethod
    def of_time(cls, score: float) -> "Change":
        """Return the change that a score stands for. Only for a time is the score the new value over the old."""
        return cls(1.0, score)

    @property
    def is_exact(self) -> bool:
        """Whether the number has no noise."""
        return self.bounds == (self.after, self.after)

    @property
    def is_proven(self) -> bool:
        """Whether there is an interval, and the old value lies outside it."""
        if self.bounds is None:
            return False
        low, high = self.bounds
        return not low <= self.before <= high

    @property
    def is_relative(self) -> bool:
        """Whether a percentage makes sense. A share of zero or of a negative number would mislead."""
        return self.before > 0 and self.after >= 0

    def to(self, value: float, decimals: int = 2) -> str:
        """Word the way from `before` to this value, as a percentage or else as a plain difference."""
        if self.is_relative:
            return percent(value / self.before - 1, decimals)
        difference = float(f"{value - self.before:.4g}")
        # Adding zero turns -0.0 into 0.0.
        return f"{difference + 0.0:+,.12g} {self.unit}".rstrip()

    def __str__(self) -> str:
        return self.to(self.after)

    @property
    def interval(self) -> str:
        """The interval in words, such as "-14.00% to -11.00%". It is empty where there were too few pairs for one."""
        return " to ".join(self.to(end) for end in self.bounds or ())

    def applied_to(self, value: float) -> float:
        """Return `value`, moved as this change moves `before`. A change from 50 to 40 takes 100 to 80.

        `value` is the same metric from another measurement, perhaps on other random inputs, so `after` itself cannot
        be set beside it. Where `value` equals `before` but for rounding, the result is exactly `after`.
        """
        if math.isclose(value, self.before, rel_tol=_ROUNDING, abs_tol=_ROUNDING * abs(self.after)):
            return self.after
        if self.is_relative and value > 0:
            return value * (self.after / self.before)
        return value + (self.after - self.before)
