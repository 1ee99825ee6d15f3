"""Notices of where the user's work has gone. Each is on disk until a command has printed it.

A notice is *posted* to a file, *taken* by the command that means to print it, and *forgotten* once that output is out.
So a command that is killed in between leaves the notice to the next one.
"""

import contextlib
import os
import zlib
from pathlib import Path

from upnotch.core.home import make_private, replace_file, state_folder


class Notices:
    """The notices of one repository, as this process sees them."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._taken: set[str] = set()

    def _file(self, text: str) -> Path:
        return self._folder / f"{zlib.crc32(os.fsencode(text)):08x}.txt"

    def post(self, text: str) -> None:
        """Store a notice. Do so before the step that it tells of, so that no kill or closed terminal can hide that."""
        make_private(self._folder.parent)
        replace_file(self._file(text), os.fsencode(text))

    def post_taken(self, text: str) -> None:
        """Store what this command says in other words. A later one shows it only if this one never gets to print."""
        self.post(text)
        self._taken.add(text)

    def pending(self) -> list[str]:
        """Return the notices that this command has not taken, oldest first."""
        dated_texts = []
        for file in self._folder.glob("*.txt"):
            with contextlib.suppress(FileNotFoundError):  # Another command has just printed it.
                dated_texts.append((file.stat().st_mtime_ns, os.fsdecode(file.read_bytes())))
        return [text for _, text in sorted(dated_texts) if text not in self._taken]

    def take(self) -> list[str]:
        """Return the pending notices, which the caller then has to print."""
        texts = self.pending()
        self._taken.update(texts)
        return texts

    def forget_taken(self) -> None:
        for text in self._taken:
            self._file(text).unlink(missing_ok=True)


_by_repository: dict[Path, Notices] = {}


def of(repository: Path) -> Notices:
    """Return the repository's notices. All parts of a command share the object, so each notice is printed once."""
    return _by_repository.setdefault(repository, Notices(state_folder(repository) / "notices"))


def forget_printed() -> None:
    """Delete the notices that this command has taken. Call this once its output has reached its reader."""
    for notices in _by_repository.values():
        notices.forget_taken()
