"""Profiles benchmarks in the live probe named by the first argument, or a whole Python process."""

from __future__ import annotations

import atexit
import contextlib
import functools
import gc
import importlib
import json
import os
import signal
import sys
import tracemalloc
from time import perf_counter
from typing import Any, Callable

from . import checkpoints, slices
from .sampler import Sampler, project_path

_BENCHMARK_INTERVAL, _PROCESS_INTERVAL = 0.0002, 0.001
# One call this long is a profile by itself, and too dear to trace for its memory.
_LONG_CALL_SECONDS = 2
_SAVE_SECONDS = 0.05


class _Sampling(Sampler):
    """Samples inside the timed part of a benchmark."""

    def __enter__(self) -> None:
        self.start(sys._getframe(1))

    def __exit__(self, *_: object) -> None:
        self.stop()


class _Allocating:
    """The most that the timed part has allocated at one time."""

    peak = 0

    def __enter__(self) -> None:
        tracemalloc.start()

    def __exit__(self, *_: object) -> None:
        self.peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()


def _watched(work: slices.Work, calls: int, watcher: Any) -> float:
    usual, slices.watcher, started = slices.watcher, watcher, perf_counter()
    try:
        work(calls)
    finally:
        slices.watcher = usual
    return perf_counter() - started


def _allocated(work: slices.Work) -> int:
    # What a full collection takes out of the free lists has to be allocated again, and so is seen.
    gc.collect()
    _watched(work, 1, watcher := _Allocating())
    return watcher.peak


def _of_benchmark(root: str, work: slices.Work, seconds: float) -> dict[str, Any]:
    sampler = _Sampling(root, _BENCHMARK_INTERVAL)
    # The first call imports and fills caches, which a verdict does not time either.
    if _watched(work, 1, sampler) > _LONG_CALL_SECONDS:
        return {"stacks": sampler.stacks(), "calls": 1}
    sampler, made, spent = _Sampling(root, _BENCHMARK_INTERVAL), 0, 0.0
    while spent < seconds:
        calls = max(1, min(10 * made, int((seconds - spent) * made / spent))) if made else 1
        spent += _watched(work, calls, sampler)
        made += calls
    own = _allocated(slices.looped(int, (), {}))
    return {"stacks": sampler.stacks(), "calls": made, "allocated": max(0, _allocated(work) - own)}


def main() -> None:
    root = os.getcwd()
    checkpoints.install(functools.partial(project_path, root))
    slices.profile = functools.partial(_of_benchmark, root)
    importlib.import_module("." + sys.argv.pop(1), __package__).main()


def _take_over_script() -> None:
    """Python compiles its script by itself, without checkpoints. So as that code starts, run ours in its place."""

    def trace(frame: Any, *_: object) -> None:
        if frame.f_globals is vars(sys.modules["__main__"]):
            sys.settrace(None)
            # A trace function's own calls are never traced, which would blind a coverage tool.
            code = checkpoints.compiled(frame.f_code.co_filename)
            sys.call_tracing(exec, (code, frame.f_globals))
            raise SystemExit

    sys.settrace(trace)


class _Saving(Sampler):
    """Saves as it goes, since a pool's workers end without notice."""

    def __init__(self, root: str, folder: str) -> None:
        super().__init__(root, _PROCESS_INTERVAL)
        self._folder, self._pid, self._saved = folder, os.getpid(), perf_counter()

    def sampled(self) -> None:
        if perf_counter() - self._saved > _SAVE_SECONDS + len(self._ns) / 5000:
            self._save()

    def finish(self) -> None:
        self.stop()
        if os.getpid() == self._pid:
            self._save()

    def _save(self) -> None:
        path = os.path.join(self._folder, str(self._pid))
        # The project may have emptied its temporary folder, and must not fail for that.
        with contextlib.suppress(OSError):
            with open(path, "w") as file:
                file.write(json.dumps({"stacks": self.stacks()}))
            os.replace(path, f"{path}.json")
        self._saved = perf_counter()


def of_process(root: str, folder: str) -> None:
    """Sample until this process ends, and leave the stacks in `folder`. To be called as Python starts."""
    sampler = _Saving(root, folder)

    def forked() -> None:
        nonlocal sampler
        # Any other fork may be about to exec, where there is no stopping the timer.
        if sys._getframe(1).f_globals.get("__name__") == "multiprocessing.popen_fork":
            sampler = _Saving(root, folder)
            sampler.start(sys._getframe(1))

    def giving_way(usual: Callable[..., Any], when: Callable[[Any], bool]) -> Callable[..., Any]:
        def call(*args: Any) -> Any:
            if when(args[0]):
                sampler.stop()
            return usual(*args)

        return call

    # The timer would outlive an exec and kill the new program, or set off the project's own alarm.
    for name in ("execv", "execve"):
        setattr(os, name, giving_way(getattr(os, name), lambda _: True))
    signal.signal = giving_way(signal.signal, lambda number: number == signal.SIGALRM)
    checkpoints.install(functools.partial(project_path, root))
    if project_path(root, os.path.abspath(sys.argv[0])) and not sys.argv[0].endswith((".pyc", ".pyz", ".zip")):
        _take_over_script()
    atexit.register(sampler.finish)
    os.register_at_fork(after_in_child=forked)
    sampler.start()
