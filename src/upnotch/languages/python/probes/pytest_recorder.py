"""Runs the benchmarks once, and then the tests, with their calls into the scope recorded."""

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
from .recorder import Recorder


def _spread(items: list[pytest.Item]) -> list[pytest.Item]:
    """So that when time runs out, every file has had its share. In few rounds, as each sets up its fixtures again."""
    taken: Counter[str] = Counter()
    files: dict[str, int] = {}
    places = {}
    for item in random.sample(items, len(items)):
        file = item.nodeid.partition("::")[0]
        taken[file] += 1
        places[item] = (taken[file].bit_length() + 1) // 2, files.setdefault(file, len(files))
    return sorted(items, key=places.__getitem__)


class Session(pytest_worker.BenchmarkPlugin):
    def __init__(self, channel: Channel, request: Any, integrity: Integrity, recorder: Recorder | None = None) -> None:
        super().__init__(channel, request, integrity)
        self._recorder = recorder or Recorder(request["scope"])
        if request["tests"] is None:  # any tests, but not those that the project leaves out
            self.options = ()
        # By `os.times`, which libraries that freeze the clock leave alone.
        self._deadline: float | None = None

    def timing(self, item: pytest.Item) -> contextlib.AbstractContextManager[None]:
        wanted = item.nodeid in self._request["benchmarks"]
        return self._recorder.timing(item.nodeid) if wanted else contextlib.nullcontext()

    def measure(self, item: pytest.Item, work: slices.Work) -> None:
        work(1)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> Iterator[None]:
        yield
        benchmarks, named = set(self._request["benchmarks"]), self._request["tests"]
        tests = {item.nodeid for item in items} if named is None else set(named)
        chosen = [item for item in items if item.nodeid in tests and item.nodeid not in benchmarks]
        items[:] = [item for item in items if item.nodeid in benchmarks] + _spread(chosen)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Iterator[None]:
        is_benchmark = item.nodeid in self._request["benchmarks"]
        self._recorder.begin_test(is_benchmark)
        if not is_benchmark:
            if not self._deadline:  # in case a test ends the process
                self._recorder.tape.save(self._request["out"])
            self._deadline = self._deadline or os.times().elapsed + self._request["seconds"]
            if os.times().elapsed > self._deadline:
                self.pytest_sessionfinish()
        self._limit = 0 if is_benchmark else self._request["limit"]
        yield

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:  # the process ends before pytest's own summary
            print(report.longreprtext[-4000:], flush=True)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        pass

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self) -> None:
        self._recorder.tape.save(self._request["out"])
        os._exit(0)


def main() -> None:
    pytest_worker.main(Session)
