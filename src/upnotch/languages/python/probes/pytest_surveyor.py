"""Runs each test twice, to see whether it, or one of its web requests, could be timed where it is.

This serves `init --from-tests`. The request names the files of the "scope", which is the code that experiments may
edit. The tests get "seconds" of CPU time in all, and each of them "limit" seconds. For each test that passes both
times, a line of JSON goes to the file "out". `from_tests/in_tests.py` describes its fields.
"""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from resource import RUSAGE_SELF, getrusage
from time import process_time
from typing import Any, Callable

import pytest

from . import django_tests, in_tests, pytest_recorder, pytest_worker, web_clients
from .channel import Channel
from .clocks import perf_counter
from .integrity import Integrity
from .observed_calls import ProjectModules
from .pytest_fixture import is_benchmark
from .scope_tracer import ScopeTracer

# On a busy machine, the survey ends once this many times its CPU time has passed on the wall clock.
_WALL_TIME_FACTOR = 3


class SurveyPlugin(pytest_worker.BenchmarkPlugin):
    """Its base class sets pytest up as for a benchmark, and interrupts a test after `_limit` seconds."""

    # pytest gets no further options, so the project's own `-m` and `-k` still leave tests out.
    options = ()

    def __init__(self, channel: Channel, request: Any, integrity: Integrity) -> None:
        super().__init__(channel, request, integrity)
        self._limit = request["limit"]
        self._tracer = ScopeTracer(request["scope"])

    @pytest.hookimpl(trylast=True)
    def pytest_sessionstart(self, session: pytest.Session) -> None:
        django_tests.set_up(session.config, self._request["files"])

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> Iterator[None]:
        yield
        tests: list[pytest.Item] = [item for item in items if isinstance(item, pytest.Function)]
        items[:] = pytest_recorder.spread_over_files([test for test in tests if not is_benchmark(test)])

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        cpu_deadline = process_time() + self._request["seconds"]
        deadline = os.times().elapsed + _WALL_TIME_FACTOR * self._request["seconds"]
        for item, successor in zip(session.items, [*session.items[1:], None]):
            if process_time() > cpu_deadline or os.times().elapsed > deadline:
                break
            try:
                findings = self._survey(item)
            except in_tests.TestFailedError as error:
                print(error.args[0].longreprtext, flush=True)
            else:
                with open(self._request["out"], "a") as out:
                    print(json.dumps(findings), file=out)
            in_tests.tear_down(item, successor)
        return True

    def _survey(self, item: pytest.Item) -> dict[str, Any]:
        """Run the test once to fill any caches, and describe a second run."""
        findings: dict[str, Any] = {"test": item.nodeid, "requests": []}

        def observe(body: Callable[[], None]) -> None:
            with web_clients.intercepted(lambda request: self._observe_request(request, findings["requests"])):
                started, cpu_before, pauses_before = perf_counter(), process_time(), _pauses()
                with self._tracer.tracing():
                    body()
                findings.update(seconds=perf_counter() - started, cpu_seconds=process_time() - cpu_before)
                findings["pauses"] = _pauses() - pauses_before
            findings.update(scope_seconds=self._tracer.seconds, entered=sorted(self._tracer.entered))

        in_tests.run_afresh(item, lambda body: body())
        global_state = ProjectModules().snapshot()
        started = perf_counter()
        in_tests.run_afresh(item, observe)
        return {**findings, "whole_seconds": perf_counter() - started, "grows": sum(global_state.changes()) > 0}

    def _observe_request(self, request: web_clients.Request, findings: list[Any]) -> Any:
        tracer = self._tracer
        entered_before, tracer.entered = tracer.entered, set()
        started, cpu_before, scope_before = perf_counter(), process_time(), tracer.seconds
        pauses_before = _pauses()

        def note(response: Any) -> Any:
            finding = {"number": request.number, "verb": request.verb, "url": request.url}
            finding.update(seconds=perf_counter() - started, cpu_seconds=process_time() - cpu_before)
            finding.update(scope_seconds=tracer.seconds - scope_before, pauses=_pauses() - pauses_before)
            status = getattr(response, "status_code", 0)
            findings.append({**finding, "status": status, "entered": sorted(tracer.entered)})
            tracer.entered |= entered_before
            return response

        return web_clients.then(request.send(), note)

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        """Report nothing to upnotch. The recording has shown any such error already."""

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self) -> None:
        os._exit(0)


def _pauses() -> int:
    """Return how often the process has given up the CPU to wait. To be pushed off it on a busy machine is no pause."""
    return getrusage(RUSAGE_SELF).ru_nvcsw


def main() -> None:
    pytest_worker.main(SurveyPlugin)
