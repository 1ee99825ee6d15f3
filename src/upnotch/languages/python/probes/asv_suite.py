"""Finds the `time_` benchmarks of an asv suite, and sets them up as asv would."""

from __future__ import annotations

import copy
import importlib
import inspect
import itertools
import os
import re
import sys
from collections import Counter
from collections.abc import Iterator
from typing import Any

_IS_TIMED = re.compile(r"time_.|Time[A-Z_].").match
_LONGEST_LABEL = 60
# Each `setup_cache` runs once in a process.
_caches: dict[Any, Any] = {}


def _attributes(sources: list[Any], name: str) -> list[Any]:
    """The function's, then its class's, then its module's. asv ignores letter case, for `setUp`."""
    return [getattr(source, key) for source in sources for key in dir(source) if key.lower() == name]


class Benchmark:
    def __init__(self, module: Any, owner: type | None, name: str, params: tuple[Any, ...]) -> None:
        self._module, self._owner, self._name, self._params = module, owner, name, params
        self._sources: list[Any] = []
        self.function: Any = None
        self.args: tuple[Any, ...] = ()
        # How many calls one set-up is good for. 0 stands for any number.
        self.number = 0

    def set_up(self) -> None:
        """NotImplementedError is asv's way to skip."""
        if not self._sources:
            self._sources = _sources(self._module, self._owner, self._name)
            self.function, self.args = self._sources[0], self._params
            # Whatever its `number` says, asv runs `setup` before every call.
            self.number = 1 if self._setups() else next(iter(_attributes(self._sources, "number")), 0)
            for make in _attributes(self._sources, "setup_cache")[:1]:
                key = getattr(make, "__func__", make)
                if key not in _caches:
                    for setup in filter(_needs_no_arguments, self._setups()):
                        setup()
                    _caches[key] = make()
                if _caches[key] is not None:
                    self.args = (copy.deepcopy(_caches[key]), *self._params)
        for setup in self._setups():
            setup(*self.args)

    def _setups(self) -> list[Any]:
        return _attributes(self._sources, "setup")[::-1]

    def tear_down(self) -> None:
        for teardown in _attributes(self._sources, "teardown"):
            teardown(*self.args)


def _needs_no_arguments(setup: Any) -> bool:
    """asv runs these before `setup_cache` too, as a module's `setup` may set a seed. It leaves out methods."""
    try:
        inspect.signature(setup).bind()
    except TypeError:
        return False
    return not inspect.ismethod(setup)


def _sources(module: Any, owner: type | None, name: str) -> list[Any]:
    if owner is None:
        return [getattr(module, name), module]
    instance = owner()
    return [getattr(instance, name), instance, module]


def _import(file: str) -> Any:
    """As part of its package, so that relative imports work. A folder with no __init__.py is a package too."""
    top = os.path.dirname(file) or "."
    while top != "." and os.path.exists(os.path.join(os.path.dirname(top) or top, "__init__.py")) and "/" in top:
        top = os.path.dirname(top)
    above = os.path.abspath(os.path.dirname(top))
    if above not in sys.path:
        sys.path.insert(0, above)
    name = os.path.relpath(file, above)[: -len(".py")].replace(os.sep, ".")
    return importlib.import_module(re.sub(r"\.__init__$", "", name))


def _timed(module: Any) -> Iterator[tuple[type | None, str]]:
    for name, value in list(vars(module).items()):
        home = sys.modules.get(getattr(value, "__module__", None) or "") if callable(value) else None
        # What it has imported is measured where it is defined, or is no benchmark at all.
        if name.startswith("_") or (home is not module and getattr(home, name, None) is value):
            continue
        if inspect.isfunction(value) and _IS_TIMED(name):
            yield None, name
        elif inspect.isclass(value) and not inspect.isabstract(value):
            yield from ((value, key) for key in dir(value) if _IS_TIMED(key) and inspect.isroutine(getattr(value, key)))


def _label(value: Any) -> str:
    text = value if isinstance(value, str) else getattr(value, "__name__", None) or repr(value)
    return " ".join(re.sub(r" at 0x[0-9a-fA-F]+", "", str(text)).split())[:_LONGEST_LABEL]


def discover(file: str) -> dict[str, Benchmark]:
    """By id: `file::Class.time_name[first-second]`."""
    module, found, uses = _import(file), {}, Counter[str]()
    for owner, name in _timed(module):
        sources = _sources(module, owner, name)
        if getattr(sources[0], "skip_benchmark", False):
            continue
        lists = list(next(iter(_attributes(sources, "params")), []))
        if lists and not isinstance(lists[0], (list, tuple)):
            lists = [lists]
        for params in itertools.product(*lists):
            if params not in getattr(sources[0], "skip_params", ()):
                test = f"{file}::{owner.__name__ + '.' if owner else ''}{name}"
                label = "-".join(map(_label, params))
                uses[test + label] += 1
                label += f"-{uses[test + label]}" * (uses[test + label] > 1)
                found[f"{test}[{label}]" if params else test] = Benchmark(module, owner, name, params)
    return found
