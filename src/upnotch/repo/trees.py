"""Builds git trees and compares working files with them, away from the user's index."""

import contextlib
import filecmp
import hashlib
import os
import shutil
import stat
import tempfile
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from pathlib import Path

from upnotch.repo.git import EXECUTABLE, LINK, Entry, Git

_LOCK_SECONDS = 2
_SHA1_DIGITS = 40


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


def snapshot(
    git: Git, takes: Callable[[str], bool], start: str | None = None, unread: Iterable[str] = ()
) -> tuple[str, list[str]]:
    """Return a tree of the edits to tracked files and the new files that `takes` accepts, and the new files left out.

    The edits are laid over tree `start`, or over the index. The tracked files in `unread` stay as they are there.
    """
    with _scratch_index(git, start) as scratch:
        before = git.tree(start) if start else scratch("write-tree")
        if lines := _lines(unread):
            scratch("update-index", "--assume-unchanged", "-z", "--stdin", stdin=lines)
        scratch("add", "--update")
        new = [path for path in scratch.untracked() if not path.endswith("/")]
        scratch("update-index", "--add", "--replace", "-z", "--stdin", stdin=_lines(filter(takes, new)))
        tree = scratch("write-tree")
    # A filter or a rule on line ends may turn a file that nobody has touched into something else than git has.
    converted = {
        path: old
        for path, (old, new) in git.changes(before, tree).items()
        if old.mode == new.mode and _is_file(git.root, path) and not _is_blob(git.root / path, new.oid)
    }
    if untouched := exact_files(git, before, converted):
        tree = with_entries(git, tree, {path: converted[path] for path in untouched})
    return tree, [path for path in new if not takes(path)]


def edited(git: Git) -> list[str]:
    """Tracked files with uncommitted changes, staged or not. A file that is as git checked it out has none."""
    rows = git.paths("status", "--porcelain", "--no-renames", "--untracked-files=no", "--ignore-submodules=dirty")
    unstaged = {row[3:] for row in rows if row.startswith(" M")}
    untouched: set[str] = set()
    if unstaged:
        entries = {path: entry for path, entry in git.files("HEAD").items() if path in unstaged}
        exact = exact_files(git, "HEAD", entries)
        untouched = {path for path in exact if _is_executable(git.root / path) == (entries[path].mode == EXECUTABLE)}
    return [row[3:] for row in rows if row[3:] not in untouched]


def _is_executable(file: Path) -> bool:
    return not file.is_symlink() and bool(file.stat().st_mode & stat.S_IXUSR)


def without_changes(git: Git, old: str, new: str, is_left_out: Callable[[str], bool]) -> str:
    """Tree `new`, with the paths that are left out as tree `old` has them."""
    changes = git.changes(old, new)
    return with_entries(git, new, {path: before for path, (before, _) in changes.items() if is_left_out(path)})


def export(git: Git, tree: str, paths: Collection[str], folder: Path) -> None:
    """Write these files of the tree below `folder`, as a checkout would, filters and line ends included."""
    if paths:
        with _scratch_index(git, tree) as scratch:
            scratch("checkout-index", f"--prefix={folder}/", "-z", "--stdin", stdin=_lines(paths))


def with_a_filter(git: Git, paths: Collection[str]) -> list[str]:
    """Return those of the paths whose attributes name a filter."""
    if not paths:
        return []
    fields = git("check-attr", "-z", "--stdin", "filter", stdin=_lines(paths)).split("\0")[:-1]
    return [path for path, name in zip(fields[::3], fields[2::3], strict=True) if name not in ("unspecified", "unset")]


def is_blocked(root: Path, path: str) -> bool:
    """Whether a link or a file stands in the place of one of the path's folders."""
    return any((root / parent).is_symlink() or (root / parent).is_file() for parent in Path(path).parents[:-1])


def _is_file(root: Path, path: str) -> bool:
    return ((root / path).is_symlink() or (root / path).is_file()) and not is_blocked(root, path)


def _is_blob(file: Path, oid: str) -> bool:
    """Whether the file, with no filter applied, is this object."""
    digest = hashlib.new("sha1" if len(oid) == _SHA1_DIGITS else "sha256", usedforsecurity=False)
    digest.update(b"blob %d\0" % file.lstat().st_size)
    if file.is_symlink():
        digest.update(os.fsencode(os.readlink(file)))
    else:
        with file.open("rb") as stream:
            hashlib.file_digest(stream, lambda: digest)
    return digest.hexdigest() == oid


def exact_files(git: Git, tree: str, entries: Mapping[str, Entry]) -> set[str]:
    """Those of the tree's `entries` whose working file git can give back byte for byte: as stored, or checked out."""
    files = {path for path in entries if _is_file(git.root, path)}
    exact = {path for path in files if _is_blob(git.root / path, entries[path].oid)}
    if others := [path for path in files - exact if entries[path].mode != LINK and not (git.root / path).is_symlink()]:
        with tempfile.TemporaryDirectory(prefix="upnotch-") as folder:
            export(git, tree, others, Path(folder))
            exact |= {path for path in others if filecmp.cmp(git.root / path, Path(folder, path), shallow=False)}
    return exact


def unmodified_files(git: Git, tree: str, paths: Iterable[str]) -> set[str]:
    """Those of the paths whose working file git would store as the tree has it."""
    if not (files := {path for path in paths if _is_file(git.root, path)}):
        return set()
    with _scratch_index(git, tree) as scratch:
        scratch("update-index", "-z", "--stdin", stdin=_lines(files))
        return files - set(scratch.paths("diff-index", "--cached", "--name-only", tree))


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
