"""What the policy asks of a language whose tests stand inside source files, as Rust's do.

The policy decides what a candidate may change. A test file is frozen: an edit to it is ignored, and the version of the
run's baseline commit is used. Inline tests are frozen in the same way, while the code around them may change.
"""

from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Protocol

from upnotch.repo.git import Entry

# Each path that differs has its entry at the baseline commit, and then its entry at the candidate.
Changes = Mapping[str, tuple[Entry, Entry]]


class InlineTests(Protocol):
    """One language's way to guard its inline tests in one repository. `is_guarded` says which files to look into."""

    def may_hold_tests(self, paths: Collection[str]) -> bool:
        """Whether any of these files is of the language."""

    def files(self, commit: str, tracked: Mapping[str, Entry]) -> Iterable[str]:
        """Return the files and folders that only inline tests use. They are frozen as a whole."""

    def restored(self, changes: Changes, is_guarded: Callable[[str], bool]) -> dict[str, Entry]:
        """Return an entry for each file whose tests were edited, with the candidate's code and the old tests."""

    def check(self, changes: Changes, is_guarded: Callable[[str], bool], allow_new_files: bool) -> None:
        """Refuse the changes to tests that `restored` cannot undo."""
