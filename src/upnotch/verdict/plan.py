"""The plan for a long measure. Where one run takes minutes, noise known from earlier runs stands in for many pairs.

A *pair* is one run of a candidate change and one of its parent commit, and its *effect* is the relative change between
them. Alpha is the accepted chance of believing a gain that is not there.
"""

import math
from collections.abc import Sequence
from statistics import fmean

from msgspec import Struct

# One pair cannot tell a better candidate from one that only varies more.
FEWEST_PAIRS = 2
# No relative change counts as larger. A loss that has diverged would overflow the statistics, and JSON has no infinity.
LARGEST_CHANGE = 1e100


class Plan(Struct, frozen=True):
    """The most pairs that a verdict may take, fixed before the first, and the noise that is known by then."""

    pairs: int
    # The time that all the pairs together may take.
    seconds: float
    # Earlier values of unchanged code, in one list for each commit.
    earlier: Sequence[Sequence[float]] = ()

    def share(self, pairs: int) -> float:
        """Return the share of alpha that the test after `pairs` pairs may spend.

        There is a test after each pair from the second on. The nth test has the weight 1/n, and the shares sum to 1.
        """
        weight = 1 / (pairs - 1)
        return weight / sum(1 / test for test in range(1, max(self.pairs, pairs)))

    @property
    def freedom(self) -> int:
        """The degrees of freedom of the known noise."""
        return sum(len(values) - 1 for values in self.earlier if values)

    def noise(self, level: float) -> float:
        """Return the standard deviation of one pair's effect, if its two runs vary independently.

        An effect is a relative change, so this depends on `level`, the metric's present value.
        """
        groups = [values for values in self.earlier if values]
        if level > 0 and all(min(values) > 0 for values in groups):
            # Deviations of logarithms are relative already.
            groups = [[math.log(value) for value in values] for values in groups]
            level = 1
        deviations = []
        for values in groups:
            mean = fmean(values)
            deviations += [value - mean for value in values]
        # A pair is the difference of two runs, so it has twice the variance of one.
        of_pair = math.hypot(*deviations) * math.sqrt(2 / max(self.freedom, 1))
        return min(LARGEST_CHANGE, of_pair / (abs(level) or 1))
