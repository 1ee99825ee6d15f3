"""Which lines of some output the baseline gives every time, and whether a candidate gives them too.

Lines are matched by what they say and not by their number, since progress reports and parallel workers shift them.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from upnotch.verdict.tolerance import Tolerance

NO_LINE = "(no such line)"
_DURATION = re.compile(r"(?i)\d ?(?:[nµum]?s|secs?|seconds?|min)\b|\w/s(?:ec)?\b")


class Difference(NamedTuple):
    # Counted from zero.
    line: int
    expected: str
    got: str


def _words(line: str) -> str:
    """The line without its numbers."""
    return " ".join(re.sub(r"-?\b\d[\w.]*|\d+", "#", line).split())


def _shape(line: str) -> str:
    """What lines of one sort share. One that has no words is known only by how long its numbers are."""
    return _words(line) if any(letter.isalpha() for letter in line) else re.sub(r"\d", "0", line)


def _rounded_like(old: list[str], new: list[str], tolerance: Tolerance) -> list[str]:
    """Return `new`, with the text of `old` for each line that differs from it only within the tolerance."""
    found = [a if tolerance.texts(a, b) else b for a, b in zip(old, new, strict=False)] + new[len(old) :]
    # Lines that have shifted are paired in their order, among those that read alike but for their numbers.
    known, given = set(old), set(found)
    lost = defaultdict[str, list[str]](list)
    for line in reversed(old):
        if line not in given:
            lost[re.sub(r"\d+", "", line)].append(line)
    for number, line in enumerate(found):
        if lost and line not in known and (alike := lost.get(re.sub(r"\d+", "", line))):
            expected = alike.pop()
            found[number] = expected if tolerance.texts(expected, line) else line
    return found


def lost(old: list[str], new: list[str], tolerance: Tolerance) -> int:
    """How many lines of `old` are nowhere in `new`."""
    return (Counter(old) - Counter(_rounded_like(old, new, tolerance))).total()


class Steady:
    """What several runs of the baseline, all with one seed, have in common."""

    def __init__(self, runs: Sequence[list[str]], tolerance: Tolerance) -> None:
        self._tolerance, self._first = tolerance, runs[0]
        runs = [runs[0], *(_rounded_like(runs[0], run, tolerance) for run in runs[1:])]
        counts = [Counter(run) for run in runs]
        self.varies = any(run != runs[0] for run in runs)
        self._longest = max(map(len, runs))
        self._counts = {line: n for line, n in counts[0].items() if all(other[line] == n for other in counts)}
        varying = [line for count in counts for line in count if line not in self._counts]
        self._varying_words = set(map(_words, varying))
        # The most lines of the first run that another has lacked.
        self.most_lost = max((counts[0] - other).total() for other in counts)
        if varying:
            self._drop_chance_agreements(varying)
        self._order = [line for line in runs[0] if line in self._counts]
        self._is_ordered = all([line for line in run if line in self._counts] == self._order for run in runs)

    def _drop_chance_agreements(self, varying: Iterable[str]) -> None:
        """Where lines of one shape take only a few values, such as rounded times, the others may agree by luck."""
        in_all, repeated = Counter[str](), Counter[str]()
        has_times = False
        for line, runs in Counter(varying).items():
            in_all[_shape(line)] += runs
            repeated[_shape(line)] += runs if runs > 1 else 0
            has_times = has_times or bool(_DURATION.search(line))
        lucky = {shape for shape in in_all if 2 * repeated[shape] >= in_all[shape]}
        self._counts = {
            line: number
            for line, number in self._counts.items()
            if line.strip() and not (lucky and _shape(line) in lucky) and not (has_times and _DURATION.search(line))
        }

    @property
    def length(self) -> int:
        """The number of lines in the first run, less empty ones."""
        return sum(1 for line in self._first if line.strip())

    @property
    def compared(self) -> int:
        """The number of lines that a candidate is held to, less empty ones."""
        return sum(1 for line in self._order if line.strip())

    def differences(self, given: list[str]) -> list[Difference]:
        """The first place of each steady line that is missing; or else of a line that is out of order, or added."""
        old, new = self._first, _rounded_like(self._first, given, self._tolerance)
        counts = Counter(new)
        missing = {line for line, number in self._counts.items() if counts[line] < number}
        found = []
        for number, line in enumerate(old):
            if line in missing and new[number : number + 1] != [line]:
                missing.remove(line)
                found.append(Difference(number, line, new[number] if number < len(new) else NO_LINE))
        return found or self._out_of_order(new) or self._added(new)

    def _out_of_order(self, new: list[str]) -> list[Difference]:
        rest = iter(new)
        if not self._is_ordered or all(line in rest for line in self._order):
            return []
        given = [(number, line) for number, line in enumerate(new) if line in self._counts]
        pairs = zip(self._order, given, strict=False)
        return [next(Difference(number, expected, line) for expected, (number, line) in pairs if line != expected)]

    def _added(self, new: list[str]) -> list[Difference]:
        if len(new) <= self._longest:
            return []
        left = Counter(self._first)
        for number, line in enumerate(new):
            left[line] -= 1
            if left[line] < 0 and _words(line) not in self._varying_words:
                return [Difference(number, NO_LINE, line)]
        return []
