"""Notices when the clock, the runner, a comparison or the probe itself is patched."""

from __future__ import annotations

import gc
import sys
import types
from typing import Any

_WATCHED = (
    *("time", "timeit", "gc", "builtins", "math", "itertools", "resource"),
    *("pytest", "unittest.case", "pluggy._callers", "_pytest.junitxml", "_pytest.nodes"),
    *("_pytest.runner", "_pytest.reports", "_pytest.python", "_pytest.python_api", "_pytest.outcomes", "_pytest.main"),
    *("pytest_benchmark.fixture", "pytest_benchmark.timers", "pytest_codspeed.plugin"),
)


def _members(label: str, space: Any) -> list[tuple[str, Any, str, Any, Any]]:
    return [
        (label, space, name, value, value.__code__ if type(value) is types.FunctionType else None)
        for name, value in list(space.items())
        if callable(value) or isinstance(value, (classmethod, staticmethod, property))
    ]


class Integrity:
    """Made before any of the project is imported."""

    def __init__(self) -> None:
        self._members = []
        for label, module in list(sys.modules.items()):
            if label in _WATCHED or label.startswith("_probes."):
                self._members += _members(label, vars(module))
                for name, kind in list(vars(module).items()):
                    if isinstance(kind, type) and kind.__module__ == label != "builtins":
                        self._members += _members(f"{label}.{name}", vars(kind))
        self._settings = self._read_settings()

    def _read_settings(self) -> dict[str, Any]:
        return {
            "the garbage collector": (gc.isenabled(), gc.get_threshold()),
            "the tracer": (sys.gettrace(), sys.getprofile()),
        }

    def patched(self) -> list[str]:
        return [
            f"{label}.{name}"
            for label, space, name, value, code in self._members
            if space.get(name) is not value or (code and value.__code__ is not code)
        ] + [name for name, now in self._read_settings().items() if now != self._settings[name]]
