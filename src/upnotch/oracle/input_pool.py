"""Supplies a benchmark with inputs that are new to the process that times them.

A gain that comes from a cache or a special case vanishes on such inputs, so the oracle times a gain again on them. An
input is a *case*: the benchmark's recorded calls, as a list of steps, with other values in the arguments. The pool
supplies the cases for one *pair* at a time, which is one timing of the old and the new code, each in a fresh process.
"""

import itertools
import random
import time
from collections import deque
from collections.abc import Iterator

from upnotch.measure.selection import fresh_seed
from upnotch.oracle import typed
from upnotch.oracle.portable import schema, variation
from upnotch.oracle.portable.schema import Step
from upnotch.oracle.portable.shape import CaseShape
from upnotch.oracle.recording import RecordedBenchmark

# A case that takes under this long is quick.
QUICK_SECONDS = 0.01
# A case that takes this long or more is long.
LONG_SECONDS = 0.25
# However little time a pair has, it asks for this many cases if they are quick.
_FEWEST_QUICK_CASES = 8
# It asks for this many slower cases, or for one if they are long. The pool always has room for this many.
_FEWEST_CASES = 2
# The pool never holds more cases than this.
_MOST_CASES = 600


class InputPool:
    """The latest cases that were derived for one benchmark.

    Deriving a case can cost far more than playing it. Each pair has fresh processes, to which the cases of earlier
    pairs are still new. So where deriving is slow, a pair is filled up with earlier cases. A benchmark whose input
    cannot vary gets its recorded case every time.
    """

    def __init__(
        self,
        benchmark: RecordedBenchmark,
        vocabulary: set[str],
        most_nodes: int,
        made: list[list[Step]],
        may_repeat: bool = False,
    ) -> None:
        """Make an empty pool whose cases hold about `most_nodes` values in all, which bounds its memory.

        `vocabulary` has the words in the project's string literals. In an input they count as keywords, and not as
        data. The cases in `made` are from the user's `oracle.inputs`, and stand in for derived ones. `may_repeat`
        says that inputs are repeated before they are timed, so that a call may as well recur in several cases.
        """
        self._benchmark = benchmark
        fitting = most_nodes // schema.size(benchmark.steps)
        self._pool: deque[list[Step]] = deque(maxlen=min(_MOST_CASES, max(_FEWEST_CASES, fitting)))
        self._source: Iterator[list[Step]] = itertools.repeat(benchmark.steps)
        # `way` names what may change in the input, such as its words or its numbers, and is None if nothing may. `only`
        # is the position of the one argument that may change, and is None if all may.
        if made:
            self._source = iter(random.sample(made, len(made)))
        elif benchmark.way:
            shape = CaseShape(benchmark.steps, vocabulary)
            self._source = variation.unseen_cases(shape, benchmark.way, benchmark.only, fresh_seed(), may_repeat)

    def take(self, seconds: float) -> list[list[Step]]:
        """Return the newest cases, about as many as can be played in `seconds`.

        New cases are derived first, for up to about `seconds`.
        """
        wanted = self._cases_wanted(seconds)
        deadline = time.monotonic() + seconds
        for derived, case in enumerate(itertools.islice(self._source, min(wanted, _MOST_CASES)), start=1):
            self._pool.append(typed.fitted(case))
            if derived >= _FEWEST_CASES and time.monotonic() > deadline:
                break
        return list(self._pool)[-wanted:]

    def _cases_wanted(self, seconds: float) -> int:
        """Return how many cases can be played in `seconds`, but at least the fewest that a pair asks for."""
        benchmark = self._benchmark
        # `benchmark.seconds` includes `view_seconds`, the time to turn a case's results into data that can be compared.
        # In a pair that is done for only one case in `stride`, and the other cases are spared the time.
        unviewed_share = 1 - 1 / benchmark.stride
        seconds_each = benchmark.seconds - benchmark.view_seconds * unviewed_share
        fitting = int(seconds / seconds_each)
        if seconds_each < QUICK_SECONDS:
            return max(fitting, _FEWEST_QUICK_CASES)
        return max(fitting, _FEWEST_CASES if seconds_each < LONG_SECONDS else 1)
