"""Runs each Python benchmark once for `init`, to time it roughly and to see which functions it runs.

`init` uses that to choose benchmarks, and to check that they reach the scope, the code that experiments may edit. They
run in a side, which is a checkout, under a probe, which is a script of upnotch's in the project's interpreter.

A function is named `file:line:name`, or `module::name` if it is compiled.
"""

import functools
from collections.abc import Collection, Sequence
from typing import NamedTuple

from upnotch.core.config import DRAFT
from upnotch.core.errors import UsageError
from upnotch.core.text import quote, some
from upnotch.execution.side import Side
from upnotch.languages.detection import NoBenchmarksError
from upnotch.languages.python import visits
from upnotch.languages.timing import BenchmarkTiming, BenchmarkTimings, is_compiled_function
from upnotch.measure import lockstep
from upnotch.measure.worker import Worker

# All benchmarks share this much time.
_LIMIT_SECONDS = 120
# The probe gives up on a benchmark that overruns its share, with an error of this name.
_TOO_SLOW_ERROR = "TooSlow"
# A benchmark with longer calls is timed and not traced.
_LONGEST_TRACED_CALL_NS = 3e9
# Behind functions whose names start like this, the scope may be at work unseen: in generated code, in other threads or
# in other processes.
_OPAQUE_FUNCTIONS = (
    *("<generated>", "_thread::", "_posixsubprocess::"),
    *("posix::fork", "posix::posix_spawn", "posix::system"),
)
# The probe reports this one name for all functions of installed libraries.
_LIBRARY_FUNCTION = "<library>::"
_QUOTED_LINES = 3


class _Trace(NamedTuple):
    """How long one call of a benchmark takes, and all the functions that it runs."""

    call_ns: float
    functions: set[str]


class _Scope:
    """Tells which functions belong to the code that experiments may edit."""

    def __init__(self, side: Side, benchmark_files: Sequence[str]) -> None:
        self._paths = side.context.paths(benchmark_files)
        # `natives` has the dotted names of the modules that the project's build compiles.
        self._compiled_packages = {module.partition(".")[0] for module in side.facts.natives}

    def own(self, functions: Collection[str]) -> set[str]:
        """Return the functions that are in an editable file, or in a package that the project's build compiles."""
        files = {_place(function) for function in functions if not is_compiled_function(function)}
        editable = set(filter(self._paths.editable, files))
        return {
            function
            for function in functions
            if _place(function) in editable or _place(function).partition(".")[0] in self._compiled_packages
        }

    def is_surely_missed(self, functions: Collection[str]) -> bool:
        """Whether a benchmark that ran these functions ran none of the scope. Not all calls into compiled code show."""
        is_opaque = any(function.startswith(_OPAQUE_FUNCTIONS) for function in functions)
        if self._compiled_packages or is_opaque or not functions:
            return False
        return not self.own(functions)


def _place(function: str) -> str:
    """Return the file or the module that a function is in."""
    return function.partition(":")[0]


def time_benchmarks(files: Sequence[str], side: Side) -> BenchmarkTimings:
    """Time and trace the config's benchmarks in `files`, and report those that fail or that miss the scope."""
    report, traces = _trace(side, files, side.config.measure.benchmarks)
    scope = _Scope(side, files)
    too_slow = {test for test, problem in report.problems.items() if _TOO_SLOW_ERROR in problem.text}
    warnings = []
    failing = [test for test, problem in report.problems.items() if problem.event == "failed" and test not in too_slow]
    if failing:
        first_error = quote(report.problems[failing[0]].text, _QUOTED_LINES)
        warnings.append(f"Left out, as they fail: {some(failing)}.{first_error}")
    outside = [name for name, trace in traces.items() if scope.is_surely_missed(trace.functions)]
    if len(outside) == len(traces):
        warnings.append(f"No benchmark was seen to run code in {some(side.config.scope)}. Check `scope`.")
        outside = []
    return BenchmarkTimings(
        working={
            name: BenchmarkTiming(
                report.ids[name], trace.call_ns, report.set_up_seconds[name], scope.own(trace.functions)
            )
            for name, trace in traces.items()
        },
        ids=report.collected,
        load_seconds=functools.partial(_load_seconds, side),
        start_seconds=report.start_seconds,
        is_traced=True,
        too_slow=[name for name, test in report.collected.items() if test in too_slow],
        # `unrelated` benchmarks are dropped, and only one that runs a library counts as such. One that runs neither the
        # scope nor a library may well be answered from a cache of the project's, so it stays.
        unrelated=[name for name in outside if _LIBRARY_FUNCTION in traces[name].functions],
        unrelated_phrase="time another library",
        warnings=warnings,
        outputs=[problem.text for problem in report.problems.values()],
    )


def find_draft_problem(benchmark_files: Sequence[str], side: Side) -> str:
    """Say why the benchmarks that an agent has written for `init --draft` will not do, or return "".

    Every benchmark has to run, and to reach the scope.
    """
    try:
        report, traces = _trace(side, [DRAFT], ["*"])
    except UsageError as error:
        # The message may start with "On the ...: ", which names the checkout. The agent has no use for that.
        return error.message.partition(": ")[2] if error.message.startswith("On the ") else error.message
    if report.problems:
        test, problem = next(iter(report.problems.items()))
        return f"{test} {problem.event}.{quote(problem.text)}"
    scope = _Scope(side, benchmark_files)
    if outside := [name for name, trace in traces.items() if scope.is_surely_missed(trace.functions)]:
        return f"The timed part of {some(outside)} runs no code in {some(side.config.scope)}."
    return ""


def _trace(side: Side, files: Sequence[str], patterns: Sequence[str]) -> tuple[visits.VisitReport, dict[str, _Trace]]:
    """Return the probe's report on the matching benchmarks, and the trace of each one that works, by name."""
    traces: dict[str, _Trace] = {}

    def visit(name: str, worker: Worker) -> None:
        call_ns = lockstep.time_alone(worker)
        functions: set[str] = set()
        if call_ns < _LONGEST_TRACED_CALL_NS:
            # The probe now traces the benchmark, and answers with the functions that it ran.
            worker.send(do="reach")
            functions = set(worker.expect("reached").ids)
        traces[name] = _Trace(call_ns, functions)

    report = visits.visit_benchmarks(side, files, patterns, visit, _LIMIT_SECONDS)
    if not report.ids:
        raise NoBenchmarksError(report.on_skips() or f"pytest collects no benchmark from {some(files)}.")
    return report, {name: traces[name] for name in report.ids}


def _load_seconds(side: Side, timings: Collection[BenchmarkTiming]) -> float:
    """Time how long the files of these benchmarks take to load by themselves, with their bytecode in place."""
    if not timings:
        return 0
    files = dict.fromkeys(timing.file for timing in timings)
    # All the files are loaded, but only the cheapest benchmark is set up, and nothing is timed there.
    cheapest = min(timings, key=lambda timing: timing.pair_seconds)
    return visits.visit_benchmarks(side, files, [cheapest.id], lambda *_: None).load_seconds
