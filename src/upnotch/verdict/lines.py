"""Finds which lines of some output the baseline gives every time, and whether a candidate gives them too.

The baseline is the original code, and a candidate is a change that has to leave a command's output as it was.
Lines are matched by what they say and not by their number, since progress reports and parallel workers shift them.

A `Tolerance` says whether two lines differ only in the last digits of their floats.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from upnotch.verdict.tolerance import Tolerance

NO_LINE = "(no such line)"
# A duration or a rate, such as "12 ms", "3 seconds" or "40 it/s".
_DURATION = re.compile(r"(?i)\d ?(?:[nµum]?s|secs?|seconds?|min)\b|\w/s(?:ec)?\b")
# A number with all that clings to it, such as "-1.5e3" or "12ms", or else the digits inside a word.
_NUMBER = re.compile(r"-?\b\d[\w.]*|\d+")


class LineDifference(NamedTuple):
    """A place where the candidate's output departs from the baseline's."""

    # The line's number, counted from zero.
    line: int
    expected: str
    got: str


def count_lost(old: list[str], new: list[str], tolerance: Tolerance) -> int:
    """Return how many lines of `old` are nowhere in `new`."""
    return (Counter(old) - Counter(_rounded_like(old, new, tolerance))).total()


class SteadyLines:
    """What several runs of the baseline, all with one seed, have in common. Each run is given as its lines.

    A line is *steady* if every run has it equally often, and that does not look like luck.
    """

    def __init__(self, runs: Sequence[list[str]], tolerance: Tolerance) -> None:
        self._tolerance = tolerance
        self._first = first = runs[0]
        runs = [first, *(_rounded_like(first, run, tolerance) for run in runs[1:])]
        counts = [Counter(run) for run in runs]
        self.varies = any(run != first for run in runs)
        # The most lines of the first run that another has lacked.
        self.most_lost = max((counts[0] - in_run).total() for in_run in counts)
        self._most_lines = max(len(run) for run in runs)

        agreed = {line: times for line, times in counts[0].items() if all(in_run[line] == times for in_run in counts)}
        # A line is listed here once for each run that has it.
        varying = [line for in_run in counts for line in in_run if line not in agreed]
        # A candidate may add lines of these sorts, such as "step # of #", since the baseline varies in them too.
        self._varying_words = {_words(line) for line in varying}
        # Each steady line, and how often a run has it.
        self._steady = _without_chance_agreements(agreed, varying) if varying else agreed
        self._order = self._steady_lines_of(first)
        self._is_ordered = all(self._steady_lines_of(run) == self._order for run in runs)

    def _steady_lines_of(self, run: list[str]) -> list[str]:
        return [line for line in run if line in self._steady]

    @property
    def length(self) -> int:
        """The number of lines in the first run that are not empty."""
        return sum(1 for line in self._first if line.strip())

    @property
    def compared(self) -> int:
        """The number of lines that a candidate is held to, and that are not empty."""
        return sum(1 for line in self._order if line.strip())

    def differences(self, candidate: list[str]) -> list[LineDifference]:
        """Return the steady lines that the candidate lacks, or else its first line that is out of order or added."""
        new = _rounded_like(self._first, candidate, self._tolerance)
        return self._missing(new) or self._out_of_order(new) or self._added(new)

    def _missing(self, new: list[str]) -> list[LineDifference]:
        """Return the first place of each steady line that `new` has too seldom."""
        counts = Counter(new)
        missing = {line for line, times in self._steady.items() if counts[line] < times}
        differences = []
        for number, line in enumerate(self._first):
            if line not in missing:
                continue
            is_past_end = number >= len(new)
            if is_past_end or new[number] != line:
                missing.remove(line)
                differences.append(LineDifference(number, line, NO_LINE if is_past_end else new[number]))
        return differences

    def _out_of_order(self, new: list[str]) -> list[LineDifference]:
        """Return the first steady line that is out of its place, if the baseline always keeps one order."""
        if not self._is_ordered or _is_subsequence(self._order, new):
            return []
        steady = [(number, line) for number, line in enumerate(new) if line in self._steady]
        for expected, (number, line) in zip(self._order, steady, strict=False):
            if line != expected:
                return [LineDifference(number, expected, line)]
        return []

    def _added(self, new: list[str]) -> list[LineDifference]:
        """Return the first line of a new sort, if `new` is longer than any run of the baseline."""
        if len(new) <= self._most_lines:
            return []
        unmatched = Counter(self._first)
        for number, line in enumerate(new):
            unmatched[line] -= 1
            if unmatched[line] < 0 and _words(line) not in self._varying_words:
                return [LineDifference(number, NO_LINE, line)]
        return []


def _is_subsequence(wanted: Iterable[str], lines: Iterable[str]) -> bool:
    # Each search goes on from where the last one ended.
    remaining = iter(lines)
    return all(line in remaining for line in wanted)


def _without_chance_agreements(agreed: Mapping[str, int], varying: Iterable[str]) -> dict[str, int]:
    """Drop the empty lines, and those on which the runs may have agreed by luck.

    Luck is likely where at least half of the varying lines of one shape recur, since they then take only a few values.
    It is also likely for any duration, once one duration has been seen to vary.
    """
    in_all, recurring = Counter[str](), Counter[str]()
    durations_vary = False
    for line, runs in Counter(varying).items():
        shape = _shape(line)
        in_all[shape] += runs
        if runs > 1:
            recurring[shape] += runs
        if not durations_vary and _DURATION.search(line):
            durations_vary = True
    lucky_shapes = {shape for shape in in_all if 2 * recurring[shape] >= in_all[shape]}

    def may_be_luck(line: str) -> bool:
        if lucky_shapes and _shape(line) in lucky_shapes:
            return True
        return durations_vary and _DURATION.search(line) is not None

    return {line: times for line, times in agreed.items() if line.strip() and not may_be_luck(line)}


def _words(line: str) -> str:
    """Return the line with "#" for each number, and with single spaces."""
    return " ".join(_NUMBER.sub("#", line).split())


def _shape(line: str) -> str:
    """Return what lines of one sort share. A line with no words is known only by its numbers' lengths."""
    return _words(line) if any(letter.isalpha() for letter in line) else re.sub(r"\d", "0", line)


def _without_digits(line: str) -> str:
    return re.sub(r"\d+", "", line)


def _rounded_like(old: list[str], new: list[str], tolerance: Tolerance) -> list[str]:
    """Return `new`, with the text of `old` for each line that differs from it only within the tolerance."""
    in_place = zip(old, new, strict=False)
    rounded = [expected if tolerance.texts(expected, line) else line for expected, line in in_place]
    rounded += new[len(old) :]
    # Lines that have shifted are paired in their order, among those that read alike but for their digits.
    old_lines, new_lines = set(old), set(rounded)
    lost = defaultdict[str, list[str]](list)
    for line in reversed(old):
        if line not in new_lines:
            lost[_without_digits(line)].append(line)
    if not lost:
        return rounded
    for number, line in enumerate(rounded):
        if line not in old_lines and (alike := lost.get(_without_digits(line))):
            expected = alike.pop()
            if tolerance.texts(expected, line):
                rounded[number] = expected
    return rounded
