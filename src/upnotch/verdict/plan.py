"""What stands in for many pairs where one run of the measure takes minutes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

# One pair cannot tell a better candidate from one that only varies more.
FEWEST_PAIRS = 2


@dataclass(frozen=True)
class Plan:
    """The most pairs that a verdict may take, fixed before the first, and the noise that is known by then."""

    pairs: int
    # The time that they may take.
    seconds: float
    # Earlier values of unchanged code, in one list for each commit.
    earlier: Sequence[Sequence[float]] = ()

    def share(self, n: int) -> float:
        """The part of alpha that the look after n pairs may spend. Early looks get most, and the parts sum to 1."""
        return 1 / (n - 1) / sum(1 / look for look in range(1, max(self.pairs, n)))

    @property
    def freedom(self) -> int:
        return sum(len(values) - 1 for values in self.earlier if values)

    def noise(self, level: float) -> float:
        """The standard deviation of one pair's effect, at this value of the metric, if its sides share no luck."""
        groups = [values for values in self.earlier if values]
        if level > 0 and all(min(values) > 0 for values in groups):
            groups, level = [[math.log(value) for value in values] for values in groups], 1
        deviations = (value - mean for values in groups for mean in [fmean(values)] for value in values)
        return min(1e100, math.hypot(*deviations) * math.sqrt(2 / max(self.freedom, 1)) / (abs(level) or 1))
