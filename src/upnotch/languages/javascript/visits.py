"""Goes through the benchmarks in one checkout (a *side*), and calls a function at each, to time or profile it.

A benchmark that fails, crashes or hangs does not stop the others. A *host* runs the files. It sends the event `at`
when it has stopped at a benchmark, and goes on when it is told `next`. A benchmark's id reads `file::name`.
"""

import time
from collections.abc import Callable, Collection, Mapping
from typing import NamedTuple

from upnotch.core.errors import ReasonError
from upnotch.core.text import quote
from upnotch.execution.side import Side
from upnotch.languages.benchmark_ids import file_of
from upnotch.languages.javascript import remedies
from upnotch.languages.javascript.host import Host
from upnotch.measure import runner
from upnotch.measure.selection import fresh_seed
from upnotch.measure.worker import BenchmarkError, Message

# Such a function is given a host that has stopped at a benchmark, and that benchmark's id.
OnBenchmark = Callable[[Host, str], None]


class Visits(NamedTuple):
    """What went wrong during the visits, and how long the host took to start and to load each file."""

    # What went wrong, by the id of a benchmark or the path of a file.
    problems: dict[str, str]
    start_seconds: float
    load_seconds_by_file: dict[str, float]


def visit_benchmarks(
    side: Side, is_file_wanted: Callable[[str], bool], is_id_wanted: Callable[[str], bool], on_benchmark: OnBenchmark
) -> Visits:
    """Call `on_benchmark` for each wanted benchmark in each wanted file."""
    return _Visitor(side, is_id_wanted, on_benchmark).visit_files(is_file_wanted, {})


def call_each_once(side: Side, ids: Collection[str], env: Mapping[str, str]) -> dict[str, str]:
    """Call each of these benchmarks once, with its hooks, under any runner. Return what went wrong, by id or by file.

    The host and each file's process get the variables of `env`, so NODE_OPTIONS can load a recorder into them. That may
    set `globalThis[Symbol.for("upnotch.benchmarkObserver")]` to an object with `begin(name)` and `end(name)`, which are
    called around each benchmark's call. It has to have written its record by then, since the process may be killed.
    """

    def call(host: Host, _benchmark_id: str) -> None:
        host.send(do="call")
        host.expect("called")

    files = set(map(file_of, ids))
    return _Visitor(side, lambda each: each in ids, call).visit_files(lambda file: file in files, env).problems


class _Visitor:
    """Remembers how far the visits have come, so that they can go on in a new host after a crash."""

    def __init__(self, side: Side, is_id_wanted: Callable[[str], bool], on_benchmark: OnBenchmark) -> None:
        self._side = side
        self._is_id_wanted = is_id_wanted
        self._on_benchmark = on_benchmark
        self._visited_ids: set[str] = set()
        # A crash is blamed on this: the latest benchmark's id, or its file's path until the first one is reached.
        self._current = ""
        self._problems: dict[str, str] = {}
        self._load_seconds_by_file: dict[str, float] = {}

    def visit_files(self, is_file_wanted: Callable[[str], bool], env: Mapping[str, str]) -> Visits:
        """Visit the wanted files, and start a new host after each crash."""
        finished: set[str] = set()
        while True:
            started = time.monotonic()
            with Host(self._side, env) as host:
                files = [file for file in host.expect("ready").files if is_file_wanted(file) and file not in finished]
                start_seconds = time.monotonic() - started
                try:
                    for file in files:
                        self._visit_file(host, file)
                        finished.add(file)
                    return Visits(self._problems, start_seconds, self._load_seconds_by_file)
                except ReasonError as error:
                    # If `_current` is a benchmark, its file is opened again, and that benchmark is skipped as visited.
                    # If it is a file, no benchmark had begun, and the file is given up as finished.
                    self._problems[self._current] = f"{self._current}: {runner.without_side(error)}"
                    finished.add(self._current)

    def _visit_file(self, host: Host, file: str) -> None:
        """Open a file, note how long it takes to load, and stop at each wanted benchmark that was not yet visited."""

        def is_due(name: str) -> bool:
            benchmark_id = f"{file}::{name}"
            return benchmark_id not in self._visited_ids and self._is_id_wanted(benchmark_id)

        self._side.transcript.step(f"the benchmarks in {file}")
        self._current = file
        started = time.monotonic()
        host.open(file, fresh_seed())
        while True:
            message = host.advance_to(is_due)
            self._load_seconds_by_file.setdefault(file, time.monotonic() - started)
            if message.event == "at":
                self._visit_benchmark(host, file, f"{file}::{message.id}")
            elif message.event == "failed":
                self._note_failure(file, message)
            else:
                break
        # The file has ended. Its error is a problem only if it kept every benchmark from being reached.
        if message.text and self._current == file:
            self._problems[file] = f"{file} fails.{quote(message.text)}"
            if self._side.config.measure.kind != "vitest":
                self._problems[file] += f"\n{remedies.for_script(self._side, file, message.text)}"

    def _visit_benchmark(self, host: Host, file: str, benchmark_id: str) -> None:
        """Call the function at one benchmark. A `BenchmarkError` holds the event that reported its failure."""
        self._visited_ids.add(benchmark_id)
        self._current = benchmark_id
        try:
            self._on_benchmark(host, benchmark_id)
            host.send(do="next")
        except BenchmarkError as error:
            self._note_failure(file, error.report)

    def _note_failure(self, file: str, report: Message) -> None:
        self._problems[f"{file}::{report.id}"] = f"{report.id} failed when measured.{quote(report.text)}"
