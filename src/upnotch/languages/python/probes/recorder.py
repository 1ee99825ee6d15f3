"""Records the outermost calls that tests and benchmarks make into the scope, as steps on a tape.

The scope is the code that experiments may edit. upnotch replays the calls later, to compare a candidate's results. A
step is one call, and the tape is the list of steps. A step's function and arguments are specs, which describe values as
JSON. An object of the project's is described by its recipe: the steps that made and used it.
"""

from __future__ import annotations

import contextlib
import functools
import inspect
import itertools
import os
import re
import sys
import threading
import types
from collections.abc import Iterator
from time import process_time
from typing import Any, Callable

from ....oracle.portable import schema
from ....oracle.portable.outcomes import View
from ....oracle.portable.schema import Spec, Step
from . import syntax_trees
from .clocks import perf_counter
from .encoder import MOST_ITEMS, Drawn, Encoder, UncopyableError
from .recipes import Recipes
from .roles import Roles
from .tape import MOST_LARGE_CASE_NODES, Tape
from .views import Viewer
from .wrapping import Binding, Callee, WrappedScope

# The arguments of one benchmark may hold this many values in all. A long text counts as several.
_BENCHMARK_NODES = 400_000
# The arguments of one test may hold this many.
_TEST_NODES = MOST_LARGE_CASE_NODES
_MOST_STEPS = 200_000
_MOST_TIMED_STEPS = 20_000
# A benchmark may spend this long on finding out whether calls that were not recorded have changed its objects.
_VIEWING_SECONDS = 1.0
# After a call, the fields of at most this many of its arguments are noted.
_MOST_NOTED_ARGUMENTS = 8
# A caller of the scope is this many frames above `_is_called_by_scope`, past `_intercept` and the wrapper.
_CALLER_FRAME_DEPTH = 3
_LAZY_TYPES = (types.GeneratorType, map, filter, zip)
_ASYNC_FLAGS = inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR
_LAZY_RESULTS: dict[type, str] = {
    **dict.fromkeys(_LAZY_TYPES, "generator"),
    types.CoroutineType: "coroutine",
    types.AsyncGeneratorType: "async generator",
}
_ORDER_WORDS = re.compile("sorted|ascending|ordered|increasing|monoton", re.IGNORECASE)
_PERMUTATION_WORDS = re.compile(r"permut|\bperm\b|_perm\b|'parents?'|successor", re.IGNORECASE)


class CallRecorder:
    """Wraps the scope's files when it is made, and from then on records the calls that come in from outside them."""

    def __init__(self, files: list[str]) -> None:
        self._scope = WrappedScope(files, self._intercept)
        self._roles = Roles(self._scope)
        self.tape = Tape(self._roles.by_name)
        self._recipes = Recipes(self._scope, self.tape, _BENCHMARK_NODES)
        self._thread = threading.get_ident()
        self._is_inside_call = False
        self._test_number = 0
        self._viewing_seconds_left = 0.0
        # While a benchmark is timed, these are the indexes of its steps.
        self._timed: list[int] | None = None
        # This is the first reason why a call of that benchmark could not be recorded.
        self._problem = ""
        # This has such a reason for each function, by its name.
        self._unstored: dict[str, str] = {}
        # Whether the scope has also worked for that benchmark outside the recorded calls.
        self._is_partial = False
        syntax_trees.watch_parsing()
        self._scope.install()

    def begin_test(self, is_benchmark: bool) -> None:
        """Start on the next test or benchmark, with a fresh budget for the size of its recorded arguments."""
        self._test_number += 1
        self._viewing_seconds_left = _VIEWING_SECONDS if is_benchmark else 0.0
        self._recipes.restart(_BENCHMARK_NODES if is_benchmark else _TEST_NODES)
        self._recipes.packer.restart(is_benchmark)

    @contextlib.contextmanager
    def timing(self, benchmark: str) -> Iterator[None]:
        """Mark the calls inside this context as the ones that `benchmark` times."""
        timed: list[int] = []
        self._timed = timed
        self._unstored = {}
        self._problem = ""
        self._is_partial = False
        self._recipes.restart(_BENCHMARK_NODES)
        self._recipes.packer.restart(is_benchmark=True)
        try:
            yield
        finally:
            self._timed = None
        why_not = self._problem or "it makes no call into the scope that can be recorded"
        self.tape.benchmarks[benchmark] = timed or why_not
        recorded_names = {self.tape.steps[index]["name"] for index in timed}
        if timed and (missed := [why for name, why in self._unstored.items() if name not in recorded_names]):
            # Only a sample of the steps may be kept, so each says it.
            for index in timed:
                self.tape.steps[index]["left out"] = missed[0]
        if self._problem or self._is_partial:
            self.tape.partial.append(benchmark)

    def add_uncalled_resets(self) -> None:
        """Record a call of each function such as `clear_cache()` that no test has called, without making it."""
        for name, function in self._roles.uncalled_resets().items():
            self.tape.add({"f": self._recipes.spec_of(function), "args": [], "kwargs": {}, "name": name})
            self._roles.by_name[name] = "resets"

    def _intercept(self, callee: Callee, args: Any, kwargs: Any) -> Any:
        """Make a call into the scope, and record it if it is an outermost one.

        Every wrapper calls this. `callee` has the real `function`, its `wrapper`, its `name`, and its `binding`, which
        says whether its first argument is an object, a class, or neither (`Binding.NONE`).
        """
        if self._is_inside_call or threading.get_ident() != self._thread or self._is_called_by_scope():
            self._is_partial |= not self._is_inside_call and _is_unrecorded_work(self._thread)
            return callee.function(*args, **kwargs)
        # A framework that calls into the scope may well call more of it, such as a closure, which is not seen here.
        self._is_partial |= _is_framework(sys._getframe(_CALLER_FRAME_DEPTH - 1).f_code.co_filename)
        self._is_inside_call = True
        try:
            callee = self._scope.as_called(callee, args)
            passed, recorded = self._draw_generators(args)
            step_index = self._record(callee, recorded, kwargs)
            if step_index is None:
                with self._forgetting_changed(passed):
                    return callee.function(*passed, **kwargs)
            step = self.tape.steps[step_index]
            note_role = self._watch_role(step, callee, passed, kwargs)
            result = self._call_recorded(step, callee, passed, kwargs)
            note_role(result)
            if callee.name == "__init__":
                # A replay calls the class, so the new object counts as this step's result.
                self._recipes.track(passed[0], step_index)
                step["object"] = True
                return result
            return self._adopt(result, step_index)
        finally:
            self._is_inside_call = False

    def _watch_role(self, step: Step, callee: Callee, args: list[Any], kwargs: Any) -> Callable[[Any], None]:
        """Begin to find out whether a call changes the project's state. Return what takes the call's result."""
        if callee.name in ("__init__", "__new__"):
            return lambda _result: None
        objects = [argument for argument in (*args, *kwargs.values()) if argument in self._recipes]
        return self._roles.watch(step["name"], objects, has_arguments=bool(schema.arguments(step)))

    def _is_called_by_scope(self) -> bool:
        """Whether the scope's code is on the stack, as when a generator of it resumes or a module of it is imported."""
        frame: Any = sys._getframe(_CALLER_FRAME_DEPTH)
        while frame and frame.f_code.co_filename not in self._scope.files:
            frame = frame.f_back
        return frame is not None

    def _draw_generators(self, args: Any) -> tuple[list[Any], list[Any]]:
        """Return the arguments to pass, and those to record. A generator cannot be copied, so its items are drawn."""
        passed, recorded = list(args), list(args)
        for position, argument in enumerate(args):
            if type(argument) in _LAZY_TYPES:
                # The generator may call into the scope itself, and those calls are to be recorded.
                self._is_inside_call = False
                items = Drawn(itertools.islice(argument, MOST_ITEMS))
                self._is_inside_call = True
                passed[position] = itertools.chain(items, argument)
                recorded[position] = items
        return passed, recorded

    def _record(self, callee: Callee, args: list[Any], kwargs: Any) -> int | None:
        """Add a call to the tape, and return its index. Return None if it cannot be recorded."""
        encode = self._recipes.encoder()
        try:
            if len(self.tape.steps) > _MOST_STEPS or len(self._timed or ()) > _MOST_TIMED_STEPS:
                raise UncopyableError("it makes too many calls")
            function_spec, arg_specs = self._as_replayed(callee, args, encode)
            kwarg_specs = {name: encode(value) for name, value in kwargs.items()}
        except Exception as error:
            why = str(error) if isinstance(error, UncopyableError) else repr(error)
            self._problem = self._problem or why
            self._unstored.setdefault(_qualified_name(callee, args), why)
            return None
        self._recipes.budget = encode.budget
        name = _qualified_name(callee, args)
        step_index = self.tape.add({"f": function_spec, "args": arg_specs, "kwargs": kwarg_specs, "name": name})
        self.tape.called.add((self._test_number, name))
        self.tape.by_test.setdefault(self._test_number, []).append(step_index)
        if self._timed is not None:
            self._timed.append(step_index)
        return step_index

    def _as_replayed(self, callee: Callee, args: list[Any], encode: Encoder) -> tuple[Spec, list[Spec]]:
        """Return the specs of the function and the positional arguments, as a caller would write the call.

        So `Cart.__init__(cart, 3)` becomes `Cart(3)`, `Cart.add(cart, 3)` becomes `cart.add(3)`, and the getter of a
        property becomes `getattr(cart, "total")`.
        """
        is_init = callee.name == "__init__"
        if is_init and type(args[0]).__init__ is callee.wrapper:
            instance, *given = args
            function_spec = encode(type(instance))
        elif callee.binding is Binding.NEW:
            cls, *given = args
            function_spec = encode(cls)
        elif callee.binding is Binding.PROPERTY:
            return schema.named_global("builtins", "getattr"), [encode(args[0]), ["name", [], callee.name]]
        elif callee.binding is not Binding.NONE and not is_init:
            owner, *given = args
            function_spec = ["attribute", [encode(owner)], callee.name]
        else:
            given = args
            function_spec = self._recipes.spec_of(callee.wrapper)
        if function_spec is None:
            raise UncopyableError(f"{callee.name} has no name that it can be found by")
        return function_spec, [encode(argument) for argument in given]

    def _call_recorded(self, step: Step, callee: Callee, args: list[Any], kwargs: Any) -> Any:
        """Make a recorded call, and note in its step how it goes.

        "sorted" tells upnotch to keep sorted lists sorted when it mutates the arguments. Afterwards the fields of the
        arguments are noted, so that what the call has done to them is not taken for an assignment by the test.
        """
        started = perf_counter()
        step["sorted"] = _speaks_of(_ORDER_WORDS, callee.function)
        if _speaks_of(_PERMUTATION_WORDS, callee.function):
            step["permutes"] = True
        try:
            return callee.function(*args, **kwargs)
        except Exception as error:
            step["raised"] = type(error).__name__
            raise
        finally:
            step["seconds"] = perf_counter() - started
            for argument in args[:_MOST_NOTED_ARGUMENTS]:
                self._recipes.accept_fields(argument)

    @contextlib.contextmanager
    def _forgetting_changed(self, args: list[Any]) -> Iterator[None]:
        """Wrap a call that is not recorded, and forget each object in `args` that it changes or may have changed.

        The recipe of a changed object would no longer rebuild it.
        """
        tracked = [argument for argument in args if argument in self._recipes]
        views_before = [self._view(argument) for argument in tracked]
        try:
            yield
        finally:
            for argument, before in zip(tracked, views_before):
                if before is None or self._view(argument) != before:
                    self._recipes.forget(argument)

    def _view(self, value: Any) -> View:
        """Return what an object shows in public, as data to compare. Return None once the time for that is spent."""
        if self._viewing_seconds_left <= 0:
            return None
        started = process_time()
        view = Viewer()(value)
        self._viewing_seconds_left -= process_time() - started
        return view

    def _adopt(self, result: Any, step_index: int) -> Any:
        """Track what a recorded call has returned, and return what its caller gets.

        A function of the scope is wrapped, so that its calls are recorded too. A generator is wrapped to count its
        items.
        """
        step = self.tape.steps[step_index]
        if type(result) in _LAZY_RESULTS:
            step["lazy"] = _LAZY_RESULTS[type(result)]
        if type(result) is types.FunctionType and result.__code__.co_filename in self._scope.files:
            wrapper = self._scope.wrap(result, Binding.NONE, result.__name__)
            self._recipes.track_function(wrapper, step_index)
            return wrapper
        if type(result) is types.GeneratorType:
            return _counted(result, step)
        self._recipes.track(result, step_index)
        step["object"] = result in self._recipes
        return result


def _is_framework(file: str) -> bool:
    """Whether this file is an installed package's. upnotch's own `benchmark` fixture is installed too, and is none."""
    return "site-packages" in file and not file.startswith(os.path.dirname(__file__))


def _is_unrecorded_work(main_thread: int) -> bool:
    """Whether a call that is neither recorded nor inside a recorded one is more than a recorded call's later work."""
    if threading.get_ident() != main_thread:
        return True
    # A generator or a coroutine works after its call has returned.
    frame: Any = sys._getframe()
    while frame and frame.f_code is not _counted.__code__ and not frame.f_code.co_flags & _ASYNC_FLAGS:
        frame = frame.f_back
    return frame is None


def _qualified_name(callee: Callee, args: list[Any]) -> str:
    """Return a function's name. That of a method starts with the name of the class that it was called on."""
    if callee.binding is Binding.NONE:
        return callee.name
    cls = args[0] if callee.binding in (Binding.CLASS_METHOD, Binding.NEW) else type(args[0])
    return f"{cls.__name__}.{callee.name}"


def _counted(generator: Any, step: Step) -> Iterator[Any]:
    """Stand in for a generator, and note in its step how far it was read, since it may have no end."""
    step["take"] = 0
    sent = None
    try:
        while True:
            item = generator.send(sent)
            step["take"] += 1
            sent = yield item
    except StopIteration as end:
        del step["take"]
        return end.value  # type: ignore[no-any-return]


def _speaks_of(words: re.Pattern[str], function: Any) -> bool:
    """Whether a function's name, variables or docstring have these words, which hint at what it counts on."""
    code = getattr(inspect.unwrap(function), "__code__", None)
    variables = getattr(code, "co_varnames", ())
    return _has_words(words, f"{function.__name__} {variables} {function.__doc__}")


@functools.cache
def _has_words(words: re.Pattern[str], text: str) -> bool:
    # To search a long docstring takes far longer than many a call does.
    return bool(words.search(text))
