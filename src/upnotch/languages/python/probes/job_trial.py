"""Makes some of a job's calls as their benchmark would, and says what they do and cost.

This serves `init --from-script`. The scope is the code that experiments may edit.
"""

from __future__ import annotations

import asyncio
import contextlib
import inspect
import io
import itertools
import os
import pickle
import signal
import sys
import time
import types
from collections.abc import Iterator
from resource import RUSAGE_SELF, getrusage
from typing import Any, Callable

from . import job_arguments
from .fence import Fence
from .job_arguments import Arguments
from .observed_calls import ProjectModules, Unfit
from .scope_tracer import ScopeTracer

# An iterator that gives this many items is taken to have no end.
_MOST_ITEMS = 2_000_000
# Calls that give up the CPU, and have it for less than this share of their time, are waiting for something.
_LEAST_CPU_SHARE = 0.15
# A CPU clock may be too coarse to tell that of shorter calls.
_COARSE_SECONDS = 0.03
# The first run may take this much CPU time, or that much where it may have to compile.
_MOST_SECONDS = 2.5
_COMPILING_SECONDS = 20
# Calls are not traced to their end if they take longer than this.
_LONGEST_TRACED_SECONDS = 1


class Trial:
    """Tries calls of one function. Use it in a fork, since the calls may do anything to their process."""

    def __init__(self, call: Callable[[Arguments], Any], request: Any) -> None:
        self._call = call
        self._request = request
        self._lazy = ""
        self._loop: Any = None

    def harmless(self, work: Callable[[], Any]) -> dict[str, Any]:
        """Return an empty answer, or raise `Unfit` if the work has an effect outside the process."""
        with self._fenced():
            work()
        return {}

    @contextlib.contextmanager
    def _fenced(self) -> Iterator[io.StringIO]:
        """Yield what the code inside prints. Raise `Unfit` if it fails, or has another effect."""
        fence = Fence(os.getcwd(), os.environ["TMPDIR"], sandboxed=False)
        # An event loop opens sockets of its own, which the fence would block.
        self._loop = self._loop or asyncio.new_event_loop()
        printed = io.StringIO()
        fence.armed = True
        try:
            with contextlib.redirect_stdout(printed), contextlib.redirect_stderr(printed):
                yield printed
        except (Exception, SystemExit):
            raise Unfit(fence.effect or "it fails outside its job") from None
        finally:
            fence.armed = False
        if fence.effect:
            raise Unfit(fence.effect)

    def run(self, pickled_calls: bytes) -> dict[str, Any]:
        """Make the calls once to fill any caches, once to time them, and once to see which functions they enter."""
        with self._fenced():
            calls = pickle.loads(pickled_calls)
            before = job_arguments.dumps(calls)
            # The signal has no handler, and so ends the fork.
            signal.setitimer(signal.ITIMER_PROF, _COMPILING_SECONDS if "numba" in sys.modules else _MOST_SECONDS)
            self._make(calls)
            signal.setitimer(signal.ITIMER_PROF, 0)
        with self._fenced() as printed:
            changes = not _pickles_to(calls, before)
            global_state = ProjectModules().snapshot()
            seconds = self._time(pickle.loads(pickled_calls))
            if sum(global_state.changes()) > 0:
                raise Unfit("it changes global state")
            tracer = ScopeTracer(self._request["scope"])
            calls = pickle.loads(pickled_calls)
            with tracer.tracing():
                self._make(calls if seconds < _LONGEST_TRACED_SECONDS else [])
        if seconds < _LONGEST_TRACED_SECONDS and tuple(self._request["place"]) not in tracer.entered:
            raise Unfit("a repeated call is answered from a cache")
        return {
            "seconds": seconds,
            "bytes": len(pickled_calls),
            "changes": changes,
            "prints": bool(printed.tell()),
            "lazy": self._lazy,
            "entered": sorted(tracer.entered),
        }

    def _time(self, calls: list[Arguments]) -> float:
        """Return the seconds that the calls take, less any that a busy machine has added."""
        waits_before = getrusage(RUSAGE_SELF).ru_nvcsw
        started, cpu_before = time.perf_counter(), time.process_time()
        self._make(calls)
        seconds, cpu_seconds = time.perf_counter() - started, time.process_time() - cpu_before
        if seconds < _COARSE_SECONDS:
            return seconds
        has_waited = getrusage(RUSAGE_SELF).ru_nvcsw > waits_before
        if has_waited and cpu_seconds < _LEAST_CPU_SHARE * seconds:
            raise Unfit("it waits")
        return min(seconds, cpu_seconds or seconds)

    def _make(self, calls: list[Arguments]) -> None:
        for arguments in calls:
            result = self._call(arguments)
            if inspect.isasyncgen(result):
                raise Unfit("it is an asynchronous generator")
            if inspect.iscoroutine(result):
                self._lazy = "coroutine"
                self._loop.run_until_complete(result)
            elif isinstance(result, (types.GeneratorType, map, filter, zip)):
                self._lazy = "iterator"
                if sum(1 for _ in itertools.islice(result, _MOST_ITEMS)) == _MOST_ITEMS:
                    raise Unfit("its result cannot be read to the end")


def _pickles_to(value: Any, expected: bytes) -> bool:
    with contextlib.suppress(Exception):
        return job_arguments.dumps(value) == expected
    return False
