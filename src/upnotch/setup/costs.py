"""Estimates how long a verdict will take, from the times that `init` has seen.

`init` shows the estimate, and measures fewer benchmarks if it is too long. A verdict runs the gates, such as the build
and the tests, and then takes pairs: measurements of both the old and the new code. Some benchmarks make up the score.
The others only guard against harm, and are measured only before a change is kept.

A verdict ends in a keep or a discard of the changed code, the candidate. The oracle replays recorded calls on both
codes, and compares their answers.
"""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from upnotch.languages.timing import BOTH_SIDES_FACTOR, BenchmarkTiming
from upnotch.measure.races import PAIR_NS
from upnotch.measure.worker import PAIRS_PER_WORKER

# A discard takes about this many pairs of the benchmarks in the score.
_DISCARD_PAIRS = 4
# A keep takes about this many pairs of the benchmarks in the score.
_KEEP_PAIRS = 8
# A keep also takes about this many pairs of the benchmarks that only guard.
_GUARD_PAIRS = 3
# Before a keep, the oracle takes about this long to compare the new code's answers with the old code's.
_ORACLE_SECONDS = 5
# In a compiled language it tries more inputs, and takes this long besides its builds.
_COMPILED_ORACLE_SECONDS = 12
# A keep compiles this many times as much as a discard: the oracle's programs too, and all again as the next parent.
_KEEP_COMPILES = 3


@dataclass(frozen=True)
class Costs:
    """The seconds that each part of a verdict takes."""

    build: float = 0.0
    # This is the compiling of the benchmarks, where that is no part of the build.
    compile: float = 0.0
    # This is the typecheck and the lint together.
    static_gates: float = 0.0
    test: float = 0.0
    # This is a part of the tests that stands in for `test` until a keep is in sight. It is None if there is none.
    quick_test: float | None = None
    # Whether the test gate was cut short, so that `test` is only a lower bound.
    test_was_cut_short: bool = False
    # This is the start of a process that serves several pairs.
    worker_start: float = 0.0
    # These are one pair of the benchmarks in the score, and one pair of those that only guard.
    score_pair: float = 0.0
    guard_pair: float = 0.0
    # These are all the benchmarks that are measured, by name.
    benchmarks: Mapping[str, BenchmarkTiming] = field(default_factory=dict)

    @property
    def discard(self) -> float:
        """The seconds until a candidate that gains nothing is discarded."""
        tests = self.test if self.quick_test is None else self.quick_test
        return self.build + self.compile + self.static_gates + tests + self._pairs(_DISCARD_PAIRS, self.score_pair)

    @property
    def keep(self) -> float:
        """The seconds until a candidate is kept. The build counts twice, as a keep is rebuilt as the next parent."""
        # Only a benchmark that a language's own tool runs has `command_seconds`.
        oracle: float = _ORACLE_SECONDS if any(not timing.command_seconds for timing in self.benchmarks.values()) else 0
        if self.compile:
            oracle = _COMPILED_ORACLE_SECONDS + _KEEP_COMPILES * self.compile
        gates = 2 * self.build + self.static_gates + self.test + (self.quick_test or 0) + oracle
        return gates + self._pairs(_KEEP_PAIRS, self.score_pair) + self._pairs(_GUARD_PAIRS, self.guard_pair)

    def _pairs(self, count: int, seconds_each: float) -> float:
        """Return the seconds for `count` pairs, with the start of a new process after every `PAIRS_PER_WORKER`."""
        if not seconds_each:
            return 0
        return count * seconds_each + math.ceil(count / PAIRS_PER_WORKER) * self.worker_start


def pair_seconds(timings: Collection[BenchmarkTiming], load_seconds: float) -> float:
    """Return how long one pair of all these benchmarks takes, where one checkout loads them in `load_seconds`."""
    if not timings:
        return 0
    # However quick the benchmarks of a pair are, they share `PAIR_NS` of measuring.
    measuring = max(PAIR_NS / 1e9, sum(timing.pair_seconds for timing in timings))
    # The old and the new code load at the same time and hinder each other, which the factor accounts for.
    return BOTH_SIDES_FACTOR * load_seconds + measuring
