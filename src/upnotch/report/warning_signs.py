"""What a run's latest verdicts say about how it is going."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

from upnotch.ledger.records import Attempt

_FEWEST, _WINDOW = 10, 20
_CRASHES, _GAINS, _SWINGS = 5, 4, 6
# A smaller change may be noise, in whichever direction.
_MOVED = 0.01
PLATEAU_EXPERIMENTS, _PLATEAU_GAIN = 20, 0.001


class Sign(NamedTuple):
    code: str
    finding: str
    remedy: str


def is_regression(row: Attempt) -> bool:
    return row.reason == "guard_regression" or (row.status == "DISCARD" and row.score > 1 + _MOVED)


def experiments_since_keep(rows: Sequence[Attempt]) -> int:
    return sum(1 for _ in itertools.takewhile(lambda row: row.status != "KEEP", reversed(rows)))


def is_plateau(rows: Sequence[Attempt]) -> bool:
    latest = rows[-PLATEAU_EXPERIMENTS:]
    return len(latest) == PLATEAU_EXPERIMENTS and all(
        row.status != "KEEP" or row.score > 1 - _PLATEAU_GAIN for row in latest
    )


def find(rows: Sequence[Attempt]) -> list[Sign]:
    """`rows` are the experiments, oldest first."""
    latest, found = rows[-_WINDOW:], []
    kept = sum(row.status == "KEEP" for row in latest)
    rate = f"{kept} of the last {len(latest)} experiments were kept"
    if len(latest) >= _FEWEST and kept < 0.2 * len(latest):
        remedy = "Work on what contributes most, in bolder steps, and read why the last changes lost."
        found.append(Sign("low_keep_rate", f"Only {rate}.", remedy))
    if len(latest) >= _FEWEST and kept > 0.8 * len(latest):
        remedy = "Check in the kept diffs that the measure is not being gamed. If it is not, take larger steps."
        found.append(Sign("high_keep_rate", f"{rate}, which is suspiciously many.", remedy))
    if len(rows) >= _CRASHES and all(row.status == "CRASH" for row in rows[-_CRASHES:]):
        remedy = "Make a very small change next. If that crashes too, the set-up is at fault: see `upnotch doctor`."
        found.append(Sign("crashes", f"The last {_CRASHES} experiments crashed.", remedy))
    gains = [1 - row.score for row in latest if row.reason == "improved"][-_GAINS:]
    if len(gains) == _GAINS and gains == sorted(gains, reverse=True) and gains[-1] < gains[0] / 3:
        finding = f"The last {_GAINS} keeps gained less and less, the latest under a third as much as the first."
        found.append(Sign("shrinking_gains", finding, "This seam is nearly worked out. Move to another part."))
    swings = [row.score - 1 for row in latest if row.metric or row.delta][-_SWINGS:]
    if len(swings) == _SWINGS and all(
        a * b < 0 and min(abs(a), abs(b)) > _MOVED for a, b in itertools.pairwise(swings)
    ):
        remedy = (
            "Changes may be pulling against each other, or the measure is noisy. Vary one thing at a time; "
            "`upnotch doctor` measures the noise."
        )
        found.append(Sign("oscillating", f"The metric went up and down by turns, {_SWINGS} times in a row.", remedy))
    return found
