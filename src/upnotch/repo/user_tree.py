"""Every write, move and deletion among the user's files.

One rule holds here. upnotch replaces or removes only what it wrote itself, or what it has saved byte for byte at a
place that a notice names. Each file changes in one step, so a kill or a full disk never leaves half of one.

A notice is a message that stays on disk until a command has printed it. A draft is a file's next version under another
name. A stamp is a file's inode, size and time, by which an edit since it was read shows. The state folder is where
upnotch keeps its own data on the repository.
"""

import contextlib
import hashlib
import os
import shutil
import stat
import tempfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from upnotch.core.errors import UsageError
from upnotch.core.home import DRAFT_SUFFIX, make_private, replace_file, state_folder
from upnotch.repo import notices, trees
from upnotch.repo.git import ABSENT, SUBMODULE, EntryChange, Git
from upnotch.repo.patterns import literal

_DRAFT_NAME_DIGITS = 12


class _WriteStamp(NamedTuple):
    """This changes with any write to a file."""

    inode: int
    size: int
    modified_ns: int


class UserTree:
    """The user's working tree. A record in the state folder has the digests of what upnotch wrote to each file."""

    def __init__(self, git: Git) -> None:
        self._git = git
        self._root = git.root
        self._state = state_folder(git.root)
        self.notices = notices.of(git.root)

    def is_ours(self, name: str | Path) -> bool:
        """Whether the file is as `write` left it."""
        path = self._root / name
        content = _content(path)
        return content is not None and self._has_written(path, content)

    def write(self, name: str | Path, content: bytes, recognise: Callable[[bytes], bool] | None = None) -> None:
        """Write a file. One that is in the way and is not upnotch's is renamed first, and a link is never followed.

        `recognise` tells whether other content is upnotch's all the same, such as what an earlier release wrote.
        """
        path = self._root / name
        with _explaining_errors(path):
            if path.is_dir() and not path.is_symlink():
                raise UsageError(f"upnotch cannot write {name}: a folder is in the way. Move it.")
            stamp_when_read = _stamp(path)
            old = _content(path)
            if old == content:
                return
            was_ours = old is not None and (self._has_written(path, old) or bool(recognise and recognise(old)))
            # Nothing is lost where the new content only adds to the old.
            only_adds = old is not None and content.startswith(old)
            with _draft(path) as draft:
                draft.write_bytes(content)
                if old is not None:
                    shutil.copymode(path, draft)
                # A file that the user began stays theirs, however much upnotch adds to it.
                adds_to_users_text = bool(old) and only_adds
                if was_ours:
                    # Both versions count as upnotch's, since a kill may leave either.
                    self._record_written(path, content, old or b"")
                elif not adds_to_users_text:
                    self._record_written(path, content)
                may_replace = (was_ours or only_adds) and _stamp(path) == stamp_when_read
                if not may_replace and os.path.lexists(path):
                    self._set_aside(path)
                draft.replace(path)

    def exclude(self, names: Iterable[str]) -> None:
        """Keep these files out of git, and with them any draft that a kill leaves behind."""
        # People link this file to one that they share between repositories.
        file = self._git.path("info/exclude").resolve()
        present = _content(file) or b""
        patterns = map(os.fsencode, [f"*{DRAFT_SUFFIX}", *map(literal, names)])
        if missing := [pattern for pattern in patterns if pattern not in present.splitlines()]:
            separator = b"\n" if present and not present.endswith(b"\n") else b""
            self.write(file, present + separator + b"\n".join(missing) + b"\n")

    def move(self, old: str, new: str, unlink: Iterable[str] = ()) -> None:
        """Take the working files from tree `old`, which is saved at a ref, to tree `new`. It is safe to repeat.

        A file that has been edited since `old` stays. Files in `unlink` are written afresh even where the trees
        agree, which undoes a hard link.
        """
        changes = self._changes_to_make(old, new, unlink)
        if not changes:
            return
        # A file that is edited from here on is known by its stamp, and is left alone.
        stamps = {path: _stamp(self._root / path) for path in changes}
        old_files = {path: change.before for path, change in changes.items() if change.before.mode != ABSENT}
        new_files = [path for path, change in changes.items() if change.after.mode != ABSENT]
        # git can give these files back byte for byte, so they may be replaced.
        exact = trees.exact_files(self._git, old, old_files)
        # These files are unedited too, but hold more than git has of them: a filter strips something, or their line
        # ends differ. So they are saved first.
        filtered = trees.unmodified_files(self._git, old, old_files.keys() - exact)
        unedited = exact | filtered

        with (
            _explaining_errors(self._root),
            tempfile.TemporaryDirectory(prefix="upnotch-", ignore_cleanup_errors=True) as folder,
        ):
            # Whatever may fail in git or in a filter fails here, before any file has changed.
            trees.export(self._git, new, new_files, Path(folder))
            for path in sorted(filtered):
                self._save(path, "git has only the filtered form of", _copy)
            for path, change in changes.items():
                if change.after.mode == ABSENT and path in unedited and _stamp(self._root / path) == stamps[path]:
                    self._remove(path)
            for path in new_files:
                if path in unedited:
                    self._replace(path, Path(folder, path), stamps[path])
                elif path not in old_files and self._clear_way(path, old_files):
                    self._replace(path, Path(folder, path), None)

    def _changes_to_make(self, old: str, new: str, unlink: Iterable[str]) -> dict[str, EntryChange]:
        """Return the changes from `old` to `new`, less submodules. A path in `unlink` counts as changed to itself."""
        changes = {
            path: change
            for path, change in self._git.changes(old, new).items()
            if SUBMODULE not in (change.before.mode, change.after.mode)
        }
        if rewritten := set(unlink) - changes.keys():
            old_files = self._git.files(old)
            changes |= {path: EntryChange(entry, entry) for path, entry in old_files.items() if path in rewritten}
        return changes

    def _record_file(self, path: Path) -> Path:
        return self._state / "written" / _digest(os.fsencode(path))

    def _has_written(self, path: Path, content: bytes) -> bool:
        """Whether the record says that upnotch has written this content to the path."""
        record = _content(self._record_file(path)) or b""
        return _digest(content) in record.decode(errors="replace").split()

    def _record_written(self, path: Path, *contents: bytes) -> None:
        make_private(self._state)
        replace_file(self._record_file(path), " ".join(map(_digest, contents)).encode())

    def _set_aside(self, path: Path) -> None:
        """Give the user's file a numbered name beside its own, and tell them."""
        spare = _first_free(lambda number: path.with_name(f"{path.name}.{number}"))
        shown = spare
        if spare.is_relative_to(self._root) and ".git" not in spare.relative_to(self._root).parts:
            shown = spare.relative_to(self._root)
            # Otherwise the next experiment might take it for a new file.
            self.exclude([str(shown)])
        self.notices.post(f"Your {shown.with_name(path.name)} was in the way, and is now {shown}.")
        path.rename(spare)

    def _remove(self, name: str) -> None:
        """Remove a file, and the folders that this leaves empty."""
        path = self._root / name
        path.unlink()
        with contextlib.suppress(OSError):
            os.removedirs(path.parent)

    def _replace(self, name: str, source: Path, expected: _WriteStamp | None) -> None:
        """Put a copy of `source` in the file's place, if its stamp is still `expected`. None expects no file there."""
        path = self._root / name
        with _explaining_errors(path), _draft(path) as draft:
            shutil.copy(source, draft, follow_symlinks=False)
            if path.is_file() and not path.is_symlink() and _mode_for_git(path) == _mode_for_git(draft):
                shutil.copymode(path, draft)
            if _stamp(path) == expected:
                draft.replace(path)

    def _clear_way(self, name: str, old_files: Iterable[str]) -> bool:
        """Make room for a file that only the new tree has. Return False where something else is in its place."""
        # This asks whether a link or a file stands where one of the path's folders should be.
        if trees.is_blocked(self._root, name):
            return False
        path = self._root / name
        if path.is_dir() and not path.is_symlink() and any(other.startswith(f"{name}/") for other in old_files):
            # The old tree had a folder here. It is still there because it holds files that git ignores.
            self._save(name, "A file had to come back in the place of the folder", shutil.move)
        return not os.path.lexists(path)

    def _save(self, name: str, why: str, transfer: Callable[[Path, Path], object]) -> None:
        """Copy or move something of the user's to the state folder with `transfer`. `why` begins their notice.

        The state folder is private. A commit would not do, as git must not hold what a filter encrypts or strips.
        """
        saved = _first_free(lambda number: self._state / "saved" / str(number) / name)
        self.notices.post(f"{why} {name}. What you had there is kept at {saved}.")
        saved.parent.mkdir(parents=True, exist_ok=True)
        transfer(self._root / name, saved)


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _content(path: Path) -> bytes | None:
    """Return the bytes of a plain file, and None for a link or anything else."""
    return path.read_bytes() if path.is_file() and not path.is_symlink() else None


def _stamp(path: Path) -> _WriteStamp | None:
    try:
        info = path.lstat()
    except (FileNotFoundError, NotADirectoryError):
        return None
    return _WriteStamp(info.st_ino, info.st_size, info.st_mtime_ns)


def _mode_for_git(path: Path) -> tuple[int, bool]:
    """Return all that git records of a file's mode: its type, and whether its owner may execute it."""
    mode = path.lstat().st_mode
    return stat.S_IFMT(mode), bool(mode & stat.S_IXUSR)


def _first_free(numbered_path: Callable[[int], Path]) -> Path:
    """Return the path with the lowest number, from 1, at which nothing is and a file can be made."""
    number = 1
    while True:
        path = numbered_path(number)
        if not os.path.lexists(path) and not any(parent.is_file() for parent in path.parents):
            return path
        number += 1


def _copy(source: Path, destination: Path) -> None:
    with _draft(destination) as draft:
        shutil.copy2(source, draft, follow_symlinks=False)
        draft.replace(destination)


@contextlib.contextmanager
def _draft(path: Path) -> Iterator[Path]:
    """Yield a free name beside `path` for its next version. Whatever still has that name afterwards is removed."""
    path.parent.mkdir(parents=True, exist_ok=True)
    # The name has a fixed length, since the file's own may be as long as a name can be.
    draft = path.with_name(f".{_digest(os.fsencode(path.name))[:_DRAFT_NAME_DIGITS]}{DRAFT_SUFFIX}")
    draft.unlink(missing_ok=True)
    try:
        yield draft
    finally:
        draft.unlink(missing_ok=True)


@contextlib.contextmanager
def _explaining_errors(path: Path) -> Iterator[None]:
    """Turn an error of the system into one that tells the user what to check."""
    try:
        yield
    except OSError as error:
        raise UsageError(
            f"{path} cannot be written: {error.strerror or error}. Nothing was lost. "
            "Check the folder, its permissions and the free space on its disk, then try again."
        ) from None
