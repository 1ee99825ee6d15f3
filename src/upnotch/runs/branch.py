"""Moves the run branch. Each move is in the ledger before it starts, so any later command can finish it."""

import msgspec

from upnotch.core.errors import Refusal
from upnotch.ledger.records import Attempt, Run
from upnotch.repo import detached, trees
from upnotch.repo.git import Git
from upnotch.repo.user_tree import UserTree
from upnotch.runs import publishing
from upnotch.runs.repository import Repository


class Move(msgspec.Struct):
    old: str
    new: str
    # For `try`, the trees that the user's files and index had. Without them, neither is touched.
    files: str = ""
    index: str = ""
    unlink: list[str] = []

    def to_json(self) -> str:
        return msgspec.json.encode(self).decode()


def check_descends(git: Git, run: Run, commit: str) -> None:
    if not git.ok("merge-base", "--is-ancestor", run.measure_commit, commit):
        raise Refusal(
            "baseline_tampered",
            f"{run.branch} no longer descends from the measure commit: a keep was undone or rewritten. "
            f"On that branch, `git reset --keep {run.measure_commit[:12]}` puts it back. "
            f"If you have commits of your own there, use `git rebase {run.measure_commit[:12]}` instead.",
        )


def finish(repo: Repository, run: Run, attempt: Attempt) -> list[str]:
    """Carry out the attempt's move, if it has one left, and return notices."""
    if not attempt.move:
        return []
    git, move, notices = repo.git, msgspec.json.decode(attempt.move, type=Move), []
    ref = f"refs/heads/{run.branch}"
    if (tip := git.resolve(ref) or "") not in (move.old, move.new):
        notices.append(f"{run.branch} moved during the verdict, so it was left alone. It should be at {move.new[:12]}.")
    else:
        if not move.files:
            notices += detached.detach(git, run.branch)
        git("update-ref", "-m", f"upnotch experiment {attempt.iteration}", ref, move.new, tip)
        if move.files and git.branch() == run.branch:
            UserTree(git).move(move.files, move.new, move.unlink)
            trees.move_index(git, move.index, move.new, move.files)
            git.run("update-index", "-q", "--refresh")
    with repo.ledger.writing():
        repo.ledger.clear_move(attempt)
    return notices


def recover(repo: Repository) -> list[str]:
    """Finish what a killed command left undone, and return all that the user has yet to be told."""
    notices = []
    detached.save_commits(repo.git, also_here=True)
    runs = {run.id: run for run in repo.ledger.runs()}
    for attempt in repo.ledger.unfinished() if runs else []:
        run = runs[attempt.run]
        if attempt.status is None:
            ref = ref_name(run, attempt.name)
            repo.notices.post(f"An experiment was cut off before its verdict. It is kept at {ref}.")
            with repo.ledger.writing():
                repo.ledger.abort(attempt, "stop_forced")
        elif repo.git.resolve(run.measure_commit):
            notices += finish(repo, run, attempt)
            publishing.publish(repo, run, repo.log_path(run, attempt))
    return notices + repo.notices.take()


def ref_name(run: Run, attempt: str) -> str:
    return f"refs/upnotch/{run.tag}/{attempt}"
