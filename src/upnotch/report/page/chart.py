"""Lays out a run's chart: a staircase of the best value after each experiment, with a mark for each experiment.

A `Point` has an experiment's ledger `row`, its measured `value`, and `best`, the value of the last change that was
kept. The fresh or verified measurement is a later one of the run's total gain, drawn at the right.

All positions are in percent of the plot, from its top left corner, so that the chart fits any width and its text keeps
its size. The template plot.html draws them.
"""

import itertools
import statistics
from collections.abc import Collection, Sequence
from typing import NamedTuple

from upnotch.ledger.records import Attempt
from upnotch.report.page.change import number
from upnotch.report.page.scale import Scale, round_numbers
from upnotch.runs.trajectory import Point
from upnotch.verdict.change import Change

# The experiments start at this margin.
_LEFT_PCT = 2
# The experiments take this width.
_WIDTH_PCT = 96
# They take only this width where the fresh measurement stands beside them.
_WIDTH_BESIDE_VERIFIED_PCT = 91
_TOP_PCT = 0.0
_BOTTOM_PCT = 100.0
# A chart of more points than this is dense.
_MOST_SPARSE_POINTS = 300
_MOST_POINTS_ON_PHONE = 40
# In a dense chart, one mark stands for all the marks of its shape in a cell of this width and height.
_CELL_WIDTH_PCT = 0.6
_CELL_HEIGHT_PCT = 2.0
# The scale is logarithmic once the highest step is more than this many times the lowest.
_LOG_FROM_RATIO = 20
# To show discarded experiments too, the scale reaches past the staircase by this share of the staircase's height.
_REACH_SHARE = 0.35
# The scale also reaches at least this many times the median distance between an experiment and the staircase.
_REACH_DISTANCES = 3


class Mark(NamedTuple):
    """An experiment on the chart."""

    # This is "keep" or "discard"; "above" or "below" off the scale; or "crash" or "refused" with no measurement.
    shape: str
    x: float
    y: float
    row: Attempt


class Tick(NamedTuple):
    position: float
    label: str


class Staircase(NamedTuple):
    """All that the template needs to draw the chart."""

    # Whether the values are percentages of the baseline's.
    is_share: bool
    is_log: bool
    is_dense: bool
    # Whether marks of the usual size would run together on a phone.
    is_crowded: bool
    # The height of the baseline's value.
    baseline: float
    # The heights of the fresh measurement and then of the ends of its interval, as far as there are any.
    verified: list[float]
    x_ticks: list[Tick]
    y_ticks: list[Tick]
    # The stairs, as an SVG path.
    path: str
    marks: list[Mark]

    @property
    def shapes(self) -> set[str]:
        return {mark.shape for mark in self.marks}

    @property
    def has_unmeasured(self) -> bool:
        return "crash" in self.shapes or "refused" in self.shapes


class _Axes(NamedTuple):
    """Turns iterations and values into positions."""

    first_iteration: int
    last_iteration: int
    width: float
    scale: Scale

    def x(self, iteration: float) -> float:
        span = max(self.last_iteration - self.first_iteration, 1)
        return round(_LEFT_PCT + self.width * (iteration - self.first_iteration) / span, 2)

    def y(self, value: float) -> float:
        return round(100 - self.scale(value), 2)


def staircase(
    points: Sequence[Point], is_time: bool, verified: Change | None, left_out: Collection[int] = ()
) -> Staircase:
    """Lay out the chart of these points, of which the first is the baseline. `verified` is the fresh measurement.

    The iterations that are `left_out` have their place on the axis, and no mark.
    """
    last_iteration = max(point.row.iteration for point in points)
    points = [point for point in points if point.row.iteration not in left_out]
    fresh_values = _fresh_values(verified, points[0].best) if verified else []
    # A time is drawn as a share of the baseline's, since each measurement finds the machine at another speed.
    is_share = is_time and points[0].best > 0
    if is_share:
        factor = 100 / points[0].best
        points = [_multiplied(point, factor) for point in points]
        fresh_values = [value * factor for value in fresh_values]
    axes = _Axes(
        first_iteration=points[0].row.iteration,
        last_iteration=last_iteration,
        width=_WIDTH_BESIDE_VERIFIED_PCT if verified else _WIDTH_PCT,
        scale=_scale(points, fresh_values),
    )
    is_dense = len(points) > _MOST_SPARSE_POINTS
    iterations = round_numbers(axes.first_iteration, axes.last_iteration, least_step=1)
    unit = "%" if is_share else ""
    return Staircase(
        is_share=is_share,
        is_log=axes.scale.is_log,
        is_dense=is_dense,
        is_crowded=not is_dense and len(points) > _MOST_POINTS_ON_PHONE,
        baseline=axes.y(points[0].best),
        verified=[axes.y(value) for value in fresh_values],
        x_ticks=[Tick(axes.x(iteration), f"{iteration:,.0f}") for iteration in iterations],
        y_ticks=[Tick(axes.y(value), f"{number(value)}{unit}") for value in axes.scale.ticks()],
        path=_stairs_path(points, axes),
        marks=_marks(points[1:], axes, is_dense),
    )


def _fresh_values(verified: Change, baseline_value: float) -> list[float]:
    """Return where the fresh measurement lies, and then the ends of its interval if it has one."""
    # The fresh measurement ran on other random inputs, so its values cannot be set beside the run's. Its change is
    # applied to the baseline's value instead: 50 to 40, with a baseline of 100, is drawn at 80.
    measured = (verified.after, *(verified.bounds or ()))
    return [Change(verified.before, value).applied_to(baseline_value) for value in measured]


def _multiplied(point: Point, factor: float) -> Point:
    return Point(point.row, None if point.value is None else point.value * factor, point.best * factor)


def _scale(points: Sequence[Point], fresh_values: Sequence[float]) -> Scale:
    """Return a scale that the staircase fills. Values far from it are left off, so that they cannot flatten it."""
    lowest = min(point.best for point in points)
    highest = max(point.best for point in points)
    is_log = lowest > 0 and highest / lowest > _LOG_FROM_RATIO
    distances = [abs(point.value - point.best) for point in points[1:] if point.value is not None]
    usual_distance = statistics.median_low(distances) if distances else 0
    reach = max((highest - lowest) * _REACH_SHARE, _REACH_DISTANCES * usual_distance)
    # On a logarithmic scale, `lowest - reach` could be zero or less.
    floor = lowest / 2 if is_log else lowest - reach
    values = [point.value for point in points if point.value is not None]
    near = [value for value in (*values, *fresh_values) if floor <= value <= highest + reach]
    # The fresh measurement itself is always on the scale.
    return Scale([*near, *fresh_values[:1]], is_log)


def _stairs_path(points: Sequence[Point], axes: _Axes) -> str:
    """Return an SVG path that runs level from the baseline, and steps up or down wherever the best value changes."""
    # This has the new height at each x. Of several steps at one x, the last counts.
    corners = {}
    iteration = 0
    for earlier, point in itertools.pairwise(points):
        if point.best != earlier.best:
            # With agents working in parallel, a repaired experiment may be kept after a later one. The stairs must not
            # go back to the left then.
            iteration = max(iteration, point.row.iteration)
            corners[axes.x(iteration)] = axes.y(point.best)
    steps = "".join(f"H{x}V{y}" for x, y in corners.items())
    end = axes.x(max(axes.last_iteration, axes.first_iteration + 1))
    return f"M{_LEFT_PCT} {axes.y(points[0].best)}{steps}H{end}"


def _marks(experiments: Sequence[Point], axes: _Axes, is_dense: bool) -> list[Mark]:
    """Return the marks of these experiments."""
    by_place: dict[object, Mark] = {}
    for point in experiments:
        mark = _mark(point, axes)
        cell = (mark.shape, mark.x // _CELL_WIDTH_PCT, mark.y // _CELL_HEIGHT_PCT)
        by_place[cell if is_dense else point.row.iteration] = mark
    return list(by_place.values())


def _mark(point: Point, axes: _Axes) -> Mark:
    row = point.row
    x = axes.x(row.iteration)
    if point.value is None:
        # The template puts these on a shelf below the plot, whatever their height.
        return Mark("crash" if row.status == "CRASH" else "refused", x, 0.0, row)
    y = axes.y(point.value)
    if row.status == "KEEP":
        return Mark("keep", x, y, row)
    if y == _TOP_PCT:
        return Mark("above", x, y, row)
    if y == _BOTTOM_PCT:
        return Mark("below", x, y, row)
    return Mark("discard", x, y, row)
