"""Holds a run's candidates to what an experiment may touch.

An edit to a frozen file is ignored: `overlay` lays the baseline commit's version over it. Any other change that no
experiment may make is refused by `check`.

The baseline commit is the one that began the run, and the parent is the commit that a candidate has to beat. Frozen
files are the tests and the benchmarks. Locked files, such as lists of dependencies, may not change at all. Inline tests
stand inside source files, as Rust's do. The scope is the config's patterns for the files that may be edited. Personal
files are the user's instructions to agents, and files that may hold secrets.
"""

import posixpath
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path, PurePosixPath

from upnotch.core import notify_key
from upnotch.core.config import CONFIG_FILE, Config
from upnotch.core.errors import Refusal
from upnotch.core.home import PROPOSED_TESTS
from upnotch.core.text import quote, some
from upnotch.repo import blocks, trees
from upnotch.repo.git import ABSENT, LINK, SUBMODULE, Entry, Git
from upnotch.repo.inline_tests import InlineTests
from upnotch.repo.patterns import PathRules, Paths

_SCOPE_PATTERNS_SHOWN = 10


class Policy:
    """The rules of one run. Wherever a method takes a commit, a tree will do."""

    def __init__(
        self,
        git: Git,
        config: Config,
        rules: PathRules,
        inline_tests: Sequence[InlineTests],
        baseline: str,
        benchmark_files: Iterable[str],
        settled: Collection[str] = (),
    ) -> None:
        """`settled` has the files that keeps have changed, and that have left the scope since."""
        self._settled = settled
        self._git = git
        self._config = config
        self._baseline = baseline
        self._inline_tests = inline_tests
        files = git.files(baseline)
        # These are the files that only inline tests use. They are frozen as a whole, like the benchmarks' files.
        test_files = [path for tests in inline_tests for path in tests.files(baseline, files)]
        self.paths = Paths(config, rules, [*benchmark_files, *test_files])
        # These are the frozen files that the baseline commit has.
        self.frozen = {path: entry for path, entry in files.items() if self.paths.frozen(path)}
        # These are all the folders above them, but for the root.
        self.frozen_folders = {str(parent) for path in self.frozen for parent in PurePosixPath(path).parents[:-1]}

    def overlay(self, commit: str, left_out: Collection[str] = ()) -> str:
        """Return the commit's tree, with frozen files, inline tests and `left_out` as the baseline commit has them."""
        changes = self._git.changes(self._baseline, commit)
        restored = {
            path: change.before for path, change in changes.items() if path in self.frozen or self._is_new_test(path)
        }
        for tests in self._inline_tests:
            # This gives each source file with the commit's code and the baseline's tests. `guards_inside` picks the
            # files whose inline tests are protected.
            restored |= tests.restored(changes, self.paths.guards_inside)
        restored |= {path: change.before for path, change in changes.items() if path in left_out}
        return trees.with_entries(self._git, commit, restored)

    def judged(self, commit: str) -> str:
        """Return the tree that runs for a commit of the run branch.

        The user may have committed there too, say to a README outside the scope. Such changes are left out of the tree.
        """
        return self.overlay(commit, self.out_of_bounds(commit))

    def out_of_bounds(self, commit: str) -> set[str]:
        """Return the paths that differ from the baseline commit, though no experiment may change them."""
        return {path for path in self._git.changes(self._baseline, commit) if self.is_out_of_bounds(path, commit)}

    def is_out_of_bounds(self, path: str, commit: str) -> bool:
        """Whether the commit's change to this file is the user's own work, which stays on the branch and never runs.

        The config file is the exception: `check` refuses its change. To go on under the old config would mislead.
        That does not hold for its `notify` command, which has no bearing on a verdict.
        """
        if path == CONFIG_FILE:
            return self.is_personal(path, commit)
        if path in self._settled:
            return False
        if self.paths.locked(path) or self.paths.is_personal(path) or path in self.frozen:
            return True
        if self.paths.frozen(path):
            return not self._config.allow_new_tests
        return not self.paths.in_scope(path)

    def is_personal(self, path: str, commit: str) -> bool:
        """Whether this file, as the user has it in `commit`, is their own business and no part of a candidate."""
        if path != CONFIG_FILE:
            return self.paths.is_personal(path)
        change = self._git.changes(self._baseline, commit).get(path)
        return not change or notify_key.is_only_difference(*map(self._git.text, change))

    def _is_new_test(self, path: str) -> bool:
        """Whether this is a test or a benchmark that the baseline commit lacks, in a run that allows none."""
        return self.paths.frozen(path) and path not in self.frozen and not self._config.allow_new_tests

    def ignored_edits(self, parent: str, candidate: str) -> list[str]:
        """Name the frozen files and the inline tests that the candidate has edited."""
        changed = self._changed_entries(parent, candidate)
        whole_files = [
            path
            for path, entry in changed.items()
            if entry.mode != ABSENT and path in self.frozen and entry != self.frozen[path]
        ]
        with_tests: list[str] = []
        for tests in self._inline_tests:
            if tests.may_hold_tests(changed):
                with_tests += tests.restored(self._git.changes(self._baseline, candidate), self.paths.guards_inside)
        return [*whole_files, *(f"{path} (its tests)" for path in with_tests if path in changed)]

    def hard_links(self, folder: Path) -> list[str]:
        """Return the frozen files in the working tree `folder` that are hard links, and so have another name too."""
        files = (path for path, entry in self.frozen.items() if entry.mode != LINK and (folder / path).is_file())
        return [path for path in files if (folder / path).lstat().st_nlink > 1]

    def check(self, parent: str, candidate: str, folder: Path, linked_before: Collection[str]) -> None:
        """Refuse a candidate for the first rule that it breaks.

        `folder` is the working tree that it was made in. `linked_before` has the frozen files that were hard links at
        the baseline already, and are excused.
        """
        changed = self._changed_entries(parent, candidate)
        _refuse_any(
            "config_changed",
            changed.keys() & {CONFIG_FILE},
            "{} changed, and a run keeps its config. Go on without that edit. Or have the edit in your working tree, "
            "making it again if it is rolled back. The user can run `upnotch amend` or `upnotch baseline --tag NEW`.",
        )
        self._check_links_for_frozen_files(changed, folder, linked_before)
        self._check_test_files(changed)
        self._check_scope(changed)
        self._check_blocks(parent, candidate)
        for tests in self._inline_tests:
            if tests.may_hold_tests(changed):
                since_baseline = self._git.changes(self._baseline, candidate)
                tests.check(since_baseline, self.paths.guards_inside, self._config.allow_new_tests)

    def _changed_entries(self, parent: str, candidate: str) -> dict[str, Entry]:
        """Return the candidate's entry for each path that it changes."""
        return {path: change.after for path, change in self._git.changes(parent, candidate).items()}

    def _check_links_for_frozen_files(
        self, changed: Mapping[str, Entry], folder: Path, linked_before: Collection[str]
    ) -> None:
        """Refuse a frozen file, or a folder above one, that has been replaced by a link to something else."""
        committed_links = {path for path, entry in changed.items() if entry.mode == LINK}
        frozen_places = self.frozen_folders | {path for path, entry in self.frozen.items() if entry.mode != LINK}
        _refuse_any(
            "symlink_swap",
            [path for path in frozen_places if path in committed_links or (folder / path).is_symlink()],
            "A link stands in for frozen files: {}. Undo that.",
        )
        _refuse_any(
            "hardlink_swap",
            set(self.hard_links(folder)) - set(linked_before),
            "Frozen files are now hard links: {}. Delete them and bring them back with `git restore`.",
        )

    def _check_test_files(self, changed: Mapping[str, Entry]) -> None:
        _refuse_any(
            "missing_test_file",
            [path for path, entry in changed.items() if entry.mode == ABSENT and path in self.frozen],
            "Frozen files were deleted: {}. Bring them back.",
        )
        _refuse_any(
            "new_test_file",
            [path for path, entry in changed.items() if entry.mode != ABSENT and self._is_new_test(path)],
            "New test or benchmark files: {}. Leave them out; only `allow_new_tests` in a new run permits them. "
            f"To propose a test for the pull request, put it below {PROPOSED_TESTS}/, at that path.",
        )

    def _check_blocks(self, parent: str, candidate: str) -> None:
        """Refuse an edit outside the blocks that `scope_markers` open and close, in a file that has some."""
        markers = self._config.scope_markers
        if not markers:
            return
        for path, (old, new) in self._git.changes(parent, candidate).items():
            if path in self.frozen:
                continue
            if line := blocks.first_edit_outside(self._git.text(old), self._git.text(new), markers):
                raise Refusal(
                    "scope_violation",
                    f"In {path}, only the lines between {markers[0]} and {markers[1]} may change. Put new imports and "
                    f"helpers there too. The first difference outside them:{quote(line)}",
                )

    def _check_scope(self, changed: Mapping[str, Entry]) -> None:
        not_frozen = [path for path in changed if path not in self.frozen]
        _refuse_any(
            "scope_violation",
            [path for path in not_frozen if self.paths.locked(path) or changed[path].mode == SUBMODULE],
            "No experiment may change {}: dependencies, the instructions and the set-up of tools stay as they are.",
        )
        _refuse_any(
            "scope_violation",
            [path for path in not_frozen if not self.paths.in_scope(path) and not self.paths.frozen(path)],
            "Outside the scope: {}. Change only " + some(self._config.scope, _SCOPE_PATTERNS_SHOWN) + ".",
        )
        links = {path: self._git.text(entry) for path, entry in changed.items() if entry.mode == LINK}
        _refuse_any(
            "scope_violation",
            [path for path, target in links.items() if _leads_outside(path, target)],
            "Links that lead out of the repository: {}. What runs has to be in the commit.",
        )


def _leads_outside(link: str, target: str) -> bool:
    """Whether a link at this path of the repository has an absolute target, or one that climbs above the top."""
    resolved = posixpath.normpath(posixpath.join(posixpath.dirname(link), target))
    # An absolute path starts with a slash, so its first part is empty.
    return resolved.split("/")[0] in ("", "..")


def _refuse_any(reason: str, paths: Iterable[str], message: str) -> None:
    """Refuse if there are any paths. They take the place of `{}` in the message."""
    if offenders := sorted(paths):
        raise Refusal(reason, message.replace("{}", some(offenders), 1))
