"""Checks that a command prints and writes the same on both sides. It serves a timed command, and `oracle.command`.

The *sides* are two checkouts: one of trusted code, called the baseline here, and one of a candidate change. Much output
varies by itself, so a difference counts only in the *steady* lines, on which the baseline agrees with itself.

A `SteadyLines` holds those lines for one output, and `compared` counts them. A `Tolerance` lets the last digits of
floats differ. A `Check` tells the user what was compared, or why something could not be.
"""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import zip_longest

from upnotch.core.errors import Refusal
from upnotch.core.text import count, quote, quote_failure, some
from upnotch.execution.child import Finished
from upnotch.execution.side import Side
from upnotch.measure import budget, contents, written
from upnotch.verdict import lines, timings
from upnotch.verdict.checks import Check, passed, unchecked
from upnotch.verdict.lines import LineDifference, SteadyLines
from upnotch.verdict.tolerance import Tolerance

# The content of one run's files by their names, and its standard output under the name `_STDOUT`.
Outputs = dict[str, bytes]
# Runs the command once more on a side, with the same seed.
RunAgain = Callable[[Side], Finished]

_STDOUT = ""
# A runtime's report of a crash, such as a traceback, a panic, or the stack frame "    at main (app.js:3:7)".
_CRASH_REPORT = re.compile(r"^Traceback \(most recent|panicked at|^panic: |^\s+at .*:\d+:\d+\)?$", re.MULTILINE)
_CRASH_REPORT_CHARACTERS = 20_000
# From this exit code on, a shell reports a program that could not be run, or that a signal ended.
_FIRST_SHELL_CODE = 126
# An absolute path that a command line writes to, as in "> /srv/out.txt" or "--output=/srv/out.txt".
_WRITES_OUTSIDE = re.compile(r"""(?:>|\s-o|\s--out[\w-]*)[ =]*["']?(/(?!dev/)[^\s"';|&]+)""")
# The baseline runs again this many times before a refusal.
_RECHECKS = 3
# Where some lines vary, it takes this many runs to rule out that the others agree by chance.
_RECHECKS_IF_VARYING = 6
# The candidate runs again after these rechecks.
_CANDIDATE_AFTER_RECHECKS = (1, _RECHECKS)
_NOT_WRITTEN = LineDifference(0, "(a file)", "(no file)")
# A message shows this many characters of a line.
_SHOWN_CHARACTERS = 160
# They start this many characters before the first that differs.
_CHARACTERS_BEFORE = 60
_QUOTED_LINES = 6


def crashed(done: Finished) -> bool:
    """Whether the command broke down. An exit code that the command chooses is no crash, but part of its answer.

    An exit code other than 0 counts as chosen if the command has printed something, and has left no crash report.
    """
    if done.killed or not 0 <= done.code < _FIRST_SHELL_CODE:
        return True
    if done.code == 0:
        return False
    return not done.stdout.strip() or _CRASH_REPORT.search(done.stderr[-_CRASH_REPORT_CHARACTERS:]) is not None


class OutputComparison:
    """Compares one command's runs on two sides, and learns meanwhile what varies by itself on the first.

    The first side is called the baseline here, and the second the candidate. With only one side, it can only learn.
    `what` is the command's name at the start of a message.
    """

    def __init__(
        self,
        what: str,
        command: str,
        sides: Sequence[Side],
        with_files: bool = False,
        answer_in: Callable[[str], str] = str,
    ) -> None:
        """`answer_in` returns the part of the printed text that has to stay the same. By default that is all."""
        self._answer_in = answer_in
        self._what = what
        self._command = command
        self._sides = sides
        self._tolerance = Tolerance(sides[0].config.oracle)
        self._watchers = {side: written.FileWatcher(side) for side in sides} if with_files else {}
        # The outputs that differ between runs of the baseline with one seed.
        self._varying: dict[str, SteadyLines] = {}
        # The files that the baseline writes every time. It is None until a file is seen to be written only sometimes.
        self._always_written: set[str] | None = None
        # The baseline's temporary files that the candidate does without.
        self._spared: set[str] = set()
        # The fields in which the command reports its own running time.
        self._timing_fields: set[str] = set()

    def read(self, side: Side, done: Finished) -> Outputs:
        """Return what a run has printed and written. Call this after each run, before the next one on that side."""
        text = self._answer_in(done.stdout).replace(str(side.tmp), "$TMPDIR").replace(str(side.path), ".")
        # Not all of a very long output is kept, so its checksum stands in for the rest.
        if done.truncated:
            text += f"\n(over 8 MB, with the checksum {done.stdout_digest})"
        files = self._watchers[side].collect() if self._watchers else {}
        return {_STDOUT: text.encode(errors="replace"), **files}

    def learn(self, runs: Sequence[Outputs], names: Iterable[str] | None = None) -> dict[str, SteadyLines]:
        """Return the steady lines of each output in `names`, or of all, given `runs` of the baseline with one seed.

        A file that some run lacks is left out. What varies is remembered for later checks.
        """
        always_written = set(runs[0]).intersection(*runs)
        if any(run.keys() != always_written for run in runs):
            self._always_written = always_written
        steady_by_name = {
            name: SteadyLines([self._lines(name, run[name]) for run in runs], self._tolerance)
            for name in (runs[0] if names is None else names)
            if name in always_written
        }
        self._varying |= {name: steady for name, steady in steady_by_name.items() if steady.varies}
        return steady_by_name

    def departs(self, steady: Mapping[str, SteadyLines], run: Outputs) -> bool:
        """Whether a run differs in some line that `learn` has found steady."""
        return any(self._first_shared_difference(name, steady[name], [run]) for name in steady)

    def check(self, runs: dict[Side, Finished], again: RunAgain) -> list[Check]:
        """Compare one run of each side, refuse a difference that repeats, and return what could be compared."""
        baseline, candidate = self._sides
        old_run, new_run = runs[baseline], runs[candidate]
        old, new = self.read(baseline, old_run), self.read(candidate, new_run)
        if old_run.code != new_run.code:
            repeated = again(candidate)
            if repeated.code == new_run.code:
                ending = f"{new_run.ending}, and on the {baseline.label} {old_run.ending}"
                raise Refusal(
                    "output_mismatch", f"{self._what} {ending}.{quote_failure(new_run.output, _QUOTED_LINES)}"
                )
            new = self.read(candidate, repeated)
        self._spared.update(name for name in old if name not in new and self._is_temporary(name))
        suspects = [name for name in old if not self._agrees(name, old, new)]
        for name in suspects:
            if name in new:
                # A field such as `elapsed_ms: 412` that fits each run's true time is meant to change, so it is blanked.
                old_text, new_text = _text(name, old[name]), _text(name, new[name])
                self._timing_fields |= timings.fields(old_text, old_run.seconds, new_text, new_run.seconds)
        if suspects:
            self._refuse_if_repeated(suspects, old, new, again)
        return self.checks(old)

    def _lines(self, name: str, content: bytes) -> list[str]:
        """Return an output's lines, without the command's report of its own running time."""
        return timings.blanked(_text(name, content), self._timing_fields).split("\n")

    def _agrees(self, name: str, old: Outputs, new: Outputs) -> bool:
        """Whether the difference, if there is one, is known to be harmless without running anything again."""
        if name not in new:
            return self._is_temporary(name) or not self._is_always_written(name)
        if old[name] == new[name]:
            return True
        expected, got = self._lines(name, old[name]), self._lines(name, new[name])
        if name in self._varying:
            # The candidate may lack as many lines as one run of the baseline has lacked of another.
            return lines.count_lost(expected, got, self._tolerance) <= self._varying[name].most_lost
        return len(expected) == len(got) and all(map(self._tolerance.texts, expected, got))

    def _is_always_written(self, name: str) -> bool:
        return self._always_written is None or name in self._always_written

    def _is_temporary(self, name: str) -> bool:
        """Whether a file is no result of the command. That holds in $TMPDIR, unless the command names that folder."""
        return name.startswith(written.TMPDIR) and "TMPDIR" not in self._command

    def _refuse_if_repeated(self, suspects: list[str], old: Outputs, new: Outputs, again: RunAgain) -> None:
        """Run both sides again until the differences in these outputs are explained, or sure.

        The baseline runs before, between and after the candidate, so a clock that ticks shows in it too.
        """
        baseline, candidate = self._sides
        # A command that took long at the baseline is spared the further rechecks.
        is_long = baseline.facts.seconds.get("measure", 0) > budget.LONG_SECONDS
        old_runs, new_runs = [old], [new]
        while True:
            old_runs.append(self.read(baseline, again(baseline)))
            steady = self.learn(old_runs, suspects)
            differences = {}
            for name in steady:
                if difference := self._first_shared_difference(name, steady[name], new_runs):
                    differences[name] = difference
            if not differences:
                return
            rechecks = len(old_runs) - 1
            needs_more = not is_long and all(steady[name].varies for name in differences)
            if rechecks >= (_RECHECKS_IF_VARYING if needs_more else _RECHECKS):
                name = min(differences)
                raise Refusal("output_mismatch", _explain(self._what, name, differences[name]))
            if rechecks in _CANDIDATE_AFTER_RECHECKS:
                new_runs.append(self.read(candidate, again(candidate)))

    def _first_shared_difference(
        self, name: str, steady: SteadyLines, runs: Sequence[Outputs]
    ) -> LineDifference | None:
        """Return the first difference in this output that all these runs of the candidate have."""
        in_first_run, *in_other_runs = (
            steady.differences(self._lines(name, run[name])) if name in run else [_NOT_WRITTEN] for run in runs
        )
        missed_lines = [{difference.expected for difference in differences} for differences in in_other_runs]
        for difference in in_first_run:
            if all(difference.expected in missed for missed in missed_lines):
                return difference
        return None

    def checks(self, old: Outputs) -> list[Check]:
        """Return the checks that say what can be compared of `old`, a run of the baseline. That of stdout is first."""
        return [self._output_check(old[_STDOUT]), *self._files_check(old)]

    def _output_check(self, printed: bytes) -> Check:
        steady = self._varying.get(_STDOUT)
        if not printed.strip() or (steady and not steady.compared):
            return unchecked("output", f"{self._what} prints nothing that stays the same.")
        if steady:
            return passed("output", f"Compared {count(steady.compared, 'line')}. The others vary by themselves.")
        return passed("output")

    def _files_check(self, old: Outputs) -> list[Check]:
        """Return the check of the written files, or nothing where the command writes none that count."""
        compared, varying = [], []
        for name in sorted(old.keys() - {_STDOUT} - self._spared):
            if self._is_comparable(name):
                compared.append(name)
            elif not self._is_temporary(name) and not name.endswith(".log"):
                varying.append(name)
        doubts = [f"{self._what} writes {some(varying)} differently each time."] if varying else []
        if outside := _WRITES_OUTSIDE.findall(self._command):
            doubts.append(f"Files outside the checkout and $TMPDIR, such as {some(outside)}, are not compared.")
        notes = [f"Compared: {some(compared)}."] if compared else []
        built = self._watchers[self._sides[0]].built if self._watchers else set()
        if built:
            notes.append(f"Left out as build products: {some(sorted(built))}.")
        if doubts:
            return [unchecked("output_files", " ".join(doubts + notes))]
        return [passed("output_files", " ".join(notes))] if compared else []

    def _is_comparable(self, name: str) -> bool:
        """Whether a file is always written, and at least half steady. A steady heading and little else is too few."""
        steady = self._varying.get(name)
        return self._is_always_written(name) and (steady is None or 2 * steady.compared >= steady.length)


def _text(name: str, content: bytes) -> str:
    """Return an output as text. A file of a known format, such as an SQLite database, is turned into lines."""
    return content.decode() if name == _STDOUT else contents.text(content)


def _explain(what: str, name: str, difference: LineDifference) -> str:
    """Word the refusal for a difference in the output of this name."""
    if difference == _NOT_WRITTEN:
        return f"{what} no longer writes {some([name])}."
    number, expected, got = difference
    start = 0
    if expected != got and lines.NO_LINE not in (expected, got):
        first_change = next(column for column, (old, new) in enumerate(zip_longest(expected, got)) if old != new)
        start = max(0, first_change - _CHARACTERS_BEFORE)
    shown = slice(start, start + _SHOWN_CHARACTERS)
    both_lines = quote(f"baseline:  {expected[shown]}\ncandidate: {got[shown]}")
    action = "prints something else" if name == _STDOUT else f"writes something else to {some([name])}"
    return f"{what} {action}, first in line {number + 1}:{both_lines}"
