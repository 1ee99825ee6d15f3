"""Finds patterns in a run's latest verdicts which suggest that it is going badly, each with a remedy.

Every function here takes a run's experiments, the oldest first. A score below 1 is a gain, and a keep is an
experiment that was accepted.
"""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

from upnotch.ledger.records import Attempt
from upnotch.runs.detour_steps import is_unkept_step

# A run has stalled once this many experiments in a row have brought no keep.
STALL_EXPERIMENTS = 5
# A run is on a plateau once this many experiments in a row have each gained less than `_PLATEAU_GAIN`.
PLATEAU_EXPERIMENTS = 20
# This is a share of the score, so 0.001 is 0.1%.
_PLATEAU_GAIN = 0.001

# The signs look at this many of the latest experiments.
_WINDOW = 20
# The share of keeps is judged only from this many experiments on.
_FEWEST_FOR_KEEP_RATE = 10
_LOW_KEEP_RATE = 0.2
_HIGH_KEEP_RATE = 0.8
# This many crashes in a row make a sign.
_CRASHES_IN_A_ROW = 5
# This many keeps with ever smaller gains make a sign.
_SHRINKING_GAINS = 4
# This many measured changes that are alternately better and worse make a sign.
_SWINGS_IN_A_ROW = 6
# A change of less than this share may be noise, in whichever direction.
_LEAST_CHANGE = 0.01


class Sign(NamedTuple):
    """A warning sign: its name in the JSON, what was seen, and what to do about it."""

    code: str
    finding: str
    remedy: str


def find(rows: Sequence[Attempt]) -> list[Sign]:
    """Return the signs that the latest experiments show."""
    latest = rows[-_WINDOW:]
    # The steps of a detour are expected to lose.
    ordinary = [row for row in latest if not is_unkept_step(row)]
    keep_rate = _odd_keep_rate(ordinary) if len(latest) >= _FEWEST_FOR_KEEP_RATE else None
    signs = (keep_rate, _crashes(latest), _shrinking_gains(ordinary), _oscillation(ordinary))
    return [sign for sign in signs if sign]


def is_regression(row: Attempt) -> bool:
    """Whether an experiment made things worse, as against only failing to gain."""
    # A step of a detour may well be worse only by what is beneath it, and code that never ran only by noise.
    if is_unkept_step(row) or row.reason == "not_measured":
        return False
    # A guard regression means that a benchmark or a further number got worse by more than its limit.
    return row.reason == "guard_regression" or (row.status == "DISCARD" and row.score > 1 + _LEAST_CHANGE)


def experiments_since_keep(rows: Sequence[Attempt]) -> int:
    """Count the experiments after the last keep, or all of them if there is none."""
    return len(list(itertools.takewhile(lambda row: row.status != "KEEP", reversed(rows))))


def has_stalled(rows: Sequence[Attempt]) -> bool:
    """Whether so many experiments in a row have brought no keep that the run should change course."""
    return experiments_since_keep(rows) >= STALL_EXPERIMENTS


def is_plateau(rows: Sequence[Attempt]) -> bool:
    """Whether a long stretch of experiments has brought no keep, or only keeps with next to no gain."""
    latest = rows[-PLATEAU_EXPERIMENTS:]
    has_gain = any(row.status == "KEEP" and row.score <= 1 - _PLATEAU_GAIN for row in latest)
    return len(latest) == PLATEAU_EXPERIMENTS and not has_gain


def _odd_keep_rate(latest: Sequence[Attempt]) -> Sign | None:
    """Return a sign if very few of the latest experiments were kept, or suspiciously many."""
    keeps = [row for row in latest if row.status == "KEEP"]
    rate = f"{len(keeps)} of the last {len(latest)} experiments were kept"
    if len(keeps) < _LOW_KEEP_RATE * len(latest):
        remedy = "Work on what contributes most, in bolder steps, and read why the last changes lost."
        return Sign("low_keep_rate", f"Only {rate}.", remedy)
    if len(keeps) > _HIGH_KEEP_RATE * len(latest):
        remedy = "Check in the kept diffs that the measure is not being gamed. If it is not, take larger steps."
        return Sign("high_keep_rate", f"{rate}, which is suspiciously many.", remedy)
    return None


def _crashes(latest: Sequence[Attempt]) -> Sign | None:
    last = latest[-_CRASHES_IN_A_ROW:]
    if len(last) < _CRASHES_IN_A_ROW or any(row.status != "CRASH" for row in last):
        return None
    remedy = "Make a very small change next. If that crashes too, suspect the set-up: see `upnotch doctor`."
    return Sign("crashes", f"The last {_CRASHES_IN_A_ROW} experiments crashed.", remedy)


def _shrinking_gains(latest: Sequence[Attempt]) -> Sign | None:
    # A keep's reason is "improved" or "simpler", and one that is only simpler has no gain to compare.
    gains = [1 - row.score for row in latest if row.reason == "improved"][-_SHRINKING_GAINS:]
    if len(gains) < _SHRINKING_GAINS:
        return None
    never_rise = gains == sorted(gains, reverse=True)
    end_under_a_third = gains[-1] < gains[0] / 3
    if not (never_rise and end_under_a_third):
        return None
    finding = f"The last {_SHRINKING_GAINS} keeps gained less and less, the latest under a third as much as the first."
    return Sign("shrinking_gains", finding, "Polish is running out here. Restructure this part, or move to another.")


def _oscillation(latest: Sequence[Attempt]) -> Sign | None:
    # `metric` is the measured value and `delta` its gain. An experiment that was not measured has zero for both.
    changes = [row.score - 1 for row in latest if row.metric or row.delta][-_SWINGS_IN_A_ROW:]
    are_clear = all(abs(change) > _LEAST_CHANGE for change in changes)
    # The product of two changes is negative if they go in opposite directions.
    alternate = all(earlier * later < 0 for earlier, later in itertools.pairwise(changes))
    if len(changes) < _SWINGS_IN_A_ROW or not (are_clear and alternate):
        return None
    remedy = (
        "Changes may be pulling against each other, or the measure is noisy. Vary one thing at a time. "
        "`upnotch doctor` measures the noise."
    )
    return Sign("oscillating", f"The metric went up and down by turns, {_SWINGS_IN_A_ROW} times in a row.", remedy)
