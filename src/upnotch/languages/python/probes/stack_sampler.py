"""Samples where the wall time goes, as stacks of the project's own lines. A timer's signal takes each sample.

Both profilers build on this. They compile the project with a checkpoint after each statement: an empty call at which
Python handles the signal. Each checkpoint has a twin, a second empty call with `TWIN_OFFSET` added to its line number,
which shows what a checkpoint costs.
"""

from __future__ import annotations

import dis
import functools
import os
import sys
from collections import Counter
from resource import RUSAGE_SELF, getrusage
from signal import ITIMER_REAL, SIGALRM, setitimer, signal
from time import process_time_ns
from typing import Any

from .checkpoints import TWIN_OFFSET
from .clocks import perf_counter_ns
from .slices import has_fine_cpu_clock

# The path and the number of each of the project's lines on the call stack, from the innermost outwards.
Stack = tuple[tuple[str, int], ...]

# From Python 3.11, this is the first instruction of every function.
_RESUME = dis.opmap.get("RESUME")
_MOST_FRAMES = 200
_PROCESS_PROFILER = f"{__package__}.process_profiler"
# A signal that comes just before a wait does not wake it, so another follows after this long.
_AGAIN_SECONDS = 0.01


@functools.cache
def project_path(root: str, file: str) -> str:
    """Return a file's path from the root of the checkout, or "" for a file that is not the project's."""
    real = os.path.realpath(os.path.join(root, file))
    if not (real.startswith(root + os.sep) and os.path.isfile(real)):
        return ""
    path = real.removeprefix(root + os.sep)
    return "" if "site-packages" in path else path


def _has_just_started(frame: Any) -> bool:
    """Whether a frame has not yet run any instruction of its function's body."""
    return bool(frame.f_lasti < 0 or frame.f_code.co_code[frame.f_lasti] == _RESUME)


def _is_script_runner(frame: Any) -> bool:
    """Whether this is the frame in which `process_profiler` runs a copy of the main script, with checkpoints.

    Beneath it lies the frame of the original script, which never runs. A stack ends here, so as to leave that out.
    """
    return bool(frame.f_globals.get("__name__") == _PROCESS_PROFILER and frame.f_code.co_name == "run_script")


class StackSampler:
    """Adds up, between `start` and `stop`, the nanoseconds that each stack has taken."""

    def __init__(self, root: str, interval_seconds: float) -> None:
        self._root = root
        self._interval_seconds = interval_seconds
        self._ns_by_stack: Counter[Stack] = Counter()
        self._outermost_frame: Any = None
        self._cpu_clock_is_fine = has_fine_cpu_clock()
        self._is_on = False
        # The wall clock, the CPU clock and the count of voluntary waits, as they were when the timer was last set.
        self._wall_before = 0
        self._cpu_before = 0
        self._waits_before = 0

    def start(self, outermost_frame: Any = None) -> None:
        """Start to sample. If a frame is given, only the frames inside it count."""
        self._outermost_frame = outermost_frame
        signal(SIGALRM, self._take_sample)
        self._set_timer()

    def stop(self) -> None:
        self._is_on = False
        setitimer(ITIMER_REAL, 0)

    def stacks(self) -> list[tuple[int, Stack]]:
        """Return the nanoseconds of each stack so far."""
        return [(ns, stack) for stack, ns in self._ns_by_stack.items()]

    def after_sample(self) -> None:
        """Do nothing. A subclass can use this moment, which is off the clock."""

    def _set_timer(self) -> None:
        self._waits_before = getrusage(RUSAGE_SELF).ru_nvcsw
        self._cpu_before = process_time_ns()
        self._wall_before = perf_counter_ns()
        setitimer(ITIMER_REAL, self._interval_seconds, _AGAIN_SECONDS)
        self._is_on = True

    def _take_sample(self, _signal: int, frame: Any) -> None:
        # A sample weighs as much as the time that has passed, since one long call into C delays the signal.
        ns = perf_counter_ns() - self._wall_before
        if not self._is_on:
            return
        self._is_on = False
        # If the process has not chosen to wait, any time off the CPU was the busy machine's doing, and is left out.
        if self._cpu_clock_is_fine and getrusage(RUSAGE_SELF).ru_nvcsw == self._waits_before:
            ns = min(ns, process_time_ns() - self._cpu_before)
        stacks = self._stacks_at_work(frame)
        for stack in stacks:
            # Time in a checkpoint's twin is what the checkpoint itself has cost, and is taken off the real line.
            is_twin = bool(stack) and stack[0][1] > TWIN_OFFSET
            signed_ns = -ns if is_twin else ns
            real_lines = tuple((path, line % TWIN_OFFSET) for path, line in stack)
            self._ns_by_stack[real_lines] += signed_ns // len(stacks)
        self.after_sample()
        self._set_timer()

    def _stacks_at_work(self, frame: Any) -> list[Stack]:
        """Return the stacks that share the time of a sample which has interrupted this frame."""
        if frame and frame.f_globals.get("__name__") == "threading":
            # This thread waits for others, so the time is their work.
            return self._stacks_of_other_threads() or [self._stack_from(frame)]
        if frame and frame.f_back is not self._outermost_frame and _has_just_started(frame):
            # A function that has only just started has not spent this time: its caller has.
            return [self._stack_from(frame.f_back)]
        return [self._stack_from(frame)]

    def _stacks_of_other_threads(self) -> list[Stack]:
        """Return the stack of each other thread that is running some of the project's code."""
        this_code = self._stacks_of_other_threads.__code__
        stacks = [self._stack_from(frame) for frame in sys._current_frames().values() if frame.f_code is not this_code]
        return [stack for stack in stacks if stack]

    def _stack_from(self, frame: Any) -> Stack:
        """Return the project's lines on the call stack, from `frame` outwards."""
        stack: list[tuple[str, int]] = []
        while frame and frame is not self._outermost_frame and len(stack) < _MOST_FRAMES:
            if _is_script_runner(frame):
                break
            if path := project_path(self._root, frame.f_code.co_filename):
                stack.append((path, frame.f_lineno or frame.f_code.co_firstlineno))
            frame = frame.f_back
        return tuple(stack)
