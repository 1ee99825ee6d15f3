"""Makes of some keeps what a maintainer would merge: formatted, past the linters, with tests and a changelog entry.

The result is a tree for each commit. The last of them is the one that is gated and measured, and exported.
"""

import bisect
from collections.abc import Sequence
from dataclasses import dataclass, field

from upnotch import languages
from upnotch.core.errors import Refusal
from upnotch.judge.linting import findings
from upnotch.judge.linting.findings import Result
from upnotch.judge.linting.linting import Linting, changed_files
from upnotch.judge.linting.workbench import Workbench
from upnotch.languages.linting.project import LintedProject
from upnotch.repo import trees
from upnotch.repo.git import Entry
from upnotch.runs.export import changelog, choice, messages, proposed_tests
from upnotch.runs.export.history import Keep
from upnotch.runs.export.judging import ExportJudge
from upnotch.runs.export.proposed_tests import Trial
from upnotch.runs.export.stack import Stack


@dataclass
class Finished:
    """The files of a branch, and what was added to its keeps."""

    # This has the tree after each keep, with the tests that came with the keeps so far.
    trees: list[str] = field(default_factory=list)
    # This is the last of them with the changelog's entry, if there is one.
    tree: str = ""
    # These are the paths of the added tests, by the iteration of their keep.
    tests: dict[int, list[str]] = field(default_factory=dict)
    # This counts the tests in those files that are new, where the test gate names its tests.
    new_test_count: int = 0
    changelog: str | None = None
    linters: list[Result] = field(default_factory=list)
    # Each of these says what was left out, and why.
    warnings: list[str] = field(default_factory=list)

    @property
    def test_files(self) -> list[str]:
        return list(dict.fromkeys(path for paths in self.tests.values() for path in paths))


def finish(stack: Stack, judge: ExportJudge, keeps: Sequence[Keep], allow_findings: bool) -> Finished:
    """Finish a branch with these keeps. Refuse it for findings that no tool can fix, unless those are allowed."""
    # The linters work in the parent's checkout, which leaves the candidate's to the tests.
    bench = Workbench(judge.sides.parent, judge.start.revision(stack.git, stack.tree(keeps)))
    project = LintedProject(stack.git, stack.bottom)
    with bench.opened():
        judge.sides.context.transcript.step("formatting, and the project's linters")
        finisher = _Finisher(stack, judge, project, Linting(bench, project, stack.bottom), keeps)
        if not allow_findings:
            finisher.refuse_findings()
        finisher.add_tests()
    finisher.take_out_tests_that_move_the_measure()
    with bench.opened():
        finisher.add_changelog_entry()
        finisher.run_linters()
    return finisher.finished


class _Finisher:
    def __init__(
        self, stack: Stack, judge: ExportJudge, project: LintedProject, linting: Linting, keeps: Sequence[Keep]
    ) -> None:
        self._git = stack.git
        self._bottom = stack.bottom
        self._judge = judge
        self._project = project
        self._linting = linting
        self._keeps = keeps
        self._formatted = [linting.mended(stack.tree(keeps[: index + 1])) for index in range(len(keeps))]
        self.finished = Finished(list(self._formatted), self._formatted[-1])

    def _results(self, tree: str, before: str) -> list[Result]:
        return self._linting.results(tree, lambda: before)

    def refuse_findings(self) -> None:
        """Refuse the keeps if a linter fails on them that passes without them, and name the first keep that fails."""

        def failures(tree: str) -> list[Result]:
            return [result for result in self._results(tree, self._bottom) if result.outcome == "failed"]

        formatted = self._formatted
        if failed := failures(formatted[-1]):
            culprit = self._keeps[bisect.bisect_left(formatted[:-1], True, key=lambda tree: bool(failures(tree)))]
            raise Refusal(
                "lint_failed",
                f"No branch was made: from {choice.named([culprit])} on, the project's own linters have findings that "
                f"no tool can fix.{findings.quoted(failed)}\n`--without {culprit.iteration}` leaves that keep out. "
                "`--allow-findings` makes the branch all the same, for you to mend.",
            )

    def add_tests(self) -> None:
        """Add each proposed test that passes to the commit of its keep."""
        trial = Trial(self._judge.sides, self._judge.start)
        for index, keep in enumerate(self._keeps):
            for path, text in keep.proposal.tests.items():
                if why := self._add_test(trial, index, path, text):
                    warning = f"The test that keep {keep.iteration} proposed in {path} is left out: {why}."
                    self.finished.warnings.append(warning)

    def take_out_tests_that_move_the_measure(self) -> None:
        """Keep the figure true. A test may be compiled into the benchmarks, or be a part of what is timed."""
        if self.finished.tests and self._judge.moves_measure(self._formatted[-1], self.finished.tree):
            warnings = [*self.finished.warnings, "The proposed tests are left out, as they change what is measured."]
            self.finished = Finished(list(self._formatted), self._formatted[-1], warnings=warnings)

    def _add_test(self, trial: Trial, index: int, path: str, text: str) -> str:
        """Add one test from the keep at `index` on, or say why it cannot be added."""
        finished, iteration = self.finished, self._keeps[index].iteration
        if why := proposed_tests.why_misplaced(self._judge.sides, self._judge.start, path):
            return why
        self._judge.sides.context.transcript.step(f"trying a test that keep {iteration} has proposed")
        present = LintedProject(self._git, finished.tree)
        path = proposed_tests.free_path(self._project, path, present, iteration)
        if any(path.startswith(f"{other}/") or other.startswith(f"{path}/") for other in present.files):
            return "a file or a folder is in its way"
        tree, entry = self._with_file(path, proposed_tests.appended(present.exact_text(path), text))
        if why := self._why_linters_object(tree) or trial.why_not(finished.tree, tree, path):
            return why
        finished.new_test_count += len(trial.passing(tree) - trial.passing(finished.tree))
        finished.trees[index:] = [trees.with_entries(self._git, each, {path: entry}) for each in finished.trees[index:]]
        finished.tree = tree
        finished.tests.setdefault(iteration, []).append(path)
        return ""

    def add_changelog_entry(self) -> None:
        finished, context = self.finished, self._judge.sides.context
        items = messages.changelog_items(self._git, context.config, context.facts, self._keeps)
        is_speed = languages.nature_of(context.config, context.facts.survey) == "time"
        changed = sorted({path for keep in self._keeps for path in changed_files(self._git, keep.old, keep.new)})
        entry = changelog.entry(self._git, self._judge.start.commit, items, changed, is_speed)
        if isinstance(entry, str):
            finished.warnings += [f"There is no changelog entry: {entry}"] if entry else []
        # A keep may have written an entry itself, where the changelog is in scope.
        elif entry.path not in changed:
            tree, _ = self._with_file(entry.path, entry.text)
            if why := self._why_linters_object(tree):
                finished.warnings.append(f"The entry for {entry.path} is left out: {why}.")
            else:
                finished.tree, finished.changelog = tree, entry.path

    def run_linters(self) -> None:
        """Note what the linters make of the finished branch."""
        of_keeps = {result.linter.key: result for result in self._results(self._formatted[-1], self._bottom)}
        for result in self._results(self.finished.tree, self._bottom):
            # A linter that the project's own tests do not pass, and that it is not seen to run, is only for the source.
            is_for_source = result.outcome == "unchecked" and not result.linter.is_enforced
            self.finished.linters.append(of_keeps.get(result.linter.key, result) if is_for_source else result)

    def _with_file(self, path: str, text: str) -> tuple[str, Entry]:
        """Return the branch's tree with this file in it, formatted, and the file's entry."""
        git, tree = self._git, self.finished.tree
        mode = git.files(tree)[path].mode if path in git.files(tree) else "100644"
        written = git.write_text(text, mode)
        entry = git.files(self._linting.mended(trees.with_entries(git, tree, {path: written})))[path]
        return trees.with_entries(git, tree, {path: entry}), entry

    def _why_linters_object(self, tree: str) -> str:
        objecting = [result.linter.name for result in self._results(tree, self.finished.tree) if result.quoted]
        return f"{objecting[0]} has findings in it" if objecting else ""
