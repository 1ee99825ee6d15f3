"""Runs a benchmark whose function gives a coroutine. Without this, only the making of that coroutine would be timed."""

from __future__ import annotations

import asyncio
import contextlib
import functools
from collections.abc import Coroutine
from itertools import repeat
from typing import Any, Callable

from . import slices
from .clocks import perf_counter_ns

# This keeps the module's frames out of pytest's tracebacks.
__tracebackhide__ = True


@functools.cache
def _own_loop() -> asyncio.AbstractEventLoop:
    """Return the loop for all calls, since a lock or a queue in their arguments stays bound to its first one."""
    return asyncio.new_event_loop()


def finish(coroutine: Coroutine[Any, Any, Any]) -> Any:
    """Run the coroutine to its end, and return its result."""
    # The test may be a coroutine itself. Its loop is then set aside, as only one can run in a thread.
    tests_loop = None
    with contextlib.suppress(RuntimeError):
        tests_loop = asyncio.get_running_loop()
    asyncio._set_running_loop(None)
    try:
        return _own_loop().run_until_complete(coroutine)
    finally:
        asyncio._set_running_loop(tests_loop)


def looped(function: Callable[..., Any], args: Any, kwargs: Any) -> slices.Work:
    """Return work that awaits the function in a tight loop. To start and stop the event loop is off the clock."""

    async def awaited(calls: int) -> int:
        loop = repeat(None, calls)
        with slices.watcher:
            started = perf_counter_ns()
            for _ in loop:
                await function(*args, **kwargs)
            return perf_counter_ns() - started

    return lambda calls: finish(awaited(calls))


async def giving(result: Any) -> Any:
    """Give a result to a test that expects a coroutine."""
    return result
