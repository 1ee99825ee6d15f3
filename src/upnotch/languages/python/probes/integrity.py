"""Notices when the project patches the clock, the runner, a comparison or the probe itself.

A candidate could fake a gain that way. The probe is upnotch's code in the project's process. It takes a snapshot before
the project is imported, and reports after the benchmarks what has changed.
"""

from __future__ import annotations

import gc
import sys
import types
from typing import Any

# These modules are watched, if they are loaded.
MODULES = (
    "time",
    "timeit",
    "gc",
    "builtins",
    "math",
    "itertools",
    "resource",
    "unittest.case",
    "pytest",
    # These modules are private to their tools. A test of upnotch's fails when a release lacks one of them.
    "pluggy._callers",
    "_pytest.junitxml",
    "pytest_benchmark.fixture",
    "pytest_benchmark.timers",
    "pytest_codspeed.plugin",
)
# pytest moves its code between private modules, so those are found through the public names that they define.
PYTEST_NAMES = ("approx", "raises", "warns", "fail", "skip", "Item", "Function", "Session", "TestReport", "CallInfo")
# `launch` imports upnotch's own modules under this name. They are all watched.
_UPNOTCH_PREFIX = "_upnotch."
# Callables are watched, and so are values of these types. A float is a setting, such as `pytest.approx`'s tolerance.
_OTHER_WATCHED_TYPES = (classmethod, staticmethod, property, float)


class _NamespaceSnapshot:
    """The functions, classes and settings that one module or class has at one moment."""

    def __init__(self, label: str, owner: Any) -> None:
        self._label = label
        self._owner = owner
        self._namespace = vars(owner)
        self._names = set(self._namespace)
        self._values = {
            name: value
            for name, value in list(self._namespace.items())
            if callable(value) or isinstance(value, _OTHER_WATCHED_TYPES)
        }
        # A function can be changed in place, by giving it other code.
        self._codes = {
            name: value.__code__ for name, value in self._values.items() if type(value) is types.FunctionType
        }

    def replaced(self) -> list[str]:
        """Return the full names of the members that have been replaced, removed or given other code since."""
        return [
            f"{self._label}.{name}"
            for name, value in self._values.items()
            if self._namespace.get(name) is not value
            or (name in self._codes and value.__code__ is not self._codes[name])
        ]

    def overridden(self) -> list[str]:
        """Return the full names of a class's new members that hide an inherited method."""
        return [
            f"{self._label}.{name}"
            for name in self._namespace.keys() - self._names
            if any(callable(vars(base).get(name)) for base in self._owner.__mro__[1:])
        ]


class Integrity:
    """A snapshot of all that a measurement relies on. It has to be made before any of the project is imported."""

    def __init__(self) -> None:
        self._modules = []
        self._classes = []
        watched = _watched_modules()
        for module_name, module in list(sys.modules.items()):
            if module_name in watched or module_name.startswith(_UPNOTCH_PREFIX):
                self._modules.append(_NamespaceSnapshot(_label(module_name), module))
                self._classes += _snapshots_of_classes(module_name, module)
        self._settings = _interpreter_settings()

    def patched(self) -> list[str]:
        """Return the names of all that has changed since the snapshot was made."""
        names = []
        for snapshot in (*self._modules, *self._classes):
            names += snapshot.replaced()
        # A new method that hides an inherited one changes a class as much as a replaced one does.
        for snapshot in self._classes:
            names += snapshot.overridden()
        names += [name for name, value in _interpreter_settings().items() if value != self._settings[name]]
        return names


def _watched_modules() -> set[str]:
    pytest = sys.modules.get("pytest")
    pytest_modules = [getattr(pytest, name).__module__ for name in PYTEST_NAMES if hasattr(pytest, name)]
    return {*MODULES, *pytest_modules}


def _label(module_name: str) -> str:
    """Return the name under which users read of a module."""
    if module_name.startswith(_UPNOTCH_PREFIX):
        return "_probes." + module_name.rpartition(".")[2]
    return module_name


def _snapshots_of_classes(module_name: str, module: Any) -> list[_NamespaceSnapshot]:
    """Return a snapshot of each class that the module defines itself. The built-in classes are left out."""
    if module_name == "builtins":
        return []
    return [
        _NamespaceSnapshot(f"{_label(module_name)}.{name}", value)
        for name, value in list(vars(module).items())
        if isinstance(value, type) and value.__module__ == module_name
    ]


def _interpreter_settings() -> dict[str, Any]:
    return {
        "the garbage collector": (gc.isenabled(), gc.get_threshold()),
        "the tracer": (sys.gettrace(), sys.getprofile()),
    }
