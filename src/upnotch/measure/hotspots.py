"""Adds sampled stacks up to the hot functions and lines."""

import ast
import contextlib
import functools
from collections import defaultdict
from collections.abc import Callable, Sequence
from importlib.util import decode_source
from typing import TypeVar

from msgspec import Struct

from upnotch.core.text import clip, one_line
from upnotch.measure.sampled import Sampled

Key = TypeVar("Key")
_SHOWN, _LEAST_PCT = 15, 0.5


class Function(Struct):
    name: str
    path: str
    line: int
    # In its own lines, with the builtins and libraries that they call; and with the project's functions too.
    self_pct: float
    total_pct: float
    in_scope: bool


class Line(Struct):
    path: str
    line: int
    function: str
    pct: float
    source: str
    in_scope: bool


class Hotspots(Struct):
    functions: list[Function]
    lines: list[Line]
    # The time with no line of the project on the stack, and the time in lines that no experiment may edit.
    elsewhere_pct: float
    out_of_scope_pct: float


class _Source:
    def __init__(self, content: bytes) -> None:
        self._lines: list[str] = []
        # Outer ones first: the first line, the last line and the name.
        self._functions: list[tuple[int, int, str]] = []
        # The project's Python may be newer than upnotch's, and its lines are worth showing all the same.
        with contextlib.suppress(SyntaxError, ValueError, RecursionError, MemoryError):
            self._lines = decode_source(content).split("\n")
            self._find(ast.parse(content), "")

    def _find(self, parent: ast.AST, prefix: str) -> None:
        for node in ast.iter_child_nodes(parent):
            if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
                self._functions.append((node.lineno, node.end_lineno or node.lineno, prefix + node.name))
            if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
                self._find(node, f"{prefix}{node.name}.")
            elif not isinstance(node, ast.expr):
                self._find(node, prefix)

    def function(self, line: int) -> tuple[str, int]:
        around = ((name, first) for first, last, name in reversed(self._functions) if first <= line <= last)
        return next(around, ("<module>", 1))

    def text(self, line: int) -> str:
        return clip(one_line("".join(self._lines[line - 1 : line])), 100)


def _largest(shares: dict[Key, float]) -> list[Key]:
    return [key for key in sorted(shares, key=lambda key: -shares[key])[:_SHOWN] if shares[key] >= _LEAST_PCT]


def of(sampled: Sequence[Sampled], read: Callable[[str], bytes], is_editable: Callable[[str], bool]) -> Hotspots:
    """Each benchmark weighs the same, as in the score."""
    source = functools.cache(lambda path: _Source(read(path)))
    named = {place: function for one in sampled for place, function in one.functions.items()}
    function = functools.cache(lambda path, line: (path, *(named.get((path, line)) or source(path).function(line))))
    lines = defaultdict[tuple[str, int], float](float)
    own, total = (defaultdict[tuple[str, str, int], float](float) for _ in range(2))
    elsewhere = 0.0
    wholes = [(one, whole) for one in sampled if (whole := sum(ns for ns, _ in one.stacks)) > 0]
    for one, whole in wholes:
        for ns, stack in one.stacks:
            pct = 100 * ns / whole / len(wholes)
            if not stack:
                elsewhere += pct
                continue
            lines[stack[0]] += pct
            own[function(*stack[0])] += pct
            for caller in {function(*frame) for frame in stack}:
                total[caller] += pct

    def shown(pct: float) -> float:
        return round(min(100.0, max(0.0, pct)), 1)

    # One that only passes its time on to others is worth a row too, if it can be edited.
    weight = {key: own[key] + (total[key] / 10 if is_editable(key[0]) else 0) for key in total}
    return Hotspots(
        [
            Function(name, path, line, shown(own[key]), shown(max(own[key], total[key])), is_editable(path))
            for key in sorted(_largest(weight), key=lambda key: -own[key])
            for path, name, line in [key]
        ],
        [
            Line(path, n, function(path, n)[1], shown(lines[path, n]), source(path).text(n), is_editable(path))
            for path, n in _largest(lines)
        ],
        shown(elsewhere),
        shown(sum(pct for (path, _), pct in lines.items() if not is_editable(path))),
    )
