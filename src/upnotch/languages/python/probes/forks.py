"""Forks a fresh process for each of upnotch's requests, from one that has loaded the runner and none of the project.

The runner, such as pytest, is slow to load, so it is loaded only once. Each fork then imports the project anew, and
sees nothing of an earlier measurement.
"""

from __future__ import annotations

import contextlib
import gc
import os
import random
import signal
import sys
import traceback
import types
from typing import Any, Callable

from .channel import Channel

# Python's allocator serves small objects from pools of this size, with a class of block for each step of size.
_POOL_BYTES = 16384
_SMALL_SIZES = range(2, 480, 16)
# A `bytes` object takes about this much besides its content.
_HEADER_BYTES = 32
# Larger objects come from the C library's heap.
_LARGE_SIZE_BOUNDS = (512, 8192)
_MOST_LARGE_OBJECTS = 32
# `ru_maxrss` is in bytes on macOS, and in kilobytes elsewhere.
_MAXRSS_PER_MB = 2**20 if sys.platform == "darwin" else 2**10


def _loaded_files() -> list[str]:
    """Return the file of every module that this process has imported."""
    files = []
    for module in list(sys.modules.values()):
        if type(module) is types.ModuleType:
            # Going through the module's dict wakes no lazy module.
            file = object.__getattribute__(module, "__dict__").get("__file__")
            if isinstance(file, str):
                files.append(file)
    return files


def loaded_from(folders: list[str]) -> list[str]:
    """Return the files of the modules that this process has imported from inside these folders."""
    prefixes = tuple(os.path.join(folder, "") for folder in folders)
    return [file for file in _loaded_files() if file.startswith(prefixes)]


def _allocate_padding(seed: int) -> list[bytes]:
    """Return objects that shift where later objects land in memory, by amounts that depend on `seed`.

    The layout of memory affects speed. The two checkouts that are compared get the same seed, and each measurement a
    new seed, so that no lucky layout is repeated.
    """
    rng = random.Random(seed)
    sizes = []
    for size in _SMALL_SIZES:
        objects_per_pool = _POOL_BYTES // (size + _HEADER_BYTES)
        sizes += [size] * rng.randrange(objects_per_pool)
    for _ in range(rng.randrange(_MOST_LARGE_OBJECTS)):
        sizes.append(rng.randrange(*_LARGE_SIZE_BOUNDS))
    return [bytes(size) for size in sizes]


def serve(channel: Channel, work: Callable[[Any], None]) -> None:
    """Say "ready". Then, for each request, call `work` with it in a fork, and report that fork's "exit"."""
    gc.collect()
    # From now on, the collector skips all objects that exist so far.
    gc.freeze()
    # Where the runner itself imports the project, all forks would share that part's layout in memory. upnotch then uses
    # this process for one measurement only.
    has_imported_project = any(file.startswith(os.getcwd() + os.sep) for file in _loaded_files())
    channel.send("ready", reusable=not has_imported_project)
    while True:
        request = channel.receive()
        pid = os.fork()
        if pid == 0:
            _run_fork(work, request)
        _, status, usage = os.wait4(pid, 0)
        # This ends any process that the fork has left behind.
        with contextlib.suppress(OSError):
            os.killpg(pid, signal.SIGKILL)
        channel.send("exit", code=os.waitstatus_to_exitcode(status), peak_mem_mb=usage.ru_maxrss / _MAXRSS_PER_MB)


def _run_fork(work: Callable[[Any], None], request: Any) -> None:
    """Do the work under the request's variables and seed, and end the process. This never returns."""
    exit_code = 1
    try:
        # With a process group of its own, all that the fork starts can be killed after it. Outside Linux, upnotch can
        # be sure to end only the group in which it started this process, so there the fork stays in that group.
        if sys.platform == "linux":
            os.setpgid(0, 0)
        os.environ.update(request["env"])
        padding = _allocate_padding(request["seed"])
        random.seed(request["seed"])
        work(request)
        # The padding had to stay allocated until the work was done.
        del padding
        exit_code = 0
    except BaseException:
        traceback.print_exc()
    finally:
        with contextlib.suppress(Exception):
            sys.stdout.flush()
            sys.stderr.flush()
        os._exit(exit_code)
