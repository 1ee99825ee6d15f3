"""Forks a fresh process for each pair from one that has loaded the runner, and none of the project."""

from __future__ import annotations

import contextlib
import gc
import os
import random
import signal
import sys
import traceback
from typing import Any, Callable

from .channel import Channel


def loaded_files() -> list[str]:
    # Through the module's dict, which wakes no lazy module.
    spaces = (object.__getattribute__(m, "__dict__") for m in list(sys.modules.values()) if type(m) is type(sys))
    return [space["__file__"] for space in spaces if isinstance(space.get("__file__"), str)]


def loaded_from(folders: list[str]) -> list[str]:
    inside = tuple(os.path.join(folder, "") for folder in folders)
    return [file for file in loaded_files() if file.startswith(inside)]


def _pad(seed: int) -> list[bytes]:
    """Shift where later objects land, alike on both sides, so that no pair repeats the last one's luck."""
    dice = random.Random(seed)
    sizes = [size for size in range(2, 480, 16) for _ in range(dice.randrange(16384 // (size + 32)))]
    return [bytes(size) for size in (*sizes, *(dice.randrange(512, 8192) for _ in range(dice.randrange(32))))]


def serve(channel: Channel, work: Callable[[Any], None]) -> None:
    gc.collect()
    gc.freeze()
    # Where the runner itself imports the project, forks would share that part's layout.
    channel.send("ready", reusable=not any(file.startswith(os.getcwd() + os.sep) for file in loaded_files()))
    while True:
        request = channel.receive()
        pid = os.fork()
        if not pid:
            _child(work, request)
        _, status, usage = os.wait4(pid, 0)
        with contextlib.suppress(OSError):
            os.killpg(pid, signal.SIGKILL)
        peak = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
        channel.send("exit", code=os.waitstatus_to_exitcode(status), peak_mem_mb=peak)


def _child(work: Callable[[Any], None], request: Any) -> None:
    code = 1
    try:
        if sys.platform == "linux":  # elsewhere only the supervisor's process group can be ended for sure
            os.setpgid(0, 0)
        os.environ.update(request["env"])
        padding = _pad(request["seed"])
        random.seed(request["seed"])
        work(request)
        del padding
        code = 0
    except BaseException:
        traceback.print_exc()
    finally:
        with contextlib.suppress(Exception):
            sys.stdout.flush()
            sys.stderr.flush()
        os._exit(code)
