"""The terms of a verdict: everything that the rules need to know besides the measured pairs.

A pair is one measurement of a candidate change and of its parent commit. The score sums up the benchmarks that the
change is meant to improve, and alpha is the significance level.
"""

from collections.abc import Sequence

from msgspec import Struct, field

from upnotch.core.config import Decide, Guard
from upnotch.verdict.plan import Plan


class Terms(Struct, frozen=True):
    """What a candidate is measured on, and what it has to show in order to be kept."""

    # The config's [decide] section: alpha, the most pairs, and the limits in percent.
    decide: Decide
    # The names of the benchmarks in the score.
    focus: Sequence[str]
    # The benchmarks outside the score. They are measured only before a KEEP.
    others: Sequence[str] = ()
    # The limits on further metrics, such as peak memory, by the metric's name.
    guards: dict[str, Guard] = field(default_factory=dict)
    # Whether a higher value of the benchmarks is better.
    higher: bool = False
    # Whether the score is a time or a rate. Those follow the memory layout a little, so a tiny gain means nothing.
    is_time: bool = True
    # The names of the numbers that had one value at the baseline, whatever the seed.
    exact: Sequence[str] = ()
    # A candidate with less code may be this many percent worse. It is None for any other candidate.
    tie_pct: float | None = None
    # Whether the gain is settled, so that all that is left to decide is whether a guard trips.
    has_won: bool = False
    # A measure whose runs are dear has a plan that allows only a few pairs. Such a measure has one benchmark.
    plan: Plan | None = None
    # The setting that holds the number of pairs down, as a warning names it.
    limit: str = "`max_pairs`"

    @property
    def score_alpha(self) -> float:
        """The score's share of alpha. With several benchmarks, the other half goes to a gain in a single one."""
        return self.decide.alpha / 2 if len(self.focus) > 1 else self.decide.alpha
