"""Ends a replayed call that does not end by itself.

upnotch replays recorded calls on inputs that it has derived, and the project may loop for ever on some of them.
"""

from __future__ import annotations

import contextlib
import signal
import sys
from typing import Any

from ....oracle.portable.compilers import COMPILERS

# By the wall clock, a call gets this long, plus `_WALL_FACTOR` times its limit of CPU time.
_WALL_SECONDS = 1
_WALL_FACTOR = 4
# The project may swallow the interruption, so it comes again this often.
_AGAIN_SECONDS = 0.05
_MOST_IMPORT_SECONDS = 60
_PREPARING_FILES = ("importlib._bootstrap", *(f"/{library.replace('.', '/')}/" for library in COMPILERS))


class OutOfTime(BaseException):
    """A call has used up its CPU time. This is no `Exception`, which the project's code might swallow."""


class Watchdog:
    """Keeps two timers on a call.

    The timer on CPU time interrupts Python code. The timer on the wall clock ends the process, for a call that sleeps
    or is stuck in C. A call is risky if it is given a huge number, which often leaves it stuck in C. For a risky call
    the CPU timer ends the process too, unless an import begins.
    """

    def __init__(self) -> None:
        self._limit_seconds = 0.0
        # Roughly this much CPU time went on imports, and is not held against the calls.
        self.excused_seconds = 0.0
        sys.meta_path.insert(0, self)

    def find_spec(self, *_: Any, **__: Any) -> None:
        """Hear that an import begins, as an import hook that finds nothing. The CPU timer then only interrupts."""
        # Only the main thread may set a handler.
        with contextlib.suppress(ValueError):
            signal.signal(signal.SIGPROF, self._on_cpu_limit)

    def start(self, limit_seconds: float, risky: bool = False) -> None:
        """Start both timers. A signal with no handler ends the process, and the wall clock's signal has none."""
        self._limit_seconds = limit_seconds
        signal.signal(signal.SIGPROF, signal.SIG_DFL if risky else self._on_cpu_limit)
        signal.setitimer(signal.ITIMER_REAL, _WALL_SECONDS + _WALL_FACTOR * limit_seconds)
        signal.setitimer(signal.ITIMER_PROF, limit_seconds, _AGAIN_SECONDS)

    def stop_cpu_timer(self) -> None:
        signal.setitimer(signal.ITIMER_PROF, 0)

    def stop_wall_timer(self) -> None:
        signal.setitimer(signal.ITIMER_REAL, 0)

    def _on_cpu_limit(self, _signal_number: int, frame: Any) -> None:
        """Interrupt the call. If it is in an import, start both timers afresh instead, up to a limit on such time."""
        if not _is_preparing(frame) or self.excused_seconds > _MOST_IMPORT_SECONDS:
            raise OutOfTime
        # To load a library or to compile on first use is no hang, and a fresh process would only meet it again.
        self.excused_seconds += self._limit_seconds
        self.start(self._limit_seconds)


def _is_preparing(frame: Any) -> bool:
    """Whether an import or a compiler is at work."""
    while frame and not any(part in frame.f_code.co_filename for part in _PREPARING_FILES):
        frame = frame.f_back
    return frame is not None
