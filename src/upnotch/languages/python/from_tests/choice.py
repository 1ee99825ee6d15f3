"""Chooses the uses that reach the most of the scope in a short file, and groups them into benchmarks."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from upnotch.languages.python.from_tests import source
from upnotch.languages.python.from_tests.uses import Use, key
from upnotch.oracle.portable import schema


class _Budget(NamedTuple):
    """Of one benchmark. Its first call may go past the lines and seconds."""

    fewest: int
    most: int
    lines: int
    seconds: float


_ENTRY_POINT, _FUNCTION, _CLASS = _Budget(5, 12, 24, 0.006), _Budget(3, 8, 10, 0.001), _Budget(0, 10, 14, 0.001)
_REST, _REST_CALLS = _Budget(0, 72, 80, 0.006), 12
# Benchmarks: of the most called functions, of any one function, and with those of a class's other methods.
_POPULAR, _SINGLE, _GROUPED = 6, 14, 18
# Every benchmark weighs the same in the score, so beyond the first few, one has to reach some lines of its own.
_FEW, _WORTHWHILE_LINES = 8, 8
_LONGEST_LINES, _LONGEST_SECONDS = 60, 0.1
# The rest come on top.
_FILE_LINES, _FRAME_LINES = 220, 6


class _Chooser:
    def __init__(self, lengths: Mapping[Use, int]) -> None:
        self._lengths = lengths
        self._room = _FILE_LINES
        self._reached: set[int | str] = set()
        self.benchmarks: dict[str, list[Use]] = {}

    def fill(self, uses: Sequence[Use], budget: _Budget) -> list[Use]:
        """Those that add the most lines for their cost, and up to the fewest wanted, those that do the most work."""
        chosen: list[Use] = []
        lines, seconds = budget.lines, budget.seconds

        def worth(use: Use) -> float:
            cost = 1 / budget.most + self._lengths[use] / budget.lines + use.seconds / budget.seconds
            return (len(use.lines - self._reached) + use.work / 10**6) / cost

        while len(chosen) < budget.most:
            fitting = [u for u in uses if u not in chosen and self._lengths[u] <= lines and u.seconds <= seconds]
            if not (best := max(fitting if fitting or chosen else uses, key=worth, default=None)):
                break
            if best.lines <= self._reached and len(chosen) >= budget.fewest:
                break
            chosen.append(best)
            self._reached |= best.lines
            lines, seconds = lines - self._lengths[best], seconds - best.seconds
        return [use for use in chosen if not any(_repeats(other, use) for other in chosen)]

    def add(self, name: str, chosen: list[Use]) -> None:
        self.benchmarks[source.numbered(f"test_{source.snake_case(name) or 'calls'}", self.benchmarks)] = chosen
        self._room -= _FRAME_LINES + sum(self._lengths[use] for use in chosen)

    def best(self, groups: Mapping[str, list[Use]], most: int) -> str | None:
        """The group that reaches the most new lines, while there is room."""
        gains = Counter(
            {name: len({n for u in uses for n in u.lines} - self._reached) for name, uses in groups.items()}
        )
        least = 1 if len(self.benchmarks) < _FEW else _WORTHWHILE_LINES
        has_room = len(self.benchmarks) < most and self._room > 0
        return next((name for name, gain in gains.most_common(1) if gain >= least and has_room), None)


def _repeats(longer: Use, use: Use) -> bool:
    """Whether it times all that `use` does, and more."""
    begins = len(longer.steps) > len(use.steps) and key(longer.steps[: len(use.steps)]) == key(use.steps)
    return begins and not longer.set_up


def _grouped(uses: Sequence[Use], name: Callable[[Use], str]) -> dict[str, list[Use]]:
    groups = defaultdict(list)
    for use in uses:
        groups[name(use)].append(use)
    return dict(groups)


def _entry_points(functions: Mapping[str, list[Use]], tests: Mapping[str, int]) -> list[str]:
    """The functions that the most tests call, or that the most other functions do."""
    reach = [{line for use in uses for line in use.lines} for uses in functions.values()]

    def weight(name: str) -> float:
        callers = sum(functions[name][0].steps[-1]["entry"] in lines for lines in reach)
        # Every test may well read a field of its result. That does not make it an entry point.
        reads_a_field = all(use.set_up and 0 < use.work < _WORTHWHILE_LINES for use in functions[name])
        is_constant = not any(schema.arguments(use.steps[-1]) or use.steps[1:] for use in functions[name])
        return (tests.get(name, 0) + 3 * callers) / (100 if reads_a_field or is_constant else 1)

    ranked = sorted(functions, key=lambda name: (-weight(name), name))
    return [name for name in ranked[:_POPULAR] if weight(name) >= 1]


def _title(name: str) -> str:
    return name.removesuffix(".__init__").removesuffix(".__new__")


def choose(lengths: Mapping[Use, int], tests: Mapping[str, int]) -> dict[str, list[Use]]:
    """By the name of each benchmark. `lengths` has each use's lines in the file, and `tests` each function's tests."""
    uses = [use for use in lengths if lengths[use] <= _LONGEST_LINES and use.seconds <= _LONGEST_SECONDS]
    uses = [use for use in uses if not any("._" in f".{module}" for module in use.modules)] or uses
    functions = _grouped([use for use in uses if not use.is_trivial] or uses, lambda use: use.name)
    chooser = _Chooser(lengths)
    for called in _entry_points(functions, tests):
        chooser.add(_title(called), chooser.fill(functions.pop(called), _ENTRY_POINT))
    while name := chooser.best(functions, _SINGLE):
        chooser.add(_title(name), chooser.fill(functions.pop(name), _FUNCTION))
    rest = [use for group in functions.values() for use in group]
    classes = _grouped([use for use in rest if "." in use.name], lambda use: use.name.partition(".")[0])
    while name := chooser.best(classes, _GROUPED):
        chooser.add(f"{name} methods", chooser.fill(classes.pop(name), _CLASS))
    # With those of like cost together, a slow call cannot hide what happens to a quick one.
    others = sorted(chooser.fill(rest, _REST), key=lambda use: -use.seconds)
    parts = math.ceil(len(others) / _REST_CALLS)
    for part in range(parts):
        chooser.add("others", others[part * len(others) // parts : (part + 1) * len(others) // parts])
    return chooser.benchmarks
