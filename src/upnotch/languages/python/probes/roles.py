"""Finds out, while calls are recorded, which functions change the project's state and which only read it.

upnotch puts such calls into new orders, to find a candidate that remembers an answer for too long. A function's role is
"sets" if it changes what the scope's modules hold, and "resets" if it empties a cache there. It is "reads" if it is
given the project's objects and leaves them as they were. The scope is the code that experiments may edit.
"""

from __future__ import annotations

import inspect
import re
import types
from collections import Counter
from time import process_time
from typing import Any, Callable

from .state import ObjectSnapshot
from .wrapping import WrappedScope

# The first calls of each function are watched, for this long in all.
_CALLS_PER_FUNCTION = 4
_SECONDS = 1.5
# A snapshot misses state in compiled code, as in `lru_cache` or a context variable, so names are read too.
_RESETTING_NAME = re.compile(
    r"(?i)(clear|reset|flush|drop|empty).*(cache|memo)|cache.*(clear|reset)|(^|[._])(purge|invalidate|forget|reload)"
)
_SETTING_NAME = re.compile(
    r"(?i)(^|\.)(set_|use_|add_|(un|de)?(register|install|activate)|enable|disable|config|update_|load_|clear|reset)"
)


class Roles:
    """What the watched calls have shown, by the function's name."""

    def __init__(self, scope: WrappedScope) -> None:
        self._scope = scope
        self._calls: Counter[str] = Counter()
        self._seconds_left = _SECONDS
        self.by_name: dict[str, str] = {}

    def watch(self, name: str, objects: list[Any], has_arguments: bool) -> Callable[[Any], None]:
        """Look at the state before a call on these objects of the project's. Return what takes the call's result."""
        self._calls[name] += 1
        if self._calls[name] > _CALLS_PER_FUNCTION or self._seconds_left < 0:
            return lambda _result: None
        started = process_time()
        before = ObjectSnapshot(objects or self._scope.modules(), self._is_ours)
        self._seconds_left -= process_time() - started

        def finish(result: Any) -> None:
            started = process_time()
            changes = before.changes()
            self._seconds_left -= process_time() - started
            if objects:
                is_reading = before.is_whole and not changes and result is not None
                self.by_name[name] = "reads" if is_reading and self.by_name.get(name) != "" else ""
            elif role := _role_on_modules(name, changes, result, has_arguments):
                self.by_name[name] = role

        return finish

    def uncalled_resets(self) -> dict[str, Any]:
        """Return the public functions such as `clear_cache()` that no test has called, by name."""
        return {
            name: value
            for module in self._scope.modules()
            for name, value in list(vars(module).items())
            if type(value) is types.FunctionType and self._scope.name_of(value)
            if "cache" in name and _RESETTING_NAME.search(name) and name[0] != "_" and name not in self._calls
            if all(each.default is not each.empty for each in inspect.signature(value).parameters.values())
        }

    def _is_ours(self, value: Any) -> bool:
        if type(value) is types.FunctionType:
            return bool(self._scope.name_of(value))
        return self._scope.defines(value if issubclass(type(value), type) else type(value))


def _role_on_modules(name: str, changes: list[int], result: Any, has_arguments: bool) -> str:
    """Return the role that one call shows. `changes` has how many parts each changed container has gained."""
    if _RESETTING_NAME.search(name) and not has_arguments and (result is None or changes or "cache" in name):
        return "resets"
    is_named_so = bool(_SETTING_NAME.search(name) or _RESETTING_NAME.search(name))
    # A function that gives an answer may well fill a cache or count its calls on the way.
    is_setting = (changes and result is None) or (is_named_so and (changes or result is None))
    return "sets" if is_setting else ""
