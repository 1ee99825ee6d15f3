"""Runs the asv benchmarks once, and then any pytest tests, with their calls into the scope recorded."""

from __future__ import annotations

import contextlib
from typing import Any

from . import asv_suite, asv_worker, forks
from .channel import Channel
from .integrity import Integrity
from .recorder import Recorder


def _record(channel: Channel, integrity: Integrity, request: Any) -> None:
    recorder, found = Recorder(request["scope"]), {}
    files = dict.fromkeys(test.partition("::")[0] for test in request["benchmarks"])
    for file in files:
        with contextlib.suppress(Exception):
            found.update(asv_suite.discover(file))
    for test in request["benchmarks"]:
        recorder.begin_test(is_benchmark=True)
        with contextlib.suppress(Exception):
            benchmark = found[test]
            benchmark.set_up()
            with recorder.timing(test):
                benchmark.function(*benchmark.args)
            benchmark.tear_down()
    # Now, in case pytest cannot start.
    recorder.tape.save(request["out"])
    if tests := [file for file in request["files"] if file not in files]:
        from . import pytest_recorder, pytest_worker

        request = {**request, "files": tests, "args": []}
        pytest_worker.run(request, pytest_recorder.Session(channel, request, integrity, recorder))


def main() -> None:
    channel, integrity = asv_worker.prepare()
    forks.serve(channel, lambda request: _record(channel, integrity, request))
