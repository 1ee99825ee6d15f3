"""Restores what something else has changed in a run's state: the ledger, the carried files and the checkouts.

This is `upnotch repair`. Carried files are those that the project needs and git does not have, and the run's store
holds a copy of them. A checkout is sealed once upnotch has recorded its files, so that a later change shows.
"""

from upnotch.core.errors import Refusal
from upnotch.judge.checkouts import holding
from upnotch.runs import branch
from upnotch.runs.repository import Repository
from upnotch.runs.session import RunSession


def repair_run(repo: Repository, tag: str | None, target: str | None) -> list[str]:
    """Restore whatever has been changed, and return a sentence for each repair. The caller holds `repo.locked`."""
    repairs = []
    if repo.ledger.exists and (damaged := repo.ledger.repair()):
        repairs.append(f"Restored the ledger from its copy. The damaged one is {damaged}.")
    # This finishes whatever a killed command has left half done.
    repairs += branch.recover(repo)
    session = RunSession(repo, repo.run(tag, target))
    try:
        session.store.verify()
    except Refusal:
        session.fill_store()
        repairs.append("Copied the carried files from your working tree again.")
    return repairs + _repair_checkouts(session)


def _repair_checkouts(session: RunSession) -> list[str]:
    """Remove each checkout that cannot be trusted, and build those of the baseline and the last keep afresh."""
    repairs = []
    # The sides are the run's three checkouts. The baseline's has the run's first commit, and the parent's has the
    # measure commit, which is the last that was kept. A damaged checkout is one that git can no longer read.
    sides = session.sides(session.repo.state / "repair.log")
    if sides.candidate.checkout.is_damaged:
        sides.candidate.checkout.remove()
        repairs.append("Removed the candidate's damaged checkout. The next verdict makes a new one.")
    for side, commit in ((sides.baseline, session.run.baseline_commit), (sides.parent, session.run.measure_commit)):
        checkout = side.checkout
        if not checkout.sealed_tree or checkout.tampered() or checkout.is_damaged:
            checkout.remove()
            # Entering the block checks the commit out and builds it, and leaving it seals the checkout.
            with holding(side, session.revision(commit)):
                repairs.append(f"Checked out the {side.label} afresh.")
    return repairs
