"""Times the tests one by one, the files that upnotch cares most for first, until the time is up."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import Any

import pytest

from . import pytest_worker, slices
from .channel import Channel
from .integrity import Integrity


class Session(pytest_worker.Session):
    def __init__(self, channel: Channel, request: Any, integrity: Integrity) -> None:
        super().__init__(channel, request, integrity)
        self._spent: dict[str, float] = {}

    def measure(self, item: pytest.Item, work: slices.Work) -> None:
        work(1)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> Iterator[None]:
        yield
        ranks = {file: rank for rank, file in enumerate(self._request["files"])}
        items.sort(key=lambda item: ranks.get(_file(item), len(ranks)))
        self._channel.send("collected", ids=[item.nodeid for item in items])

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Iterator[None]:
        if sum(self._spent.values()) > self._request["seconds"]:
            self.pytest_sessionfinish()
        # By `os.times`, which libraries that freeze the clock leave alone.
        started = os.times().elapsed
        with slices.limited(self._request["limit"]):
            yield
        seconds = os.times().elapsed - started
        self._spent[_file(item)] = self._spent.get(_file(item), 0) + seconds
        self._channel.send("timed", id=item.nodeid, ns=seconds * 1e9)

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        pass

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        pass

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self) -> None:
        os._exit(0)


def _file(item: pytest.Item) -> str:
    return item.nodeid.partition("::")[0]


def main() -> None:
    pytest_worker.main(Session)
