"""Records the calls that a script which times itself makes into the scope, as if the script were one benchmark.

The scope is the code that experiments may edit. The calls between the script's first and last look at a clock count as
timed. Each process that has made any leaves its tape in a file of its own.
"""

from __future__ import annotations

import atexit
import contextlib
import functools
import os
import sys
import time
from typing import Any, Callable

from .recorder import CallRecorder

_CLOCKS = ("time", "perf_counter", "monotonic", "process_time")


def start(folder: str, checkout: str, scope: list[str], name: str) -> None:
    """Record until this process ends, under the benchmark's `name`. Call this as Python starts."""
    scope_files = {os.path.join(checkout, path) for path in scope}
    recorder = CallRecorder(sorted(scope_files))
    recorder.begin_test(is_benchmark=True)
    # This has the number of calls so far, at the first and at the latest look.
    looks: list[int] = []

    def watched(clock: Callable[[], Any]) -> Callable[[], Any]:
        def look() -> Any:
            caller = sys._getframe(1).f_code.co_filename
            if caller == "<timeit-src>" or (caller.startswith(checkout) and caller not in scope_files):
                looks[1:] = [len(recorder.tape.steps)]
            return clock()

        return look

    for clock in (*_CLOCKS, *(f"{clock}_ns" for clock in _CLOCKS)):
        # A class may keep a clock as an attribute, where a plain function would be bound to its objects.
        setattr(time, clock, functools.partial(watched(getattr(time, clock))))
    recording = contextlib.ExitStack()
    recording.enter_context(recorder.timing(name))

    def save() -> None:
        recording.close()
        calls = recorder.tape.benchmarks[name]
        if isinstance(calls, list) and looks:
            recorder.tape.benchmarks[name] = [index for index in calls if looks[0] <= index < looks[-1]] or calls
        recorder.tape.save(os.path.join(folder, f"{os.getpid()}.json"))

    atexit.register(save)
