"""Stores the new course of a run in one transaction, and then moves its branch.

The move is stored with the rest, so if a kill comes between the two, the next command makes it.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from upnotch.ledger.records import Attempt, NewAttempt, Run
from upnotch.runs import branch, holdout_scores, promotion, publishing
from upnotch.runs.amending.proving import Retrial
from upnotch.runs.interrupts import uninterrupted
from upnotch.runs.session import RunSession


class Changed(NamedTuple):
    """What `amend` or `drop` has done."""

    run: Run
    # These are the new attempts at what were keeps.
    rows: list[Attempt]
    # This ref has the branch as it was.
    old_branch: str
    warnings: list[str]


def store(
    session: RunSession, retrials: Sequence[Retrial], move: branch.Move, also: Callable[[], Attempt] | None = None
) -> Changed:
    """Record the retrials, and `session.run` as the run's row. `also` writes a new baseline, and returns its row."""
    repo, git, run = session.repo, session.git, session.run
    old_branch = branch.ref_name(run, f"before-{move.old[:7]}")
    git("update-ref", old_branch, move.old)
    for retrial in retrials:
        named = retrial.earlier._replace(attempt=retrial.number)
        git("update-ref", branch.ref_name(run, named.name), retrial.revision.commit)
        promotion.store_files(session, named, retrial.evidence)
    # Until the branch has moved, only this ref leads to the user's own commits in their new place.
    git("update-ref", branch.ref_name(run, "amended"), move.new)
    with uninterrupted():
        with repo.ledger.writing():
            baseline = [also()] if also else []
            rows = [_supersede(session, retrial) for retrial in retrials]
            repo.ledger.set_measure_commit(run, run.measure_commit)
            mover = (*baseline, *rows)[0]._replace(move=move.to_json())
            repo.ledger.set_move(mover, mover.move)
        holdout_scores.add(repo, run, [scores for retrial in retrials for scores in retrial.evidence.holdout])
        notices = branch.finish(repo, run, mover)
        git("update-ref", "-d", branch.ref_name(run, "amended"))
        publishing.publish(repo, run)
    return Changed(run, rows, old_branch, [*notices, *repo.notices.take()])


def _supersede(session: RunSession, retrial: Retrial) -> Attempt:
    earlier, revision = retrial.earlier, retrial.revision
    attempt = NewAttempt(
        earlier.run,
        earlier.iteration,
        retrial.number,
        retrial.parent,
        revision.commit,
        revision.tree,
        earlier.description,
        earlier.lane,
    )
    conclusion = promotion.conclusion_of(retrial.evidence, retrial.machine, revision.commit if retrial.stays else None)
    return session.repo.ledger.supersede(earlier, attempt, conclusion)
