"""Races each benchmark of a pair in lockstep, and watches for a side that hides time from its own clock."""

from collections import Counter
from collections.abc import Sequence

from upnotch.measure import lockstep
from upnotch.measure.worker import Worker
from upnotch.verdict.series import Values

PAIR_NS = 2e8
# A ratio this large needs only the fewest slices in later pairs.
_OBVIOUS = 1.5
# Load may hide time in one pair. In this many in a row, it is the candidate.
_STRIKES = 4


class LockstepRaces:
    """Those of one verdict."""

    def __init__(self) -> None:
        self._obvious: set[str] = set()
        self._strikes: Counter[str] = Counter()

    def run(self, workers: Sequence[Worker], name: str, benchmarks: int, seed: int) -> tuple[Values, Values]:
        """Add the benchmark that both workers are at to a pair of so many, and let them go on."""
        a, b = lockstep.race(workers[0], workers[1], 0 if name in self._obvious else PAIR_NS / benchmarks, seed)
        typical, means = lockstep.typical(a, b), (a.mean(), b.mean())
        if not 1 / _OBVIOUS < typical[1] / typical[0] < _OBVIOUS:
            self._obvious.add(name)
        self._strikes[name] = self._strikes[name] + 1 if lockstep.hides_time(a, b) else 0
        if self._strikes[name] >= _STRIKES:
            raise b.worker.side.failure(
                "measurement_tampered", f"{name} takes longer by upnotch's clock than it reports."
            )
        for worker in workers:
            worker.send(do="next")
        return typical, means
