"""Runs pytest benchmarks as they are, with a `benchmark` fixture that times slices for upnotch."""

from __future__ import annotations

import contextlib
import importlib
import importlib.util
import inspect
import os
import pkgutil
import sys
from collections.abc import Iterator
from time import perf_counter_ns
from typing import Any, Callable, NoReturn

import pytest

from . import forks, slices
from .channel import Channel
from .integrity import Integrity

# Keeps this module's frames out of pytest's tracebacks.
__tracebackhide__ = True

_SET_UP_SECONDS = 4
_BENCHMARK_NAMES = {"python_functions": ("bench", "time_"), "python_classes": ("*Bench*",)}
_NAMES = ("benchmark", "codspeed_benchmark")
# Slow to import and known to be safe in a process that forks. Other plugins load afresh in every fork.
_PRELOADED = ("pytest_benchmark.plugin", "pytest_benchmark.storage.file", "pdb", "unittest")
_AUTOLOADED = (
    *("pytest_codspeed.plugin", "pytest_codspeed.instruments.valgrind", "pytest_codspeed.instruments.walltime"),
    *("pytest_cov.plugin", "xdist.plugin"),
)
_OPTIONS = ("--assert=plain", "--capture=no", "--tb=short", "--color=no", "-q", "--no-header")
# What a project's `addopts` may have switched on that has no place in a measurement.
_NEUTRAL: dict[str, Any] = {
    **dict.fromkeys(("benchmark_skip", "benchmark_only", "benchmark_enable", "codspeed", "doctestmodules"), False),
    **dict.fromkeys(("lf", "stepwise", "usepdb", "forked", "showlocals"), False),
    **dict.fromkeys(("numprocesses", "maxfail", "timeout", "reruns"), 0),
    **dict.fromkeys(("benchmark_json", "benchmark_save", "benchmark_autosave", "xmlpath"), None),
    "benchmark_compare": [],
    "benchmark_compare_fail": None,
    "benchmark_disable": True,
    "continue_on_collection_errors": True,
    "dist": "no",
    "pythonwarnings": ["ignore"],
}


class Fixture:
    """Stands in for the fixture of pytest-benchmark and of pytest-codspeed."""

    enabled, disabled, stats, group = True, False, None, None

    def __init__(self, session: BenchmarkPlugin, item: pytest.Item) -> None:
        self._session = session
        self._item = item
        self.name, self.fullname = item.name, item.nodeid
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
        def once() -> tuple[int, Any]:
            given, named = (setup and setup()) or (args, kwargs or {})
            with self._session.timing(self._item):
                started = perf_counter_ns()
                result = target(*given, **named)
                elapsed = perf_counter_ns() - started
            if teardown:
                teardown(*given, **named)
            return elapsed, result

        repeated = slices.looped(target, args, kwargs or {})
        results: list[Any] = []

        def work(calls: int) -> int:
            if not results:
                elapsed, result = once()
                results.append(result)
                return elapsed
            return sum(once()[0] for _ in range(calls)) if setup or teardown else repeated(calls)

        self._session.measure(self._item, work)
        return results[0] if results else once()[1]


class BenchmarkPlugin:
    # Projects often deselect their benchmarks by default. A session that is for the tests alone has none of these.
    options: tuple[str, ...] = ("-m", "", "-k", "")

    def __init__(self, channel: Channel, request: Any, integrity: Integrity) -> None:
        self._channel = channel
        self._integrity = integrity
        self._request = request
        self._measured: set[str] = set()
        self._limit = 0.0
        # Whether the `benchmark` fixture would be pytest-codspeed's.
        self._is_codspeed = _is_installed("pytest_codspeed") and not _is_installed("pytest_benchmark")

    def timing(self, item: pytest.Item) -> contextlib.AbstractContextManager[None]:
        return slices.watcher

    def measure(self, item: pytest.Item, work: slices.Work) -> None:
        if item.nodeid in self._measured:
            raise RuntimeError("The benchmark fixture can be used only once in a test")
        self._measured.add(item.nodeid)
        slices.serve(self._channel, item.nodeid, work if self._collects(item) else slices.without_collector(work))

    def _collects(self, item: pytest.Item) -> bool:
        """Whether its own tool would time it with the garbage collector on. pytest-codspeed never does."""
        if self._is_codspeed or "benchmark" not in getattr(item, "fixturenames", ()):
            return False
        marker = item.get_closest_marker("benchmark")
        usual = item.config.getoption("benchmark_disable_gc", False)
        return not (marker.kwargs.get("disable_gc", usual) if marker else usual)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_load_initial_conftests(self, early_config: pytest.Config) -> Iterator[None]:
        early_config.known_args_namespace.cov_source = []
        early_config.known_args_namespace.pythonwarnings = ["ignore"]
        yield

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Iterator[None]:
        self._is_codspeed |= bool(config.getoption("codspeed", False))
        vars(config.option).update({key: value for key, value in _NEUTRAL.items() if key in vars(config.option)})
        yield

    @pytest.hookimpl(trylast=True)
    def pytest_configure(self, config: pytest.Config) -> None:
        for name in _NAMES:
            config.addinivalue_line("markers", f"{name}: measured by upnotch")
        # Benchmarks often have names, and an ini file, of their own.
        for key, patterns in _BENCHMARK_NAMES.items() if self.options else ():
            for pattern in patterns:
                config.addinivalue_line(key, pattern)
        # Registered last, so that its fixtures hide the other plugins'.
        config.pluginmanager.register(Fixtures(self))

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> Iterator[None]:
        found = list(filter(is_benchmark, items))
        yield
        selected = set(items)
        by_id = {item.nodeid: item for item in found if item in selected}
        self._channel.send("collected", ids=list(by_id))
        chosen = self._channel.receive()
        items[:], self._limit = [by_id[test] for test in chosen["ids"]], chosen["limit"]

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtest_call(self, item: Any) -> Iterator[None]:
        if not _has_fixture(item) and is_benchmark(item):
            whole = item.runtest
            item.runtest = lambda: Fixture(self, item).pedantic(*_test_as_call(item, whole))
        yield

    # Not around the whole protocol: an interruption while pytest writes a report would end the session.
    @pytest.hookimpl(hookwrapper=True, specname="pytest_runtest_call")
    def pytest_limit_call(self) -> Iterator[None]:
        with slices.limited(self._limit):
            yield

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_setup(self) -> Iterator[None]:
        # A fixture may be shared by many tests, which would all fail with it.
        with slices.limited(self._limit and max(self._limit, _SET_UP_SECONDS)):
            yield

    pytest_runtest_teardown = pytest_runtest_setup

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self._channel.send("failed", id=report.nodeid, text=report.longreprtext[-4000:])

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if not report.passed:
            self._channel.send(report.outcome, id=report.nodeid, text=report.longreprtext[-4000:])

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self) -> None:
        self._channel.send("done", files=forks.loaded_from(self._request["watch"]), ids=self._integrity.patched())
        # Other plugins' reports would only cost time.
        os._exit(0)


class Fixtures:
    def __init__(self, session: BenchmarkPlugin) -> None:
        self._session = session

    @pytest.fixture
    def benchmark(self, request: pytest.FixtureRequest) -> Fixture:
        return Fixture(self._session, request.node)

    @pytest.fixture
    def codspeed_benchmark(self, request: pytest.FixtureRequest) -> Fixture:
        return Fixture(self._session, request.node)


def _is_installed(package: str) -> bool:
    return importlib.util.find_spec(package) is not None


def _has_fixture(item: pytest.Item) -> bool:
    return any(name in getattr(item, "fixturenames", ()) for name in _NAMES)


def is_benchmark(item: pytest.Item) -> bool:
    return _has_fixture(item) or any(map(item.get_closest_marker, _NAMES))


def _test_as_call(item: Any, whole: Callable[[], None]) -> tuple[Callable[..., Any], Any, Any]:
    """A plain test function is called directly, which keeps pytest's hooks out of the timing."""
    if type(item) is pytest.Function and not inspect.iscoroutinefunction(item.obj):
        # pytest passes a fixture for each parameter that has no default.
        wanted = [name for name, its in inspect.signature(item.obj).parameters.items() if its.default is its.empty]
        return item.obj, (), {name: item.funcargs[name] for name in wanted if name in item.funcargs}
    return whole, (), {}


def run(request: Any, session: BenchmarkPlugin) -> NoReturn:
    options = [*_OPTIONS, "-o", "filterwarnings=", "-o", f"cache_dir={os.environ['TMPDIR']}/cache", "--rootdir=."]
    files = [f"./{file}" for file in request["files"]]
    raise SystemExit(pytest.main([*options, *session.options, *request["args"], *files], plugins=[session]))


def preload() -> None:
    """Import once what every fork would import, so that it is also there to be watched."""
    # pytest's own plugins are the modules of the package that its classes come from.
    package = sys.modules[pytest.Item.__module__.partition(".")[0]]
    own = [f"{package.__name__}.{found.name}" for found in pkgutil.iter_modules(package.__path__)]
    for module in (*own, *_PRELOADED, *(() if os.environ.get("PYTEST_DISABLE_PLUGIN_AUTOLOAD") else _AUTOLOADED)):
        with contextlib.suppress(Exception):
            importlib.import_module(module)


def main(session: type[BenchmarkPlugin] = BenchmarkPlugin) -> None:
    channel = Channel()
    sys.path.insert(0, os.getcwd())  # as `python -m pytest` does
    preload()
    if plugin := sys.modules.get("pytest_benchmark.plugin"):
        # It starts seven programs in every fork, to name results that are never saved.
        vars(plugin)["get_tag"] = lambda *_: "upnotch"

    integrity = Integrity()

    def work(request: Any) -> None:
        run(request, session(channel, request, integrity))

    forks.serve(channel, work)
