"""Measures JavaScript's benchmarks: those of vitest, and scripts that use a library such as benchmark.js.

A *side* is one checkout: the candidate change, or the parent that it has to beat. `survey` finds and times the
benchmarks once, on the unchanged code (the *baseline*). `sampler` takes *pairs*, each one measurement of both sides.

A *host* loads the benchmark files as the project does, and stops at each benchmark. In a *race*, both hosts time a
benchmark in short slices that alternate (in *lockstep*), so that load hits both alike.
"""

import contextlib
import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from upnotch.core.config import PEAK_MEMORY
from upnotch.core.errors import ReasonError, UsageError
from upnotch.core.text import quote, some
from upnotch.execution.side import Side
from upnotch.languages.benchmark_ids import file_of, name_in_file
from upnotch.languages.javascript import remedies
from upnotch.languages.javascript.host import Host
from upnotch.languages.javascript.node import DOES_NOT_COMPILE
from upnotch.languages.javascript.visits import Visits, visit_benchmarks
from upnotch.languages.kind import Measuring
from upnotch.measure import lockstep, races, runner, sampled
from upnotch.measure.races import LockstepRaces
from upnotch.measure.selection import by_name, is_left_out, jitter, matching
from upnotch.measure.worker import Message
from upnotch.verdict.facts import Survey, error_texts
from upnotch.verdict.series import Pair, TakePair

# V8 needs a warm-up to optimise a benchmark. The benchmarks of a pair divide this time among them: where there are
# many, they share most of their code, and so each needs less.
_WARM_UP_NS_PER_PAIR = 5e8
# Each benchmark's part of that time stays between these two bounds.
_SHORTEST_WARM_UP_NS = 3e7
_LONGEST_WARM_UP_NS = 1e8
_LONGEST_PROFILE_SECONDS = 0.5
_NO_BENCHMARKS = {
    "vitest": "No vitest benchmarks were found: `vitest bench` runs none. Check `measure.args` in upnotch.toml.",
    "node": (
        "No benchmarks were found: the scripts end without running any of benchmark.js, tinybench, mitata, "
        "cronometro or fastbench in their own process. Check `measure.args` in upnotch.toml, or time them as a whole "
        "with `upnotch init --time CMD`."
    ),
}


class _BaselineTiming(NamedTuple):
    """What the survey has seen of one benchmark."""

    call_ns: float
    # These are the project's files in which it runs a function.
    reached_files: list[str]
    peak_mem_mb: float


def survey(side: Side) -> Survey:
    """Find and time the benchmarks at the baseline. Those that fail are left out."""
    patterns = side.config.measure.benchmarks
    all_ids: list[str] = []
    timings: dict[str, _BaselineTiming] = {}

    def is_id_wanted(benchmark_id: str) -> bool:
        all_ids.append(benchmark_id)
        return bool(matching({name_in_file(benchmark_id): benchmark_id}, patterns))

    def time_benchmark(host: Host, benchmark_id: str) -> None:
        timings[benchmark_id] = _time_at_baseline(host)

    # `file::` is an id with no name, so this skips the files of which `measure.benchmarks` can choose nothing.
    visits = visit_benchmarks(side, lambda file: not is_left_out(f"{file}::", patterns), is_id_wanted, time_benchmark)
    ids = by_name([benchmark_id for benchmark_id in timings if benchmark_id not in visits.problems])
    if not ids:
        if visits.problems:
            raise side.failure("measurement_failed", next(iter(visits.problems.values())))
        # This raises if there are benchmarks, and the config's patterns match none of them.
        runner.chosen(side, by_name(all_ids))
        raise UsageError(_NO_BENCHMARKS[side.config.measure.kind])
    # Later time limits for measuring follow from the times that are noted, so they have to cover the slowest load.
    side.transcript.took("measure", max(visits.start_seconds, *visits.load_seconds_by_file.values()))
    return _as_survey(side, ids, timings, visits)


def _time_at_baseline(host: Host) -> _BaselineTiming:
    """Warm up and time the benchmark at which the host has stopped, and ask which files it reaches."""
    started = time.monotonic()
    host.start_warm_up(_SHORTEST_WARM_UP_NS)
    peak_mem_mb = host.expect("warmed").peak_mem_mb
    call_ns = lockstep.time_alone(host)
    host.side.transcript.took("measure", time.monotonic() - started)
    host.send(do="reach")
    return _BaselineTiming(call_ns, host.expect("reached").files, peak_mem_mb)


def _as_survey(side: Side, ids: dict[str, str], timings: Mapping[str, _BaselineTiming], visits: Visits) -> Survey:
    """Return the survey of the benchmarks that work. `ids` is by name, and `timings` is by id."""
    counts_by_file = Counter(map(file_of, ids.values()))
    # `paths` tells which files are frozen. It is given the benchmark files, which are frozen too.
    paths = side.context.paths(counts_by_file)
    is_script = side.config.measure.kind != "vitest"
    seconds = {}
    # These benchmarks run only frozen files, which no experiment may change.
    foreign = []
    for name, benchmark_id in ids.items():
        file = file_of(benchmark_id)
        timing = timings[benchmark_id]
        load_seconds = visits.load_seconds_by_file[file] / counts_by_file[file]
        pair_seconds = load_seconds + lockstep.race_seconds(timing.call_ns) + _SHORTEST_WARM_UP_NS / 1e9
        # A survey gives the cost of one side, which is half of a pair's.
        seconds[name] = pair_seconds / 2
        # A script may hand a rival's function straight to its runner, and then no file of the project is reached.
        if (is_script or file in timing.reached_files) and all(map(paths.frozen, timing.reached_files)):
            foreign.append(name)
    if is_script and len(foreign) == len(ids) and not visits.problems:
        remedies.require_own_code(side, counts_by_file)
    warnings = []
    if visits.problems:
        first_problem = next(iter(visits.problems.values()))
        warnings.append(f"Left out, as they fail at the baseline: {some(visits.problems)}. {first_problem}")
    peak_mem_mb = max(timing.peak_mem_mb for timing in timings.values())
    return Survey(
        unit="ns",
        values={name: timings[benchmark_id].call_ns for name, benchmark_id in ids.items()},
        ids=ids,
        # As in `seconds`, one side is charged half: here, of the time that the host takes to start.
        starting=visits.start_seconds / 2,
        metrics={PEAK_MEMORY: peak_mem_mb} if PEAK_MEMORY in side.config.guards else {},
        seconds=seconds,
        foreign=foreign,
        left_out=list(visits.problems),
        warnings=warnings,
        errors=error_texts(visits.problems.values()),
    )


@contextlib.contextmanager
def sampler(parent: Side, candidate: Side) -> Iterator[TakePair]:
    """Yield the function that takes one pair. One host on each side serves all pairs, except on a GPU."""
    if parent.context.gpu_use.is_measured:
        yield races.pairs_apart(parent, candidate, _time_side)
        return
    with Host(parent) as parent_host, Host(candidate) as candidate_host:
        parent_host.expect("ready")
        candidate_host.expect("ready")
        yield _LockstepSampler(parent_host, candidate_host)


def _time_side(side: Side, names: Sequence[str], seed: int) -> races.TimedSide:
    """Time the benchmarks on one side, in a host that ends with them and so frees the GPU."""
    timers = {}
    peak_mem_mb = 0.0
    side.checkout.sweep()
    with Host(side) as host:
        host.expect("ready")
        for name in _stop_at_each([host], names, seed):
            host.start_warm_up(_warm_up_ns(len(names), seed), side.facts.survey.values[name])
            peak_mem_mb = max(peak_mem_mb, host.expect("warmed").peak_mem_mb)
            timers[name] = races.time_apart(host, len(names))
    return races.TimedSide(timers, peak_mem_mb)


def _warm_up_ns(benchmarks: int, seed: int) -> float:
    """Return how long each of so many benchmarks is warmed up in a pair."""
    usual_ns = min(_LONGEST_WARM_UP_NS, max(_SHORTEST_WARM_UP_NS, _WARM_UP_NS_PER_PAIR / benchmarks))
    # The warm-up varies by up to a fifth, so that no step of the optimiser falls in the same place in every pair.
    return usual_ns * jitter(seed)


class _LockstepSampler:
    """Takes a pair: both sides go through the benchmark files together, and race at each wanted benchmark."""

    def __init__(self, parent_host: Host, candidate_host: Host) -> None:
        self._hosts = [parent_host, candidate_host]
        self._survey = parent_host.side.facts.survey
        self._races = LockstepRaces()

    def __call__(self, names: Sequence[str], seed: int) -> Pair:
        warm_up_ns = _warm_up_ns(len(names), seed)
        # By benchmark, these have both sides' nanoseconds per call: in the typical slice, and as the mean with any
        # stalls.
        typical = {}
        means = {}
        parent_peak_mb = candidate_peak_mb = 0.0
        for host in self._hosts:
            # This removes the files that the last pair has left in the checkout.
            host.side.checkout.sweep()
        for name in _stop_at_each(self._hosts, names, seed):
            for host in self._hosts:
                host.start_warm_up(warm_up_ns, self._survey.values[name])
            parent_warmed, candidate_warmed = [host.expect("warmed") for host in self._hosts]
            parent_peak_mb = max(parent_peak_mb, parent_warmed.peak_mem_mb)
            candidate_peak_mb = max(candidate_peak_mb, candidate_warmed.peak_mem_mb)
            # The race gets its part of the pair's time, and then tells both hosts to go on.
            typical[name], means[name] = self._races.run(self._hosts, name, len(names), seed)
        # The only further metric that the survey can have is the peak memory.
        return Pair(typical, means, dict.fromkeys(self._survey.metrics, (parent_peak_mb, candidate_peak_mb)))


def _stop_at_each(hosts: Sequence[Host], names: Sequence[str], seed: int) -> Iterator[str]:
    """Yield the name of each of these benchmarks, once the hosts have stopped at it."""
    # For each file, this has upnotch's names of the benchmarks by their runner's.
    wanted_by_file: dict[str, dict[str, str]] = {}
    for name, benchmark_id in hosts[0].side.facts.survey.ids.items():
        if name in names:
            wanted_by_file.setdefault(file_of(benchmark_id), {})[name_in_file(benchmark_id)] = name
    for file, remaining in wanted_by_file.items():
        for host in hosts:
            host.open(file, seed)
        while remaining:
            yield remaining.pop(_advance_to_one_of(hosts, remaining))
        for host in hosts:
            # With nothing wanted, the host runs to the end of the file.
            _advance(host, {})


def _advance_to_one_of(hosts: Sequence[Host], remaining: Mapping[str, str]) -> str:
    """Bring the hosts to the next benchmark whose name in its file is a key of `remaining`, and return that key."""
    first, *others = hosts
    at_first = _advance(first, remaining)
    if at_first.event == "done":
        raise _missing_error(first, list(remaining.values()), at_first)
    for host in others:
        at_other = _advance(host, remaining)
        if at_other.event == "done" or at_other.id != at_first.id:
            raise _missing_error(host, [remaining[at_first.id]], at_other)
    return at_first.id


def _advance(host: Host, wanted: Mapping[str, str]) -> Message:
    """Bring a host to a benchmark whose name is a key of `wanted` (`at`), or to the end of its file (`done`)."""
    message = host.advance_to(lambda name: name in wanted)
    if message.event not in ("at", "done"):
        raise host.unexpected(message)
    return message


def _missing_error(host: Host, names: Sequence[str], message: Message) -> ReasonError:
    """Return the error for benchmarks that a host did not come to. `message` is what it sent instead."""
    reason = "typecheck_failed" if DOES_NOT_COMPILE.search(message.text) else "measurement_failed"
    problem = f"No result for {some(names)}: it is gone, renamed or skipped, or {host.file} fails."
    return host.side.failure(reason, problem + quote(message.text))


def profile(side: Side, pattern: str | None) -> sampled.Profiled:
    """Run the benchmarks that match `pattern`, or else those of `measure.focus`, under V8's profilers."""
    # The stored survey is empty until the unchanged code has been measured, and then a survey is made here.
    known = side.facts.survey if side.facts.survey.ids else survey(side)
    name_by_id = {known.ids[name]: name for name in sampled.pick(side, known.ids, pattern)}
    files = set(map(file_of, name_by_id))
    seconds_each = min(_LONGEST_PROFILE_SECONDS, sampled.seconds_each(len(name_by_id)))
    profiles = []

    def profile_benchmark(host: Host, benchmark_id: str) -> None:
        name = name_by_id[benchmark_id]
        host.start_warm_up(_LONGEST_WARM_UP_NS, known.values[name])
        host.expect("warmed")
        host.send(do="profile", calls=max(1, round(seconds_each * 1e9 / known.values[name])))
        report = host.expect("profiled")
        functions = {(path, line): (function, first_line) for path, line, function, first_line in report.functions}
        profiles.append(
            sampled.Sampled(name, report.stacks, report.ns, report.allocated, file=host.file, functions=functions)
        )

    visits = visit_benchmarks(side, lambda file: file in files, lambda each: each in name_by_id, profile_benchmark)
    return profiles, [f"Left out: {problem}" for problem in visits.problems.values()]


MEASURING = Measuring(survey, sampler, profile)
