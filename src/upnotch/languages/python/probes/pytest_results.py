"""Runs pytest benchmarks, untimed, and saves what their timed functions return.

This runs in the project's interpreter. The request has the ids of the "benchmarks", and the file to save to, "out".
Under "changes" it has, by id, the changes to make to a benchmark's web request, each with its limit in seconds.
"""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import Any

import pytest

from ....oracle.portable.outcomes import Outcome
from . import benchmark_results, changed_requests, pytest_worker, slices, web_clients
from .channel import Channel
from .clocks import perf_counter
from .integrity import Integrity

# All the changed requests of one benchmark may take this many times the limit for one.
_LIMITS_PER_BENCHMARK = 20


class ResultsPlugin(pytest_worker.BenchmarkPlugin):
    """The pytest plugin that does so, and then ends the process. Its base class supplies the `benchmark` fixture."""

    def __init__(self, channel: Channel, request: Any, integrity: Integrity) -> None:
        super().__init__(channel, request, integrity)
        self._outcomes: list[Outcome] = []
        # These are the requests that only read, which the running test has made.
        self._sent: list[web_clients.Request] = []
        self.on_result = lambda result: self._outcomes.append(benchmark_results.outcome_of(result))

    def measure(self, item: pytest.Item, work: slices.Work) -> None:
        """Call the benchmark, in place of timing it."""
        self._outcomes = []
        self._sent = []
        for _ in range(benchmark_results.CALLS):
            work(1)
        benchmark_results.save(self._request["out"], item.nodeid, self._outcomes)
        if self._sent:
            self._send_changed(item.nodeid, self._sent[0])

    def _send_changed(self, benchmark: str, request: web_clients.Request) -> None:
        started = perf_counter()
        for change, seconds in self._request["changes"][benchmark]:
            if perf_counter() - started > _LIMITS_PER_BENCHMARK * seconds:
                return
            if outcome := changed_requests.outcome_of(request, change, seconds):
                benchmark_results.save(self._request["out"], benchmark_results.key_of(benchmark, change), [outcome])

    @pytest.hookimpl(hookwrapper=True, tryfirst=True, specname="pytest_runtest_call")
    def pytest_watch_requests(self) -> Iterator[None]:
        """Note the test's requests, for as long as its fixtures last. This comes first, to see repeated ones too."""

        def note(request: web_clients.Request) -> Any:
            if request.only_reads:
                self._sent.append(request)
            return request.call()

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


def main() -> None:
    pytest_worker.main(ResultsPlugin)
