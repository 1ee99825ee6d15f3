"""The two answers that a rule can give to the pairs so far: a decision, or a request for another pair.

A pair is one measurement of a candidate change and of its parent commit, and a rule is asked again after each pair. A
*guarded* number is a benchmark or a metric that may get worse only up to a limit.
"""

from collections.abc import Sequence

from msgspec import Struct, field

from upnotch.verdict.series import Series

# With fewer pairs than this, their own standard error is too rough to rule out a gain or a regression.
FEWEST_TO_RULE_OUT = 3
# A noisy gain takes at least this many pairs, whatever the significance level is.
FEWEST_FOR_KEEP = 5


class Decision(Struct, frozen=True):
    """The pairs are enough. `reason` is the verdict's, such as "improved" or "guard_regression"."""

    reason: str
    # The guarded numbers that are past their limit.
    regressions: list[Series] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    # The names of the guarded numbers that could still be on either side of their limit when the pairs ran out.
    in_doubt: list[str] = field(default_factory=list)
    # This goes into the verdict's message where the usual words for the reason would not be true.
    why: str = ""
    # The cases in `must_pass` that have become worse.
    broken_cases: list[str] = field(default_factory=list)


class MorePairs(Struct, frozen=True):
    """The rule needs another pair of these benchmarks."""

    benchmarks: Sequence[str]
