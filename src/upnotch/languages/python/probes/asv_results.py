"""Runs asv benchmarks, untimed, and saves what they return.

This runs in the project's interpreter, and takes the same request as `pytest_results`.
"""

from __future__ import annotations

import traceback
from typing import Any

from . import asv_suite, asv_worker, benchmark_results, forks


def _run(request: Any) -> None:
    benchmarks = {}
    for file in request["files"]:
        benchmarks.update(asv_suite.discover(file))
    for benchmark_id in request["benchmarks"]:
        try:
            outcomes = [_call(benchmarks[benchmark_id]) for _ in range(benchmark_results.CALLS)]
        except Exception:
            traceback.print_exc()
        else:
            benchmark_results.save(request["out"], benchmark_id, outcomes)


def _call(benchmark: asv_suite.Benchmark) -> Any:
    benchmark.set_up()
    outcome = benchmark_results.outcome_of(benchmark.function(*benchmark.args))
    benchmark.tear_down()
    return outcome


def main() -> None:
    channel, _integrity = asv_worker.prepare()
    forks.serve(channel, _run)
