"""Times the tests, file by file in the order given. It gives up on a function or a file once that has proved slow."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import pytest

from . import pytest_worker, slices
from .channel import Channel
from .integrity import Integrity


def _now() -> float:
    # Libraries that freeze the clock leave this one alone.
    return os.times().elapsed


class Session(pytest_worker.BenchmarkPlugin):
    # The project's own `-m` says which tests its gate runs.
    options = ()

    def __init__(self, channel: Channel, request: Any, integrity: Integrity) -> None:
        super().__init__(channel, request, integrity)
        self._limit = 2 * request["function"]
        # By function, and by file for its collection.
        self._seconds: defaultdict[str, float] = defaultdict(float)
        self._files: defaultdict[str, float] = defaultdict(float)

    def measure(self, item: pytest.Item, work: slices.Work) -> None:
        work(1)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Iterator[None]:
        started = _now()
        yield
        self._seconds[_file(collector)] += _now() - started

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> Iterator[None]:
        yield
        ranks = {file: rank for rank, file in enumerate(self._request["files"])}
        items.sort(key=lambda item: ranks.get(_file(item), len(ranks)))
        self._channel.send("collected", ids=list(dict.fromkeys(map(_function, items))))

    def _is_wanted(self, item: pytest.Item) -> bool:
        limits = self._request
        is_quick = self._seconds.get(_function(item), 0) < limits["function"]
        return bool(
            is_quick and self._files[_file(item)] < limits["file"] and sum(self._files.values()) < limits["all"]
        )

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        # pytest has to know each test's successor, to tear down the right fixtures.
        wanted = filter(self._is_wanted, session.items)
        item = next(wanted, None)
        while item:
            following, started = next(wanted, None), _now()
            item.ihook.pytest_runtest_protocol(item=item, nextitem=following)
            self._seconds[_function(item)] += _now() - started
            self._files[_file(item)] += min(_now() - started, self._request["function"])
            item = following
        return True

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        pass

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        pass

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self) -> None:
        for name, seconds in self._seconds.items():
            self._channel.send("timed", id=name, ns=seconds * 1e9)
        os._exit(0)


def _file(node: Any) -> str:
    return str(node.nodeid.partition("::")[0])


def _function(item: pytest.Item) -> str:
    return item.nodeid.partition("[")[0]


def main() -> None:
    pytest_worker.main(Session)
