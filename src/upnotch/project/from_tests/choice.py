"""Chooses the uses that reach the most of the scope in a short file, and groups them into benchmarks."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence

from upnotch.project.from_tests import source
from upnotch.project.from_tests.uses import Use

# Benchmarks: of the most called functions, of any one function, and in all. The rest each hold several functions.
_POPULAR, _SINGLE, _MOST = 6, 16, 22
_FEWEST_CALLS, _MOST_CALLS = 4, 12
# For one benchmark. Only its first call may go past these, up to the longest.
_LINES, _SECONDS = 16, 0.001
_LONGEST_LINES, _LONGEST_SECONDS = 60, 0.1
_FILE_LINES, _FRAME_LINES = 400, 6


class _Chooser:
    def __init__(self, lengths: Mapping[Use, int]) -> None:
        self._lengths = lengths
        self._room = _FILE_LINES
        self._reached: set[int | str] = set()
        self.benchmarks: dict[str, list[Use]] = {}

    def _cost(self, use: Use) -> float:
        return 0.2 + self._lengths[use] / _LINES + use.seconds / _SECONDS

    def _fill(self, uses: Sequence[Use], fewest: int) -> list[Use]:
        """Those that add the most lines for their cost, and up to `fewest` those that do the most work."""
        chosen: list[Use] = []
        reached = set(self._reached)
        while len(chosen) < _MOST_CALLS:
            lines = min(_LINES, self._room) - sum(self._lengths[use] for use in chosen)
            seconds = max([_SECONDS, *(2 * use.seconds for use in chosen[:1])]) - sum(use.seconds for use in chosen)
            fitting = [u for u in uses if u not in chosen and self._lengths[u] <= lines and u.seconds <= seconds]
            if not (fitting := fitting or list(uses) * (not chosen)):
                break
            best = max(fitting, key=lambda use: (len(use.lines - reached) + use.work**0.5 / 1000) / self._cost(use))
            if best.lines <= reached and len(chosen) >= fewest:
                break
            chosen.append(best)
            reached |= best.lines
        return chosen

    def _gain(self, uses: Sequence[Use]) -> int:
        return len({line for use in uses for line in use.lines} - self._reached)

    def add(self, name: str, uses: Sequence[Use], fewest: int) -> None:
        chosen = self._fill(uses, fewest)
        self.benchmarks[source.numbered(f"test_{source.snake_case(name) or 'calls'}", self.benchmarks)] = chosen
        self._room -= _FRAME_LINES + sum(self._lengths[use] for use in chosen)
        self._reached.update(*(use.lines for use in chosen))

    def best(self, groups: Mapping[str, list[Use]], most: int) -> str | None:
        """The group that reaches the most new lines, while there is room."""
        name = max(groups, key=lambda name: self._gain(groups[name]), default=None)
        return name if name and self._gain(groups[name]) and len(self.benchmarks) < most and self._room > 0 else None


def _grouped(uses: Sequence[Use], key: Callable[[Use], str]) -> dict[str, list[Use]]:
    groups = defaultdict(list)
    for use in uses:
        groups[key(use)].append(use)
    return dict(groups)


def _title(name: str) -> str:
    return name.removesuffix(".__init__").removesuffix(".__new__")


def _owner(use: Use) -> str:
    """Its class, or else its module."""
    return use.name.rpartition(".")[0] or use.modules[0]


def choose(lengths: Mapping[Use, int], popular: Counter[str]) -> dict[str, list[Use]]:
    """`lengths` has the lines that each use takes in the file. The result is by the name of each test function."""
    uses = [use for use in lengths if lengths[use] <= _LONGEST_LINES and use.seconds <= _LONGEST_SECONDS]
    uses = [use for use in uses if not any("._" in f".{module}" for module in use.modules)] or uses
    functions = _grouped([use for use in uses if not use.is_getter] or uses, lambda use: use.name)
    chooser = _Chooser(lengths)
    for called in sorted(functions, key=lambda name: (-popular[name], name))[:_POPULAR]:
        chooser.add(_title(called), functions.pop(called), _FEWEST_CALLS)
    while name := chooser.best(functions, _SINGLE):
        chooser.add(_title(name), functions.pop(name), _FEWEST_CALLS)
    # A class's many small methods are one kind of use. Where the classes are many too, they share a benchmark.
    rest = [use for group in functions.values() for use in group]
    owners = _grouped(rest, _owner)
    while name := chooser.best(owners, _MOST - 2):
        chooser.add(f"{name} others", owners[name], 0)
    while chooser.best({"others": rest}, _MOST):
        chooser.add("others", rest, 0)
    return chooser.benchmarks
