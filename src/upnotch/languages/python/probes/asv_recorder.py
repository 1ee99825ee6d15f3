"""The probe that runs the asv benchmarks once, and then any pytest tests, with their calls into the scope recorded.

It takes the same request as `pytest_recorder`.
"""

from __future__ import annotations

import contextlib
from typing import Any

from . import asv_suite, asv_worker, forks
from .channel import Channel
from .integrity import Integrity
from .recorder import CallRecorder


def _record(channel: Channel, integrity: Integrity, request: Any) -> None:
    recorder = CallRecorder(request["scope"])
    benchmark_files = list(dict.fromkeys(benchmark_id.partition("::")[0] for benchmark_id in request["benchmarks"]))
    _record_benchmarks(recorder, benchmark_files, request["benchmarks"])
    # The benchmarks are saved here, in case pytest cannot start.
    recorder.tape.save(request["out"])
    if test_files := [file for file in request["files"] if file not in benchmark_files]:
        # These import pytest, which the project may not have.
        from . import pytest_recorder, pytest_worker

        for_tests = {**request, "files": test_files, "args": []}
        pytest_worker.run(for_tests, pytest_recorder.RecordingPlugin(channel, for_tests, integrity, recorder))


def _record_benchmarks(recorder: CallRecorder, files: list[str], benchmark_ids: list[str]) -> None:
    """Run each of these benchmarks once. One that fails is left off the tape."""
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
    channel, integrity = asv_worker.prepare()
    forks.serve(channel, lambda request: _record(channel, integrity, request))
