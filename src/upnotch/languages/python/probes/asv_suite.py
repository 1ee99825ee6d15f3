"""Finds the `time_` benchmarks of an asv suite, and sets them up as asv would.

asv (airspeed velocity) is a benchmark runner. upnotch runs its suites through this module, so asv need not be
installed.

asv reads settings such as `setup`, `params` and `number` from a benchmark's function, from an instance of its class,
and from its module. Those objects, in that order, are called the benchmark's holders here.
"""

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

# It matches the start of a name such as `time_parse` or `TimeParse`.
_TIMED_NAME = re.compile(r"time_.|Time[A-Z_].")
_MEMORY_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")
_MOST_LABEL_CHARACTERS = 60
# The result of each `setup_cache` function, which runs once in a process.
_setup_caches: dict[Any, Any] = {}


class Benchmark:
    """One timed function with one combination of its parameters. After `set_up`, call `function` with `args`."""

    def __init__(self, module: Any, owner: type | None, name: str, params: tuple[Any, ...]) -> None:
        self._module = module
        self._owner = owner
        self._name = name
        self._params = params
        self._holders: list[Any] = []
        self.function: Any = None
        self.args: tuple[Any, ...] = ()
        # How many calls one set-up is good for. 0 stands for any number.
        self.number = 0

    def set_up(self) -> None:
        """Run the `setup` functions. A `setup` that raises NotImplementedError skips the benchmark, as in asv."""
        if not self._holders:
            self._prepare()
        for setup in self._setups():
            setup(*self.args)

    def tear_down(self) -> None:
        for teardown in _settings(self._holders, "teardown"):
            teardown(*self.args)

    def _prepare(self) -> None:
        """Make the instance of the benchmark's class, and work out `function`, `args` and `number`."""
        self._holders = _holders_of(self._module, self._owner, self._name)
        self.function = self._holders[0]
        self.args = self._params
        # Whatever its `number` says, asv runs `setup` before every call.
        self.number = 1 if self._setups() else _first_setting(self._holders, "number", default=0)
        if setup_caches := _settings(self._holders, "setup_cache"):
            cache = self._result_of(setup_caches[0])
            if cache is not None:
                self.args = (copy.deepcopy(cache), *self._params)

    def _result_of(self, setup_cache: Any) -> Any:
        """Return what a `setup_cache` function gives. It is run only the first time."""
        # Each benchmark has its own instance, and so its own bound method of the same function.
        function = getattr(setup_cache, "__func__", setup_cache)
        if function not in _setup_caches:
            # asv runs the plain `setup` functions before `setup_cache` too, as a module's `setup` may set a seed.
            for setup in self._setups():
                if _is_function_without_arguments(setup):
                    setup()
            _setup_caches[function] = setup_cache()
        return _setup_caches[function]

    def _setups(self) -> list[Any]:
        """Return the `setup` functions in the order in which they run: the module's comes first."""
        return _settings(self._holders, "setup")[::-1]


def _holders_of(module: Any, owner: type | None, name: str) -> list[Any]:
    """Return the holders of the function `name`. `owner` is its class, or None for a plain function."""
    if owner is None:
        return [getattr(module, name), module]
    instance = owner()
    return [getattr(instance, name), instance, module]


def _settings(holders: list[Any], name: str) -> list[Any]:
    """Return each holder's attribute of this name. asv ignores letter case, so that `setUp` counts too."""
    return [getattr(holder, key) for holder in holders for key in dir(holder) if key.lower() == name]


def _first_setting(holders: list[Any], name: str, default: Any) -> Any:
    values = _settings(holders, name)
    return values[0] if values else default


def _is_function_without_arguments(setup: Any) -> bool:
    """Whether `setup` can be called with no arguments, and is not a method."""
    try:
        inspect.signature(setup).bind()
    except TypeError:
        return False
    return not inspect.ismethod(setup)


def discover(file: str) -> dict[str, Benchmark]:
    """Import a file, and return its benchmarks by id. An id has the form `file::Class.time_name[first-second]`."""
    module = _import(file)
    benchmarks = {}
    label_counts: Counter[str] = Counter()
    for owner, name in _timed_functions(module):
        function_id = f"{file}::{owner.__name__}.{name}" if owner else f"{file}::{name}"
        for params in _parameter_combinations(_holders_of(module, owner, name)):
            label = "-".join(map(_label, params))
            # Parameters that look alike are told apart by a number.
            label_counts[function_id + label] += 1
            occurrence = label_counts[function_id + label]
            if occurrence > 1:
                label = f"{label}-{occurrence}"
            test = f"{function_id}[{label}]" if params else function_id
            benchmarks[test] = Benchmark(module, owner, name, params)
    return benchmarks


def _import(file: str) -> Any:
    """Import a file as part of its package, so that relative imports work."""
    import_root = os.path.abspath(os.path.dirname(_top_package(file)))
    if import_root not in sys.path:
        sys.path.insert(0, import_root)
    dotted_name = os.path.relpath(file, import_root).removesuffix(".py").replace(os.sep, ".")
    return importlib.import_module(dotted_name.removesuffix(".__init__"))


def _top_package(file: str) -> str:
    """Return the outermost package around a file. Its own folder is a package, even with no __init__.py."""
    package = os.path.dirname(file) or "."
    while "/" in package and os.path.exists(os.path.join(os.path.dirname(package), "__init__.py")):
        package = os.path.dirname(package)
    return package


def _timed_functions(module: Any) -> Iterator[tuple[type | None, str]]:
    """Yield the class and the name of each timed function in a module. A plain function has no class."""
    for name, value in list(vars(module).items()):
        # What the module has imported is measured where it is defined, or is no benchmark at all.
        if name.startswith("_") or _is_imported(module, name, value):
            continue
        if inspect.isfunction(value) and _TIMED_NAME.match(name):
            yield None, name
        elif inspect.isclass(value) and not inspect.isabstract(value):
            for member in dir(value):
                if _TIMED_NAME.match(member) and inspect.isroutine(getattr(value, member)):
                    yield value, member


def _is_imported(module: Any, name: str, value: Any) -> bool:
    """Whether another module defines this function or class, under the same name."""
    if not callable(value):
        return False
    defining_module = sys.modules.get(getattr(value, "__module__", None) or "")
    return defining_module is not module and getattr(defining_module, name, None) is value


def _parameter_combinations(holders: list[Any]) -> list[tuple[Any, ...]]:
    """Return the combinations of parameters that are not skipped. A function with no parameters has one, `()`."""
    function = holders[0]
    if getattr(function, "skip_benchmark", False):
        return []
    # `params` is a list of values for each parameter, or one plain list where there is a single parameter.
    value_lists = list(_first_setting(holders, "params", default=[]))
    if value_lists and not isinstance(value_lists[0], (list, tuple)):
        value_lists = [value_lists]
    skipped = getattr(function, "skip_params", ())
    return [params for params in itertools.product(*value_lists) if params not in skipped]


def _label(value: Any) -> str:
    """Return a short text for a parameter's value, which is the same in every process."""
    text = value if isinstance(value, str) else getattr(value, "__name__", None) or repr(value)
    words = _MEMORY_ADDRESS.sub("", str(text)).split()
    return " ".join(words)[:_MOST_LABEL_CHARACTERS]
