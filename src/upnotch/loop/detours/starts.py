"""Finds the experiments that a detour can go on from, and puts the most promising first.

A keep is a change that was accepted, and the measure commit is the latest keep. A loser is a change that was measured
and not kept. A row is an experiment's record in the ledger, and its score is its cost divided by that of the commit
that it was measured against, so lower is better.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from upnotch.core.text import some
from upnotch.languages import size
from upnotch.ledger.records import Attempt
from upnotch.repo import merge
from upnotch.runs import detour_steps, trajectory
from upnotch.runs.session import RunSession

# Losers are drawn from this many of the latest experiments.
_LATEST_EXPERIMENTS = 30
# Of this many detours in one stall, the last starts from a keep.
_KEEP_EVERY_DETOURS = 3
# A score within this share of 1 has not moved. Such a change has most likely missed the code that matters, and its
# promise is multiplied by `_UNMOVED_WEIGHT`.
_LEAST_MOVE = 0.01
_UNMOVED_WEIGHT = 0.5
# A change that was discarded for one of these reasons has passed the gates, and is under no suspicion of a trick.
_HONEST_LOSSES = ("no_significant_improvement", "improvement_below_min_effect", "guard_regression")


class Start(NamedTuple):
    """Code that a step can go on from: the difference between two commits, to be laid over the run's branch."""

    row: Attempt
    old: str
    new: str
    # This describes the difference. It is empty for the measure commit itself.
    description: str
    # This is its cost divided by that of the measure commit, as far as that is known.
    score: float

    @property
    def is_keep(self) -> bool:
        return self.row.kept_commit is not None

    def laid_over(self, session: RunSession, commit: str) -> str | None:
        """Return the commit's tree with this difference, or None where the two conflict."""
        # `judged` gives the files that were really run for a commit, without any edits to files such as tests.
        judged = session.policy.judged
        try:
            return merge.merge(session.git, judged(self.old), commit, judged(self.new))
        except merge.ConflictError:
            return None


def is_working_loser(row: Attempt) -> bool:
    # A metric that is zero on both sides looks like no measurement, and is no loss to go on from either.
    return row.reason in _HONEST_LOSSES and trajectory.is_measured(row)


def start_at(session: RunSession, rows: Sequence[Attempt], iteration: int) -> Start | None:
    """Return the start that this experiment gives, or None if it has none. The rows include the baseline."""
    row = next((row for row in rows if row.iteration == iteration), None)
    if row and row.kept_commit:
        return _from_keep(session, rows, row)
    return _from_loser(row) if row and is_working_loser(row) else None


def ranked(session: RunSession, rows: Sequence[Attempt], declined: set[int]) -> list[Start]:
    """Return the starts for a new detour, the best first. The rows include the baseline.

    No loser is offered twice. A keep is offered once in each stall, except that the measure commit is the last resort.
    """
    keeps = sorted((row for row in rows if row.kept_commit), key=lambda row: row.id, reverse=True)
    in_this_stall = _first_steps([row for row in rows if row.id > keeps[0].id])
    taken = declined | {step.start for step in _first_steps(rows)}
    losers = [row for row in rows[-_LATEST_EXPERIMENTS:] if is_working_loser(row) and row.iteration not in taken]
    losers = [row for row in losers if not detour_steps.step_of(row)]
    losers.sort(key=lambda row: _promise(session, row), reverse=True)
    from_losers = [_from_loser(row) for row in losers]

    taken_keeps = declined | {step.start for step in in_this_stall}
    earlier_keep = [row for row in keeps[1:] if row.iteration not in taken_keeps][:1]
    from_keeps = [_from_keep(session, rows, row) for row in (*earlier_keep, keeps[0])]
    if (len(in_this_stall) + 1) % _KEEP_EVERY_DETOURS == 0:
        return [*from_keeps, *from_losers]
    return [*from_losers, *from_keeps]


def _first_steps(rows: Sequence[Attempt]) -> list[detour_steps.Step]:
    steps = map(detour_steps.step_of, rows)
    return [step for step in steps if step and step.number == 1 and not step.is_alone]


def _promise(session: RunSession, loser: Attempt) -> tuple[float, float]:
    """Rank a loser. A large change that loses little is likely a new structure whose gain has yet to be drawn."""
    lines = size.extent(session.git, loser.base_commit, loser.candidate_commit).lines
    weight = _UNMOVED_WEIGHT if abs(loser.score - 1) < _LEAST_MOVE else 1
    return weight * lines / max(loser.score, 1), -loser.score


def _from_loser(row: Attempt) -> Start:
    step = detour_steps.step_of(row)
    return Start(row, row.base_commit, row.candidate_commit, step.whole_line if step else row.description, row.score)


def _from_keep(session: RunSession, rows: Sequence[Attempt], keep: Attempt) -> Start:
    """Return the start that undoes all later keeps. Its description says so, and thus does that of every step."""
    assert keep.kept_commit
    later = [row for row in rows if row.status == "KEEP" and row.id > keep.id]
    description = f"undo what was kept in {some([str(row.iteration) for row in later])}" if later else ""
    gained = math.prod(row.score for row in later)
    score = 1 / gained if gained > 0 else math.inf
    return Start(keep, session.run.measure_commit, keep.kept_commit, description, score)
