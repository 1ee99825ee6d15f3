"""What an experiment may touch."""

import posixpath
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path, PurePosixPath

from upnotch.core.config import CONFIG_FILE, Config
from upnotch.core.errors import Refusal
from upnotch.core.text import some
from upnotch.repo import trees
from upnotch.repo.git import ABSENT, LINK, SUBMODULE, Git
from upnotch.repo.inline_tests import InlineTests
from upnotch.repo.patterns import PathRules, Paths


class Policy:
    def __init__(
        self,
        git: Git,
        config: Config,
        rules: PathRules,
        inline_tests: Sequence[InlineTests],
        baseline: str,
        benchmark_files: Iterable[str],
    ) -> None:
        self._git = git
        self._config = config
        self._baseline = baseline
        files = git.files(baseline)
        test_files = [path for tests in inline_tests for path in tests.files(baseline, files)]
        self.paths = Paths(config, rules, [*benchmark_files, *test_files])
        self.frozen = {path: entry for path, entry in files.items() if self.paths.frozen(path)}
        self._inline_tests = inline_tests
        self.frozen_folders = {str(parent) for path in self.frozen for parent in PurePosixPath(path).parents[:-1]}

    def overlay(self, commit: str, left_out: Collection[str] = ()) -> str:
        """The tree that runs: the commit's, with the baseline commit's frozen files, inline tests and `left_out`."""
        changes = self._git.changes(self._baseline, commit)
        restored = {path: was for path, (was, _) in changes.items() if path in self.frozen or self._is_new_test(path)}
        for tests in self._inline_tests:
            restored |= tests.restored(changes, self.paths.guards_inside)
        restored |= {path: was for path, (was, _) in changes.items() if path in left_out}
        return trees.with_entries(self._git, commit, restored)

    def judged(self, commit: str) -> str:
        """The tree that runs for a commit of the run branch."""
        return self.overlay(commit, self.out_of_bounds(commit))

    def out_of_bounds(self, commit: str) -> set[str]:
        return set(filter(self.is_out_of_bounds, self._git.changes(self._baseline, commit)))

    def is_out_of_bounds(self, path: str) -> bool:
        """Whether a commit that changes this file is the user's own work, which stays on the branch and never runs.

        A changed config is not: to go on under the old one without a word would mislead.
        """
        if path == CONFIG_FILE:
            return False
        if self.paths.locked(path) or self.paths.is_personal(path) or path in self.frozen:
            return True
        return not (self._config.allow_new_tests if self.paths.frozen(path) else self.paths.in_scope(path))

    def _is_new_test(self, path: str) -> bool:
        return self.paths.frozen(path) and path not in self.frozen and not self._config.allow_new_tests

    def ignored_edits(self, base: str, candidate: str) -> list[str]:
        changed = {path: after for path, (_, after) in self._git.changes(base, candidate).items()}
        whole = [
            path for path, after in changed.items() if after.mode != ABSENT and self.frozen.get(path, after) != after
        ]
        inline: list[str] = []
        for tests in self._inline_tests:
            if tests.may_hold_tests(changed):
                inline += tests.restored(self._git.changes(self._baseline, candidate), self.paths.guards_inside)
        return [*whole, *(f"{path} (its tests)" for path in inline if path in changed)]

    def hard_links(self, folder: Path) -> list[str]:
        files = (path for path, entry in self.frozen.items() if entry.mode != LINK and (folder / path).is_file())
        return [path for path in files if (folder / path).lstat().st_nlink > 1]

    def check(self, base: str, candidate: str, folder: Path, linked_before: Collection[str]) -> None:
        """Refuse a candidate, made in the working tree `folder`, for the first rule that it breaks."""
        changes = self._git.changes(base, candidate)
        after = {path: entry for path, (_, entry) in changes.items()}
        links = {path for path, entry in after.items() if entry.mode == LINK}
        _refuse(
            "config_changed",
            after.keys() & {CONFIG_FILE},
            "{} changed. A run keeps its config: undo the edit, or start a new run with `upnotch baseline --tag NEW`.",
        )
        _refuse("symlink_swap", self._soft_links(folder, links), "A link stands in for frozen files: {}. Undo that.")
        _refuse(
            "hardlink_swap",
            set(self.hard_links(folder)) - set(linked_before),
            "Frozen files are now hard links: {}. Delete them and bring them back with `git restore`.",
        )
        _refuse(
            "missing_test_file",
            [path for path, entry in after.items() if entry.mode == ABSENT and path in self.frozen],
            "Frozen files were deleted: {}. Bring them back.",
        )
        present = [path for path, entry in after.items() if entry.mode != ABSENT]
        _refuse(
            "new_test_file",
            filter(self._is_new_test, present),
            "New test or benchmark files: {}. Leave them out; only `allow_new_tests` in a new run permits them.",
        )
        others = [path for path in after if path not in self.frozen]
        _refuse(
            "scope_violation",
            [path for path in others if self.paths.locked(path) or after[path].mode == SUBMODULE],
            "No experiment may change {}: dependencies, the instructions and the set-up of tools stay as they are.",
        )
        _refuse(
            "scope_violation",
            [path for path in others if not self.paths.in_scope(path) and not self.paths.frozen(path)],
            "Outside the scope: {}. Change only " + some(self._config.scope, 10) + ".",
        )
        _refuse(
            "scope_violation",
            [path for path in links if _leaves(path, self._git.text(after[path]))],
            "Links that lead out of the repository: {}. What runs has to be in the commit.",
        )
        for tests in self._inline_tests:
            if tests.may_hold_tests(changes):
                since_baseline = self._git.changes(self._baseline, candidate)
                tests.check(since_baseline, self.paths.guards_inside, self._config.allow_new_tests)

    def _soft_links(self, folder: Path, committed: set[str]) -> list[str]:
        places = self.frozen_folders | {path for path, entry in self.frozen.items() if entry.mode != LINK}
        return [path for path in places if path in committed or (folder / path).is_symlink()]


def _leaves(link: str, destination: str) -> bool:
    return posixpath.normpath(posixpath.join(posixpath.dirname(link), destination)).split("/")[0] in ("", "..")


def _refuse(reason: str, paths: Iterable[str], message: str) -> None:
    if found := sorted(paths):
        raise Refusal(reason, message.replace("{}", some(found), 1))
