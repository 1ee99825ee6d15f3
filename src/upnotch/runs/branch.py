"""Moves the run branch. Each move is in the ledger before it starts, so any later command can finish it.

The run branch holds the changes that were kept. Its latest keep is the measure commit, which the next candidate has to
beat. The ledger is upnotch's database, and an attempt is its row for one judging of a candidate.

`upnotch try` judges the user's uncommitted edits. So its moves, and no others, also update their files and index.
"""

import msgspec

from upnotch.core.errors import Refusal
from upnotch.ledger.records import Attempt, Run
from upnotch.repo import detached, trees
from upnotch.repo.git import Git
from upnotch.repo.user_tree import UserTree
from upnotch.runs import publishing
from upnotch.runs.repository import Repository
from upnotch.runs.run_config import config_of


class Move(msgspec.Struct, frozen=True):
    """A move of the run branch from one commit to another, as the ledger stores it."""

    old: str
    new: str
    # For `try`, this is the tree that the user's working files had. If it is empty, their files and index stay as they
    # are.
    files: str = ""
    # For `try`, this is the tree that the user's index had.
    index: str = ""
    # These frozen files, which no experiment may change, have become hard links and are written afresh.
    unlink: list[str] = []

    def to_json(self) -> str:
        return msgspec.json.encode(self).decode()


def ref_name(run: Run, attempt_name: str) -> str:
    """Return the ref that keeps an attempt's candidate, whatever its verdict."""
    return f"refs/upnotch/{run.tag}/{attempt_name}"


def check_descends(git: Git, run: Run, commit: str) -> None:
    """Refuse a commit of the run branch that does not have the measure commit in its history."""
    if commit != run.measure_commit and not git.is_ancestor(run.measure_commit, commit):
        raise Refusal(
            "baseline_tampered",
            f"{run.branch} no longer descends from the measure commit: a keep was undone or rewritten. "
            f"On that branch, `git reset --keep {run.measure_commit[:12]}` puts it back. "
            f"If you have commits of your own there, use `git rebase {run.measure_commit[:12]}` instead. "
            "To be rid of a keep, use `upnotch drop N`.",
        )


def finish(repo: Repository, run: Run, attempt: Attempt) -> list[str]:
    """Carry out the attempt's move, if it has one left, and return notices. It is safe to repeat."""
    if not attempt.move:
        return []
    notices = _apply(repo.git, run, msgspec.json.decode(attempt.move, type=Move), attempt.iteration)
    with repo.ledger.writing():
        repo.ledger.set_move(attempt, None)
    return notices


def _apply(git: Git, run: Run, move: Move, iteration: int) -> list[str]:
    """Move the branch, and for `try` the user's files and index too. Return notices for the user."""
    ref = f"refs/heads/{run.branch}"
    tip = git.resolve(ref) or ""
    if tip not in (move.old, move.new):
        return [f"{run.branch} moved during the verdict, so it was left alone. It should be at {move.new[:12]}."]
    # If the user's files are to stay as they are, their HEAD is detached first, so that it does not move too.
    notices = [] if move.files else detached.detach(git, run.branch)
    git("update-ref", "-m", f"upnotch experiment {iteration}", ref, move.new, tip)
    if move.files and git.branch() == run.branch:
        # These two take the working files, and then the index, from the trees that they had to the new commit.
        UserTree(git).move(move.files, move.new, move.unlink)
        trees.move_index(git, move.index, move.new, move.files)
        git.run("update-index", "-q", "--refresh")
    return notices


def recover(repo: Repository) -> list[str]:
    """Finish what a killed command left undone, and return all that the user has yet to be told."""
    # The user may have committed on a HEAD that `_apply` has detached. This gives such commits a ref.
    detached.save_commits(repo.git, also_here=True)
    runs = {run.id: run for run in repo.ledger.runs()}
    # An unfinished attempt has no status yet, or a move left to make. With no runs the ledger is not asked, since a
    # query would create its file.
    unfinished = repo.ledger.unfinished() if runs else []
    notices = []
    for attempt in unfinished:
        run = runs[attempt.run]
        if attempt.status is None:
            ref = ref_name(run, attempt.name)
            repo.notices.post(f"An experiment was cut off before its verdict. It is kept at {ref}.")
            with repo.ledger.writing():
                repo.ledger.abort(attempt, "stop_forced")
        elif repo.git.resolve(run.measure_commit):
            notices += finish(repo, run, attempt)
            # This writes the results file and run.log.
            publishing.publish(repo, run, repo.log_path(run, attempt), config_of(repo, run).log)
    return notices + repo.notices.take()
