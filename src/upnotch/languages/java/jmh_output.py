"""Reads what JMH writes: the JSON results of a run, and the report of its stack profiler.

upnotch runs JMH in two checkouts (*sides*), which may take *turns*: one is suspended while the other runs. JMH's clock
goes on meanwhile, so its times are scaled down to the side's own share. A `CommandRun` has one side's output and its
turns.
"""

import functools
import re
from collections.abc import Collection, Iterator

import msgspec

from upnotch.core.text import one_line
from upnotch.languages.java.sources import class_and_method, source_file
from upnotch.measure import sampled
from upnotch.measure.command_run import CommandRun
from upnotch.measure.reader import UnreadableError
from upnotch.measure.worker import Stacks

# The measured command prints this line after JMH has ended, and then JMH's file of results.
RESULTS_HEADING = "== JMH's results"
_NS_PER_UNIT = {"ns/op": 1, "us/op": 1e3, "ms/op": 1e6, "s/op": 1e9}
_MOST_UNIT_CHARACTERS = 40
# Such as `Iteration   1: `. The lines of the warm-up start with `# Warmup` instead.
_ITERATION_STARTS = re.compile(r"^Iteration +\d+: ", re.MULTILINE)
# Such as ` 30.0%  45.0% p.Sum.add:9`, with the frames of the callers on indented lines below it.
_PROFILED_STACK = re.compile(r"^ *(?P<pct>[\d.,]+)% +[\d.,]+% (?P<frames>\S+(?:\n {14}\S+)*)$", re.MULTILINE)
_FRAME = re.compile(r"(\S+):(\d+)")
# The classes that JMH generates around a benchmark have this in their names.
_GENERATED_CLASS_MARK = "_jmhTest"


class _JmhMetric(msgspec.Struct, rename="camel"):
    """One number in JMH's JSON results."""

    # JMH writes "NaN" as a string.
    score: float | str
    score_unit: str


class _JmhResult(msgspec.Struct, rename="camel"):
    """One benchmark in JMH's JSON results."""

    benchmark: str
    mode: str
    primary_metric: _JmhMetric
    secondary_metrics: dict[str, _JmhMetric] = {}


def times(name: str, method: str, ran: CommandRun) -> Iterator[tuple[str, float]]:
    """Yield a name and the nanoseconds per call for each result.

    The result of `method` is yielded under `name`. Any other result gets an empty name, which the caller refuses.
    """
    for result in _results(ran):
        metric = result.primary_metric
        if result.mode != "avgt" or metric.score_unit not in _NS_PER_UNIT:
            unit = one_line(f"{metric.score_unit} ({result.mode})")[:_MOST_UNIT_CHARACTERS]
            raise UnreadableError(f"its result has the unit {unit}, where an average time was asked for.")
        score = float("nan") if isinstance(metric.score, str) else metric.score
        ns = score * _NS_PER_UNIT[metric.score_unit] * _own_share(ran)
        yield (name if result.benchmark == method else "", ns)


def allocated_bytes(ran: CommandRun) -> int | None:
    """Return the bytes that one call allocates, from a run with `-prof gc`."""
    allocated = None
    for name, metric in _results(ran)[0].secondary_metrics.items():
        if name.endswith("gc.alloc.rate.norm") and not isinstance(metric.score, str):
            allocated = round(metric.score)
    return allocated


def _results(ran: CommandRun) -> list[_JmhResult]:
    """Return the JSON results at the end of the output.

    JMH writes them once the benchmark's JVM has ended, so nothing that a benchmark prints is among them.
    """
    try:
        return msgspec.json.decode(ran.text.rpartition(RESULTS_HEADING)[2], type=list[_JmhResult])
    except msgspec.DecodeError:
        raise UnreadableError("JMH's results are missing or cut short.") from None


def _own_share(ran: CommandRun) -> float:
    """Return the part of JMH's timed span in which this side ran.

    The span reaches from the start of the first iteration after the warm-up to the result of the last iteration. Where
    the output does not show both, the whole run stands in for the span.
    """
    output = ran.output
    iteration_starts = [iteration.start() for iteration in _ITERATION_STARTS.finditer(output)]
    if not iteration_starts:
        return ran.share()
    last_result = output.find("/op", iteration_starts[-1])
    if last_result < 0:
        return ran.share()
    # `printed_at` tells when an offset of the output arrived. `share` takes a span's length and the offset at its end.
    seconds = ran.printed_at(last_result) - ran.printed_at(iteration_starts[0])
    return ran.share(seconds, last_result) if seconds > 0 else ran.share()


def stacks(name: str, ns: float, output: str, files: Collection[str]) -> sampled.Sampled:
    """Return a benchmark's profile within the source `files`, from the `output` of `-prof stack`.

    `ns` is the time of one call. Only running threads count. A stack with no frame of the project or of JMH's generated
    classes belongs to the JVM itself, and is left out.
    """
    working_threads = output.partition("[Thread state: RUNNABLE]")[2].partition("[Thread state:")[0]
    file_of_method = functools.cache(lambda method: source_file(method, files))
    # Each entry is a weight, with the stack's places (a file and a line) from the innermost call outwards.
    weighted_stacks: Stacks = []
    method_by_place: dict[tuple[str, int], str] = {}
    for stack in _PROFILED_STACK.finditer(working_threads):
        places = []
        for method, line in _FRAME.findall(stack["frames"]):
            if file := file_of_method(method):
                places.append((file, int(line)))
                method_by_place[file, int(line)] = method
        if places or _GENERATED_CLASS_MARK in stack["frames"]:
            # A stack's weight is a whole number, and JMH gives a percentage with one decimal in the user's locale.
            per_mille = round(10 * float(stack["pct"].replace(",", ".")))
            weighted_stacks.append((per_mille, places))
    return sampled.Sampled(name, weighted_stacks, ns, functions=_functions(method_by_place))


def _functions(method_by_place: dict[tuple[str, int], str]) -> dict[tuple[str, int], tuple[str, int]]:
    """Return the name and the first line of the method at each place. The lowest sampled line counts as the first."""
    first_lines: dict[str, int] = {}
    for (_, line), method in method_by_place.items():
        first_lines[method] = min(line, first_lines.get(method, line))
    return {place: (class_and_method(method), first_lines[method]) for place, method in method_by_place.items()}
