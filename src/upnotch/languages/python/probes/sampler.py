"""Samples where the wall time goes, as stacks of the project's own lines."""

from __future__ import annotations

import dis
import functools
import os
import sys
from collections import Counter
from resource import RUSAGE_SELF, getrusage
from signal import ITIMER_REAL, SIGALRM, setitimer, signal
from time import perf_counter_ns, process_time_ns
from typing import Any

from .checkpoints import TWIN

_RESUME = dis.opmap.get("RESUME")
_MOST_FRAMES = 200
# A signal that comes just before a wait does not wake it, so another follows.
_AGAIN_SECONDS = 0.01


@functools.cache
def project_path(root: str, file: str) -> str:
    """From the root of the checkout. Empty for a file that is not the project's."""
    real = os.path.realpath(os.path.join(root, file))
    is_own = real.startswith(root + os.sep) and os.path.isfile(real) and "site-packages" not in real[len(root) :]
    return real[len(root) + 1 :] if is_own else ""


def _has_just_started(frame: Any) -> bool:
    return bool(frame.f_lasti < 0 or frame.f_code.co_code[frame.f_lasti] == _RESUME)


class Sampler:
    def __init__(self, root: str, interval: float) -> None:
        self._root, self._interval = root, interval
        self._ns: Counter[tuple[tuple[str, int], ...]] = Counter()
        self._outermost: Any = None
        self._since = self._cpu = self._waits = 0
        self._cpu_clock_is_fine = len({process_time_ns() for _ in range(20)}) > 5
        self._is_on = False

    def start(self, outermost: Any = None) -> None:
        """Only frames inside `outermost` count."""
        self._outermost = outermost
        signal(SIGALRM, self._sample)
        self._wait()

    def stop(self) -> None:
        self._is_on = False
        setitimer(ITIMER_REAL, 0)

    def _wait(self) -> None:
        self._waits, self._cpu, self._since = getrusage(RUSAGE_SELF).ru_nvcsw, process_time_ns(), perf_counter_ns()
        setitimer(ITIMER_REAL, self._interval, _AGAIN_SECONDS)
        self._is_on = True

    def _stack(self, frame: Any) -> list[tuple[str, int]]:
        stack: list[tuple[str, int]] = []
        while frame and frame is not self._outermost and len(stack) < _MOST_FRAMES:
            # A script that the profiler runs in Python's place has that first, unused frame beneath it.
            if frame.f_globals.get("__name__") == f"{__package__}.profiler" and frame.f_code.co_name == "trace":
                break
            if path := project_path(self._root, frame.f_code.co_filename):
                stack.append((path, frame.f_lineno or frame.f_code.co_firstlineno))
            frame = frame.f_back
        return stack

    def _sample(self, _: int, frame: Any) -> None:
        # By the time that has passed, since one long call into C delays the signal.
        ns = perf_counter_ns() - self._since
        if not self._is_on:
            return
        self._is_on = False
        # As in a verdict, time off the CPU is the work's own only if it chose to wait.
        if self._cpu_clock_is_fine and getrusage(RUSAGE_SELF).ru_nvcsw == self._waits:
            ns = min(ns, process_time_ns() - self._cpu)
        stacks = []
        if frame and frame.f_globals.get("__name__") == "threading":
            # It waits for other threads, whose work this is then.
            others = (other for other in sys._current_frames().values() if other.f_code is not self._sample.__code__)
            stacks = list(filter(None, map(self._stack, others)))
        # A function that has only just started has not spent this time: its caller has.
        elif frame and frame.f_back is not self._outermost and _has_just_started(frame):
            frame = frame.f_back
        stacks = stacks or [self._stack(frame)]
        for stack in stacks:
            is_twin = bool(stack) and stack[0][1] > TWIN
            self._ns[tuple((path, line % TWIN) for path, line in stack)] += (-ns if is_twin else ns) // len(stacks)
        self.sampled()
        self._wait()

    def sampled(self) -> None:
        """Called after each sample, off the clock."""

    def stacks(self) -> list[tuple[int, tuple[tuple[str, int], ...]]]:
        """Nanoseconds, and the lines from the innermost outwards."""
        return [(ns, stack) for stack, ns in self._ns.items()]
