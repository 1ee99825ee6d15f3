"""Adds up the stacks that a profiler has sampled, in any language, to the hottest functions and lines.

The result tells an agent where a change could pay. A stack lists the project's lines that were running, innermost
first. A file is *in scope* if the agent may edit it.
"""

import functools
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from importlib.util import decode_source
from typing import NamedTuple, TypeVar

from msgspec import Struct

from upnotch.core.text import clip, one_line
from upnotch.measure.sampled import Sampled

Key = TypeVar("Key")
# A path in the checkout, and a line in that file.
Place = tuple[str, int]

# A table shows at most this many rows.
_MOST_ROWS = 15
# A row needs at least this percentage of the time.
_LEAST_PCT = 0.5
_MOST_SOURCE_CHARACTERS = 100
# In ranking a function that can be edited, its total time counts too, divided by this. So a function that only calls
# others gets a row as well.
_TOTAL_TIME_DIVISOR = 10
# This name and first line stand in for the function of a line that the profiler has placed in none.
_TOP_LEVEL = ("<module>", 1)


class HotFunction(Struct):
    """One row of the table of functions. `line` is the one on which the function starts."""

    name: str
    path: str
    line: int
    # The time in its own lines, with the builtins and libraries that they call.
    self_pct: float
    # The same, with the time in the project's other functions that it calls.
    total_pct: float
    in_scope: bool


class HotLine(Struct):
    """One row of the table of lines."""

    path: str
    line: int
    function: str
    pct: float
    source: str
    in_scope: bool


class Hotspots(Struct):
    """Where the time goes. Every percentage is of the whole."""

    functions: list[HotFunction]
    lines: list[HotLine]
    # The time with no line of the project on the stack.
    elsewhere_pct: float
    # The time in lines that no experiment may edit.
    out_of_scope_pct: float


class _FunctionKey(NamedTuple):
    path: str
    name: str
    first_line: int


class _Shares:
    """The percentage of the time that each line and each function has taken."""

    def __init__(self, profiles: Sequence[Sampled]) -> None:
        self._functions = {place: function for profile in profiles for place, function in profile.functions.items()}
        self.by_line: defaultdict[Place, float] = defaultdict(float)
        self.self_by_function: defaultdict[_FunctionKey, float] = defaultdict(float)
        self.total_by_function: defaultdict[_FunctionKey, float] = defaultdict(float)
        self.elsewhere = 0.0
        for pct, stack in _stacks_with_pct(profiles):
            self._add(pct, stack)

    def function_at(self, place: Place) -> _FunctionKey:
        """Return the function that holds this line, as the profiler has named it, or else the file's top level."""
        path, _ = place
        name, first_line = self._functions.get(place, _TOP_LEVEL)
        return _FunctionKey(path, name, first_line)

    def _add(self, pct: float, stack: Sequence[Place]) -> None:
        if not stack:
            self.elsewhere += pct
            return
        innermost = stack[0]
        self.by_line[innermost] += pct
        self.self_by_function[self.function_at(innermost)] += pct
        # A recursive function is on the stack several times, and counts once.
        for function in {self.function_at(place) for place in stack}:
            self.total_by_function[function] += pct


def of(profiles: Sequence[Sampled], read: Callable[[str], bytes], is_editable: Callable[[str], bool]) -> Hotspots:
    """Return the hotspots of all these profiles together. `read` returns the content of a file in the checkout."""
    shares = _Shares(profiles)
    out_of_scope = sum(pct for (path, _), pct in shares.by_line.items() if not is_editable(path))
    return Hotspots(
        functions=_hot_functions(shares, is_editable),
        lines=_hot_lines(shares, read, is_editable),
        elsewhere_pct=_shown(shares.elsewhere),
        out_of_scope_pct=_shown(out_of_scope),
    )


def _stacks_with_pct(profiles: Sequence[Sampled]) -> Iterator[tuple[float, Sequence[Place]]]:
    """Yield each stack with its percentage of the whole. Each profile is one benchmark's, and all weigh the same."""
    totals = [(profile, sum(ns for ns, _ in profile.stacks)) for profile in profiles]
    with_samples = [(profile, total_ns) for profile, total_ns in totals if total_ns > 0]
    for profile, total_ns in with_samples:
        for ns, stack in profile.stacks:
            yield 100 * ns / total_ns / len(with_samples), stack


def _hot_functions(shares: _Shares, is_editable: Callable[[str], bool]) -> list[HotFunction]:
    """Return the functions that deserve a row, in the order of their own time."""
    weights = {}
    for function, total_pct in shares.total_by_function.items():
        weights[function] = shares.self_by_function[function]
        if is_editable(function.path):
            weights[function] += total_pct / _TOTAL_TIME_DIVISOR

    rows = []
    for function in sorted(_largest(weights), key=shares.self_by_function.__getitem__, reverse=True):
        self_pct = shares.self_by_function[function]
        total_pct = max(self_pct, shares.total_by_function[function])
        path, name, first_line = function
        rows.append(HotFunction(name, path, first_line, _shown(self_pct), _shown(total_pct), is_editable(path)))
    return rows


def _hot_lines(shares: _Shares, read: Callable[[str], bytes], is_editable: Callable[[str], bool]) -> list[HotLine]:
    """Return the lines that deserve a row, the hottest first, each with its source text."""
    lines_of = functools.cache(lambda path: _decoded_lines(read(path)))
    rows = []
    for place in _largest(shares.by_line):
        path, line = place
        # The slice is empty for a line that the file does not have.
        text = "".join(lines_of(path)[line - 1 : line])
        source = clip(one_line(text), _MOST_SOURCE_CHARACTERS)
        function = shares.function_at(place)
        rows.append(HotLine(path, line, function.name, _shown(shares.by_line[place]), source, is_editable(path)))
    return rows


def _decoded_lines(content: bytes) -> list[str]:
    """Return the lines of a file, read as UTF-8 unless it names its own encoding, or none if it is not text."""
    try:
        return decode_source(content).split("\n")
    except (SyntaxError, ValueError):
        return []


def _largest(shares: Mapping[Key, float]) -> list[Key]:
    """Return the keys whose shares deserve a row, the largest first."""
    ranked = sorted(shares, key=shares.__getitem__, reverse=True)
    return [key for key in ranked[:_MOST_ROWS] if shares[key] >= _LEAST_PCT]


def _shown(pct: float) -> float:
    """Round a percentage. It may be out of range where a profiler has taken off its own cost."""
    return round(min(100.0, max(0.0, pct)), 1)
