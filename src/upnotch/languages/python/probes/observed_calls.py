"""Makes recorded calls as a written benchmark would, and observes each: its time, its lines and what it changes.

`init --from-tests` uses this to find the calls of the tests that would make benchmarks. A case is a list of recorded
calls, its steps. The scope is the code that experiments may edit. A step stores its function ("f") and its arguments as
JSON, from which `builder.build` makes live objects, given the `results` of the earlier steps.
"""

from __future__ import annotations

import inspect
import os
import sys
import time
import types
from typing import Any

from ....oracle.portable import schema
from ....oracle.portable.schema import Step
from . import builder, state
from .player import CasePlayer
from .views import Viewer

# What was seen of one call. It has these keys:
#   "lines"     The different lines of the scope that ran. One number stands for both the file and the line.
#   "entry"     The first of them that ran, or None.
#   "work"      How many lines of the scope ran, with every repeat counted.
#   "ns"        How long the call took.
#   "lazy"      "coroutine", "iterator" or "async generator" if the result had to be awaited or read, or else "".
#   "kind"      The name of the result's type.
#   "compiled"  Whether the function is compiled code, whose lines cannot be seen.
#   "changes"   Whether the call changes the objects that it is given, and so cannot be repeated on them.
#   "keeps_data"  Whether it leaves its arrays and frames as they are, so that they can be built outside the timing.
Observation = dict[str, Any]

# A line's number is added to this many times the number of its file.
LINES_PER_FILE = 2**20
# An iterator that gives this many items is taken to have no end.
_MOST_ITEMS = 20_000
# These sorts of lazy results are read item by item.
_READ = ("iterator", "async generator")
# A glimpse shows at most about this many values of a result. Describing all of a large result would take most of the
# time.
_GLIMPSE_SIZE = 100


class Unfit(BaseException):
    """Says why a case would not make a benchmark. It is not an Exception, which the project's code might swallow."""


class ProjectModules:
    """The modules of the project that were loaded when this was made."""

    def __init__(self) -> None:
        checkout = os.path.join(os.getcwd(), "")
        self._modules = {
            name: module
            for name, module in list(sys.modules.items())
            if type(module) is types.ModuleType and str(vars(module).get("__file__")).startswith(checkout)
        }

    def snapshot(self) -> state.ObjectSnapshot:
        """Return a snapshot of all that the modules hold."""
        return state.ObjectSnapshot(self._modules.values(), self._owns)

    def _owns(self, value: Any) -> bool:
        """Whether `value` is a class or a function of the project's, or an instance of one of its classes."""
        if issubclass(type(value), (type, types.FunctionType)):
            return value.__module__ in self._modules
        return self.is_instance(value)

    def is_instance(self, value: Any) -> bool:
        return not issubclass(type(value), type) and type(value).__module__ in self._modules


class CallObserver:
    """Plays cases in this process. It knows the modules of the project that were loaded when it was made."""

    def __init__(self, player: CasePlayer, scope: list[str]) -> None:
        self._player = player
        self._file_numbers = {os.path.abspath(path): number for number, path in enumerate(scope)}
        self.project = ProjectModules()

    def observe(self, steps: list[Step], traced: bool, find_changes: bool = False) -> list[Observation]:
        """Play the steps. Lines are seen only if `traced`, and "changes" is always False without `find_changes`."""
        results: dict[int, Any] = {}
        observations = []
        for index, step in enumerate(steps):
            # These are the results of earlier steps that this step uses.
            given_objects = [results[schema.referred_step(reference)] for reference in schema.references(step)]
            before = None
            if find_changes and given_objects:
                before = state.ObjectSnapshot(given_objects, self.project.is_instance)
            results[index], observation = self._call(step, results, traced)
            if before is None:
                observation["changes"] = False
            elif not before.is_whole or before.changes():
                # A snapshot is not whole if it could miss a change, as in an iterator. A change is then assumed.
                observation["changes"] = True
            else:
                # A change that the snapshot has missed may still show in the work of a second call.
                _, repeated = self._call(step, results, traced)
                observation["changes"] = repeated["work"] != observation["work"]
            observations.append(observation)
        return observations

    def glimpses(self, steps: list[Step]) -> list[Any]:
        """Play the steps, and return a glimpse of each result: a short description, as data that can be compared."""
        results: dict[int, Any] = {}
        views = []
        for index, step in enumerate(steps):
            result, observation = self._call(step, results, traced=False)
            results[index] = result
            views.append(Viewer(_GLIMPSE_SIZE)(list(result) if observation["lazy"] in _READ else result))
        return views

    def _call(self, step: Step, results: dict[int, Any], traced: bool) -> tuple[Any, Observation]:
        """Make one call, and do any work that its result has put off. Return that result, and what was seen."""
        lines: list[int] = []

        def trace(frame: Any, event: str, _: Any) -> Any:
            file_number = self._file_numbers.get(frame.f_code.co_filename)
            if file_number is None:
                return None
            if event == "line":
                lines.append(file_number * LINES_PER_FILE + (frame.f_lineno or 0))
            return trace

        function = builder.build(step["f"], results)
        args = [builder.build(spec, results) for spec in step["args"]]
        kwargs = {name: builder.build(spec, results) for name, spec in step["kwargs"].items()}
        sys.settrace(trace if traced else None)
        try:
            started = time.perf_counter_ns()
            returned = function(*args, **kwargs)
            # A coroutine is awaited here, and an iterator is read for at most "take" items.
            result = self._player.finish(returned, {"take": _MOST_ITEMS, **step})
            ns = time.perf_counter_ns() - started
        finally:
            sys.settrace(None)

        laziness = _laziness(returned, result)
        if laziness in _READ and len(result) >= _MOST_ITEMS:
            raise Unfit("its result cannot be read to the end")
        return result, {
            "lines": sorted(set(lines)),
            "entry": lines[0] if lines else None,
            "work": len(lines),
            "ns": ns,
            "lazy": laziness,
            "kind": type(result).__name__,
            "keeps_data": traced and _keeps_data(step, [*args, *kwargs.values()], results),
            "compiled": not lines and _is_compiled(function),
        }


def is_data(spec: schema.Spec) -> bool:
    """Whether a spec is of an array, a frame or the like, which takes long to build."""
    return schema.tag(spec) in ("ndarray", *schema.DATA)


def _keeps_data(step: Step, passed: list[Any], results: dict[int, Any]) -> bool:
    """Whether the arrays and frames that a call was given still look like fresh ones."""
    # An argument that `init --from-tests` has grown is slow to build too.
    pairs = [
        (value, builder.build(spec, results))
        for spec, value in zip(schema.arguments(step), passed)
        if is_data(spec) or "grown" in step
    ]
    # Unlike NaN itself, its text is equal to itself.
    return all(repr(Viewer()(used)) == repr(Viewer()(fresh)) for used, fresh in pairs)


def _laziness(returned: Any, result: Any) -> str:
    """Say how a call had put off its work, given what it returned and what that led to."""
    if result is returned:
        return ""
    if inspect.isasyncgen(returned):
        return "async generator"
    return "coroutine" if inspect.iscoroutine(returned) else "iterator"


def _is_compiled(function: Any) -> bool:
    """Whether `function` is neither a class nor written in Python.

    `getattr` does not count, since a step calls it only to read a property of one of the project's objects.
    """
    inner = inspect.unwrap(getattr(function, "__func__", function))
    return not isinstance(inner, (type, types.FunctionType)) and inner is not getattr
