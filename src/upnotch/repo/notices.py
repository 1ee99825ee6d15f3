"""Notices of where the user's work has gone. Each is on disk until a command has printed it."""

import contextlib
import os
import zlib
from pathlib import Path

from upnotch.core.home import make_private, replace_file, state_folder


class Notices:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._taken: set[str] = set()

    def _file(self, text: str) -> Path:
        return self._folder / f"{zlib.crc32(os.fsencode(text)):08x}.txt"

    def post(self, text: str) -> None:
        """Call this before the step that it tells of, so that neither a kill nor a closed terminal can hide that."""
        make_private(self._folder.parent)
        replace_file(self._file(text), os.fsencode(text))

    def post_taken(self, text: str) -> None:
        """For what this command says in other words. A later one shows it only if this one never gets to print."""
        self.post(text)
        self._taken.add(text)

    def pending(self) -> list[str]:
        """The notices that this command has not taken, oldest first."""
        found = []
        for file in self._folder.glob("*.txt"):
            with contextlib.suppress(FileNotFoundError):  # Another command has just printed it.
                found.append((file.stat().st_mtime_ns, os.fsdecode(file.read_bytes())))
        return [text for _, text in sorted(found) if text not in self._taken]

    def take(self) -> list[str]:
        """The pending notices, which the caller has to print."""
        texts = self.pending()
        self._taken.update(texts)
        return texts

    def forget_taken(self) -> None:
        for text in self._taken:
            self._file(text).unlink(missing_ok=True)


_opened: dict[Path, Notices] = {}


def of(repository: Path) -> Notices:
    """All parts of a command share one, so that it prints each notice once."""
    return _opened.setdefault(repository, Notices(state_folder(repository) / "notices"))


def forget_printed() -> None:
    """Call this once a command's output, which holds the notices that it took, has reached its reader."""
    for notices in _opened.values():
        notices.forget_taken()
