"""Every write, move and deletion among the user's files.

One rule holds here. upnotch replaces or removes only what it wrote itself, or what it has saved byte for byte at a
place that a notice names. Each file changes in one step, so a kill or a full disk never leaves half of one.
"""

import contextlib
import hashlib
import itertools
import os
import shutil
import stat
import tempfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from upnotch.core.errors import UsageError
from upnotch.core.home import DRAFT_SUFFIX, make_private, replace_file, state_folder
from upnotch.repo import notices, trees
from upnotch.repo.git import ABSENT, SUBMODULE, Git
from upnotch.repo.patterns import literal


class UserTree:
    def __init__(self, git: Git) -> None:
        self._git, self._root = git, git.root
        self._state = state_folder(git.root)
        self.notices = notices.of(git.root)

    def is_ours(self, name: str | Path) -> bool:
        """Whether the file is as `write` left it."""
        content = _content(self._root / name)
        return content is not None and _digest(content) in self._digests(self._root / name)

    def write(self, name: str | Path, content: bytes, recognise: Callable[[bytes], bool] | None = None) -> None:
        """Write a file. One that is in the way and is not upnotch's is renamed first, and a link is never followed.

        `recognise` tells whether other content is upnotch's all the same, such as what an earlier release wrote.
        """
        path = self._root / name
        with _explained(path):
            if path.is_dir() and not path.is_symlink():
                raise UsageError(f"upnotch cannot write {name}: a folder is in the way. Move it.")
            before = _stamp(path)
            old = _content(path)
            if old == content:
                return
            was_ours = old is not None and (_digest(old) in self._digests(path) or bool(recognise and recognise(old)))
            # Nothing is lost where the new content only adds to the old.
            is_extended = old is not None and content.startswith(old)
            with _draft(path) as draft:
                draft.write_bytes(content)
                if old is not None:
                    shutil.copymode(path, draft)
                # Both versions count as upnotch's, since a kill may leave either. What the user began stays theirs.
                if was_ours:
                    self._remember(path, content, old or b"")
                elif not (old and is_extended):
                    self._remember(path, content)
                if os.path.lexists(path) and (not (was_ours or is_extended) or _stamp(path) != before):
                    self._set_aside(path)
                draft.replace(path)

    def exclude(self, names: Iterable[str]) -> None:
        """Keep these files out of git, and with them any draft that a kill leaves behind."""
        # People link this file to one that they share between repositories.
        file = self._git.path("info/exclude").resolve()
        present = _content(file) or b""
        patterns = map(os.fsencode, [f"*{DRAFT_SUFFIX}", *map(literal, names)])
        if lines := [line for line in patterns if line not in present.splitlines()]:
            ending = b"\n" if present and not present.endswith(b"\n") else b""
            self.write(file, present + ending + b"\n".join(lines) + b"\n")

    def _record(self, path: Path) -> Path:
        return self._state / "written" / _digest(os.fsencode(path))

    def _digests(self, path: Path) -> list[str]:
        return (_content(self._record(path)) or b"").decode(errors="replace").split()

    def _remember(self, path: Path, *contents: bytes) -> None:
        make_private(self._state)
        replace_file(self._record(path), " ".join(map(_digest, contents)).encode())

    def _set_aside(self, path: Path) -> None:
        spare = _free(lambda number: path.with_name(f"{path.name}.{number}"))
        shown = spare
        if spare.is_relative_to(self._root) and ".git" not in spare.relative_to(self._root).parts:
            shown = spare.relative_to(self._root)
            # Or the next experiment might take it for a new file.
            self.exclude([str(shown)])
        self.notices.post(f"Your {shown.with_name(path.name)} was in the way, and is now {shown}.")
        path.rename(spare)

    def move(self, old: str, new: str, unlink: Iterable[str] = ()) -> None:
        """Take the working files from tree `old`, which is saved at a ref, to tree `new`. It is safe to repeat.

        A file that has been edited since `old` stays. Files in `unlink` are written afresh even where the trees
        agree, which undoes a hard link.
        """
        changes = {
            path: (before, after)
            for path, (before, after) in self._git.changes(old, new).items()
            if SUBMODULE not in (before.mode, after.mode)
        }
        if unlink := set(unlink) - changes.keys():
            changes |= {path: (entry, entry) for path, entry in self._git.files(old).items() if path in unlink}
        if not changes:
            return
        stamps = {path: _stamp(self._root / path) for path in changes}
        present = {path: before for path, (before, _) in changes.items() if before.mode != ABSENT}
        exact = trees.exact_files(self._git, old, present)
        # These hold more than git has of them: a filter strips it, or their line ends differ.
        filtered = trees.unmodified_files(self._git, old, present.keys() - exact)
        replaceable = exact | filtered
        wanted = [path for path, (_, after) in changes.items() if after.mode != ABSENT]

        with _explained(self._root), tempfile.TemporaryDirectory(prefix="upnotch-") as folder:
            # Whatever may fail in git or in a filter fails here, before any file has changed.
            trees.export(self._git, new, wanted, Path(folder))
            for path in sorted(filtered):
                self._save(path, "git has only the filtered form of", _copy)
            for path, (_, after) in changes.items():
                if after.mode == ABSENT and path in replaceable and _stamp(self._root / path) == stamps[path]:
                    self._remove(path)
            for path in wanted:
                if path in replaceable:
                    self._replace(path, Path(folder, path), stamps[path])
                elif path not in present and self._clear_way(path, present):
                    self._replace(path, Path(folder, path), None)

    def _remove(self, name: str) -> None:
        (self._root / name).unlink()
        with contextlib.suppress(OSError):
            os.removedirs((self._root / name).parent)

    def _replace(self, name: str, source: Path, expected: tuple[int, ...] | None) -> None:
        path = self._root / name
        with _explained(path), _draft(path) as draft:
            shutil.copy(source, draft, follow_symlinks=False)
            if path.is_file() and not path.is_symlink() and _kind(path) == _kind(draft):
                shutil.copymode(path, draft)
            if _stamp(path) == expected:
                draft.replace(path)

    def _clear_way(self, name: str, former: Iterable[str]) -> bool:
        """Make room for a file that comes back. False where the user has put something else there meanwhile."""
        if trees.is_blocked(self._root, name):
            return False
        path = self._root / name
        if path.is_dir() and not path.is_symlink() and any(other.startswith(f"{name}/") for other in former):
            # The change had made a folder of it, and files that git ignores have kept that from going.
            self._save(name, "A file had to come back in the place of the folder", shutil.move)
        return not os.path.lexists(path)

    def _save(self, name: str, why: str, transfer: Callable[[Path, Path], object]) -> None:
        """Into the state folder, which is private: git's objects must not hold what a filter encrypts or strips."""
        saved = _free(lambda number: self._state / "saved" / str(number) / name)
        self.notices.post(f"{why} {name}. What you had there is kept at {saved}.")
        saved.parent.mkdir(parents=True, exist_ok=True)
        transfer(self._root / name, saved)


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _content(path: Path) -> bytes | None:
    """None for a link, and for anything else that is not a plain file."""
    return path.read_bytes() if path.is_file() and not path.is_symlink() else None


def _stamp(path: Path) -> tuple[int, ...] | None:
    """Changes with any write to the file."""
    try:
        info = path.lstat()
    except (FileNotFoundError, NotADirectoryError):
        return None
    return info.st_ino, info.st_size, info.st_mtime_ns


def _kind(path: Path) -> tuple[int, int]:
    """What git records of a file's mode."""
    mode = path.lstat().st_mode
    return stat.S_IFMT(mode), mode & stat.S_IXUSR


def _free(place: Callable[[int], Path]) -> Path:
    places = map(place, itertools.count(1))
    return next(path for path in places if not os.path.lexists(path) and not any(map(Path.is_file, path.parents)))


def _copy(source: Path, destination: Path) -> None:
    with _draft(destination) as draft:
        shutil.copy2(source, draft, follow_symlinks=False)
        draft.replace(destination)


@contextlib.contextmanager
def _draft(path: Path) -> Iterator[Path]:
    """A free name beside `path`, for its next version. No stump stays there."""
    path.parent.mkdir(parents=True, exist_ok=True)
    # Of one length, since the file's own name may be as long as a name can be.
    draft = path.with_name(f".{_digest(os.fsencode(path.name))[:12]}{DRAFT_SUFFIX}")
    draft.unlink(missing_ok=True)
    try:
        yield draft
    finally:
        draft.unlink(missing_ok=True)


@contextlib.contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UsageError(
            f"{path} cannot be written: {error.strerror or error}. Nothing was lost. "
            "Check the folder, its permissions and the free space on its disk, then try again."
        ) from None
