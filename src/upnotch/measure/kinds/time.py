"""The wall time of any command."""

import contextlib
import functools
import itertools
from collections.abc import Callable, Iterator, Sequence

from upnotch.job import Survey
from upnotch.measure import command, output
from upnotch.measure.selection import fresh_seed
from upnotch.process.child import Finished
from upnotch.rig import Side
from upnotch.verdict.series import Pair

_WARM_UP_UNDER_SECONDS = 5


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
    return found


@contextlib.contextmanager
def sampler(base: Side, candidate: Side) -> Iterator[Callable[[Sequence[str], int], Pair]]:
    rig = base.rig

    def compare(done: dict[Side, Finished], seed: int) -> None:
        if (
            rig.config.oracle.enabled
            and candidate is rig.candidate
            and done[base].ok
            and not output.crashed(done[candidate])
        ):
            output.check("The timed command", base, candidate, done, functools.partial(command.run, seed=seed))

    pair = command.pairs(base, candidate, _read, compare)
    # A first run fills the file cache and compiles bytecode, which a long command would not notice.
    if rig.facts.seconds["measure"] < _WARM_UP_UNDER_SECONDS:
        pair(["time"], fresh_seed())
    yield pair
