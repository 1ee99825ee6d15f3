"""Tries the tests that an agent has proposed. One is added only if the test gate runs it, and it passes."""

import posixpath
import re

from upnotch import languages
from upnotch.core.errors import Refusal
from upnotch.core.text import some
from upnotch.execution.side import Sides
from upnotch.judge.checkouts import holding
from upnotch.judge.gates import checks as gates
from upnotch.judge.gates import suite
from upnotch.languages.linting.project import LintedProject
from upnotch.languages.outcome import Outcome, Request
from upnotch.repo import trees
from upnotch.repo.patterns import Patterns
from upnotch.runs.export.start import Start


def why_misplaced(sides: Sides, start: Start, path: str) -> str:
    """Say why no proposed test may have this path. The text is empty if one may."""
    config, facts, paths = sides.context.config, sides.context.facts, sides.context.paths()
    if "test" not in facts.suites:
        return "there is no test gate to run it"
    is_test = path in Patterns(languages.test_patterns()) or path in config.gates.test.split()
    is_hidden = any(part.startswith(".") for part in path.split("/"))
    if not (is_test and path.endswith(languages.suffixes())) or is_hidden or paths.locked(path):
        return "that is no place for a test"
    is_measured = path in f"{config.measure.command} {config.holdout.command}" or paths.withheld(path)
    return "that file is a part of the measure" if is_measured or path in start.laid_over else ""


def free_path(project: LintedProject, path: str, taken: LintedProject, iteration: int) -> str:
    """Return the path, with the keep's number in it if another keep's new file has that name already."""
    if path in project.files or path not in taken.files:
        return path
    folder, name = posixpath.split(path)
    return posixpath.join(folder, re.sub(r"(_test|_spec)?\.", rf"_{iteration}\g<0>", name, count=1))


def appended(existing: str, test: str) -> str:
    """Return the text of a test file with the proposed text at its end, and with the file's own line ends."""
    newline = "\r\n" if "\r\n" in existing else "\n"
    test = test.replace("\r\n", "\n").strip("\n") + "\n"
    # An agent may have copied the whole file, and added to that.
    if test.startswith(existing.replace("\r\n", "\n").strip("\n")):
        return test.replace("\n", newline)
    # The file shows whether one blank line or two stand between its tests.
    gap = "\n\n\n" if newline * 3 in existing else "\n\n"
    return existing.rstrip("\r\n") + (gap + test).replace("\n", newline)


class Trial:
    """Runs the gates on trees that differ by one proposed test."""

    def __init__(self, sides: Sides, start: Start) -> None:
        self._sides = sides
        self._start = start
        self._outcomes: dict[str, Outcome] = {}

    def why_not(self, without: str, tree: str, path: str) -> str:
        """Say why the test at `path`, which makes `tree` of `without`, cannot be added. It is empty if it can."""
        try:
            before, after = self._run(without), self._run(tree)
            if broken := after.failed - before.failed:
                return f"{some(sorted(broken))} fails"
            if after.is_red or after.did_not_build:
                return "the test gate fails with it"
            if lost := before.passed - after.passed:
                return f"{some(sorted(lost))} does not pass with it"
            is_run = bool(after.passed - before.passed) if before.passed else self._is_read(tree, path)
        except Refusal as refusal:
            return f"a gate fails with it ({refusal.reason})"
        return "" if is_run else "the test gate does not run it"

    def passing(self, tree: str) -> set[str]:
        """Return the names of the tests that pass on a tree which `why_not` has tried."""
        return self._run(tree).passed

    def _is_read(self, tree: str, path: str) -> bool:
        """For a gate that does not name its tests: whether it fails once the file is no code any more."""
        try:
            return not self._run(trees.with_texts(self._sides.context.source, tree, {path: ") not code (\n"})).done.ok
        except Refusal:
            return True

    def _run(self, tree: str) -> Outcome:
        if tree not in self._outcomes:
            context, side = self._sides.context, self._sides.candidate
            with holding(side, self._start.revision(context.source, tree)):
                for step, reason in gates.STATIC_GATES.items():
                    if (command := getattr(context.config.gates, step)) and not side.shell(step, command).ok:
                        raise Refusal(reason, "")
                self._outcomes[tree] = suite.run_to_end(side, "test", Request(context.facts.suites["test"].seeds))
        return self._outcomes[tree]
