"""Brings a repository's state along when the repository has been moved or renamed.

The state's folder is named after the repository's path. A folder belongs to this repository if this one has the ref
of one of its baselines, and the repository that it was made for has no such ref. So a copy gets no runs.
"""

import contextlib
import fcntl
import os
from pathlib import Path

from upnotch.core.errors import ReasonError
from upnotch.core.home import ROOT_FILE, home, replace_file
from upnotch.ledger.store import Ledger
from upnotch.repo import manifest
from upnotch.repo.git import Git


def follow(git: Git, state: Path) -> Path | None:
    """Move the state of this repository's earlier place to `state`. Return that place, or None if there is none."""
    for folder in sorted(file.parent for file in home().glob("*/ledger.sqlite")):
        earlier = _made_for(folder)
        with contextlib.suppress(ReasonError, OSError), contextlib.closing(Ledger(folder)) as ledger:
            if earlier and _has_runs(git, ledger) and not _is_still_at(earlier, ledger):
                _move(folder, state, ledger, earlier, git.root)
                return earlier
    return None


def _made_for(folder: Path) -> Path | None:
    """Return the path of the repository whose state this is."""
    if (folder / ROOT_FILE).exists():
        return Path(os.fsdecode((folder / ROOT_FILE).read_bytes()))
    # Where that was not noted, a checkout tells: it borrows the repository's `.git/objects`.
    for file in folder.glob("run-*/checkouts/*/.git/objects/info/alternates"):
        return Path(os.fsdecode(file.read_bytes().strip())).parent.parent
    return None


def _has_runs(git: Git, ledger: Ledger) -> bool:
    refs = git("for-each-ref", "--format=%(objectname) %(refname)", "refs/upnotch/")
    return any(f"{run.baseline_commit} refs/upnotch/{run.tag}/" in refs for run in ledger.runs())


def _is_still_at(earlier: Path, ledger: Ledger) -> bool:
    return (earlier / ".git").exists() and _has_runs(Git(earlier), ledger)


def _move(folder: Path, state: Path, ledger: Ledger, earlier: Path, root: Path) -> None:
    """Each step can be repeated, and the last one is a rename, so the next command finishes what a kill cuts off."""
    with (folder / "lock").open("w") as lock:
        # This fails while a command is still at work there.
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        with ledger.writing():
            ledger.move_paths(earlier, root)
        for run in ledger.runs():
            _free_checkouts(folder / run.folder / "checkouts", earlier, root)
        ledger.close()
        # The new place has no ledger, but a command may have saved a file of the user's there.
        if state.exists():
            state.rename(folder / f"before-move-{os.getpid()}")
        folder.rename(state)
        replace_file(state / ROOT_FILE, os.fsencode(root))


def _free_checkouts(checkouts: Path, earlier: Path, root: Path) -> None:
    """Have the judge's checkouts made afresh, since builds hold their own paths. An agent's unsaved edits stay."""
    for place in checkouts.glob("*"):
        if place.name.startswith("agent"):
            continue
        if place.is_dir() and not place.is_symlink():
            manifest.remove_folder(place)
        else:
            place.unlink()
    for file in checkouts.glob("*/.git/objects/info/alternates"):
        replace_file(file, file.read_bytes().replace(os.fsencode(earlier / ".git"), os.fsencode(root / ".git")))
