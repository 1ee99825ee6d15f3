"""Records the outermost calls that tests and benchmarks make into the scope.

An object of the project is stored as its recipe, the calls that made and used it, so its private fields may change.
"""

from __future__ import annotations

import contextlib
import inspect
import itertools
import re
import sys
import threading
import types
from collections.abc import Iterator
from time import perf_counter, process_time
from typing import Any

from ....oracle.portable.schema import Spec, Step
from .encoder import LONGEST, Drawn, Encoder, UncopyableError
from .tape import TEST_NODES, Tape
from .views import Viewer
from .wrapping import Scope

_BENCHMARK_NODES = 400_000
_MOST_STEPS, _MOST_TIMED = 200_000, 20_000
_VIEWING_SECONDS = 1.0
_LAZY = (types.GeneratorType, map, filter, zip)


def _fields(value: Any) -> dict[str, Any]:
    names = list(getattr(value, "__dict__", ()))
    for slots in (vars(kind).get("__slots__", ()) for kind in type(value).__mro__):
        names += [slots] if isinstance(slots, str) else slots
    return {name: getattr(value, name) for name in names if not name.startswith("_") and hasattr(value, name)}


def _marks(value: Any) -> dict[str, tuple[Any, int]]:
    return {name: (v, len(v) if type(v) in (list, dict, set) else 0) for name, v in _fields(value).items()}


class Recorder:
    def __init__(self, files: list[str]) -> None:
        self.scope = Scope(files, self._intercept)
        self.tape = Tape()
        # By id: the object, its place, and its public fields when the scope last had it.
        self._objects: dict[int, tuple[Any, Spec, dict[str, tuple[Any, int]]]] = {}
        self._synced: set[int] = set()
        self._inside = False
        self._thread = threading.get_ident()
        self._timed: list[int] | None = None
        self._budget = _BENCHMARK_NODES
        self._problem = ""
        self._viewing = 0.0
        self._test = 0
        self.scope.install()

    def begin_test(self, is_benchmark: bool) -> None:
        self._budget = _BENCHMARK_NODES if is_benchmark else 10 * TEST_NODES
        self._test += 1
        self._viewing = _VIEWING_SECONDS * is_benchmark
        self._synced.clear()

    @contextlib.contextmanager
    def timing(self, benchmark: str) -> Iterator[None]:
        self._timed, self._problem, self._budget = [], "", _BENCHMARK_NODES
        self._synced.clear()
        try:
            yield
        finally:
            timed, self._timed = self._timed, None
        self.tape.benchmarks[benchmark] = (
            timed or self._problem or "it makes no call into the scope that can be recorded"
        )

    def _intercept(self, function: Any, wrapper: Any, binding: str, name: str, args: Any, kwargs: Any) -> Any:
        if self._inside or threading.get_ident() != self._thread or self._called_by_scope():
            return function(*args, **kwargs)
        self._inside = True
        try:
            args, shown = self._draw(args)
            index = self._record(wrapper, binding, name, shown, kwargs)
            if index is None:
                with self._unrecorded(args):
                    return function(*args, **kwargs)
            step, started = self.tape.steps[index], perf_counter()
            step["sorted"] = _speaks_of_order(function)
            try:
                result = function(*args, **kwargs)
            except Exception as error:
                step["raised"] = type(error).__name__
                raise
            finally:
                step["seconds"] = perf_counter() - started
                for argument in args[:8]:
                    if id(argument) in self._objects:
                        self._objects[id(argument)] = (*self._objects[id(argument)][:2], _marks(argument))
            if name == "__init__":
                self._track(args[0], index)
                step["object"] = True
                return result
            return self._adopt(result, index)
        finally:
            self._inside = False

    @contextlib.contextmanager
    def _unrecorded(self, args: list[Any]) -> Iterator[None]:
        """Forget the objects that a call which is in no recipe changes, or may have changed."""
        known = [value for value in args if id(value) in self._objects]
        before = [self._view(value) for value in known]
        try:
            yield
        finally:
            for value, view in zip(known, before):
                if view is None or self._view(value) != view:
                    self._objects.pop(id(value), None)

    def _view(self, value: Any) -> Any:
        if self._viewing <= 0:
            return None
        started = process_time()
        view = Viewer()(value)
        self._viewing -= process_time() - started
        return view

    def _called_by_scope(self) -> bool:
        """As when a generator of the scope resumes, or a module of it is imported."""
        frame: Any = sys._getframe(3)
        while frame and frame.f_code.co_filename not in self.scope.files:
            frame = frame.f_back
        return bool(frame)

    def _draw(self, args: Any) -> tuple[list[Any], list[Any]]:
        """A generator cannot be copied, so its items are drawn first. Returns what to pass, and what to record."""
        passed, shown = list(args), list(args)
        for position, value in enumerate(args):
            if type(value) in _LAZY:
                self._inside = False  # it may call into the scope itself
                items = Drawn(itertools.islice(value, LONGEST))
                self._inside = True
                passed[position], shown[position] = itertools.chain(items, value), items
        return passed, shown

    def _record(self, wrapper: Any, binding: str, name: str, args: list[Any], kwargs: Any) -> int | None:
        timed = self._timed
        try:
            if len(self.tape.steps) > _MOST_STEPS or len(timed or ()) > _MOST_TIMED:
                raise UncopyableError("it makes too many calls")
            encode = Encoder(self._known, self.scope.defines, self._budget)
            if name == "__init__" and type(args[0]).__init__ is wrapper:
                callee, given = encode(type(args[0])), args[1:]
            elif binding == "new":
                callee, given = encode(args[0]), args[1:]
            elif binding == "property":
                callee, given = ["global", [], ["builtins", "getattr"]], [args[0], ["name", [], name]]
            elif binding and name != "__init__":
                callee, given = ["attribute", [encode(args[0])], name], args[1:]
            else:
                callee, given = self._known(wrapper), args
            if callee is None:
                raise UncopyableError(f"{name} has no name that it can be found by")
            specs = [encode(given[0]), given[1]] if binding == "property" else [encode(value) for value in given]
            step = {"f": callee, "args": specs, "kwargs": {key: encode(value) for key, value in kwargs.items()}}
        except Exception as error:
            self._problem = self._problem or (str(error) if isinstance(error, UncopyableError) else repr(error))
            return None
        self._budget = encode.budget
        owner = "" if not binding else f"{(args[0] if binding in ('class', 'new') else type(args[0])).__name__}."
        index = self.tape.add({**step, "name": owner + name})
        self.tape.called.add((self._test, owner + name))
        if timed is not None:
            timed.append(index)
        return index

    def _known(self, value: Any) -> Spec:
        if name := self.scope.name_of(value):
            return ["global", [], name]
        kind: Any = type(value)
        bare = kind.__init__ is object.__init__ and kind.__new__ is object.__new__
        if (
            id(value) not in self._objects
            and bare
            and self.scope.name_of(kind)
            and not getattr(value, "__dict__", None)
        ):
            self._track(
                value,
                self.tape.add(
                    {"f": self._known(kind), "args": [], "kwargs": {}, "name": kind.__name__, "object": True}
                ),
            )
        if id(value) not in self._objects:
            return None
        self._sync(value)
        return self._objects[id(value)][1]

    def _sync(self, value: Any) -> None:
        """Add steps for the public fields that the test itself has set, in this object and those that it holds."""
        if id(value) in self._synced or id(value) not in self._objects:
            return
        self._synced.add(id(value))
        _, place, before = self._objects[id(value)]
        self._objects[id(value)] = (value, place, now := _marks(value))
        for name, (field, length) in now.items():
            if name in before and before[name][0] is field and before[name][1] == length:
                for part in field if type(field) in (list, tuple) else [field]:
                    with contextlib.suppress(RecursionError):
                        self._sync(part)
                continue
            with contextlib.suppress(UncopyableError, RecursionError):
                spec = Encoder(self._known, self.scope.defines, self._budget)(field)
                setter = ["global", [], ["builtins", "setattr"]]
                self.tape.add({"f": setter, "args": [place, ["name", [], name], spec], "kwargs": {}, "name": "setattr"})

    def _track(self, result: Any, index: int) -> None:
        """Note where in a result the project's objects are."""
        found: list[tuple[Any, list[Any]]] = [(result, [])]
        for value, path in itertools.islice(found, LONGEST):
            kind = type(value)
            parts: Any = ()
            if kind in (list, tuple, dict):
                pairs = value.items() if kind is dict else enumerate(value)
                parts = (([False, key], part) for key, part in pairs if type(key) in (int, str))
            elif id(value) not in self._objects and self.scope.defines(kind):
                self._objects[id(value)] = (value, ["ref", [], [index, path]], _marks(value))
                parts = (([True, name], part) for name, part in _fields(value).items())
            if len(path) < 4:
                found += [(part, [*path, key]) for key, part in parts if type(part) not in (int, float, str)]

    def _adopt(self, result: Any, index: int) -> Any:
        step = self.tape.steps[index]
        if type(result) is types.FunctionType and result.__code__.co_filename in self.scope.files:
            result = self.scope.wrap(result, "", result.__name__)
            self._objects[id(result)] = (result, ["ref", [], [index, []]], {})
        elif type(result) is types.GeneratorType:
            return _counted(result, step)
        else:
            self._track(result, index)
            step["object"] = id(result) in self._objects
        return result


def _counted(generator: Any, step: Step) -> Iterator[Any]:
    """Notes how far a generator was read, since it may have no end."""
    step["take"], sent = 0, None
    try:
        while True:
            item = generator.send(sent)
            step["take"] += 1
            sent = yield item
    except StopIteration as end:
        del step["take"]
        return end.value  # type: ignore[no-any-return]


def _speaks_of_order(function: Any) -> bool:
    names = getattr(getattr(inspect.unwrap(function), "__code__", None), "co_varnames", ())
    return bool(
        re.search("sorted|ascending|ordered|increasing", f"{function.__name__} {names} {function.__doc__}", re.I)
    )
