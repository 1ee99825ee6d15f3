"""Supplies a benchmark with inputs that are new to the process that times them."""

import itertools
import time
from collections import deque
from collections.abc import Iterator

from upnotch.measure.selection import fresh_seed
from upnotch.oracle.portable import schema, variation
from upnotch.oracle.portable.schema import Step
from upnotch.oracle.portable.shape import CaseShape
from upnotch.oracle.recording import RecordedBenchmark

# A case that takes under the first of these is quick, and one that takes the second or more is long.
QUICK_SECONDS = 0.01
LONG_SECONDS = 0.25
# However short the pair, it has this many cases. A long benchmark makes do with one.
_FEWEST_QUICK_CASES = 8
_FEWEST_CASES = 2
_MOST_CASES = 600


class InputPool:
    """The latest inputs that were derived for one benchmark.

    Deriving an input can cost far more than the call. One that an ended process saw is still new to the next, so where
    deriving is slow, a pair is filled up with earlier inputs. A benchmark that cannot vary gets its recorded input.
    """

    def __init__(self, benchmark: RecordedBenchmark, vocabulary: set[str], most_nodes: int) -> None:
        """`most_nodes` bounds the pool's memory, in the units of `schema.size`."""
        self._benchmark = benchmark
        fitting = most_nodes // schema.size(benchmark.steps)
        self._pool: deque[list[Step]] = deque(maxlen=min(_MOST_CASES, max(_FEWEST_CASES, fitting)))
        self._source: Iterator[list[Step]] = itertools.repeat(benchmark.steps)
        if benchmark.way:
            shape = CaseShape(benchmark.steps, vocabulary)
            self._source = variation.unseen_cases(shape, benchmark.way, benchmark.only, fresh_seed())

    def take(self, seconds: float) -> list[list[Step]]:
        """Return cases that take about so long to play. Deriving new ones may take as long again."""
        wanted = self._cases_wanted(seconds)
        deadline = time.monotonic() + seconds
        for derived, case in enumerate(itertools.islice(self._source, min(wanted, _MOST_CASES)), start=1):
            self._pool.append(case)
            if derived >= _FEWEST_CASES and time.monotonic() > deadline:
                break
        return list(self._pool)[-wanted:]

    def _cases_wanted(self, seconds: float) -> int:
        benchmark = self._benchmark
        unviewed_share = 1 - 1 / benchmark.stride
        seconds_each = benchmark.seconds - benchmark.view_seconds * unviewed_share
        fitting = int(seconds / seconds_each)
        if seconds_each < QUICK_SECONDS:
            return max(fitting, _FEWEST_QUICK_CASES)
        return max(fitting, _FEWEST_CASES if seconds_each < LONG_SECONDS else 1)
