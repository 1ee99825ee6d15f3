"""The notes that a run's agents keep for themselves. There is one file for each run, in upnotch's state.

Each agent edits a copy. What it has changed there is merged into the file, line by line, so that agents that work at
the same time keep each other's lines. A line that leaves the notes goes into a second file, and is never lost.
"""

import contextlib
import difflib
import fcntl
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from upnotch.core import secrets
from upnotch.core.home import replace_file
from upnotch.core.text import count, plain

FILE_NAME = "notes.md"
_EARLIER_FILE_NAME = "notes-earlier.md"
# One turn may add this much. More is a pasted log or a runaway loop, and would push all the real notes out.
MOST_NEW_BYTES = 32_000
MOST_NEW_LINES = 500
# Beyond either of these, the oldest lines move to the file of earlier notes.
_MOST_LINES = 1_000
_MOST_CHARACTERS = 64_000


def lines_of(content: bytes) -> list[str]:
    """Return the lines of some notes, as plain text with their secrets hidden."""
    return secrets.hide(plain(content.decode("utf-8-sig", errors="replace"))).splitlines()


def text_of(lines: list[str]) -> str:
    return "".join(f"{line}\n" for line in lines)


class Notes:
    """The notes of one run. The user may read and edit their file."""

    def __init__(self, run_folder: Path) -> None:
        self.path = run_folder / FILE_NAME
        self.earlier_path = run_folder / _EARLIER_FILE_NAME

    def read(self) -> list[str]:
        return lines_of(self.path.read_bytes()) if self.path.is_file() else []

    def apply(self, given: list[str], edited: list[str]) -> list[str]:
        """Make the changes that lead from `given` to `edited`, whatever others have changed since. Return notices."""
        if edited == given:
            return []
        with self._locked():
            current = self.read()
            merged = merge(given, current, edited)
            kept = _newest_that_fit(merged)
            too_old = merged[: len(merged) - len(kept)]
            # The removed lines are saved first, so that a kill between the two writes loses none.
            self._add_to_earlier([*too_old, *_missing_from(merged, current)])
            replace_file(self.path, text_of(kept).encode())
        if not too_old:
            return []
        return [f"The notes are full. Their first {count(len(too_old), 'line')} went to {self.earlier_path}."]

    def _add_to_earlier(self, lines: list[str]) -> None:
        if any(lines):
            with self.earlier_path.open("a", encoding="utf-8") as file:
                file.write(text_of([f"<!-- Removed on {time.strftime('%Y-%m-%d at %H:%M:%S')} -->", *lines, ""]))

    @contextlib.contextmanager
    def _locked(self) -> Iterator[None]:
        """Keep other processes out. `upnotch notes` may add a line while `upnotch run` holds the repository's lock."""
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self.path.with_suffix(".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield


def merge(base: list[str], first: list[str], second: list[str]) -> list[str]:
    """Return `base` without the lines that either version has removed, and with those that either has added.

    There are no conflicts. Where both have added lines in one place, those of `first` come first. git's union merge
    would not do, as it brings back the lines that one version has removed next to where the other has added some.
    """
    kept_by_first, added_by_first = _changes(base, first)
    kept_by_second, added_by_second = _changes(base, second)
    merged = []
    for number in range(len(base) + 1):
        merged += added_by_first.get(number, []) + added_by_second.get(number, [])
        if number in kept_by_first and number in kept_by_second:
            merged.append(base[number])
    return merged


def _changes(base: list[str], version: list[str]) -> tuple[set[int], dict[int, list[str]]]:
    """Return the numbers of the lines of `base` that a version has kept, and its new lines by their place."""
    kept: set[int] = set()
    added = {}
    for action, start, end, new_start, new_end in difflib.SequenceMatcher(None, base, version).get_opcodes():
        if action == "equal":
            kept.update(range(start, end))
        else:
            added[end] = version[new_start:new_end]
    return kept, added


def _missing_from(new: list[str], old: list[str]) -> list[str]:
    """Return the lines of `old` that `new` lacks, in their order."""
    left = Counter(new)
    missing = []
    for line in old:
        left[line] -= 1
        if left[line] < 0:
            missing.append(line)
    return missing


def _newest_that_fit(lines: list[str]) -> list[str]:
    kept = lines[-_MOST_LINES:]
    characters = len(text_of(kept))
    while characters > _MOST_CHARACTERS:
        characters -= len(kept.pop(0)) + 1
    return kept
