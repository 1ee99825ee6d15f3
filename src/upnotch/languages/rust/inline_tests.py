"""Guards the tests inside Rust source files: a change may edit the code in such a file, but not its tests.

upnotch asks this module about every change, whatever the project's language. The package `inline` does the work, and is
loaded only where a Rust file is involved. `Changes` maps each changed path to its git entries (a mode and an object id)
at the start of the run and in the change. `is_guarded` picks the files to read.
"""

from collections.abc import Callable, Collection, Iterable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING

from upnotch.repo.git import Entry, Git
from upnotch.repo.inline_tests import Changes

if TYPE_CHECKING:
    from upnotch.languages.rust.inline.guard import InlineTestGuard


class RustInlineTests:
    """What upnotch asks about inline tests. Each method does nothing unless a Rust file is among its paths."""

    def __init__(self, git: Git) -> None:
        self._git = git

    @cached_property
    def _guard(self) -> "InlineTestGuard":
        from upnotch.languages.rust.inline.guard import InlineTestGuard

        return InlineTestGuard(self._git)

    def may_hold_tests(self, paths: Collection[str]) -> bool:
        return any(path.endswith(".rs") for path in paths)

    def files(self, commit: str, tracked: Mapping[str, Entry]) -> Iterable[str]:
        """Return the files and folders that only tests use: those of `#[cfg(test)] mod x;`, and what tests include."""
        return self._guard.files(commit, tracked) if self.may_hold_tests(tracked) else ()

    def restored(self, changes: Changes, is_guarded: Callable[[str], bool]) -> dict[str, Entry]:
        """Return a new entry for each file whose tests were edited, with the changed code and the original tests."""
        return self._guard.restored(changes, is_guarded) if self.may_hold_tests(changes) else {}

    def check(self, changes: Changes, is_guarded: Callable[[str], bool], allow_new_files: bool) -> None:
        """Refuse the changes to tests that `restored` cannot undo.

        Such a change deletes a test, or adds code that only tests would run. Without `allow_new_files`, a new file of
        tests is refused too.
        """
        if self.may_hold_tests(changes):
            self._guard.check(changes, is_guarded, allow_new_files)
