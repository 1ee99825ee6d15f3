"""Tests that stand inside source files, as in Rust. They are as frozen as a test file."""

from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Protocol

from upnotch.repo.git import Entry

# For each path that differs: its entry at the baseline commit, and at the candidate.
Changes = Mapping[str, tuple[Entry, Entry]]


class InlineTests(Protocol):
    """One language's way to guard them in one repository. `is_guarded` says which files to look into."""

    def may_hold_tests(self, paths: Collection[str]) -> bool:
        """Whether any of these files is of the language."""

    def files(self, commit: str, tracked: Mapping[str, Entry]) -> Iterable[str]:
        """Return the files and folders that only such tests use."""

    def restored(self, changes: Changes, is_guarded: Callable[[str], bool]) -> dict[str, Entry]:
        """Return the files in which tests were edited, without those edits."""

    def check(self, changes: Changes, is_guarded: Callable[[str], bool], allow_new_files: bool) -> None:
        """Refuse what `restored` cannot undo."""
