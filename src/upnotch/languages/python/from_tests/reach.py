"""Knows the functions of the scope, and says which of the public ones a set of benchmarks never enters.

The scope is the code that experiments may edit. A place is a file and a line in it.
"""

import ast
import contextlib
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from upnotch.core.text import count, some

Place = tuple[str, int]

_MOST_NAMES_IN_NOTE = 8
_MOST_NAMES_IN_FILE = 60


class Function(NamedTuple):
    """A function or a method. Its lines include its decorators."""

    path: str
    # This is the name within the module, such as "Cart.total" or "create_app.<locals>.index".
    name: str
    first_line: int
    last_line: int
    statements: int

    @property
    def is_local(self) -> bool:
        return "<locals>" in self.name

    @property
    def is_public(self) -> bool:
        return not self.is_local and not any(part.startswith("_") for part in self.name.split("."))


class ScopeFunctions:
    """The functions in the Python files of one checkout's scope."""

    def __init__(self, checkout: Path, scope: Sequence[str]) -> None:
        self.all: list[Function] = []
        for path in scope:
            with contextlib.suppress(SyntaxError, ValueError, OSError, RecursionError):
                self.all += _functions_in(ast.parse((checkout / path).read_bytes()), path, prefix="")
        # A function comes before those inside it, so each line ends up with the innermost.
        self._by_place = {
            (function.path, line): function
            for function in self.all
            for line in range(function.first_line, function.last_line + 1)
        }

    def at(self, places: Iterable[Place]) -> set[Function]:
        return {self._by_place[place] for place in places if place in self._by_place}

    def missed(self, reached: set[Function]) -> list[Function]:
        """Return the public functions that are not among these, the largest first."""
        missed = [function for function in self.all if function.is_public and function not in reached]
        return sorted(missed, key=lambda function: -function.statements)

    def note_on_missed(self, reached: set[Function]) -> list[str]:
        """Return a note that names the public code which is not reached, if there is any."""
        missed = [function.name for function in self.missed(reached)]
        if not missed:
            return []
        public = sum(function.is_public for function in self.all)
        return [
            f"The benchmarks miss {len(missed)} of {count(public, 'public function')}, so a gain there would not "
            f"show: {some(missed, _MOST_NAMES_IN_NOTE)}. The file ends with a list. Add those that matter to you."
        ]

    def comment_on_missed(self, reached: set[Function]) -> str:
        """Return the last lines of a benchmark file, which list the public code that it does not reach."""
        missed = self.missed(reached)
        lines = [f"#   {ascii(function.path)[1:-1]}: {function.name}\n" for function in missed[:_MOST_NAMES_IN_FILE]]
        if len(missed) > len(lines):
            lines.append(f"#   and {len(missed) - len(lines)} smaller ones\n")
        heading = "\n\n# No benchmark enters these public functions. The largest come first.\n"
        return heading + "".join(lines) if lines else ""


def size(functions: Iterable[Function]) -> int:
    """Return how many statements the functions have in all."""
    return sum(function.statements for function in functions)


def _functions_in(parent: ast.AST, path: str, prefix: str) -> Iterator[Function]:
    for node in ast.iter_child_nodes(parent):
        if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef)):
            first_line = min(part.lineno for part in (node, *node.decorator_list))
            inner = list(_functions_in(node, path, f"{prefix}{node.name}.<locals>."))
            statements = sum(map(_does_something, ast.walk(node))) - 1 - size(inner)
            # A stub, such as an overload, has nothing to make faster.
            if statements:
                yield Function(path, prefix + node.name, first_line, node.end_lineno or first_line, statements)
            yield from inner
        elif isinstance(node, ast.ClassDef):
            yield from _functions_in(node, path, f"{prefix}{node.name}.")
        elif not isinstance(node, ast.expr):
            yield from _functions_in(node, path, prefix)


def _does_something(node: ast.AST) -> bool:
    """Whether the node is a statement, other than a docstring, `...`, `pass` or `raise`."""
    is_constant = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    return isinstance(node, ast.stmt) and not is_constant and not isinstance(node, (ast.Pass, ast.Raise))
