"""The wall time of any command."""

import contextlib
import functools
import itertools
from collections.abc import Iterator, Sequence

import psutil

from upnotch.job import Survey
from upnotch.measure import command, output, pace, profiling, turns
from upnotch.measure.pace import Habits, Pace
from upnotch.measure.selection import fresh_seed
from upnotch.measure.worker import layout
from upnotch.process import sandbox, tree
from upnotch.process.child import Finished
from upnotch.rig import Rig, Side
from upnotch.verdict.series import TakePair

_WARM_UP_UNDER_SECONDS = 5
# A shorter command would have too few turns.
_TURNS_FROM_SECONDS = 0.02
_MOST_PARALLEL = 0.15

profile = profiling.command


def _read(side: Side, sample: command.Sample) -> None:
    sample.values["time"] = sample.done.seconds * 1e9


def survey(side: Side) -> Survey:
    seed = fresh_seed()
    samples = command.first_samples(side, _read, itertools.chain((seed, seed), iter(fresh_seed, None)))
    found = command.survey(samples, can_be_exact=False)
    first, second, *others = (sample.done for sample in samples)
    found.output_is_steady = output.is_steady(side, first, second)
    repeats = first.stdout_digest == second.stdout_digest
    found.follows_seed = repeats and any(other.stdout_digest != first.stdout_digest for other in others)
    is_busy = any(done.cpu_seconds > 0.8 * done.seconds > 0.8 * _TURNS_FROM_SECONDS for done in (second, *others))
    found.takes_turns = is_busy and first.peak_mem_mb * 2**20 < psutil.virtual_memory().total / 8
    return found


class _Turns:
    """Runs the command on both sides at once. Its time is what it had of the turns."""

    def __init__(self, sides: Sequence[Side]) -> None:
        self._sides, self._habits = sides, (Habits(), Habits())

    def __call__(self, seed: int) -> dict[Side, Finished]:
        used = pace.choose(self._habits, _MOST_PARALLEL) if self._habits[0].looks else Pace.APART
        commands = {side: [side.rig.config.measure.command] for side in self._sides}
        with turns.players(commands, layout(seed), listen=False) as players:
            played = turns.play(players, used, self._habits, seed)
        if used is not Pace.APART and pace.choose(self._habits, _MOST_PARALLEL) is Pace.APART:
            return self(seed)
        done = {}
        for player, ran in zip(players, played, strict=True):
            ended = done[player.side] = player.child.end()
            # The kernel's sum misses a process that nobody waited for.
            ended.seconds = max(ended.cpu_seconds, ran.used) + ran.waited if used is Pace.CORE else ran.seconds
            player.side.rig.transcript.write(f"[{player.side.label}] $ {commands[player.side][0]}  ({used.value})")
            player.side.finish("measure", player.child)
        return done


def _takes_turns(rig: Rig) -> bool:
    """Two commands at once must not meet: at a port, in a shared folder, or on a GPU, which no signal suspends."""
    config = rig.config
    is_apart = rig.sandboxed and not (config.reaches_outside or sandbox.accelerators())
    return config.measure.turns and rig.facts.survey.takes_turns and is_apart and tree.IS_VISIBLE


@contextlib.contextmanager
def sampler(base: Side, candidate: Side) -> Iterator[TakePair]:
    rig = base.rig

    def compare(done: dict[Side, Finished], seed: int) -> None:
        if (
            rig.config.oracle.enabled
            and candidate is rig.candidate
            and done[base].ok
            and not output.crashed(done[candidate])
        ):
            output.check("The timed command", base, candidate, done, functools.partial(command.run, seed=seed))

    pair = command.pairs(base, candidate, _read, compare, _Turns((base, candidate)) if _takes_turns(rig) else None)
    # A first run fills the file cache and compiles bytecode, which a long command would not notice.
    if rig.facts.seconds["measure"] < _WARM_UP_UNDER_SECONDS:
        pair(["time"], fresh_seed())
    yield pair
