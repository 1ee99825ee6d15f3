"""Notices when the clock, the runner, a comparison or the probe itself is patched."""

from __future__ import annotations

import gc
import sys
import types
from typing import Any

MODULES = (
    *("time", "timeit", "gc", "builtins", "math", "itertools", "resource", "unittest.case", "pytest"),
    # These are private to their tools. A test of ours fails when a release lacks one.
    *("pluggy._callers", "_pytest.junitxml", "pytest_benchmark.fixture", "pytest_benchmark.timers"),
    "pytest_codspeed.plugin",
)
# pytest moves its code between private modules, so those are found through the public names that they define.
PYTEST_NAMES = ("approx", "raises", "warns", "fail", "skip", "Item", "Function", "Session", "TestReport", "CallInfo")


def _watched_modules() -> set[str]:
    pytest = sys.modules.get("pytest")
    homes = [getattr(pytest, name).__module__ for name in PYTEST_NAMES if hasattr(pytest, name)]
    return {*MODULES, *homes}


def _members(label: str, space: Any) -> list[tuple[str, Any, str, Any, Any]]:
    return [
        (label, space, name, value, value.__code__ if type(value) is types.FunctionType else None)
        for name, value in list(space.items())
        # A float is a setting, such as the tolerance of `pytest.approx`.
        if callable(value) or isinstance(value, (classmethod, staticmethod, property, float))
    ]


class Integrity:
    """Made before any of the project is imported."""

    def __init__(self) -> None:
        self._members = []
        self._classes = []
        watched = _watched_modules()
        for module_name, module in list(sys.modules.items()):
            is_probe = module_name.startswith("_upnotch.")
            if is_probe or module_name in watched:
                label = "_probes." + module_name.rpartition(".")[2] if is_probe else module_name
                self._members += _members(label, vars(module))
                for name, kind in list(vars(module).items()):
                    if isinstance(kind, type) and kind.__module__ == module_name != "builtins":
                        self._members += _members(f"{label}.{name}", vars(kind))
                        self._classes.append((f"{label}.{name}", vars(kind), set(vars(kind)), kind))
        self._settings = self._read_settings()

    def _read_settings(self) -> dict[str, Any]:
        return {
            "the garbage collector": (gc.isenabled(), gc.get_threshold()),
            "the tracer": (sys.gettrace(), sys.getprofile()),
        }

    def patched(self) -> list[str]:
        replaced = [
            f"{label}.{name}"
            for label, space, name, value, code in self._members
            if space.get(name) is not value or (code and value.__code__ is not code)
        ]
        # A new method that hides an inherited one changes a class as much as a replaced one does.
        overridden = [
            f"{label}.{name}"
            for label, space, names, kind in self._classes
            for name in space.keys() - names
            if any(callable(vars(base).get(name)) for base in kind.__mro__[1:])
        ]
        settings = [name for name, now in self._read_settings().items() if now != self._settings[name]]
        return replaced + overridden + settings
