"""Makes benchmarks of work that only a test can set up: one of its web requests, or else the whole test.

`init --from-tests` lists them in the table `IN_TESTS` of its benchmark file. Each becomes a copy of its test, with an
id in that file, so the test keeps its fixtures and the rest of upnotch sees a benchmark like any other.
"""

from __future__ import annotations

import ast
import contextlib
import os
import sys
from collections.abc import Iterator
from typing import Any, Callable

import pytest

from . import django_tests, responses, web_clients
from .clocks import perf_counter_ns
from .pytest_fixture import Fixture, FixtureHost

# This keeps the module's frames out of pytest's tracebacks.
__tracebackhide__ = True

FILE = "benchmarks/bench_from_tests.py"
TABLE = "IN_TESTS"
_STDOUT = 1


class TestFailedError(Exception):
    """A run of a test has not passed. The argument is pytest's report."""


def read_table() -> dict[str, dict[str, Any]]:
    """Return each benchmark's "test", with the number of its "request" if it has one. The file is not run for this."""
    # pytest reports a file that does not compile.
    with contextlib.suppress(OSError, SyntaxError), open(FILE, "rb") as file:
        for node in ast.parse(file.read()).body:
            if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == TABLE:
                return dict(ast.literal_eval(node.value))
    return {}


def run_afresh(item: Any, around_body: Callable[[Callable[[], None]], None]) -> None:
    """Run a test with fresh fixtures of its own. `around_body` is given the test's body, and has to call it."""
    body = item.runtest
    item.runtest = lambda: around_body(body)
    try:
        # With its parent for a successor, the fixtures of the test's class and module stay.
        reports = sys.modules["_pytest.runner"].runtestprotocol(item, log=False, nextitem=item.parent)
    finally:
        del item.runtest
    for report in reports:
        if not report.passed:
            raise TestFailedError(report)


def tear_down(item: Any, successor: pytest.Item | None) -> None:
    """End the fixtures that `run_afresh` has left, unless the next test shares them."""
    item.session._setupstate.teardown_exact(successor)


def _set_id(item: Any, node_id: str) -> None:
    # pytest has kept the id as an object since its version 9.2.
    if hasattr(item, "_id"):
        item._id = sys.modules["_pytest.nodes"].coerce_node_id(node_id)
    else:
        item._nodeid = node_id


@contextlib.contextmanager
def _silenced() -> Iterator[None]:
    """Drop what is printed, since a test may be repeated thousands of times."""
    original = os.dup(_STDOUT)
    with open(os.devnull, "wb") as nowhere:
        os.dup2(nowhere.fileno(), _STDOUT)
    try:
        yield
    finally:
        sys.stdout.flush()
        os.dup2(original, _STDOUT)
        os.close(original)


def _steady_body(response: Any) -> str:
    """Return the body without the present time. Its ids stay, since a new one shows that a row was added."""
    return responses.without_present_time((web_clients.body_of(response) or b"").decode("latin-1"))


class InTestsPlugin:
    """The pytest plugin that adds the benchmarks of the table, and has `host` measure them."""

    def __init__(self, host: FixtureHost) -> None:
        self._host = host
        self._table = read_table()
        # This has the number of the request that each copy times, and None where it is timed whole.
        self._requests: dict[pytest.Item, int | None] = {}

    def files(self) -> list[str]:
        """Return the files that pytest has to collect for the table."""
        paths = (entry["test"].partition("::")[0] for entry in self._table.values())
        return [path for path in paths if os.path.isfile(path)]

    @pytest.hookimpl(trylast=True)
    def pytest_sessionstart(self, session: pytest.Session) -> None:
        django_tests.set_up(session.config, self.files())

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> Iterator[None]:
        """Add the copies, before the host looks for benchmarks."""
        tests: dict[str, Any] = {item.nodeid: item for item in items}
        for name, entry in self._table.items():
            if test := tests.get(entry["test"]):
                copy = next(item for item in test.parent.collect() if item.name == test.name)
                _set_id(copy, f"{FILE}::{name}")
                copy.fixturenames = [*copy.fixturenames, "benchmark"]
                self._requests[copy] = entry.get("request")
                items.append(copy)
        yield

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Iterator[None]:
        """Let a test run as usual, and repeat the chosen request at the point where the test makes it."""
        number = self._requests.get(item)

        def handle(request: web_clients.Request) -> Any:
            return self._measure_request(item, request) if request.number == number else request.call()

        with web_clients.intercepted(handle) if number else contextlib.nullcontext():
            yield

    def _measure_request(self, item: pytest.Item, request: web_clients.Request) -> Any:
        """Have a request measured, and return its first response. Fail unless a last one is still like that."""

        def check(first: Any, last: Any) -> Any:
            # A page may well show the time. But a request that may write may change nothing but that.
            has_same_body = request.only_reads or _steady_body(first) == _steady_body(last)
            if first.status_code != last.status_code or not has_same_body:
                pytest.fail(f"{request.verb.upper()} {request.url} gets another response when it is repeated")
            return first

        def send_again(first: Any) -> Any:
            return web_clients.then(request.send(), lambda last: check(first, last))

        with _silenced():
            return web_clients.then(Fixture(self._host, item)(request.send), send_again)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item, nextitem: pytest.Item | None) -> bool | None:
        """Measure a whole test in place of running it once."""
        if item not in self._requests or self._requests[item]:
            return None
        try:
            with _silenced():
                self._host.measure(item, lambda calls: sum(self._time_body(item) for _ in range(calls)))
        except TestFailedError as error:
            item.ihook.pytest_runtest_logreport(report=error.args[0])
        tear_down(item, nextitem)
        return True

    def _time_body(self, item: pytest.Item) -> int:
        """Run the test, and return the nanoseconds of its body. Its fixtures are off the clock."""
        ns = 0
        # A profile function that asks what the benchmark runs is to see only the body too.
        profile = sys.getprofile()

        def timed(body: Callable[[], None]) -> None:
            nonlocal ns
            with self._host.timing(item):
                sys.setprofile(profile)
                started = perf_counter_ns()
                body()
                ns = perf_counter_ns() - started
                sys.setprofile(None)

        sys.setprofile(None)
        run_afresh(item, timed)
        return ns
