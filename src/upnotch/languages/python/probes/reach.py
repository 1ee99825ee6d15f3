"""Traces one call of a benchmark, to list the functions that it runs.

`init` learns from this whether a benchmark runs the code that is to get faster, and which tests are close to that code.
"""

from __future__ import annotations

import itertools
import os
import re
import sys
from types import CodeType
from typing import Any, Callable

# This keeps the module's frames out of pytest's tracebacks.
__tracebackhide__ = True

# Tracing is slow, and a long call mostly repeats itself.
_MOST_EVENTS = 100_000
# It matches the file name of code such as the methods of attrs and dataclasses: `<string>`, but not `<frozen os>`.
_GENERATED_FILE = r"^<(?!frozen)"
# It matches a file of any installed package but pytest's own.
_LIBRARY_FILE = r"/site-packages/(?!_pytest|pluggy)"


def functions_reached(work: Callable[[int], int]) -> list[str]:
    """Have `work` make one call of the benchmark, and return the functions that ran.

    The project's functions have the form `file:line:name`, and compiled ones `module::name`. The entry `<generated>::`
    stands for any generated code, and `<library>::` for any code of an installed package.
    """
    codes: set[CodeType] = set()
    compiled: set[str] = set()
    event_numbers = itertools.count()

    def note(frame: Any, event: str, function: Any) -> None:
        codes.add(frame.f_code)
        if next(event_numbers) > _MOST_EVENTS:
            sys.setprofile(None)
        if event == "c_call":
            # A method of a built-in type names no module, and its object's type does.
            module = getattr(function, "__module__", None) or type(function.__self__).__module__
            compiled.add(f"{module}::{function.__qualname__}")

    sys.setprofile(note)
    try:
        work(1)
    finally:
        sys.setprofile(None)
    return [*_project_functions(codes), *compiled, *_marks_for_other_code(codes, compiled)]


def _project_functions(codes: set[CodeType]) -> list[str]:
    checkout = os.getcwd() + os.sep
    return [
        f"{os.path.relpath(code.co_filename)}:{code.co_firstlineno}:{code.co_name}"
        for code in codes
        if code.co_filename.startswith(checkout)
    ]


def _marks_for_other_code(codes: set[CodeType], compiled: set[str]) -> list[str]:
    """Return `<generated>::` if generated code has run, and `<library>::` if an installed package's code has."""
    probes_folder = os.path.dirname(__file__)
    files = {code.co_filename for code in codes if not code.co_filename.startswith(probes_folder)}
    for function in compiled:
        module = sys.modules.get(function.partition(":")[0])
        files.add(str(getattr(module, "__file__", "")))
    marks = []
    if any(re.search(_GENERATED_FILE, file) for file in files):
        marks.append("<generated>::")
    if any(re.search(_LIBRARY_FILE, file) for file in files):
        marks.append("<library>::")
    return marks
