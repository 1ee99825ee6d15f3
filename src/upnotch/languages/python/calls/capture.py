"""Runs benchmarks and tests under the probe that records their calls into the scope.

The scope is the code that experiments may edit. The oracle replays the calls later, to check that a candidate gives the
same results. The probe is a script of upnotch's in the project's interpreter, and the side is the checkout that it runs
in. The survey lists the benchmarks that were found at the baseline.
"""

import ast
import contextlib
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from upnotch.execution.side import Side
from upnotch.languages.python import start_up
from upnotch.languages.python.calls import type_checks
from upnotch.languages.python.toolchain import probe, python_of
from upnotch.measure import command
from upnotch.measure.selection import fresh_seed
from upnotch.measure.worker import Worker, layout_variables
from upnotch.oracle.cases import parse_answer, read_whole_lines
from upnotch.oracle.portable import schema
from upnotch.oracle.recorder import CapturedCalls

# For the oracle, the tests are recorded for this long in all.
_ALL_TESTS_SECONDS = 10
# A single test is interrupted after this long.
_EACH_TEST_SECONDS = 2.0
# A longer script would be replayed for minutes before each keep.
_LONGEST_RECORDED_SCRIPT_SECONDS = 30
_SOURCE_SUFFIXES = (".py", ".pyx", ".c")
# With these functions and methods, code finds, drops or fills the missing values of its data.
_FOR_MISSING_VALUES = frozenset(
    {"isna", "isnull", "notna", "notnull", "dropna", "fillna", "ffill", "bfill", "nanmean", "nansum", "fill_nan"}
)


def scope_files(side: Side) -> list[str]:
    """Return the files in the scope that Python code may be loaded or built from."""
    paths = side.context.paths(side.facts.survey.files)
    return [path for path in side.checkout.tracked() if path.endswith(_SOURCE_SUFFIXES) and paths.editable(path)]


def is_possible(side: Side) -> bool:
    """Whether there is Python code in the scope, with benchmarks or pytest tests that could call it."""
    has_callers = bool(side.facts.survey.ids) or side.facts.survey.times_itself or _has_pytest_tests(side)
    return has_callers and bool(scope_files(side))


def benchmarks_and_tests(side: Side) -> CapturedCalls:
    """Record the calls of the survey's benchmarks, and of the tests that passed at the baseline."""
    if side.facts.survey.times_itself:
        return _with_source(_script_and_tests(side), side)
    return _with_source(_benchmarks_and_tests(side), side)


def _script_and_tests(side: Side) -> CapturedCalls:
    """Record the calls of a measured command that times itself, as those of one benchmark, and those of the tests."""
    scope = scope_files(side)
    captured = _benchmarks_and_tests(side) if _has_pytest_tests(side) else CapturedCalls()
    name = next(iter(side.facts.survey.values))
    seconds = side.facts.seconds.get("measure") or side.transcript.longest_seconds().get("measure", 0)
    if seconds > _LONGEST_RECORDED_SCRIPT_SECONDS:
        return replace(captured, unrecorded={name: "the command takes too long to be recorded"})
    # The recorder slows the command down, so this run must not count as its usual time.
    line = command.line(side)
    finished, folder = start_up.run_with_probe(side.unlogged(), line, "script_recorder", str(side.path), scope, name)
    side.transcript.write(f"With its calls recorded, the command {finished.ending}.")
    tapes = [parse_answer(read_whole_lines(file)) for file in folder.glob("*.json")]
    recorded = [tape for tape in tapes if name in tape.get("benchmarks", ())]
    if not recorded or finished.code != side.facts.survey.exit_code:
        reasons = (tape["unrecorded"][name] for tape in tapes if name in tape.get("unrecorded", ()))
        return replace(captured, unrecorded={name: next(reasons, "its calls cannot be recorded")})
    busiest = max(recorded, key=lambda tape: schema.recorded_seconds(tape["benchmarks"][name]))
    return replace(captured, benchmarks=busiest["benchmarks"], path=[*captured.path, *busiest["path"]])


def _benchmarks_and_tests(side: Side) -> CapturedCalls:
    ids = side.facts.survey.ids
    tests = _passing_tests(side)
    # An id has the form `file::name`. `dict.fromkeys` drops repeated files and keeps the order.
    files = dict.fromkeys(test.partition("::")[0] for test in (*ids.values(), *tests))
    scope = scope_files(side)
    saved = record_calls(side, files, scope, list(ids.values()), tests, _ALL_TESTS_SECONDS, _EACH_TEST_SECONDS)
    # The probe saves the calls of "benchmarks" and "tests", why each of the other benchmarks is "unrecorded", and the
    # folders that code was loaded from, as "path".
    if "benchmarks" not in saved:
        return CapturedCalls(unrecorded=dict.fromkeys(ids, "the tests did not finish with their calls recorded"))
    benchmarks = {name: saved["benchmarks"][test] for name, test in ids.items() if test in saved["benchmarks"]}
    unrecorded = {
        name: saved["unrecorded"].get(test, "it fails when its calls are recorded")
        for name, test in ids.items()
        if name not in benchmarks
    }
    partial = [name for name, test in ids.items() if test in saved["partial"]]
    calls = CapturedCalls(benchmarks, unrecorded, saved["tests"], saved["path"])
    return replace(calls, sequences=saved["sequences"], partial=partial)


def _with_source(calls: CapturedCalls, side: Side) -> CapturedCalls:
    """Add what the oracle needs in order to vary inputs: the words that the code looks for, and the types."""
    modules = _parsed(side, scope_files(side))
    cases = (*calls.benchmarks.values(), *(case for each in calls.tests.values() for case in each))
    functions = {step["name"] for case in cases for step in case}
    literals = [literal for module in modules for literal in _literals_in(module)]
    checks = type_checks.find(modules, sorted(functions))
    return replace(calls, literals=literals, type_checks=checks, expects_gaps=any(map(_looks_for_gaps, modules)))


def _looks_for_gaps(module: ast.Module) -> bool:
    return any(isinstance(node, ast.Attribute) and node.attr in _FOR_MISSING_VALUES for node in ast.walk(module))


def record_calls(
    side: Side,
    files: Iterable[str],
    scope: list[str],
    benchmarks: list[str],
    tests: list[str] | None,
    seconds: float,
    seconds_each: float,
) -> dict[str, Any]:
    """Run these benchmarks and tests, and return what the probe has saved, with what it printed under "output".

    `probes/tape.py` describes what is saved. If the probe ends early, that may be nothing. With None for `tests`, any
    test in `files` will do. The tests get `seconds` in all.
    """
    out = side.tmp / "recording"
    seed = fresh_seed()
    probe_name = "asv_recorder" if side.config.measure.kind == "asv" else "pytest_recorder"
    # `layout_variables` has the environment variables that fix the process's hash seed and memory layout.
    with Worker(side, probe(side, probe_name), layout_variables(seed), "record") as worker:
        worker.expect("ready")
        worker.send(
            args=side.config.measure.args,
            files=[file for file in files if (side.path / file).is_file()],
            seed=seed,
            env={},
            scope=scope,
            benchmarks=benchmarks,
            tests=tests,
            seconds=seconds,
            limit=seconds_each,
            out=str(out),
        )
        worker.expect("exit")
        finished = worker.child.end()
        side.transcript.finished(finished)
    return parse_answer(read_whole_lines(out)) | {"output": finished.output}


def _has_pytest_tests(side: Side) -> bool:
    python = python_of(side.context)
    return python is not None and "pytest" in python.has and bool(_passing_tests(side))


def _passing_tests(side: Side) -> list[str]:
    """Return the ids of the tests that passed at the baseline, in any of the test gates."""
    return [test for suite in side.facts.suites.values() for test in suite.passing]


def _parsed(side: Side, scope: Iterable[str]) -> list[ast.Module]:
    """Return the syntax trees of the scope's Python files."""
    modules = []
    for path in scope:
        with contextlib.suppress(SyntaxError, ValueError, OSError, RecursionError):
            modules.append(ast.parse((side.path / path).read_bytes()))
    return modules


def _literals_in(module: ast.Module) -> list[str]:
    """Return a module's string literals, less the prose in docstrings and `raise` statements."""
    nodes = list(ast.walk(module))
    prose: set[ast.AST] = {node.value for node in nodes if isinstance(node, ast.Expr)}
    prose.update(part for node in nodes if isinstance(node, ast.Raise) for part in ast.walk(node))
    constants = (node.value for node in nodes if isinstance(node, ast.Constant) and node not in prose)
    return [constant for constant in constants if isinstance(constant, str)]
