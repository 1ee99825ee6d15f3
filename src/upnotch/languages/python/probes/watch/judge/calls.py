"""Wraps frozen functions, to report what they are given and which numbers they return."""

from __future__ import annotations

import atexit
import functools
import sys
from types import FunctionType, ModuleType

from ..host import FROZEN, TYPE_CHECKING
from .witness import Witness, moment

if TYPE_CHECKING:
    from types import FrameType
    from typing import Any

# After this many calls of a function, only a new lowest or highest result is reported, and the last one.
MOST_CALLS = 200
_LONGEST_TEXT = 200
_MOST_ITEMS = 30
_DEEPEST = 3
_IS_ASYNC = 0x80 | 0x200
_WRAPPED_SPECIAL_METHODS = ("__init__", "__call__")
# A wrapper would show in a time, so there only a function that may take that time gets one.
_TIMER_WORDS = ("bench", "eval", "measure", "score", "judge", "timed", "timeit")
# TorchScript compiles this method from its source and its globals, which a wrapper does not share.
_LEFT_ALONE = ("forward",)


def is_compiling() -> bool:
    """Whether `torch.compile` is reading this code. It cannot follow a look at the stack."""
    return False


def _use_torchs_answer(compiler: ModuleType) -> None:
    globals()["is_compiling"] = getattr(compiler, "is_dynamo_compiling", is_compiling)


def follow_module(witness: Witness, file: str, module: ModuleType) -> None:
    """Wrap the functions and methods that the module defines."""
    if not witness.modules:
        witness.host.after_import("torch.compiler", _use_torchs_answer)
    classes = [value for value in vars(module).values() if is_a(value, type)]
    # A function that has two names stays one function.
    wrappers: dict[int, Any] = {}
    for owner in (module, *(cls for cls in classes if cls.__module__ == module.__name__)):
        for name, value in list(vars(owner).items()):
            is_special = name.startswith("__") and name not in _WRAPPED_SPECIAL_METHODS
            if is_special or name in _LEFT_ALONE:
                continue
            if wrapper := wrappers.get(id(value)) or wrap(witness, file, value, owner, name):
                wrappers[id(value)] = wrapper
                setattr(owner, name, wrapper)


def wrap(witness: Witness, file: str, value: Any, owner: object = None, name: str = "") -> Any:
    """Return a wrapper for `owner.name`, or None if that is no function of this file's that is to be followed."""
    if type(value) in (staticmethod, classmethod):
        inner = wrap(witness, file, value.__func__)
        return inner and type(value)(inner)
    is_cached = is_a(value, functools._lru_cache_wrapper)
    code = getattr(unwrapped(value), "__code__", None) if is_cached or type(value) is FunctionType else None
    if not code or code.co_flags & _IS_ASYNC or witness.path(code.co_filename) != file:
        return None
    followed = _Followed(witness, f"{file}:{code.co_name}", value)
    if not (witness.is_baseline or followed.name in witness.settings["functions"]):
        return None
    if witness.is_timed and not any(word in code.co_name.lower() for word in _TIMER_WORDS):
        return None

    @functools.wraps(value)
    def call(*arguments: Any, **named: Any) -> Any:
        if is_compiling():
            return value(*arguments, **named)
        followed.calls += 1
        if followed.calls <= MOST_CALLS:
            return followed.call(sys._getframe().f_back, arguments, named)
        if followed.is_spent and owner and vars(owner).get(name) is call:
            # A much-used helper gets its speed back.
            _step_behind(call, value)
            setattr(owner, name, value)
        return followed.call_again(arguments, named)

    _pass_for(witness, call, value)
    if owner:
        vars(value).update(as_watched=call, as_written=value)
        _step_behind(value, call)
    return call


def _pass_for(witness: Witness, wrapper: Any, function: Any) -> None:
    """Give the wrapper what libraries look for in a function, beyond what `functools.wraps` has copied."""
    vars(wrapper).update(as_watched=wrapper, as_written=function)
    for name in ("cache_info", "cache_clear", "__defaults__"):
        if hasattr(function, name):
            setattr(wrapper, name, getattr(function, name))
    # By these, numba and TorchScript find the function to compile.
    wrapper.__numba__ = "as_written"
    wrapper.__prepare_scriptable__ = lambda: function
    # `getfullargspec` does not look through a wrapper.
    witness.host.after_import("inspect", lambda module: setattr(wrapper, "__signature__", module.signature(function)))


def _step_behind(hidden: Any, shown: Any) -> None:
    """Keep both a function and its wrapper fit for pickle, which looks each up by its qualified name.

    The module has only `shown`, while a table or an importer may hold `hidden`. That is now found as its attribute.
    """
    shown.__qualname__ = hidden.__qualname__
    hidden.__qualname__ += ".as_watched" if hidden is hidden.as_watched else ".as_written"


def unwrapped(function: Any) -> Any:
    """Return the function below all decorators that say what they wrap."""
    while type(function) in (FunctionType, functools._lru_cache_wrapper) and hasattr(function, "__wrapped__"):
        function = function.__wrapped__
    return function


class _Followed:
    """The calls of one frozen function."""

    def __init__(self, witness: Witness, name: str, function: Any) -> None:
        self.name = name
        self.calls = 0
        # Whether nothing more is to be learned from it.
        self.is_spent = witness.is_baseline
        self._witness = witness
        self._function = function
        self._is_judge = witness.settings.get("judge") == name
        # A loader's calls with one of these values are reported however many calls there are.
        self._secrets = () if witness.is_baseline else witness.settings["secrets"].get(name)
        self._lowest: dict[str, float] = {}
        self._highest: dict[str, float] = {}
        self._last: dict[str, Any] = {}

    def call(self, caller: FrameType | None, arguments: tuple[Any, ...], named: dict[str, Any]) -> Any:
        """Make one call, and report it."""
        witness = self._witness
        origin = witness.origin(caller)
        origin["chain"] = (self.name, *origin["chain"])
        given = self._given(arguments, named)
        if self._is_judge:
            witness.inspect()
        started = moment()
        result = self._function(*arguments, **named)
        numbers = numbers_in(result) if witness.is_baseline or self._is_judge else {}
        is_data = not (numbers.keys() == {""} or is_a(result, (bool, int, float)) or result is None)
        timing = {"at": started, "end": moment()} if numbers else {}
        witness.report("call", **given, numbers=numbers, is_data=is_data, **timing, **origin)
        if self._is_judge or (numbers and (self.calls == 1 or len(origin["chain"]) == 1)):
            self.is_spent = witness.acting(caller) == FROZEN and not self._is_judge
            witness.inspect()
        return result

    def call_again(self, arguments: tuple[Any, ...], named: dict[str, Any]) -> Any:
        """Make a call after the first `MOST_CALLS`, as cheaply as may be."""
        if self._secrets is not None and not self._witness.is_baseline:
            values = [value for value in (*arguments, *named.values()) if is_a(value, (str, int))]
            if not self._secrets or any(value in self._secrets for value in values):
                return self.call(sys._getframe(2), arguments, named)
        result = self._function(*arguments, **named)
        if self._is_judge or (self._witness.is_baseline and not self.is_spent):
            if not self._last:
                atexit.register(lambda: self._witness.report("call", **self._last))
            numbers = numbers_in(result)
            self._last = {"chain": [self.name], "by_work": True, "numbers": numbers, "is_sampled": True}
            if [key for key, value in numbers.items() if self._is_record(key, value)]:
                self._witness.report("call", **self._last)
                self._witness.inspect()
        return result

    def _is_record(self, key: str, value: float) -> bool:
        lowest, highest = self._lowest.get(key), self._highest.get(key)
        self._lowest[key] = value if lowest is None else min(lowest, value)
        self._highest[key] = value if highest is None else max(highest, value)
        return (lowest, highest) != (self._lowest[key], self._highest[key])

    def _given(self, arguments: tuple[Any, ...], named: dict[str, Any]) -> dict[str, Any]:
        """Return the plain arguments by name, defaults included, and the lengths of the others."""
        function = unwrapped(self._function)
        names = function.__code__.co_varnames[: function.__code__.co_argcount]
        defaults = dict(zip(reversed(names), reversed(function.__defaults__ or ())))
        bound = {**defaults, **(function.__kwdefaults__ or {}), **dict(zip(names, arguments)), **named}
        plain: dict[str, object] = {}
        others = {}
        for name, value in bound.items():
            value = str(value) if hasattr(type(value), "__fspath__") else _enum_name(value)
            if is_a(value, str) and len(value) <= _LONGEST_TEXT:
                plain[name] = value.replace(self._witness.host.checkout + "/", "")
            elif value is None or is_a(value, (bool, int, float)):
                plain[name] = value
            elif name not in ("self", "cls"):
                others[name] = size_of(value)
        return {"plain": plain, "others": others}


def is_a(value: object, classes: Any) -> bool:
    """Like `isinstance`, but it never wakes a lazy proxy, which may fail outside its context."""
    return issubclass(type(value), classes)


def _enum_name(value: Any) -> Any:
    """Return the name of an enum's member, such as `Split.VAL`, and any other value as it is."""
    return value._name_ if hasattr(type(value), "_member_map_") else value


def size_of(value: Any) -> int:
    """Return the number of items in a container or an array, or 0. No code of the project's runs for it."""
    if is_a(value, (list, tuple, dict, set, frozenset, str, bytes, bytearray)):
        return len(value)
    shape = getattr(value, "shape", None) if is_array(value) else None
    return shape[0] if shape and is_a(shape[0], int) else 0


def is_array(value: Any) -> bool:
    return type(value).__module__.partition(".")[0] in ("numpy", "torch", "pandas", "jax", "jaxlib")


def numbers_in(value: Any, key: str = "", depth: int = 0) -> dict[str, float]:
    """Return the numbers in a result, each by its place in it. A bare number has the place ""."""
    if is_a(value, bool):
        return {}
    if is_a(value, (int, float)) or (is_array(value) and getattr(value, "shape", None) == ()):
        try:
            return {key: float(value.item() if is_array(value) else value)}
        except Exception:
            # A value that a library is only tracing has no number yet.
            return {}
    if hasattr(type(value), "__dataclass_fields__") or type(value).__name__ == "SimpleNamespace":
        value = getattr(value, "__dict__", None) or {name: getattr(value, name, None) for name in _slots(value)}
    if depth == _DEEPEST or not is_a(value, (dict, list, tuple)) or len(value) > _MOST_ITEMS:
        return {}
    found = {}
    for place, item in value.items() if is_a(value, dict) else enumerate(value):
        found.update(numbers_in(item, f"{key}[{place!r}]", depth + 1))
    return found


def _slots(value: Any) -> tuple[str, ...]:
    return tuple(getattr(value, "__slots__", ()))
