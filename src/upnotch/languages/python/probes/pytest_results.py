"""Runs pytest benchmarks, untimed, and saves what their timed functions return.

This runs in the project's interpreter. The request has the ids of the "benchmarks", and the file to save to, "out".
"""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import Any

import pytest

from ....oracle.portable.outcomes import Outcome
from . import benchmark_results, pytest_worker, slices
from .channel import Channel
from .integrity import Integrity


class ResultsPlugin(pytest_worker.BenchmarkPlugin):
    """The pytest plugin that does so, and then ends the process. Its base class supplies the `benchmark` fixture."""

    def __init__(self, channel: Channel, request: Any, integrity: Integrity) -> None:
        super().__init__(channel, request, integrity)
        self._outcomes: list[Outcome] = []
        self.on_result = lambda result: self._outcomes.append(benchmark_results.outcome_of(result))

    def measure(self, item: pytest.Item, work: slices.Work) -> None:
        """Call the benchmark, in place of timing it."""
        self._outcomes = []
        for _ in range(benchmark_results.CALLS):
            work(1)
        benchmark_results.save(self._request["out"], item.nodeid, self._outcomes)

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
