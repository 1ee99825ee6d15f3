"""Works out how a run's number has moved, experiment by experiment.

A row is the ledger's record of one verdict, and a keep is a row whose change was accepted. A row's score is the
candidate's cost divided by that of its parent, the commit that it was measured against. Its `metric` is the
candidate's measured value, and its `delta` is the gain over the parent. The baseline is the run's first commit.

Values from different verdicts had different seeds, or found the machine at another speed. So they are not compared with
each other. Each verdict's change, such as -10%, is applied to the best value so far, starting at the baseline's.
"""

from collections.abc import Sequence
from typing import NamedTuple

from upnotch import languages
from upnotch.core.config import Measure
from upnotch.ledger.records import BASELINE, Attempt
from upnotch.verdict.change import Change


class Point(NamedTuple):
    """Where the run stood after one verdict."""

    row: Attempt
    # The candidate's value. It is None where nothing was measured.
    value: float | None
    # The value of the last keep, this one included.
    best: float


def is_measured(row: Attempt) -> bool:
    """Whether the row has a measurement. One that was refused or has crashed stores zeros."""
    return bool(row.metric or row.delta)


def change_of(measure: Measure, row: Attempt) -> Change:
    """Return how a measured candidate differs from its parent, as the two were measured side by side."""
    # The kind is the way of measuring. For a time, the score is simply the new value over the old.
    if languages.kind_named(measure.kind).is_time:
        return Change.of_time(row.score)
    # The delta is a gain, whichever way the metric points.
    before = row.metric - row.delta if languages.higher_is_better(measure) else row.metric + row.delta
    return Change(before, row.metric)


def points(measure: Measure, rows: Sequence[Attempt], is_exact: bool = False) -> list[Point]:
    """Return a point for each row, in the order of the verdicts, which need not be that of the iterations.

    The rows start with the baseline. An exact metric depends on no seed, so its values stand as they were printed.
    """
    baseline, *later = sorted(rows, key=lambda row: row.id)
    best, best_tree = baseline.metric, baseline.tree
    trajectory = [Point(baseline, best, best)]
    for row in later:
        value = None
        # A metric that is zero for both parent and candidate looks like no measurement, except that its score is 1.
        stays_at_zero = best == 0 and row.score == 1
        if row.status == BASELINE:
            # A later run that shares the results file starts here. If it has the last keep's files, the value stands.
            value = best if row.tree == best_tree else row.metric
        elif is_measured(row) or stays_at_zero:
            value = row.metric if is_exact else change_of(measure, row).applied_to(best)
        if value is not None and row.status in ("KEEP", BASELINE):
            best, best_tree = value, row.tree
        trajectory.append(Point(row, value, best))
    return trajectory


def total(measure: Measure, rows: Sequence[Attempt]) -> Change:
    """Return the change from the baseline, with which the rows start, to the last keep."""
    trajectory = points(measure, rows)
    return Change(trajectory[0].best, trajectory[-1].best)
