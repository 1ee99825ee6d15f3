"""Notes which functions of the scope some code enters, and how long it stays in them.

The scope is the code that experiments may edit. A function is given by its file and its first line.
"""

from __future__ import annotations

import contextlib
import os
import sys
import threading
from collections.abc import Iterator
from typing import Any

from .clocks import perf_counter


class ScopeTracer:
    """Traces this thread inside `tracing`, and every thread that starts after the tracer is made."""

    def __init__(self, scope: list[str]) -> None:
        self._paths = {os.path.abspath(path): path for path in scope}
        self._thread = threading.get_ident()
        self._inside_since: float | None = None
        self.entered: set[tuple[str, int]] = set()
        # This counts the time of this thread alone, with all that the scope calls.
        self.seconds = 0.0
        threading.settrace(self._on_call)

    @contextlib.contextmanager
    def tracing(self) -> Iterator[None]:
        """Start afresh, and trace the code inside."""
        self.entered, self.seconds, self._inside_since = set(), 0.0, None
        sys.settrace(self._on_call)
        try:
            yield
        finally:
            sys.settrace(None)

    def _on_call(self, frame: Any, _event: str, _argument: Any) -> Any:
        code = frame.f_code
        path = self._paths.get(code.co_filename)
        if path is None or code.co_name == "<module>":
            return None
        self.entered.add((path, code.co_firstlineno))
        if self._inside_since is not None or threading.get_ident() != self._thread:
            return None
        self._inside_since = perf_counter()
        frame.f_trace_lines = False
        return self._on_outermost_event

    def _on_outermost_event(self, frame: Any, event: str, _argument: Any) -> Any:
        if event != "return" or self._inside_since is None:
            return self._on_outermost_event
        self.seconds += perf_counter() - self._inside_since
        self._inside_since = None
        # A generator keeps its frame, and may next be resumed from inside the scope.
        frame.f_trace = None
        return None
