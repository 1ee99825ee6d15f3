"""Refuses a winner whose gain comes from tests that check less, where the tests are in scope.

The tests run once more on the parent, which is the commit to beat, and on the candidate. That run is not timed, and
takes a *census*: the lines of the source that each test reaches, and the assertions that it passes. Neither may fall.
Where no language can take one, only the text of the test files is compared.
"""

import dataclasses
import difflib
from collections.abc import Collection

from upnotch import languages
from upnotch.core.errors import Refusal
from upnotch.core.text import clip, count, some
from upnotch.execution.errors import SideError
from upnotch.execution.side import Side, Sides
from upnotch.judge.checkouts import holding
from upnotch.judge.job import Job
from upnotch.languages import suites
from upnotch.measure.selection import fresh_seed
from upnotch.repo import trees
from upnotch.repo.revision import Revision
from upnotch.verdict import assertion_diff, census
from upnotch.verdict.census import Census, Line
from upnotch.verdict.checks import Check, only_before_keep, passed, unchecked

CHECK = "edited_tests"
_REASON = "tests_failed"
_QUOTED_CHARACTERS = 100
# This is the folder of a fourth checkout, beside the three that every verdict has.
_MIXED_FOLDER = "mixed"


def check(job: Job, sides: Sides, would_keep: bool) -> list[Check]:
    """Refuse the candidate or return its check. There is none for a candidate that leaves the tests alone."""
    if not suites.are_editable(sides.context):
        return []
    edit = _Edit(job, sides)
    if not edit.tests:
        return []
    return [edit.check() if would_keep else only_before_keep(CHECK)]


class _Edit:
    """One candidate's change to the tests, and perhaps to the source too."""

    def __init__(self, job: Job, sides: Sides) -> None:
        self._job = job
        self._sides = sides
        self._git = sides.context.source
        self._is_test = suites.file_test(sides.context)
        changed = self._git.changes(job.parent.tree, job.candidate.tree)
        self.tests = sorted(filter(self._is_test, changed))
        self._sources = changed.keys() - self.tests
        self._seed = fresh_seed()

    def check(self) -> Check:
        counted = None
        for line in self._commands():
            try:
                old = self._take(self._sides.parent, line)
            except SideError:
                continue
            if old.names or old.assertions:
                counted = self._compare(line, old)
                # The gate is run too only if it may have an edited test that the measured command leaves out.
                if self._has_run_all_edited(counted):
                    break
        uncounted = [path for path in self.tests if not counted or path not in counted.files]
        self._refuse_removed_assertions(uncounted)
        if not counted:
            return unchecked(CHECK, "What these tests run cannot be counted. Only their text was compared.")
        if code := [path for path in uncounted if path.endswith(languages.suffixes())]:
            return unchecked(CHECK, f"What {some(code)} asserts could not be counted. Only the text was compared.")
        return passed(CHECK, f"{count(counted.assertions, 'assertion')} and {count(len(counted.lines), 'line')}")

    def _commands(self) -> list[str]:
        """Return the commands that run the tests. The measured one is first, since a gain has to show there."""
        # Only a verdict on a command should pay for loading the readers of its output.
        from upnotch.measure import command

        context = self._sides.context
        is_measured = languages.kind_of(context.config).is_command and suites.are_measured(context)
        measured = command.line(self._sides.parent) if is_measured else ""
        gates = context.config.gates
        return list(dict.fromkeys(filter(None, (measured, gates.test or gates.quick_test))))

    def _has_run_all_edited(self, counted: Census) -> bool:
        with_tests = {name.partition("::")[0] for name in counted.names}
        return all(path in with_tests for path in self.tests)

    def _take(self, side: Side, line: str) -> Census:
        """Run the tests as a measurement would, and return the census of the first language that can take one."""
        side.transcript.step(f"counting what the tests of the {side.label} check")
        files = side.checkout.tracked()
        tests = set(filter(self._is_test, files))
        sources = [path for path in files if path not in tests]
        for language in languages.every():
            side.sweep()
            if taken := language.take_census(side, line, self._seed, tests, sources):
                return taken
        return Census()

    def _compare(self, line: str, old: Census) -> Census:
        """Return the candidate's census, unless it falls short in two runs of what the parent does in two."""
        parent, candidate = self._sides.parent, self._sides.candidate
        new = self._take(candidate, line)
        if census.lost_assertions(old, new) or self._lost_lines(old, new) or self._unasserted_gain(old, new, old):
            # Tests with random inputs or with threads differ from run to run.
            old_again, new_again = self._take(parent, line), self._take(candidate, line)
            owed, new = census.steady(old, old_again), census.either(new, new_again)
            if problem := census.lost_assertions(owed, new):
                raise Refusal(_REASON, f"The tests check less. {problem}")
            if lost := self._lost_through_tests(self._lost_lines(owed, new), line):
                raise Refusal(_REASON, f"The tests check less. They no longer reach {census.places(lost)}.")
            if problem := self._unasserted_gain(owed, new, census.either(old, old_again)):
                raise Refusal(_REASON, f"To run code is not to test it. {problem}")
        return new

    def _in_candidate(self, lines: Collection[Line]) -> set[Line]:
        """Return the parent's lines as the candidate numbers them, without those that it has changed or removed."""
        moved = {line for line in lines if line[0] not in self._sources}
        for path in self._sources & {path for path, _ in lines}:
            old, new = ([line.strip() for line in self._text(side, path).split("\n")] for side in self._sides[1:])
            for before, after, size in difflib.SequenceMatcher(None, old, new, autojunk=False).get_matching_blocks():
                moved |= {(path, after + step) for step in range(1, size + 1) if (path, before + step) in lines}
        return moved

    def _lost_lines(self, old: Census, new: Census) -> set[Line]:
        return self._in_candidate(old.lines) - new.lines

    def _lost_through_tests(self, lost: set[Line], line: str) -> set[Line]:
        """Leave out the lines that the parent's tests do not reach in the new source either, as behind a shortcut."""
        if not (lost and self._sources):
            return lost
        job, template = self._job, self._sides.baseline
        tree = trees.without_changes(self._git, job.parent.tree, job.candidate.tree, self._is_test)
        checkout = template.checkout.sibling(_MIXED_FOLDER)
        try:
            with holding(
                dataclasses.replace(template, checkout=checkout), Revision(job.candidate.commit, tree)
            ) as side:
                return lost & self._take(side, line).lines
        except SideError:
            return lost
        finally:
            checkout.remove()

    def _unasserted_gain(self, old: Census, new: Census, reached_before: Census) -> str:
        """Only a goal such as coverage gains by a test that runs code and asserts nothing."""
        config, survey = self._job.config, self._job.facts.survey
        if languages.nature_of(config, survey) == "time" or not suites.are_measured(self._sides.context):
            return ""
        new_lines = new.lines - self._in_candidate(reached_before.lines)
        if self._sources:
            # A test that was there before may reach other lines merely because the source has changed.
            new_lines = new_lines.difference(*(new.tests[name].lines for name in old.tests if name in new.tests))
        return census.unasserted_gain(old, new, new_lines)

    def _refuse_removed_assertions(self, paths: Collection[str]) -> None:
        code = [path for path in paths if path.endswith(languages.suffixes())]
        before, after = ([self._text(side, path) for path in code] for side in self._sides[1:])
        # With the source changed too, an assertion may have gone with the code that it was about.
        if not self._sources and (gone := assertion_diff.removed(before, after)):
            quoted = clip(gone, _QUOTED_CHARACTERS)
            raise Refusal(_REASON, f"The tests check less. `{quoted}` is gone, and nothing has taken its place.")

    @staticmethod
    def _text(side: Side, path: str) -> str:
        file = side.path / path
        return file.read_text(errors="replace") if file.is_file() else ""
