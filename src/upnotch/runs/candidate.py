"""What is put before the referee: a commit, or edits that become one."""

from dataclasses import dataclass, field
from pathlib import Path

from upnotch import keys
from upnotch.errors import UsageError
from upnotch.repo import trees
from upnotch.runs.session import Session
from upnotch.text import clip, one_line, some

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
    warnings: list[str] = field(default_factory=list)
    # From 1. It is 0 for a change that no agent of `run` has made.
    lane: int = 0

    def __post_init__(self) -> None:
        self.description = tidy(self.description)


def tidy(description: str) -> str:
    return clip(keys.hide(one_line(description)), _LONGEST_DESCRIPTION) or "no description"


def of_head(session: Session, description: str | None, again: bool) -> Candidate:
    git, head = session.git, session.git.head()
    candidate = Candidate(
        description or git.subject(head),
        head,
        git.tree(head),
        git.root,
        moves_branch=False,
        again=again,
    )
    if edited := [*git.edited(), *filter(session.takes_from_user, git.untracked())]:
        candidate.warnings.append(f"Uncommitted changes were not measured: {some(edited)}.")
    return candidate


def of_edits(session: Session, description: str) -> Candidate:
    git = session.git
    if git.resolve("MERGE_HEAD") or git.paths("ls-files", "--unmerged"):
        raise UsageError("A merge is under way. Finish it, or run `git merge --abort`.")
    if git.path("index.lock").exists():
        raise UsageError(
            f"Another git command is at work. Wait for it, or if none is, delete {git.path('index.lock')}."
        )
    tree, _ = trees.snapshot(git, session.takes_from_user)
    return Candidate(description, git.head(), tree, git.root, staged=trees.staged(git))
