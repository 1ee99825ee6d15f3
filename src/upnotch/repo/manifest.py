"""Lists what a folder holds, so that any later change shows. It also removes folders that tools have locked.

The list is called a manifest. upnotch takes one of each checkout after its build, to see later whether a candidate's
run has added or changed a file.
"""

import contextlib
import hashlib
import os
import shutil
import stat
from collections.abc import Iterator
from pathlib import Path

import msgspec

from upnotch.core.home import replace_file

_DIGEST_DIGITS = 32


class FileState(msgspec.Struct, frozen=True):
    # This stands for the file's mode and content.
    digest: str
    # While the size and the ctime are unchanged, the file need not be read again. No program can set the ctime back.
    size: int
    changed_ns: int


# The keys are paths below the folder, and a folder's path ends with a slash.
Manifest = dict[str, FileState]

_FOLDER = FileState("folder", 0, 0)


def walk(root: Path, prefix: str = "", but: str = "") -> Iterator[tuple[str, os.DirEntry[str]]]:
    """Yield every file, link and folder below `root` but its `.git`. A folder's path ends with a slash.

    `but` names one more entry of `root` to leave out. A folder that cannot be read is made readable on the way.
    """
    with os.scandir(root / prefix) as listing:
        entries = [entry for entry in listing if prefix or entry.name not in (".git", but)]
    for entry in entries:
        if entry.is_dir(follow_symlinks=False):
            if not os.access(entry, os.R_OK | os.X_OK):
                os.chmod(entry, stat.S_IRWXU)
            folder = f"{prefix}{entry.name}/"
            yield folder, entry
            yield from walk(root, folder)
        else:
            yield prefix + entry.name, entry


def size_of(folder: Path) -> int:
    """Return the bytes in a folder's files. What a command removes meanwhile counts for nothing."""
    size = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with contextlib.suppress(OSError):
                size += os.lstat(os.path.join(parent, name)).st_size
    return size


def scan(root: Path, known: Manifest, but: str = "") -> Manifest:
    """Return the folder's manifest. A file is not read if its size and ctime are as in the earlier manifest `known`."""
    if not root.is_dir():
        return {}
    return {path: _state_of(entry, known.get(path)) for path, entry in walk(root, but=but)}


def _state_of(entry: os.DirEntry[str], known: FileState | None) -> FileState:
    if entry.is_dir(follow_symlinks=False):
        return _FOLDER
    info = entry.stat(follow_symlinks=False)
    if known and known.size == info.st_size and known.changed_ns == info.st_ctime_ns:
        return known
    if stat.S_ISREG(info.st_mode) and os.access(entry, os.R_OK):
        with open(entry, "rb") as file:
            content = hashlib.file_digest(file, "sha256").hexdigest()[:_DIGEST_DIGITS]
    elif entry.is_symlink():
        content = os.readlink(entry)
    else:
        content = "unreadable"
    return FileState(f"{info.st_mode:o}:{content}", info.st_size, info.st_ctime_ns)


def differences(old: Manifest, new: Manifest) -> list[str]:
    """Return the paths that were added, removed or changed, in order."""
    return sorted(
        path
        for path in old.keys() | new.keys()
        if path not in old or path not in new or old[path].digest != new[path].digest
    )


def save(file: Path, manifest: Manifest) -> None:
    # Texts are stored as bytes, since a file's name need not be valid text.
    rows = [
        (os.fsencode(path), os.fsencode(state.digest), state.size, state.changed_ns) for path, state in manifest.items()
    ]
    replace_file(file, msgspec.msgpack.encode(rows))


def load(file: Path) -> Manifest:
    """Return the saved manifest, or an empty one where the file is missing or damaged."""
    try:
        rows = msgspec.msgpack.decode(file.read_bytes(), type=list[tuple[bytes, bytes, int, int]])
    except (FileNotFoundError, msgspec.DecodeError):
        return {}
    return {
        os.fsdecode(path): FileState(os.fsdecode(digest), size, changed_ns) for path, digest, size, changed_ns in rows
    }


def remove_folder(folder: Path) -> None:
    """Remove a folder, even where a tool has made parts of it read-only."""
    for parent, subfolders, _ in os.walk(folder):
        for path in (Path(parent, name) for name in subfolders):
            if not path.is_symlink():
                path.chmod(stat.S_IRWXU)
    shutil.rmtree(folder, ignore_errors=True)


def empty_folder(folder: Path) -> None:
    """Remove all that a folder holds. The folder itself stays, since a live sandbox may have it mounted."""
    if not folder.is_dir():
        return
    for path in folder.iterdir():
        if path.is_dir() and not path.is_symlink():
            path.chmod(stat.S_IRWXU)
            remove_folder(path)
        else:
            path.unlink()
