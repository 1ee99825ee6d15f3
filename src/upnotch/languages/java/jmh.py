"""Measures JMH benchmarks, for `measure.kind = "jmh"`.

A *side* is one checkout: the candidate change, or the parent that it has to beat. `survey` finds and times the
benchmarks once, on the unchanged code. `sampler` takes *pairs*, each one measurement of both sides. A `Batch` is a
shell command with the function that reads its times.

Each benchmark, with one value for each parameter, gets a fresh JVM and a short warm-up. Its id reads
`file::package.Class.method/size=10,kind=a`.
"""

import contextlib
import functools
import itertools
import os
import re
import shlex
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import msgspec

from upnotch.core.errors import UsageError
from upnotch.core.text import trouble
from upnotch.execution.side import Side
from upnotch.languages.benchmark_ids import name_in_file
from upnotch.languages.java import jmh_output, sources
from upnotch.languages.kind import Measuring
from upnotch.measure import runner, sampled
from upnotch.measure.runner import Batch
from upnotch.repo.git import Git
from upnotch.verdict.facts import Survey
from upnotch.verdict.series import TakePair

SOURCE = (".java", ".kt", ".scala", ".groovy")
# Five iterations warm up and three are timed, each of 150 ms. `measure.args` may say otherwise.
_DEFAULT_OPTIONS = {"-wi": "5", "-w": "150ms", "-i": "3", "-r": "150ms"}
# These ask for one fork, an average time in nanoseconds, a stop at the first error, and results as JSON. Only in a fork
# does JMH's own control of the compiler work.
_FIXED_OPTIONS = {"-f": "1", "-wf": "0", "-bm": "avgt", "-tu": "ns", "-foe": "true", "-v": "NORMAL", "-rf": "json"}
_RESERVED_OPTIONS = (*_FIXED_OPTIONS, "-rff", "-o")
_STACK_PROFILER = "stack:lines=12;top=100;detailLine=true;period=2"
_BENCHMARK_ANNOTATION = re.compile(rb"[@.]Benchmark\b")
# `-lp` lists `package.Class.method` on one line, and below it a line such as `  param "size" = {1, 10}` for each.
_LISTED_METHOD = re.compile(r'^([\w$]+(?:\.[\w$]+)+)\r?\n((?:  param ".*\n)*)', re.MULTILINE)
_LISTED_PARAMETER = re.compile(r'  param "(.*?)" = \{(.*)\}')
_NO_BENCHMARKS = "`measure.command` lists no JMH benchmark. It should be such as `java -jar target/benchmarks.jar`."

# The values of each of a method's parameters.
_Parameters = Mapping[str, Sequence[str]]


class _JmhListing(NamedTuple):
    """The ids of the benchmarks that can be measured, and an error message for each of the others. Both are by name."""

    ids: dict[str, str]
    problems: dict[str, str]


def benchmark_files(git: Git) -> list[str]:
    """Return the tracked files that define JMH benchmarks."""
    files = []
    for path in git.paths("ls-files"):
        if path.endswith(SOURCE) and (git.root / path).is_file():
            content = (git.root / path).read_bytes()
            if b"org.openjdk.jmh" in content and _BENCHMARK_ANNOTATION.search(content):
                files.append(path)
    return files


def survey(side: Side) -> Survey:
    """List the benchmarks at the baseline, and run each once. Those that fail are left out."""
    listing = _list_benchmarks(side)
    # `chosen` keeps the benchmarks that the setting `measure.benchmarks` matches.
    ids = runner.chosen(side, listing.ids)
    runs = runner.run_alone(side, [_batch(side, name, benchmark_id) for name, benchmark_id in ids.items()])
    run_problems = {name: run.problem for name, run in zip(ids, runs, strict=True) if run.problem}
    return runner.survey(side, ids, runs, listing.problems | run_problems, _NO_BENCHMARKS)


@contextlib.contextmanager
def sampler(parent: Side, candidate: Side) -> Iterator[TakePair]:
    """Yield the function that takes one pair of the named benchmarks."""
    ids = parent.facts.survey.ids

    def plan(side: Side, names: Sequence[str], seed: int) -> list[Batch]:
        return [_batch(side, name, ids[name]) for name in names]

    # For each pair, `BatchSampler` asks `plan` for each side's batches, runs them, and reads their times.
    yield runner.BatchSampler(parent, candidate, plan)


def profile(side: Side, pattern: str | None) -> sampled.Profiled:
    """Run the benchmarks that match `pattern`, or else those of `measure.focus`, under JMH's profilers.

    One profiler samples stacks, and the other counts the allocated bytes.
    """
    # The stored survey has the benchmarks' ids by name. Before there is one, JMH is asked for them.
    ids = side.facts.survey.ids or runner.chosen(side, _list_benchmarks(side).ids)
    names = sampled.pick(side, ids, pattern)
    files = _source_files(side)
    profiles = []
    warnings = []
    for name in names:
        # The profilers run one at a time, since taking a stack allocates.
        batches = [_batch(side, name, ids[name], "-prof", profiler) for profiler in (_STACK_PROFILER, "gc")]
        stack_run, gc_run = runner.run_alone(side, batches)
        if problem := stack_run.problem or gc_run.problem:
            warnings.append(f"Left out: {problem}")
            continue
        stacks = jmh_output.stacks(name, gc_run.values[name], stack_run.ran.text, files)
        profiles.append(msgspec.structs.replace(stacks, allocated=jmh_output.allocated_bytes(gc_run.ran)))
    if not profiles:
        raise side.failure("measurement_failed", warnings[0])
    return profiles, warnings


def _list_benchmarks(side: Side) -> _JmhListing:
    """Find each combination of a method and its parameters. Its name is such as `Class.method/size=10,kind=a`."""
    parameters_by_method = _list_methods(side)
    files = benchmark_files(Git(side.path))
    short_name_counts = Counter(map(sources.class_and_method, parameters_by_method))
    ids = {}
    problems = {}
    for method, parameters in parameters_by_method.items():
        short_name = sources.class_and_method(method)
        name = short_name if short_name_counts[short_name] == 1 else method
        file = _file_of_method(side, method, files)
        source = (side.path / file).read_text(errors="replace") if (side.path / file).is_file() else ""
        if any(_has_comma(values, source) for values in parameters.values()):
            problems[name] = f"{name} has a parameter with a comma in its value, which JMH cannot be asked for."
            continue
        for values in itertools.product(*parameters.values()):
            settings = ",".join(f"{key}={value}" for key, value in zip(parameters, values, strict=True))
            ending = f"/{settings}" if settings else ""
            ids[name + ending] = f"{file}::{method}{ending}"
    return _JmhListing(ids, problems)


def _list_methods(side: Side) -> dict[str, _Parameters]:
    """Ask JMH for its benchmark methods, and return the parameters of each."""
    _refuse_reserved_options(side)
    done = side.shell("list", _command(side, "-lp", *side.config.measure.args))
    if not done.ok:
        raise side.failed("measurement_failed", "Listing the benchmarks", done, trouble(done.output))
    listing = done.stdout.partition("Benchmarks:")[2] + "\n"
    return {
        method: {key: values.split(", ") for key, values in _LISTED_PARAMETER.findall(parameter_lines)}
        for method, parameter_lines in _LISTED_METHOD.findall(listing)
    }


def _file_of_method(side: Side, method: str, files_with_benchmarks: Sequence[str]) -> str:
    """Return the source file of the method's class, for the benchmark's id.

    If that file is not found, the first file with benchmarks stands in. If there is none, the method's own name does.
    """
    # A class may inherit its benchmarks, and so be in a file that defines none.
    file = sources.source_file(method, files_with_benchmarks) or sources.source_file(method, _source_files(side))
    return file or next(iter(files_with_benchmarks), method)


def _source_files(side: Side) -> list[str]:
    return [path for path in side.checkout.tracked() if path.endswith(SOURCE)]


def _has_comma(values: Sequence[str], source: str) -> bool:
    """Whether one of a parameter's `values` has a comma in it.

    JMH lists the one value "a, b" just as it lists the two values "a" and "b". So the Java `source` is searched for a
    string that joins two neighbours in the list.
    """
    if any("," in value for value in values):
        return True
    return any(f'"{first}, {second}' in source for first, second in itertools.pairwise(values))


def _batch(side: Side, name: str, benchmark_id: str, *more_options: str) -> Batch:
    """Return the batch that runs one benchmark, and then prints JMH's results."""
    method, _, settings = name_in_file(benchmark_id).partition("/")
    parameters = [word for setting in settings.split(",") if setting for word in ("-p", setting)]
    results = str(side.tmp / "jmh.json")
    run = _command(side, f"^{re.escape(method)}$", *parameters, *_run_options(side), *more_options, "-rff", results)
    heading = shlex.quote(jmh_output.RESULTS_HEADING)
    command = f"rm -f {shlex.quote(results)}; {run} && echo {heading} && cat {shlex.quote(results)}"
    return Batch([name], command, functools.partial(jmh_output.times, name, method))


def _command(side: Side, *arguments: str) -> str:
    """Return the shell command that starts the project's JMH with these arguments."""
    command = side.config.measure.command.strip()
    if not command:
        raise UsageError(_NO_BENCHMARKS)
    # Both sides run at once, which JMH's lock would forbid.
    options = f'-Djmh.ignoreLock=true "-Djava.io.tmpdir={side.tmp}"'
    # The sides may be held to one core. A JVM that saw only one core would pick another garbage collector.
    if hasattr(os, "sched_getaffinity"):
        options += f" -XX:ActiveProcessorCount={len(os.sched_getaffinity(0))}"
    setting = f'export JAVA_TOOL_OPTIONS={shlex.quote(options)}" $JAVA_TOOL_OPTIONS"'
    return f"exec 2>&1; {setting}; {command} {shlex.join(arguments)}"


def _run_options(side: Side) -> list[str]:
    """Return the user's options for a run, and then upnotch's own."""
    _refuse_reserved_options(side)
    args = side.config.measure.args
    # Each `-p` and its value are dropped. They have narrowed the list of benchmarks, and `_batch` sets the parameters.
    options = [word for previous, word in itertools.pairwise(["", *args]) if "-p" not in (previous, word)]
    defaults = {flag: value for flag, value in _DEFAULT_OPTIONS.items() if flag not in args}
    for flag, value in (defaults | _FIXED_OPTIONS).items():
        options += [flag, value]
    return options


def _refuse_reserved_options(side: Side) -> None:
    for word in side.config.measure.args:
        if word in _RESERVED_OPTIONS:
            raise UsageError(f"upnotch sets JMH's `{word}` itself. Take it out of `measure.args`.")


MEASURING = Measuring(survey, sampler, profile)
