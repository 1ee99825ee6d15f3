"""Plays a case while noting which branches of the project's code it takes.

upnotch asks this of the original code when a candidate has answered a derived input otherwise. The branches show
whether that code has a check for such an input, or has merely failed on it.
"""

from __future__ import annotations

import linecache
import os
import re
import sys
from collections import Counter
from typing import Any

from ....oracle.portable.outcomes import Answer
from ....oracle.portable.schema import Step
from .player import CasePlayer

# Tracing is slow, and a long run soon stops showing new branches. So each function is traced for this many events.
_MOST_EVENTS_PER_FUNCTION = 20_000
_CATCHES_ALL = re.compile(r"\s*except\s*(:|(Base)?Exception\b)")


def traced(player: CasePlayer, steps: list[Step]) -> Answer:
    """Return the case's answer, with these keys besides:

    "branches" has each step from one instruction to the next, with the number of calls inside installed libraries that
    came before it. "library_calls" is that number at the end, "lines" has the lines that were run, and "catches_all"
    says whether a handler for any error was among them.
    """
    tracer = _Tracer()
    # The first play loads what the project imports on first use, which is no work on the input.
    outcomes = player.play(steps).outcomes
    # Python 3.12 traces instructions only if some frame has asked for that beforehand.
    sys._getframe().f_trace_opcodes = True
    sys.settrace(tracer.on_call)
    try:
        player.play(steps, look=False)
    finally:
        sys.settrace(None)
    return {
        "outcomes": outcomes,
        "branches": {
            f"{code.co_name}:{code.co_firstlineno}:{start}:{end}": calls
            for (code, start, end), calls in tracer.branches.items()
        },
        "lines": [f"{os.path.basename(file)}:{line}" for file, line in tracer.lines],
        "library_calls": tracer.library_calls,
        "catches_all": any(_CATCHES_ALL.match(linecache.getline(*line)) for line in tracer.lines),
    }


class _Tracer:
    def __init__(self) -> None:
        self.branches: dict[tuple[Any, int, int], int] = {}
        self.lines: set[tuple[str, int]] = set()
        self.library_calls = 0
        self._checkout = os.path.join(os.getcwd(), "")
        self._events: Counter[Any] = Counter()

    def on_call(self, frame: Any, _event: str, _value: Any) -> Any:
        code = frame.f_code
        if "-packages" in code.co_filename:
            self.library_calls += 1
        if not code.co_filename.startswith(self._checkout) or self._events[code] > _MOST_EVENTS_PER_FUNCTION:
            return None
        frame.f_trace_opcodes = True
        last = -1

        def on_event(frame: Any, _event: str, _value: Any) -> Any:
            nonlocal last
            if frame.f_trace_opcodes:
                self.branches.setdefault((code, last, frame.f_lasti), self.library_calls)
            # Lines are noted to the end, or that of a long function would seem never to have been reached.
            self.lines.add((code.co_filename, frame.f_lineno or 0))
            last = frame.f_lasti
            self._events[code] += 1
            frame.f_trace_opcodes = self._events[code] <= _MOST_EVENTS_PER_FUNCTION
            return on_event

        return on_event
