"""Builds git trees and compares working files with them.

All of it works in a scratch index. Only `move_index` writes to the user's own. Wherever a function takes a tree, a
commit will do.
"""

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
from typing import NamedTuple

from upnotch.repo.git import EXECUTABLE, LINK, Entry, Git, split_nul

# An editor that polls `git status` holds the index's lock for a moment.
_LOCK_PATIENCE_SECONDS = 2
_LOCK_POLL_SECONDS = 0.05
_SHA1_DIGITS = 40
# A row of `git status --porcelain` is two letters, a space and the path. This one is for an edit that is not staged.
_UNSTAGED_EDIT = " M "


class TreeSnapshot(NamedTuple):
    tree: str
    # These new files are not in the tree.
    left_out: list[str]


@contextlib.contextmanager
def _scratch_index(git: Git, tree: str | None) -> Iterator[Git]:
    """Yield git with a temporary index, which starts as `tree`, or else as a copy of the real one."""
    # After Ctrl+C, git may still be writing there, and an error in the clean-up would hide the interruption.
    with tempfile.TemporaryDirectory(prefix="upnotch-", ignore_cleanup_errors=True) as folder:
        index = Path(folder, "index")
        scratch = git.using(GIT_INDEX_FILE=str(index))
        if tree:
            scratch("read-tree", tree)
        else:
            # The copy keeps the mtime, which git needs to notice an edit of the same size within the same second.
            shutil.copy2(git.path("index"), index)
        yield scratch


def _join_nul(items: Iterable[str]) -> str:
    return "".join(f"{item}\0" for item in items)


def _stage(git: Git, entries: Mapping[str, Entry]) -> None:
    # Sorting puts the removals, whose mode is all zeros, before anything that takes their place.
    rows = sorted(f"{entry.mode} {entry.oid}\t{path}" for path, entry in entries.items())
    git("update-index", "-z", "--index-info", stdin=_join_nul(rows))


def with_entries(git: Git, tree: str, entries: Mapping[str, Entry]) -> str:
    """Return the tree with these entries put in. An entry whose mode is `ABSENT` removes its path."""
    if not entries:
        return git.tree(tree)
    with _scratch_index(git, tree) as scratch:
        _stage(scratch, entries)
        return scratch("write-tree")


def with_files(git: Git, tree: str, paths: Iterable[str]) -> str:
    """Return the tree with these files as they are in the working tree."""
    with _scratch_index(git, tree) as scratch:
        scratch("update-index", "--add", "--remove", "--replace", "-z", "--stdin", stdin=_join_nul(paths))
        return scratch("write-tree")


def with_texts(git: Git, tree: str, texts: Mapping[str, str]) -> str:
    """Return the tree with a plain file for each of these paths and texts."""
    return with_entries(git, tree, {path: git.write_text(text, "100644") for path, text in texts.items()})


def without_changes(git: Git, old: str, new: str, is_left_out: Callable[[str], bool]) -> str:
    """Return tree `new`, with the paths that are left out as tree `old` has them."""
    changes = git.changes(old, new)
    left_out = {path: change.before for path, change in changes.items() if is_left_out(path)}
    return with_entries(git, new, left_out) if left_out else new


def staged(git: Git) -> str:
    """Return the tree that the index holds."""
    with _scratch_index(git, None) as scratch:
        return scratch("write-tree")


def snapshot(
    git: Git, takes: Callable[[str], bool], start: str | None = None, unread: Iterable[str] = ()
) -> TreeSnapshot:
    """Make a tree of the edits to tracked files, and of the new files that `takes` accepts.

    The edits are laid over tree `start`, or over the index. Edits to the tracked files in `unread` are left out.
    """
    with _scratch_index(git, start) as scratch:
        before = git.tree(start) if start else scratch("write-tree")
        if unread_paths := _join_nul(unread):
            scratch("update-index", "--assume-unchanged", "-z", "--stdin", stdin=unread_paths)
        scratch("add", "--update")
        new_files = [path for path in scratch.untracked() if not path.endswith("/")]
        scratch("update-index", "--add", "--replace", "-z", "--stdin", stdin=_join_nul(filter(takes, new_files)))
        tree = scratch("write-tree")
    return TreeSnapshot(_without_false_edits(git, before, tree), [path for path in new_files if not takes(path)])


def _without_false_edits(git: Git, before: str, tree: str) -> str:
    """Return the tree, less the changes that a filter or a rule on line ends has made to files that nobody touched.

    For example, a file that was committed with CRLF differs from `before` as soon as git adds it again with LF.
    """
    # git would store these files otherwise than they are on disk, so a filter or a rule has been at them.
    converted = {
        path: old
        for path, (old, new) in git.changes(before, tree).items()
        if old.mode == new.mode and _is_file(git.root, path) and not _is_blob(git.root / path, new.oid)
    }
    untouched = exact_files(git, before, converted)
    return with_entries(git, tree, {path: converted[path] for path in untouched}) if untouched else tree


def edited(git: Git) -> list[str]:
    """Return the tracked files with uncommitted changes, staged or not.

    git may list a file only because a filter or a rule on line ends would store it otherwise. That is no change.
    """
    rows = git.paths("status", "--porcelain", "--no-renames", "--untracked-files=no", "--ignore-submodules=dirty")
    paths = [row[len(_UNSTAGED_EDIT) :] for row in rows]
    unstaged = {row.removeprefix(_UNSTAGED_EDIT) for row in rows if row.startswith(_UNSTAGED_EDIT)}
    if not unstaged:
        return paths
    entries = {path: entry for path, entry in git.files("HEAD").items() if path in unstaged}
    untouched = {path for path in exact_files(git, "HEAD", entries) if _has_mode_of(git.root / path, entries[path])}
    return [path for path in paths if path not in untouched]


def _has_mode_of(file: Path, entry: Entry) -> bool:
    """Whether the file and the entry agree on being executable."""
    is_executable = not file.is_symlink() and bool(file.stat().st_mode & stat.S_IXUSR)
    return is_executable == (entry.mode == EXECUTABLE)


def export(git: Git, tree: str, paths: Collection[str], folder: Path) -> None:
    """Write these files of the tree below `folder`, as a checkout would, filters and line ends included."""
    if paths:
        with _scratch_index(git, tree) as scratch:
            scratch("checkout-index", f"--prefix={folder}/", "-z", "--stdin", stdin=_join_nul(paths))


def with_a_filter(git: Git, paths: Collection[str]) -> list[str]:
    """Return those of the paths whose attributes name a filter."""
    if not paths:
        return []
    # git prints three fields for each path: the path, the attribute's name, and its value.
    fields = split_nul(git("check-attr", "-z", "--stdin", "filter", stdin=_join_nul(paths)))
    filters = zip(fields[::3], fields[2::3], strict=True)
    return [path for path, name in filters if name not in ("unspecified", "unset")]


def is_blocked(root: Path, path: str) -> bool:
    """Whether a link or a file stands in the place of one of the path's folders."""
    return any((root / parent).is_symlink() or (root / parent).is_file() for parent in Path(path).parents[:-1])


def _is_file(root: Path, path: str) -> bool:
    """Whether there is a file or a link at the path, with only real folders on the way to it."""
    return ((root / path).is_symlink() or (root / path).is_file()) and not is_blocked(root, path)


def _is_blob(file: Path, oid: str) -> bool:
    """Whether the file, with no filter applied, is this git object."""
    digest = hashlib.new("sha1" if len(oid) == _SHA1_DIGITS else "sha256", usedforsecurity=False)
    digest.update(b"blob %d\0" % file.lstat().st_size)
    if file.is_symlink():
        digest.update(os.fsencode(os.readlink(file)))
    else:
        with file.open("rb") as stream:
            hashlib.file_digest(stream, lambda: digest)
    return digest.hexdigest() == oid


def exact_files(git: Git, tree: str, entries: Mapping[str, Entry]) -> set[str]:
    """Return those of the tree's `entries` whose working file git can give back byte for byte.

    Such a file is either as git stores it, or as git would check it out.
    """
    files = {path for path in entries if _is_file(git.root, path)}
    as_stored = {path for path in files if _is_blob(git.root / path, entries[path].oid)}
    others = [path for path in files - as_stored if entries[path].mode != LINK and not (git.root / path).is_symlink()]
    if not others:
        return as_stored
    with tempfile.TemporaryDirectory(prefix="upnotch-", ignore_cleanup_errors=True) as folder:
        export(git, tree, others, Path(folder))
        as_checked_out = {path for path in others if filecmp.cmp(git.root / path, Path(folder, path), shallow=False)}
    return as_stored | as_checked_out


def unmodified_files(git: Git, tree: str, paths: Iterable[str]) -> set[str]:
    """Return those of the paths whose working file git would store as the tree has it."""
    files = {path for path in paths if _is_file(git.root, path)}
    if not files:
        return set()
    with _scratch_index(git, tree) as scratch:
        scratch("update-index", "-z", "--stdin", stdin=_join_nul(files))
        return files - set(scratch.paths("diff-index", "--cached", "--name-only", tree))


def move_index(git: Git, old: str, new: str, files: str | None = None) -> None:
    """Stage tree `new` in the user's index, where it differs from `old`. What was staged since `old` stays.

    A path is also staged where `new` differs from `files`, the tree of the working files. Its entry in the index may be
    stale in a way that no tree shows: after `git add -N`, or with a size that line endings have changed.
    """
    _wait_for_index(git)
    changes = git.changes(old, new) | git.changes(files or new, new)
    staged_since = git.changes(old, staged(git))
    _stage(git, {path: change.after for path, change in changes.items() if path not in staged_since})


def _wait_for_index(git: Git) -> None:
    lock = git.path("index.lock")
    deadline = time.monotonic() + _LOCK_PATIENCE_SECONDS
    while lock.exists() and time.monotonic() < deadline:
        time.sleep(_LOCK_POLL_SECONDS)
