"""Lifts the code around a test's call into two functions: one that judges an answer, and one that makes inputs.

A `Use` is the call with the statements before and after it. A body is the list of a function's statements.
"""

import ast
import builtins
import copy
import re
from collections.abc import Callable, Collection, Iterable, Sequence

from upnotch.languages.python.judgements import tolerance
from upnotch.languages.python.judgements.uses import ANSWER, CHOOSER, Use, calls_in, last_name

SEED = "seed"
_SEED_NAME = re.compile(r"(?i)seed|random_state")
# The first argument of each of these is a seed.
_SEEDED = ("Random", "default_rng", "RandomState", "seed", "manual_seed")
# These are no judges of the project's, though a test may hand them an input and its answer.
_LIBRARIES = ("np", "numpy", "pd", "scipy", "torch", "math")

# This gives the names of the parameters of the project's function with this name, or none if there is no such.
Parameters = Callable[[str], Sequence[str]]


def _names(nodes: Iterable[ast.AST], context: type[ast.expr_context] = ast.Load) -> set[str]:
    parts = (part for node in nodes for part in ast.walk(node))
    return {part.id for part in parts if isinstance(part, ast.Name) and isinstance(part.ctx, context)}


def free_names(body: Sequence[ast.stmt]) -> set[str]:
    """Return the names that the statements read and never set."""
    parameters = {part.arg for statement in body for part in ast.walk(statement) if isinstance(part, ast.arg)}
    return _names(body) - _names(body, ast.Store) - parameters - set(vars(builtins))


def module_names(module: ast.Module) -> set[str]:
    """Return the names that can be imported from a module."""
    names = set()
    for node in module.body:
        if isinstance(node, (ast.FunctionDef, ast.ClassDef)):
            names.add(node.name)
        elif isinstance(node, (ast.Import, ast.ImportFrom)):
            names.update(alias.asname or alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, (ast.Assign, ast.AnnAssign)):
            names |= _names([node], ast.Store)
    return names


def arguments(use: Use) -> list[ast.expr]:
    return [*use.call.args, *(keyword.value for keyword in use.call.keywords)]


def _answer_names(use: Use) -> set[str]:
    """Return the names that stand for the whole answer in the checks."""
    match use.checks[0]:
        case ast.Assign([ast.Name(name)], ast.Name(value)) if value == ANSWER:
            return {ANSWER, name}
    return {ANSWER}


def _bare_names(nodes: Iterable[ast.expr]) -> set[str]:
    return {node.id for node in nodes if isinstance(node, ast.Name)}


def comparisons(use: Use) -> list[ast.expr]:
    """Return the expressions in which the test compares the whole answer with another value."""
    found: list[ast.expr] = []
    for node in (part for check in use.checks for part in ast.walk(check)):
        if isinstance(node, ast.Compare) and isinstance(node.ops[0], ast.Eq):
            operands = [node.left, *node.comparators]
        elif isinstance(node, ast.Call) and tolerance.is_comparison(node):
            operands = node.args
        else:
            continue
        found += [node] if _bare_names(operands) & _answer_names(use) else []
    return found


def judge_call(use: Use) -> ast.Call | None:
    """Return the call in which the test hands an input and the whole answer to a function, such as `is_valid`."""
    inputs = _bare_names(arguments(use))
    for check in use.checks:
        for call in calls_in(check) if isinstance(check, (ast.Assert, ast.Expr)) else ():
            given = _bare_names([*call.args, *(keyword.value for keyword in call.keywords)])
            owner = ast.unparse(call.func).partition(".")[0]
            is_foreign = owner in _LIBRARIES or owner in vars(builtins) or last_name(call.func).startswith("assertI")
            if given & inputs and given & _answer_names(use) and not is_foreign:
                return call
    return None


def accept(use: Use) -> tuple[list[str], list[ast.stmt]] | None:
    """Return the parameters and the body of a function that makes the test's checks, if they can stand alone."""
    given = arguments(use)
    parameters = [node.id if isinstance(node, ast.Name) else f"_argument{place}" for place, node in enumerate(given)]
    is_ambiguous = len({*parameters, ANSWER}) <= len(parameters) or any(isinstance(node, ast.Starred) for node in given)
    has_assertion = any("assert" in ast.unparse(check) for check in use.checks) or judge_call(use)
    if is_ambiguous or not has_assertion or not _names(use.checks) & set(parameters):
        return None
    # The oracle passes the baseline's answer to a parameter of this name.
    if "expected" in parameters:
        return None
    parameters.append(ANSWER)
    body = [*_needed(use.before, free_names(use.checks), parameters), *use.checks]
    return (parameters, body) if free_names(body) <= {*parameters, *module_names(use.module)} else None


def inputs(use: Use, parameters_of: Parameters) -> list[ast.stmt] | None:
    """Return the body of a function that makes the call's arguments from a seed, if the test makes them from one."""
    returned = ast.Return(ast.Tuple(arguments(use), ast.Load()))
    body: list[ast.stmt] = copy.deepcopy([*_needed(use.before, free_names([returned]), [SEED]), returned])
    has_seed = False
    for call in (call for statement in body for call in calls_in(statement)):
        has_seed |= _take_seed(call, parameters_of)
    # Statements that only made the test's own seed are no longer needed.
    body = [*_needed(body[:-1], free_names(body[-1:]), [SEED]), body[-1]]
    return body if has_seed and free_names(body) <= {SEED, CHOOSER, *module_names(use.module)} else None


def _take_seed(call: ast.Call, parameters_of: Parameters) -> bool:
    """If the call is given a seed, give it the function's in place of that. Return whether it was."""
    name = last_name(call.func)
    # This one has been written for a loop or a parameter, and makes no input by itself.
    if name == CHOOSER:
        return False
    for keyword in call.keywords:
        if _SEED_NAME.search(keyword.arg or ""):
            keyword.value = ast.Name(SEED, ast.Load())
            return True
    for place, parameter in enumerate((SEED,) if name in _SEEDED else parameters_of(name)):
        if _SEED_NAME.search(parameter) and place < len(call.args):
            call.args[place] = ast.Name(SEED, ast.Load())
            return True
    return False


def _needed(before: Sequence[ast.stmt], names: Collection[str], given: Collection[str]) -> list[ast.stmt]:
    """Return those of the statements that set or may change the names, or what those are made from."""
    local = _names(before, ast.Store) - set(given)
    wanted = set(names) & local
    needed: list[ast.stmt] = []
    for statement in reversed(before):
        sets = _names([statement], ast.Store)
        only_assigns = isinstance(statement, ast.Assign) and sets
        may_change = not only_assigns and not isinstance(statement, ast.Assert) and _names([statement]) & wanted
        seeds_all = isinstance(statement, ast.Expr) and any(
            last_name(call.func) in _SEEDED for call in calls_in(statement)
        )
        if sets & wanted or may_change or (seeds_all and SEED in given):
            needed.insert(0, statement)
            wanted |= _names([statement]) & local
    return needed
