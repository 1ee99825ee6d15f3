"""Runs a whole test with a small change to its calls of one function, and says how that came out.

This reaches code that works only inside its test, as a model with a database does. `oracle/call_changes.py` describes
the changes. They are made in the test's own code, so it does not matter how a candidate implements the function.
"""

from __future__ import annotations

import ast
import builtins
import contextlib
import inspect
import types
from collections.abc import Iterator
from time import process_time
from typing import Any, Callable

from ....oracle.portable.outcomes import Outcome
from . import benchmark_results, in_tests, slices

PLACE = "call"
# The rewritten test finds its hook under this global name.
_HOOK = "_upnotch_call_"
_MOST_RESULTS = 200
# All the runs of one test may take this many times a change's limit in CPU time, and each this many on the clock.
_CPU_LIMITS_PER_TEST = 8
_WALL_LIMITS_PER_RUN = 20
_WORDS = {
    "twice": "is made twice",
    "later": "is made again after the next other call",
    "upper": "has its texts in capitals",
}


def save_outcomes(items: list[Any], request: Any) -> None:
    """Run those of these benchmarks that are whole tests with each of their changes, as far as there is time."""
    whole = {f"{in_tests.FILE}::{name}" for name, entry in in_tests.read_table().items() if not entry.get("request")}
    for item in (item for item in items if item.nodeid in whole):
        cpu_before = process_time()
        for change, seconds in request["changes"][item.nodeid]:
            if change[0] != PLACE or process_time() - cpu_before > _CPU_LIMITS_PER_TEST * seconds:
                continue
            if outcome := _outcome_of(item, change, _WALL_LIMITS_PER_RUN * seconds):
                benchmark_results.save(request["out"], benchmark_results.key_of(item.nodeid, change), [outcome])
        in_tests.tear_down(item, None)


def _outcome_of(item: Any, change: list[Any], seconds: float) -> Outcome | None:
    """Return the view of the test's plain results and of how it ends, with the change in words under "sent".

    Return None if the change does not apply. If anything but an assertion of the test's fails, the outcome shows that
    error and has no "sent", by which upnotch knows not to keep such a variant of the baseline commit.
    """
    _place, name, way = change
    # The test of a class is a bound method.
    function = inspect.unwrap(getattr(item.function, "__func__", item.function))
    code = _rewritten(function, name) if isinstance(function, types.FunctionType) else None
    if not code:
        return None
    run = _Run(name, way)

    def around(body: Callable[[], None]) -> None:
        with _running(function, code, run.hook), slices.limited(seconds):
            body()

    failure = ""
    try:
        in_tests.run_afresh(item, around)
    except in_tests.TestFailedError as error:
        crash = getattr(error.args[0].longrepr, "reprcrash", None)
        if not crash:
            return None
        failure = "" if crash.message.startswith(("assert", "AssertionError")) else crash.message.partition(":")[0]
    if not run.is_changed:
        return None
    sent = f"Each call of {name} {_WORDS[way]}."
    if failure:
        return benchmark_results.outcome_of({"change": sent, "results": [*run.results, ("raises", failure)]})
    return {**benchmark_results.outcome_of({"change": sent, "results": run.results}), "sent": sent}


class _Run:
    """One run of a test with one change."""

    def __init__(self, name: str, way: str) -> None:
        self._name = name
        self._way = way
        self.is_changed = False
        # These are the names of the calls that have returned, each with what is plain in its result.
        self.results: list[Any] = []
        # These calls are yet to be made again.
        self._put_off: list[Callable[[], Any]] = []

    def hook(self, name: str, function: Any) -> Any:
        """Return what the test calls in place of `function`."""

        def call(*args: Any, **kwargs: Any) -> Any:
            result = self._changed(function, args, kwargs) if name == self._name else function(*args, **kwargs)
            self._note(name, result)
            while self._put_off and name != self._name:
                self.is_changed = True
                self._note(self._name, self._put_off.pop(0)())
            return result

        return call

    def _note(self, name: str, result: Any) -> None:
        if len(self.results) < _MOST_RESULTS:
            self.results.append((name, _plain(result)))

    def _changed(self, function: Any, args: Any, kwargs: Any) -> Any:
        if self._way in ("twice", "later"):
            first = function(*args, **kwargs)
            # A lazy result has not done its work, and an iterator among the arguments may be used up.
            has_iterator = any(isinstance(each, Iterator) for each in (first, *args, *kwargs.values()))
            if has_iterator or inspect.isawaitable(first):
                return first
            if self._way == "later":
                self._put_off.append(lambda: function(*args, **kwargs))
                return first
            self.is_changed = True
            return function(*args, **kwargs)
        self.is_changed |= any(type(each) is str and each != each.upper() for each in (*args, *kwargs.values()))
        return function(*map(_upper, args), **{key: _upper(value) for key, value in kwargs.items()})


def _plain(result: Any) -> Any:
    """Return what can be told of a result without running any code, which might change what the test sees next."""
    if type(result) is list:
        return f"{len(result)} items"
    return result if type(result) in (bool, int, float, str) else None


def _upper(value: Any) -> Any:
    return value.upper() if type(value) is str else value


@contextlib.contextmanager
def _running(function: Any, code: types.CodeType, hook: Any) -> Iterator[None]:
    """Give a function other code for a while, so that its decorators and its fixtures stay."""
    original = function.__code__
    function.__code__, function.__globals__[_HOOK] = code, hook
    try:
        yield
    finally:
        function.__code__ = original
        del function.__globals__[_HOOK]


def _rewritten(function: Any, name: str) -> types.CodeType | None:
    """Return a test's code with `f(x)` written as `hook("f", f)(x)`, or None if it does not call `name`."""
    code = function.__code__
    if code.co_freevars or name not in code.co_names:
        return None
    with open(code.co_filename, "rb") as file:
        nodes = ast.walk(ast.parse(file.read()))
    definitions = (node for node in nodes if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef)))
    # A function's first line is that of its first decorator.
    test = next((each for each in definitions if [*each.decorator_list, each][0].lineno == code.co_firstlineno), None)
    if not test:
        return None
    for call in [node for statement in test.body for node in ast.walk(statement) if isinstance(node, ast.Call)]:
        called = getattr(call.func, "attr", "") or getattr(call.func, "id", "")
        # A built-in such as `locals` looks at its caller.
        is_built_in = isinstance(call.func, ast.Name) and hasattr(builtins, called)
        if called and not called.startswith("_") and not is_built_in:
            call.func = ast.Call(ast.Name(_HOOK, ast.Load()), [ast.Constant(called), call.func], [])
    module = compile(ast.fix_missing_locations(ast.Module([test], [])), code.co_filename, "exec", dont_inherit=True)
    return next(each for each in module.co_consts if isinstance(each, types.CodeType) and each.co_name == test.name)
