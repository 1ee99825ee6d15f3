"""Times a project's tests, file by file in the order given, so that `init` can propose a quick part of them.

This runs in the project's interpreter. upnotch's request has three limits in seconds. Once a test function has taken
`function` seconds, its other parameters are skipped. Once a file has taken `file` seconds, its other tests are skipped.
Once the tests together have taken `all` seconds, the rest are skipped.
"""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import pytest

from . import pytest_worker, slices
from .channel import Channel
from .integrity import Integrity

# A single test is interrupted after this many times the limit for its function.
_INTERRUPT_FACTOR = 2
_NS_PER_SECOND = 1e9


def _now() -> float:
    """Return a time in seconds, by a clock that libraries which freeze the time leave alone."""
    return os.times().elapsed


def _file_of(node: Any) -> str:
    return str(node.nodeid.partition("::")[0])


def _function_of(item: pytest.Item) -> str:
    """Return a test's id without its parameters."""
    return item.nodeid.partition("[")[0]


class TimingPlugin(pytest_worker.BenchmarkPlugin):
    """Runs the tests within the limits, and then reports the time of each function and of each file's collection.

    Its base class interrupts a test after `_limit` seconds, and supplies the `benchmark` fixture, which calls
    `measure`. `_channel` is the connection to upnotch.
    """

    # pytest gets no further options, so the project's own `-m` selects the same tests as in its usual test command.
    options = ()

    def __init__(self, channel: Channel, request: Any, integrity: Integrity) -> None:
        super().__init__(channel, request, integrity)
        self._limit = _INTERRUPT_FACTOR * request["function"]
        # The time to run each function, and the time to collect each file, by id.
        self._reported_seconds: defaultdict[str, float] = defaultdict(float)
        # What each file's tests have used up of the limits.
        self._seconds_by_file: defaultdict[str, float] = defaultdict(float)

    def measure(self, item: pytest.Item, work: slices.Work) -> None:
        """Call a benchmark's function just once, since only the time of its test matters here."""
        work(1)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Iterator[None]:
        """Time the collection of a file, or of something in it."""
        started = _now()
        yield
        self._reported_seconds[_file_of(collector)] += _now() - started

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> Iterator[None]:
        """Put the tests in the order of the request's files, and tell upnotch which functions there are."""
        yield
        ranks = {file: rank for rank, file in enumerate(self._request["files"])}
        items.sort(key=lambda item: ranks.get(_file_of(item), len(ranks)))
        # `dict.fromkeys` drops the repeats of a function with parameters, and keeps the order.
        self._channel.send("collected", ids=list(dict.fromkeys(map(_function_of, items))))

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        """Run and time the tests, in place of pytest's own loop."""
        # The filter is lazy, so that it sees the time spent so far.
        within_limits = filter(self._is_within_limits, session.items)
        item = next(within_limits, None)
        while item:
            # pytest has to know each test's successor, to tear down the right fixtures.
            successor = next(within_limits, None)
            started = _now()
            item.ihook.pytest_runtest_protocol(item=item, nextitem=successor)
            seconds = _now() - started
            self._reported_seconds[_function_of(item)] += seconds
            # A slow function is left out of the quick part anyway, so it uses up no more than its own limit.
            self._seconds_by_file[_file_of(item)] += min(seconds, self._request["function"])
            item = successor
        return True

    def _is_within_limits(self, item: pytest.Item) -> bool:
        limits = self._request
        return bool(
            self._reported_seconds.get(_function_of(item), 0) < limits["function"]
            and self._seconds_by_file[_file_of(item)] < limits["file"]
            and sum(self._seconds_by_file.values()) < limits["all"]
        )

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        """Report no failure, since only times matter here."""

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        """Report no failure, since only times matter here."""

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self) -> None:
        """Send the times, and end the process."""
        for name, seconds in self._reported_seconds.items():
            self._channel.send("timed", id=name, ns=seconds * _NS_PER_SECOND)
        os._exit(0)


def main() -> None:
    pytest_worker.main(TimingPlugin)
