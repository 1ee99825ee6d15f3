"""Measures a *kernel*: one hot Rust function, with a harness that checks its answers, times it and prints the result.

A *side* is one checkout: the candidate change, or the parent that it has to beat. `survey` runs the harness on the
unchanged code, and `sampler` takes *pairs*, each one run on both sides. Where the harness offers to pause between its
timings, the two sides run in *turns*, so that load hits both alike. A *seed* is a random number that the harness gets
in UPNOTCH_SEED, to draw its inputs from. The survey's result is later found in `side.facts.survey`.
"""

import contextlib
import dataclasses
from collections.abc import Iterator

from msgspec.structs import replace

from upnotch.core.config import Config, Guard
from upnotch.execution.child import Finished
from upnotch.execution.side import Side
from upnotch.languages.kind import Measuring
from upnotch.languages.rust.kernel_output import (
    GEOMEAN_PREFIX,
    WORST_PREFIX,
    check_run,
    fallback_checks,
    pairing_times,
    read_block,
)
from upnotch.measure import command, command_survey, pace, turns
from upnotch.measure.pace import Pace, ThreadActivity
from upnotch.measure.sampled import Profiled, Sampled, pick
from upnotch.measure.selection import fresh_seed
from upnotch.measure.worker import layout_variables
from upnotch.verdict.checks import Check, passed
from upnotch.verdict.facts import Survey
from upnotch.verdict.series import TakePair

# Unless the config says otherwise, the harness's worst time may get this many percent slower.
_WORST_CASE_GUARD_PCT = 5.0
# The sides share one core only if the harness keeps at most this many cores busy besides its first.
_MOST_FURTHER_CORES = 0.15
# The first pair runs one side after the other, to learn whether the sides may share one core, and so it is noisier.
# That pair is thrown away if a run takes less than this.
_WARM_UP_UNDER_SECONDS = 5
# The harness finds this number in UPNOTCH_TURN. It offers its turn to the other side by writing a byte to that file
# descriptor, and goes on when a byte comes back. upnotch's shell opens the descriptor as a copy of its stdout.
_TURN_DESCRIPTOR = "3"


def guards(config: Config, survey: Survey) -> dict[str, Guard]:
    """Return the guard that limits how much slower the worst time may get, unless the config has its own."""
    # The survey has the mean time, as `geomean_ns_per_byte`, say. The worst time is then `worst_ns_per_byte`.
    worst_names = {name.replace(GEOMEAN_PREFIX, WORST_PREFIX, 1) for name in survey.values}
    configured = {name.lower() for name in config.guards}
    return dict.fromkeys(worst_names - configured, Guard(_WORST_CASE_GUARD_PCT))


def survey(side: Side) -> Survey:
    """Run the harness a few times at the baseline, each time with another seed, and see whether it offers turns."""
    harness = _HarnessInTurns(side)

    def run_and_check(_: Side, seed: int) -> Finished:
        done = harness(seed)[side]
        check_run(side, done, seed)
        return done

    endless_seeds = iter(fresh_seed, None)
    # `read_block` reads the mean time, the worst time and the peak memory from what the harness prints.
    samples = command_survey.first_samples(side, read_block, endless_seeds, run_and_check)
    # With `can_be_exact`, a number that is the same under every seed is later compared without statistics.
    result = command_survey.survey(samples, can_be_exact=True)
    return replace(result, unit=result.unit or "ns", takes_turns=harness.has_offered_turns)


@contextlib.contextmanager
def sampler(parent: Side, candidate: Side) -> Iterator[TakePair]:
    """Yield the function that takes one pair. The sides run in turns if the harness offers to pause."""
    facts = parent.facts
    run_in_turns = _HarnessInTurns(parent, candidate) if facts.survey.takes_turns else None

    def check_runs(runs: dict[Side, Finished], seed: int) -> list[Check]:
        # In turns, a harness's own total time may include the other side's run, which its time limit must not count.
        for side, other in ((parent, candidate), (candidate, parent)):
            check_run(side, runs[side], seed, waited_seconds=runs[other].seconds if run_in_turns else 0)
        return [passed("output", "The harness found every answer right."), *fallback_checks(runs[candidate])]

    take_pair = command.pairs(parent, candidate, read_block, check_runs, run_in_turns)
    # `facts.seconds` has how long a run took at the baseline, which is the unchanged code.
    if run_in_turns and facts.seconds["measure"] < _WARM_UP_UNDER_SECONDS:
        take_pair(list(facts.survey.values), fresh_seed())
    yield take_pair


def profile(side: Side, pattern: str | None) -> Profiled | None:
    """Return the time of each pairing whose name matches `pattern`, or None if the harness lists no pairings.

    A *pairing* is one shape of input with one distribution of values, and has nothing to do with the sides' pairs. The
    harness times each, and prints a line such as `pairing small/sorted: 1.5 ns`. One run is made, with no profiler.
    """
    seed = fresh_seed()
    done = command.run(side, seed)
    check_run(side, done, seed)
    times = pairing_times(done)
    if not times:
        return None
    # `pick` matches the pattern against the keys. The values would be benchmarks' ids, which pairings do not have.
    names = pick(side, dict.fromkeys(times, ""), pattern or "*")
    # The first empty list says that no call stacks were sampled, and the second that there are no warnings.
    return [Sampled(name, [], times[name]) for name in names], []


class _HarnessInTurns:
    """Runs the harness on one side, or on two in turns. A turn lasts until the harness offers to pause, or ends."""

    def __init__(self, *sides: Side) -> None:
        self._sides = sides
        # These gather, from run to run, what each side's threads do.
        self._activities = [ThreadActivity() for _ in sides]
        # Whether every side has offered a turn in the latest run.
        self.has_offered_turns = False

    def __call__(self, seed: int) -> dict[Side, Finished]:
        """Run the harness once on each side with this seed, and return each run with the seconds of its own turns."""
        context = self._sides[0].context
        line = command.line(self._sides[0])
        # These variables pass the seed on, and give both sides the same memory layout, which differs from seed to seed.
        env = layout_variables(seed)
        if context.may_take_turns:
            env["UPNOTCH_TURN"] = _TURN_DESCRIPTOR
        # upnotch reads the shell's stdout for offers to pause, so the harness's output is sent to stderr. Each offer
        # then becomes one entry in a run's `marks`. With `by_yields`, the turn changes only at such an offer.
        with turns.start_shells({side: [f"exec >&2; {line}"] for side in self._sides}, env) as shells:
            runs = turns.run_next(shells, self._fair_pace(), self._activities, seed, by_yields=True)
        self.has_offered_turns = all(ran.marks for ran in runs)
        finished = {}
        for shell, ran in zip(shells, runs, strict=True):
            done = dataclasses.replace(shell.child.end(), seconds=ran.seconds)
            context.transcript.write(f"[{shell.side.label}] $ {line}  (it offered {len(ran.marks)} turns)")
            finished[shell.side] = shell.side.record("measure", done)
        return finished

    def _fair_pace(self) -> Pace:
        """Return how the sides may share the machine, going by what their threads have done in the runs so far.

        The pace is `APART`, one side after the other, until upnotch has looked at the threads at least once.
        """
        if len(self._sides) == 1 or not self._activities[0].looks:
            return Pace.APART
        # `choose` picks turns on one core, or on all cores for parallel work. It stays apart if a side mostly waits.
        return pace.choose(self._activities, _MOST_FURTHER_CORES)


MEASURING = Measuring(survey, sampler, profile, guards=guards)
