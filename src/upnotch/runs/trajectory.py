"""How a run's number has moved, experiment by experiment.

Values from different verdicts had different seeds, or found the machine at another speed. So the course is worked out
from each verdict's paired change, starting at the baseline's value.
"""

from collections.abc import Sequence
from typing import NamedTuple

from upnotch import languages
from upnotch.core.config import Measure
from upnotch.ledger.records import BASELINE, Attempt
from upnotch.verdict.change import Change


class Point(NamedTuple):
    row: Attempt
    # None where nothing was measured.
    value: float | None
    best: float


def is_measured(row: Attempt) -> bool:
    return bool(row.metric or row.delta)


def change_of(measure: Measure, row: Attempt) -> Change:
    """For an experiment that was measured: the candidate against the measure commit, in the same pairs."""
    if languages.kind_named(measure.kind).is_time:
        return Change.of_time(row.score)
    before = row.metric - row.delta if languages.higher_is_better(measure) else row.metric + row.delta
    return Change(before, row.metric)


def points(measure: Measure, rows: Sequence[Attempt], is_exact: bool = False) -> list[Point]:
    """`rows` start with the baseline. The points are in the order of the verdicts, which lanes may take out of turn.

    An exact metric depends on no seed, so its values stand as they were printed.
    """
    start, *later = sorted(rows, key=lambda row: row.id)
    best, tree = start.metric, start.tree
    found = [Point(start, best, best)]
    for row in later:
        value = None
        if row.status == BASELINE:  # Of a later run in the series, which may go on from the last keep.
            value = best if row.tree == tree else row.metric
        elif is_measured(row) or (not best and row.score == 1):
            value = row.metric if is_exact else change_of(measure, row).applied_to(best)
        if value is not None and row.status in ("KEEP", BASELINE):
            best, tree = value, row.tree
        found.append(Point(row, value, best))
    return found


def total(measure: Measure, rows: Sequence[Attempt]) -> Change:
    """From the baseline, with which `rows` start, to the last keep."""
    found = points(measure, rows)
    return Change(found[0].best, found[-1].best)
