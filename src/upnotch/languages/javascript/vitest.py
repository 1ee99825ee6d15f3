"""vitest's benchmarks. vitest loads them as the project's config says, and a probe times them in lockstep."""

import contextlib
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence

from upnotch.core.errors import ReasonError, UsageError
from upnotch.core.text import quote, some
from upnotch.execution.side import Side
from upnotch.languages.javascript.host import Host
from upnotch.languages.javascript.node import DOES_NOT_COMPILE
from upnotch.languages.kind import Measuring
from upnotch.measure import lockstep, runner, sampled
from upnotch.measure.command import PEAK_MEMORY
from upnotch.measure.races import LockstepRaces
from upnotch.measure.selection import by_name, fresh_seed, is_left_out, matching
from upnotch.measure.worker import BenchmarkError, Message
from upnotch.verdict.facts import Survey, error_texts
from upnotch.verdict.series import Pair, TakePair

# V8 needs this long to optimise a benchmark. Many of them share most of their code, and so need less each.
_PAIR_WARM_NS, _LEAST_WARM_NS, _MOST_WARM_NS = 5e8, 3e7, 1e8
_NO_BENCHMARKS = "No vitest benchmarks were found: `vitest bench` runs none. Check `measure.args` in upnotch.toml."


def _warm(host: Host, ns: float, call_ns: float | None = None) -> None:
    """For so long, or for as many calls as took so long at the baseline."""
    host.send(do="warm", calls=round(ns / call_ns) if call_ns else 2**40, ns=3 * ns if call_ns else ns)


class _Tour:
    """Visits each benchmark on one side. One that fails, crashes or hangs does not stop the others."""

    def __init__(self, side: Side, is_wanted: Callable[[str], bool], visit: Callable[[Host, str], None]) -> None:
        self._side, self._is_wanted, self._visit = side, is_wanted, visit
        self._seen: set[str] = set()
        self._current = ""
        self.problems: dict[str, str] = {}
        # The seconds that vitest takes to start, and that each file takes to load.
        self.starting = 0.0
        self.loading: dict[str, float] = {}

    def run(self, is_file_wanted: Callable[[str], bool]) -> None:
        finished: set[str] = set()
        while True:
            started = time.monotonic()
            with Host(self._side) as host:
                files = [file for file in host.expect("ready").files if is_file_wanted(file) and file not in finished]
                self.starting = time.monotonic() - started
                try:
                    for file in files:
                        self._file(host, file)
                        finished.add(file)
                    return
                except ReasonError as error:
                    # The file is tried again without that benchmark, unless none had begun.
                    self.problems[self._current] = f"{self._current}: {runner.without_side(error)}"
                    finished.add(self._current)

    def _file(self, host: Host, file: str) -> None:
        self._side.transcript.step(f"the benchmarks in {file}")
        self._current, started = file, time.monotonic()
        host.open(file, fresh_seed())
        while True:
            message = host.reach(lambda name: (test := f"{file}::{name}") not in self._seen and self._is_wanted(test))
            self.loading.setdefault(file, time.monotonic() - started)
            if message.event != "at":
                if message.event == "failed":
                    self._failed(file, message)
                    continue
                if message.text and self._current == file:
                    self.problems[file] = f"{file} fails.{quote(message.text)}"
                return
            self._seen.add(test := f"{file}::{message.id}")
            self._current = test
            try:
                self._visit(host, test)
                host.send(do="next")
            except BenchmarkError as error:
                self._failed(file, error.report)

    def _failed(self, file: str, report: Message) -> None:
        self.problems[f"{file}::{report.id}"] = f"{report.id} failed when measured.{quote(report.text)}"


def survey(side: Side) -> Survey:
    config, patterns = side.config, side.config.measure.benchmarks
    every: list[str] = []
    values: dict[str, float] = {}
    reached: dict[str, list[str]] = {}
    peaks = [0.0]

    def is_wanted(test: str) -> bool:
        every.append(test)
        return bool(matching({test.partition("::")[2]: test}, patterns))

    def visit(host: Host, test: str) -> None:
        started = time.monotonic()
        _warm(host, _LEAST_WARM_NS)
        peaks.append(host.expect("warmed").peak_mem_mb)
        values[test] = lockstep.time_alone(host)
        side.transcript.took("measure", time.monotonic() - started)
        host.send(do="reach")
        reached[test] = host.expect("reached").files

    tour = _Tour(side, is_wanted, visit)
    tour.run(lambda file: not is_left_out(f"{file}::", patterns))
    ids = by_name([test for test in values if test not in tour.problems])
    if not ids:
        if tour.problems:
            raise side.failure("measurement_failed", next(iter(tour.problems.values())))
        runner.chosen(side, by_name(every))
        raise UsageError(_NO_BENCHMARKS)
    side.transcript.took("measure", max(tour.starting, *tour.loading.values()))
    sizes = Counter(test.partition("::")[0] for test in ids.values())
    paths = side.context.paths(sizes)
    seconds, foreign, warnings = {}, [], []
    for name, test in ids.items():
        loading = tour.loading[file := test.partition("::")[0]] / sizes[file]
        seconds[name] = (loading + lockstep.race_seconds(values[test]) + _LEAST_WARM_NS / 1e9) / 2
        if file in reached[test] and all(map(paths.frozen, reached[test])):
            foreign.append(name)
    if tour.problems:
        first = next(iter(tour.problems.values()))
        warnings.append(f"Left out, as they fail at the baseline: {some(tour.problems)}. {first}")
    return Survey(
        unit="ns",
        values={name: values[test] for name, test in ids.items()},
        ids=ids,
        starting=tour.starting / 2,
        metrics={PEAK_MEMORY: max(peaks)} if PEAK_MEMORY in config.guards else {},
        seconds=seconds,
        foreign=foreign,
        left_out=list(tour.problems),
        warnings=warnings,
        errors=error_texts(tour.problems.values()),
    )


class _Sampler:
    def __init__(self, hosts: Sequence[Host]) -> None:
        self._hosts, self._survey = hosts, hosts[0].side.facts.survey
        self._races = LockstepRaces()

    def __call__(self, names: Sequence[str], seed: int) -> Pair:
        wanted = {test: name for name, test in self._survey.ids.items() if name in names}
        # It varies, so that no step of the optimiser falls in the same place in every pair.
        warm_ns = min(_MOST_WARM_NS, max(_LEAST_WARM_NS, _PAIR_WARM_NS / len(names))) * (0.8 + seed % 1000 / 2500)
        typical, means, peaks = {}, {}, [0.0, 0.0]
        for host in self._hosts:
            host.side.checkout.sweep()
        for file in dict.fromkeys(test.partition("::")[0] for test in wanted):
            left = {test.partition("::")[2]: name for test, name in wanted.items() if test.startswith(f"{file}::")}
            for host in self._hosts:
                host.open(file, seed)
            while name := self._next(left):
                for host in self._hosts:
                    _warm(host, warm_ns, self._survey.values[name])
                warmed = [host.expect("warmed").peak_mem_mb for host in self._hosts]
                peaks = list(map(max, peaks, warmed))
                typical[name], means[name] = self._races.run(self._hosts, name, len(names), seed)
        return Pair(typical, means, dict.fromkeys(self._survey.metrics, (peaks[0], peaks[1])))

    def _next(self, left: dict[str, str]) -> str:
        """Bring both sides to the next of these benchmarks, and take it out. Empty at the end of the file."""
        first = ""
        for host in self._hosts:
            message = host.reach(left.__contains__)
            if message.event not in ("at", "done"):
                raise host.unexpected(message)
            if left and (message.event == "done" or message.id != (first := first or message.id)):
                reason = "typecheck_failed" if DOES_NOT_COMPILE.search(message.text) else "measurement_failed"
                gone = some([left[first]] if first else left.values())
                how = f"No result for {gone}: it is gone, renamed or skipped, or {host.file} fails."
                raise host.side.failure(reason, how + quote(message.text))
        return left.pop(first, "")


@contextlib.contextmanager
def sampler(parent: Side, candidate: Side) -> Iterator[TakePair]:
    with Host(parent) as old, Host(candidate) as new:
        for host in (old, new):
            host.expect("ready")
        yield _Sampler([old, new])


def profile(side: Side, pattern: str | None) -> sampled.Profiled:
    known = side.facts.survey if side.facts.survey.ids else survey(side)
    names = {known.ids[name]: name for name in sampled.pick(side, known.ids, pattern)}
    found = []

    def visit(host: Host, test: str) -> None:
        call_ns = known.values[names[test]]
        _warm(host, _MOST_WARM_NS, call_ns)
        host.expect("warmed")
        host.send(do="profile", calls=max(1, round(min(0.5, sampled.seconds_each(len(names))) * 1e9 / call_ns)))
        seen = host.expect("profiled")
        functions = {(path, line): (name, first) for path, line, name, first in seen.functions}
        found.append(sampled.Sampled(names[test], seen.stacks, seen.ns, seen.allocated, None, host.file, functions))

    tour = _Tour(side, names.__contains__, visit)
    tour.run({test.partition("::")[0] for test in names}.__contains__)
    return found, [f"Left out: {problem}" for problem in tour.problems.values()]


MEASURING = Measuring(survey, sampler, profile)
