"""Compiles the project's modules so that the profiler's signal is handled on the line where it arrived.

CPython handles signals only at calls and backward jumps, so `found = x in long_list` would be charged to some later
line, often in another function. Each statement therefore gets a call that does nothing, as a checkpoint. A twin of that
call follows at once, with TWIN_OFFSET added to its line number. What is sampled in the twin is the cost of a
checkpoint, and the profiler takes that off.
"""

from __future__ import annotations

import ast
import re
from importlib.machinery import SourceFileLoader
from types import CodeType
from typing import Any, Callable

# This has to be more than the number of lines in any file.
TWIN_OFFSET = 1_000_000
# It matches `import numba` or `from numba`. numba reads a function's bytecode, and would refuse a checkpoint.
_IMPORTS_NUMBA = re.compile(rb"^\s*(?:from|import) +numba\b", re.MULTILINE)
# A checkpoint can simply follow these statements.
_SIMPLE_STATEMENTS = (ast.Assign, ast.AugAssign, ast.AnnAssign, ast.Expr, ast.Delete, ast.Assert)
# These take no time, and need no checkpoint. None is the value of a bare `return`.
_INSTANT_EXPRESSIONS = (ast.Constant, ast.Name, type(None))


def _on_line(line: int, node: Any) -> Any:
    """Place a node, and all that is in it, on this line. Return the node."""
    for part in ast.walk(node):
        vars(part).update(lineno=line, end_lineno=line, col_offset=0, end_col_offset=0)
    return node


def _empty_call(line: int) -> Any:
    """Return the expression `"".isspace()`. It looks up no name, so the code still works wherever it is sent."""
    method = ast.Attribute(ast.Constant(""), "isspace", ast.Load())
    return _on_line(line, ast.Call(method, [], []))


def _checkpoint_calls(line: int) -> list[ast.expr]:
    """Return a checkpoint for this line, and its twin."""
    return [_empty_call(line), _empty_call(TWIN_OFFSET + line)]


def _checkpoint_statements(line: int) -> list[ast.stmt]:
    return [ast.copy_location(ast.Expr(call), call) for call in _checkpoint_calls(line)]


def _with_checkpoint(value: Any) -> Any:
    """Return the expression `(value, checkpoint, twin)[0]`, for a place where no statement can follow."""
    if isinstance(value, _INSTANT_EXPRESSIONS):
        return value
    triple = ast.Tuple([], ast.Load())
    first_item = _on_line(value.lineno, ast.Subscript(triple, ast.Constant(0), ast.Load()))
    # The items go in last, so that they keep their own lines.
    triple.elts = [value, *_checkpoint_calls(value.lineno)]
    return first_item


def _needs_checkpoint_after(node: Any) -> bool:
    """Whether this is a simple statement that takes time. A docstring, for one, does not."""
    if isinstance(node, ast.Expr) and isinstance(node.value, _INSTANT_EXPRESSIONS):
        return False
    return isinstance(node, _SIMPLE_STATEMENTS)


class _CheckpointInserter(ast.NodeTransformer):
    """Adds checkpoints throughout a syntax tree."""

    def visit(self, node: Any) -> Any:
        node = self.generic_visit(node)
        if isinstance(node, ast.Return):
            node.value = _with_checkpoint(node.value)
        elif isinstance(node, (ast.If, ast.While)):
            node.test = _with_checkpoint(node.test)
        elif isinstance(node, ast.Lambda):
            node.body = _with_checkpoint(node.body)
        elif isinstance(node, ast.For):
            node.body = [*_checkpoint_statements(node.lineno), *node.body]
        elif _needs_checkpoint_after(node):
            return [node, *_checkpoint_statements(node.lineno)]
        return node


def compile_with_checkpoints(path: str) -> CodeType:
    """Compile a source file. One that uses numba is left as it is."""
    with open(path, "rb") as file:
        source = file.read()
    tree = ast.parse(source, path)
    if not _IMPORTS_NUMBA.search(source):
        tree = _CheckpointInserter().visit(tree)
    return compile(tree, path, "exec", dont_inherit=True)


def install(is_wanted: Callable[[str], object]) -> None:
    """Make later imports add checkpoints to the files that are wanted. Their bytecode is neither read nor written."""
    usual_get_code = SourceFileLoader.get_code

    def get_code(loader: SourceFileLoader, fullname: str) -> CodeType | None:
        if is_wanted(loader.path):
            return compile_with_checkpoints(loader.path)
        return usual_get_code(loader, fullname)

    SourceFileLoader.get_code = get_code  # type: ignore[method-assign, assignment]
