"""Measures with Google Benchmark, for `measure.kind = "gbench"`.

A *side* is one checkout: the candidate change, or the parent that it has to beat. `survey` finds and times the
benchmarks once, on the unchanged code. `sampler` takes *pairs*, each one measurement of both sides. A `Batch` is a
shell command with the function that reads its times.

The config's build command has made the programs already, and each benchmark runs in a process of its own.
"""

import contextlib
import functools
import glob
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from pathlib import PurePosixPath

from upnotch.core.errors import UsageError
from upnotch.execution.side import Side
from upnotch.languages.cpp import gbench_output
from upnotch.languages.cpp.catalogue import ListedBenchmark, list_benchmarks
from upnotch.languages.kind import Measuring
from upnotch.measure import counted, runner, sampled
from upnotch.measure.runner import Batch
from upnotch.measure.selection import jitter
from upnotch.repo.artifacts import is_program
from upnotch.repo.git import Git
from upnotch.repo.patterns import Patterns
from upnotch.verdict.facts import Survey
from upnotch.verdict.series import Pair, TakePair

SOURCE = (".c", ".cc", ".cpp", ".cxx", ".c++", ".cu", ".h", ".hh", ".hpp", ".hxx", ".cuh", ".inl", ".ipp", ".tpp")
# The folders in which projects keep the code of others. `path in VENDORED` matches the path against the patterns.
VENDORED = Patterns(
    ["[Tt]hird[-_]party/", "[Tt]hird[Pp]arty/", "3rd*/", "extern/", "external/", "vendor/", "deps/", "_deps/"]
)
_SHARED_LIBRARY_SUFFIXES = {".so", ".dylib"}
# The first string is in a program that has Google Benchmark linked in, and the second in a program that loads it.
_USES_THE_LIBRARY = re.compile(rb"benchmark_list_tests|RegisterBenchmarkInternal")
# Such as `BENCHMARK(Sort)`, `BENCHMARK_F(Fixture, Sort)` or `benchmark::RegisterBenchmark(`.
_REGISTERS_A_BENCHMARK = re.compile(
    r"^\s*BENCHMARK(?:_(?:CAPTURE|TEMPLATE\w*|F|REGISTER_F))?\(\s*[\w(]|\bRegisterBenchmark\(", re.MULTILINE
)
_IDENTIFIER = re.compile(r"[^\W\d]\w*")
# These characters are special in the regular expression of `--benchmark_filter`.
_SPECIAL_CHARACTER = re.compile(r"[\[.+*?(){|^$\\]")
# The survey runs a benchmark for this long if it cannot choose the number of operations.
_SURVEY_SECONDS = 0.005
# Google Benchmark raises the number of operations until a run lasts the time that it was given. It aims at this many
# times that time, so upnotch asks for less.
_OVERSHOOT_FACTOR = 1.4
# With no stacks to sample, a profile takes only this part of the usual time.
_PROFILE_TIME_SHARE = 0.1
_NO_BENCHMARKS = "`measure.command` names no program that lists a benchmark. Correct it, or the `build` gate."
_NO_PROFILER = "Google Benchmark has no profiler, so there are only times. Try `perf record` by hand."


def benchmark_files(git: Git) -> dict[str, str]:
    """Return the text of each of the project's own files that registers benchmarks."""
    texts = {}
    for path in git.paths("ls-files"):
        if path.endswith(SOURCE) and path not in VENDORED and (git.root / path).is_file():
            text = (git.root / path).read_text("utf-8-sig", "replace")
            if _REGISTERS_A_BENCHMARK.search(text) and "benchmark" in text:
                texts[path] = text
    return texts


def programs(side: Side) -> list[str]:
    """Return the programs that `measure.command` names. A folder stands for the benchmark programs below it."""
    try:
        words = shlex.split(side.config.measure.command)
    except ValueError as error:
        raise UsageError(f"`measure.command`: {error}. Correct it in upnotch.toml.") from None
    paths = []
    for word in words:
        for path in _paths_named_by(side, word):
            paths += _programs_below(side, path) if (side.path / path).is_dir() else [path]
    return list(dict.fromkeys(paths))


def _paths_named_by(side: Side, word: str) -> list[str]:
    """Return what one word of `measure.command` names in the checkout, as a path or as a glob."""
    if word.startswith(("-", "/", "~", "../")):
        raise UsageError(
            f"`measure.command` has `{word}`. For gbench it names only programs that the build makes, from the "
            "repository's root. Options belong in `measure.args`."
        )
    paths = [word] if (side.path / word).exists() else sorted(glob.glob(word, root_dir=side.path))
    if not paths:
        advice = "Correct `measure.command`, or set `build` under [gates] to the command that makes it."
        raise side.failure("typecheck_failed", f"There is no {word} after the build. {advice}")
    return paths


def _programs_below(side: Side, folder: str) -> list[str]:
    """Return the project's own programs in this folder, at any depth, that use Google Benchmark."""
    paths = []
    for file in sorted((side.path / folder).rglob("*")):
        if is_program(file) and _SHARED_LIBRARY_SUFFIXES.isdisjoint(file.suffixes):
            path = str(file.relative_to(side.path))
            if path not in VENDORED and _USES_THE_LIBRARY.search(file.read_bytes()):
                paths.append(path)
    return paths


def survey(side: Side) -> Survey:
    """List and time the benchmarks at the baseline. Those that fail are left out."""
    benchmarks = list_benchmarks(side, programs(side))
    words_by_file = {file: set(re.findall(r"\w+", text)) for file, text in benchmark_files(Git(side.path)).items()}
    ids = {name: f"{_likely_file(benchmark, words_by_file)}::{name}" for name, benchmark in benchmarks.items()}
    # `chosen` keeps the benchmarks that the setting `measure.benchmarks` matches. `counted.survey` runs each with more
    # and more calls, until it can tell the time of one. The `{}` says that none is known to fail yet.
    result = counted.survey(side, runner.chosen(side, ids), _batch_maker(benchmarks), {}, _NO_BENCHMARKS)
    # The runs have left copies of the programs in the checkout, and this removes them.
    side.checkout.sweep()
    return result


def _likely_file(benchmark: ListedBenchmark, words_by_file: Mapping[str, set[str]]) -> str:
    """Guess the source file of a benchmark, which a program does not tell.

    The file that has the most words of the benchmark's name wins. In a tie, a file that is named like the program does.
    """
    name_words = set(_IDENTIFIER.findall(benchmark.name))
    program_name = PurePosixPath(benchmark.program).name

    def likeness(file: str) -> tuple[int, bool]:
        return len(name_words & words_by_file[file]), PurePosixPath(file).stem in program_name

    return max(words_by_file, key=likeness, default=benchmark.program)


@contextlib.contextmanager
def sampler(parent: Side, candidate: Side) -> Iterator[TakePair]:
    """Yield the function that takes one pair.

    A benchmark runs for a given number of operations where it can (`is_counted`), and else for a given time.
    """
    benchmarks = list_benchmarks(parent, programs(parent))

    def plan_by_time(side: Side, names: Sequence[str], seed: int) -> list[Batch]:
        # `window_ns` is each benchmark's part of a pair's time, and `jitter` varies it by up to a fifth from pair to
        # pair.
        seconds = counted.window_ns(len(names)) / 1e9 / _OVERSHOOT_FACTOR * jitter(seed)
        return [_batch(side, name, benchmarks[name], seconds) for name in names]

    by_count = counted.CountedSampler(parent, candidate, _batch_maker(benchmarks))
    by_time = runner.BatchSampler(parent, candidate, plan_by_time)
    by_time_apart = runner.BatchSampler(parent, candidate, plan_by_time, apart=True)

    def sampler_for(name: str) -> TakePair:
        if benchmarks[name].is_counted:
            return by_count
        # The sides usually take turns, and their times are corrected for the waits. A manual time may be that of any
        # clock and cannot be corrected, so for it the sides run apart, one after the other.
        return by_time_apart if "/manual_time" in name else by_time

    def take_pair(names: Sequence[str], seed: int) -> Pair:
        names_by_sampler: dict[TakePair, list[str]] = {}
        for name in names:
            names_by_sampler.setdefault(sampler_for(name), []).append(name)
        # Each sampler measures its own group of benchmarks, and the parts are joined into one pair. Further numbers
        # (`metrics`), such as peak memory, are taken from the first part.
        parts = [take_part(group, seed) for take_part, group in names_by_sampler.items()]
        values_by_name = {name: values for part in parts for name, values in part.benchmarks.items()}
        return Pair(values_by_name, metrics=parts[0].metrics)

    yield take_pair


def profile(side: Side, pattern: str | None) -> sampled.Profiled:
    """Time the benchmarks that match `pattern`, or else those of `measure.focus`. There is no profiler to run."""
    # The stored survey is empty until the unchanged code has been measured, and then a survey is made here.
    known = side.facts.survey if side.facts.survey.ids else survey(side)
    names = sampled.pick(side, known.ids, pattern)
    benchmarks = list_benchmarks(side, programs(side))
    seconds = sampled.seconds_each(len(names)) * _PROFILE_TIME_SHARE
    return runner.only_times(side, [_batch(side, name, benchmarks[name], seconds) for name in names], _NO_PROFILER)


def _batch_maker(benchmarks: Mapping[str, ListedBenchmark]) -> counted.BatchMaker:
    """Return the function that makes a batch of `calls` operations of a benchmark.

    A benchmark that cannot be given a number of operations runs for `_SURVEY_SECONDS` instead.
    """

    def make_batch(side: Side, name: str, _id: str, calls: int) -> Batch:
        benchmark = benchmarks[name]
        return _batch(side, name, benchmark, _SURVEY_SECONDS, calls if benchmark.is_counted else 0)

    return make_batch


def _batch(side: Side, name: str, benchmark: ListedBenchmark, seconds: float, calls: int = 0) -> Batch:
    """Return the batch that runs one benchmark for `calls` operations, or for `seconds` if `calls` is 0."""
    if calls:
        length = f"{calls}x"
    elif benchmark.is_recent:
        length = f"{seconds:.4f}s"
    else:
        length = f"{seconds:.4f}"
    escaped_name = _SPECIAL_CHARACTER.sub(r"\\\g<0>", benchmark.name)
    arguments = [
        *side.config.measure.args,
        f"--benchmark_filter=^{escaped_name}$",
        f"--benchmark_min_time={length}",
        "--benchmark_repetitions=1",
        "--benchmark_format=json",
    ]
    # Each pair runs a copy, since the place of a program's pages shifts its speed. The copy stays in the program's
    # folder, from which it may find its libraries.
    program = shlex.quote(f"./{benchmark.program}")
    copy = shlex.quote(f"./{benchmark.program}.copy")
    command = f"exec 2>&1; [ -e {copy} ] || cp {program} {copy}; exec {copy} {shlex.join(arguments)}"
    return Batch([name], command, functools.partial(gbench_output.times, name, benchmark, calls))


MEASURING = Measuring(survey, sampler, profile, list_programs=programs)
