"""Runs asv benchmarks as they are written, in the timed slices that upnotch asks for.

This runs in the project's interpreter. A slice is a given number of calls of one benchmark. upnotch has two checkouts
take turns at slices, so that the machine's load hits both alike. `slices.serve` obeys its commands.
"""

from __future__ import annotations

import os
import sys
import traceback
import warnings
from typing import Any

from . import asv_suite, forks, slices
from .channel import MOST_ERROR_CHARACTERS, Channel
from .integrity import Integrity


class _TimedCalls:
    """Times calls of one benchmark, and sets it up again, off the clock, after every `benchmark.number` calls.

    A `number` of 0 means that one set-up is good for any number of calls.
    """

    def __init__(self, benchmark: asv_suite.Benchmark) -> None:
        self._benchmark = benchmark
        # This function takes a number of calls, makes them in a tight loop, and returns their nanoseconds.
        self._time_calls = slices.looped(benchmark.function, benchmark.args, {})
        self._calls_since_set_up = 0

    def __call__(self, calls: int) -> int:
        """Call the benchmark `calls` times, and return the nanoseconds that the calls took."""
        benchmark = self._benchmark
        ns = 0
        calls_left = calls
        while calls_left:
            if benchmark.number > 0 and self._calls_since_set_up >= benchmark.number:
                benchmark.tear_down()
                benchmark.set_up()
                self._calls_since_set_up = 0
            batch = min(calls_left, benchmark.number - self._calls_since_set_up) if benchmark.number else calls_left
            ns += self._time_calls(batch)
            calls_left -= batch
            self._calls_since_set_up += batch
        return ns


def _report_error(channel: Channel, test: str, error: BaseException) -> None:
    """Tell upnotch that a benchmark or a file has failed or is skipped, with the project's part of the traceback."""
    checkout = os.getcwd()
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename.startswith(checkout)]
    text = "".join([*traceback.format_list(frames), *traceback.format_exception_only(type(error), error)])
    # NotImplementedError is asv's way to skip.
    event = "skipped" if isinstance(error, NotImplementedError) else "failed"
    channel.send(event, id=test, text=text.replace(checkout + os.sep, "")[-MOST_ERROR_CHARACTERS:])


def _run_benchmarks(channel: Channel, integrity: Integrity, request: Any) -> None:
    """Collect the benchmarks in the request's files. Set up each that upnotch chooses, and obey its commands there."""
    benchmarks = {}
    for file in request["files"]:
        try:
            benchmarks.update(asv_suite.discover(file))
        except Exception as error:
            _report_error(channel, file, error)
    channel.send("collected", ids=list(benchmarks))
    choice = channel.receive()
    for test in choice["ids"]:
        # The benchmark is popped, so that the objects which its set-up makes can be freed after it has run.
        benchmark = benchmarks.pop(test)
        try:
            # This raises `TooSlow` after "limit" seconds. A limit of 0 means none.
            with slices.limited(choice["limit"]):
                benchmark.set_up()
                slices.serve(channel, test, slices.without_collector(_TimedCalls(benchmark)))
            benchmark.tear_down()
        except (Exception, slices.TooSlow) as error:
            _report_error(channel, test, error)
    # "watch" names the checkout and the user's working tree, so `files` shows which of them the code came from. `ids`
    # names whatever the project has patched, such as the clock, with which it could fake a gain.
    channel.send("done", files=forks.loaded_from(request["watch"]), ids=integrity.patched())


def prepare() -> tuple[Channel, Integrity]:
    """Make this process ready to import a suite. Return the channel to upnotch, and a snapshot to detect patches."""
    sys.path.insert(0, os.getcwd())
    warnings.simplefilter("ignore")
    return Channel(), Integrity()


def main() -> None:
    """Connect to upnotch, and run benchmarks in a fresh fork for each request that it sends."""
    channel, integrity = prepare()
    forks.serve(channel, lambda request: _run_benchmarks(channel, integrity, request))
