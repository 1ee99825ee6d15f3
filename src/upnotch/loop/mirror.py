"""Keeps a copy of a folder in a place where an agent can write, and so trusts nothing that it finds there."""

import os
import stat
from pathlib import Path

from upnotch.repo import manifest

_READ_ONLY = 0o444
_FOLDER_MODE = 0o700


class Mirror:
    """Makes `copy` equal to `source`. A file is written only if it is new, or has changed on either side."""

    def __init__(self, source: Path, copy: Path) -> None:
        self._source = source
        self._copy = copy
        # For each file of the copy, this has the stamps of its source and of itself as it was written.
        self._stamps: dict[str, tuple[object, object]] = {}

    def update(self) -> None:
        """Call this only while the agent is not running."""
        self._update_folder(str(self._source), str(self._copy))

    def _update_folder(self, source: str, copy: str) -> None:
        if os.path.islink(copy) or not os.path.isdir(copy):
            _remove(copy)
            os.mkdir(copy)
        if not os.access(copy, os.R_OK | os.W_OK | os.X_OK):
            os.chmod(copy, _FOLDER_MODE)
        with os.scandir(source) as listing:
            entries = {entry.name: entry for entry in listing}
        for name in os.listdir(copy) - entries.keys():
            _remove(os.path.join(copy, name))
        for name, entry in entries.items():
            update = self._update_folder if entry.is_dir() else self._update_file
            update(entry.path, os.path.join(copy, name))

    def _update_file(self, source: str, copy: str) -> None:
        if self._stamps.get(copy) == (_stamp(source), _stamp(copy)):
            return
        # Writing to what is there might write through a link.
        _remove(copy)
        with open(copy, "xb") as file:
            file.write(Path(source).read_bytes())
            os.fchmod(file.fileno(), _READ_ONLY)
        self._stamps[copy] = (_stamp(source), _stamp(copy))


def _stamp(path: str) -> int | None:
    """Return a number that changes whenever the file does, or None if there is no file."""
    try:
        status = os.lstat(path)
    except FileNotFoundError:
        return None
    return hash((status.st_ino, status.st_mode, status.st_size, status.st_mtime_ns, status.st_ctime_ns))


def _remove(path: str) -> None:
    """Remove whatever is at this path, and follow no link."""
    if not os.path.lexists(path):
        return
    if stat.S_ISDIR(os.lstat(path).st_mode):
        os.chmod(path, _FOLDER_MODE)
        manifest.remove_folder(Path(path))
    else:
        os.unlink(path)
