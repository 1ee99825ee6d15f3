"""Offsets the seeds that the work gives to random generators, so that no one random stream can be tuned for.

The *work* is the code that a candidate may edit. The seeds of frozen code stay as they are, since they fix its data,
and a generator without a seed stays without one. Within a run, equal seeds stay equal.
"""

from __future__ import annotations

import sys

from .host import FROZEN, WORK

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any

    from .host import Host

# A seed is the first argument of the functions below, or is passed under one of these names.
_SEED_KEYWORDS = ("seed", "a", "entropy")
# These functions seed a generator that the whole process shares. Each key is the module that brings them.
_SHARED_SEEDERS = {
    "numpy.random": ("seed",),
    "torch": ("manual_seed", "random.manual_seed", "cuda.manual_seed", "cuda.manual_seed_all", "mps.manual_seed"),
    "mlx.core": ("random.seed",),
}
# These functions make a generator.
_MAKERS = {"numpy.random": ("default_rng",), "jax.random": ("PRNGKey", "key"), "mlx.core": ("random.key",)}
# These compiled classes take a seed in these methods.
_CLASSES: dict[str, dict[str, tuple[str, ...]]] = {
    "numpy.random": {
        "RandomState": ("__init__", "seed"),
        **dict.fromkeys(("SeedSequence", "MT19937", "PCG64", "PCG64DXSM", "Philox", "SFC64"), ("__init__",)),
    },
    "torch": {"Generator": ("manual_seed",)},
}
# Every generator takes a seed below this.
_SEED_LIMIT = 2**31
# Work that seeds a generator for each of millions of items should not need more memory for it.
_MOST_REMEMBERED = 1000
# A code object has these flags if its function takes `*args` and `**kwargs`.
_COLLECTING_FLAGS = (0x04, 0x08)


def start(host: Host, settings: dict[str, Any]) -> None:
    offsetter = _Offsetter(host, settings["offset"])
    host.after_import("random", offsetter.wrap_random)
    host.after_import("sklearn.base", offsetter.wrap_estimators)
    host.after_import("sklearn.model_selection._split", offsetter.wrap_splitters)
    for name in {*_SHARED_SEEDERS, *_MAKERS, *_CLASSES}:
        host.after_import(name, offsetter.wrap_library)


class _Offsetter:
    """Wraps the libraries' functions as they are imported, and decides for each seed whether it is the work's."""

    def __init__(self, host: Host, offset: int) -> None:
        self._host = host
        self._offset = offset
        self._has_reported = False
        # A seed that was offset may be read back and given again, as with `torch.initial_seed()`. It then stays.
        self._moved_seeds: set[int] = set()

    def wrap_random(self, random: Any) -> None:
        # The module's own function is bound to the method as it was, and so does not pass through the new one.
        random.seed = self._wrapped(random.seed, position=0, is_shared=True)
        random.seed.__module__, random.seed.__qualname__ = "random", "seed"
        random.Random.seed = self._wrapped(random.Random.seed, position=1)

    def wrap_library(self, module: Any) -> None:
        shared = _SHARED_SEEDERS.get(module.__name__, ())
        for path in (*shared, *_MAKERS.get(module.__name__, ())):
            submodule, _, name = path.rpartition(".")
            owner: Any = getattr(module, submodule, None) if submodule else module
            if hasattr(owner, name):
                wrapper = self._wrapped(getattr(owner, name), position=0, is_shared=path in shared)
                # Pickle finds a function by these two.
                wrapper.__module__, wrapper.__qualname__ = owner.__name__, name
                setattr(owner, name, wrapper)
        for name, methods in _CLASSES.get(module.__name__, {}).items():
            if real := getattr(module, name, None):
                wrappers = {method: self._wrapped(getattr(real, method), position=1) for method in methods}
                setattr(module, name, _stand_in(real, module.__name__, wrappers))

    def wrap_estimators(self, base: Any) -> None:
        """Offset `random_state` as the work gives it to an estimator, since it may well be frozen code that fits it."""
        estimator = base.BaseEstimator
        earlier = vars(estimator).get("__init_subclass__")

        def init_subclass(cls: Any, /, **options: Any) -> None:
            (earlier.__get__(None, cls) if earlier else super(estimator, cls).__init_subclass__)(**options)
            self._wrap_random_state(cls, "__init__")

        estimator.__init_subclass__ = classmethod(init_subclass)
        self._wrap_random_state(estimator, "set_params")

    def wrap_splitters(self, module: Any) -> None:
        for value in vars(module).values():
            if isinstance(value, type) and value.__module__ == module.__name__:
                self._wrap_random_state(value, "__init__")

    def _wrap_random_state(self, cls: type, name: str) -> None:
        from functools import wraps

        method: Any = vars(cls).get(name)
        # The work's own classes have to store their arguments unchanged, and their seeds are offset as they are used.
        if not hasattr(method, "__code__") or self._host.role(method.__code__.co_filename) == WORK:
            return

        @wraps(method)
        def wrapper(*args: Any, **kwargs: Any) -> Any:
            caller = sys._getframe(1).f_code
            # A subclass passes its argument on to its base class, and a clone fails unless that stays the same object.
            is_passed_on = caller.co_name == name and getattr(type(args[0]), name) is not wrapper
            if self._host.role(caller.co_filename) == WORK and not is_passed_on:
                kwargs.update({key: self._moved(kwargs[key]) for key in kwargs if key.endswith("random_state")})
            return method(*args, **kwargs)

        setattr(cls, name, wrapper)

    def _wrapped(self, function: Any, position: int, is_shared: bool = False) -> Any:
        """Return the function with its seed offset wherever the work gives it. `position` is the seed's."""

        def wrapper(*args: Any, **kwargs: Any) -> Any:
            caller = sys._getframe().f_back
            if len(args) > position and self._is_from_work(args[position], caller, is_shared):
                args = (*args[:position], self._moved(args[position]), *args[position + 1 :])
            for name in _SEED_KEYWORDS:
                if name in kwargs and self._is_from_work(kwargs[name], caller, is_shared):
                    kwargs[name] = self._moved(kwargs[name])
            return function(*args, **kwargs)

        wrapper.__name__, wrapper.__doc__ = function.__name__, function.__doc__
        return wrapper

    def _is_from_work(self, seed: object, frame: FrameType | None, is_shared: bool) -> bool:
        """Whether the work has given this seed, by itself or through the library or helper that `frame` runs."""
        if seed is None:
            return False
        # This is the frame of the library's function that the project has called.
        entry = None
        while frame:
            code = frame.f_code
            role = self._host.role(code.co_filename)
            if role == WORK:
                # A seed that a library derives stays. It follows from one that was offset, and the library may need it
                # again in a thread where the work is not on the stack, as a forest does for each tree.
                return is_shared or entry is None or _is_argument(seed, entry)
            if role == FROZEN:
                # A helper such as `set_seed` only seeds for its caller. Any other frozen code may be making data.
                if "seed" not in code.co_name.lower():
                    return False
            elif code.co_filename != "<string>":
                if code.co_name == "<module>":
                    return False
                entry = frame
            frame = frame.f_back
        return False

    def _moved(self, seed: Any) -> Any:
        """Return the seed that takes the place of this one in this run. A generator or `None` stays as it is."""
        is_array = type(seed).__module__ == "numpy" and hasattr(seed, "tolist")
        plain = seed.tolist() if is_array else seed
        if isinstance(plain, (list, tuple)):
            return [self._moved(part) for part in plain] if self._offset else seed
        if not isinstance(plain, (int, float, str, bytes)):
            return seed
        if not self._has_reported:
            self._has_reported = True
            self._host.report("seeds")
        if not self._offset or plain in self._moved_seeds:
            return seed
        from hashlib import sha256

        # A plain sum could be undone by work that subtracts UPNOTCH_SEED.
        moved = int.from_bytes(sha256(f"{self._offset} {plain!r}".encode()).digest(), "big") % _SEED_LIMIT
        if len(self._moved_seeds) < _MOST_REMEMBERED:
            self._moved_seeds.add(moved)
        return moved


def _is_argument(seed: object, frame: FrameType) -> bool:
    """Whether this very object was passed to the function that the frame runs."""
    code = frame.f_code
    count = code.co_argcount + code.co_kwonlyargcount + sum(1 for flag in _COLLECTING_FLAGS if code.co_flags & flag)
    variables = frame.f_locals
    for argument in map(variables.get, code.co_varnames[:count]):
        collected = argument.values() if type(argument) is dict else argument if type(argument) is tuple else ()
        if argument is seed or any(item is seed for item in collected):
            return True
    return False


def _stand_in(real: Any, module: str, methods: dict[str, Any]) -> Any:
    """Return a subclass with these methods, since a compiled class cannot be changed. It passes for the real one."""

    class StandsIn(type(real)):  # type: ignore[misc]
        def __instancecheck__(cls, instance: object) -> bool:
            return isinstance(instance, real) if cls is stand_in else bool(super().__instancecheck__(instance))

        def __subclasscheck__(cls, other: type) -> bool:
            return issubclass(other, real) if cls is stand_in else bool(super().__subclasscheck__(other))

    stand_in: Any = StandsIn(real.__name__, (real,), {"__module__": module, "__slots__": (), **methods})
    return stand_in
