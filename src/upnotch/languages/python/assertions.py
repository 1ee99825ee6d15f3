"""Finds the assertions in a Python test file, and leaves out those that cannot fail a test.

An assertion is an `assert`, a call such as `self.assertEqual(...)` or `pytest.raises(...)`, or an `if` that leads to a
failure. One that is always true, or whose error is caught, checks nothing.
"""

import ast
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from upnotch.verdict.census import Assertion

_ASSERTING_NAME = re.compile(r"_?assert.*|raises|warns|deprecated_call|expect|fnmatch_lines|re_match_lines")
_FAILING_NAMES = ("fail", "AssertionError")
_CATCH_ALL = ("AssertionError", "Exception", "BaseException")
_CACHES = ("cache", "lru_cache", "cached_property")
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
# These built-in functions bring no value of the project's into a claim.
_NEUTRAL_NAMES = ("len", "bool", "sum", "abs", "isinstance", "sorted", "range", "all", "any", "int", "str")


class Site(NamedTuple):
    """An assertion, with the lines of its statement."""

    assertion: Assertion
    first: int
    # The assertion itself ends here. A `with` or an `if` has a body after that, up to `last`.
    last_of_head: int
    last: int


class _Surroundings(NamedTuple):
    is_caught: bool = False
    is_set_up: bool = False
    # These variables of the function are only ever given one literal.
    constants: frozenset[str] = frozenset()


def own_names(module: ast.Module) -> set[str]:
    """Return the functions that a file defines or replaces. A call of one is no assertion, though it may run some."""
    names = set()
    for node in ast.walk(module):
        if isinstance(node, _FUNCTIONS):
            names.add(node.name)
        elif isinstance(node, ast.Assign):
            names.update(map(_name, node.targets))
    return names


def find(module: ast.Module, own: Collection[str]) -> list[Site]:
    """Return the file's assertions. `own` has the `own_names` of all the test files."""
    return list(_in_block(module.body, _Surroundings(), own))


def _in_block(block: Sequence[ast.stmt], around: _Surroundings, own: Collection[str], head: int = 0) -> Iterator[Site]:
    """Yield the assertions of these statements. `head` is the line of the `if` or the loop that they depend on."""
    for node in block:
        # That line runs whether or not the statements on it do.
        if not around.is_caught and node.lineno != head:
            yield from _of_statement(node, around, own)
        if isinstance(node, ast.Return | ast.Raise | ast.Continue | ast.Break):
            return
        inner_head = node.lineno if isinstance(node, ast.If | ast.While) else 0
        yield from _in_block(getattr(node, "body", ()), _inside(node, around), own, inner_head)
        branches = [*getattr(node, "handlers", ()), *getattr(node, "cases", ())]
        for other in (getattr(node, "orelse", ()), getattr(node, "finalbody", ()), *(each.body for each in branches)):
            yield from _in_block(other, around, own)


def _inside(node: ast.stmt, around: _Surroundings) -> _Surroundings:
    """Return the surroundings of the statement's body."""
    if isinstance(node, _FUNCTIONS):
        is_cached = any(_name(decorator) in _CACHES for decorator in node.decorator_list)
        return _Surroundings(is_set_up=is_cached, constants=_constants(node))
    if isinstance(node, ast.Try) and any(map(_swallows, node.handlers)):
        return around._replace(is_caught=True)
    if isinstance(node, ast.With):
        suppressing = (item.context_expr for item in node.items if _name(item.context_expr) == "suppress")
        if any(_mentions(call, _CATCH_ALL) for call in suppressing):
            return around._replace(is_caught=True)
    # A loop that waits for something asserts as often as the machine is slow.
    if isinstance(node, ast.While) and _mentions(node, ["sleep"]):
        return around._replace(is_set_up=True)
    return around


def _swallows(handler: ast.ExceptHandler) -> bool:
    catches = handler.type is None or _mentions(handler.type, _CATCH_ALL)
    fails = any(isinstance(node, ast.Raise | ast.Assert) or _name(node) == "fail" for node in ast.walk(handler))
    return catches and not fails


def _constants(function: ast.AST) -> frozenset[str]:
    nodes = list(ast.walk(function))
    stored = Counter(node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store))
    literals = (node for node in nodes if isinstance(node, ast.Assign) and isinstance(node.value, ast.Constant))
    names = (target.id for node in literals for target in node.targets if isinstance(target, ast.Name))
    return frozenset(name for name in names if stored[name] == 1)


def _of_statement(node: ast.stmt, around: _Surroundings, own: Collection[str]) -> Iterator[Site]:
    last = node.end_lineno or node.lineno

    def site(claim: ast.expr, last_of_head: int | None, is_constant: bool) -> Site:
        assertion = Assertion(ast.unparse(claim), is_constant, around.is_set_up)
        return Site(assertion, node.lineno, last_of_head or last, last)

    if isinstance(node, ast.Assert) and not _is_always_true(node.test):
        yield site(node.test, last, _is_constant(node.test, around))
    elif isinstance(node, ast.If) and _is_failure(node.body[-1]):
        yield site(node.test, node.test.end_lineno, _is_constant(node.test, around))
    elif isinstance(node, ast.With | ast.AsyncWith):
        for call in (item.context_expr for item in node.items):
            if _is_asserting(call, own):
                yield site(call, call.end_lineno, is_constant=False)
    elif isinstance(node, ast.Expr | ast.Assign | ast.Return) and node.value:
        call = node.value.value if isinstance(node.value, ast.Await) else node.value
        if isinstance(call, ast.Call) and _is_asserting(call, own) and not _cannot_fail(call):
            # `self.assertEqual` checks its arguments, while a mock's method or a chain checks what it is called on.
            is_of_arguments = call.args and re.match(r"assert[A-Z]|assert_equal", _name(call))
            checked = call.args if is_of_arguments else [call]
            yield site(call, last, all(_is_constant(each, around) for each in checked))


def _is_asserting(node: ast.expr, own: Collection[str]) -> bool:
    """Whether this is a call of an assertion, or a chain that starts with one, as `assert_that(x).is_true()` does."""
    while isinstance(node, ast.Call | ast.Attribute):
        if isinstance(node, ast.Call) and _ASSERTING_NAME.fullmatch(_name(node)):
            return _name(node) not in own or _mentions(node.func, ["super"])
        node = node.func if isinstance(node, ast.Call) else node.value
    return False


def _is_failure(node: ast.stmt) -> bool:
    value = node.exc if isinstance(node, ast.Raise) else getattr(node, "value", None)
    return value is not None and _name(value) in _FAILING_NAMES


def _is_always_true(claim: ast.expr) -> bool:
    if isinstance(claim, ast.BoolOp):
        combine = any if isinstance(claim.op, ast.Or) else all
        return combine(map(_is_always_true, claim.values))
    if isinstance(claim, ast.Compare) and isinstance(claim.ops[0], ast.Eq | ast.Is | ast.LtE | ast.GtE):
        return len(claim.ops) == 1 and _is_same_value(claim.left, claim.comparators[0])
    if isinstance(claim, ast.Call) and _name(claim) == "isinstance":
        return bool(claim.args) and _name(claim.args[-1]) == "object"
    return isinstance(claim, ast.Constant | ast.Tuple | ast.List | ast.Lambda | ast.GeneratorExp | ast.JoinedStr)


def _cannot_fail(call: ast.Call) -> bool:
    if _name(call) == "assertTrue":
        return bool(call.args) and _is_always_true(call.args[0])
    return "equal" in _name(call).lower() and len(call.args) > 1 and _is_same_value(call.args[0], call.args[1])


def _is_same_value(left: ast.expr, right: ast.expr) -> bool:
    """Whether two expressions are one value. Two calls are not, since a test may check that a result repeats."""
    return ast.dump(left) == ast.dump(right) and not any(isinstance(node, ast.Call) for node in ast.walk(left))


def _is_constant(claim: ast.expr, around: _Surroundings) -> bool:
    """Whether the claim is made of literals alone, as `1 + 1 == 2` is."""
    for node in ast.walk(claim):
        if isinstance(node, ast.Attribute):
            return False
        if isinstance(node, ast.Name) and node.id not in _NEUTRAL_NAMES and node.id not in around.constants:
            return False
    return True


def _mentions(tree: ast.AST, names: Collection[str]) -> bool:
    return any(_name(node) in names for node in ast.walk(tree))


def _name(node: ast.AST) -> str:
    """Return the last word of a name, or of the function that a call calls."""
    if isinstance(node, ast.Call):
        return _name(node.func)
    if isinstance(node, ast.Attribute):
        return node.attr
    return node.id if isinstance(node, ast.Name) else ""
