"""Finds where the tests call a function that a benchmark times, with the statements before and after the call."""

import ast
import copy
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

# In a use's checks, this name stands where the call stood.
ANSWER = "answer"
# The lifted code knows `random.Random` by this name, which no test is likely to use.
CHOOSER = "Dice"
_FIXTURES = ("benchmark", "codspeed_benchmark")
_FUNCTION_NODES = (ast.FunctionDef, ast.AsyncFunctionDef)


class Use(NamedTuple):
    """One call in a test."""

    path: str
    module: ast.Module
    call: ast.Call
    # These run before the call. A fixture, a parameter and a loop's variable are among them, written as assignments.
    before: list[ast.stmt]
    # These are the call's own statement and those after it, up to the next call.
    checks: list[ast.stmt]


def last_name(node: ast.expr) -> str:
    """Return `solve` for `solve` and for `Solver().solve`, and "" for any other sort of expression."""
    if isinstance(node, ast.Attribute):
        return node.attr
    return node.id if isinstance(node, ast.Name) else ""


def calls_in(node: ast.AST) -> Iterator[ast.Call]:
    return (part for part in ast.walk(node) if isinstance(part, ast.Call))


def timed_call(call: ast.Call) -> ast.Call | None:
    """Return `f(x)` for `benchmark(f, x)`, `benchmark(lambda: f(x))` and `benchmark.pedantic(f, args=(x,))`."""
    is_pedantic = isinstance(call.func, ast.Attribute) and call.func.attr == "pedantic"
    if not call.args or not (is_pedantic or last_name(call.func) in _FIXTURES):
        return None
    function, *args = call.args
    if isinstance(function, ast.Lambda):
        return function.body if isinstance(function.body, ast.Call) else None
    if not is_pedantic:
        return ast.Call(function, args, call.keywords)
    given = next((keyword.value for keyword in call.keywords if keyword.arg == "args"), args[0] if args else None)
    return ast.Call(function, list(given.elts) if isinstance(given, (ast.Tuple, ast.List)) else [], [])


class _Untimed(ast.NodeTransformer):
    def visit_Call(self, node: ast.Call) -> ast.AST:
        return timed_call(node) or self.generic_visit(node)


class _Answered(ast.NodeTransformer):
    """Puts the answer's name in place of one call."""

    def __init__(self, call: ast.Call) -> None:
        self._call = ast.dump(call)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        return ast.Name(ANSWER, ast.Load()) if ast.dump(node) == self._call else self.generic_visit(node)


def tests_in(module: ast.Module) -> Iterator[tuple[ast.ClassDef | None, ast.FunctionDef | ast.AsyncFunctionDef]]:
    """Yield each test function, with its class if it has one."""
    for node in module.body:
        owner, members = (node, node.body) if isinstance(node, ast.ClassDef) else (None, [node])
        for member in members:
            if isinstance(member, _FUNCTION_NODES) and member.name.startswith(("test", "bench")):
                yield owner, member


def find(path: str, module: ast.Module, functions: Collection[str]) -> Iterator[Use]:
    """Yield the uses of these functions in a test file."""
    for owner, test in tests_in(module):
        body = [_Untimed().visit(copy.deepcopy(statement)) for statement in test.body]
        for call, before, checks in _in_block(body, _given(module, owner, test), functions):
            yield Use(path, module, call, before, checks)


def _in_block(
    block: Sequence[ast.stmt], outer: list[ast.stmt], functions: Collection[str]
) -> Iterator[tuple[ast.Call, list[ast.stmt], list[ast.stmt]]]:
    calls = [next((call for call in calls_in(each) if last_name(call.func) in functions), None) for each in block]
    for place, (statement, call) in enumerate(zip(block, calls, strict=True)):
        before = [*outer, *block[:place]]
        if call and isinstance(statement, ast.For):
            yield from _in_block(statement.body, [*before, _one_of(statement.target, statement.iter)], functions)
        elif call and isinstance(statement, (ast.Assign, ast.Assert, ast.Expr)):
            end = next((later for later in range(place + 1, len(block)) if calls[later]), len(block))
            yield call, before, [_Answered(call).visit(copy.deepcopy(statement)), *block[place + 1 : end]]


def _one_of(target: ast.expr | str, values: ast.expr) -> ast.stmt:
    """Return an assignment of one of the values, which the seed chooses."""
    names = target if isinstance(target, str) else ast.unparse(target)
    return ast.parse(f"{names} = {CHOOSER}(seed).choice(list({ast.unparse(values)}))").body[0]


def _given(
    module: ast.Module, owner: ast.ClassDef | None, test: ast.FunctionDef | ast.AsyncFunctionDef
) -> list[ast.stmt]:
    """Return assignments for what the runner gives a test: its object, its parameters and the file's plain fixtures."""
    given: list[ast.stmt] = []
    if owner:
        has_set_up = any(isinstance(member, ast.FunctionDef) and member.name == "setUp" for member in owner.body)
        given += ast.parse(f"self = {owner.name}()" + "\nself.setUp()" * has_set_up).body
    for decorator in test.decorator_list:
        match decorator:
            case ast.Call(ast.Attribute(attr="parametrize"), [ast.Constant(str(names)), values, *_]):
                if all(name.strip().isidentifier() for name in names.split(",")):
                    given.append(_one_of(names.strip(), values))
    parameters = {parameter.arg for parameter in test.args.args}
    for fixture in module.body:
        if isinstance(fixture, ast.FunctionDef) and fixture.name in parameters and not fixture.args.args:
            *steps, last = fixture.body
            if isinstance(last, ast.Return) and last.value:
                given += [*steps, *ast.parse(f"{fixture.name} = {ast.unparse(last.value)}").body]
    return given
