"""What is put before the referee: a commit, or edits that become one."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from upnotch.core import secrets
from upnotch.core.errors import UsageError
from upnotch.core.text import clip, one_line, some
from upnotch.repo import trees
from upnotch.runs.session import RunSession

_LONGEST_DESCRIPTION = 1000


@dataclass
class Candidate:
    description: str
    # The run branch's commit when the candidate was made, and the candidate's files, ignored edits included.
    head: str
    tree: str
    # The working tree it was made in.
    folder: Path
    moves_branch: bool = True
    # For `try`, the tree in the user's index. Without it, their files and index are never touched.
    staged: str = ""
    again: bool = False
    # Whether someone has committed it on the branch by hand, for `run` to judge.
    is_committed: bool = False
    warnings: list[str] = field(default_factory=list)
    # From 1. It is 0 for a change that no agent of `run` has made.
    lane: int = 0

    def __post_init__(self) -> None:
        self.description = tidy(self.description)


def tidy(description: str) -> str:
    return clip(secrets.hide(one_line(description)), _LONGEST_DESCRIPTION) or "no description"


def of_head(session: RunSession, description: str | None, again: bool) -> Candidate:
    git, head = session.git, session.git.head()
    candidate = Candidate(
        description or git.subject(head),
        head,
        git.tree(head),
        git.root,
        moves_branch=False,
        again=again,
    )
    if edited := [*trees.edited(git), *filter(session.takes_from_user, git.untracked())]:
        candidate.warnings.append(f"Uncommitted changes were not measured: {some(edited)}.")
    _refuse_new_secrets(session, head, candidate.tree)
    return candidate


def of_edits(session: RunSession, description: str) -> Candidate:
    git = session.git
    if git.resolve("MERGE_HEAD") or git.paths("ls-files", "--unmerged"):
        raise UsageError("A merge is under way. Finish it, or run `git merge --abort`.")
    if git.path("index.lock").exists():
        raise UsageError(
            f"Another git command is at work. Wait for it, or if none is, delete {git.path('index.lock')}."
        )
    head, is_personal = git.head(), session.policy.paths.is_personal
    committed, index = git.tree(head), trees.staged(git)
    unread = list(filter(secrets.is_secret_file, git.files(index)))
    files, others = trees.snapshot(git, session.takes_from_user, unread=unread)
    tree, staged = (trees.without_changes(git, committed, found, is_personal) for found in (files, index))
    candidate = Candidate(description, head, tree, git.root, staged=staged)
    for made in dict.fromkeys((tree, staged)):
        _refuse_new_secrets(session, head, made)
    if secret := _edited_secret_files(session, unread, others):
        candidate.warnings.append(f"Files that may hold secrets were left out, and stay as they are: {some(secret)}.")
    if (base := session.run.measure_commit) != head and session.policy.judged(head) != session.policy.judged(base):
        candidate.warnings.append(
            f"The commits since {base[:7]} were judged along with the edits, and stay on the branch whatever the "
            "verdict. `upnotch eval` judges them alone, and `git revert` undoes them."
        )
    return candidate


def _edited_secret_files(session: RunSession, tracked: list[str], untracked: list[str]) -> list[str]:
    """Those in scope that someone may have meant as part of the change."""
    git, in_scope = session.git, session.policy.paths.in_scope
    new = [path for path in filter(secrets.is_secret_file, untracked) if in_scope(path)]
    found = [path for path in new if (git.root / path).lstat().st_mtime > session.run.started]
    if tracked := list(filter(in_scope, tracked)):
        found += [path for path in trees.edited(git) if path in tracked]
    return found


def _refuse_new_secrets(session: RunSession, head: str, tree: str) -> None:
    """Refuse a change that spells out a secret which the measure commit does not hold, before it gets a ref."""
    git, base = session.git, session.run.measure_commit
    if not (values := secrets.values()) or tree == git.tree(base):
        return
    diff = os.fsdecode(git.read("diff-tree", "-p", "--text", "--unified=0", base, tree))

    def holding(value: str, revision: str) -> set[str]:
        found = git.run("grep", "-z", "-l", "-F", "-f", "-", revision, stdin=value).stdout
        return {name.partition(":")[2] for name in os.fsdecode(found).split("\0")[:-1]}

    paths = {path for value in values if value in diff and not holding(value, base) for path in holding(value, tree)}
    edited = git.changes(git.tree(head), tree)
    if paths := {path for path in paths if path in edited or not session.policy.is_out_of_bounds(path)}:
        raise UsageError(
            f"The change writes one of your secrets into {some(sorted(paths))}. Nothing was judged or rolled back. "
            "Read the value from the environment instead, also in what you have staged or committed, and try again."
        )
