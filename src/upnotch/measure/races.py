"""Times each benchmark of a pair in lockstep, and watches for a candidate that hides time from its own clock.

A *pair* is one measurement of two sides, a candidate change and its parent commit, each in a live process that a
`Worker` talks to. In *lockstep* they take turns in slices of a few calls, so that load hits both alike.
"""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from upnotch.measure import lockstep
from upnotch.measure.worker import Worker
from upnotch.verdict.series import Values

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
        # Time is hidden if the candidate's slices took much longer by upnotch's clock than its process has reported.
        self._suspect_pairs[name] = self._suspect_pairs[name] + 1 if lockstep.hides_time(old, new) else 0
        if self._suspect_pairs[name] >= _SUSPECT_PAIRS:
            message = f"{name} takes longer by upnotch's clock than it reports."
            raise candidate.side.failure("measurement_tampered", message)
        for worker in workers:
            worker.send(do="next")
        return RaceTimes((old_ns, new_ns), (old.mean(), new.mean()))
