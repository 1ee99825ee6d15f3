"""Runs the benchmarks once, and then the tests, with their calls into the scope recorded."""

from __future__ import annotations

import contextlib
import os
import random
from collections.abc import Iterator
from typing import Any

import pytest

from . import pytest_worker, slices
from .channel import Channel
from .integrity import Integrity
from .recorder import Recorder


class Session(pytest_worker.Session):
    def __init__(self, channel: Channel, request: Any, integrity: Integrity, recorder: Recorder | None = None) -> None:
        super().__init__(channel, request, integrity)
        self._recorder = recorder or Recorder(request["scope"])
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
        benchmarks, tests = set(self._request["benchmarks"]), set(self._request["tests"])
        chosen = [item for item in items if item.nodeid in tests and item.nodeid not in benchmarks]
        # If time runs out, it should not be the same end of the alphabet that goes unrecorded.
        files = {item.nodeid.partition("::")[0]: random.random() for item in chosen}
        chosen.sort(key=lambda item: files[item.nodeid.partition("::")[0]])
        items[:] = [item for item in items if item.nodeid in benchmarks] + chosen

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Iterator[None]:
        is_benchmark = item.nodeid in self._request["benchmarks"]
        self._recorder.begin_test(is_benchmark)
        if not is_benchmark:
            self._deadline = self._deadline or os.times().elapsed + self._request["seconds"]
            if os.times().elapsed > self._deadline:
                self.pytest_sessionfinish()
        with slices.limited(0 if is_benchmark else self._request["seconds"] / 5):
            yield

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        pass

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        pass

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self) -> None:
        self._recorder.save(self._request["out"])
        os._exit(0)


def main() -> None:
    pytest_worker.main(Session)
