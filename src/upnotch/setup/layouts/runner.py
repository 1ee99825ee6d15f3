"""Runs an OpenEvolve evaluator on a program, and prints its metrics as `METRIC name=number` lines.

`upnotch init` copies this file into the project. It needs only the standard library, from Python 3.9 on.

Evaluators catch a program's errors and return a score of 0. That would beat any negative score, and would hide the
error from whoever can mend it. So this script prints no score for a failure, and exits with 1.
"""

from __future__ import annotations

import argparse
import ast
import contextlib
import dataclasses
import faulthandler
import importlib
import inspect
import math
import numbers
import os
import re
import sys
import types
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import Any

SCORE = "combined_score"
# Evaluators say under these keys, among the metrics or the artifacts, what went wrong.
_ERROR_KEYS = ("error", "error_message", "error_type", "exception", "traceback", "timeout")
# A 0 under one of these keys says that the solution was rejected.
_VALIDITY_KEYS = ("valid", "validity", "is_valid", "feasible", "runs_successfully", "compile_success")
# This matches the name of a time that was taken, such as "runtime" or "eval_time_ms", and not "time_score".
_DURATION = re.compile(
    r"(?!.*(?:score|speed|inv|per_))(?:\w+_)?"
    r"(?:(?:run|wall)?time|elapsed|duration|latency|seconds)(?:_taken|_[mn]?s|_sec)?",
    re.IGNORECASE,
)
_LONGEST_REMARK = 500


@dataclasses.dataclass
class EvaluationResult:
    """Stands in for OpenEvolve's class, where OpenEvolve is not installed."""

    metrics: dict[str, Any]
    artifacts: dict[str, Any] = dataclasses.field(default_factory=dict)

    @classmethod
    def from_dict(cls, metrics: dict[str, Any]) -> EvaluationResult:
        return cls(metrics)

    def to_dict(self) -> dict[str, Any]:
        return self.metrics

    def has_artifacts(self) -> bool:
        return bool(self.artifacts)


def score_of(metrics: dict[str, Any], features: Collection[str]) -> float:
    """Return the score as OpenEvolve has it: `combined_score`, or else the mean of the metrics that are no features.

    OpenEvolve's mean takes in the time that the program took, so a slower one scores higher. This one leaves that out.
    """
    if SCORE in metrics:
        return float(metrics[SCORE])
    values = _numbers(metrics)
    unscored = {*features, *(name for name, value in values.items() if value >= 0 and _DURATION.fullmatch(name))}
    scored = [value for name, value in values.items() if name not in unscored] or list(values.values())
    return sum(scored) / len(scored) if scored else math.nan


def _numbers(metrics: dict[str, Any]) -> dict[str, float]:
    values = {name: value for name, value in metrics.items() if not isinstance(value, bool)}
    reals = {str(name): float(value) for name, value in values.items() if isinstance(value, numbers.Real)}
    return {name: value for name, value in reals.items() if not math.isnan(value)}


def _load(evaluator: Path) -> types.ModuleType:
    """Import the evaluator under its own name. Supply what it imports from OpenEvolve, if that is missing."""
    sys.path.insert(0, str(evaluator.parent))
    # An evaluator that uses more of OpenEvolve needs the real one, and the error of its import says so.
    if not re.search(r"openevolve\.(?!evaluation_result)\w+ import", evaluator.read_text("utf-8", "replace")):
        _supply_result_class()
    return importlib.import_module(evaluator.stem)


def _supply_result_class() -> None:
    try:
        importlib.import_module("openevolve.evaluation_result")
    except ImportError:
        stand_in = types.ModuleType("openevolve")
        vars(stand_in).update(EvaluationResult=EvaluationResult, evaluation_result=stand_in, __path__=[])
        sys.modules["openevolve"] = sys.modules["openevolve.evaluation_result"] = stand_in


def _evaluate(evaluate: Callable[[str], Any], program: Path, timeout: float) -> EvaluationResult:
    result_class = getattr(sys.modules.get("openevolve.evaluation_result"), "EvaluationResult", EvaluationResult)
    members = dict(vars(result_class))
    # At the time limit this prints where the program is, and exits with 1.
    faulthandler.dump_traceback_later(timeout, exit=True)
    result = evaluate(str(program))
    if inspect.iscoroutine(result):
        import asyncio

        result = asyncio.run(result)
    faulthandler.cancel_dump_traceback_later()
    # Pickling a result adds `__slotnames__` to its class.
    if any(members.get(name) is not member for name, member in vars(result_class).items() if name != "__slotnames__"):
        sys.exit("Error: the program has changed EvaluationResult, which carries the score.")
    metrics = getattr(result, "metrics", result)
    if not isinstance(metrics, dict):
        sys.exit(f"Error: evaluate() returned {type(result).__name__}, and not a dict or an EvaluationResult.")
    return EvaluationResult(metrics, getattr(result, "artifacts", None) or {})


def _reported_failure(result: EvaluationResult) -> str | None:
    """Return what the evaluator itself says has gone wrong. A number under "error" is a metric like any other."""
    for table in (result.metrics, result.artifacts):
        for key in _ERROR_KEYS:
            value = table.get(key)
            if value is True or (isinstance(value, str) and value.strip().lower() not in ("", "none")):
                return f"{key}: {value}"
    return next((f"{key} is 0" for key in _VALIDITY_KEYS if result.metrics.get(key, 1) == 0), None)


@contextlib.contextmanager
def _watching(evaluator: Path) -> Iterator[list[str]]:
    """Collect the errors that the evaluator catches, and the places where it gives a fixed score."""
    fixed_lines = _lines_with_fixed_score(evaluator)
    failures: list[str] = []

    def trace(frame: types.FrameType, event: str, detail: Any) -> Any:
        if frame.f_code.co_filename != str(evaluator):
            return None
        if event == "exception" and not issubclass(detail[0], (StopIteration, GeneratorExit)):
            failures.append(f"it caught {detail[0].__name__}: {detail[1]}")
        elif event == "line" and frame.f_lineno in fixed_lines:
            failures.append(f"line {frame.f_lineno} of {evaluator.name} gives a fixed score")
        return trace

    sys.settrace(trace)
    try:
        yield failures
    finally:
        sys.settrace(None)


def _lines_with_fixed_score(evaluator: Path) -> set[int]:
    """Return the lines of statements such as `return {"combined_score": 0.0}`."""
    statements = [node for node in ast.walk(ast.parse(evaluator.read_bytes())) if isinstance(node, ast.Return)]
    fixed = re.compile(rf"'{SCORE}': 0(?:\.0)?[,}}]")
    return {statement.lineno for statement in statements if fixed.search(ast.unparse(statement))}


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=lambda path: Path(path).absolute())
    parser.add_argument("evaluator", type=lambda path: Path(path).absolute())
    parser.add_argument("--timeout", type=float, default=300, help="the seconds that an evaluation may take")
    parser.add_argument("--folder", default=".", help="where the evaluator runs")
    parser.add_argument("--feature", action="append", default=[], help="a metric that is left out of the mean")
    return parser.parse_args()


def main() -> None:
    args = _arguments()
    os.chdir(args.folder)
    # An evaluator may read arguments of its own when it is imported.
    sys.argv = [str(args.evaluator)]
    evaluate = _load(args.evaluator).evaluate
    result = _evaluate(evaluate, args.program, args.timeout)
    unreported: list[str] = []
    # A plain 0 may be a true score. Watching shows how it came about, and is too slow for every evaluation.
    if score_of(result.metrics, args.feature) == 0 and not _reported_failure(result):
        with _watching(args.evaluator) as unreported:
            result = _evaluate(evaluate, args.program, args.timeout)
    score = score_of(result.metrics, args.feature)
    for name, remark in result.artifacts.items():
        print(f"[{name}]", " ".join(str(remark).split())[:_LONGEST_REMARK], file=sys.stderr)
    failure = _reported_failure(result) or next(iter(unreported), None)
    if failure and not 0 < score < math.inf:
        sys.exit(f"Error: the evaluator gave no score, as {failure}")
    if not math.isfinite(score):
        sys.exit(f"Error: the evaluator's score is {score}.")
    # The program's last line may lack its end.
    print()
    for name, value in {**_numbers(result.metrics), SCORE: score}.items():
        if math.isfinite(value):
            print(f"METRIC {re.sub(r'[^0-9A-Za-z_.]+', '_', name)}={value!r}")


if __name__ == "__main__":
    main()
elif __name__ == "__mp_main__":
    # This is a new process of the evaluator's, which will import the evaluator again.
    _supply_result_class()
