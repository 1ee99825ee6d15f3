"""Detaches the user's checkout from the run branch, and sees that no commit made there is left without a ref."""

import itertools
import os
from pathlib import Path

from upnotch.core.home import make_private, replace_file, state_folder
from upnotch.repo import notices
from upnotch.repo.git import Git

# In the reflog of the checkout's HEAD.
_MESSAGE = "upnotch run"
_LASTING_REFS = ("--branches", "--remotes", "--tags", "--glob=refs/upnotch/*", "--glob=refs/upnotch-saved/*")


def detach(git: Git, branch: str) -> list[str]:
    """Detach every checkout of the branch where it stands, so that the branch can move under no one's files."""
    told = []
    for block in git("worktree", "list", "--porcelain").split("\n\n"):
        about = dict(line.partition(" ")[::2] for line in block.splitlines())
        if about.get("branch") == f"refs/heads/{branch}" and (folder := Path(about["worktree"])).is_dir():
            save_commits(git)
            _watch(git, {*_watched(git), folder})
            Git(folder)("update-ref", "--create-reflog", "--no-deref", "-m", _MESSAGE, "HEAD", about["HEAD"])
            told.append(f"Detached {folder} from {branch} where it stands; your files are as they were.")
    return told


def save(git: Git, commit: str) -> str:
    """Give a commit of the user's work a ref of its own, and return that."""
    ref = f"refs/upnotch-saved/{commit[:12]}"
    git("update-ref", ref, commit)
    return ref


def save_commits(git: Git, also_here: bool = False) -> None:
    """Save what was committed in the checkouts that `detach` has left, even if they have since been switched.

    `also_here` looks at this checkout whether or not it is on record, as earlier releases kept none.
    """
    watched = _watched(git)
    unrecorded = {git.root} if also_here and not git.branch() else set()
    still_detached = set()
    for folder in filter(Path.is_dir, watched | unrecorded):
        entries = _reflog_since_detaching(Git(folder))
        # After a `git switch`, what HEAD points at is the user's own choice.
        unswitched = list(
            itertools.takewhile(lambda entry: not entry.partition(" ")[2].startswith("checkout: "), entries)
        )
        if len(unswitched) == len(entries):
            still_detached.add(folder)
        if unswitched:
            _save_if_orphaned(git, unswitched[-1].partition(" ")[0])
    if not watched <= still_detached:
        _watch(git, watched & still_detached)


def _reflog_since_detaching(git: Git) -> list[str]:
    """Each entry is a commit and a message, oldest first."""
    log = git.run("log", "--walk-reflogs", "--no-show-signature", "--format=%H %gs", "HEAD", "--").stdout
    entries = os.fsdecode(log).splitlines()
    later = list(itertools.takewhile(lambda entry: entry.partition(" ")[2] != _MESSAGE, entries))
    return later[::-1] if len(later) < len(entries) else []


def _save_if_orphaned(git: Git, commit: str) -> None:
    if git("rev-list", "--max-count=1", commit, "--not", *_LASTING_REFS):
        ref = save(git, commit)
        notices.of(git.root).post(
            f"Your commits up to {commit[:7]}, in the checkout that `run` had detached, were on no branch. "
            f"They are kept at {ref}. `git branch NAME {ref}` gives them one."
        )


def _record(git: Git) -> Path:
    return state_folder(git.root) / "detached"


def _watched(git: Git) -> set[Path]:
    content = _record(git).read_bytes() if _record(git).exists() else b""
    return {Path(os.fsdecode(name)) for name in content.split(b"\0") if name}


def _watch(git: Git, folders: set[Path]) -> None:
    make_private(_record(git).parent)
    replace_file(_record(git), b"\0".join(map(os.fsencode, folders)))
