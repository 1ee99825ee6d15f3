"""Wraps the functions and methods of the scope as its modules are imported, so that their calls can be recorded.

The scope is the code that experiments may edit. Each wrapper hands its call to the recorder's `intercept` function.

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
from typing import Any, Callable, NamedTuple

_LRU_CACHE_TYPE = type(functools.lru_cache()(len))
_CYTHON_FUNCTION_TYPE_NAME = "cython_function_or_method"
_COMPILED_METHOD_TYPES = (types.MethodDescriptorType, types.WrapperDescriptorType)
# These are CPython's Py_TPFLAGS_IMMUTABLETYPE, Py_TPFLAGS_HEAPTYPE and Py_TPFLAGS_BASETYPE.
_IMMUTABLE_FLAG = 1 << 8
_HEAP_FLAG = 1 << 9
_SUBCLASSABLE_FLAG = 1 << 10
# These methods are not wrapped. Python's own machinery calls them, and a hash value is no result worth comparing.
_UNWRAPPED_METHODS = {
    *("__new__", "__del__", "__hash__", "__getattr__", "__getattribute__", "__setattr__", "__delattr__", "__dir__"),
    *("__get__", "__set__", "__set_name__", "__init_subclass__", "__class_getitem__", "__post_init__", "__repr__"),
    *("__reduce__", "__reduce_ex__", "__getstate__", "__setstate__", "__copy__", "__deepcopy__", "__annotate__"),
}


class Binding(enum.Enum):
    """What a function's first argument is."""

    # It is an ordinary argument, as in a function or a static method.
    NONE = enum.auto()
    # It is the object, in a method and in the getter of a property.
    METHOD = enum.auto()
    PROPERTY = enum.auto()
    # It is the class, in a class method and in `__new__`.
    CLASS_METHOD = enum.auto()
    NEW = enum.auto()


class Callee(NamedTuple):
    """A function of the scope, and the wrapper that stands in its place."""

    function: Any
    wrapper: Any
    binding: Binding
    name: str


class GlobalName(NamedTuple):
    """Where a function, a class or a constant can be imported from."""

    module: str
    name: str

    def obscurity(self) -> tuple[int, int]:
        """Return a key by which public names sort before private ones, and then short ones before long ones."""
        parts = f"{self.module}.{self.name}".split(".")
        private_parts = [part for part in parts if part.startswith("_")]
        return len(private_parts), len(parts)


# A wrapper hands its callee and the positional and named arguments to this, which makes the call.
Intercept = Callable[[Callee, Any, Any], Any]


class WrappedScope:
    """The modules of the scope, whose calls all go through one function once `install` has run."""

    def __init__(self, files: list[str], intercept: Intercept) -> None:
        self.files = {os.path.abspath(file) for file in files}
        self._folders = {os.path.dirname(file) for file in self.files}
        self._intercept = intercept
        self._modules: dict[str, types.ModuleType] = {}
        # A wrapper is found here by its own id, and by that of its function unless that is a method.
        self._wrappers: dict[int, Any] = {}
        # This has the subclass that takes the place of each compiled class.
        self._stand_ins: dict[type, type] = {}
        self._names_by_id: dict[int, GlobalName] = {}
        # This has the class that holds each method, by the id of its wrapper.
        self._classes_by_id: dict[int, type] = {}

    def install(self) -> None:
        """Wrap the scope's modules that are loaded already, and hook into the import of the others."""
        for module in list(sys.modules.values()):
            if type(module) is types.ModuleType and self._is_scope_file(vars(module).get("__file__")):
                self._modules[module.__name__] = module
        for module in self._modules.values():
            self._wrap_module(module)
        sys.meta_path.insert(0, self)

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        """As an import hook, find a module of the scope, and have it wrapped as soon as its code has run."""
        module_spec: Any = importlib.machinery.PathFinder.find_spec(name, path)
        if not module_spec or not self._is_scope_file(module_spec.origin):
            return None
        execute = module_spec.loader.exec_module

        def execute_and_wrap(module: types.ModuleType) -> None:
            self._modules[name] = module
            execute(module)
            self._wrap_module(module)

        module_spec.loader.exec_module = execute_and_wrap
        return module_spec

    def modules(self) -> list[types.ModuleType]:
        return list(self._modules.values())

    def defines(self, cls: type) -> bool:
        """Whether this class, or one of its bases, comes from the scope."""
        return any(base.__module__ in self._modules for base in cls.__mro__)

    def name_of(self, value: Any) -> GlobalName | None:
        """Return the most public name of a function, class or constant. It is the likeliest to survive a change."""
        return self._names_by_id.get(id(value))

    def wrap(self, function: Any, binding: Binding, name: str) -> Any:
        """Return a function that looks like this one, and hands each call to the interceptor."""
        if id(function) in self._wrappers:
            return self._wrappers[id(function)]
        intercept = self._intercept
        is_new = binding is Binding.NEW

        @functools.wraps(function)
        def wrapper(*args: Any, **kwargs: Any) -> Any:
            # If a class has a wrapped `__init__` too, that call stands for the construction, and `__new__` is not
            # recorded.
            if is_new and id(args[0].__init__) in self._wrappers:
                return function(*args, **kwargs)
            return intercept(callee, args, kwargs)

        callee = Callee(function, wrapper, binding, name)
        for cache_method in ("cache_clear", "cache_info"):
            if hasattr(function, cache_method):
                setattr(wrapper, cache_method, getattr(function, cache_method))
        if inspect.iscoroutinefunction(function) and hasattr(inspect, "markcoroutinefunction"):
            inspect.markcoroutinefunction(wrapper)
        self._wrappers[id(wrapper)] = wrapper
        # One function may be a method under several names, and then needs a wrapper for each.
        if binding is Binding.NONE:
            self._wrappers[id(function)] = wrapper
        return wrapper

    def as_called(self, callee: Callee, args: Any) -> Callee:
        """Return a method as a plain function if it was called on its class, with no object of that class.

        A decorator of a class often leaves plain functions in place of its class methods and static methods.
        """
        cls = self._classes_by_id.get(id(callee.wrapper))
        if cls is None or callee.binding is not Binding.METHOD or callee.name.startswith("__"):
            return callee
        if args and any(vars(base).get(callee.name) is callee.wrapper for base in type(args[0]).__mro__):
            return callee
        place = GlobalName(cls.__module__, f"{cls.__qualname__}.{callee.name}")
        self._names_by_id.setdefault(id(callee.wrapper), place)
        return callee._replace(binding=Binding.NONE, name=f"{cls.__name__}.{callee.name}")

    def _is_scope_file(self, file: object) -> bool:
        """Whether a module's file is in the scope, or is an extension that was built beside a file of the scope."""
        if not file:
            return False
        path = str(file)
        is_built_here = path.endswith((".so", ".pyd")) and os.path.dirname(path) in self._folders
        return is_built_here or os.path.abspath(path) in self.files

    def _wrap_module(self, module: types.ModuleType) -> None:
        """Wrap the scope's functions and classes that a module holds, and note the names of those and of constants."""
        namespace = vars(module)
        for name, value in list(namespace.items()):
            is_class = isinstance(value, type)
            is_ours = (is_class or _is_function(value)) and getattr(value, "__module__", "") in self._modules
            if is_ours and is_class:
                value = namespace[name] = self._changeable_class(value)
                self._wrap_class(value)
            if name.startswith("__"):
                continue
            if is_ours and not is_class:
                value = namespace[name] = self.wrap(value, Binding.NONE, name)
            if is_ours or self.defines(type(value)):
                here = GlobalName(module.__name__, name)
                best_so_far = self._names_by_id.get(id(value), here)
                self._names_by_id[id(value)] = min(best_so_far, here, key=GlobalName.obscurity)

    def _changeable_class(self, cls: type) -> type:
        """Return a class whose methods can be wrapped: `cls` itself, or a subclass that stands in for a compiled class.

        A compiled class cannot be changed, so the subclass is made with its methods wrapped already.
        """
        methods = {
            name: member
            for base in reversed(cls.__mro__)
            if base.__module__ in self._modules
            for name, member in vars(base).items()
            if isinstance(member, _COMPILED_METHOD_TYPES) or type(member).__name__ == _CYTHON_FUNCTION_TYPE_NAME
        }
        is_closed = cls.__flags__ & _IMMUTABLE_FLAG or not cls.__flags__ & _HEAP_FLAG
        may_be_subclassed = cls.__flags__ & _SUBCLASSABLE_FLAG
        if not (methods and is_closed and may_be_subclassed) or issubclass(cls, BaseException):
            return cls
        if cls not in self._stand_ins:
            namespace = {
                name: self.wrap(method, Binding.METHOD, name)
                for name, method in methods.items()
                if name not in _UNWRAPPED_METHODS
            }
            if "__init__" not in namespace:
                namespace["__new__"] = self.wrap(cls.__new__, Binding.NEW, "__new__")
            namespace.update(__module__=cls.__module__, __slots__=(), __hash__=cls.__hash__)
            self._stand_ins[cls] = type(cls.__name__, (cls,), namespace)
        return self._stand_ins[cls]

    def _wrap_class(self, cls: type) -> None:
        for name, member in list(vars(cls).items()):
            if wrapped := self._wrapped_member(cls, name, member):
                with contextlib.suppress(TypeError, AttributeError):
                    setattr(cls, name, wrapped)

    def _wrapped_member(self, cls: type, name: str, member: Any) -> Any:
        """Return what takes the place of a member of a class, or None if it stays as it is."""
        if name == "__new__" and isinstance(member, staticmethod) and not issubclass(cls, (enum.Enum, tuple, type)):
            return staticmethod(self.wrap(member.__func__, Binding.NEW, name))
        if name in _UNWRAPPED_METHODS:
            return None
        if isinstance(member, staticmethod):
            wrapper = self.wrap(member.__func__, Binding.NONE, name)
            self._names_by_id.setdefault(id(wrapper), GlobalName(cls.__module__, f"{cls.__qualname__}.{name}"))
            return staticmethod(wrapper)
        if isinstance(member, classmethod):
            return classmethod(self.wrap(member.__func__, Binding.CLASS_METHOD, name))
        if type(member) is property and member.fget:
            return property(self.wrap(member.fget, Binding.PROPERTY, name), member.fset, member.fdel, member.__doc__)
        if isinstance(member, (types.FunctionType, _LRU_CACHE_TYPE)):
            wrapper = self.wrap(member, Binding.METHOD, name)
            self._classes_by_id.setdefault(id(wrapper), cls)
            return wrapper
        return None


def _is_function(value: Any) -> bool:
    is_standard = isinstance(value, (types.FunctionType, types.BuiltinFunctionType, _LRU_CACHE_TYPE))
    return is_standard or type(value).__name__ == _CYTHON_FUNCTION_TYPE_NAME
