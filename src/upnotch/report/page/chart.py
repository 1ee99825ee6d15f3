"""Where the marks go, in percent of the plot, so that a chart fits any width and its text keeps its size."""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

from upnotch.ledger.records import Attempt
from upnotch.report.page.change import number
from upnotch.runs.trajectory import Point
from upnotch.verdict.change import Change

_FEW = 300
# In a long run, one mark stands for all of its kind in a cell of so many percent.
_CELL = (0.6, 2.0)
_LOG_FROM = 20
# How far the scale reaches past the staircase for the sake of discards, as a share of its height.
_REACH = 0.35
_LARGEST = 1e300


class Mark(NamedTuple):
    shape: str
    x: float
    y: float
    row: Attempt


def _round_numbers(low: float, high: float, least_step: float = 0) -> list[float]:
    rough = max((high - low) / 6, least_step)
    size = 10.0 ** math.floor(math.log10(rough))
    step = next(size * factor for factor in (1, 2, 5, 10) if size * factor >= rough)
    return [times * step for times in range(math.ceil(low / step), math.floor(high / step) + 1)]


class Scale:
    """From values to 0 to 100, with a margin at each end."""

    def __init__(self, values: Sequence[float], is_log: bool = False) -> None:
        self.is_log = is_log
        low, high = self._turn(min(values)), self._turn(max(values))
        margin = max((high - low) * 0.06, abs(high) * 1e-9, 1e-300) if high > low else abs(high) * 0.05 or 1
        self._low, self._high = low - margin, high + margin

    def _turn(self, value: float) -> float:
        return math.log10(max(value, 1 / _LARGEST)) if self.is_log else max(-_LARGEST, min(value, _LARGEST))

    def __call__(self, value: float) -> float:
        return round(max(0, min(100, 100 * (self._turn(value) - self._low) / (self._high - self._low))), 2)

    def ticks(self) -> list[float]:
        if not self.is_log or self._high - self._low > 4:
            found = _round_numbers(self._low, self._high, self.is_log)
            return [10 ** min(power, 308) for power in found] if self.is_log else found
        factors = (1, 2, 5) if self._high - self._low < 2.5 else (1, 3)
        powers = range(math.floor(self._low), math.ceil(self._high))
        return [tick for power in powers for factor in factors if 0 < self(tick := factor * 10.0**power) < 100]


def _scale(found: Sequence[Point], verified: Sequence[float]) -> Scale:
    """The staircase fills the plot. One wild discard may not flatten it."""
    steps = [point.best for point in found]
    low, high = min(steps), max(steps)
    is_log = low > 0 and high / low > _LOG_FROM
    values = [point.value for point in found if point.value is not None]
    usual = sorted(abs(point.value - point.best) for point in found[1:] if point.value is not None)
    reach = max((high - low) * _REACH, 3 * usual[(len(usual) - 1) // 2] if usual else 0)
    floor = low / 2 if is_log else low - reach
    return Scale([value for value in (*values, *verified) if floor <= value <= high + reach] + [*verified[:1]], is_log)


class Staircase:
    def __init__(self, found: Sequence[Point], is_time: bool, verified: Change | None) -> None:
        """A time is drawn as a share of the baseline's, since each measurement finds the machine at another speed."""
        self.is_share = is_time and found[0].best > 0
        ends = []
        if verified:
            # The fresh pairs had seeds of their own, so it is their change that is drawn, from the baseline's value.
            fresh = (verified.after, *(verified.bounds or ()))
            ends = [Change(verified.before, end).applied_to(found[0].best) for end in fresh]
        if self.is_share:
            part = 100 / found[0].best
            found = [Point(row, value and value * part, best * part) for row, value, best in found]
            ends = [end * part for end in ends]
        start, first, last = found[0].best, found[0].row.iteration, max(point.row.iteration for point in found)
        scale = _scale(found, ends)

        def x(iteration: float) -> float:
            return round(2 + (91 if verified else 96) * (iteration - first) / max(last - first, 1), 2)

        def y(value: float) -> float:
            return round(100 - scale(value), 2)

        self.is_log, self.is_dense = scale.is_log, len(found) > _FEW
        self.baseline, self.verified = y(start), [y(value) for value in ends]
        self.y_ticks = [(y(tick), f"{number(tick)}%" if self.is_share else number(tick)) for tick in scale.ticks()]
        self.x_ticks = [(x(tick), f"{tick:,.0f}") for tick in _round_numbers(first, last, 1)]
        steps = [point for earlier, point in itertools.pairwise(found) if point.best != earlier.best]
        # One lane's repair may be kept after another's later experiment, and the stairs never go back.
        places = itertools.accumulate((point.row.iteration for point in steps), max)
        corners = {x(place): y(point.best) for place, point in zip(places, steps, strict=True)}
        self.path = f"M2 {self.baseline}{''.join(f'H{a}V{b}' for a, b in corners.items())}H{x(max(last, first + 1))}"
        marks = {}
        for row, value, _ in found[1:]:
            across, down = x(row.iteration), 0.0 if value is None else y(value)
            if value is None:
                shape = "crash" if row.status == "CRASH" else "refused"
            else:
                shape = "keep" if row.status == "KEEP" else {0.0: "above", 100.0: "below"}.get(down, "discard")
            cell = (shape, across // _CELL[0], down // _CELL[1]) if self.is_dense else row.iteration
            marks[cell] = Mark(shape, across, down, row)
        # Keeps last, so that they lie on top.
        self.marks = sorted(marks.values(), key=lambda mark: mark.shape == "keep")
        self.shapes = {mark.shape for mark in self.marks}
        self.has_unmeasured = bool(self.shapes & {"crash", "refused"})
