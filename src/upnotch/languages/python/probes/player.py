"""Plays a case: builds each step's arguments, makes the call, and says how it came out and how long it took.

A case is a list of recorded calls, its steps. To view a result is to describe it as plain data, which upnotch compares
between two checkouts. Results and timings both come from here, so the calls that are timed are the calls that are
checked.

A step stores its function ("f") and its arguments as JSON, from which `builder.build` makes live objects, given the
`results` of the earlier steps. A step is "timed" if a benchmark times it, and is otherwise set-up or a test's call.
"""

from __future__ import annotations

import importlib
import inspect
import io
import os
import sys
from collections.abc import AsyncGenerator, Coroutine, Iterator
from itertools import accumulate, islice
from time import perf_counter_ns, process_time_ns
from typing import Any, NamedTuple

from ....oracle.portable import schema
from ....oracle.portable.outcomes import Outcome
from ....oracle.portable.schema import Step
from . import builder, entered, step_outcomes, user_functions
from .fence import Fence
from .state import ObjectSnapshot
from .step_outcomes import OutcomeViewer

# No more than this is read of a generator, unless the recording says how far it was read.
_MOST_ITEMS = 200_000
_MOST_ASYNC_ITEMS = 1000
# Of a long case, this many steps at the end are viewed.
_LAST_STEPS_VIEWED = 49
# Besides, up to this many steps are viewed that are spread evenly over the case.
_SPREAD_STEPS_VIEWED = 200
# A result at the end of a chain of calls, such as a partial sum, may show every link of it. So the chains behind the
# viewed results have at most about this many links in all.
_MOST_LINKS_VIEWED = 1_250


class Played(NamedTuple):
    """How a case came out."""

    outcomes: list[Outcome]
    # The timed steps took this long by the wall clock, and this much CPU time.
    ns: int
    cpu_ns: int
    # Viewing the outcomes took this long. `read_ns` of that went on reading objects, where a lazy one does its work.
    view_ns: int
    read_ns: int


class _Call:
    """One step with its live function and arguments, and what came of calling it."""

    def __init__(self, step: Step, results: dict[int, Any]) -> None:
        self.step = step
        self.function = builder.build(step["f"], results)
        self.build_arguments(results)
        self.result: Any = None
        # This is the part of the outcome that describes an error. It is empty if the call has returned.
        self.failure: Outcome = {}
        # These are further parts of the outcome, for a step that asks for them.
        self.notes: Outcome = {}
        self.ns = 0
        self.cpu_ns = 0

    def build_arguments(self, results: dict[int, Any]) -> None:
        self.args = [builder.build(spec, results) for spec in self.step["args"]]
        self.kwargs = {name: builder.build(spec, results) for name, spec in self.step["kwargs"].items()}

    def arguments(self) -> list[Any]:
        return [*self.args, *self.kwargs.values()]


class CasePlayer:
    """Plays cases one after another in this process. While its `fence` is armed, harmful effects are blocked."""

    def __init__(self, sandboxed: bool) -> None:
        self._checkout = os.path.join(os.getcwd(), "")
        self.fence = Fence(self._checkout, os.environ["TMPDIR"], sandboxed)
        # Whether a timed call is running. A tracer counts work only then.
        self.on_clock = False
        self._is_rehearsing = False
        self._viewer = OutcomeViewer()
        self._event_loop: Any = None
        # The latest `finish` has spent this long on starting and stopping the event loop, which no benchmark times.
        self._loop_ns = 0

    def play(self, steps: list[Step], repeats: int = 0, look: bool = True) -> Played:
        """Play the steps in order. Without `look`, only the steps that fail have an outcome.

        With `repeats`, each timed step is first made that many times off the clock, with the same objects.
        """
        # Steps that build on each other cannot be repeated one by one. Instead the whole case is played once
        # beforehand, as a rehearsal during which `on_clock` stays false.
        if repeats and _build_on_each_other(steps):
            self._is_rehearsing = True
            self.play(steps)
            self._is_rehearsing = False
            repeats = 0
        stdout = sys.stdout
        try:
            return self._play_steps(steps, repeats, look)
        finally:
            sys.stdout = stdout
            self.fence.armed = False

    def finish(self, result: Any, step: Step) -> Any:
        """Do the work that a generator or a coroutine has put off, and return what it gives.

        The step's "take" says how many items to read. An iterator that is an "object" of the project's, or a file, is
        left unread.
        """
        self._loop_ns = 0
        if inspect.isasyncgen(result):
            result = _drain(result, step.get("take", _MOST_ASYNC_ITEMS))
        if inspect.iscoroutine(result):
            started = perf_counter_ns()
            # An event loop opens sockets of its own, which the fence would block, so it is off while the loop is made.
            was_armed = self.fence.armed
            self.fence.armed = False
            self._event_loop = self._event_loop or importlib.import_module("asyncio").new_event_loop()
            self.fence.armed = was_armed
            result, awaited_ns = self._event_loop.run_until_complete(_timed(result))
            self._loop_ns = perf_counter_ns() - started - awaited_ns
        if isinstance(result, Iterator) and not step.get("object") and not isinstance(result, io.IOBase):
            return step_outcomes.drained(islice(result, step.get("take", _MOST_ITEMS)))
        return result

    def _play_steps(self, steps: list[Step], repeats: int, look: bool) -> Played:
        viewed = _steps_to_view(steps) if look else set()
        results: dict[int, Any] = {}
        outcomes: list[Outcome] = []
        ns = cpu_ns = view_ns = read_ns = 0
        for index, step in enumerate(steps):
            sys.stdout = printed = io.StringIO()
            try:
                call = _Call(step, results)
            except Exception as error:
                outcomes.append({"step": index, **step_outcomes.unbuilt(error)})
                return Played(outcomes, ns, cpu_ns, view_ns, read_ns)
            self.fence.armed = True
            if "watched" in step:
                with entered.functions(self._checkout) as calls:
                    self._make(call, 0, results)
                call.notes["entered"] = sorted(calls)
            else:
                self._make(call, repeats if step["timed"] else 0, results)
            if not call.failure:
                results[index] = call.result
            if step["timed"]:
                ns += call.ns
                cpu_ns += call.cpu_ns
            if call.failure or index in viewed:
                started = perf_counter_ns()
                owner = getattr(call.function, "__self__", None)
                views, reading_ns = self._viewer.view(
                    step, owner, call.arguments(), call.result, bool(call.failure), printed
                )
                view_ns += perf_counter_ns() - started
                read_ns += reading_ns
                outcomes.append({"step": index, **call.failure, **call.notes, **views})
            self.fence.armed = False
            if index in viewed and not call.failure and ("store" in step or "consult" in step):
                outcomes[-1] |= user_functions.about_answer(step, call.result, results)
            # The next call's arguments may then get the same addresses, as in real use, which shows a cache by `id`.
            del call
        if look:
            # A closing outcome shows the project's objects that the case has made, as they are at its end.
            outcomes += step_outcomes.of_objects(steps, results)
        return Played(outcomes, ns, cpu_ns, view_ns, read_ns)

    def _make(self, call: _Call, repeats: int, results: dict[int, Any]) -> None:
        """Make a call, and leave its result or its failure, and its time, in `call`."""
        step = call.step
        try:
            for _ in range(repeats):
                self._repeat(call, results)
            # Nothing but the call itself may stand between the two readings of the clock.
            function, args, kwargs = call.function, call.args, call.kwargs
            self.on_clock = step["timed"] and not self._is_rehearsing
            cpu_started = process_time_ns()
            started = perf_counter_ns()
            result = function(*args, **kwargs)
            elapsed = perf_counter_ns() - started
            if isinstance(result, (Iterator, Coroutine, AsyncGenerator)):
                started = perf_counter_ns()
                result = self.finish(result, step)
                elapsed += perf_counter_ns() - started - self._loop_ns
            call.cpu_ns = min(elapsed, process_time_ns() - cpu_started)
            call.ns = elapsed
            call.result = result
        except (Exception, SystemExit) as error:
            call.failure = step_outcomes.raised(error, step, self._checkout)
        self.on_clock = False

    def _repeat(self, call: _Call, results: dict[int, Any]) -> None:
        """Make a call off the clock. If it changes its arguments or uses them up, build new ones for the next call."""
        arguments = call.arguments()
        # The lambda says that the snapshot looks into standard containers alone, and into no other object.
        before = ObjectSnapshot(arguments, lambda _: False)
        self.finish(call.function(*call.args, **call.kwargs), call.step)
        if before.changes() or any(isinstance(argument, Iterator) for argument in arguments):
            # Building an argument may write a recorded file, which the fence must not take for the call's doing.
            self.fence.armed = False
            call.build_arguments(results)
            self.fence.armed = True


def _steps_to_view(steps: list[Step]) -> set[int]:
    """Return the indexes of the steps whose outcomes are viewed.

    Set-up is judged by what the timed steps then do, and a long run of steps by a sample and by its end.
    """
    indexes = range(len(steps))
    stride = 1 + len(steps) // _SPREAD_STEPS_VIEWED
    sample = {*indexes[::stride], *indexes[-_LAST_STEPS_VIEWED:]}
    if any(step["timed"] for step in steps):
        sample = {index for index in sample if steps[index]["timed"]}
    links: list[int] = []
    for step in steps:
        links.append(1 + max((links[needed] for needed in schema.needed_steps(step)), default=0))
    by_links = sorted(sample, key=lambda index: (links[index], index))
    totals = accumulate(links[index] for index in by_links)
    # The last step is viewed however long its chain is, since a mistake in any link is likely to show there.
    return {*(index for index, total in zip(by_links, totals) if total <= _MOST_LINKS_VIEWED), *sorted(sample)[-1:]}


def _build_on_each_other(steps: list[Step]) -> bool:
    """Whether several timed steps use earlier results, or a timed step uses the result of another timed step."""
    needs = [schema.needed_steps(step) for step in steps if step["timed"]]
    dependent = [needed for needed in needs if needed]
    return len(dependent) > 1 or any(steps[index]["timed"] for needed in dependent for index in needed)


async def _timed(coroutine: Any) -> tuple[Any, int]:
    """Return the result of a coroutine, and its nanoseconds."""
    started = perf_counter_ns()
    result = await coroutine
    return result, perf_counter_ns() - started


async def _drain(generator: Any, most: int) -> list[Any]:
    """Return the first items of an asynchronous generator."""
    items = step_outcomes.drained(())
    async for item in generator:
        items.append(item)
        if len(items) >= most:
            break
    return items
