"""A change that is to be judged, and how `eval` and `try` make one from the user's working tree.

`upnotch eval` judges the commit that is checked out, and `upnotch try` judges uncommitted edits. Either has to beat the
measure commit, which is the last commit that the run has kept. A run is a sequence of experiments on one branch, and
its scope is the files that they may edit. Frozen files, such as tests, run as they were at the run's start.
"""

import re
from dataclasses import dataclass, field
from pathlib import Path

from upnotch.core import secrets
from upnotch.core.errors import UsageError
from upnotch.core.text import clip, one_line, some
from upnotch.repo import trees
from upnotch.repo.git import Git
from upnotch.repo.leaks import files_with_new_secrets
from upnotch.runs.proposals import Proposal
from upnotch.runs.session import RunSession

_LONGEST_DESCRIPTION = 1000
# The description of a candidate that upnotch itself has combined from earlier ones starts with this.
COMBINATION_PREFIX = "Near misses "
# It goes on like "3, 7 combined: ". The ledger has no other record of its parts.
_COMBINATION_TITLE = re.compile(COMBINATION_PREFIX + r"(?P<iterations>(?:\d+, )+\d+) combined: ")


@dataclass(frozen=True)
class Candidate:
    """A change before it is saved: a commit, or edits that will become one."""

    description: str
    # The run branch's commit when the candidate was made.
    head: str
    # The git tree of the candidate's files. It still has any edits to frozen files, which the judge will ignore.
    tree: str
    # The working tree that it was made in.
    folder: Path
    # This is False for `eval`, which leaves the branch where the user has put it.
    moves_branch: bool = True
    # For `try`, this is the tree in the user's index. Without it, their files and index are never touched.
    staged: str = ""
    # Whether to judge it even if the same change has been discarded before.
    again: bool = False
    # Whether someone has committed it on the branch by hand, for `run` to judge.
    is_committed: bool = False
    warnings: list[str] = field(default_factory=list)
    # The number of the agent of `upnotch run` that has made it, from 1. It is 0 for any other change.
    lane: int = 0
    # What the agent has said of it, and the tests that it proposes, for `export`.
    proposal: Proposal = field(default_factory=Proposal)

    def __post_init__(self) -> None:
        # The dataclass is frozen, so a plain assignment would fail.
        object.__setattr__(self, "description", tidy(self.description))


def tidy(description: str) -> str:
    """Return the description as it may be stored: one line of limited length, with no secret in it."""
    return clip(secrets.hide(one_line(description)), _LONGEST_DESCRIPTION) or "no description"


def combination_of(description: str) -> tuple[list[int], str]:
    """Return the iterations that a description says are combined, if any, and the description without those words."""
    title = _COMBINATION_TITLE.match(description)
    if not title:
        return [], description
    return [int(number) for number in title["iterations"].split(", ")], description[title.end() :]


def of_head(session: RunSession, description: str | None, again: bool) -> Candidate:
    """Return the candidate of `eval`, which is the commit that is checked out."""
    git = session.git
    head = git.head()
    tree = git.tree(head)
    warnings = []
    # `takes_from_user` picks the new files that `try` would have made a part of the change.
    if uncommitted := [*trees.edited(git), *filter(session.takes_from_user, git.untracked())]:
        warnings.append(f"Uncommitted changes were not measured: {some(uncommitted)}.")
    _refuse_new_secrets(session, head, tree)
    description = description or git.subject(head)
    return Candidate(description, head, tree, git.root, moves_branch=False, again=again, warnings=warnings)


def of_edits(session: RunSession, description: str) -> Candidate:
    """Return the candidate of `try`, which is the working files, less the changes that are the user's own business."""
    git = session.git
    _check_git_is_idle(git)
    head = git.head()
    index = trees.staged(git)
    tracked_secrets = [path for path in git.files(index) if secrets.is_secret_file(path)]
    # The snapshot is a git tree of the working files. It has the new files that `takes_from_user` accepts, and lists
    # the rest as `left_out`. Edits to the `unread` files are not in it.
    snapshot = trees.snapshot(git, session.takes_from_user, unread=tracked_secrets)
    # Personal files are the user's instructions to agents, and files that may hold secrets. `without_changes` puts
    # them back as HEAD has them.
    tree = _without_personal_edits(session, head, snapshot.tree)
    staged = _without_personal_edits(session, head, index)
    _refuse_new_secrets(session, head, tree)
    if staged != tree:
        _refuse_new_secrets(session, head, staged)

    warnings = []
    if secret_files := _edited_secret_files(session, tracked_secrets, snapshot.left_out):
        warnings.append(f"Files that may hold secrets were left out, and stay as they are: {some(secret_files)}.")
    measure_commit = session.run.measure_commit
    # `judged` gives the git tree that would be run for a commit. If the two differ, the user has committed code since
    # the measure commit, and that code is measured too.
    if head != measure_commit and session.policy.judged(head) != session.policy.judged(measure_commit):
        warnings.append(
            f"The commits since {measure_commit[:7]} were judged along with the edits, and stay on the branch whatever "
            "the verdict. `upnotch eval` judges them alone, and `git revert` undoes them."
        )
    return Candidate(description, head, tree, git.root, staged=staged, warnings=warnings)


def _without_personal_edits(session: RunSession, head: str, tree: str) -> str:
    def is_personal(path: str) -> bool:
        # An edit that takes back a committed change to the config does belong in the candidate.
        return session.policy.is_personal(path, tree) and session.policy.is_personal(path, head)

    return trees.without_changes(session.git, session.git.tree(head), tree, is_personal)


def _check_git_is_idle(git: Git) -> None:
    if git.resolve("MERGE_HEAD") or git.paths("ls-files", "--unmerged"):
        raise UsageError("A merge is under way. Finish it, or run `git merge --abort`.")
    lock = git.path("index").with_suffix(".lock")
    if lock.exists():
        raise UsageError(f"Another git command is at work. Wait for it, or if none is, delete {lock}.")


def _edited_secret_files(session: RunSession, tracked_secrets: list[str], untracked: list[str]) -> list[str]:
    """Return the secret files in scope that someone may have meant as part of the change.

    Those are the untracked ones written since the run began, and the tracked ones with uncommitted edits.
    """
    git, in_scope = session.git, session.policy.paths.in_scope
    new_secrets = [path for path in untracked if secrets.is_secret_file(path) and in_scope(path)]
    edited = [path for path in new_secrets if (git.root / path).lstat().st_mtime > session.run.started]
    if tracked_in_scope := [path for path in tracked_secrets if in_scope(path)]:
        edited += [path for path in trees.edited(git) if path in tracked_in_scope]
    return edited


def _refuse_new_secrets(session: RunSession, head: str, tree: str) -> None:
    """Refuse a change that spells out a secret which the measure commit does not hold, before it gets a ref."""
    git = session.git
    leaks = files_with_new_secrets(git, git.tree(session.run.measure_commit), tree)
    if not leaks:
        return
    # A path is out of bounds if no experiment may change it. What the user has committed there is no part of the
    # change, so such a file counts only if it has uncommitted edits.
    edited = git.changes(git.tree(head), tree)
    leaks = {path for path in leaks if path in edited or not session.policy.is_out_of_bounds(path, tree)}
    if leaks:
        raise UsageError(
            f"The change writes one of your secrets into {some(sorted(leaks))}. Nothing was judged or rolled back. "
            "Read the value from the environment instead, also in what you have staged or committed, and try again."
        )
