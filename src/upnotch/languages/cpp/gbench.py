"""Google Benchmark. The build gate makes the programs, and each process runs one benchmark."""

import contextlib
import functools
import glob
import json
import re
import shlex
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from upnotch.core.errors import UsageError
from upnotch.core.text import one_line, trouble
from upnotch.execution.side import Side
from upnotch.languages.kind import Measuring
from upnotch.measure import counted, runner, sampled
from upnotch.measure.command_run import CommandRun
from upnotch.measure.reader import UnreadableError
from upnotch.measure.runner import Batch
from upnotch.repo.artifacts import is_program
from upnotch.repo.git import Git
from upnotch.repo.patterns import Patterns
from upnotch.verdict.facts import Survey
from upnotch.verdict.series import Pair, TakePair

SOURCE = (".c", ".cc", ".cpp", ".cxx", ".c++", ".cu", ".h", ".hh", ".hpp", ".hxx", ".cuh", ".inl", ".ipp", ".tpp")
VENDORED = Patterns(
    ["[Tt]hird[-_]party/", "[Tt]hird[Pp]arty/", "3rd*/", "extern/", "external/", "vendor/", "deps/", "_deps/"]
)
_REGISTERS = re.compile(
    r"^\s*BENCHMARK(?:_(?:CAPTURE|TEMPLATE\w*|F|REGISTER_F))?\(\s*[\w(]|\bRegisterBenchmark\(", re.MULTILINE
)
# The first is in a program that has the library inside it, and the second in one that loads it.
_LINKS_IT = re.compile(rb"benchmark_list_tests|RegisterBenchmarkInternal")
_ROW = re.compile(rb'\{\n +"name": .*\n(?: +"[^\n]*\n)+ +\}')
_FIELD = re.compile(r'^ +"(\w+)": (.*?),?$', re.MULTILINE)
_SPECIAL = re.compile(r"[\[.+*?(){|^$\\]")
# What the source sets shows in the name. With these, the time that a run takes is not that of the operations asked for.
_OWN_PLAN = re.compile(r"/(iterations:|repeats:|threads:|min_warmup_time:|manual_time)")
_NS = {"ns": 1, "us": 1e3, "ms": 1e6, "s": 1e9}
_SURVEY_SECONDS = 0.005
_NO_BENCHMARKS = "`measure.command` names no program that lists a benchmark. Correct it, or the `build` gate."
_NO_PROFILER = "Google Benchmark has no profiler, so there are only times. Try `perf record` by hand."


@dataclass
class Benchmark:
    program: str
    # As the program knows it.
    name: str
    # Since 1.8, the library can be told a number of operations, and wants a unit after a time.
    is_recent: bool

    @property
    def is_counted(self) -> bool:
        return self.is_recent and not _OWN_PLAN.search(self.name)


def benchmark_files(git: Git) -> dict[str, str]:
    """With their texts."""
    files = (path for path in git.paths("ls-files") if path.endswith(SOURCE) and path not in VENDORED)
    texts = {path: (git.root / path).read_text("utf-8-sig", "replace") for path in files if (git.root / path).is_file()}
    return {path: text for path, text in texts.items() if _REGISTERS.search(text) and "benchmark" in text}


def programs(side: Side) -> list[str]:
    """Those that `measure.command` names. A folder stands for the benchmark programs below it."""
    try:
        words = shlex.split(side.config.measure.command)
    except ValueError as error:
        raise UsageError(f"`measure.command`: {error}. Correct it in upnotch.toml.") from None
    found = []
    for word in words:
        if word.startswith(("-", "/", "~", "../")):
            raise UsageError(
                f"`measure.command` has `{word}`. For gbench it names only programs that the build makes, from the "
                "repository's root. Options belong in `measure.args`."
            )
        matches = [word] if (side.path / word).exists() else sorted(glob.glob(word, root_dir=side.path))
        if not matches:
            how = "Correct `measure.command`, or set `build` under [gates] to the command that makes it."
            raise side.failure("typecheck_failed", f"There is no {word} after the build. {how}")
        for match in matches:
            found += _below(side, match) if (side.path / match).is_dir() else [match]
    return list(dict.fromkeys(found))


def _below(side: Side, folder: str) -> list[str]:
    files = (path.relative_to(side.path) for path in sorted((side.path / folder).rglob("*")) if is_program(path))
    own = (str(file) for file in files if str(file) not in VENDORED and not {".so", ".dylib"} & set(file.suffixes))
    return [file for file in own if _LINKS_IT.search((side.path / file).read_bytes())]


def _catalogue(side: Side) -> dict[str, Benchmark]:
    found: list[Benchmark] = []
    for program in programs(side):
        line = shlex.join([f"./{program}", *side.config.measure.args, "--benchmark_list_tests=true"])
        if not (listed := side.shell("list", line)).ok:
            raise side.failed("measurement_failed", f"Listing what {program} holds", listed, trouble(listed.output))
        # With no benchmark to list, what is left are the program's own prints.
        empty = side.shell("list", f"{line} '--benchmark_filter=^$'; {line} --benchmark_min_time=1x >/dev/null")
        is_recent = empty.ok and "expected to be a double" not in empty.output
        names = dict.fromkeys(name for name in listed.stdout.splitlines() if name.strip())
        found += (Benchmark(program, name, is_recent) for name in names if name not in empty.stdout.splitlines())
    uses = Counter(one.name for one in found)
    catalogue = {one.name if uses[one.name] == 1 else f"{one.name} in {one.program}": one for one in found}
    if gone := [name for name in side.facts.survey.ids if name not in catalogue]:
        raise side.failure("measurement_failed", f"No program lists {gone[0]} any more.")
    return catalogue


def _file(benchmark: Benchmark, words: Mapping[str, set[str]]) -> str:
    """The one that has the most words of its name, and then of its program's."""
    own, stem = set(re.findall(r"[^\W\d]\w*", benchmark.name)), PurePosixPath(benchmark.program).name
    return max(words, key=lambda file: (len(own & words[file]), Path(file).stem in stem), default=benchmark.program)


def read(name: str, benchmark: Benchmark, least_calls: int, ran: CommandRun) -> Iterator[tuple[str, float]]:
    """Row by row, since what a benchmark prints comes between them."""
    for found in _ROW.finditer(ran.printed):
        row = dict(reversed(_FIELD.findall(found[0].decode(errors="replace"))))
        try:
            if "true" in (row.get("error_occurred"), row.get("skipped")):
                said = json.loads(row.get("error_message") or row["skip_message"], strict=False)
                raise UnreadableError(f"it was skipped: {one_line(said)[:200]}")
            if row.get("aggregate_name") != ('"mean"' if re.search(r"/repeats:(?!1\b)", benchmark.name) else None):
                continue
            if (unit := row["time_unit"].strip('"')) not in _NS:
                raise UnreadableError(f"its time has the unknown unit {one_line(unit)[:20]}.")
            ns, calls = float(row["real_time"]) * _NS[unit], int(row["iterations"])
            is_own = json.loads(row["run_name"], strict=False) == benchmark.name
        except (KeyError, ValueError):
            raise UnreadableError("its result is not as Google Benchmark 1.5 or later writes it.") from None
        if calls < least_calls:
            raise UnreadableError(f"it ran {calls} operations, and not the {least_calls} that it was asked for.")
        is_plain = not re.search(r"/(repeats|threads):", benchmark.name)
        yield name if is_own else "", ns * (ran.share(ns * calls / 1e9, found.start()) if is_plain else ran.share())


def _batch(name: str, benchmark: Benchmark, side: Side, seconds: float, calls: int = 0) -> Batch:
    """For so many operations, or else for so long."""
    flags = {
        "filter": "^" + _SPECIAL.sub(r"\\\g<0>", benchmark.name) + "$",
        "min_time": f"{calls}x" if calls else f"{seconds:.4f}{'s' * benchmark.is_recent}",
        "repetitions": 1,
        "format": "json",
    }
    arguments = [*side.config.measure.args, *(f"--benchmark_{flag}={value}" for flag, value in flags.items())]
    # A copy for each pair, as in `runner.fresh_copy`. It stays in its folder, from which it may find its libraries.
    program, copy = (shlex.quote(f"./{benchmark.program}{ending}") for ending in ("", ".copy"))
    line = f"exec 2>&1; [ -e {copy} ] || cp {program} {copy}; exec {copy} {shlex.join(arguments)}"
    return Batch([name], line, functools.partial(read, name, benchmark, calls))


def _counting(catalogue: Mapping[str, Benchmark]) -> counted.BatchMaker:
    def command(side: Side, name: str, _: str, calls: int) -> Batch:
        return _batch(name, catalogue[name], side, _SURVEY_SECONDS, calls * catalogue[name].is_counted)

    return command


def survey(side: Side) -> Survey:
    catalogue = _catalogue(side)
    words = {file: set(re.findall(r"\w+", text)) for file, text in benchmark_files(Git(side.path)).items()}
    ids = {name: f"{_file(benchmark, words)}::{name}" for name, benchmark in catalogue.items()}
    found = counted.survey(side, runner.chosen(side, ids), _counting(catalogue), {}, _NO_BENCHMARKS)
    side.checkout.sweep()
    return found


@contextlib.contextmanager
def sampler(parent: Side, candidate: Side) -> Iterator[TakePair]:
    catalogue = _catalogue(parent)

    def plan(side: Side, names: Sequence[str], seed: int) -> list[Batch]:
        # The library works up to a time, and then aims at 1.4 times as much.
        seconds = counted.window_ns(len(names)) / 1.4e9 * (0.8 + 0.4 * (seed % 1000) / 1000)
        return [_batch(name, catalogue[name], side, seconds) for name in names]

    by_count, by_time = (
        counted.CountedSampler(parent, candidate, _counting(catalogue)),
        runner.BatchSampler(parent, candidate, plan),
    )
    # A manual time may be that of any clock, so it cannot be corrected for turns.
    apart = runner.BatchSampler(parent, candidate, plan, apart=True)

    def pair(names: Sequence[str], seed: int) -> Pair:
        groups: dict[TakePair, list[str]] = {}
        for name in names:
            sample = by_count if catalogue[name].is_counted else apart if "/manual_time" in name else by_time
            groups.setdefault(sample, []).append(name)
        first, *others = (sample(group, seed) for sample, group in groups.items())
        benchmarks = {name: values for one in (first, *others) for name, values in one.benchmarks.items()}
        return Pair(benchmarks, metrics=first.metrics)

    yield pair


def profile(side: Side, pattern: str | None) -> sampled.Profiled:
    known = side.facts.survey if side.facts.survey.ids else survey(side)
    names, catalogue = sampled.pick(side, known.ids, pattern), _catalogue(side)
    batches = [_batch(name, catalogue[name], side, sampled.seconds_each(len(names)) / 10) for name in names]
    return runner.only_times(side, batches, _NO_PROFILER)


MEASURING = Measuring(survey, sampler, profile, list_programs=programs)
