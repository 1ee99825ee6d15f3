"""A change as the page sets it: with fewer digits, a true minus sign, and a colour for better or worse."""

from dataclasses import dataclass

from upnotch.report.terminal import quantity
from upnotch.verdict.change import Change


def number(value: float) -> str:
    return f"{value + 0.0:,.12g}"


@dataclass(frozen=True)
class Shown(Change):
    higher: bool = False

    @classmethod
    def of(cls, change: Change, higher: bool) -> "Shown":
        return cls(change.before, change.after, change.unit, change.bounds, higher)

    @property
    def is_better(self) -> bool:
        return self.after > self.before if self.higher else self.after < self.before

    def to(self, value: float, decimals: int = 1) -> str:
        text = super().to(value, decimals)
        return "\N{MINUS SIGN}" + text[1:] if text.startswith("-") else text

    def show(self, value: float) -> str:
        """A mean of noisy values has no eight digits to show."""
        is_rough = not self.is_exact and value % 1 and abs(self.after - self.before) > abs(self.before) / 1000
        if self.unit == "ns" and not self.is_exact:
            return quantity(value, self.unit)
        return f"{number(float(f'{value:.5g}') if is_rough else value)} {self.unit}".rstrip()
