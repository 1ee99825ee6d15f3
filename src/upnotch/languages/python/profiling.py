"""Profiles Python benchmarks, or every Python process of a measured command, with the profiler probes.

This serves `upnotch profile`. A probe is a script of upnotch's that runs in the project's interpreter, and a side is
the checkout that is profiled. `Stacks` has the samples: each is a number of nanoseconds, with the path and number of
each of the project's lines that was running. `Profiled` is the list of profiles and the list of warnings.
"""

from collections.abc import Sequence
from pathlib import Path

import msgspec

from upnotch.core.errors import UsageError
from upnotch.core.text import some
from upnotch.execution.side import Side
from upnotch.languages.python import start_up, visits
from upnotch.languages.python.source_functions import FunctionFinder
from upnotch.measure import command as measured_command
from upnotch.measure.sampled import Profiled, Sampled, pick, seconds_each
from upnotch.measure.selection import matching
from upnotch.measure.worker import Message, Stacks, Worker

_NS_PER_SECOND = 1e9
_NO_BENCHMARKS = "No benchmarks were found in the commit. Commit them, or correct [measure] in upnotch.toml."


class _SavedProfile(msgspec.Struct):
    """What the profiler has saved of one process."""

    stacks: Stacks


def benchmarks(side: Side, files: Sequence[str], pattern: str | None) -> Profiled:
    """Profile the benchmarks in these files that are in the score, or those that match the pattern."""
    if not files:
        raise UsageError(_NO_BENCHMARKS)
    chosen_names: list[str] = []
    answers: dict[str, Message] = {}

    def choose(collected: dict[str, str]) -> list[str]:
        chosen_names.extend(_names_to_profile(side, collected, pattern))
        return chosen_names

    def sample(name: str, worker: Worker) -> None:
        # The more benchmarks there are, the shorter each is sampled.
        worker.send(do="profile", seconds=seconds_each(len(chosen_names)))
        answers[name] = worker.expect("profiled")

    report = visits.visit_benchmarks(side, files, choose, sample, inside="profiler")
    if not report.ids:
        raise UsageError(_NO_BENCHMARKS)
    finder = FunctionFinder(side.path)
    profiles = [_benchmark_profile(name, test, answers[name], finder) for name, test in report.ids.items()]
    warnings = [f"Left out, as they fail or are skipped: {some(report.problems)}."] if report.problems else []
    return profiles, warnings


def _names_to_profile(side: Side, collected: dict[str, str], pattern: str | None) -> list[str]:
    """Pick from the benchmarks that the run measures, or, where there is no run, from those that the config names.

    `collected` has the id of every benchmark, by its name.
    """
    if not collected:
        return []
    # The survey lists the benchmarks that the baseline has found. It is empty before `upnotch baseline`.
    measured_ids = set(side.facts.survey.ids.values())
    if not measured_ids:
        measured_ids = {collected[name] for name in matching(collected, side.config.measure.benchmarks)}
    measured = {name: test for name, test in collected.items() if test in measured_ids}
    # `pick` takes those that match the pattern, or without a pattern those in the score.
    return list(dict.fromkeys(pick(side, measured, pattern)))


def _benchmark_profile(name: str, test: str, answer: Message, finder: FunctionFinder) -> Sampled:
    """Return one benchmark's profile, with the time of one call. `test` is its id, `file::name`."""
    # The probe subtracts the cost of the calls that it has added to the code, which may leave a sum below zero.
    total_ns = max(0, sum(ns for ns, _ in answer.stacks))
    return Sampled(
        name,
        answer.stacks,
        total_ns / max(answer.calls, 1),
        allocated=answer.allocated,
        file=test.partition("::")[0],
        functions=finder.functions_in(answer.stacks),
    )


def command(side: Side, pattern: str | None) -> Profiled:
    """Run the measured command once, and sample every Python process that it starts, however it starts them."""
    if pattern:
        raise UsageError(f"The measure is one command, so there is no benchmark to pick. Leave out `{pattern}`.")
    side.transcript.step("profiling the command")
    finished, folder = start_up.run_with_probe(side, measured_command.line(side), "process_profiler", str(side.path))
    if not finished.ok:
        raise side.failed("measurement_failed", "Under the profiler, the measured command", finished)
    stacks = _saved_stacks(side, folder)
    functions = FunctionFinder(side.path).functions_in(stacks)
    ns = finished.seconds * _NS_PER_SECOND
    return [Sampled("command", stacks, ns, peak_mem_mb=finished.peak_mem_mb, functions=functions)], []


def _saved_stacks(side: Side, folder: Path) -> Stacks:
    """Return the stacks of all processes that ran some of the project's code."""
    stacks: Stacks = []
    for file in folder.glob("*.json"):
        try:
            process_stacks = msgspec.json.decode(file.read_bytes(), type=_SavedProfile).stacks
        except msgspec.DecodeError:
            raise side.failure("measurement_failed", f"Something else wrote to {file}. Try again.") from None
        # A launcher or a helper that runs none of the project only waits, as a rule.
        if any(stack for _, stack in process_stacks):
            stacks += process_stacks
    return stacks
