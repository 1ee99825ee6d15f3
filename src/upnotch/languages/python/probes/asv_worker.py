"""Runs asv benchmarks as they are, in slices that upnotch asks for."""

from __future__ import annotations

import os
import sys
import traceback
import warnings
from typing import Any

from . import asv_suite, forks, slices
from .channel import Channel
from .integrity import Integrity


class _Work:
    """Times calls of one benchmark, and sets it up again after `number` of them."""

    def __init__(self, benchmark: asv_suite.Benchmark) -> None:
        self._benchmark = benchmark
        self._timed = slices.looped(benchmark.function, benchmark.args, {})
        self._made = 0

    def __call__(self, calls: int) -> int:
        benchmark, ns, left = self._benchmark, 0, calls
        while left:
            if 0 < benchmark.number <= self._made:
                benchmark.tear_down()
                benchmark.set_up()
                self._made = 0
            now = min(left, benchmark.number - self._made) if benchmark.number else left
            ns += self._timed(now)
            left -= now
            self._made += now
        return ns


def _report(channel: Channel, test: str, error: BaseException) -> None:
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename.startswith(os.getcwd())]
    text = "".join([*traceback.format_list(frames), *traceback.format_exception_only(type(error), error)])
    event = "skipped" if isinstance(error, NotImplementedError) else "failed"
    channel.send(event, id=test, text=text.replace(os.getcwd() + os.sep, "")[-4000:])


def _work(channel: Channel, integrity: Integrity, request: Any) -> None:
    found = {}
    for file in request["files"]:
        try:
            found.update(asv_suite.discover(file))
        except Exception as error:
            _report(channel, file, error)
    channel.send("collected", ids=list(found))
    chosen = channel.receive()
    for test in chosen["ids"]:
        benchmark = found.pop(test)  # and with it, afterwards, all that its set-up has made
        try:
            with slices.limited(chosen["limit"]):
                benchmark.set_up()
                slices.serve(channel, test, slices.without_collector(_Work(benchmark)))
            benchmark.tear_down()
        except (Exception, slices.TooSlow) as error:
            _report(channel, test, error)
    channel.send("done", files=forks.loaded_from(request["watch"]), ids=integrity.patched())


def prepare() -> tuple[Channel, Integrity]:
    sys.path.insert(0, os.getcwd())
    warnings.simplefilter("ignore")
    return Channel(), Integrity()


def main() -> None:
    channel, integrity = prepare()
    forks.serve(channel, lambda request: _work(channel, integrity, request))
