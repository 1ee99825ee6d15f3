"""Finds the function that each line of a Python file belongs to, for a profile.

The profiler reports only lines, and users read a profile by function. `Stacks` has its samples: each is a number of
nanoseconds, with the path and number of each of the project's lines that was running.
"""

import ast
import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from upnotch.measure.worker import Stacks

_FUNCTION_NODES = (ast.FunctionDef, ast.AsyncFunctionDef)


class _Span(NamedTuple):
    """The lines of one function. Its name includes the classes and functions around it, as in `Cart.total`."""

    name: str
    first_line: int
    last_line: int


class FunctionFinder:
    """Looks up lines in the files of one checkout, and parses each file once."""

    def __init__(self, checkout: Path) -> None:
        self._checkout = checkout
        self._spans_by_path: dict[str, list[_Span]] = {}

    def functions_in(self, stacks: Stacks) -> dict[tuple[str, int], tuple[str, int]]:
        """Map each path and line in the stacks to the name and first line of its function, where it is in one."""
        functions = {}
        for path, line in {place for _, stack in stacks for place in stack}:
            if span := self._innermost_function(path, line):
                functions[path, line] = (span.name, span.first_line)
        return functions

    def _innermost_function(self, path: str, line: int) -> _Span | None:
        if path not in self._spans_by_path:
            self._spans_by_path[path] = self._read_spans(path)
        # A nested function comes after the function around it, so the last match is the innermost.
        for span in reversed(self._spans_by_path[path]):
            if span.first_line <= line <= span.last_line:
                return span
        return None

    def _read_spans(self, path: str) -> list[_Span]:
        # The paths come from the project's process, so only the checkout's own files are read.
        file = (self._checkout / path).resolve()
        if file.is_relative_to(self._checkout) and file.is_file():
            # The project's Python may be newer than upnotch's, and its profile is worth showing all the same.
            with contextlib.suppress(SyntaxError, ValueError, RecursionError, MemoryError):
                return list(_spans_in(ast.parse(file.read_bytes()), prefix=""))
        return []


def _spans_in(parent: ast.AST, prefix: str) -> Iterator[_Span]:
    """Yield every function below a node. A function comes before those that are nested in it."""
    for node in ast.iter_child_nodes(parent):
        if isinstance(node, _FUNCTION_NODES):
            yield _Span(prefix + node.name, node.lineno, node.end_lineno or node.lineno)
        if isinstance(node, (*_FUNCTION_NODES, ast.ClassDef)):
            yield from _spans_in(node, f"{prefix}{node.name}.")
        elif not isinstance(node, ast.expr):
            yield from _spans_in(node, prefix)
