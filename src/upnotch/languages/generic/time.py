"""The wall time of any command."""

import contextlib
import dataclasses
import functools
import itertools
from collections.abc import Iterator, Sequence

import psutil
from msgspec.structs import replace

from upnotch.execution import sandbox, tree
from upnotch.execution.child import Finished
from upnotch.execution.context import Context
from upnotch.execution.side import Role, Side
from upnotch.languages.kind import Measuring
from upnotch.measure import command, output, pace, turns
from upnotch.measure.pace import Pace, ThreadActivity
from upnotch.measure.selection import fresh_seed
from upnotch.measure.worker import layout_variables
from upnotch.verdict.checks import Check, unchecked
from upnotch.verdict.facts import Survey
from upnotch.verdict.series import TakePair

_WARM_UP_UNDER_SECONDS = 5
# A shorter command would have too few turns.
_TURNS_FROM_SECONDS = 0.02
_MOST_PARALLEL = 0.15
_HELPER_SECONDS = 0.25
_WHAT = "The timed command"


def _read(side: Side, done: Finished) -> dict[str, command.Figure]:
    return {"time": command.Figure(done.seconds * 1e9)}


def survey(side: Side) -> Survey:
    comparison = output.OutputComparison(_WHAT, command.line(side), [side], with_files=True)
    outputs: list[output.Outputs] = []

    def run(_: Side, seed: int) -> Finished:
        done = command.run(side, seed)
        outputs.append(comparison.read(side, done))
        return done

    seed = fresh_seed()
    samples = command.first_samples(side, _read, itertools.chain((seed, seed), iter(fresh_seed, None)), run)
    found = command.survey(samples, can_be_exact=False)
    first, second, *others = (sample.done for sample in samples)
    comparison.learn(outputs[:2])
    checks = comparison.checks(outputs[0])
    writes_files = any(len(written) > 1 for written in outputs)
    follows_seed = False
    if _seeded(outputs):
        # A clock in the output may have ticked between the seeds. If so, it has not gone back.
        run(side, seed)
        follows_seed = _seeded([outputs[0], outputs[-1], *outputs[2:-1]])
    is_busy = any(done.cpu_seconds > 0.8 * done.seconds > 0.8 * _TURNS_FROM_SECONDS for done in (second, *others))
    takes_turns = is_busy and first.peak_mem_mb * 2**20 < psutil.virtual_memory().total / 8
    return replace(found, checks=checks, writes_files=writes_files, follows_seed=follows_seed, takes_turns=takes_turns)


def _seeded(outputs: list[output.Outputs]) -> bool:
    """Whether some output seems to change with the seed. The first two runs shared theirs."""
    first, second, *others = outputs
    return any(
        content == second.get(name) and any(other.get(name) != content for other in others)
        for name, content in first.items()
    )


class _Turns:
    """Runs the command on both sides at once. Its time is what it had of the turns."""

    def __init__(self, sides: Sequence[Side]) -> None:
        self._sides, self._habits = sides, (ThreadActivity(), ThreadActivity())

    def __call__(self, seed: int) -> dict[Side, Finished]:
        used = pace.choose(self._habits, _MOST_PARALLEL) if self._habits[0].looks else Pace.APART
        commands = {side: [command.line(side)] for side in self._sides}
        with turns.start_shells(commands, layout_variables(seed), listen=False) as players:
            played = turns.run_next(players, used, self._habits, seed)
        if used is not Pace.APART and pace.choose(self._habits, _MOST_PARALLEL) is Pace.APART:
            return self(seed)
        done = {}
        for player, ran in zip(players, played, strict=True):
            ended = player.child.end()
            # The kernel's sum misses a process that nobody waited for.
            seconds = max(ended.cpu_seconds, ran.used) + ran.waited if used is Pace.CORE else ran.seconds
            player.side.transcript.write(f"[{player.side.label}] $ {commands[player.side][0]}  ({used.value})")
            done[player.side] = player.side.record("measure", dataclasses.replace(ended, seconds=seconds))
        return done


def _takes_turns(context: Context) -> bool:
    """Two commands at once must not meet: at a port, in a shared folder, or on a GPU, which no signal suspends."""
    config = context.config
    is_apart = context.is_sandboxed and not (config.reaches_outside or sandbox.accelerators())
    return config.measure.turns and context.facts.survey.takes_turns and is_apart and tree.IS_VISIBLE


def _check_waits(side: Side, seed: int) -> None:
    """Refuse work in the background. A helper, such as that of Python's multiprocessing, only needs a moment to end."""
    side.sweep()
    if side.shell(
        "measure", f"(\n{command.line(side)}\n); sleep {_HELPER_SECONDS}", layout_variables(seed)
    ).left_running:
        raise side.failure(
            "measurement_tampered",
            "The command ends while a process that it started is still running, so that work is not timed. "
            "Wait for it.",
        )


@contextlib.contextmanager
def sampler(parent: Side, candidate: Side) -> Iterator[TakePair]:
    context = parent.context
    # A candidate's answers are compared once. The code that was kept is only timed again.
    compares = context.config.oracle.enabled and candidate.role is Role.CANDIDATE
    with_files = compares and context.facts.survey.writes_files is not False
    comparison = output.OutputComparison(_WHAT, command.line(parent), (parent, candidate), with_files)

    def compare(done: dict[Side, Finished], seed: int) -> list[Check]:
        if not compares:
            return [unchecked("output", "The oracle is switched off.")]
        if not done[parent].ok or output.crashed(done[candidate]):
            return []  # Reading the run's time is about to fail, and says why.
        checks = comparison.check(done, functools.partial(command.run, seed=seed))
        # What is left running is ended with the command, so its work would be missing from a compared output.
        is_compared = any(check.has_passed for check in checks) and checks[-1].has_passed
        if not is_compared and done[candidate].left_running and not done[parent].left_running:
            _check_waits(candidate, seed)
        return checks

    pair = command.pairs(
        parent, candidate, _read, compare, _Turns((parent, candidate)) if _takes_turns(context) else None
    )
    # A first run fills the file cache and compiles bytecode, which a long command would not notice.
    if context.facts.seconds["measure"] < _WARM_UP_UNDER_SECONDS:
        pair(["time"], fresh_seed())
    yield pair


MEASURING = Measuring(survey, sampler)
