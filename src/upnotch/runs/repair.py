"""Restores what was changed in a run's state."""

from upnotch.core.errors import Refusal
from upnotch.judge.checkouts import holding
from upnotch.runs import branch
from upnotch.runs.repository import Repository
from upnotch.runs.session import RunSession


def repair_run(repo: Repository, tag: str | None, target: str | None) -> list[str]:
    """Restore whatever has been changed, and say what was done."""
    done = []
    if repo.ledger.exists and (damaged := repo.ledger.repair()):
        done.append(f"Restored the ledger from its copy. The damaged one is {damaged}.")
    done += branch.recover(repo)
    session = RunSession(repo, repo.run(tag, target))
    try:
        session.store.verify()
    except Refusal:
        session.store.fill(repo.git, session.config, session.facts.shares_data)
        done.append("Copied the carried files from your working tree again.")
    sides = session.sides(repo.state / "repair.log")
    if sides.candidate.checkout.is_damaged:
        sides.candidate.checkout.remove()
        done.append("Removed the candidate's damaged checkout. The next verdict makes a new one.")
    for side, commit in ((sides.baseline, session.run.baseline_commit), (sides.parent, session.run.measure_commit)):
        if not side.checkout.sealed_tree or side.checkout.tampered() or side.checkout.is_damaged:
            side.checkout.remove()
            with holding(side, session.revision(commit)):
                done.append(f"Checked out the {side.label} afresh.")
    return done
