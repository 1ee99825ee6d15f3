"""Obeys upnotch's commands at one benchmark. The main one times a slice, which is a given number of calls.

upnotch has two checkouts take turns at slices, so that the machine's load hits both alike. This module is part of the
probe, which is upnotch's code in the project's process.

Some of this runs on the clock. Nothing here may add a frame beneath the benchmark, or work inside the timed loop.
"""

from __future__ import annotations

import _thread
import contextlib
import gc
import os
import signal
import sys
from collections.abc import Iterator
from itertools import repeat
from resource import RUSAGE_CHILDREN, RUSAGE_SELF, getrusage
from time import process_time_ns, thread_time_ns
from typing import Any, Callable

from .channel import Channel
from .clocks import perf_counter_ns, sleep
from .reach import functions_reached

# This keeps the module's frames out of pytest's tracebacks.
__tracebackhide__ = True

_NS_PER_SECOND = 1e9
# An interruption that finds a probe's own code running is tried again after this long.
_INTERRUPT_AGAIN_SECONDS = 0.0013
# The wait for new threads looks at them this often.
_THREAD_POLL_SECONDS = 0.0005
# The threads are busy if they have used this much CPU time since the last look.
_BUSY_CPU_NS = 5e4
# The wait ends once the threads have been idle for this long.
_IDLE_NS = 1e7
# It ends after this long in any case.
_LONGEST_WAIT_NS = 5e8
# A slice whose timed part is a smaller share of it than this has much untimed set-up.
_MOSTLY_TIMED_SHARE = 0.8
# The CPU clock is read this many times in a row to test it.
_CLOCK_READINGS = 20
# A fine clock gives more than this many different values in those readings.
_COARSE_CLOCK_VALUES = 5

# A `Work` takes a number of calls to make, and returns the nanoseconds that count. It may have two attributes,
# which describe its last slice: `cpu_ns` is the CPU time of the timed part, and `report` has further fields for the
# message "timed".
Work = Callable[[int], int]

# This is entered around the timed part. The profiler replaces it.
watcher: contextlib.AbstractContextManager[None] = contextlib.nullcontext()
# This answers the command "profile". Only the profiler sets it.
profile: Callable[[Work, float], dict[str, Any]]


class TooSlow(BaseException):
    """Interrupts code that has run out of time. It is not an Exception, which the project's code might swallow."""


@contextlib.contextmanager
def limited(seconds: float) -> Iterator[None]:
    """Interrupt the project's code with `TooSlow` after `seconds`. With 0 there is no limit."""

    def interrupt(_signal: int, frame: Any) -> None:
        # The probe's own modules are named `_upnotch.*`. To interrupt one as it waits for a command would leave the
        # probe and upnotch out of step, so the alarm is then set again for a moment later.
        if not frame.f_globals.get("__name__", "").startswith("_upnotch."):
            raise TooSlow(f"it takes over {seconds:g} s")
        signal.setitimer(signal.ITIMER_REAL, _INTERRUPT_AGAIN_SECONDS)

    if seconds:
        signal.signal(signal.SIGALRM, interrupt)
        signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        yield
    finally:
        if seconds:
            signal.setitimer(signal.ITIMER_REAL, 0)


def looped(function: Callable[..., Any], args: Any, kwargs: Any) -> Work:
    """Return work that calls the function in a tight loop, with one reading of the clock at each end."""

    def work(calls: int) -> int:
        loop = repeat(None, calls)
        with watcher:
            started = perf_counter_ns()
            for _ in loop:
                function(*args, **kwargs)
            return perf_counter_ns() - started

    return work


def without_collector(work: Work) -> Work:
    """Return the work with the garbage collector off. It is on between slices, so that cycles cannot fill memory."""

    def timed(calls: int) -> int:
        was_on = gc.isenabled()
        gc.disable()
        try:
            return work(calls)
        finally:
            if was_on:
                gc.enable()

    return timed


def has_fine_cpu_clock() -> bool:
    """Whether the CPU clock can time a slice. Some sandboxes count in ticks of 10 ms."""
    return len({process_time_ns() for _ in range(_CLOCK_READINGS)}) > _COARSE_CLOCK_VALUES


def serve(channel: Channel, name: str, work: Work) -> None:
    """Say that the probe is "at" this benchmark, and answer upnotch's commands until it says "next".

    "pin" binds the process to one core, "reach" lists the functions that a call runs, and any other command but
    "profile" times a slice. `own_ns` is its time less what a busy machine took, and `whole_ns` includes set-up.
    """
    usual_cores = os.sched_getaffinity(0) if sys.platform == "linux" else None
    cpu_clock_is_fine = has_fine_cpu_clock()
    channel.send("at", id=name)
    try:
        while (command := channel.receive())["do"] != "next":
            if command["do"] == "pin":
                os.sched_setaffinity(0, {command["core"]})
                channel.send("pinned")
            elif command["do"] == "profile":
                channel.send("profiled", **profile(work, command["seconds"]))  # noqa: F821
            elif command["do"] == "reach":
                channel.send("reached", ids=functions_reached(work))
            else:
                elsewhere_before = _cpu_elsewhere_ns()
                # `ru_nvcsw` counts the times that the process has given up the CPU to wait.
                waits_before = getrusage(RUSAGE_SELF).ru_nvcsw
                cpu_before = process_time_ns()
                threads_before = _thread._count()

                started = perf_counter_ns()
                ns = work(command["calls"])
                ns += _wait_for_threads(threads_before)
                whole_ns = perf_counter_ns() - started

                whole_cpu_ns = process_time_ns() - cpu_before
                has_waited = getrusage(RUSAGE_SELF).ru_nvcsw > waits_before
                elsewhere_ns = _cpu_elsewhere_ns() - elsewhere_before
                # Time off the CPU is the work's own if it chose to wait, and the machine's if not.
                own_ns = ns
                if cpu_clock_is_fine and not has_waited:
                    own_ns = min(ns, _timed_cpu_ns(work, ns, whole_ns, whole_cpu_ns))
                report = getattr(work, "report", {})
                channel.send("timed", ns=ns, own_ns=own_ns, whole_ns=whole_ns, elsewhere_ns=elsewhere_ns, **report)
    finally:
        if usual_cores:
            os.sched_setaffinity(0, usual_cores)


def _timed_cpu_ns(work: Any, timed_ns: int, whole_ns: int, whole_cpu_ns: int) -> int:
    """Return the CPU time of a slice's timed part, given the wall time and the CPU time of the whole slice."""
    if hasattr(work, "cpu_ns"):
        cpu_ns: int = work.cpu_ns
        return cpu_ns
    # With much untimed set-up there is no telling which part lost the CPU.
    if timed_ns < whole_ns * _MOSTLY_TIMED_SHARE:
        return timed_ns
    # The timed part is taken to have had the same share of the CPU as the whole slice.
    return timed_ns * whole_cpu_ns // max(whole_ns, 1)


def _cpu_elsewhere_ns() -> float:
    """Return the CPU time so far of the other threads, and of the child processes that have been waited for."""
    children = getrusage(RUSAGE_CHILDREN)
    return process_time_ns() - thread_time_ns() + (children.ru_utime + children.ru_stime) * _NS_PER_SECOND


def _wait_for_threads(threads_before: int) -> int:
    """Return how many nanoseconds the threads that a slice has left behind stay busy. An idle pool costs nothing."""
    started = busy_until = perf_counter_ns()
    while _thread._count() > threads_before and perf_counter_ns() - started < _LONGEST_WAIT_NS:
        cpu_before = _cpu_elsewhere_ns()
        sleep(_THREAD_POLL_SECONDS)
        if _cpu_elsewhere_ns() - cpu_before > _BUSY_CPU_NS:
            busy_until = perf_counter_ns()
        elif perf_counter_ns() - busy_until > _IDLE_NS:
            break
    return busy_until - started
