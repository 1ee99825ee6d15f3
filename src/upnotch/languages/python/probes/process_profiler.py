"""Profiles a whole Python process, which a measured command has started, and saves its stacks to a file.

This serves `upnotch profile` where the measure is a command. A stack is the list of the project's lines that were
running at a sample. Checkpoints are empty calls that are compiled into the project's code, so that each sample lands on
the right line.
"""

from __future__ import annotations

import atexit
import contextlib
import functools
import json
import os
import signal
import sys
from time import perf_counter
from typing import Any, Callable

from . import checkpoints
from .stack_sampler import StackSampler, project_path

_INTERVAL_SECONDS = 0.001
# The stacks are saved this often. A larger profile takes longer to write, so each stack adds to the time.
_SAVE_EVERY_SECONDS = 0.05
_SAVE_DELAY_SECONDS_PER_STACK = 0.0002
# Python runs these without compiling any source.
_NOT_SOURCE_SUFFIXES = (".pyc", ".pyz", ".zip")


class _SavingSampler(StackSampler):
    """Saves the stacks as `PID.json` in a folder. It does so as it goes, since a pool's workers end without notice."""

    def __init__(self, root: str, folder: str) -> None:
        super().__init__(root, _INTERVAL_SECONDS)
        self._folder = folder
        self._pid = os.getpid()
        self._saved_at = perf_counter()

    def after_sample(self) -> None:
        """Save if it is time to. The base class calls this after each sample."""
        delay_seconds = _SAVE_EVERY_SECONDS + len(self._ns_by_stack) * _SAVE_DELAY_SECONDS_PER_STACK
        if perf_counter() - self._saved_at > delay_seconds:
            self._save()

    def finish(self) -> None:
        """Stop, and save for the last time. A fork that has only inherited this sampler saves nothing."""
        self.stop()
        if os.getpid() == self._pid:
            self._save()

    def _save(self) -> None:
        draft = os.path.join(self._folder, str(self._pid))
        # The project may have emptied its temporary folder, and must not fail for that.
        with contextlib.suppress(OSError):
            with open(draft, "w") as file:
                file.write(json.dumps({"stacks": self.stacks()}))
            os.replace(draft, f"{draft}.json")
        self._saved_at = perf_counter()


def _take_over_script() -> None:
    """Have the main script run with checkpoints, which Python would compile without them.

    As the script starts, a trace function compiles it again, runs that code in its place, and exits.
    """

    # `stack_sampler` cuts each stack off at the frame named `run_script`, so this function has to keep its name.
    def run_script(frame: Any, *_: object) -> None:
        if frame.f_globals is vars(sys.modules["__main__"]):
            sys.settrace(None)
            code = checkpoints.compile_with_checkpoints(frame.f_code.co_filename)
            # A trace function's own calls are never traced, which would blind a coverage tool.
            sys.call_tracing(exec, (code, frame.f_globals))
            raise SystemExit

    sys.settrace(run_script)


def start(folder: str, root: str) -> None:
    """Sample until this process ends, and leave the stacks in `folder`. Call this as Python starts."""
    sampler = _SavingSampler(root, folder)

    def after_fork() -> None:
        nonlocal sampler
        # Only a worker of multiprocessing is sampled. Any other fork may be about to exec another program from C, where
        # the timer cannot be stopped first, and its signal would kill that program.
        forking_frame = sys._getframe(1)
        if forking_frame.f_globals.get("__name__") == "multiprocessing.popen_fork":
            sampler = _SavingSampler(root, folder)
            sampler.start(outermost_frame=forking_frame)

    def stop_before(function: Callable[..., Any], when: Callable[[Any], bool]) -> Callable[..., Any]:
        """Wrap a function so that sampling stops first, if `when` holds for its first argument."""

        def call(*args: Any) -> Any:
            if when(args[0]):
                sampler.stop()
            return function(*args)

        return call

    # The timer would outlive an exec and kill the new program, or set off the project's own alarm.
    for name in ("execv", "execve"):
        setattr(os, name, stop_before(getattr(os, name), when=lambda _: True))
    signal.signal = stop_before(signal.signal, when=lambda number: number == signal.SIGALRM)

    # `project_path` returns "" for a file that is not the project's, so only the project's files get checkpoints.
    checkpoints.install(functools.partial(project_path, root))
    script = sys.argv[0]
    if project_path(root, os.path.abspath(script)) and not script.endswith(_NOT_SOURCE_SUFFIXES):
        _take_over_script()
    atexit.register(sampler.finish)
    os.register_at_fork(after_in_child=after_fork)
    sampler.start()
