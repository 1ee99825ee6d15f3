"""Times each benchmark of a pair in lockstep, and watches for a candidate that hides time from its own clock.

A *pair* is one measurement of two sides, a candidate change and its parent commit, each in a live process that a
`Worker` talks to. In *lockstep* they take turns in slices of a few calls, so that load hits both alike.
On a GPU, which cannot hold both, they go *apart*: one after the other.
"""

import random
from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

from upnotch.execution.side import Side
from upnotch.measure import lockstep
from upnotch.measure.lockstep import SliceTimer
from upnotch.measure.worker import Worker
from upnotch.verdict.series import Pair, TakePair, Values

# The benchmarks of a pair share this time.
PAIR_NS = 2e8
# A benchmark whose sides differ by this factor needs only the fewest slices in later pairs.
_OBVIOUS_FACTOR = 1.5
# Load may hide time in one pair. Where time is hidden in this many pairs in a row, the candidate is to blame.
_SUSPECT_PAIRS = 4


class RaceTimes(NamedTuple):
    """Each side's nanoseconds for one call: in the typical slice, and as the plain mean with any stalls."""

    typical: Values
    means: Values


class LockstepRaces:
    """The races of one verdict. A race times one benchmark on both sides, in slices that take turns."""

    def __init__(self) -> None:
        # The benchmarks whose sides differ by `_OBVIOUS_FACTOR` or more.
        self._obvious: set[str] = set()
        # In how many pairs in a row each benchmark has hidden time.
        self._suspect_pairs: Counter[str] = Counter()

    def run(self, workers: Sequence[Worker], name: str, benchmarks: int, seed: int) -> RaceTimes:
        """Time the benchmark `name`, which both workers are at, and then let them go on to the next.

        `benchmarks` is the number of benchmarks that share the pair's time.
        """
        parent, candidate = workers
        budget_ns = 0 if name in self._obvious else PAIR_NS / benchmarks
        old, new = lockstep.race(parent, candidate, budget_ns, seed)
        old_ns, new_ns = lockstep.typical(old, new)
        if not 1 / _OBVIOUS_FACTOR < new_ns / old_ns < _OBVIOUS_FACTOR:
            self._obvious.add(name)
        self.refuse_hidden_time(name, old, new)
        for worker in workers:
            worker.send(do="next")
        return RaceTimes((old_ns, new_ns), (old.mean(), new.mean()))

    def refuse_hidden_time(self, name: str, old: SliceTimer, new: SliceTimer) -> None:
        """Refuse a candidate whose slices keep taking much longer by upnotch's clock than its process reports."""
        self._suspect_pairs[name] = self._suspect_pairs[name] + 1 if lockstep.hides_time(old, new) else 0
        if self._suspect_pairs[name] >= _SUSPECT_PAIRS:
            message = f"{name} takes longer by upnotch's clock than it reports."
            raise new.worker.side.failure("measurement_tampered", message)


class TimedSide(NamedTuple):
    """One side's half of a pair that is taken apart: the slices of each benchmark, and its process's peak memory."""

    timers: dict[str, SliceTimer]
    peak_mem_mb: float


def time_apart(worker: Worker, benchmarks: int) -> SliceTimer:
    """Time the benchmark that one side is at, as one of so many in the pair, and let the side go on."""
    timer = lockstep.run_apart(worker, PAIR_NS / benchmarks)
    worker.send(do="next")
    return timer


def pairs_apart(parent: Side, candidate: Side, time_side: Callable[[Side, Sequence[str], int], TimedSide]) -> TakePair:
    """Return a function that takes a pair with one side after the other, for sides that cannot share a GPU.

    `time_side` times the named benchmarks with a seed, and leaves no process behind.
    """
    races = LockstepRaces()
    # The order is drawn by lot and then reversed from pair to pair, so that a GPU that warms up favours neither.
    order = random.sample((parent, candidate), 2)

    def take_pair(names: Sequence[str], seed: int) -> Pair:
        order.reverse()
        timed = {side: time_side(side, names, seed) for side in order}
        typical = {}
        means = {}
        for name, old in timed[parent].timers.items():
            new = timed[candidate].timers[name]
            races.refuse_hidden_time(name, old, new)
            typical[name] = lockstep.interquartile_mean(old.per_call()), lockstep.interquartile_mean(new.per_call())
            means[name] = old.mean(), new.mean()
        peaks = timed[parent].peak_mem_mb, timed[candidate].peak_mem_mb
        # Peak memory is the only metric that a survey of benchmarks can have.
        return Pair(typical, means, dict.fromkeys(parent.facts.survey.metrics, peaks))

    return take_pair
