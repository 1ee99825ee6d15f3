"""Runs pytest benchmarks as they are written, in the timed slices that upnotch asks for.

This runs in the project's interpreter. A slice is a given number of calls of one benchmark. upnotch has two checkouts
take turns at slices, so that the machine's load hits both alike.

The process imports pytest once, and then runs it in a fresh fork for each of upnotch's requests. A request has the
`files` to collect, further `args` for pytest, and the folders to `watch` for modules that are loaded from them.

The channel is the connection to upnotch. An `Integrity` is a snapshot that shows afterwards whether the project has
patched the clock, pytest or the like, with which it could fake a gain.
"""

from __future__ import annotations

import contextlib
import importlib
import importlib.util
import os
import pkgutil
import sys
from collections.abc import Iterator
from typing import Any, Callable, NoReturn

import pytest

from . import forks, in_tests, slices
from .channel import MOST_ERROR_CHARACTERS, Channel
from .integrity import Integrity
from .pytest_fixture import BENCHMARK_NAMES, Fixture, FixturesPlugin, as_call, has_fixture, is_benchmark

# This keeps the module's frames out of pytest's tracebacks.
__tracebackhide__ = True

# Under a time limit, a test's fixtures may always take this long.
_LEAST_SET_UP_SECONDS = 4
# These patterns of names are collected besides the project's own, by the setting that they are added to.
_MORE_NAME_PATTERNS = {"python_functions": ("bench", "time_"), "python_classes": ("*Bench*",)}
# These modules are slow to import, and known to be safe in a process that forks. Other plugins load in every fork.
_PRELOADED = ("pytest_benchmark.plugin", "pytest_benchmark.storage.file", "pdb", "unittest")
# These modules are slow and safe too, but they are needed only where pytest loads all installed plugins.
_PRELOADED_WITH_AUTOLOAD = (
    "pytest_codspeed.plugin",
    "pytest_codspeed.instruments.valgrind",
    "pytest_codspeed.instruments.walltime",
    "pytest_cov.plugin",
    "xdist.plugin",
)
_PYTEST_OPTIONS = ("--assert=plain", "--capture=no", "--tb=short", "--color=no", "-q", "--no-header")
# A project's `addopts` may switch on things that have no place in a measurement. These values override them.
_NEUTRAL_SETTINGS: dict[str, Any] = {
    # The benchmark tools themselves neither time nor save anything.
    "benchmark_autosave": None,
    "benchmark_compare": [],
    "benchmark_compare_fail": None,
    "benchmark_disable": True,
    "benchmark_enable": False,
    "benchmark_json": None,
    "benchmark_only": False,
    "benchmark_save": None,
    "benchmark_skip": False,
    "codspeed": False,
    # Every benchmark runs once, to its end, in this process.
    "continue_on_collection_errors": True,
    "dist": "no",
    "doctestmodules": False,
    "forked": False,
    "lf": False,
    "maxfail": 0,
    "numprocesses": 0,
    "reruns": 0,
    "stepwise": False,
    "timeout": 0,
    "usepdb": False,
    # Nothing more is reported than upnotch reads.
    "pythonwarnings": ["ignore"],
    "showlocals": False,
    "xmlpath": None,
}


class BenchmarkPlugin:
    """The pytest plugin of one fork. It runs the benchmarks that upnotch chooses, and reports over the channel.

    Other plugins derive from it, to time tests or to record calls.
    """

    # Projects often deselect their benchmarks by default, and these options of pytest undo that. A plugin that is for
    # the tests alone has none.
    options: tuple[str, ...] = ("-m", "", "-k", "")
    # The fixture gives each result to this, if it is set.
    on_result: Callable[[Any], None] | None = None

    def __init__(self, channel: Channel, request: Any, integrity: Integrity) -> None:
        self._channel = channel
        self._integrity = integrity
        self._request = request
        self._measured_ids: set[str] = set()
        # The seconds after which a test is interrupted. Zero means never.
        self._limit = 0.0
        # Whether the `benchmark` fixture would be pytest-codspeed's.
        self._is_codspeed = _is_installed("pytest_codspeed") and not _is_installed("pytest_benchmark")

    def timing(self, item: pytest.Item) -> contextlib.AbstractContextManager[None]:
        """Return what the fixture enters around a single timed call. It does nothing, except under the profiler."""
        return slices.watcher

    def measure(self, item: pytest.Item, work: slices.Work) -> None:
        """Time slices of `work` as upnotch commands, until upnotch moves on. The fixture calls this."""
        if item.nodeid in self._measured_ids:
            raise RuntimeError("The benchmark fixture can be used only once in a test")
        self._measured_ids.add(item.nodeid)
        if not self._keeps_collector_on(item):
            work = slices.without_collector(work)
        slices.serve(self._channel, item.nodeid, work)

    def _keeps_collector_on(self, item: pytest.Item) -> bool:
        """Whether the benchmark's own tool would time it with the garbage collector on. pytest-codspeed never does."""
        if self._is_codspeed or "benchmark" not in getattr(item, "fixturenames", ()):
            return False
        is_disabled = item.config.getoption("benchmark_disable_gc", False)
        if marker := item.get_closest_marker("benchmark"):
            is_disabled = marker.kwargs.get("disable_gc", is_disabled)
        return not is_disabled

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_load_initial_conftests(self, early_config: pytest.Config) -> Iterator[None]:
        """Switch off coverage and warnings, which start before the other settings are read."""
        early_config.known_args_namespace.cov_source = []
        early_config.known_args_namespace.pythonwarnings = ["ignore"]
        yield

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Iterator[None]:
        """Override the settings that would disturb a measurement."""
        if config.getoption("codspeed", False):
            self._is_codspeed = True
        settings = vars(config.option)
        settings.update({name: value for name, value in _NEUTRAL_SETTINGS.items() if name in settings})
        yield

    @pytest.hookimpl(trylast=True)
    def pytest_configure(self, config: pytest.Config) -> None:
        """Declare the markers, widen what is collected, and put upnotch's fixture in place."""
        for name in BENCHMARK_NAMES:
            config.addinivalue_line("markers", f"{name}: measured by upnotch")
        # A subclass that runs the ordinary tests has no `options`, and collects only what the project itself would.
        is_for_benchmarks = bool(self.options)
        if is_for_benchmarks:
            # Benchmarks often have names, and an ini file, of their own.
            for setting, patterns in _MORE_NAME_PATTERNS.items():
                for pattern in patterns:
                    config.addinivalue_line(setting, pattern)
        # It is registered last, so that its fixtures hide those of the other plugins.
        config.pluginmanager.register(FixturesPlugin(self))

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> Iterator[None]:
        """Tell upnotch which benchmarks there are, and keep only the ones that it chooses, in its order."""
        # The list is taken before other plugins can shuffle it.
        benchmarks = [item for item in items if is_benchmark(item)]
        yield
        selected = set(items)
        by_id = {item.nodeid: item for item in benchmarks if item in selected}
        self._channel.send("collected", ids=list(by_id))
        choice = self._channel.receive()
        items[:] = [by_id[test] for test in choice["ids"]]
        self._limit = choice["limit"]

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtest_call(self, item: Any) -> Iterator[None]:
        """Measure a test as a whole if it has the marker and not the fixture.

        The test's own function is then handed to the fixture, as if another test had called `benchmark` on it.
        """
        if not has_fixture(item) and is_benchmark(item):
            run_test = item.runtest
            item.runtest = lambda: Fixture(self, item).pedantic(*as_call(item, run_test))
        yield

    @pytest.hookimpl(hookwrapper=True, specname="pytest_runtest_call")
    def pytest_limit_call(self) -> Iterator[None]:
        """Limit the time of the test's body alone. An interruption while pytest writes a report would end the run."""
        with slices.limited(self._limit):
            yield

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_setup(self) -> Iterator[None]:
        """Limit the time of the fixtures, but more gently: many tests may share a fixture, and would all fail."""
        seconds = max(self._limit, _LEAST_SET_UP_SECONDS) if self._limit else 0
        with slices.limited(seconds):
            yield

    pytest_runtest_teardown = pytest_runtest_setup

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        """Report a file that cannot be imported, or a file of benchmarks that skips itself."""
        if report.failed or (report.skipped and self.options):
            self._channel.send(report.outcome, id=report.nodeid, text=_text_of(report))

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        """Report a benchmark that has failed or was skipped."""
        if not report.passed:
            self._channel.send(report.outcome, id=report.nodeid, text=_text_of(report))

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self) -> None:
        """Say "done", with what was loaded and what was patched. End at once, as other reports would only cost time."""
        self._channel.send("done", files=forks.loaded_from(self._request["watch"]), ids=self._integrity.patched())
        os._exit(0)


def _text_of(report: pytest.CollectReport | pytest.TestReport) -> str:
    """Return the error of a report, or the reason for its skip, which pytest keeps in a tuple with its place."""
    if isinstance(report.longrepr, tuple):
        _file, _line, reason = report.longrepr
        return reason.removeprefix("Skipped: ")
    return report.longreprtext[-MOST_ERROR_CHARACTERS:]


def _is_installed(package: str) -> bool:
    return importlib.util.find_spec(package) is not None


def run(request: Any, plugin: BenchmarkPlugin) -> NoReturn:
    """Run pytest on the request's files. The plugin ends the process, unless pytest fails to start."""
    settings = ["-o", "filterwarnings=", "-o", f"cache_dir={os.environ['TMPDIR']}/cache", "--rootdir=."]
    plugins: list[object] = [plugin]
    paths = request["files"]
    if in_tests.FILE in paths:
        # That file may name benchmarks which run inside tests.
        in_tests_plugin = in_tests.InTestsPlugin(plugin)
        plugins.append(in_tests_plugin)
        paths = dict.fromkeys([*paths, *in_tests_plugin.files()])
    files = [f"./{file}" for file in paths]
    arguments = [*_PYTEST_OPTIONS, *settings, *plugin.options, *request["args"], *files]
    raise SystemExit(pytest.main(arguments, plugins=plugins))


def preload() -> None:
    """Import once what every fork would import. That saves time, and `Integrity` watches only what is loaded."""
    # pytest's own plugins are the modules of the package that its classes come from.
    package = sys.modules[pytest.Item.__module__.partition(".")[0]]
    modules = [f"{package.__name__}.{module.name}" for module in pkgutil.iter_modules(package.__path__)]
    modules += _PRELOADED
    if not os.environ.get("PYTEST_DISABLE_PLUGIN_AUTOLOAD"):
        modules += _PRELOADED_WITH_AUTOLOAD
    for module in modules:
        with contextlib.suppress(Exception):
            importlib.import_module(module)


def main(plugin_class: type[BenchmarkPlugin] = BenchmarkPlugin) -> None:
    """Load pytest, and then run it with a plugin of this class for each request."""
    channel = Channel()
    # `python -m pytest` puts the current folder on the import path too.
    sys.path.insert(0, os.getcwd())
    preload()
    if pytest_benchmark := sys.modules.get("pytest_benchmark.plugin"):
        # This function starts seven programs in every fork, to name results that are never saved.
        vars(pytest_benchmark)["get_tag"] = lambda *_: "upnotch"

    integrity = Integrity()

    def run_request(request: Any) -> None:
        run(request, plugin_class(channel, request, integrity))

    forks.serve(channel, run_request)
