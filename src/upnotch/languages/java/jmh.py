"""JMH. Each benchmark, with one value for each parameter, gets a fresh JVM and is timed after a short warm-up."""

import contextlib
import dataclasses
import functools
import itertools
import os
import re
import shlex
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence

import msgspec

from upnotch.core.errors import UsageError
from upnotch.core.text import one_line, trouble
from upnotch.execution.side import Side
from upnotch.languages.kind import Measuring
from upnotch.measure import runner, sampled
from upnotch.measure.command_run import CommandRun
from upnotch.measure.reader import UnreadableError
from upnotch.measure.runner import Batch
from upnotch.repo.git import Git
from upnotch.verdict.facts import Survey
from upnotch.verdict.series import TakePair

SOURCE = (".java", ".kt", ".scala", ".groovy")
# `measure.args` may replace the first, and not the second. Only in a fork does JMH's own control of the compiler work.
_USUAL = {"-wi": "5", "-w": "150ms", "-i": "3", "-r": "150ms"}
_FIXED = {"-f": "1", "-wf": "0", "-bm": "avgt", "-tu": "ns", "-foe": "true", "-v": "NORMAL", "-rf": "json"}
_RESULTS = "== JMH's results"
_LISTED = re.compile(r'^([\w$]+(?:\.[\w$]+)+)\r?\n((?:  param ".*\n)*)', re.MULTILINE)
_PARAMETER = re.compile(r'  param "(.*?)" = \{(.*)\}')
_ITERATION = re.compile(r"^Iteration +\d+: ", re.MULTILINE)
_STACK = re.compile(r"^ *([\d.,]+)% +[\d.,]+% (\S+(?:\n {14}\S+)*)$", re.MULTILINE)
_STACKS = "stack:lines=12;top=100;detailLine=true;period=2"
_NS = {"ns/op": 1, "us/op": 1e3, "ms/op": 1e6, "s/op": 1e9}
_NO_BENCHMARKS = "`measure.command` lists no JMH benchmark. It should be such as `java -jar target/benchmarks.jar`."


class _Metric(msgspec.Struct, rename="camel"):
    # JMH writes "NaN" as a string.
    score: float | str
    score_unit: str


class _Result(msgspec.Struct, rename="camel"):
    benchmark: str
    mode: str
    primary_metric: _Metric
    secondary_metrics: dict[str, _Metric] = {}


def benchmark_files(git: Git) -> list[str]:
    files = (path for path in git.paths("ls-files") if path.endswith(SOURCE) and (git.root / path).is_file())
    texts = {path: (git.root / path).read_bytes() for path in files}
    return [path for path, text in texts.items() if b"org.openjdk.jmh" in text and re.search(rb"[@.]Benchmark\b", text)]


def _source(member: str, files: Collection[str]) -> str:
    """The file of `package.Class.method`, where the class may be inside another. Empty if there is none."""
    parts = member.partition("$")[0].split(".")
    for count in range(len(parts), 0, -1):
        endings = tuple(f"/{'/'.join(parts[:count])}{ending}" for ending in SOURCE)
        if found := next((file for file in files if f"/{file}".endswith(endings)), ""):
            return found
    return ""


def _line(side: Side, *arguments: str) -> str:
    if not (command := side.config.measure.command.strip()):
        raise UsageError(_NO_BENCHMARKS)
    # Both sides run at once, which JMH's lock would forbid. A JVM that saw only one core would pick another collector.
    options = f'-Djmh.ignoreLock=true "-Djava.io.tmpdir={side.tmp}"'
    if hasattr(os, "sched_getaffinity"):
        options += f" -XX:ActiveProcessorCount={len(os.sched_getaffinity(0))}"
    setting = f'export JAVA_TOOL_OPTIONS={shlex.quote(options)}" $JAVA_TOOL_OPTIONS"'
    return f"exec 2>&1; {setting}; {command} {shlex.join(arguments)}"


def _arguments(side: Side) -> list[str]:
    """For a run. The user's `-p` has had its effect on the list of benchmarks."""
    args = side.config.measure.args
    if taken := [flag for flag in args if flag in (*_FIXED, "-rff", "-o")]:
        raise UsageError(f"upnotch sets JMH's `{taken[0]}` itself. Take it out of `measure.args`.")
    own = [word for before, word in itertools.pairwise(["", *args]) if "-p" not in (before, word)]
    flags = {flag: value for flag, value in _USUAL.items() if flag not in args} | _FIXED
    return [*own, *itertools.chain(*flags.items())]


def _results(ran: CommandRun) -> list[_Result]:
    """JMH writes them once the benchmark's JVM has ended, so nothing that a benchmark prints is among them."""
    try:
        return msgspec.json.decode(ran.text.rpartition(_RESULTS)[2], type=list[_Result])
    except msgspec.DecodeError:
        raise UnreadableError("JMH's results are missing or cut short.") from None


def _share(ran: CommandRun) -> float:
    """From the start of the first iteration after the warm-up to the last one's result."""
    output = ran.output
    starts = [found.start() for found in _ITERATION.finditer(output)]
    if not starts or (until := output.find("/op", starts[-1])) < 0:
        return ran.share()
    first, last = (next(moment for size, moment in ran.marks if size > place) for place in (starts[0], until))
    return ran.share(last - first, until) if last > first else ran.share()


def read(name: str, method: str, ran: CommandRun) -> Iterator[tuple[str, float]]:
    for result in _results(ran):
        metric = result.primary_metric
        if result.mode != "avgt" or metric.score_unit not in _NS:
            shown = one_line(f"{metric.score_unit} ({result.mode})")[:40]
            raise UnreadableError(f"its result has the unit {shown}, where an average time was asked for.")
        score = float("nan") if isinstance(metric.score, str) else metric.score
        yield name if result.benchmark == method else "", score * _NS[metric.score_unit] * _share(ran)


def _batch(side: Side, name: str, test: str, *more: str) -> Batch:
    method, _, values = test.partition("::")[2].partition("/")
    parameters = [word for value in values.split(",") if value for word in ("-p", value)]
    file = str(side.tmp / "jmh.json")
    line = _line(side, f"^{re.escape(method)}$", *parameters, *_arguments(side), *more, "-rff", file)
    line = f"rm -f {shlex.quote(file)}; {line} && echo {shlex.quote(_RESULTS)} && cat {shlex.quote(file)}"
    return Batch([name], line, functools.partial(read, name, method))


def _find(side: Side, problems: dict[str, str]) -> dict[str, str]:
    """The ids by name, such as `Class.method/size=10,kind=a`."""
    _arguments(side)
    if not (done := side.shell("list", _line(side, "-lp", *side.config.measure.args))).ok:
        raise side.failed("measurement_failed", "Listing the benchmarks", done, trouble(done.output))
    listed = dict(_LISTED.findall(done.stdout.partition("Benchmarks:")[2] + "\n"))
    files, ids = benchmark_files(Git(side.path)), {}
    short = {method: ".".join(method.split(".")[-2:]) for method in listed}
    uses = Counter(short.values())
    for method, lines in listed.items():
        name = short[method] if uses[short[method]] == 1 else method
        # A class may inherit its benchmarks.
        file = _source(method, files) or _source(method, side.checkout.tracked()) or next(iter(files), method)
        text = (side.path / file).read_text(errors="replace") if (side.path / file).is_file() else ""
        parameters = {key: values.split(", ") for key, values in _PARAMETER.findall(lines)}
        if any(_has_comma(values, text) for values in parameters.values()):
            problems[name] = f"{name} has a parameter with a comma in its value, which JMH cannot be asked for."
            continue
        for values in itertools.product(*parameters.values()):
            ending = "/" * bool(values) + ",".join(map("{}={}".format, parameters, values))
            ids[name + ending] = f"{file}::{method}{ending}"
    return ids


def _has_comma(values: Sequence[str], source: str) -> bool:
    """JMH's list does not tell "a, b" from two values, but the source does."""
    return any("," in value for value in values) or any(f'"{a}, {b}' in source for a, b in itertools.pairwise(values))


def survey(side: Side) -> Survey:
    problems: dict[str, str] = {}
    ids = runner.chosen(side, _find(side, problems))
    tried = runner.run_alone(side, [_batch(side, name, test) for name, test in ids.items()])
    problems |= {name: one.problem for name, one in zip(ids, tried, strict=True) if one.problem}
    return runner.survey(side, ids, tried, problems, _NO_BENCHMARKS)


@contextlib.contextmanager
def sampler(parent: Side, candidate: Side) -> Iterator[TakePair]:
    ids = parent.facts.survey.ids
    yield runner.BatchSampler(
        parent, candidate, lambda side, names, _: [_batch(side, name, ids[name]) for name in names]
    )


def stacks(name: str, ns: float, output: str, files: Collection[str]) -> sampled.Sampled:
    """From the report of `-prof stack`. Only threads at work count, and of those not the JVM's own."""
    found = sampled.Sampled(name, [], ns)
    working = output.partition("[Thread state: RUNNABLE]")[2].partition("[Thread state:")[0]
    source = functools.cache(lambda member: _source(member, files))
    members: dict[tuple[str, int], str] = {}
    for share, frames in _STACK.findall(working):
        lines = re.findall(r"(\S+):(\d+)", frames)
        own = [((source(member), int(line)), member) for member, line in lines if source(member)]
        if own or "_jmhTest" in frames:
            found.stacks.append((round(10 * float(share.replace(",", "."))), [place for place, _ in own]))
        members |= own
    for place, member in members.items():
        first = min(line for (_, line), other in members.items() if other == member)
        found.functions[place] = ".".join(member.split(".")[-2:]), first
    return found


def profile(side: Side, pattern: str | None) -> sampled.Profiled:
    ids: Mapping[str, str] = side.facts.survey.ids or runner.chosen(side, _find(side, {}))
    names, found, warnings = sampled.pick(side, ids, pattern), [], []
    files = [path for path in side.checkout.tracked() if path.endswith(SOURCE)]
    for name in names:
        # One at a time, since taking a stack allocates.
        batches = [_batch(side, name, ids[name], "-prof", profiler) for profiler in (_STACKS, "gc")]
        traced, weighed = runner.run_alone(side, batches)
        if problem := traced.problem or weighed.problem:
            warnings.append(f"Left out: {problem}")
            continue
        found.append(stacks(name, weighed.values[name], traced.ran.text, files))
        for key, metric in _results(weighed.ran)[0].secondary_metrics.items():
            if key.endswith("gc.alloc.rate.norm") and not isinstance(metric.score, str):
                found[-1] = dataclasses.replace(found[-1], allocated=round(metric.score))
    if not found:
        raise side.failure("measurement_failed", warnings[0])
    return found, warnings


MEASURING = Measuring(survey, sampler, profile)
