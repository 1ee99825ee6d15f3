"""Reads a run's branch as a list of changes, and lays those onto another commit.

The branch has three sorts: keeps, the user's own work on files that no experiment may change, and changes in scope that
were committed by hand after the last keep, which have had no verdict yet.
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from upnotch.core.config import CONFIG_FILE
from upnotch.core.errors import UsageError
from upnotch.core.text import clip, some
from upnotch.ledger.records import Attempt
from upnotch.repo import commits, merge, trees
from upnotch.repo.git import Git
from upnotch.runs.session import RunSession

_LONGEST_NAME = 60


class Step(NamedTuple):
    """The change from tree `old` to tree `new`, which is all or a part of `commit`."""

    commit: str
    old: str
    new: str
    keep: Attempt | None = None


class Branch(NamedTuple):
    """What a run's branch has after some commit."""

    tip: str
    users_own: list[Step]
    keeps: list[Step]
    unjudged: list[Step]


def read(session: RunSession, after: str) -> Branch:
    """Return the steps after this commit, which is the baseline or a keep."""
    git, run, policy = session.git, session.run, session.policy
    tip = git.resolve(f"refs/heads/{run.branch}")
    if not tip:
        raise UsageError(f"{run.branch} is gone. `git branch {run.branch} {run.measure_commit[:12]}` brings it back.")
    keeps: list[Step] = []
    previous = run.baseline_commit
    for keep in session.repo.ledger.keeps(run):
        assert keep.kept_commit
        if keeps or previous == after:
            keeps.append(Step(keep.kept_commit, policy.judged(previous), policy.judged(keep.kept_commit), keep))
        previous = keep.kept_commit

    def is_users_own(path: str) -> bool:
        return path == CONFIG_FILE or policy.is_out_of_bounds(path, tip)

    last = between(git, run.measure_commit, tip)
    users_own = parts(git, [*between(git, after, run.measure_commit), *last], is_users_own)
    unjudged = parts(git, last, lambda path: not is_users_own(path))
    # A loser that was reverted on the branch leaves nothing to carry along.
    return Branch(tip, users_own, keeps, unjudged if policy.judged(tip) != policy.judged(run.measure_commit) else [])


def between(git: Git, older: str, newer: str) -> list[str]:
    return git("rev-list", "--reverse", "--first-parent", f"{older}..{newer}").split()


def parts(git: Git, originals: Iterable[str], takes: Callable[[str], bool]) -> list[Step]:
    """Return a step for each commit that changes some of the paths that are taken, with those changes alone."""
    steps = []
    for commit in originals:
        old = git.tree(f"{commit}^")
        new = trees.without_changes(git, old, git.tree(commit), lambda path: not takes(path))
        if new != old:
            steps.append(Step(commit, old, new))
    return steps


def applied(git: Git, step: Step, onto: str, advice: Callable[[Step], str]) -> str:
    """Return the tree of `onto` with the step's change. `advice` says how to go on after a conflict."""
    try:
        return merge.merge(git, step.old, onto, step.new)
    except merge.ConflictError as conflict:
        raise UsageError(
            f"{name_of(git, step)} conflicts in {some(conflict.paths)}. Nothing was changed. {advice(step)}"
        ) from None


def name_of(git: Git, step: Step) -> str:
    if step.keep:
        return f"Keep {step.keep.iteration} ({clip(step.keep.description, _LONGEST_NAME)})"
    return f"Your commit {step.commit[:7]} ({clip(git.subject(step.commit), _LONGEST_NAME)})"


def copied(git: Git, steps: Iterable[Step], head: str, advice: Callable[[Step], str]) -> str:
    """Commit each step on `head` with its author and message, and return the new head. An empty one is left out."""
    for step in steps:
        tree = applied(git, step, head, advice)
        if tree != git.tree(head):
            head = commits.copied(git, step.commit, tree, head)
    return head


def check_fits(session: RunSession, branch: Branch, head: str, files: str, advice: Callable[[Step], str]) -> None:
    """Refuse, before anything is measured, a conflict or an uncommitted edit that the new branch would run into.

    `files` is the tree that the user's working files are taken to have.
    """
    git = session.git
    for step in (*branch.keeps, *branch.unjudged):
        head = applied(git, step, head, advice)
    in_the_way = git.changes(files, head).keys() & git.changes(files, trees.with_files(git, files, trees.edited(git)))
    if in_the_way and git.branch() == session.run.branch:
        raise UsageError(
            f"{some(sorted(in_the_way))} would change, and has uncommitted edits. Stash or `try` them first."
        )
