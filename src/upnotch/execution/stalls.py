"""Tells a command that hangs from one that takes long, so that nobody waits for all of its time limit."""

import contextlib
import time
from collections.abc import Callable

import psutil

from upnotch.execution.child import Child

_LOOK_EVERY_SECONDS = 1
# Processes that use less than this share of a core only poll.
_IDLE_SHARE = 0.02


def watcher(child: Child, stall_seconds: float) -> Callable[[], None]:
    """Return a function for `Child.wait`, which ends the command once it has neither printed nor computed so long."""
    last_look = last_sign_of_life = time.monotonic()
    printed, cpu = 0, 0.0

    def look() -> None:
        nonlocal last_look, last_sign_of_life, printed, cpu
        now = time.monotonic()
        if now - last_look < _LOOK_EVERY_SECONDS:
            return
        cpu_now = _cpu_seconds(child)
        if child.printed_bytes != printed or abs(cpu_now - cpu) > _IDLE_SHARE * (now - last_look):
            last_sign_of_life = now
        last_look, printed, cpu = now, child.printed_bytes, cpu_now
        if now - last_sign_of_life > stall_seconds:
            child.time_out(f"did not end, and has neither printed nor computed for {stall_seconds:g} s")

    return look


def _cpu_seconds(child: Child) -> float:
    """Return the CPU time of the command's processes, with that of the children which they have waited for."""
    total = 0.0
    for process in child.descendants():
        with contextlib.suppress(psutil.Error):
            times = process.cpu_times()
            total += times.user + times.system + times.children_user + times.children_system
    return total
