"""Detaches the user's checkout from the run branch, and sees that no commit made there is left without a ref.

`upnotch run` puts each accepted change on the run branch, while the user may have that checked out. Their HEAD is
detached first, so their files stay as they are. A commit that they make there is on no branch, so such checkouts are
recorded and looked at again later.
"""

import itertools
import os
from pathlib import Path
from typing import NamedTuple

from upnotch.core.home import make_private, replace_file, state_folder
from upnotch.repo import notices
from upnotch.repo.git import Git

# This marks the moment of detaching in the reflog of the checkout's HEAD.
_REFLOG_MESSAGE = "upnotch run"
# A commit that one of these refs leads to is safe from git's garbage collection.
_LASTING_REFS = ("--branches", "--remotes", "--tags", "--glob=refs/upnotch/*", "--glob=refs/upnotch-saved/*")


class _ReflogEntry(NamedTuple):
    commit: str
    message: str


def detach(git: Git, branch: str) -> list[str]:
    """Detach every checkout of the branch where it stands, and return a notice for each."""
    messages = []
    for worktree in _worktrees(git):
        if worktree.get("branch") != f"refs/heads/{branch}":
            continue
        folder = Path(worktree["worktree"])
        if folder.is_dir():
            # Only the reflog since the last detaching is ever read, so commits from an earlier one are saved now.
            save_commits(git)
            _record_watched(git, {*_watched(git), folder})
            Git(folder)("update-ref", "--create-reflog", "--no-deref", "-m", _REFLOG_MESSAGE, "HEAD", worktree["HEAD"])
            messages.append(f"Detached {folder} from {branch} where it stands; your files are as they were.")
    return messages


def save(git: Git, commit: str) -> str:
    """Give a commit of the user's work a ref of its own, and return that."""
    ref = f"refs/upnotch-saved/{commit[:12]}"
    git("update-ref", ref, commit)
    return ref


def save_commits(git: Git, also_here: bool = False) -> None:
    """Save what was committed in the checkouts that `detach` has left, even if they have since been switched.

    With `also_here`, this checkout is looked at even if it is not on record, as earlier releases kept no record.
    """
    watched = _watched(git)
    unrecorded = {git.root} if also_here and not git.branch() else set()
    still_detached = set()
    for folder in filter(Path.is_dir, watched | unrecorded):
        entries = _reflog_since_detaching(Git(folder))
        # After a `git switch`, what HEAD points at is the user's own choice.
        before_switch = list(itertools.takewhile(lambda entry: not entry.message.startswith("checkout: "), entries))
        if len(before_switch) == len(entries):
            still_detached.add(folder)
        if before_switch:
            _save_if_orphaned(git, before_switch[-1].commit)
    # A checkout that has been switched or deleted comes off the record.
    if not watched <= still_detached:
        _record_watched(git, watched & still_detached)


def _worktrees(git: Git) -> list[dict[str, str]]:
    """Return each working tree's attributes as git lists them, such as "worktree", "HEAD" and "branch"."""
    worktrees = []
    for block in git("worktree", "list", "--porcelain").split("\n\n"):
        lines = (line.partition(" ") for line in block.splitlines())
        worktrees.append({name: value for name, _, value in lines})
    return worktrees


def _reflog_since_detaching(git: Git) -> list[_ReflogEntry]:
    """Return the moves of HEAD since upnotch last detached it, oldest first. There are none if it never has."""
    log = git.run("log", "--walk-reflogs", "--no-show-signature", "--format=%H %gs", "HEAD", "--").stdout
    newest_first: list[_ReflogEntry] = []
    for line in os.fsdecode(log).splitlines():
        commit, _, message = line.partition(" ")
        if message == _REFLOG_MESSAGE:
            return newest_first[::-1]
        newest_first.append(_ReflogEntry(commit, message))
    return []


def _save_if_orphaned(git: Git, commit: str) -> None:
    """Give the commit a ref and tell the user, if no lasting ref leads to it."""
    if git("rev-list", "--max-count=1", commit, "--not", *_LASTING_REFS):
        ref = save(git, commit)
        notices.of(git.root).post(
            f"Your commits up to {commit[:7]}, in the checkout that `run` had detached, were on no branch. "
            f"They are kept at {ref}. `git branch NAME {ref}` gives them one."
        )


def _watch_file(git: Git) -> Path:
    return state_folder(git.root) / "detached"


def _watched(git: Git) -> set[Path]:
    """Return the checkouts that upnotch has detached, and has not yet seen switched to something else."""
    file = _watch_file(git)
    content = file.read_bytes() if file.exists() else b""
    return {Path(os.fsdecode(name)) for name in content.split(b"\0") if name}


def _record_watched(git: Git, folders: set[Path]) -> None:
    file = _watch_file(git)
    make_private(file.parent)
    replace_file(file, b"\0".join(map(os.fsencode, folders)))
