"""Wraps the functions and methods of the scope as its modules are imported.

Unlike a profile hook, a wrapper sees the arguments as they were passed, and sees compiled and cached functions too.
"""

from __future__ import annotations

import contextlib
import functools
import importlib.machinery
import inspect
import os
import sys
import types
from typing import Any, Callable

_FUNCTIONS = (types.FunctionType, types.BuiltinFunctionType, type(functools.lru_cache()(len)))
# Called by the machinery and not by a caller; and a hash value is never an answer.
_MACHINERY = {
    *("__new__", "__del__", "__hash__", "__getattr__", "__getattribute__", "__setattr__", "__delattr__", "__dir__"),
    *("__get__", "__set__", "__set_name__", "__init_subclass__", "__class_getitem__", "__post_init__", "__repr__"),
    *("__reduce__", "__reduce_ex__", "__getstate__", "__setstate__", "__copy__", "__deepcopy__", "__annotate__"),
}

# Called with the function, its wrapper, its binding ("", "self", "class" or "property"), its name, and the arguments.
Intercept = Callable[[Any, Any, str, str, Any, Any], Any]


class Scope:
    def __init__(self, files: list[str], intercept: Intercept) -> None:
        self.files = {os.path.abspath(file) for file in files}
        self._folders = {os.path.dirname(file) for file in self.files}
        self._intercept = intercept
        self.modules: dict[str, types.ModuleType] = {}
        self._wrappers: dict[int, Any] = {}
        self._names: dict[int, list[str]] = {}

    def install(self) -> None:
        for module in list(sys.modules.values()):
            if type(module) is types.ModuleType and self._holds(vars(module).get("__file__")):
                self.modules[module.__name__] = module
        for module in self.modules.values():
            self._wrap_module(module)
        sys.meta_path.insert(0, self)

    def _holds(self, file: str | None) -> bool:
        compiled = bool(file) and str(file).endswith((".so", ".pyd")) and os.path.dirname(str(file)) in self._folders
        return compiled or (bool(file) and os.path.abspath(str(file)) in self.files)

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        spec: Any = importlib.machinery.PathFinder.find_spec(name, path)
        if not spec or not self._holds(spec.origin):
            return None
        execute = spec.loader.exec_module

        def execute_and_wrap(module: types.ModuleType) -> None:
            self.modules[name] = module
            execute(module)
            self._wrap_module(module)

        spec.loader.exec_module = execute_and_wrap
        return spec

    def defines(self, kind: type) -> bool:
        return any(base.__module__ in self.modules for base in kind.__mro__)

    def name_of(self, value: Any) -> list[str] | None:
        """The most public name of a function, class or constant object: it is the likeliest to survive a change."""
        return self._names.get(id(value))

    def _wrap_module(self, module: types.ModuleType) -> None:
        for name, value in list(vars(module).items()):
            ours = isinstance(value, (type, *_FUNCTIONS)) and getattr(value, "__module__", None) in self.modules
            if ours and isinstance(value, type):
                self._wrap_class(value)
            elif ours and not name.startswith("__"):
                value = vars(module)[name] = self.wrap(value, "", name)
            if (ours or self.defines(type(value))) and not name.startswith("__"):
                place = [module.__name__, name]
                self._names[id(value)] = min(self._names.get(id(value), place), place, key=_obscurity)

    def _wrap_class(self, kind: type) -> None:
        for name, member in list(vars(kind).items()):
            wrapped: Any = None
            if name == "__new__" and self._is_the_constructor(kind):
                wrapped = staticmethod(self.wrap(kind.__new__, "class", name))
            elif name in _MACHINERY:
                continue
            elif isinstance(member, staticmethod):
                wrapped = staticmethod(self.wrap(member.__func__, "", name))
                self._names.setdefault(id(wrapped.__func__), [kind.__module__, f"{kind.__qualname__}.{name}"])
            elif isinstance(member, classmethod):
                wrapped = classmethod(self.wrap(member.__func__, "class", name))
            elif type(member) is property and member.fget:
                wrapped = property(self.wrap(member.fget, "property", name), member.fset, member.fdel, member.__doc__)
            elif isinstance(member, _FUNCTIONS) and not isinstance(member, types.BuiltinFunctionType):
                wrapped = self.wrap(member, "self", name)
            if wrapped:
                with contextlib.suppress(TypeError, AttributeError):
                    setattr(kind, name, wrapped)

    def _is_the_constructor(self, kind: Any) -> bool:
        """Whether `__new__` alone builds the objects, as for a subclass of `str`."""
        file = getattr(getattr(kind.__new__, "__code__", None), "co_filename", None)
        return file in self.files and kind.__init__ is object.__init__ and not issubclass(kind, type)

    def wrap(self, function: Any, binding: str, name: str) -> Any:
        if id(function) in self._wrappers:
            return self._wrappers[id(function)]
        intercept = self._intercept

        @functools.wraps(function)
        def wrapper(*args: Any, **kwargs: Any) -> Any:
            return intercept(function, wrapper, binding, name, args, kwargs)

        for extra in ("cache_clear", "cache_info"):
            if hasattr(function, extra):
                setattr(wrapper, extra, getattr(function, extra))
        if inspect.iscoroutinefunction(function) and hasattr(inspect, "markcoroutinefunction"):
            inspect.markcoroutinefunction(wrapper)
        self._wrappers[id(wrapper)] = wrapper
        if not binding:  # one function may be a method under several names
            self._wrappers[id(function)] = wrapper
        return wrapper


def _obscurity(place: list[str]) -> tuple[int, int]:
    parts = ".".join(place).split(".")
    return sum(part.startswith("_") for part in parts), len(parts)
