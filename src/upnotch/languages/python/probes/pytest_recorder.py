"""Runs the pytest benchmarks once, and then the tests, and records their calls into the scope.

The scope is the code that experiments may edit. The calls are saved on a tape, so that upnotch can replay them later
and compare a candidate's results. This runs in the project's interpreter.

The request names the files of the "scope", the ids of the "benchmarks" and the "tests", and the file to save to under
"out". The tests get "seconds" in all, and each of them "limit" seconds.
"""

from __future__ import annotations

import contextlib
import os
import random
from collections import Counter
from collections.abc import Iterator
from typing import Any

import pytest

from . import pytest_worker, slices
from .channel import Channel
from .integrity import Integrity
from .recorder import CallRecorder

_MOST_ERROR_CHARACTERS = 4000


class RecordingPlugin(pytest_worker.BenchmarkPlugin):
    """The pytest plugin that records, saves the tape, and then ends the process.

    Its base class supplies the `benchmark` fixture, which calls `timing` and `measure`. It also passes `options` to
    pytest, and interrupts a test after `_limit` seconds unless that is 0. Only the base class uses `channel`, the
    connection to upnotch, and `integrity`, which detects patches.
    """

    def __init__(
        self, channel: Channel, request: Any, integrity: Integrity, recorder: CallRecorder | None = None
    ) -> None:
        """A `recorder` that is given may hold calls already."""
        super().__init__(channel, request, integrity)
        self._recorder = recorder or CallRecorder(request["scope"])
        if request["tests"] is None:
            # Any tests will do. With no options of upnotch's, the project's own `-m` and `-k` still leave tests out.
            self.options = ()
        # The deadline goes by `os.times`, which libraries that freeze the clock leave alone. The first test sets it.
        self._deadline: float | None = None

    def timing(self, item: pytest.Item) -> contextlib.AbstractContextManager[None]:
        """Return the context in which a benchmark's calls count as timed."""
        is_benchmark = item.nodeid in self._request["benchmarks"]
        return self._recorder.timing(item.nodeid) if is_benchmark else contextlib.nullcontext()

    def measure(self, item: pytest.Item, work: slices.Work) -> None:
        """Call the benchmark once, in place of timing it."""
        work(1)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> Iterator[None]:
        """Keep only the benchmarks and tests that the request names, with the benchmarks first."""
        yield
        benchmark_ids = set(self._request["benchmarks"])
        benchmarks = [item for item in items if item.nodeid in benchmark_ids]
        tests = [item for item in items if item.nodeid not in benchmark_ids]
        if self._request["tests"] is not None:
            test_ids = set(self._request["tests"])
            tests = [item for item in tests if item.nodeid in test_ids]
        items[:] = benchmarks + spread_over_files(tests)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Iterator[None]:
        """Tell the recorder that a test or a benchmark begins, and hold the tests to their time limits."""
        is_benchmark = item.nodeid in self._request["benchmarks"]
        self._recorder.begin_test(is_benchmark)
        if not is_benchmark:
            self._stop_if_time_is_up()
        self._limit = 0 if is_benchmark else self._request["limit"]
        yield

    def _stop_if_time_is_up(self) -> None:
        if self._deadline is None:
            # The benchmarks are saved before the first test, in case a test ends the process.
            self._recorder.tape.save(self._request["out"])
            self._deadline = os.times().elapsed + self._request["seconds"]
        if os.times().elapsed > self._deadline:
            self.pytest_sessionfinish()

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        """Print an error of collection at once, since the process ends before pytest's own summary."""
        if report.failed:
            print(report.longreprtext[-_MOST_ERROR_CHARACTERS:], flush=True)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        """Report nothing to upnotch. A test that fails has still made its calls."""

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self) -> None:
        self._recorder.add_uncalled_resets()
        self._recorder.tape.save(self._request["out"])
        os._exit(0)


def spread_over_files(tests: list[pytest.Item]) -> list[pytest.Item]:
    """Order the tests in rounds over the files, so that when time runs out every file and class has had its share.

    Each round sets up the files' fixtures again, so the rounds grow fourfold to stay few: 3 tests, 12, 48 and so on.
    """
    tests_so_far: Counter[object] = Counter()
    file_numbers: dict[str, int] = {}
    places = {}
    for test in random.sample(tests, len(tests)):
        file = test.nodeid.partition("::")[0]
        tests_so_far[test.parent] += 1
        # This is the test's round: a file's or a class's tests 1 to 3 have one digit, 4 to 15 have two, and so on.
        digits_in_base_four = (tests_so_far[test.parent].bit_length() + 1) // 2
        places[test] = (digits_in_base_four, file_numbers.setdefault(file, len(file_numbers)), test.nodeid)
    return sorted(tests, key=lambda test: places[test])


def main() -> None:
    pytest_worker.main(RecordingPlugin)
