"""A `benchmark` fixture that hands its function to upnotch, in place of pytest-benchmark's or pytest-codspeed's.

The project's benchmarks then run unchanged, while upnotch decides how often they are called. It asks for slices: a
slice is a given number of calls, which are timed together.
"""

from __future__ import annotations

import contextlib
import importlib
import inspect
import sys
from typing import Any, Callable, Protocol

import pytest

from . import slices
from .clocks import perf_counter_ns

# This keeps the module's frames out of pytest's tracebacks.
__tracebackhide__ = True

# Each is the name both of a fixture and of a marker.
BENCHMARK_NAMES = ("benchmark", "codspeed_benchmark")


class FixtureHost(Protocol):
    """What the fixture needs of the plugin that decides what happens to a benchmark."""

    # If this is set, it is given the result of every call.
    on_result: Callable[[Any], None] | None

    def timing(self, item: pytest.Item) -> contextlib.AbstractContextManager[None]:
        """Return what is entered around a single timed call."""

    def measure(self, item: pytest.Item, work: slices.Work) -> None:
        """Call `work` as often as is wanted. It takes a number of calls to make, and returns their nanoseconds."""


class Fixture:
    """The object that a test gets as its `benchmark`."""

    # Tests may read these attributes of pytest-benchmark's fixture.
    enabled = True
    disabled = False
    stats = None
    group = None

    def __init__(self, host: FixtureHost, item: pytest.Item) -> None:
        self._host = host
        self._item = item
        self.name = item.name
        self.fullname = item.nodeid
        self.extra_info: dict[str, Any] = {}

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        # pytest-benchmark refuses a `benchmark` fixture that is not an instance of its own class.
        return getattr(sys.modules.get("pytest_benchmark.fixture"), "BenchmarkFixture", Fixture)

    def __call__(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        return self.pedantic(function, args, kwargs)

    def pedantic(
        self,
        target: Callable[..., Any],
        args: Any = (),
        kwargs: Any = None,
        setup: Callable[[], Any] | None = None,
        teardown: Callable[..., Any] | None = None,
        *_: Any,
        **__: Any,
    ) -> Any:
        """Have the target measured, and return the result of its first call. Counts of rounds are ignored."""
        # If the target gives coroutines, its first call puts the module here that runs them. That is slow to import.
        coroutines: Any = None

        def call_once() -> tuple[int, Any]:
            """Return the nanoseconds and the result of one call, with `setup` and `teardown` off the clock."""
            nonlocal coroutines
            from_setup = setup() if setup else None
            call_args, call_kwargs = from_setup or (args, kwargs or {})
            with self._host.timing(self._item):
                started = perf_counter_ns()
                result = target(*call_args, **call_kwargs)
                if inspect.iscoroutine(result):
                    coroutines = coroutines or importlib.import_module(".coroutines", __package__)
                    result = coroutines.finish(result)
                ns = perf_counter_ns() - started
            if self._host.on_result:
                self._host.on_result(result)
            if teardown:
                teardown(*call_args, **call_kwargs)
            return ns, result

        # This list is empty until the first call, and then holds its result, which may be None.
        first_result: list[Any] = []

        def work(calls: int) -> int:
            # The first slice is always a single call, whose result goes back to the test.
            if not first_result:
                ns, result = call_once()
                first_result.append(result)
                return ns
            if setup or teardown or self._host.on_result:
                return sum(call_once()[0] for _ in range(calls))
            call_in_loop: slices.Work = (coroutines or slices).looped(target, args, kwargs or {})
            return call_in_loop(calls)

        self._host.measure(self._item, work)
        # Where the host has asked for no call, the test still needs a result.
        result = first_result[0] if first_result else call_once()[1]
        return coroutines.giving(result) if coroutines else result


class FixturesPlugin:
    """A pytest plugin that supplies the fixture under both of its names."""

    def __init__(self, host: FixtureHost) -> None:
        self._host = host

    @pytest.fixture
    def benchmark(self, request: pytest.FixtureRequest) -> Fixture:
        return Fixture(self._host, request.node)

    @pytest.fixture
    def codspeed_benchmark(self, request: pytest.FixtureRequest) -> Fixture:
        return Fixture(self._host, request.node)


def has_fixture(item: pytest.Item) -> bool:
    return any(name in getattr(item, "fixturenames", ()) for name in BENCHMARK_NAMES)


def is_benchmark(item: pytest.Item) -> bool:
    """Whether a test uses the fixture, or is marked to be measured as a whole."""
    return has_fixture(item) or any(item.get_closest_marker(name) for name in BENCHMARK_NAMES)


def as_call(item: Any, run_test: Callable[[], None]) -> tuple[Callable[..., Any], Any, Any]:
    """Return the function, the arguments and the keyword arguments with which a whole test is measured.

    A plain test function is called directly, which keeps pytest's hooks out of the timing. Any other test is
    run through `run_test`.
    """
    if type(item) is not pytest.Function or inspect.iscoroutinefunction(item.obj):
        return run_test, (), {}
    # pytest passes a fixture for each parameter that has no default.
    parameters = inspect.signature(item.obj).parameters.values()
    required = [parameter.name for parameter in parameters if parameter.default is parameter.empty]
    return item.obj, (), {name: item.funcargs[name] for name in required if name in item.funcargs}
