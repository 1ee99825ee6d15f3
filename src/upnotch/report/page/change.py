"""A change as the page shows it: with fewer digits, a true minus sign, and a sense of better or worse.

The page is a run's HTML report. A `Change` is the move of one measured number from `before` to `after`. Its `bounds`
are the ends of the confidence interval, and it is exact if the number has no noise.
"""

from upnotch.report.terminal import quantity
from upnotch.verdict.change import Change

# A noisy value is cut to five digits only where the change is over one part in this many. A smaller change might no
# longer show after the rounding.
_ROUNDED_FROM_ONE_PART_IN = 1000


def number(value: float) -> str:
    """Write a number with commas between its thousands, and without the rounding errors of floats."""
    return f"{value + 0.0:,.12g}"  # Adding zero turns -0.0 into 0.0.


class PageChange(Change, frozen=True):
    """A change that knows which way is better, so that the page can colour it."""

    # Whether higher is better.
    higher: bool = False

    @classmethod
    def of(cls, change: Change, higher: bool) -> "PageChange":
        return cls(change.before, change.after, change.unit, change.bounds, higher)

    @property
    def is_better(self) -> bool:
        return self.after > self.before if self.higher else self.after < self.before

    def to(self, value: float, decimals: int = 1) -> str:
        """Word the change from `before` to `value`, with a true minus sign."""
        text = super().to(value, decimals)
        return "\N{MINUS SIGN}" + text[1:] if text.startswith("-") else text

    def show(self, value: float) -> str:
        """Write a value of this number with its unit. A mean of noisy values gets fewer digits than an exact one."""
        if not self.is_exact:
            if self.unit == "ns":
                return quantity(value, self.unit)
            has_fraction = value % 1 != 0
            if has_fraction and abs(self.after - self.before) > abs(self.before) / _ROUNDED_FROM_ONE_PART_IN:
                value = float(f"{value:.5g}")
        return f"{number(value)} {self.unit}".rstrip()
