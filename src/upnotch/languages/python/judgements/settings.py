"""Proposes the `[oracle]` table from the tests: their tolerance, and `accept` and `inputs` where they judge that way.

To take a test's check for `accept` gives up equality, and most checks in tests are partial. So that is done only where
no test compares the function's answer with another, and one hands it to a function of the project's together with the
input, or else the function's docstring says that several answers are right.
"""

import ast
import functools
import re
import textwrap
from collections.abc import Sequence
from pathlib import PurePosixPath

from msgspec.structs import replace

from upnotch.core.config import ORACLE_FILE, Oracle
from upnotch.languages.detection import Detection, Project
from upnotch.languages.python.judgements import lifting, tolerance, uses
from upnotch.languages.python.judgements.lifting import SEED
from upnotch.languages.python.judgements.uses import ANSWER, Use

_SEVERAL_ANSWERS = re.compile(
    r"(?i)^any\b|\b(?:returns?|gives?|finds?) any\b|\bany (?:one|valid|such|order)\b|\barbitrar|\bunspecified\b"
    r"|\bno particular order\b|\bone of (?:several|many|them)\b|\bnot unique\b"
)
_MOST_MAKERS = 4
_HEADER = '''\
"""How upnotch judges an answer, and makes inputs. `upnotch init` has lifted this out of the tests."""

import sys
from random import Random as {chooser}

sys.path += {folders!r}
'''
_AS_ARRAYS = '''\
def accept(*arguments, expected):
    """The tests take the answer for an array, so an array is as right as a list."""
    import numpy

    answer, expected = numpy.asarray(arguments[-1]), numpy.asarray(expected)
    if not expected.size:
        return not answer.size
    is_alike = answer.shape == expected.shape and answer.dtype.kind == expected.dtype.kind
    return is_alike and numpy.allclose(answer, expected, {oracle.rel_tol!r}, {oracle.abs_tol!r}, equal_nan=True)
'''


class _Source:
    """The project's Python files, each parsed when it is first needed."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self.module = functools.cache(self._parse)
        self.definition = functools.cache(self._find)

    def _parse(self, path: str) -> ast.Module:
        try:
            return ast.parse(self._project.read(path) if (self._project.root / path).is_file() else "")
        # The project's Python may be newer than upnotch's.
        except (SyntaxError, ValueError, RecursionError):
            return ast.Module([], [])

    def _find(self, name: str) -> tuple[str, ast.FunctionDef] | None:
        """Return the first function of this name in the project, with its file."""
        git = self._project.git.using(GIT_LITERAL_PATHSPECS="0")
        for path in git.run("grep", "-lzF", f"def {name}(", "--", "*.py").stdout.decode(errors="replace").split("\0"):
            for node in ast.walk(self.module(path)):
                if isinstance(node, ast.FunctionDef) and node.name == name:
                    return path, node
        return None

    def parameters(self, name: str) -> list[str]:
        found = self.definition(name) if name else None
        return [each.arg for each in found[1].args.args if each.arg not in ("self", "cls")] if found else []

    def address(self, function: ast.expr) -> str:
        """Return `path:name` for the name of a module's function, and "" for anything else."""
        found = self.definition(function.id) if isinstance(function, ast.Name) else None
        return f"{found[0]}:{found[1].name}" if found and not found[1].col_offset else ""

    def import_place(self, path: str) -> tuple[str, str]:
        """Return the folder from which pytest imports a file, and the module's name there."""
        file = PurePosixPath(path)
        folder = next(
            parent for parent in file.parents if not parent.name or f"{parent}/__init__.py" not in self._project.tracked
        )
        return str(folder), ".".join(file.relative_to(folder).with_suffix("").parts)


def propose(project: Project, detection: Detection, tests: Sequence[str]) -> Detection:
    """Return the detection with the oracle's settings. `init`'s trial takes out a function that does not work."""
    source = _Source(project)
    timed = (uses.timed_call(call) for path in detection.benchmark_files for call in uses.calls_in(source.module(path)))
    names = list(dict.fromkeys(uses.last_name(call.func) for call in timed if call))
    paths = [path for path in dict.fromkeys([*detection.benchmark_files, *tests]) if _mentions(project, path, names)]
    detection = _with_tolerance(detection, [source.module(path) for path in paths], names)
    for name in filter(None, names):
        found = [use for path in paths for use in uses.find(path, source.module(path), [name])]
        if judged := _with_functions(detection, source, name, found):
            return judged
    return detection


def _mentions(project: Project, path: str, names: Sequence[str]) -> bool:
    """Whether a file names one of the timed functions. Where none is known yet, any file will do."""
    return (project.root / path).is_file() and (not names or any(map(project.read(path).__contains__, names)))


def _with_tolerance(detection: Detection, modules: Sequence[ast.Module], names: Sequence[str]) -> Detection:
    tests = [test for module in modules for _, test in uses.tests_in(module)]
    own = [test for test in tests if any(uses.last_name(call.func) in names for call in uses.calls_in(test))]
    oracle = detection.config.oracle
    found = tolerance.usual(own or tests)
    if not found or (found.relative <= oracle.rel_tol and found.absolute <= oracle.abs_tol):
        return detection
    oracle = replace(oracle, rel_tol=max(oracle.rel_tol, found.relative), abs_tol=float(found.absolute))
    note = f"Floats are compared as in the tests: `rel_tol` is {oracle.rel_tol:g}, and `abs_tol` {oracle.abs_tol:g}."
    return replace(detection, config=replace(detection.config, oracle=oracle), notes=[*detection.notes, note])


def _with_functions(detection: Detection, source: _Source, name: str, found: Sequence[Use]) -> Detection | None:
    """Return the detection with `accept` and `inputs` for the function `name`, if its tests call for them."""
    definition = source.definition(name)
    if not definition:
        return None
    oracle = detection.config.oracle
    if compared := [comparison for use in found for comparison in lifting.comparisons(use)]:
        # A function that only converts its array, for tests that convert it back, is not held to giving a list.
        converts = any(
            isinstance(node, ast.Return) and ast.unparse(node).endswith(".tolist()") for node in ast.walk(definition[1])
        )
        if not (converts and all(ast.unparse(each).startswith(("np.", "numpy.")) for each in compared)):
            return None
        return _finished(
            detection, replace(oracle, accept=f"{ORACLE_FILE}:accept"), [_AS_ARRAYS.format(oracle=oracle)], []
        )
    has_several_answers = _SEVERAL_ANSWERS.search(ast.get_docstring(definition[1]) or "")
    judges = [use for use in found if lifting.accept(use) and (has_several_answers or lifting.judge_call(use))]
    if not judges:
        return None
    accept, accept_code = _accept(source, max(judges, key=lambda use: len(use.checks)))
    inputs, inputs_code = _inputs(source, found)
    folders = [source.import_place(use.path)[0] for use in found]
    return _finished(detection, replace(oracle, accept=accept, inputs=inputs), [*accept_code, *inputs_code], folders)


def _finished(detection: Detection, oracle: Oracle, functions: list[str], folders: Sequence[str]) -> Detection:
    new_files = dict(detection.new_files)
    if functions:
        new_files[ORACLE_FILE] = "\n\n".join(
            [_HEADER.format(chooser=uses.CHOOSER, folders=sorted(set(folders))), *functions]
        )
    return replace(detection, config=replace(detection.config, oracle=oracle), new_files=new_files)


def _accept(source: _Source, use: Use) -> tuple[str, list[str]]:
    """Return the address of the function that judges, and its code unless the project has just such a function."""
    lifted, call = lifting.accept(use), lifting.judge_call(use)
    assert lifted
    parameters, body = lifted
    # The test may give the answer a name first.
    match body:
        case [ast.Assign([ast.Name(answer)], ast.Name(value)), *checks] if value == ANSWER:
            parameters, body = [*parameters[:-1], answer], checks
    match body:
        case [ast.Assert(only) | ast.Expr(only)] if call and only is call and not call.keywords:
            if list(map(ast.unparse, call.args)) == parameters and (address := source.address(call.func)):
                return address, []
    return f"{ORACLE_FILE}:accept", [
        _function(source, use, "accept", parameters, [*body, ast.Return(ast.Constant(True))])
    ]


def _inputs(source: _Source, found: Sequence[Use]) -> tuple[str, list[str]]:
    """Return the address of a function that makes inputs in each of the tests' ways, if any, and its code."""
    makers: dict[str, tuple[Use, list[ast.stmt]]] = {}
    for use in found:
        if body := lifting.inputs(use, source.parameters):
            makers.setdefault(_sole_call(body) or "\n".join(map(ast.unparse, body)), (use, body))
    if not makers:
        return "", []
    only = re.fullmatch(rf"(\w+)\((?:\w+=)?{SEED}\)", next(iter(makers))) if len(makers) == 1 else None
    if only and len(source.parameters(only[1])) == 1 and (address := source.address(ast.Name(only[1]))):
        return address, []
    names = [f"_inputs_{number}" for number in range(1, min(len(makers), _MOST_MAKERS) + 1)]
    code = [
        _function(source, use, name, [SEED], body) for name, (use, body) in zip(names, makers.values(), strict=False)
    ]
    code.append(f"def inputs(seed):\n    ways = [{', '.join(names)}]\n    return ways[seed % len(ways)](seed)\n")
    return f"{ORACLE_FILE}:inputs", code


def _sole_call(body: Sequence[ast.stmt]) -> str:
    """Return the call that makes all the arguments, if the body does no more than that."""
    match body:
        case [ast.Return(ast.Tuple([ast.Starred(ast.Call() as call) | (ast.Call() as call)]))]:
            return ast.unparse(call)
        case [ast.Assign([target], ast.Call() as call), ast.Return(ast.Tuple(returned))]:
            targets = target.elts if isinstance(target, ast.Tuple) else [target]
            return ast.unparse(call) if list(map(ast.unparse, targets)) == list(map(ast.unparse, returned)) else ""
    return ""


def _function(source: _Source, use: Use, name: str, parameters: Sequence[str], body: Sequence[ast.stmt]) -> str:
    """Write a function that imports what it needs from the test's file."""
    lines = [ast.unparse(ast.fix_missing_locations(statement)) for statement in body]
    if imported := sorted(lifting.free_names(body) & lifting.module_names(use.module) - set(parameters)):
        lines.insert(0, f"from {source.import_place(use.path)[1]} import {', '.join(imported)}\n")
    return f"def {name}({', '.join(parameters)}):\n" + textwrap.indent("\n".join(lines), "    ") + "\n"
