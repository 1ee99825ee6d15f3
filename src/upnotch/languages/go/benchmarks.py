"""Go's own benchmarks. Each package's test program is built once, and runs one benchmark in each process."""

import contextlib
import functools
import math
import posixpath
import re
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from statistics import fmean

from upnotch.core.errors import ReasonError
from upnotch.execution.side import Side
from upnotch.languages.go import pprof, programs
from upnotch.languages.kind import Measuring
from upnotch.measure import counted, runner, sampled
from upnotch.measure.command_run import CommandRun
from upnotch.measure.reader import UnreadableError
from upnotch.measure.runner import Batch
from upnotch.measure.selection import by_name, is_left_out
from upnotch.repo.git import Git
from upnotch.repo.patterns import Patterns
from upnotch.verdict.facts import Survey
from upnotch.verdict.series import Pair, TakePair

NEVER_BUILT = Patterns(["vendor/", "testdata/", "_*", ".*"])
_DEFINES = re.compile(r"^func (Benchmark(?![a-z])\w*)\(\s*\w*\s*\*\w*\.?B\s*\)", re.MULTILINE)
# What a benchmark prints comes between its name and its result.
_NAME = re.compile(r"(Benchmark\S*) *\t")
_RESULT = re.compile(r"(\d+)\t *([\d.]+) (\S+)/op(.*)")
_SPECIAL = re.compile(r"[][.+*?(){}|^$\\]")
# Its profiler takes only 100 samples a second.
_LEAST_PROFILED_SECONDS = 0.25
_NO_BENCHMARKS = "No Go benchmarks were found: no tracked `_test.go` file has a `func BenchmarkX(b *testing.B)`."


def benchmark_files(git: Git) -> dict[str, list[str]]:
    """With the benchmarks that each defines."""
    files = (path for path in git.paths("ls-files") if path.endswith("_test.go") and path not in NEVER_BUILT)
    texts = {path: (git.root / path).read_text(errors="replace") for path in files if (git.root / path).is_file()}
    return {path: names for path, text in texts.items() if (names := _DEFINES.findall(text))}


def _package(test: str) -> str:
    return f"./{posixpath.dirname(test.partition('::')[0])}"


def _line(side: Side, test: str, *flags: str, layout: int = 0) -> str:
    parts = (_SPECIAL.sub(r"\\\g<0>", part) for part in test.partition("::")[2].split("/"))
    pattern = "/".join(f"^{part}$" for part in parts)
    arguments = ["-test.run=^$", f"-test.bench={pattern}", *flags, *programs.arguments(side)[1]]
    return runner.fresh_copy(side, programs.path(side, _package(test), layout), arguments, _package(test))


def _times(test: str, calls: int, ran: CommandRun) -> Iterator[float]:
    own = test.partition("::")[2].encode().decode("ascii", errors="replace")
    names = [(found.start(), found[1]) for found in _NAME.finditer(ran.output)]
    is_named = any(re.fullmatch(re.escape(own) + r"(-\d+)?", found) for _, found in names)
    for result in _RESULT.finditer(ran.output) if is_named and re.search(r"(?m)PASS$", ran.output) else ():
        # No pattern picks `a/b` without `a/b/c`, where a name has slashes of its own.
        if max((found for found in names if found[0] < result.start()), default=(0, ""))[1].startswith(f"{own}/"):
            continue
        if result[3] != "ns":
            raise UnreadableError(f"its time has the unit {result[3]}/op, where Go gives ns/op.")
        if not result[1].endswith(str(calls)):
            raise UnreadableError(f"it ran {result[1]} operations, and not the {calls} that it was asked for.")
        yield float(result[2]) * ran.share(float(result[2]) * calls / 1e9, result.start(2))


def _command(side: Side, name: str, test: str, calls: int, *flags: str, layouts: int = 1) -> Batch:
    """The calls are shared out among the layouts."""
    each = math.ceil(calls / layouts)

    def read(ran: CommandRun) -> list[tuple[str, float]]:
        times = list(_times(test, each, ran))
        return [(name, fmean(times))] * (len(times) - layouts + 1) if times else []

    lines = [_line(side, test, f"-test.benchtime={each}x", *flags, layout=layout) for layout in range(layouts)]
    return Batch([name], " && ".join(f"({line})" for line in lines) if lines[1:] else lines[0], read)


def _find(side: Side, problems: dict[str, str]) -> dict[str, str]:
    """The ids by name. Only running a benchmark shows those that it holds."""
    tops = [f"{file}::{name}" for file, names in benchmark_files(Git(side.path)).items() for name in names]
    tops = [test for test in tops if not is_left_out(test, side.config.measure.benchmarks)]
    for package in dict.fromkeys(map(_package, tops)):
        side.transcript.step(f"building the benchmarks in {package}")
        try:
            programs.build(side, package)
        except ReasonError as error:
            files = (test.partition("::")[0] for test in tops if _package(test) == package)
            problems |= dict.fromkeys(files, runner.without_side(error))
    tops = [test for test in tops if test.partition("::")[0] not in problems]
    # On one CPU, Go adds no number to the names.
    once = [Batch([], _line(side, test, "-test.benchtime=1x", "-test.cpu=1"), lambda _: ()) for test in tops]
    tests: list[str] = []
    for top, tried in zip(tops, runner.run_alone(side, once), strict=True):
        file, _, function = top.partition("::")
        names = (name for name in _NAME.findall(tried.ran.text) if name.partition("/")[0] == function)
        tests += (f"{file}::{name}" for name in dict.fromkeys(names))
        if tried.problem:
            problems[top] = f"{function}{tried.problem}"
    return by_name(tests)


def survey(side: Side) -> Survey:
    problems: dict[str, str] = {}
    return counted.survey(side, runner.chosen(side, _find(side, problems)), _command, problems, _NO_BENCHMARKS)


@contextlib.contextmanager
def sampler(parent: Side, candidate: Side) -> Iterator[TakePair]:
    layouts, built = programs.layouts(parent), set[str]()
    sample = counted.CountedSampler(parent, candidate, functools.partial(_command, layouts=layouts))

    def pair(names: Sequence[str], seed: int) -> Pair:
        for package in sorted({_package(parent.facts.survey.ids[name]) for name in names} - built):
            with ThreadPoolExecutor(2) as pool:
                list(pool.map(programs.build, (parent, candidate), [package] * 2, [layouts] * 2))
            built.add(package)
        return sample(names, seed)

    yield pair


def profile(side: Side, pattern: str | None) -> sampled.Profiled:
    known = side.facts.survey if side.facts.survey.ids else survey(side)
    names = sampled.pick(side, known.ids, pattern)
    for package in {_package(known.ids[name]) for name in names}:
        programs.build(side, package)
    files = {name: side.tmp / f"{number}.pprof" for number, name in enumerate(names)}
    batches, ns = [], 1e9 * max(_LEAST_PROFILED_SECONDS, sampled.seconds_each(len(names)))
    for name, file in files.items():
        calls = counted.calls_in(ns, known.values[name], known.untimed.get(name, 0))
        batches.append(_command(side, name, known.ids[name], calls, "-test.benchmem", f"-test.cpuprofile={file}"))
    found, warnings = [], []
    for name, tried in zip(names, runner.run_alone(side, batches), strict=True):
        if tried.problem:
            warnings.append(f"Left out: {tried.problem}")
            continue
        stacks, functions = pprof.read(files[name], side.path)
        allocated = int(size[1]) if (size := re.search(r"(\d+) B/op", tried.ran.text)) else None
        found.append(sampled.Sampled(name, stacks, tried.values[name], allocated, functions=functions))
    return found, warnings


MEASURING = Measuring(survey, sampler, profile)
