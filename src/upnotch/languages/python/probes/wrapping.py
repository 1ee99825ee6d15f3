"""Wraps the functions and methods of the scope as its modules are imported.

Unlike a profile hook, a wrapper sees the arguments as they were passed, and sees compiled and cached functions too.
"""

from __future__ import annotations

import contextlib
import enum
import functools
import importlib.machinery
import inspect
import os
import sys
import types
from typing import Any, Callable

_FUNCTIONS = (types.FunctionType, types.BuiltinFunctionType, type(functools.lru_cache()(len)))
_CYTHON_FUNCTION = "cython_function_or_method"
_COMPILED_METHODS = (types.MethodDescriptorType, types.WrapperDescriptorType)
_IMMUTABLE, _ON_HEAP, _MAY_BE_BASE = 1 << 8, 1 << 9, 1 << 10
# Called by the machinery and not by a caller; and a hash value is never an answer.
_MACHINERY = {
    *("__new__", "__del__", "__hash__", "__getattr__", "__getattribute__", "__setattr__", "__delattr__", "__dir__"),
    *("__get__", "__set__", "__set_name__", "__init_subclass__", "__class_getitem__", "__post_init__", "__repr__"),
    *("__reduce__", "__reduce_ex__", "__getstate__", "__setstate__", "__copy__", "__deepcopy__", "__annotate__"),
}

# Called with the function, its wrapper, its binding ("", "self", "class", "new" or "property"), its name and arguments.
Intercept = Callable[[Any, Any, str, str, Any, Any], Any]


class Scope:
    def __init__(self, files: list[str], intercept: Intercept) -> None:
        self.files = {os.path.abspath(file) for file in files}
        self._folders = {os.path.dirname(file) for file in self.files}
        self._intercept = intercept
        self.modules: dict[str, types.ModuleType] = {}
        self._wrappers: dict[int, Any] = {}
        self._stand_ins: dict[type, type] = {}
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
            ours = (isinstance(value, type) or _is_function(value)) and getattr(value, "__module__", "") in self.modules
            if ours and isinstance(value, type):
                value = vars(module)[name] = self._stand_in(value)
                self._wrap_class(value)
            elif ours and not name.startswith("__"):
                value = vars(module)[name] = self.wrap(value, "", name)
            if (ours or self.defines(type(value))) and not name.startswith("__"):
                place = [module.__name__, name]
                self._names[id(value)] = min(self._names.get(id(value), place), place, key=_obscurity)

    def _stand_in(self, kind: type) -> type:
        """A compiled class cannot be changed, so a subclass takes its place."""
        methods = {
            name: member
            for base in reversed(kind.__mro__)
            if base.__module__ in self.modules
            for name, member in vars(base).items()
            if isinstance(member, _COMPILED_METHODS) or type(member).__name__ == _CYTHON_FUNCTION
        }
        is_closed = kind.__flags__ & _IMMUTABLE or not kind.__flags__ & _ON_HEAP
        if not (methods and is_closed and kind.__flags__ & _MAY_BE_BASE) or issubclass(kind, BaseException):
            return kind
        if kind not in self._stand_ins:
            space = {
                name: self.wrap(member, "self", name) for name, member in methods.items() if name not in _MACHINERY
            }
            if "__init__" not in space:
                space["__new__"] = self.wrap(kind.__new__, "new", "__new__")
            space.update(__module__=kind.__module__, __slots__=(), __hash__=kind.__hash__)
            self._stand_ins[kind] = type(kind.__name__, (kind,), space)
        return self._stand_ins[kind]

    def _wrap_class(self, kind: type) -> None:
        for name, member in list(vars(kind).items()):
            wrapped: Any = None
            if (
                name == "__new__"
                and isinstance(member, staticmethod)
                and not issubclass(kind, (enum.Enum, tuple, type))
            ):
                wrapped = staticmethod(self.wrap(member.__func__, "new", name))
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

    def wrap(self, function: Any, binding: str, name: str) -> Any:
        if id(function) in self._wrappers:
            return self._wrappers[id(function)]
        intercept = self._intercept

        @functools.wraps(function)
        def wrapper(*args: Any, **kwargs: Any) -> Any:
            # Where a class has both, the call of `__init__` is the one that stands for its construction.
            if binding == "new" and id(args[0].__init__) in self._wrappers:
                return function(*args, **kwargs)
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


def _is_function(value: Any) -> bool:
    return isinstance(value, _FUNCTIONS) or type(value).__name__ == _CYTHON_FUNCTION


def _obscurity(place: list[str]) -> tuple[int, int]:
    parts = ".".join(place).split(".")
    return sum(part.startswith("_") for part in parts), len(parts)
