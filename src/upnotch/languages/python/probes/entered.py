"""Notes which of the project's functions a replayed call enters, and from where."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Iterator
from typing import Any


@contextlib.contextmanager
def functions(checkout: str) -> Iterator[set[tuple[str, str]]]:
    """Gather the names of each caller and the function that it calls. Code with no name counts as its caller."""
    calls: set[tuple[str, str]] = set()

    def name_of(frame: Any) -> str:
        code = frame.f_code
        is_named_here = code.co_filename.startswith(checkout) and not code.co_name.startswith("<")
        return getattr(code, "co_qualname", code.co_name) if is_named_here else ""

    def on_event(frame: Any, event: str, _argument: Any) -> None:
        if event == "call" and (function := name_of(frame)):
            caller = frame.f_back
            while caller and not name_of(caller):
                caller = caller.f_back
            calls.add((name_of(caller) if caller else "", function))

    sys.setprofile(on_event)
    try:
        yield calls
    finally:
        sys.setprofile(None)
