"""The wall time of any command."""

import contextlib
from collections.abc import Callable, Iterator, Sequence

from upnotch.job import Survey
from upnotch.measure import command
from upnotch.measure.selection import fresh_seed
from upnotch.rig import Side
from upnotch.verdict.series import Pair

_WARM_UP_UNDER_SECONDS = 5


def _read(side: Side, sample: command.Sample) -> None:
    sample.values["time"] = sample.done.seconds * 1e9


def survey(side: Side) -> Survey:
    return command.survey(side, _read, can_be_exact=False)


@contextlib.contextmanager
def sampler(base: Side, candidate: Side) -> Iterator[Callable[[Sequence[str], int], Pair]]:
    # A first run fills the file cache and compiles bytecode, which a long command would not notice.
    if base.rig.facts.seconds["measure"] < _WARM_UP_UNDER_SECONDS:
        for side in (candidate, base):
            command.take(side, fresh_seed(), _read)
    yield command.pairs(base, candidate, _read)
