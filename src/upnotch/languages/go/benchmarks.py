"""Measures Go's own benchmarks, for `measure.kind = "go"`.

A *side* is one checkout: the candidate change, or the parent that it has to beat. `survey` finds and times the
benchmarks once, on the unchanged code. `sampler` takes *pairs*, each one measurement of both sides. A `Batch` is a
shell command with the function that reads its times.

Each package's test program is built once, and each benchmark runs in a process of its own. A program may be built in
two *layouts*, whose code lies at different addresses, so that a lucky alignment averages out (see `programs.py`).
"""

import contextlib
import dataclasses
import functools
import math
import posixpath
import re
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from statistics import fmean
from typing import NamedTuple

from msgspec.structs import replace

from upnotch.core.errors import ReasonError
from upnotch.execution.side import Side
from upnotch.languages.benchmark_ids import file_of, name_in_file
from upnotch.languages.go import pprof, programs
from upnotch.languages.go.calls import journal
from upnotch.languages.kind import Measuring
from upnotch.measure import counted, runner, sampled
from upnotch.measure.command_run import CommandRun
from upnotch.measure.reader import UnreadableError
from upnotch.measure.runner import Batch, SoloRun
from upnotch.measure.selection import by_name, is_left_out
from upnotch.repo.git import Git
from upnotch.repo.patterns import Patterns
from upnotch.verdict.facts import Survey
from upnotch.verdict.series import Pair, TakePair

# Go does not look for packages or sources in these. `path in NEVER_BUILT` matches the path against the patterns.
NEVER_BUILT = Patterns(["vendor/", "testdata/", "_*", ".*"])
# Such as `func BenchmarkSum(b *testing.B)`.
_BENCHMARK_FUNCTION = re.compile(r"^func (Benchmark(?![a-z])\w*)\(\s*\w*\s*\*\w*\.?B\s*\)", re.MULTILINE)
# A report reads `BenchmarkSum-8 <tab> 1000<tab> 52.1 ns/op`. Its name and its result are matched apart, since what the
# benchmark prints comes between them.
_PRINTED_NAME = re.compile(r"(Benchmark\S*) *\t")
_PRINTED_RESULT = re.compile(r"(?P<calls>\d+)\t *(?P<time>[\d.]+) (?P<unit>\S+)/op.*")
_PROGRAM_PASSED = re.compile(r"PASS$", re.MULTILINE)
_ALLOCATED_BYTES = re.compile(r"(\d+) B/op")
# Go's profiler takes only 100 samples a second.
_LEAST_PROFILED_SECONDS = 0.25
# After an edit, a small package's test program is built again in about this time.
_REBUILD_SECONDS = 1.5
_NO_BENCHMARKS = "No Go benchmarks were found: no tracked `_test.go` file has a `func BenchmarkX(b *testing.B)`."


def benchmark_files(git: Git) -> dict[str, list[str]]:
    """Return the names of the benchmark functions in each tracked file that has any."""
    functions_by_file = {}
    for path in git.paths("ls-files"):
        if path.endswith("_test.go") and path not in NEVER_BUILT and (git.root / path).is_file():
            functions = _BENCHMARK_FUNCTION.findall((git.root / path).read_text(errors="replace"))
            if functions:
                functions_by_file[path] = functions
    return functions_by_file


def survey(side: Side) -> Survey:
    """Find, build and time the benchmarks at the baseline. Those that fail are left out."""
    function_ids = [f"{file}::{name}" for file, names in benchmark_files(Git(side.path)).items() for name in names]
    # This drops the functions that the setting `measure.benchmarks` excludes, whatever sub-benchmarks they have.
    function_ids = [each for each in function_ids if not is_left_out(each, side.config.measure.benchmarks)]
    build_problems = _build_packages(side, function_ids)
    found = _discover(side, [each for each in function_ids if file_of(each) not in build_problems])
    # `chosen` keeps the benchmarks that the setting `measure.benchmarks` matches. `counted.survey` runs each with more
    # and more calls, until it can tell the time of one.
    problems = build_problems | found.problems
    timed = counted.survey(side, runner.chosen(side, found.ids), _batch, problems, _NO_BENCHMARKS, found.first_runs)
    return replace(timed, compiling=_REBUILD_SECONDS * len(set(map(_package, timed.ids.values()))))


def _build_packages(side: Side, ids: Sequence[str]) -> dict[str, str]:
    """Build the packages of these benchmarks. Return the error for each file whose package does not build."""
    problems: dict[str, str] = {}
    for package in dict.fromkeys(map(_package, ids)):
        side.transcript.step(f"building the benchmarks in {package}")
        try:
            programs.build(side, package)
        except ReasonError as error:
            problems |= {file_of(each): runner.without_side(error) for each in ids if _package(each) == package}
    return problems


class _Discovered(NamedTuple):
    # These are the ids (`file::name`) of the benchmarks, by name.
    ids: dict[str, str]
    # This has an error message for each function that fails, by its id.
    problems: dict[str, str]
    # The run of a function with no sub-benchmarks serves as its first timing, since its set-up may be dear.
    first_runs: dict[str, SoloRun]


def _discover(side: Side, function_ids: Sequence[str]) -> _Discovered:
    """Run each benchmark function once, since only a run shows its sub-benchmarks."""
    # With one CPU, Go adds no ending such as `-8` to the names.
    commands = [_command(side, function_id, "-test.benchtime=1x", "-test.cpu=1") for function_id in function_ids]
    # These batches time nothing, so they name no benchmark and read no time.
    runs = runner.run_alone(side, [Batch([], command, lambda _: ()) for command in commands])
    ids: list[str] = []
    problems = {}
    for function_id, run in zip(function_ids, runs, strict=True):
        function = name_in_file(function_id)
        for name in dict.fromkeys(_PRINTED_NAME.findall(run.ran.text)):
            if name.partition("/")[0] == function:
                ids.append(f"{file_of(function_id)}::{name}")
        if run.problem:
            # The batch names no benchmark, so `run.problem` lacks a subject, as in " failed when measured".
            problems[function_id] = f"{function}{run.problem}"
    named = by_name(ids)
    runs_by_id = dict(zip(function_ids, runs, strict=True))
    first_runs = {}
    for name, benchmark_id in named.items():
        if benchmark_id in runs_by_id:
            ran = runs_by_id[benchmark_id].ran
            # One that gives no time is run again, and then says what is wrong.
            with contextlib.suppress(ReasonError):
                values = runner.results(side, _batch(side, name, benchmark_id, 1), ran)
                first_runs[name] = dataclasses.replace(runs_by_id[benchmark_id], values=values)
    return _Discovered(named, problems, first_runs)


@contextlib.contextmanager
def sampler(parent: Side, candidate: Side) -> Iterator[TakePair]:
    """Yield the function that takes one pair. It builds a package on both sides when a pair first needs it."""
    layouts = programs.layout_count(parent)
    # A `CountedSampler` chooses each benchmark's number of calls, and runs its batch on both sides.
    take_counted_pair = counted.CountedSampler(parent, candidate, functools.partial(_batch, layouts=layouts))
    built_packages: set[str] = set()

    def take_pair(names: Sequence[str], seed: int) -> Pair:
        packages = {_package(parent.facts.survey.ids[name]) for name in names}
        for package in sorted(packages - built_packages):
            with ThreadPoolExecutor(2) as pool:
                for build in [pool.submit(programs.build, side, package, layouts) for side in (parent, candidate)]:
                    build.result()
            built_packages.add(package)
        return take_counted_pair(names, seed)

    yield take_pair


def profile(side: Side, pattern: str | None) -> sampled.Profiled:
    """Run the benchmarks that match `pattern`, or else those of `measure.focus`, under Go's CPU profiler."""
    # The stored survey has each benchmark's id, its time per call (`values`) and its untimed work per call.
    known = side.facts.survey if side.facts.survey.ids else survey(side)
    names = sampled.pick(side, known.ids, pattern)
    for package in {_package(known.ids[name]) for name in names}:
        programs.build(side, package)
    files = {name: side.tmp / f"{number}.pprof" for number, name in enumerate(names)}
    ns_each = 1e9 * max(_LEAST_PROFILED_SECONDS, sampled.seconds_each(len(names)))
    batches = []
    for name, file in files.items():
        calls = counted.calls_in(ns_each, known.values[name], known.untimed.get(name, 0))
        batches.append(_batch(side, name, known.ids[name], calls, "-test.benchmem", f"-test.cpuprofile={file}"))
    profiles = []
    warnings = []
    for name, run in zip(names, runner.run_alone(side, batches), strict=True):
        if run.problem:
            warnings.append(f"Left out: {run.problem}")
            continue
        cpu = pprof.read(files[name], side.path)
        size = _ALLOCATED_BYTES.search(run.ran.text)
        allocated = int(size[1]) if size else None
        profiles.append(sampled.Sampled(name, cpu.stacks, run.values[name], allocated, functions=cpu.functions))
    return profiles, warnings


def _package(benchmark_id: str) -> str:
    """Return the folder of a benchmark's package, such as `./sums`."""
    return f"./{posixpath.dirname(file_of(benchmark_id))}"


def _batch(side: Side, name: str, benchmark_id: str, calls: int, *flags: str, layouts: int = 1) -> Batch:
    """Return the batch that times `calls` calls of one benchmark, divided evenly among the program's layouts."""
    calls_each = math.ceil(calls / layouts)

    def read(ran: CommandRun) -> list[tuple[str, float]]:
        times = list(_times(benchmark_id, calls_each, ran))
        # A layout that printed no time leaves the batch without a result.
        if len(times) < layouts:
            return []
        # The mean of the layouts' times is the one result. If more times were printed than layouts ran, the result is
        # repeated, since the caller refuses a batch with more results than benchmarks as tampering.
        surplus = len(times) - layouts
        return [(name, fmean(times))] * (1 + surplus)

    flags = (f"-test.benchtime={calls_each}x", *flags)
    commands = [_command(side, benchmark_id, *flags, layout=layout) for layout in range(layouts)]
    if layouts == 1:
        return Batch([name], commands[0], read)
    return Batch([name], " && ".join(f"({command})" for command in commands), read)


def _command(side: Side, benchmark_id: str, *flags: str, layout: int = 0) -> str:
    """Return the shell command that runs this benchmark and no test."""
    arguments = [*programs.selecting(benchmark_id), *flags, *programs.arguments(side).for_program]
    package = _package(benchmark_id)
    # `fresh_copy` runs a copy of the program, since where a file's pages lie in memory shifts its speed.
    return runner.fresh_copy(side, programs.path(side, package, layout), arguments, package)


def _times(benchmark_id: str, calls: int, ran: CommandRun) -> Iterator[float]:
    """Yield the nanoseconds per call of each result that a run of this benchmark has printed."""
    # `ran.output` has one character for each byte, so the name is spelled in the same way.
    own_name = name_in_file(benchmark_id).encode().decode("ascii", errors="replace")
    output = ran.output
    printed_names = list(_PRINTED_NAME.finditer(output))
    with_cpu_count = re.compile(re.escape(own_name) + r"(-\d+)?")
    if not any(with_cpu_count.fullmatch(name[1]) for name in printed_names) or not _PROGRAM_PASSED.search(output):
        return
    for result in _PRINTED_RESULT.finditer(output):
        earlier_names = [name[1] for name in printed_names if name.start() < result.start()]
        # A name may have slashes of its own. Go's pattern for `a/b` then runs `a/b/c` too, whose result is passed over.
        if earlier_names and earlier_names[-1].startswith(f"{own_name}/"):
            continue
        if result["unit"] != "ns":
            raise UnreadableError(f"its time has the unit {result['unit']}/op, where Go gives ns/op.")
        # Digits that the benchmark has printed may run into the count.
        if not result["calls"].endswith(str(calls)):
            raise UnreadableError(f"it ran {result['calls']} operations, and not the {calls} that it was asked for.")
        ns = float(result["time"])
        # The two sides may run in turns, and Go's clock goes on while its side is suspended. `share` is the part of the
        # timed span in which this side ran.
        yield ns * ran.share(ns * calls / 1e9, result.start("time"))


MEASURING = Measuring(survey, sampler, profile, find_reach=journal.find_reach)
