"""Builds git trees and moves working files between them, away from the user's index."""

import contextlib
import os
import shutil
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path

from upnotch.repo.git import ABSENT, SUBMODULE, Entry, Git

_LOCK_SECONDS = 2


@contextlib.contextmanager
def _scratch_index(git: Git, tree: str | None) -> Iterator[Git]:
    """An index that starts as `tree`, or as a copy of the real one."""
    with tempfile.TemporaryDirectory(prefix="upnotch-") as folder:
        index = Path(folder, "index")
        scratch = git.using(GIT_INDEX_FILE=str(index))
        if tree:
            scratch("read-tree", tree)
        else:
            # With its mtime, which git needs to notice an edit of the same size within the same second.
            shutil.copy2(git.path("index"), index)
        yield scratch


def _lines(paths: Iterable[str]) -> str:
    return "".join(f"{path}\0" for path in paths)


def _put(git: Git, entries: Mapping[str, Entry]) -> None:
    rows = sorted(f"{entry.mode} {entry.oid}\t{path}" for path, entry in entries.items())
    git("update-index", "-z", "--index-info", stdin=_lines(rows))


def with_entries(git: Git, tree: str, entries: Mapping[str, Entry]) -> str:
    if not entries:
        return git.tree(tree)
    with _scratch_index(git, tree) as scratch:
        _put(scratch, entries)
        return scratch("write-tree")


def with_files(git: Git, tree: str, paths: Iterable[str]) -> str:
    """The tree, with these files as they are in the working tree."""
    with _scratch_index(git, tree) as scratch:
        scratch("update-index", "--add", "--remove", "--replace", "-z", "--stdin", stdin=_lines(paths))
        return scratch("write-tree")


def staged(git: Git) -> str:
    with _scratch_index(git, None) as scratch:
        return scratch("write-tree")


def snapshot(git: Git, takes: Callable[[str], bool], start: str | None = None) -> tuple[str, list[str]]:
    """A tree of every edit to a tracked file and the new files that `takes` accepts; and the new files left out."""
    with _scratch_index(git, start) as scratch:
        scratch("add", "--update")
        new = [path for path in scratch.untracked() if not path.endswith("/")]
        scratch("update-index", "--add", "--replace", "-z", "--stdin", stdin=_lines(filter(takes, new)))
        return scratch("write-tree"), [path for path in new if not takes(path)]


def move_files(git: Git, old: str, new: str, unlink: Iterable[str] = ()) -> None:
    """Take working files from tree `old` to tree `new`, except those edited since `old`. Safe to repeat.

    Files in `unlink` are written afresh even where the trees agree, which undoes a hard link.
    """
    changes = {path: pair for path, pair in git.changes(old, new).items() if SUBMODULE not in (pair[0][0], pair[1][0])}
    with _scratch_index(git, old) as scratch:
        scratch.run("update-index", "-q", "--refresh")
        edited = set(scratch.paths("diff-files", "--name-only"))
    for path, (_, after) in changes.items():
        if after.mode == ABSENT and path not in edited:
            (git.root / path).unlink(missing_ok=True)
            with contextlib.suppress(OSError):
                os.removedirs((git.root / path).parent)
    writes = {
        path
        for path, (before, after) in changes.items()
        if after.mode != ABSENT and (_is_free(git.root, path) if before.mode == ABSENT else path not in edited)
    }
    for path in set(unlink) - edited - changes.keys():
        (git.root / path).unlink(missing_ok=True)
        writes.add(path)
    with _scratch_index(git, new) as scratch:
        scratch("checkout-index", "--force", "-z", "--stdin", stdin=_lines(writes))


def _is_free(root: Path, path: str) -> bool:
    parents = [root / parent for parent in Path(path).parents[:-1]]
    return not os.path.lexists(root / path) and not any(parent.is_symlink() or parent.is_file() for parent in parents)


def move_index(git: Git, old: str, new: str, files: str | None = None) -> None:
    """Stage tree `new` where it differs from `old`. What was staged since `old` stays.

    Also where it differs from tree `files`: no tree shows a `git add -N`, or a size that line endings have changed.
    """
    # An editor that polls `git status` holds the lock for a moment.
    lock, deadline = git.path("index.lock"), time.monotonic() + _LOCK_SECONDS
    while lock.exists() and time.monotonic() < deadline:
        time.sleep(0.05)
    changes, since = git.changes(old, new) | git.changes(files or new, new), git.changes(old, staged(git))
    _put(git, {path: after for path, (_, after) in changes.items() if path not in since})
