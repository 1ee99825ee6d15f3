"""The axis of a chart: where along it a value lies, and which round numbers to label it with."""

import math
from collections.abc import Sequence

# Values are clamped to these sizes, so that no difference overflows and no logarithm fails.
_LARGEST = 1e300
_SMALLEST = 1e-300
_LARGEST_POWER_OF_TEN = 308
# The margin at each end is this share of the span of the values.
_MARGIN_SHARE = 0.06
# The margin is at least this share of the highest value, so that the rounding of floats cannot remove it.
_LEAST_MARGIN_SHARE = 1e-9
# Where all values are the same, the margin is this share of that value.
_FLAT_MARGIN_SHARE = 0.05
# Round numbers cut an axis into at most this many steps.
_MOST_STEPS = 6
# A logarithmic axis that spans fewer decades than this is labelled at 1, 2 and 5 of each decade.
_DECADES_WITH_THREE_TICKS = 2.5
# Up to this many decades it is labelled at 1 and 3, and beyond that only at powers of ten.
_DECADES_WITH_TWO_TICKS = 4


class Scale:
    """Maps values to positions from 0 to 100, so that the given values fit with a margin at each end."""

    def __init__(self, values: Sequence[float], is_log: bool = False) -> None:
        self.is_log = is_log
        low = self._coordinate(min(values))
        high = self._coordinate(max(values))
        if high > low:
            margin = max((high - low) * _MARGIN_SHARE, abs(high) * _LEAST_MARGIN_SHARE, _SMALLEST)
        else:
            margin = abs(high) * _FLAT_MARGIN_SHARE or 1
        self._low = low - margin
        self._high = high + margin

    def __call__(self, value: float) -> float:
        """Return a value's position. A value beyond an end of the axis lands on that end."""
        percent = 100 * (self._coordinate(value) - self._low) / (self._high - self._low)
        return round(max(0, min(100, percent)), 2)

    def ticks(self) -> list[float]:
        """Return the values at which to label the axis."""
        if not self.is_log:
            return round_numbers(self._low, self._high)
        decades = self._high - self._low
        if decades > _DECADES_WITH_TWO_TICKS:
            round_powers = round_numbers(self._low, self._high, least_step=1)
            return [10 ** min(power, _LARGEST_POWER_OF_TEN) for power in round_powers]
        factors = (1, 2, 5) if decades < _DECADES_WITH_THREE_TICKS else (1, 3)
        powers = range(math.floor(self._low), math.ceil(self._high))
        ticks = [factor * 10.0**power for power in powers for factor in factors]
        return [tick for tick in ticks if 0 < self(tick) < 100]

    def _coordinate(self, value: float) -> float:
        """Return what the axis is linear in: the value itself, or its logarithm."""
        if self.is_log:
            return math.log10(max(value, _SMALLEST))
        return max(-_LARGEST, min(value, _LARGEST))


def round_numbers(low: float, high: float, least_step: float = 0) -> list[float]:
    """Return a few evenly spaced numbers from `low` to `high`. Their step is 1, 2 or 5 times a power of ten."""
    rough_step = max((high - low) / _MOST_STEPS, least_step)
    power_of_ten = 10.0 ** math.floor(math.log10(rough_step))
    step = next(power_of_ten * factor for factor in (1, 2, 5, 10) if power_of_ten * factor >= rough_step)
    return [multiple * step for multiple in range(math.ceil(low / step), math.floor(high / step) + 1)]
