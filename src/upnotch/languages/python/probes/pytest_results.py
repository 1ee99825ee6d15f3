"""Runs pytest benchmarks, untimed, and saves what their timed functions return.

This runs in the project's interpreter. The request has the ids of the "benchmarks", and the file to save to, "out".
Under "changes" it has, by id, the changes to make to a benchmark's web request, each with its limit in seconds.
"""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator
from time import process_time
from typing import Any, Callable

import pytest

from ....oracle.portable.outcomes import Outcome
from . import (
    benchmark_results,
    changed_bodies,
    changed_calls,
    changed_requests,
    in_tests,
    pytest_worker,
    slices,
    web_clients,
)
from .channel import Channel
from .clocks import perf_counter
from .integrity import Integrity

# All the changed requests of one benchmark may take this many times the limit for one.
_LIMITS_PER_BENCHMARK = 20
# The runs of its test with changed bodies may take this many times that limit in CPU time, and this many on the clock.
_CPU_LIMITS_PER_TEST = 10
_WALL_LIMITS_PER_TEST = 30


class ResultsPlugin(pytest_worker.BenchmarkPlugin):
    """The pytest plugin that does so, and then ends the process. Its base class supplies the `benchmark` fixture."""

    def __init__(self, channel: Channel, request: Any, integrity: Integrity) -> None:
        super().__init__(channel, request, integrity)
        self._outcomes: list[Outcome] = []
        # These are the requests that only read, which the running test has made.
        self._sent: list[web_clients.Request] = []
        # These are the responses that the running test has got.
        self._responses: list[Any] = []
        # This has the JSON objects and forms that each benchmark's test has sent.
        self._bodies: dict[pytest.Item, list[dict[str, Any]]] = {}
        # This is set while a test is run again with changed bodies.
        self._changed_bodies: changed_bodies.ChangedBodies | None = None
        self.on_result = lambda result: self._outcomes.append(benchmark_results.outcome_of(result))

    def measure(self, item: pytest.Item, work: slices.Work) -> None:
        """Call the benchmark, in place of timing it."""
        if self._changed_bodies:
            work(1)
            return
        self._outcomes = []
        self._sent = []
        for _ in range(benchmark_results.CALLS):
            self._responses = []
            work(1)
        if self._responses and all(outcome["value"] is None for outcome in self._outcomes):
            # A benchmark that returns nothing, as a whole test does, is known by the responses that it gets.
            self._outcomes = [benchmark_results.outcome_of(self._responses)]
        benchmark_results.save(self._request["out"], item.nodeid, self._outcomes)
        if self._sent:
            self._send_changed(item.nodeid, self._sent[0])

    def _send_changed(self, benchmark: str, request: web_clients.Request) -> None:
        started = perf_counter()
        for change, seconds in self._request["changes"][benchmark]:
            if perf_counter() - started > _LIMITS_PER_BENCHMARK * seconds:
                return
            if change[0] in (*changed_bodies.PLACES, changed_calls.PLACE):
                continue
            if outcome := changed_requests.outcome_of(request, change, seconds):
                benchmark_results.save(self._request["out"], benchmark_results.key_of(benchmark, change), [outcome])

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Iterator[None]:
        """Change bodies and calls only after all benchmarks have run, since a test may leave its rows behind."""
        yield
        bodies_sent = {item: list(bodies) for item, bodies in self._bodies.items()}
        changed_calls.save_outcomes(session.items, self._request)
        for item, bodies in bodies_sent.items():
            self._run_with_changed_bodies(item, bodies)
            in_tests.tear_down(item, None)

    def _run_with_changed_bodies(self, item: pytest.Item, bodies: list[dict[str, Any]]) -> None:
        started, cpu_before = perf_counter(), process_time()
        for change, seconds in self._request["changes"][item.nodeid]:
            has_cpu_time = process_time() - cpu_before < _CPU_LIMITS_PER_TEST * seconds
            if not has_cpu_time or perf_counter() - started > _WALL_LIMITS_PER_TEST * seconds:
                return
            run = self._changed_bodies = changed_bodies.ChangedBodies(change)
            if change[0] not in changed_bodies.PLACES or not run.applies_to(bodies):
                continue
            # The test's assertions may well fail. The responses up to there still count.
            with contextlib.suppress(in_tests.TestFailedError):
                in_tests.run_afresh(item, _limited_to(_LIMITS_PER_BENCHMARK * seconds))
            if outcome := run.outcome():
                benchmark_results.save(self._request["out"], benchmark_results.key_of(item.nodeid, change), [outcome])

    @pytest.hookimpl(hookwrapper=True, tryfirst=True, specname="pytest_runtest_call")
    def pytest_watch_requests(self, item: pytest.Item) -> Iterator[None]:
        """Note the test's requests, for as long as its fixtures last. This comes first, to see repeated ones too."""

        def note(request: web_clients.Request) -> Any:
            if self._changed_bodies:
                return self._changed_bodies.handle(request)
            if request.only_reads:
                self._sent.append(request)
            if request.fields is not None:
                self._bodies.setdefault(item, []).append(request.fields)
            return web_clients.then(request.call(), note_response)

        def note_response(response: Any) -> Any:
            self._responses.append(response)
            return response

        with web_clients.intercepted(note):
            yield
        self._sent = []

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> Iterator[None]:
        """Keep the benchmarks that the request names, in its order."""
        yield
        by_id = {item.nodeid: item for item in items}
        items[:] = [by_id[test] for test in self._request["benchmarks"] if test in by_id]

    def pytest_collectreport(self, report: Any) -> None:
        """Print a failure for the log, since the process ends before pytest's own summary."""
        if report.failed:
            print(report.longreprtext, flush=True)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self.pytest_collectreport(report)

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self) -> None:
        os._exit(0)


def _limited_to(seconds: float) -> Callable[[Callable[[], None]], None]:
    """Return what runs a test's body, and interrupts it after this long."""

    def run(body: Callable[[], None]) -> None:
        with slices.limited(seconds):
            body()

    return run


def main() -> None:
    pytest_worker.main(ResultsPlugin)
