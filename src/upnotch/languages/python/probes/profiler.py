"""Runs the probe that the first argument names, and makes it answer the command "profile" at each benchmark.

A probe is a script of upnotch's in the project's interpreter, here the one that runs pytest or asv benchmarks. Its
`work` is a function that calls a benchmark a given number of times. The project is compiled with checkpoints: empty
calls that make each sample land on the right line.
"""

from __future__ import annotations

import functools
import gc
import importlib
import os
import sys
import tracemalloc
from typing import Any

from . import checkpoints, slices
from .clocks import perf_counter
from .stack_sampler import StackSampler, project_path

_INTERVAL_SECONDS = 0.0002
# One call this long is a profile by itself, and too dear to trace for its memory.
_LONG_CALL_SECONDS = 2
# A batch has at most this many times as many calls as all batches before it.
_MOST_BATCH_GROWTH = 10


class _TimeWatcher(StackSampler):
    """Samples the stacks inside the timed part of a benchmark."""

    def __enter__(self) -> None:
        self.start(outermost_frame=sys._getframe(1))

    def __exit__(self, *_: object) -> None:
        self.stop()


class _MemoryWatcher:
    """Finds the most memory that the timed part of a benchmark has held at one time."""

    peak_bytes = 0

    def __enter__(self) -> None:
        tracemalloc.start()

    def __exit__(self, *_: object) -> None:
        self.peak_bytes = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()


def _run_watched(work: slices.Work, calls: int, watcher: Any) -> float:
    """Make `calls` calls, with the context manager `watcher` around their timed part. Return the seconds in all."""
    # `work` enters whatever `slices.watcher` holds around its timed part.
    usual_watcher = slices.watcher
    slices.watcher = watcher
    started = perf_counter()
    try:
        work(calls)
    finally:
        slices.watcher = usual_watcher
    return perf_counter() - started


def _allocated_bytes(work: slices.Work) -> int:
    """Return the most memory that one call holds at a time."""
    # Python reuses freed objects from its free lists, which tracemalloc would not see. A full collection empties them.
    gc.collect()
    watcher = _MemoryWatcher()
    _run_watched(work, 1, watcher)
    return watcher.peak_bytes


def _next_batch(calls_made: int, seconds_spent: float, seconds_wanted: float) -> int:
    """Return how many calls would fill the rest of the time, at the pace so far."""
    if not calls_made:
        return 1
    fitting = int((seconds_wanted - seconds_spent) * calls_made / seconds_spent)
    return max(1, min(_MOST_BATCH_GROWTH * calls_made, fitting))


def _profile_benchmark(root: str, work: slices.Work, seconds: float) -> dict[str, Any]:
    """Sample the work for about `seconds`, and return the fields of the message "profiled"."""
    first_call = _TimeWatcher(root, _INTERVAL_SECONDS)
    if _run_watched(work, 1, first_call) > _LONG_CALL_SECONDS:
        return {"stacks": first_call.stacks(), "calls": 1}

    # The first call imports and fills caches, which upnotch does not time when it judges a change, so its samples are
    # dropped.
    later_calls = _TimeWatcher(root, _INTERVAL_SECONDS)
    calls_made = 0
    seconds_spent = 0.0
    while seconds_spent < seconds:
        calls = _next_batch(calls_made, seconds_spent, seconds)
        seconds_spent += _run_watched(work, calls, later_calls)
        calls_made += calls

    # A loop that calls `int()` shows what the timing itself allocates.
    overhead_bytes = _allocated_bytes(slices.looped(int, (), {}))
    allocated = max(0, _allocated_bytes(work) - overhead_bytes)
    return {"stacks": later_calls.stacks(), "calls": calls_made, "allocated": allocated}


def main() -> None:
    """Have the project's files compiled with checkpoints, set the handler of "profile", and start the named probe."""
    root = os.getcwd()
    checkpoints.install(functools.partial(project_path, root))
    slices.profile = functools.partial(_profile_benchmark, root)
    importlib.import_module("." + sys.argv.pop(1), __package__).main()
