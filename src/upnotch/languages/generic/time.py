"""Measures the wall time of any command, for `measure.kind = "time"`. What it prints and writes has to stay the same.

A *side* is one checkout: the candidate change, or the parent that it has to beat. `survey` runs the command on the
unchanged code (the *baseline*), and `sampler` takes *pairs*, each one run on both sides. Where that is safe and fair,
the sides run in *turns*: one is suspended while the other runs for a moment, so that load hits both alike. Each run
gets a *seed*, a random number in UPNOTCH_SEED from which the command may draw its inputs. `layout_variables` passes it
on, and makes the memory layout follow from it.
"""

import contextlib
import dataclasses
import functools
import itertools
from collections.abc import Iterator, Sequence

import psutil
from msgspec.structs import replace

from upnotch.execution import tree
from upnotch.execution.child import Finished
from upnotch.execution.context import Context
from upnotch.execution.gpus import inventory
from upnotch.execution.side import Role, Side
from upnotch.languages import suites
from upnotch.languages.kind import Measuring
from upnotch.measure import command, command_survey, failures, output, pace, turns
from upnotch.measure.figures import Figure
from upnotch.measure.pace import Pace, ThreadActivity
from upnotch.measure.selection import fresh_seed
from upnotch.measure.worker import layout_variables
from upnotch.oracle.command_input import calibration
from upnotch.verdict.checks import Check, unchecked
from upnotch.verdict.facts import Survey
from upnotch.verdict.series import TakePair

_METRIC_NAME = "time"
_NAME_IN_MESSAGES = "The timed command"
# A first run fills the file cache and compiles bytecode. So a command that is shorter than this gets a pair that is
# thrown away. A longer command would not notice the difference.
_WARM_UP_UNDER_SECONDS = 5
# The sides take turns only if the command computes for more than this share of its time.
_BUSY_SHARE = 0.8
# A command that is shorter than this would have too few turns.
_TURNS_FROM_SECONDS = 0.02
# In turns two commands run at once, so each may need only this share of the machine's memory.
_MOST_MEMORY_SHARE = 1 / 8
_BYTES_PER_MB = 2**20
# The sides share one core only if the command keeps at most this many cores busy besides its first.
_MOST_FURTHER_CORES = 0.15
# A helper process, such as that of Python's multiprocessing, needs no longer than this to end after its command.
_HELPER_SECONDS = 0.25


def _read_time(side: Side, done: Finished) -> dict[str, Figure]:
    """Return the run's own time, in nanoseconds."""
    return {_METRIC_NAME: Figure(done.seconds * 1e9)}


def _comparison(sides: Sequence[Side], with_files: bool) -> output.OutputComparison:
    """Return what compares the command's outputs. A test runner's durations are no answer, and may change."""
    context, line = sides[0].context, command.line(sides[0])
    if not suites.are_measured(context):
        return output.OutputComparison(_NAME_IN_MESSAGES, line, sides, with_files)
    if not suites.are_editable(context):
        return output.OutputComparison(_NAME_IN_MESSAGES, line, sides, with_files, suites.without_durations)
    # Edited tests have other dots, names and warnings too. Only the exit code is left to compare.
    return output.OutputComparison(_NAME_IN_MESSAGES, line, sides, answer_in=lambda _: "")


def survey(side: Side) -> Survey:
    """Time the command at the baseline. Learn how steady its output is, and whether two runs of it can take turns."""
    comparison = _comparison([side], with_files=True)
    outputs: list[output.Outputs] = []

    def run_and_keep_outputs(_: Side, seed: int) -> Finished:
        done = command.run(side, seed)
        outputs.append(comparison.read(side, done))
        return done

    # The first two runs share a seed, which shows what varies by itself.
    shared_seed = fresh_seed()
    seeds = itertools.chain((shared_seed, shared_seed), iter(fresh_seed, None))
    with calibration.watch(side) as watch:
        watch.start()
        samples = command_survey.first_samples(side, _read_time, seeds, run_and_keep_outputs)
    # A time is always compared with statistics, even if these runs happen to agree exactly.
    timings = command_survey.survey(samples, can_be_exact=False)
    first, second, *with_other_seeds = outputs
    # `learn` notes which lines vary under one seed, and `checks` says what is left that can be compared.
    steady = comparison.learn([first, second])
    checks = comparison.checks(first)
    # A run's outputs are what it printed, and one more entry for each file that it wrote.
    writes_files = any(len(run_outputs) > 1 for run_outputs in outputs)
    # If the outputs do not follow the seed, the user is later told that a gain may hold for one input only.
    follows_seed = _changes_with_seed(first, second, with_other_seeds)
    if follows_seed:
        # The difference may come from a clock in the output, and not from the seed. A clock does not go back, so
        # one more run with the first seed tells the two apart.
        run_and_keep_outputs(side, shared_seed)
        follows_seed = _changes_with_seed(first, outputs[-1], with_other_seeds)
    takes_turns = _suits_turns([sample.done for sample in samples])
    found = replace(
        timings, checks=checks, writes_files=writes_files, follows_seed=follows_seed, takes_turns=takes_turns
    )
    # A test suite's files are no input that could be another.
    if follows_seed or suites.are_measured(side.context) or not side.config.oracle.enabled:
        return found
    reference = calibration.Reference(samples[1].done, second, shared_seed, steady)
    return replace(found, varied_input=calibration.calibrate(side, watch.opened(), reference))


def _changes_with_seed(first: output.Outputs, same_seed: output.Outputs, other_seeds: Sequence[output.Outputs]) -> bool:
    """Whether some output of the first run is the same again under its seed, and differs under another."""
    return any(
        content == same_seed.get(name) and any(other.get(name) != content for other in other_seeds)
        for name, content in first.items()
    )


def _suits_turns(runs: Sequence[Finished]) -> bool:
    """Whether the command computes for long enough after its first run, and leaves memory for a second copy of it."""
    cold, *warm = runs
    is_busy = any(run.seconds > _TURNS_FROM_SECONDS and run.cpu_seconds > _BUSY_SHARE * run.seconds for run in warm)
    return is_busy and cold.peak_mem_mb * _BYTES_PER_MB < psutil.virtual_memory().total * _MOST_MEMORY_SHARE


@contextlib.contextmanager
def sampler(parent: Side, candidate: Side) -> Iterator[TakePair]:
    """Yield the function that takes one pair, and that compares the outputs of the pair's two runs."""
    context = parent.context
    # The oracle is upnotch's check that a change leaves the outputs alone. Code that was kept has passed it already.
    # When such code is measured again, its side has another role than CANDIDATE, and it is only timed.
    compares = context.config.oracle.enabled and candidate.role is Role.CANDIDATE
    # `writes_files` is None where an older release made the survey and did not look.
    with_files = compares and context.facts.survey.writes_files is not False
    comparison = _comparison((parent, candidate), with_files)

    def compare_outputs(runs: dict[Side, Finished], seed: int) -> list[Check]:
        if not compares:
            return [unchecked("output", "The oracle is switched off.")]
        has_crashed = output.crashed(runs[candidate]) and not failures.ends_normally(candidate, runs[candidate])
        if has_crashed or not failures.ends_normally(parent, runs[parent]):
            # Reading the run's time is about to fail, and says why.
            return []
        # `check` runs the command again where the outputs differ, and refuses the candidate if the difference repeats.
        checks = comparison.check(runs, functools.partial(command.run, seed=seed))
        # A process that is left running is ended with the command, so its work would be missing from the output. Only
        # where the output could not be compared does such a process need a check of its own.
        was_compared = bool(checks) and checks[-1].has_passed
        if not was_compared and runs[candidate].left_running and not runs[parent].left_running:
            _refuse_background_work(candidate, seed)
        return checks

    run_both = _CommandInTurns(parent, candidate) if _may_take_turns(context) else None
    take_pair = command.pairs(parent, candidate, _read_time, compare_outputs, run_both)
    # `facts.seconds` has how long a run took at the baseline.
    if context.facts.seconds["measure"] < _WARM_UP_UNDER_SECONDS:
        take_pair([_METRIC_NAME], fresh_seed())
    yield take_pair


def _may_take_turns(context: Context) -> bool:
    """Whether the command may run on both sides at once.

    The two runs must not meet at a port, in a shared folder, or on a GPU, whose work no signal suspends. Turns also
    need a system that shows a command's processes and threads in /proc (`tree.IS_VISIBLE`).
    """
    config = context.config
    # `reaches_outside` is true if the config opens the sandbox to a network, a service or a further folder.
    is_isolated = context.is_sandboxed and not config.reaches_outside
    # A run of an earlier release has not looked whether its command uses the machine's GPU.
    if context.facts.gpus is None and inventory.device_files():
        return False
    return context.may_take_turns and context.facts.survey.takes_turns and is_isolated and tree.IS_VISIBLE


def _refuse_background_work(side: Side, seed: int) -> None:
    """Run the command again, and refuse it if a process of its own outlives it by more than a moment."""
    side.sweep()
    with_pause = f"(\n{command.line(side)}\n); sleep {_HELPER_SECONDS}"
    if side.shell("measure", with_pause, layout_variables(seed)).left_running:
        raise side.failure(
            "measurement_tampered",
            "The command ends while a process that it started is still running, so that work is not timed. "
            "Wait for it.",
        )


class _CommandInTurns:
    """Runs the command on both sides at once, in turns. A side's time is what it had of the turns."""

    def __init__(self, parent: Side, candidate: Side) -> None:
        self._sides = (parent, candidate)
        # These gather, from run to run, what each side's threads do.
        self._activities = (ThreadActivity(), ThreadActivity())

    def __call__(self, seed: int) -> dict[Side, Finished]:
        """Run the command once on each side with this seed, and return each run with that side's own seconds."""
        used_pace = self._fair_pace()
        lines = {side: command.line(side) for side in self._sides}
        commands = {side: [line] for side, line in lines.items()}
        with turns.start_shells(commands, layout_variables(seed), listen=False) as shells:
            runs = turns.run_next(shells, used_pace, self._activities, seed)
        if used_pace is not Pace.APART and self._fair_pace() is Pace.APART:
            # This run has shown that turns are unfair to a side, so it is repeated without them.
            return self(seed)
        finished = {}
        for shell, ran in zip(shells, runs, strict=True):
            done = shell.child.end()
            seconds = ran.seconds
            if used_pace is Pace.CORE:
                # The sides have shared one core, so a side's time is its CPU time plus the time in which it only
                # waited. The operating system's sum misses a process that nobody waited for, and the CPU time that
                # upnotch saw (`used`) misses a process's last moment, so the larger counts.
                seconds = max(done.cpu_seconds, ran.used) + ran.waited
            side = shell.side
            side.transcript.write(f"[{side.label}] $ {lines[side]}  ({used_pace.value})")
            finished[side] = side.record("measure", dataclasses.replace(done, seconds=seconds))
        return finished

    def _fair_pace(self) -> Pace:
        """Return how the sides may share the machine, going by what their threads have done in the runs so far.

        The pace is `APART`, one side after the other, until upnotch has looked at the threads at least once. Then it is
        turns on one core (`CORE`), or on all cores for parallel work. It stays apart if a side mostly waits, or waits
        more than the other, since waiting goes on while a side is suspended and would seem free.
        """
        has_run = self._activities[0].looks > 0
        return pace.choose(self._activities, _MOST_FURTHER_CORES) if has_run else Pace.APART


MEASURING = Measuring(survey, sampler, read_alone=_read_time)
