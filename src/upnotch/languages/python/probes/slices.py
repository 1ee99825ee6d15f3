"""Times slices of work when upnotch says so."""

from __future__ import annotations

import _thread
import contextlib
import gc
import os
import re
import signal
import sys
from collections.abc import Iterator
from itertools import count, repeat
from resource import RUSAGE_CHILDREN, RUSAGE_SELF, getrusage
from time import perf_counter_ns, process_time_ns, sleep, thread_time_ns
from typing import Any, Callable

from .channel import Channel

__tracebackhide__ = True
_MOST_EVENTS = 100_000
_LONGEST_WAIT_NS = 500_000_000

# Does the work so many times, and returns the nanoseconds that count.
Work = Callable[[int], int]
# Set by the profiler: what is entered around the timed part of the work, and what answers the command `profile`.
watcher: contextlib.AbstractContextManager[None] = contextlib.nullcontext()
profile: Callable[[Work, float], dict[str, Any]]


class TooSlow(BaseException):
    """Not an Exception, which the project's code might swallow."""


@contextlib.contextmanager
def limited(seconds: float) -> Iterator[None]:
    """Interrupt the project's code after so many seconds, unless that is 0."""

    def interrupt(_: int, frame: Any) -> None:
        # Not while it waits for upnotch, which would leave the two out of step.
        if not frame.f_globals.get("__name__", "").startswith("_upnotch."):
            raise TooSlow(f"it takes over {seconds:g} s")
        signal.setitimer(signal.ITIMER_REAL, 0.0013)

    if seconds:
        signal.signal(signal.SIGALRM, interrupt)
        signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        yield
    finally:
        if seconds:
            signal.setitimer(signal.ITIMER_REAL, 0)


def looped(function: Callable[..., Any], args: Any, kwargs: Any) -> Work:
    def work(calls: int) -> int:
        loop = repeat(None, calls)
        with watcher:
            started = perf_counter_ns()
            for _ in loop:
                function(*args, **kwargs)
            return perf_counter_ns() - started

    return work


def without_collector(work: Work) -> Work:
    """The garbage collector is on again between slices, so that cycles do not fill the memory."""

    def timed(calls: int) -> int:
        was_on = gc.isenabled()
        gc.disable()
        try:
            return work(calls)
        finally:
            if was_on:
                gc.enable()

    return timed


def _cpu_elsewhere() -> float:
    children = getrusage(RUSAGE_CHILDREN)
    return process_time_ns() - thread_time_ns() + (children.ru_utime + children.ru_stime) * 1e9


def _wait_for_threads(threads: int) -> int:
    """Work left on new threads counts, for as long as they stay busy. An idle pool costs nothing."""
    started = busy_until = perf_counter_ns()
    while _thread._count() > threads and perf_counter_ns() - started < _LONGEST_WAIT_NS:
        cpu = _cpu_elsewhere()
        sleep(0.0005)
        if _cpu_elsewhere() - cpu > 50_000:
            busy_until = perf_counter_ns()
        elif perf_counter_ns() - busy_until > 10_000_000:
            break
    return busy_until - started


def _reach(work: Work) -> list[str]:
    """The functions that one call runs, as `file:line:name`; compiled ones as `module::name`."""
    codes, compiled, events = set(), set(), count()

    def note(frame: Any, event: str, function: Any) -> None:
        codes.add(frame.f_code)
        if next(events) > _MOST_EVENTS:  # tracing is slow, and a long call mostly repeats itself
            sys.setprofile(None)
        if event == "c_call":
            owner = getattr(function, "__module__", None) or type(function.__self__).__module__
            compiled.add(f"{owner}::{function.__qualname__}")

    sys.setprofile(note)
    try:
        work(1)
    finally:
        sys.setprofile(None)
    own = [code for code in codes if code.co_filename.startswith(os.getcwd() + os.sep)]
    files = {code.co_filename for code in codes if not code.co_filename.startswith(os.path.dirname(__file__))}
    files |= {str(getattr(sys.modules.get(name.partition(":")[0]), "__file__", "")) for name in compiled}
    # The methods of attrs and dataclasses are generated.
    for mark, pattern in (("<generated>", r"^<(?!frozen)"), ("<library>", r"/site-packages/(?!_pytest|pluggy)")):
        compiled |= {f"{mark}::" for file in files if re.search(pattern, file)}
    return [*(f"{os.path.relpath(c.co_filename)}:{c.co_firstlineno}:{c.co_name}" for c in own), *compiled]


def serve(channel: Channel, name: str, work: Work) -> None:
    cores = os.sched_getaffinity(0) if sys.platform == "linux" else None
    cpu_clock_is_fine = len({process_time_ns() for _ in range(20)}) > 5  # some sandboxes count in ticks of 10 ms
    channel.send("at", id=name)
    try:
        while (command := channel.receive())["do"] != "next":
            if command["do"] == "pin":
                os.sched_setaffinity(0, {command["core"]})
                channel.send("pinned")
                continue
            if command["do"] == "profile":
                channel.send("profiled", **profile(work, command["seconds"]))  # noqa: F821
                continue
            if command["do"] == "reach":
                channel.send("reached", ids=_reach(work))
                continue
            elsewhere, waits, cpu = _cpu_elsewhere(), getrusage(RUSAGE_SELF).ru_nvcsw, process_time_ns()
            threads = _thread._count()
            started = perf_counter_ns()
            ns = work(command["calls"])
            ns += _wait_for_threads(threads)
            whole = perf_counter_ns() - started
            # Time off the CPU is the work's own if it chose to wait, and the machine's if not.
            cpu, waited = process_time_ns() - cpu, getrusage(RUSAGE_SELF).ru_nvcsw > waits
            # With much untimed set-up there is no telling which part lost the CPU, unless the work has kept count.
            cpu = getattr(work, "cpu_ns", ns if ns < whole * 0.8 else ns * cpu // max(whole, 1))
            own = ns if waited or not cpu_clock_is_fine else min(ns, cpu)
            elsewhere = _cpu_elsewhere() - elsewhere
            channel.send(
                "timed", ns=ns, own_ns=own, whole_ns=whole, elsewhere_ns=elsewhere, **getattr(work, "report", {})
            )
    finally:
        if cores:
            os.sched_setaffinity(0, cores)
