"""Runs the asv benchmarks once, and then any pytest tests, and records their calls into the scope.

The scope is the code that experiments may edit. The calls are saved on a tape, so that upnotch can replay them later
and compare a candidate's results. This runs in the project's interpreter, and takes the same request as
`pytest_recorder`: the ids of the "benchmarks", the "files" of benchmarks and tests, and the file to save to, "out".
"""

from __future__ import annotations

import contextlib
from typing import Any

from . import asv_suite, asv_worker, forks
from .channel import Channel
from .integrity import Integrity
from .recorder import CallRecorder


def _record(channel: Channel, integrity: Integrity, request: Any) -> None:
    """Record the benchmarks, and then any tests, on one tape. Only the pytest plugin needs the first two arguments."""
    recorder = CallRecorder(request["scope"])
    # An id has the form `file::name`. `dict.fromkeys` drops repeated files and keeps the order.
    benchmark_files = list(dict.fromkeys(benchmark_id.partition("::")[0] for benchmark_id in request["benchmarks"]))
    _record_benchmarks(recorder, benchmark_files, request["benchmarks"])
    # The benchmarks are saved here, in case pytest cannot start.
    recorder.tape.save(request["out"])
    if test_files := [file for file in request["files"] if file not in benchmark_files]:
        # These modules import pytest, which the project may not have.
        from . import pytest_recorder, pytest_worker

        for_tests = {**request, "files": test_files, "args": []}
        pytest_worker.run(for_tests, pytest_recorder.RecordingPlugin(channel, for_tests, integrity, recorder))


def _record_benchmarks(recorder: CallRecorder, files: list[str], benchmark_ids: list[str]) -> None:
    """Run each benchmark in `benchmark_ids` once. A benchmark that fails is skipped without an error.

    The recorder notes every call into the scope. It marks those inside `recorder.timing` as the ones that the benchmark
    times, and the others as set-up.
    """
    benchmarks = {}
    for file in files:
        with contextlib.suppress(Exception):
            benchmarks.update(asv_suite.discover(file))
    for benchmark_id in benchmark_ids:
        recorder.begin_test(is_benchmark=True)
        with contextlib.suppress(Exception):
            benchmark = benchmarks[benchmark_id]
            benchmark.set_up()
            with recorder.timing(benchmark_id):
                benchmark.function(*benchmark.args)
            benchmark.tear_down()


def main() -> None:
    """Connect to upnotch, and make a recording in a fresh fork for each request that it sends."""
    channel, integrity = asv_worker.prepare()
    forks.serve(channel, lambda request: _record(channel, integrity, request))
