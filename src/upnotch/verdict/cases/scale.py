"""Finds out what the cases' numbers mean: which way is better, and how the metric is computed from them.

The metric's own direction does not settle that. `failures` is minimised, and yet a case that passes prints 1.
"""

from collections.abc import Iterable, Sequence
from decimal import Decimal
from itertools import product
from statistics import fmean
from typing import NamedTuple

from upnotch.verdict.observation import CaseResults

# A share is taken to be printed with at least this many decimals, so that 0.5 does not stand for 0.46.
_FEWEST_DECIMALS = 2
_PERCENT = 100


class Run(NamedTuple):
    """The metric and the cases of one run of the command."""

    metric: float
    cases: CaseResults


class Formula(NamedTuple):
    """A way to compute a metric from the results of its cases."""

    # Whether it counts what the results lack of 1, as an error rate does.
    is_flipped: bool
    # 0 stands for a sum, 1 for a mean, and 100 for a mean in percent.
    factor: int

    def of(self, values: Sequence[float]) -> float:
        terms = [1 - value for value in values] if self.is_flipped else values
        return self.factor * sum(terms) / len(terms) if self.factor else sum(terms)

    def explains(self, run: Run) -> bool:
        """Whether it gives the run's metric, to the digits that were printed."""
        values = numbers(run.cases.values())
        printed_decimals = -int(Decimal(repr(run.metric)).normalize().as_tuple().exponent)
        decimals = max(printed_decimals, 0 if self.factor == _PERCENT else _FEWEST_DECIMALS)
        # The cases may be printed with fewer digits than the metric was computed from.
        rounding = 0.51 * 10.0**-decimals if _are_whole(values) else max(10.0**-decimals, abs(run.metric) / 1000)
        return bool(values) and abs(self.of(values) - run.metric) <= rounding + 1e-12


class Scale(NamedTuple):
    """What the cases' numbers mean."""

    # Whether a higher result is better.
    higher: bool
    # Whether the results run from 0 to 1, so that one end is a pass and all else fails.
    can_fail: bool
    # The formulas that give the metric in every run. There is none for a metric such as a latency or a median.
    formulas: list[Formula]
    # It is false where the direction is only the usual one, which `baseline` then points out.
    is_certain: bool

    @property
    def passing(self) -> float:
        return float(self.higher)

    def merit(self, value: float | None) -> float | None:
        """Turn a result so that higher is better, and 1 is a pass. Where cases can fail, one with no number does."""
        if value is None:
            return 0.0 if self.can_fail else None
        if self.higher:
            return value
        return 1 - value if self.can_fail else -value


def numbers(trials: Iterable[Sequence[float | None]]) -> list[float]:
    """Return all the results that are numbers, in one list."""
    return [value for values in trials for value in values if value is not None]


def mean(values: Sequence[float | None]) -> float | None:
    found = numbers([values])
    # Dividing first keeps huge results from overflowing.
    return sum(value / len(found) for value in found) if len(set(found)) > 1 else next(iter(found), None)


def infer(baseline: Sequence[Run], later: Sequence[Run], metric_is_higher: bool, direction: str | None) -> Scale:
    """Return the scale of the baseline's runs. `direction` is the user's word on it, if they have given one.

    Where just half of the cases fail, the metric may count either half. The `later` runs then break the tie.
    """
    values = numbers(trials for run in baseline for trials in run.cases.values())
    # Scores may give part of a point, but most are then whole.
    in_range = bool(values) and all(0 <= value <= 1 for value in values)
    can_fail = in_range and fmean(value in (0, 1) for value in values) >= 0.5
    possible = [Formula(*choice) for choice in product((False, True) if in_range else (False,), (0, 1, _PERCENT))]
    formulas = [formula for formula in possible if all(map(formula.explains, baseline))]
    if len({formula.is_flipped for formula in formulas}) > 1:
        formulas = [formula for formula in formulas if all(map(formula.explains, later))] or formulas
    directions = {metric_is_higher != formula.is_flipped for formula in formulas}
    if direction:
        return Scale(direction == "higher", can_fail, formulas, is_certain=True)
    if len(directions) == 1:
        return Scale(directions.pop(), can_fail, formulas, is_certain=True)
    # As a rule 1 is a pass. That is hardly in doubt where the metric rises with it too.
    return Scale(can_fail or metric_is_higher, can_fail, formulas, is_certain=can_fail and metric_is_higher)


def _are_whole(values: Sequence[float]) -> bool:
    return all(value.is_integer() for value in values)
