"""Mends a changed tree with the project's tools, and tells which findings the change has added.

The start is the tree that the changes were made on. It says which linters there are, and only the files that differ
from it are ever rewritten.
"""

import posixpath
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from upnotch import languages
from upnotch.core.text import quote, some
from upnotch.judge.linting import findings, hunks
from upnotch.judge.linting.findings import Result
from upnotch.judge.linting.workbench import Workbench, installed_version
from upnotch.languages.linting.project import LintedProject
from upnotch.languages.linting.tools import Linter
from upnotch.repo import trees
from upnotch.repo.git import ABSENT, LINK, SUBMODULE, Entry, EntryChange, Git

_QUOTED_LINES = 20


class _Report(NamedTuple):
    has_passed: bool
    # This says why upnotch has ended the linter, if it has.
    killed: str
    output: str
    by_file: dict[str, list[str]]


def changed_files(git: Git, start: str, tree: str) -> list[str]:
    """Return the plain files that the tree has added or edited."""
    changes = git.changes(start, tree)
    return [path for path, change in changes.items() if change.after.mode not in (ABSENT, LINK, SUBMODULE)]


class Linting:
    """The project's linters, at work on trees that were made from one start."""

    def __init__(self, workbench: Workbench, project: LintedProject, start: str) -> None:
        self._workbench = workbench
        self._git = workbench.git
        self._project = project
        self._start = start
        self._versions: dict[tuple[str, str, str], str | None] = {}

    def mended(self, tree: str, only_formatters: bool = False) -> str:
        """Return the tree with its changes formatted, and with the findings fixed that a tool can fix."""
        # A linter's fixes may need formatting, so the formatters, which have no `check`, come last.
        for linter in sorted(self._linters(tree), key=lambda linter: not linter.check):
            if linter.fix and not (only_formatters and linter.check) and self._version(linter) is not None:
                tree = self._fixed(linter, tree)
        return tree

    def results(self, tree: str, before: Callable[[], str]) -> list[Result]:
        """Return what became of each linter. `before` gives the tree whose findings are not this one's fault."""
        return [self._result(linter, tree, before) for linter in self._linters(tree)]

    def _linters(self, tree: str) -> list[Linter]:
        paths = changed_files(self._git, self._start, tree)
        return languages.linters(self._project, self._workbench.side.config, paths)

    def _version(self, linter: Linter) -> str | None:
        key = (linter.probe, linter.folder, linter.environment)
        if key not in self._versions:
            self._versions[key] = installed_version(self._workbench.side, linter)
        return self._versions[key]

    def _files(self, linter: Linter, tree: str) -> list[str]:
        """Return the linter's changed files, and an old one beside each new one, to show how the start does there."""
        files = list(filter(linter.covers, changed_files(self._git, self._start, tree)))
        old = self._project.files
        for path in [path for path in files if path not in old]:
            beside = [other for other in old if _kind(other) == _kind(path) and linter.covers(other)]
            # The longest name is seldom that of an empty file, such as `__init__.py`.
            files += sorted(beside, key=lambda other: (posixpath.basename(other)[0] != "_", len(other)))[-1:]
        return sorted(set(files))

    def _fixed(self, linter: Linter, tree: str) -> str:
        """Return the tree with the linter's fixes, as far as they concern what has changed since the start."""
        git, files = self._git, self._files(linter, tree)

        def edits_in(subject: str) -> dict[str, EntryChange]:
            return git.changes(subject, self._workbench.run(linter, linter.fix, subject, files).tree)

        changed = git.changes(self._start, tree)
        edits = {path: edit for path, edit in edits_in(tree).items() if path in changed}
        if linter.may_undo_gains:
            edits = {path: edit for path, edit in edits.items() if hunks.has_same_words(*map(self._text, edit))}
        old_edits = edits_in(self._start) if edits else {}
        whole = {path: edit.after for path, edit in edits.items() if path not in old_edits}
        if old_edits and not linter.is_enforced:
            # Settings alone do not show that a project uses a tool which would rewrite the project's own code.
            return trees.with_entries(git, tree, {path: whole[path] for path in whole.keys() & self._project.files})
        partial = {path: self._without_old(old_edits[path], edits[path]) for path in edits.keys() & old_edits.keys()}
        if partial:
            # Some edits may not work without others. A file is sound if the tool makes the same of it as before.
            again = edits_in(trees.with_entries(git, tree, partial))
            for path, entry in partial.items():
                if (again[path].after if path in again else entry) == edits[path].after:
                    whole[path] = entry
        return trees.with_entries(git, tree, whole)

    def _without_old(self, old_edit: EntryChange, edit: EntryChange) -> Entry:
        text = hunks.without_old_edits(*map(self._text, (*old_edit, *edit)))
        return self._git.write_text(text, edit.before.mode)

    def _text(self, entry: Entry) -> str:
        """Return a file's text, decoded so that every byte can be written back."""
        return "" if entry.mode == ABSENT else self._git.exact_text(entry)

    def _result(self, linter: Linter, tree: str, before: Callable[[], str]) -> Result:
        version = self._version(linter)
        if version is None:
            return Result(linter, "missing")
        files = self._files(linter, tree)
        now = self._report(linter, tree, files)
        if now.has_passed:
            is_other = version and linter.pinned and not f"{version}.".startswith(f"{linter.pinned}.")
            return Result(linter, "passed", f"({version}, where the project pins {linter.pinned})" if is_other else "")
        if now.killed:
            return Result(linter, "unchecked", f"{now.killed}.")
        earlier = self._report(linter, before(), files)
        if earlier.has_passed:
            return Result(
                linter, "failed", "has new findings.", _quoted(now.by_file.values()) or quote(now.output, _QUOTED_LINES)
            )
        worse = [path for path, lines in now.by_file.items() if len(lines) > len(earlier.by_file.get(path, ()))]
        more = f"has more findings in {some(worse)}" if worse else "names nothing new in the changed files"
        # A file with findings of its own may be one that the project does not hold to this linter.
        were_clean = [path for path in worse if path in self._project.files and path not in earlier.by_file]
        why = f"fails without the change too, and {more}."
        return Result(linter, "unchecked", why, _quoted(now.by_file[path] for path in were_clean))

    def _report(self, linter: Linter, tree: str, files: Sequence[str]) -> _Report:
        """Return what the linter says of a tree. A formatter passes if it rewrites nothing."""
        done, left = self._workbench.run(linter, linter.check or linter.fix, tree, files)
        rewritten = [f"{path}:1: {linter.name} would rewrite this file" for path in self._git.changes(tree, left)]
        output = "\n".join([done.output.replace(f"{self._workbench.side.path}/", "") or done.ending, *rewritten])
        return _Report(done.ok and not rewritten, done.killed, output, findings.by_file(output, files, linter.folder))


def _kind(path: str) -> tuple[str, str]:
    return posixpath.dirname(path), posixpath.splitext(path)[1]


def _quoted(files: Iterable[Sequence[str]]) -> str:
    """Quote the first of the findings, which are given file by file."""
    return quote("\n".join([line for lines in files for line in lines][:_QUOTED_LINES]), _QUOTED_LINES)
