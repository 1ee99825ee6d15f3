"""Measures benchmarks that a language's own tool runs and times.

The code for each tool describes its commands as `Batch`es. A *side* is a checkout in which they run. This module runs
batches on one side, for a profile or for the *survey* of the baseline commit. It also takes *pairs*, in which a
candidate change and its parent commit run in turns. A `Pace` says how closely those two share the machine, and
`Pace.APART` means one after the other.

`side.failure` makes the error for a fault on a side. On the candidate's side it refuses the change, with the reason
code given. On any other it is for the user to mend. `layout_variables(seed)` is the environment that gives both sides
one seed and one memory layout.
"""

import math
import shlex
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from upnotch.core.config import PEAK_MEMORY
from upnotch.core.errors import ReasonError, UsageError
from upnotch.core.text import quote, some, trouble
from upnotch.execution import tree
from upnotch.execution.side import Side
from upnotch.measure import pace, turns
from upnotch.measure.command_run import CommandRun
from upnotch.measure.pace import Pace, ThreadActivity
from upnotch.measure.reader import UnreadableError
from upnotch.measure.sampled import Profiled, Sampled
from upnotch.measure.selection import fresh_seed, matching
from upnotch.measure.side_shell import SideShell
from upnotch.measure.worker import layout_variables
from upnotch.verdict.facts import Survey, error_texts
from upnotch.verdict.series import Pair, Values

# Work may keep this many further cores busy and still be held to one core. A garbage collector or a compiler in the
# background is no reason to give that up.
_MOST_PARALLEL = 0.4
_NAMES_SHOWN = 3
_LOGGED_LINES = 200


@dataclass(frozen=True)
class Batch:
    """One command, and the benchmarks that it measures."""

    names: Sequence[str]
    command: str
    # Gives the name and nanoseconds per operation of each result that the tool reported, less the other side's turns
    # (see `CommandRun.share`). It is called after the side's last command, and may raise `UnreadableError`.
    read: Callable[[CommandRun], Iterable[tuple[str, float]]]


# Returns the batches that measure these benchmarks on a side, with this seed. Both sides get as many, in one order.
BatchPlanner = Callable[[Side, Sequence[str], int], list[Batch]]


def fresh_copy(side: Side, program: Path, arguments: Sequence[str], folder: str = ".") -> str:
    """Return a command that runs a copy of a built program.

    Where a file's pages lie in memory shifts its speed, so each pair makes a copy of its own.
    """
    copy = str(side.tmp / program.name)
    copying = f"[ -e {shlex.quote(copy)} ] || {shlex.join(['cp', str(program), copy])}"
    return f"{copying}; cd {shlex.quote(folder)} && exec {shlex.join([copy, *arguments])} 2>&1"


def results(side: Side, batch: Batch, ran: CommandRun) -> dict[str, float]:
    """Return each benchmark's nanoseconds per operation. Anything but exactly one result for each is a failure."""
    if ran.code:
        raise _exit_failure(side, batch, ran)
    names, shown = some(batch.names, _NAMES_SHOWN), trouble(ran.text)
    try:
        reported = list(batch.read(ran))
    except UnreadableError as error:
        raise side.failure("measurement_failed", f"{names}: {error}{shown}") from None
    values = dict(reported)
    if gone := [name for name in batch.names if name not in values]:
        message = f"No result for {some(gone)}: a benchmark is gone, renamed or skipped, or the output is cut short."
        raise side.failure("measurement_failed", message + shown)
    if len(reported) > len(batch.names):
        raise side.failure("measurement_tampered", f"Measuring {names} gave more results than benchmarks.{shown}")
    if impossible := [name for name, value in reported if not 0 < value < math.inf]:
        raise side.failure("measurement_failed", f"The time of {some(impossible)} is not a positive number.{shown}")
    return values


def _exit_failure(side: Side, batch: Batch, ran: CommandRun) -> ReasonError:
    """Log a batch that has ended with an exit code other than 0, and return its error."""
    side.transcript.write(f"[{side.label}] $ {batch.command}{quote(ran.text, _LOGGED_LINES)}")
    message = f"{some(batch.names, _NAMES_SHOWN)} failed when measured, with exit code {ran.code}.{trouble(ran.text)}"
    return side.failure("measurement_failed", message)


@dataclass(frozen=True)
class SoloRun:
    """A batch that has run on one side only. It has either values or a problem."""

    ran: CommandRun
    values: dict[str, float]
    problem: str = ""
    # The peak of all the batches that ran in the same shell.
    peak_mem_mb: float = 0.0


def run_alone(side: Side, batches: Sequence[Batch]) -> list[SoloRun]:
    """Run the batches on one side, and return a result for each. One that fails or hangs does not stop the others."""
    runs: list[SoloRun] = []
    while len(runs) < len(batches):
        runs += _run_in_one_shell(side, batches, first=len(runs))
    return runs


def _run_in_one_shell(side: Side, batches: Sequence[Batch], first: int) -> list[SoloRun]:
    """Run the batches from `first` on, up to and including one that ends the shell, as by a timeout."""
    seed, remaining = fresh_seed(), batches[first:]
    ended: list[CommandRun] = []
    broken_off: list[SoloRun] = []
    peak_mem_mb = 0.0
    try:
        with turns.start_shells({side: [batch.command for batch in remaining]}, layout_variables(seed)) as (shell,):
            for number, batch in enumerate(remaining, start=first + 1):
                side.transcript.step(f"benchmark {number} of {len(batches)}")
                side.transcript.write(f"[{side.label}] $ {batch.command}")
                ended += turns.run_next([shell], Pace.APART, [ThreadActivity()], seed)
        peak_mem_mb = shell.child.end().peak_mem_mb
    except ReasonError as error:
        broken_off.append(SoloRun(CommandRun(), {}, without_side(error)))
    runs = []
    for batch, ran in zip(remaining, ended, strict=False):
        side.transcript.took("measure", ran.seconds)
        try:
            runs.append(SoloRun(ran, results(side, batch, ran), peak_mem_mb=peak_mem_mb))
        except ReasonError as error:
            runs.append(SoloRun(ran, {}, without_side(error)))
    return runs + broken_off


def without_side(error: ReasonError) -> str:
    """Return the message of a side's failure, without its opening words, which name the side."""
    return error.message.partition(": ")[2]


def only_times(side: Side, batches: Sequence[Batch], why: str) -> Profiled:
    """Return the profile of a language that has no profiler: each benchmark's time, with `why` as a warning."""
    runs = run_alone(side, batches)
    # The empty list stands where a profiler's stacks would be.
    times = [Sampled(name, [], ns) for run in runs for name, ns in run.values.items()]
    return times, [why, *(f"Left out: {run.problem}" for run in runs if run.problem)]


def chosen(side: Side, ids: Mapping[str, str]) -> dict[str, str]:
    """Return the benchmarks that `measure.benchmarks` matches. `ids` has each one's `file::name` by its name."""
    names = matching(ids, side.config.measure.benchmarks)
    if ids and not names:
        raise UsageError(f"`measure.benchmarks` matches none of {some(ids)}. Correct it in upnotch.toml.")
    return {name: ids[name] for name in names}


def survey(
    side: Side, ids: Mapping[str, str], runs: Sequence[SoloRun], problems: Mapping[str, str], none_found: str
) -> Survey:
    """Sum up the baseline, from the last run of each benchmark that worked.

    `problems` says what is wrong with each of the others, and `none_found` is the error if there is no benchmark.
    """
    values = {name: value for run in runs for name, value in run.values.items() if name not in problems}
    warnings = []
    if problems:
        first_problem = next(iter(problems.values()))
        if not values:
            raise side.failure("measurement_failed", first_problem, "\n".join(problems.values()))
        warnings.append(f"Left out, as they fail or are skipped at the baseline: {some(problems)}. {first_problem}")
    if not values:
        raise UsageError(none_found)
    names = [name for name in ids if name in values]
    return Survey(
        unit="ns",
        values={name: values[name] for name in names},
        ids={name: ids[name] for name in names},
        seconds={name: run.ran.seconds / len(run.values) for run in runs for name in run.values},
        # Memory is tracked only if the user's [guards] limit its growth.
        metrics={PEAK_MEMORY: max(run.peak_mem_mb for run in runs)} if PEAK_MEMORY in side.config.guards else {},
        left_out=list(problems),
        warnings=warnings,
        errors=error_texts(problems.values()),
    )


class BenchmarkTime(NamedTuple):
    """One benchmark on one side: what the tool reported, and what its whole command took by upnotch's clock."""

    call_ns: float
    command_seconds: float


class _BatchPair(NamedTuple):
    """A batch as each side was given it and ran it, the parent's first."""

    batches: Sequence[Batch]
    runs: Sequence[CommandRun]
    # Whether it took turns, and then turned out to wait, so that its times cannot be trusted.
    was_unfair: bool


class BatchSampler:
    """Takes the pairs of one verdict, each benchmark at the closest pace that is fair to it.

    Unless the sides always run `apart`, each benchmark first runs once on each side, to see what its threads do.
    """

    def __init__(self, parent: Side, candidate: Side, plan: BatchPlanner, apart: bool = False) -> None:
        self._parent = parent
        self._sides = (parent, candidate)
        self._plan = plan
        self._is_always_apart = apart
        # Turns need Linux's /proc to watch the processes (`IS_VISIBLE`), and the user or a GPU may rule them out.
        self._can_take_turns = not apart and tree.IS_VISIBLE and parent.context.may_take_turns
        # What each side's threads have done in a batch, by the name of its first benchmark.
        self._activity = defaultdict[str, list[ThreadActivity]](lambda: [ThreadActivity(), ThreadActivity()])
        # Each benchmark's latest times, the parent's first.
        self.latest: dict[str, tuple[BenchmarkTime, BenchmarkTime]] = {}

    def __call__(self, names: Sequence[str], seed: int) -> Pair:
        # A benchmark's first run only shows what its threads do, and its times do not count.
        unseen = [name for name in names if name not in self.latest]
        if unseen and not self._is_always_apart:
            self._take(unseen, fresh_seed())
        pair, unfair = self._take(names, seed)
        if not unfair:
            return pair
        taken_apart, _ = self._take(unfair, seed)
        return replace(pair, benchmarks=pair.benchmarks | taken_apart.benchmarks)

    def _pace(self, name: str) -> Pace:
        """Return the pace for a benchmark. Until it has run once, the sides go one after the other.

        After that, they take turns unless the work waits. Waiting goes on while a process is suspended, so in turns it
        would seem to cost nothing.
        """
        if not self._can_take_turns or name not in self.latest:
            return Pace.APART
        return pace.choose(self._activity[name], _MOST_PARALLEL)

    def _take(self, names: Sequence[str], seed: int) -> tuple[Pair, list[str]]:
        """Return one pair, and the benchmarks in it that turned out to wait, and so have to be measured apart."""
        plans = {side: self._plan(side, names, seed) for side in self._sides}
        commands = {side: [batch.command for batch in batches] for side, batches in plans.items()}
        with turns.start_shells(commands, layout_variables(seed)) as shells:
            batch_pairs = [
                self._run(shells, batches, seed + number)
                for number, batches in enumerate(zip(*plans.values(), strict=True))
            ]
        benchmarks: dict[str, Values] = {}
        unfair: list[str] = []
        for batch_pair in batch_pairs:
            benchmarks |= self._read(batch_pair)
            if batch_pair.was_unfair:
                unfair += batch_pair.batches[0].names
        metrics = {}
        if PEAK_MEMORY in self._parent.facts.survey.metrics:
            old_peak, new_peak = (shell.child.end().peak_mem_mb for shell in shells)
            metrics[PEAK_MEMORY] = (old_peak, new_peak)
        return Pair(benchmarks, metrics=metrics), unfair

    def _run(self, shells: Sequence[SideShell], batches: Sequence[Batch], seed: int) -> _BatchPair:
        """Run the next batch on both sides. A failure is raised at once, which spares the later batches."""
        names = batches[0].names
        used_pace = self._pace(names[0])
        runs = turns.run_next(shells, used_pace, self._activity[names[0]], seed)
        self._parent.transcript.write(f"{some(names, _NAMES_SHOWN)}: {used_pace.value}")
        for side, batch, ran in zip(self._sides, batches, runs, strict=True):
            if ran.code:
                raise _exit_failure(side, batch, ran)
        was_unfair = used_pace is not Pace.APART and self._pace(names[0]) is Pace.APART
        return _BatchPair(batches, runs, was_unfair)

    def _read(self, batch_pair: _BatchPair) -> dict[str, Values]:
        """Return both sides' values for each benchmark of a batch, and remember them as the latest."""
        old, new = map(results, self._sides, batch_pair.batches, batch_pair.runs)
        old_run, new_run = batch_pair.runs
        for name in old:
            self.latest[name] = BenchmarkTime(old[name], old_run.seconds), BenchmarkTime(new[name], new_run.seconds)
        return {name: (old[name], new[name]) for name in old}
