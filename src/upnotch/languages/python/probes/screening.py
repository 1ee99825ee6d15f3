"""Tries each recorded case in a process of its own, to see whether its calls would make a benchmark."""

from __future__ import annotations

import contextlib
import inspect
import json
import os
import signal
import sys
import tempfile
import time
import types
from collections.abc import Iterator
from resource import RUSAGE_SELF, getrusage
from typing import Any, NoReturn

from ....oracle.portable import schema
from ....oracle.portable.schema import Step
from . import blob_specs, builder, state
from .player import CasePlayer
from .views import Viewer

_CASE_SECONDS, _CASE_CPU_SECONDS = 5, 1
_WARM_UP_NS = 15e6
_GLIMPSE = 100
_MOST_ITEMS = 20_000
# In lines run. A call that does less, and leaves something behind, is there to leave it.
LIGHT_WORK = 100
SETS_STATE = "it changes global state"


class _Unfit(BaseException):
    """Not an Exception, which the project's code might swallow."""


def _waits(*_: Any) -> NoReturn:
    raise _Unfit("it waits")


class _NoInput:
    __getattr__ = __iter__ = _waits


def forbid_sleep() -> None:
    """Before the project is imported, which may bind the name."""
    time.sleep = _waits


def _is_compiled(function: Any) -> bool:
    inner = inspect.unwrap(getattr(function, "__func__", function))
    return not isinstance(inner, (type, types.FunctionType)) and inner is not getattr


class _Audition:
    def __init__(self, player: CasePlayer, scope: list[str]) -> None:
        self._player = player
        self._files = {os.path.abspath(path): number for number, path in enumerate(scope)}
        self._checkout = os.path.join(os.getcwd(), "")
        self._modules = {
            name: module
            for name, module in list(sys.modules.items())
            if type(module) is types.ModuleType and str(vars(module).get("__file__")).startswith(self._checkout)
        }
        self._globals = self._global_state()

    def _is_instance(self, value: Any) -> bool:
        return not issubclass(type(value), type) and type(value).__module__ in self._modules

    def _global_state(self) -> state.Snapshot:
        def is_ours(value: Any) -> bool:
            is_named = issubclass(type(value), (type, types.FunctionType))
            return value.__module__ in self._modules if is_named else self._is_instance(value)

        return state.Snapshot(self._modules.values(), is_ours)

    def _call(self, step: Step, results: dict[int, Any], traced: bool) -> tuple[Any, dict[str, Any]]:
        """Make the call as the written benchmark will."""
        lines: list[int] = []

        def trace(frame: Any, event: str, _: Any) -> Any:
            if (file := self._files.get(frame.f_code.co_filename)) is None:
                return None
            if event == "line":
                lines.append(file << 20 | (frame.f_lineno or 0))
            return trace

        function = builder.build(step["f"], results)
        args = [builder.build(spec, results) for spec in step["args"]]
        kwargs = {name: builder.build(spec, results) for name, spec in step["kwargs"].items()}
        sys.settrace(trace if traced else None)
        try:
            started = time.perf_counter_ns()
            result = function(*args, **kwargs)
            finished = self._player.finish(result, {"take": _MOST_ITEMS, **step})
            ns = time.perf_counter_ns() - started
        finally:
            sys.settrace(None)
        lazy = "" if finished is result else "coroutine" if inspect.iscoroutine(result) else "iterator"
        if inspect.isasyncgen(result) or (lazy == "iterator" and len(finished) >= _MOST_ITEMS):
            raise _Unfit("its result cannot be read to the end")
        return finished, {
            "lines": sorted(set(lines)),
            "entry": lines[0] if lines else None,
            "work": len(lines),
            "ns": ns,
            "lazy": lazy,
            "kind": type(finished).__name__,
            "compiled": not lines and _is_compiled(function),
        }

    def _run(self, steps: list[Step], traced: bool, watched: bool = False) -> list[dict[str, Any]]:
        """With `watched`, also find the calls that only read their objects, and so can be repeated on them."""
        results: dict[int, Any] = {}
        found = []
        for index, step in enumerate(steps):
            given = [results[reference[2][0]] for reference in schema.references(step)]
            before = state.Snapshot(given, self._is_instance) if watched and given else None
            results[index], seen = self._call(step, results, traced)
            seen["changes"] = bool(before and (not before.is_whole or before.changes()))
            if before and not seen["changes"]:
                seen["changes"] = self._call(step, results, traced)[1]["work"] != seen["work"]
            found.append(seen)
        return found

    @contextlib.contextmanager
    def _no_effects(self) -> Iterator[None]:
        fence, before = self._player.fence, state.of_process()
        with tempfile.TemporaryFile() as printed:
            for stream in (1, 2):
                os.dup2(printed.fileno(), stream)
            sys.stdin, fence.armed = _NoInput(), True
            try:
                yield
            except (Exception, SystemExit):
                raise _Unfit(fence.effect or "it fails outside its test") from None
            finally:
                fence.armed = False
            sys.stdout.flush()
            sys.stderr.flush()
            if fence.effect or os.fstat(printed.fileno()).st_size:
                raise _Unfit(fence.effect or "it prints")
        if state.of_process() != before:
            raise _Unfit("it depends on chance, or changes global state")

    def _timed(self, steps: list[Step]) -> tuple[list[int], bool]:
        """The time of each call, and whether the process chose to leave the CPU."""
        waits = getrusage(RUSAGE_SELF).ru_nvcsw
        return [seen["ns"] for seen in self._run(steps, traced=False)], getrusage(RUSAGE_SELF).ru_nvcsw > waits

    def _check_globals(self, steps: list[Step], cold: list[dict[str, Any]]) -> None:
        """After a first run that changed them. A cache may: it then takes another path, and stops growing."""
        before = self._global_state()
        warm = self._run(steps, traced=True)
        changes = before.changes()
        silent = [step for step, seen in zip(steps, warm) if seen["kind"] == "NoneType"]
        commands = [step for step in silent if changes or not schema.references(step)]
        # A counter changes every time, and is harmless.
        sets = not changes and all(a["lines"] == b["lines"] and b["work"] < LIGHT_WORK for a, b in zip(cold, warm))
        if commands or sets or sum(changes) > 0:
            raise _Unfit(SETS_STATE)

    def hear(self, steps: list[Step]) -> dict[str, Any]:
        with self._no_effects():
            cold = self._run(steps, traced=True)
            if self._globals.changes():
                self._check_globals(steps, cold)
            calls = self._run(steps, traced=True, watched=True)
            timings, waits = zip(*(self._timed(steps) for _ in range(3)))
        if all(waits):
            raise _Unfit("it waits")
        warms = sum(a["ns"] - 2 * b["ns"] for a, b in zip(cold, calls) if b["work"] > LIGHT_WORK) > _WARM_UP_NS
        for seen, times in zip(calls, zip(*timings)):
            seen["ns"] = min(times)
        first, second = self.answers(steps), self.answers(steps)
        return {"warms": warms, "calls": calls, "first": first, "second": second, "blobs": blob_specs.blobs(steps)}

    def answers(self, steps: list[Step]) -> list[Any]:
        """A glimpse of each result. The oracle's whole view of a large one would take most of the time."""
        results: dict[int, Any] = {}
        views = []
        for index, step in enumerate(steps):
            results[index], seen = self._call(step, results, traced=False)
            views.append(Viewer(_GLIMPSE)(list(results[index]) if seen["lazy"] == "iterator" else results[index]))
        return views


def _forked(audition: _Audition, steps: list[Step]) -> str:
    reading, writing = os.pipe()
    if not (pid := os.fork()):
        try:
            signal.alarm(_CASE_SECONDS)
            signal.setitimer(signal.ITIMER_VIRTUAL, _CASE_CPU_SECONDS)
            try:
                answer = audition.hear(steps)
            except _Unfit as unfit:
                answer = {"unfit": str(unfit)}
            with open(writing, "w") as pipe:
                pipe.write(json.dumps(answer))
        finally:
            os._exit(0)
    os.close(writing)
    with open(reading) as pipe:
        line = pipe.read()
    return '{"unfit": "it is too slow"}' if os.waitpid(pid, 0)[1] or not line else line


def screen_each(player: CasePlayer, jobs: list[Any], request: Any) -> None:
    """One line of JSON for each job, until the budget is spent. That is CPU time, unless the machine is very busy."""
    audition, deadline = _Audition(player, request["scope"]), time.monotonic() + 3 * request["budget"]
    with open(request["out"], "a") as out:
        for job in jobs:
            if sum(os.times()[:4]) > request["budget"] or time.monotonic() > deadline:
                return
            print(line := _forked(audition, job["steps"]), file=out, flush=True)
            # What a harmless case sets up on first use need not be set up again in every fork.
            if json.loads(line).get("warms"):
                audition.answers(job["steps"])
                audition = _Audition(player, request["scope"])


def play_together(player: CasePlayer, jobs: list[Any], request: Any) -> None:
    """The answer of each job's last call, all in this process, as the benchmarks will be."""
    audition = _Audition(player, request["scope"])
    player.fence.armed = True
    for job in jobs:
        signal.alarm(_CASE_SECONDS)
        try:
            answer = {"value": audition.answers(job["steps"])[-1]}
        except (Exception, SystemExit, _Unfit):
            answer = {}
        with open(request["out"], "a") as out:
            out.write(json.dumps(answer) + "\n")
