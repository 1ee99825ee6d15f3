"""Undoes or refuses a change's edits to the tests inside Rust source files, working on git's objects.

The tests are held to the *baseline*, the commit that a run starts from. An `Entry` is a file's mode and object id in
git, and `Changes` maps each changed path to its entries at the baseline and in the proposed change. The other modules
of this package compare the texts.
"""

import os
import re
from collections.abc import Callable, Collection, Iterator, Mapping

from upnotch.core.errors import Refusal
from upnotch.core.text import some
from upnotch.languages.rust.inline import overlay, refusals
from upnotch.languages.rust.inline.comparison import FileComparison, compare
from upnotch.languages.rust.inline.named_files import named_files
from upnotch.languages.rust.syntax import items
from upnotch.repo.git import ABSENT, Entry, Git
from upnotch.repo.inline_tests import Changes

# `git grep` looks for this, so that a file with no tests need not be parsed.
_MAY_HOLD_TESTS = r"cfg *\(.*test|\[test\]"
# A file with no `mod x;` and no `include!` or the like names no other file, and need not be parsed either.
_MAY_NAME_FILES = re.compile(r"\b(?:mod\s+(?:r#)?\w+\s*;|include(?:_str|_bytes)?\s*!)")
# These are git's modes of a file that is neither a link nor a submodule.
_PLAIN_FILE_MODES = ("100644", "100755")


class InlineTestGuard:
    """Guards one repository. In its methods, `is_guarded` picks which of the changed files to read."""

    def __init__(self, git: Git) -> None:
        self._git = git
        self._comparison_by_entries: dict[tuple[Entry, Entry], FileComparison] = {}

    def files(self, commit: str, tracked: Mapping[str, Entry]) -> Iterator[str]:
        """Yield the files and folders that only tests use: those of `#[cfg(test)] mod x;`, and what a test includes."""
        for path in self._files_that_mention_tests(commit):
            text = self._text(tracked[path])
            if _MAY_NAME_FILES.search(text):
                for item in items.parse(text).items:
                    if item.is_for_tests:
                        yield from named_files(path, item, tracked)

    def restored(self, changes: Changes, is_guarded: Callable[[str], bool]) -> dict[str, Entry]:
        """Return a new entry for each file whose tests were edited, with the changed code and the baseline's tests."""
        entries = {}
        for path, comparison in self._comparisons(changes, is_guarded).items():
            _, candidate_entry = changes[path]
            if candidate_entry.mode not in _PLAIN_FILE_MODES:
                continue
            text = overlay.restored(comparison)
            if text != comparison.new.text:
                # This stores the text in git's objects, and git prints the new object's id.
                entries[path] = self._git.write_text(text, candidate_entry.mode)
        return entries

    def check(self, changes: Changes, is_guarded: Callable[[str], bool], allow_new_files: bool) -> None:
        """Refuse what `restored` cannot undo, such as a lost test, code that hides from tests, or a new test file."""
        comparisons = self._comparisons(changes, is_guarded)
        refusals.refuse(comparisons)
        if not allow_new_files:
            new_files = {path for path, (baseline_entry, _) in changes.items() if baseline_entry.mode == ABSENT}
            _refuse_new_test_files(comparisons, new_files)

    def _files_that_mention_tests(self, commit: str) -> list[str]:
        # upnotch tells git to read paths literally as a rule, but here `*.rs` has to be a pattern.
        git = self._git.using(GIT_LITERAL_PATHSPECS="0")
        listing = os.fsdecode(git.run("grep", "-lzE", _MAY_HOLD_TESTS, commit, "--", "*.rs").stdout)
        # Each entry reads `commit:path`.
        return [entry.partition(":")[2] for entry in listing.split("\0") if entry]

    def _comparisons(self, changes: Changes, is_guarded: Callable[[str], bool]) -> dict[str, FileComparison]:
        """Compare each changed and guarded Rust file with the baseline's, and remember the result."""
        comparisons = {}
        for path, entries in changes.items():
            if path.endswith(".rs") and is_guarded(path):
                if entries not in self._comparison_by_entries:
                    self._comparison_by_entries[entries] = compare(*map(self._text, entries))
                comparisons[path] = self._comparison_by_entries[entries]
        return comparisons

    def _text(self, entry: Entry) -> str:
        """Return a plain file's text. Anything else, and a file that is absent, counts as empty."""
        if entry.mode not in _PLAIN_FILE_MODES:
            return ""
        return self._git.exact_text(entry)


def _refuse_new_test_files(comparisons: Mapping[str, FileComparison], new_files: Collection[str]) -> None:
    """Refuse a change whose added test items name one of `new_files`, by `mod x;` or by an include."""
    for path, comparison in comparisons.items():
        named = [file for item in comparison.added_test_items for file in named_files(path, item, new_files)]
        # The names include a module's folder, which has to be left out here.
        test_files = sorted(file for file in named if file in new_files)
        if test_files:
            raise Refusal("new_test_file", f"New test files: {some(test_files)}. Put new tests in the source file.")
