"""Watches one Python process of the user's job, for `init --from-script`.

It samples which functions of the scope are running, and pickles the arguments of some calls to each. The scope is the
code that experiments may edit. A function is given by its file and its first line.

The folder gets `PID.json`, with the samples, and a file `PID-N.call` for each call that is kept. `PID.calls` has a line
of JSON for each of those. All are written as the job goes, since it may be stopped at any moment.
"""

from __future__ import annotations

import atexit
import contextlib
import inspect
import json
import os
import sys
import threading
from collections import defaultdict
from types import CodeType
from typing import Any

from . import job_arguments
from .clocks import perf_counter, sleep

# Each sample interrupts the job, so they grow rarer as it goes on, from the first of these pauses to the second.
_SHORTEST_PAUSE_SECONDS = 0.002
_LONGEST_PAUSE_SECONDS = 0.05
_PAUSE_SHARE = 0.01
_SAVE_SECONDS = 0.2
# After a call is kept, the next to be kept is this many times as far into the function's calls. So the calls that are
# kept spread over a job of any length.
_SPACING = 1.3
# A function's first call is always kept. Later ones are while its pickles stay under these limits.
_BYTES_PER_FUNCTION = 16 * 2**20
_SECONDS_PER_FUNCTION = 1.0
_MOST_BYTES = 2**30
_RESUMABLE = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR


class _Function:
    """What is known so far of the calls to one function."""

    def __init__(self, path: str, code: CodeType) -> None:
        # The code is held, so that its id is not used again.
        self.code = code
        self.place = (path, code.co_firstlineno)
        # This leaves out modules, the bodies of classes, lambdas and comprehensions.
        self.is_named = bool(code.co_flags & inspect.CO_OPTIMIZED) and not code.co_name.startswith("<")
        self.is_resumable = bool(code.co_flags & _RESUMABLE)
        self.calls = 0
        self.next_to_keep: float = 1
        self.kept_bytes = 0
        self.keeping_seconds = 0.0


class _Watcher:
    def __init__(self, root: str, folder: str, scope: list[str]) -> None:
        self._root = root
        self._folder = folder
        self._scope = set(scope)
        # This has the path in the scope of each file name that has been seen, and "" for any other file.
        self._paths: dict[str, str] = {}
        # The key is the id of the function's code, which is slow to hash.
        self._functions: dict[int, _Function] = {}
        self._kept = self._kept_bytes = 0

    def start_sampling(self) -> None:
        """Start afresh, as a fork has to. It has lost the sampling thread."""
        self._seconds: defaultdict[tuple[tuple[str, int], ...], float] = defaultdict(float)
        self._saving = threading.Lock()
        self._keeping: set[int] = set()
        for function in self._functions.values():
            function.calls, function.next_to_keep = 0, 1
        threading.Thread(target=self._sample, daemon=True).start()

    def _path_in_scope(self, file_name: str) -> str:
        if file_name not in self._paths:
            path = os.path.relpath(os.path.realpath(file_name), self._root)
            self._paths[file_name] = path if path in self._scope else ""
        return self._paths[file_name]

    def on_call(self, frame: Any, _event: str, _argument: Any) -> None:
        """Count a call, and keep it if it is its turn. Python calls this trace function at every call of the job."""
        code = frame.f_code
        path = self._paths.get(code.co_filename)
        if path is None:
            path = self._path_in_scope(code.co_filename)
        if not path:
            return
        function = self._functions.get(id(code))
        if function is None:
            function = self._functions[id(code)] = _Function(path, code)
        # A generator that is resumed is past its first line.
        if not function.is_named or (function.is_resumable and frame.f_lineno != code.co_firstlineno):
            return
        function.calls += 1
        if function.calls >= function.next_to_keep:
            self._keeping.add(threading.get_ident())
            # The job must not fail for being watched.
            with contextlib.suppress(Exception):
                self._keep(function, frame)
            self._keeping.discard(threading.get_ident())

    def _keep(self, function: _Function, frame: Any) -> None:
        """Write the arguments of a call that is just beginning, or why they cannot be written."""
        function.next_to_keep = float("inf")
        if self._kept_bytes > _MOST_BYTES:
            return
        started = perf_counter()
        self._kept += 1
        line = {"place": function.place, "name": function.code.co_name, "module": _module_of(frame)}
        try:
            data, is_cut = job_arguments.pickled(job_arguments.of_frame(frame))
        except Exception:
            self._note_call(line)
            return
        name = f"{os.getpid()}-{self._kept}.call"
        with open(os.path.join(self._folder, name), "wb") as file:
            file.write(data)
        self._note_call({**line, "file": name, "is_cut": is_cut})
        self._kept_bytes += len(data)
        function.kept_bytes += len(data)
        function.keeping_seconds += perf_counter() - started
        if function.kept_bytes < _BYTES_PER_FUNCTION and function.keeping_seconds < _SECONDS_PER_FUNCTION:
            function.next_to_keep = function.calls * _SPACING

    def _note_call(self, line: dict[str, Any]) -> None:
        with open(os.path.join(self._folder, f"{os.getpid()}.calls"), "a") as file:
            print(json.dumps(line), file=file)

    def _sample(self) -> None:
        sys.settrace(None)
        own_thread = threading.get_ident()
        started = last_sample = last_save = perf_counter()
        while True:
            sleep(min(_SHORTEST_PAUSE_SECONDS + _PAUSE_SHARE * (last_sample - started), _LONGEST_PAUSE_SECONDS))
            now = perf_counter()
            # A long call of compiled code keeps this thread waiting, so a sample counts for all the time between.
            if not self._keeping:
                frames = sys._current_frames()
                stacks = [self._stack(frame) for thread, frame in frames.items() if thread != own_thread]
                for stack in list(filter(None, stacks)) or [()]:
                    self._seconds[stack] += now - last_sample
                del frames
            if now - last_save > _SAVE_SECONDS:
                self.save()
                last_save = now
            last_sample = now

    def _stack(self, frame: Any) -> tuple[tuple[str, int], ...]:
        """Return the functions of the scope that are running, the outermost first, and each only once."""
        places = []
        while frame:
            code = frame.f_code
            if code.co_flags & inspect.CO_OPTIMIZED and (path := self._paths.get(code.co_filename)):
                places.append((path, code.co_firstlineno))
            frame = frame.f_back
        return tuple(dict.fromkeys(reversed(places)))

    def save(self) -> None:
        calls = [[function.place, function.calls] for function in list(self._functions.values()) if function.calls]
        path = os.path.join(self._folder, str(os.getpid()))
        # The job may have emptied its temporary folder.
        with self._saving, contextlib.suppress(OSError):
            with open(path, "w") as file:
                json.dump({"stacks": list(self._seconds.items()), "calls": calls}, file)
            os.replace(path, f"{path}.json")


def _module_of(frame: Any) -> str:
    """Return the name of a function's module. That of a script is empty, unless it was started with `-m`."""
    name: str = frame.f_globals["__name__"]
    if name in job_arguments.MAIN_MODULES:
        return getattr(frame.f_globals.get("__spec__"), "name", "")
    return name


def start(folder: str, root: str, scope: list[str]) -> None:
    """Watch until this process ends. Call this as Python starts."""
    watcher = _Watcher(os.path.realpath(root), folder, scope)
    watcher.start_sampling()
    os.register_at_fork(after_in_child=watcher.start_sampling)
    atexit.register(watcher.save)
    threading.settrace(watcher.on_call)
    sys.settrace(watcher.on_call)
