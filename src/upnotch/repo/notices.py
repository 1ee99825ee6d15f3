"""Notices tell the user where their work has gone. Each stays on disk until a command has printed it.

An example is "Your results.tsv was in the way, and is now results.tsv.1." upnotch *posts* that to a file before it
renames anything. The command that means to print the notice *takes* it, and it is *forgotten* once that output is out.
So if a command is killed in between, the next command prints the notice.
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
        """Return the notice's file. A checksum of the text names it, so a notice that is posted twice is one file."""
        return self._folder / f"{zlib.crc32(os.fsencode(text)):08x}.txt"

    def post(self, text: str) -> None:
        """Store a notice. Call this before the step that it tells of, so that no kill can leave the step untold."""
        make_private(self._folder.parent)
        replace_file(self._file(text), os.fsencode(text))

    def post_taken(self, text: str) -> None:
        """Store a notice that this command's own output already covers, so that `take` does not return it here.

        If this command is killed before it prints, the notice stays on disk, and the next command shows it.
        """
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
