"""Finds the tolerance with which tests compare floats."""

import ast
import re
from collections.abc import Iterable
from statistics import median_high
from typing import NamedTuple

from upnotch.languages.python.judgements.uses import calls_in, last_name


class Tolerance(NamedTuple):
    relative: float
    absolute: float


# These functions compare within a tolerance, which is this one unless they are given another.
_DEFAULTS = {
    "approx": Tolerance(1e-6, 1e-12),
    "allclose": Tolerance(1e-5, 1e-8),
    "isclose": Tolerance(1e-5, 1e-8),
    "assert_allclose": Tolerance(1e-7, 0),
    "assert_close": Tolerance(1.3e-6, 1e-5),
    "assert_frame_equal": Tolerance(1e-5, 1e-8),
    "assert_series_equal": Tolerance(1e-5, 1e-8),
    "assertAlmostEqual": Tolerance(0, 5e-8),
    "assert_almost_equal": Tolerance(0, 1.5e-7),
    "assert_array_almost_equal": Tolerance(0, 1.5e-6),
}
_EQUALITY = re.compile(r"(?i)equal|close|approx")
# A test that allows more than this compares with a theory or a sample, and says nothing about rounding.
_LOOSEST = Tolerance(1e-2, 1e-3)


def is_comparison(call: ast.Call) -> bool:
    """Whether this calls a function that compares two values, such as `assertEqual` or `allclose`."""
    return bool(_EQUALITY.search(last_name(call.func)))


def usual(tests: Iterable[ast.AST]) -> Tolerance | None:
    """Return the median tolerance of the comparisons in these tests, or None if none has a tolerance."""
    found = [_of_call(call) for test in tests for call in calls_in(test) if last_name(call.func) in _DEFAULTS]
    found = [each for each in found if each.relative <= _LOOSEST.relative and each.absolute <= _LOOSEST.absolute]
    if not found:
        return None
    return Tolerance(median_high(each.relative for each in found), median_high(each.absolute for each in found))


def _of_call(call: ast.Call) -> Tolerance:
    name = last_name(call.func)
    is_of_math = name == "isclose" and ast.unparse(call.func) in ("isclose", "math.isclose")
    relative, absolute = Tolerance(1e-9, 0) if is_of_math else _DEFAULTS[name]
    given = {keyword.arg: keyword.value for keyword in call.keywords}
    if "lmost" in name and call.args[2:]:
        given["places"] = call.args[2]
    # Given `abs` alone, `approx` has no relative tolerance.
    if name == "approx" and "abs" in given:
        relative = 0
    for key, node in given.items():
        match key, node:
            case "rel" | "rtol" | "rel_tol", ast.Constant(float(value) | int(value)):
                relative = value
            case "abs" | "atol" | "abs_tol" | "delta", ast.Constant(float(value) | int(value)):
                absolute = value
            case "places" | "decimal", ast.Constant(int(value)):
                absolute = float(f"{0.5 if name.startswith('assertAl') else 1.5}e{-value}")
            case "check_exact", ast.Constant(True):
                relative = absolute = 0
    return Tolerance(relative, absolute)
