"""Moves the run branch. Each move is in the ledger before it starts, so any later command can finish it."""

import contextlib
import signal
from collections.abc import Iterator
from pathlib import Path

import msgspec

from upnotch.errors import Refusal
from upnotch.ledger.store import Attempt, Run
from upnotch.repo import trees
from upnotch.repo.git import Git
from upnotch.repo.user_tree import UserTree
from upnotch.runs import views
from upnotch.runs.repository import Repository


class Move(msgspec.Struct):
    old: str
    new: str
    # For `try`, the trees that the user's files and index had. Without them, neither is touched.
    files: str = ""
    index: str = ""
    unlink: list[str] = []


@contextlib.contextmanager
def uninterrupted() -> Iterator[None]:
    """Ctrl+C and `stop --force` wait until the block is over."""
    caught: list[int] = []
    stops = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    before = [signal.signal(stop, lambda number, _: caught.append(number)) for stop in stops]
    try:
        yield
    finally:
        for stop, handler in zip(stops, before, strict=True):
            signal.signal(stop, handler)
    if caught:
        signal.raise_signal(caught[0])


def detach(git: Git, branch: str) -> list[str]:
    """Detach every checkout of the branch where it stands, so that the branch can move under no one's files."""
    notices = []
    for block in git("worktree", "list", "--porcelain").split("\n\n"):
        about = dict(line.partition(" ")[::2] for line in block.splitlines())
        if about.get("branch") == f"refs/heads/{branch}" and Path(about["worktree"]).is_dir():
            Git(Path(about["worktree"]))("update-ref", "--no-deref", "-m", "upnotch run", "HEAD", about["HEAD"])
            notices.append(f"Detached {about['worktree']} from {branch} where it stands; your files are as they were.")
    return notices


def check_descends(git: Git, run: Run, commit: str) -> None:
    if not git.ok("merge-base", "--is-ancestor", run.measure_commit, commit):
        raise Refusal(
            "baseline_tampered",
            f"{run.branch} no longer descends from the measure commit: a keep was undone or rewritten. "
            f"On that branch, `git reset --keep {run.measure_commit[:12]}` puts it back.",
        )


def finish(repo: Repository, run: Run, attempt: Attempt) -> list[str]:
    """Carry out the attempt's move, if it has one left, and return notices."""
    if not attempt.move:
        return []
    git, move, notices = repo.git, msgspec.json.decode(attempt.move, type=Move), []
    ref = f"refs/heads/{run.branch}"
    if git.resolve(ref) not in (move.old, move.new):
        notices.append(f"{run.branch} moved during the verdict, so it was left alone. It should be at {move.new[:12]}.")
    else:
        if not move.files:
            notices += detach(git, run.branch)
        git("update-ref", "-m", f"upnotch experiment {attempt.iteration}", ref, move.new)
        if move.files and git.branch() == run.branch:
            UserTree(git).move(move.files, move.new, move.unlink)
            trees.move_index(git, move.index, move.new, move.files)
            git.run("update-index", "-q", "--refresh")
    with repo.ledger.writing():
        repo.ledger.update("attempts", attempt.id, move=None)
    return notices


def recover(repo: Repository) -> list[str]:
    """Finish what a killed command left undone, and return all that the user has yet to be told."""
    notices = []
    runs = {run.id: run for run in repo.ledger.runs()}
    for attempt in repo.ledger.attempts("status IS NULL OR move IS NOT NULL") if runs else []:
        run = runs[attempt.run]
        if attempt.status is None:
            with repo.ledger.writing():
                repo.ledger.update("attempts", attempt.id, status="ABORTED", reason="stop_forced")
            notices.append(
                f"An experiment was cut off before its verdict. It is kept at {ref_name(run, attempt.name)}."
            )
        elif repo.git.resolve(run.measure_commit):
            notices += finish(repo, run, attempt)
            views.publish(repo, run, views.log_path(repo, run, attempt))
    return notices + repo.notices.take()


def ref_name(run: Run, attempt: str) -> str:
    return f"refs/upnotch/{run.tag}/{attempt}"
