"""Compiles the project's modules so that a signal is handled on the line where it arrived.

CPython handles signals only at calls and backward jumps, so `found = x in long_list` would be charged to some later
line, often in another function. Each statement therefore gets a call that does nothing, as a checkpoint. A twin of that
call follows at once, on a line number past TWIN: what is sampled there is the cost of a checkpoint, to be taken off.
"""

from __future__ import annotations

import ast
import re
from importlib.machinery import SourceFileLoader
from types import CodeType
from typing import Any, Callable

TWIN = 1_000_000
# These read a function's bytecode, and would refuse a checkpoint.
_COMPILERS = re.compile(rb"^\s*(?:from|import) +numba\b", re.MULTILINE)
_STATEMENTS = (ast.Assign, ast.AugAssign, ast.AnnAssign, ast.Expr, ast.Delete, ast.Assert)
_INSTANT = (ast.Constant, ast.Name, type(None))


def _on_line(line: int, node: Any) -> Any:
    for part in ast.walk(node):
        vars(part).update(lineno=line, end_lineno=line, col_offset=0, end_col_offset=0)
    return node


def _calls(line: int) -> list[ast.expr]:
    # With no name to look up, so that the code still works wherever it is sent.
    return [
        _on_line(number, ast.Call(ast.Attribute(ast.Constant(""), "isspace", ast.Load()), [], []))
        for number in (line, TWIN + line)
    ]


def _statements(line: int) -> list[ast.stmt]:
    return [ast.copy_location(ast.Expr(call), call) for call in _calls(line)]


def _checked(value: Any) -> Any:
    if isinstance(value, _INSTANT):
        return value
    together = _on_line(value.lineno, ast.Tuple([], ast.Load()))
    first = _on_line(value.lineno, ast.Subscript(together, ast.Constant(0), ast.Load()))
    together.elts = [value, *_calls(value.lineno)]
    return first


class _Inserter(ast.NodeTransformer):
    def visit(self, node: Any) -> Any:
        node = self.generic_visit(node)
        if isinstance(node, ast.Return):
            node.value = _checked(node.value)
        elif isinstance(node, (ast.If, ast.While)):
            node.test = _checked(node.test)
        elif isinstance(node, ast.Lambda):
            node.body = _checked(node.body)
        elif isinstance(node, ast.For):
            node.body[:0] = _statements(node.lineno)
        elif isinstance(node, _STATEMENTS) and not (isinstance(node, ast.Expr) and isinstance(node.value, _INSTANT)):
            return [node, *_statements(node.lineno)]
        return node


def compiled(path: str) -> CodeType:
    with open(path, "rb") as file:
        source = file.read()
    tree = ast.parse(source, path)
    return compile(tree if _COMPILERS.search(source) else _Inserter().visit(tree), path, "exec", dont_inherit=True)


def install(is_wanted: Callable[[str], object]) -> None:
    """From now on, for the files that are wanted. Their bytecode is neither read nor written."""
    usual = SourceFileLoader.get_code

    def get_code(loader: SourceFileLoader, fullname: str) -> CodeType | None:
        return compiled(loader.path) if is_wanted(loader.path) else usual(loader, fullname)

    SourceFileLoader.get_code = get_code  # type: ignore[method-assign, assignment]
