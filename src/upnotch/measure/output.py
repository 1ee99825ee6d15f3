"""Whether a command prints and writes the same on both sides: a timed command, or `oracle.command`."""

import re
from collections.abc import Callable, Iterable, Sequence
from itertools import zip_longest

from upnotch.core.errors import Refusal
from upnotch.core.text import count, quote, some
from upnotch.execution.child import Finished
from upnotch.execution.side import Side
from upnotch.measure import budget, contents, written
from upnotch.verdict import lines, timings
from upnotch.verdict.checks import Check, passed, unchecked
from upnotch.verdict.lines import Difference, Steady
from upnotch.verdict.tolerance import Tolerance

# One run's files by their names, and its standard output under `_STDOUT`.
Outputs = dict[str, bytes]

_STDOUT = ""
_CRASHED = re.compile(r"^Traceback \(most recent|panicked at|^panic: |^\s+at .*:\d+:\d+\)?$", re.MULTILINE)
_WRITES_OUTSIDE = re.compile(r"""(?:>|\s-o|\s--out[\w-]*)[ =]*["']?(/(?!dev/)[^\s"';|&]+)""")
# Runs of the baseline before a refusal. Where some lines vary, it takes more to rule out that others agree by chance.
_RECHECKS, _RECHECKS_IF_VARYING = 3, 6
_NOT_WRITTEN = Difference(0, "(a file)", "(no file)")


def crashed(done: Finished) -> bool:
    """As opposed to choosing an exit code, which is part of a command's answer."""
    gave_up = not done.stdout.strip() or _CRASHED.search(done.stderr[-20_000:])
    return bool(done.killed or not 0 <= done.code < 126 or (done.code and gave_up))


def _text(name: str, content: bytes) -> str:
    return content.decode() if name == _STDOUT else contents.text(content)


class OutputComparison:
    """Compares one command's runs on two sides, and learns meanwhile what varies by itself on the first."""

    def __init__(self, what: str, command: str, sides: Sequence[Side], with_files: bool = False) -> None:
        self._what, self._command, self._sides = what, command, sides
        self._tolerance = Tolerance(sides[0].config.oracle)
        self._watchers = {side: written.Watcher(side) for side in sides} if with_files else {}
        # The outputs that differ between runs of the baseline with one seed.
        self._varying: dict[str, Steady] = {}
        # The files that the baseline writes every time, once it is known to write others only sometimes.
        self._regular: set[str] | None = None
        # Scratch files of the baseline that the candidate does without.
        self._spared: set[str] = set()
        # The fields in which the command reports its own running time.
        self._timings: set[str] = set()

    def _lines(self, name: str, content: bytes) -> list[str]:
        return timings.blanked(_text(name, content), self._timings).split("\n")

    def read(self, side: Side, done: Finished) -> Outputs:
        """Call this after each run, before the next one on that side."""
        text = done.stdout.replace(str(side.tmp), "$TMPDIR").replace(str(side.path), ".")
        if done.truncated:
            text += f"\n(over 8 MB, with the checksum {done.stdout_digest})"
        files = self._watchers[side].collect() if self._watchers else {}
        return {_STDOUT: text.encode(errors="replace"), **files}

    def learn(self, runs: Sequence[Outputs], names: Iterable[str] | None = None) -> dict[str, Steady]:
        """Find what is steady in runs of the baseline with one seed. A file that some run lacks is left out."""
        regular = set(runs[0]).intersection(*runs)
        if any(run.keys() != regular for run in runs):
            self._regular = regular
        found = {
            name: Steady([self._lines(name, run[name]) for run in runs], self._tolerance)
            for name in (runs[0] if names is None else names)
            if name in regular
        }
        self._varying |= {name: steady for name, steady in found.items() if steady.varies}
        return found

    def check(self, done: dict[Side, Finished], again: Callable[[Side], Finished]) -> list[Check]:
        """Refuse a difference that repeats, in a line on which the baseline agrees with itself.

        `again` runs the command once more with the same seed.
        """
        parent, candidate = self._sides
        old, new = (self.read(side, done[side]) for side in self._sides)
        if done[parent].code != done[candidate].code:
            repeated = again(candidate)
            if repeated.code == done[candidate].code:
                ending = f"{done[candidate].ending}, and on the {parent.label} {done[parent].ending}"
                raise Refusal("output_mismatch", f"{self._what} {ending}.{quote(done[candidate].output, 6)}")
            new = self.read(candidate, repeated)
        suspects = [name for name in old if not self._agrees(name, old, new)]
        for name in new.keys() & suspects:
            before, after = _text(name, old[name]), _text(name, new[name])
            self._timings |= timings.fields(before, done[parent].seconds, after, done[candidate].seconds)
        if suspects:
            self._confirm(suspects, [old], [new], again)
        return self.checks(old)

    def _agrees(self, name: str, old: Outputs, new: Outputs) -> bool:
        """Whether the difference, if there is one, is known to be harmless without running anything again."""
        if name not in new:
            if self._is_temporary(name):
                self._spared.add(name)
                return True
            return self._regular is not None and name not in self._regular
        if old[name] == new[name]:
            return True
        expected, got = self._lines(name, old[name]), self._lines(name, new[name])
        if name in self._varying:
            return lines.lost(expected, got, self._tolerance) <= self._varying[name].most_lost
        return len(expected) == len(got) and all(map(self._tolerance.texts, expected, got))

    def _is_temporary(self, name: str) -> bool:
        """A file in $TMPDIR is only a step on the way, unless the command line itself puts something there."""
        return name.startswith(written.TMPDIR) and "TMPDIR" not in self._command

    def _confirm(
        self, suspects: list[str], olds: list[Outputs], news: list[Outputs], again: Callable[[Side], Finished]
    ) -> None:
        """The baseline runs before, between and after the candidate, so a clock that ticks shows in it too."""
        parent, candidate = self._sides
        is_long = self._sides[0].facts.seconds.get("measure", 0) > budget.LONG_SECONDS
        while True:
            olds.append(self.read(parent, again(parent)))
            steady = self.learn(olds, suspects)
            found = {name: first for name in steady if (first := self._repeated(name, steady[name], news))}
            if not found:
                return
            is_sure = is_long or not all(steady[name].varies for name in found)
            if len(olds) > (_RECHECKS if is_sure else _RECHECKS_IF_VARYING):
                raise Refusal("output_mismatch", self._explain(*min(found.items())))
            if len(olds) in (2, _RECHECKS + 1):
                news.append(self.read(candidate, again(candidate)))

    def _repeated(self, name: str, steady: Steady, runs: Sequence[Outputs]) -> Difference | None:
        """The first difference that all these runs of the candidate have."""
        first, *others = (
            steady.differences(self._lines(name, run[name])) if name in run else [_NOT_WRITTEN] for run in runs
        )
        expected = [{difference.expected for difference in other} for other in others]
        return next((found for found in first if all(found.expected in other for other in expected)), None)

    def _explain(self, name: str, difference: Difference) -> str:
        if difference == _NOT_WRITTEN:
            return f"{self._what} no longer writes {some([name])}."
        number, expected, got = difference
        column = next((i for i, (a, b) in enumerate(zip_longest(expected, got)) if a != b), 0)
        start = 0 if lines.NO_LINE in (expected, got) else max(0, column - 60)
        shown = quote(f"baseline:  {expected[start:][:160]}\ncandidate: {got[start:][:160]}")
        deed = "prints something else" if name == _STDOUT else f"writes something else to {some([name])}"
        return f"{self._what} {deed}, first in line {number + 1}:{shown}"

    def checks(self, old: Outputs) -> list[Check]:
        """What can be compared of this run of the baseline, by what is known so far. Its output comes first."""
        return [self._output_check(old[_STDOUT]), *self._files_check(old)]

    def _output_check(self, printed: bytes) -> Check:
        steady = self._varying.get(_STDOUT)
        if not printed.strip() or (steady and not steady.compared):
            return unchecked("output", f"{self._what} prints nothing that stays the same.")
        if steady:
            return passed("output", f"Compared {count(steady.compared, 'line')}. The others vary by themselves.")
        return passed("output")

    def _files_check(self, old: Outputs) -> list[Check]:
        compared, varying = [], []
        for name in sorted(old.keys() - {_STDOUT} - self._spared):
            steady = self._varying.get(name)
            is_regular = self._regular is None or name in self._regular
            # A file with a steady heading and little else has not been compared in any sense that counts.
            if is_regular and (not steady or 2 * steady.compared >= steady.length):
                compared.append(name)
            elif not (self._is_temporary(name) or name.endswith(".log")):
                varying.append(name)
        doubts = [f"{self._what} writes {some(varying)} differently each time."] if varying else []
        if outside := _WRITES_OUTSIDE.findall(self._command):
            doubts.append(f"Files outside the checkout and $TMPDIR, such as {some(outside)}, are not compared.")
        notes = [f"Compared: {some(compared)}."] if compared else []
        if self._watchers and (built := self._watchers[self._sides[0]].built):
            notes.append(f"Left out as build products: {some(sorted(built))}.")
        if doubts:
            return [unchecked("output_files", " ".join(doubts + notes))]
        return [passed("output_files", " ".join(notes))] if compared else []
