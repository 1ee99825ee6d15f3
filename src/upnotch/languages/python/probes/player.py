"""Plays a case, and says how each step came out. Answers and timings come from this one path, so the calls that are
timed are the calls that are checked."""

from __future__ import annotations

import dis
import importlib
import inspect
import io
import json
import os
import sys
from collections.abc import AsyncGenerator, Coroutine, Iterator
from itertools import islice
from time import perf_counter_ns, process_time_ns
from typing import Any

from ....oracle.portable import schema
from ....oracle.portable.schema import Step
from . import builder
from .fence import Fence
from .state import Snapshot
from .views import Viewer

_MOST_ITEMS = 200_000
_RAISE = dis.opmap["RAISE_VARARGS"]


class Played:
    def __init__(self) -> None:
        self.outcomes: list[dict[str, Any]] = []
        # In the timed steps; in looking at outcomes; and of that, in reading objects, where a lazy one does its work.
        self.ns = self.cpu_ns = self.view_ns = self.read_ns = 0


class CasePlayer:
    def __init__(self, sandboxed: bool) -> None:
        self._checkout = os.path.join(os.getcwd(), "")
        self.fence = Fence(self._checkout, os.environ["TMPDIR"], sandboxed)
        self._loop: Any = None
        self.on_clock = self._rehearsing = False
        # The last result, and how it looked then.
        self._earlier: tuple[Any, str] | None = None

    def play(self, steps: list[Step], repeats: int = 0, look: bool = True) -> Played:
        """With `repeats`, each timed step is first made so many times off the clock, with the same objects."""
        # Steps that build on each other can only be repeated as a whole.
        if repeats and _build_on_each_other(steps):
            self._rehearsing, repeats = True, 0
            self.play(steps)
            self._rehearsing = False
        played = Played()
        results: dict[int, Any] = {}
        watched = any(step["timed"] for step in steps)
        stdout = sys.stdout
        try:
            for index, step in enumerate(steps):
                sys.stdout = printed = io.StringIO()
                try:
                    function = builder.build(step["f"], results)
                    args = [builder.build(spec, results) for spec in step["args"]]
                    kwargs = {name: builder.build(spec, results) for name, spec in step["kwargs"].items()}
                except Exception as error:
                    played.outcomes.append({"step": index, "unbuilt": f"{type(error).__name__}: {error}"[:200]})
                    break
                outcome: dict[str, Any] = {"step": index}
                self.fence.armed = True
                try:
                    for _ in range(repeats * step["timed"]):
                        args, kwargs = self._repeat(function, args, kwargs, step, results)
                    self.on_clock, cpu = step["timed"] and not self._rehearsing, process_time_ns()
                    started = perf_counter_ns()
                    result = function(*args, **kwargs)
                    elapsed = perf_counter_ns() - started
                    if isinstance(result, (Iterator, Coroutine, AsyncGenerator)):
                        started = perf_counter_ns()
                        result = self.finish(result, step)
                        elapsed += perf_counter_ns() - started
                    played.ns += elapsed * step["timed"]
                    played.cpu_ns += min(elapsed, process_time_ns() - cpu) * step["timed"]
                    results[index] = result
                except (Exception, SystemExit) as error:
                    outcome.update(self._raised(error, step))
                self.on_clock = False
                # Set-up is judged by what the timed steps then do, and a long run of steps by a sample and its end.
                sampled = len(steps) - index < 50 or index % (1 + len(steps) // 200) == 0
                if "raises" in outcome or (look and sampled and (step["timed"] or not watched)):
                    started = perf_counter_ns()
                    played.read_ns += self._look(outcome, results.get(index), step, [*args, *kwargs.values()], printed)
                    played.view_ns += perf_counter_ns() - started
                    played.outcomes.append(outcome)
                self.fence.armed = False
            else:
                made = [results[i] for i, step in enumerate(steps) if step.get("object") and i in results]
                if look and made and len(steps) > 1:
                    played.outcomes.append({"step": len(steps) - 1, "objects": Viewer()(made[:3] + made[3:][-3:])})
        finally:
            sys.stdout, self.fence.armed = stdout, False
        return played

    def _repeat(self, function: Any, args: Any, kwargs: Any, step: Step, results: dict[int, Any]) -> tuple[Any, Any]:
        """Return the arguments for the next call: the same objects, unless this one has used them up."""
        given = [*args, *kwargs.values()]
        before = Snapshot(given, lambda _: False)
        self.finish(function(*args, **kwargs), step)
        if not (before.changes() or any(isinstance(value, Iterator) for value in given)):
            return args, kwargs
        self.fence.armed = False
        fresh = [builder.build(spec, results) for spec in schema.arguments(step)]
        self.fence.armed = True
        return fresh[: len(args)], dict(zip(kwargs, fresh[len(args) :]))

    def _look(self, outcome: dict[str, Any], result: Any, step: Step, given: list[Any], printed: io.StringIO) -> int:
        view, started = Viewer(), perf_counter_ns()
        if "raises" not in outcome:
            outcome["value"] = ["iterator", view.items(result)] if type(result) is _Drained else view(result)
        read_ns = 0 if view.is_plain else perf_counter_ns() - started
        changeable = [
            value
            for value, spec in zip(given, schema.arguments(step))
            if type(spec) is list and spec[0] not in ("ref", "iterator", "global", "pickle", "file", "datetime", "date")
        ]
        if changeable:
            given_view = Viewer()
            outcome["arguments"] = given_view(changeable)
            outcome["shares"] = not view.containers.keys().isdisjoint(given_view.containers)
        if self._earlier and json.dumps(Viewer()(self._earlier[0])) != self._earlier[1]:
            outcome["overwrites"] = True
        # Only a small, plain result of a call that stands alone: any other may change for a good reason.
        is_alone = "value" in outcome and not schema.references(step) and not step.get("object")
        keeps = is_alone and view.containers and view.is_small and not isinstance(result, _Drained)
        self._earlier = (result, json.dumps(outcome["value"])) if keeps else None
        if text := printed.getvalue():
            outcome["printed"] = view(text)
        return read_ns

    def finish(self, result: Any, step: Step) -> Any:
        """Do the work that a result has put off."""
        if inspect.isasyncgen(result):
            result = _drain(result, step.get("take", 1000))
        if inspect.iscoroutine(result):
            self.fence.armed = False
            self._loop = self._loop or importlib.import_module("asyncio").new_event_loop()
            self.fence.armed = True
            result = self._loop.run_until_complete(result)
        if isinstance(result, Iterator) and not step.get("object") and not isinstance(result, io.IOBase):
            return _Drained(islice(result, step.get("take", _MOST_ITEMS)))
        return result

    def _raised(self, error: BaseException, step: Step) -> dict[str, Any]:
        last: Any = error.__traceback__
        while last.tb_next:
            last = last.tb_next
        code = last.tb_frame.f_code
        # A `raise` of the project's own, or an error that a test saw this call give.
        deliberate = code.co_filename.startswith(self._checkout) and code.co_code[last.tb_lasti] == _RAISE
        return {
            "raises": [kind.__name__ for kind in type(error).__mro__ if not kind.__name__.startswith("_")],
            "deliberate": deliberate or step.get("raised") == type(error).__name__,
        }


def _build_on_each_other(steps: list[Step]) -> bool:
    needs = [found for step in steps if step["timed"] and (found := schema.references(step))]
    return len(needs) > 1 or any(steps[reference[2][0]]["timed"] for found in needs for reference in found)


class _Drained(list):  # type: ignore[type-arg]
    pass


async def _drain(generator: Any, most: int) -> _Drained:
    items = _Drained()
    async for item in generator:
        items.append(item)
        if len(items) >= most:
            break
    return items
