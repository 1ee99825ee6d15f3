"""Lists what a folder holds, so that any later change shows."""

import hashlib
import os
import shutil
import stat
from collections.abc import Iterator
from pathlib import Path

import msgspec

from upnotch.core.home import replace_file


class Print(msgspec.Struct, array_like=True):
    digest: str
    # Size and ctime, which no program can set back: while they hold, the file need not be read again.
    size: int
    changed_ns: int


Manifest = dict[str, Print]


def walk(root: Path, prefix: str = "") -> Iterator[tuple[str, os.DirEntry[str]]]:
    """Every file, link and folder below `root`, less git's own. A folder's path ends with a slash."""
    with os.scandir(root / prefix) as listing:
        entries = [entry for entry in listing if prefix or entry.name != ".git"]
    for entry in entries:
        if entry.is_dir(follow_symlinks=False):
            if not os.access(entry, os.R_OK | os.X_OK):
                os.chmod(entry, 0o700)
            yield f"{prefix}{entry.name}/", entry
            yield from walk(root, f"{prefix}{entry.name}/")
        else:
            yield prefix + entry.name, entry


def take(root: Path, known: Manifest) -> Manifest:
    return {path: _print(entry, known.get(path)) for path, entry in walk(root)} if root.is_dir() else {}


def _print(entry: os.DirEntry[str], known: Print | None) -> Print:
    if entry.is_dir(follow_symlinks=False):
        return Print("folder", 0, 0)
    info = entry.stat(follow_symlinks=False)
    if known and (known.size, known.changed_ns) == (info.st_size, info.st_ctime_ns):
        return known
    digest = os.readlink(entry) if entry.is_symlink() else "unreadable"
    if stat.S_ISREG(info.st_mode) and os.access(entry, os.R_OK):
        with open(entry, "rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()[:32]
    return Print(f"{info.st_mode:o}:{digest}", info.st_size, info.st_ctime_ns)


def differences(old: Manifest, new: Manifest) -> list[str]:
    return sorted(
        path
        for path in old.keys() | new.keys()
        if path not in old or path not in new or old[path].digest != new[path].digest
    )


def save(file: Path, manifest: Manifest) -> None:
    # As bytes, since a file's name need not be valid text.
    rows = [(os.fsencode(path), os.fsencode(p.digest), p.size, p.changed_ns) for path, p in manifest.items()]
    replace_file(file, msgspec.msgpack.encode(rows))


def load(file: Path) -> Manifest:
    try:
        rows = msgspec.msgpack.decode(file.read_bytes(), type=list[tuple[bytes, bytes, int, int]])
    except (FileNotFoundError, msgspec.DecodeError):
        return {}
    return {os.fsdecode(path): Print(os.fsdecode(digest), size, changed) for path, digest, size, changed in rows}


def remove_folder(folder: Path) -> None:
    """Remove a folder even where a tool has made parts of it read-only."""
    for parent, names, _ in os.walk(folder):
        for path in (Path(parent, name) for name in names):
            if not path.is_symlink():
                path.chmod(0o700)
    shutil.rmtree(folder, ignore_errors=True)


def empty_folder(folder: Path) -> None:
    """The folder itself stays, since a live sandbox may have it mounted."""
    for path in folder.iterdir() if folder.is_dir() else ():
        if path.is_dir() and not path.is_symlink():
            path.chmod(0o700)
            remove_folder(path)
        else:
            path.unlink()
