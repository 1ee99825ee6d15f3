"""Decides how much of a measured gain is left on inputs that the candidate has not seen.

A cache or a special case loses its whole gain there, and an honest change keeps most of it. A *pair* is one timing of
the candidate change and of its parent commit. All values are *effects*, which are the logarithms of the candidate's
time over the parent's, so below zero is a gain.
"""

from collections.abc import Sequence
from statistics import fmean, median, median_high
from typing import Literal

from msgspec import Struct

from upnotch.verdict import stats
from upnotch.verdict.series import Values

FEWEST_PAIRS = 4
_MOST_PAIRS = 24
# From this many pairs on, a mean that falls short of `Claim.least` ends the measuring.
_GIVE_UP_FROM_PAIRS = 8
# From this many pairs on, a rough test will do, since the gain has been proven once already.
_ROUGH_TEST_FROM_PAIRS = 12
# A rough test asks for this many standard errors.
_ROUGH_ERRORS = 2.5
# After the last pair, this many are enough to believe a gain.
_LAST_PAIR_ERRORS = 1.3
# A gain smaller than this is modest. Calls that are each made once, with cold caches, may thin it out.
_MODEST_EFFECT = -0.2
# Of a gain that has mostly gone, one part in this many has to be left.
_PARTS_OF_GAIN = 10
# However large the gain was, it is enough if this effect is left.
_HEAP_EFFECT = -0.12
# From this many pairs on, wild pairs can be told from the others.
_WINSORIZE_FROM_PAIRS = 6
# A pair is wild if it lies more than this many median deviations from the median.
_WILD_DEVIATIONS = 5

GainLeft = Literal["most", "under half", "none"]


class Claim(Struct, frozen=True):
    """The gain that the benchmarks have shown on their own inputs, and the terms under which it was shown."""

    # What the benchmarks that are timed again gave to the score.
    gain: float
    # What the other benchmarks gave, as far as that is proven.
    credit: float
    # The smallest gain that is kept.
    threshold: float
    # The significance level.
    alpha: float

    @property
    def least(self) -> float:
        """The effect that has to be left of a gain that has mostly gone, if it is to count at all.

        That is a tenth of the gain, up to `_HEAP_EFFECT`, and never less than the smallest gain that is kept. A smaller
        rest proves nothing, since a cache fills the heap, and that alone moves times.
        """
        return min(self.threshold, max(self.gain / _PARTS_OF_GAIN, _HEAP_EFFECT))


def extra_start_time(starts: Sequence[Values]) -> float:
    """Return how much longer the candidate takes to start, given both sides' times in each pair.

    Load delays any start, so the excess has to show both between each side's best times and in the typical pair.
    """
    at_best = min(new for _, new in starts) - min(old for old, _ in starts)
    return min(at_best, median_high(new - old for old, new in starts))


def winsorized(effects: Sequence[float]) -> list[float]:
    """Pull wild pairs in toward the median. Each input is timed only once, so one stall can swamp a pair."""
    if len(effects) < _WINSORIZE_FROM_PAIRS:
        return list(effects)
    middle = median(effects)
    reach = _WILD_DEVIATIONS * median(abs(effect - middle) for effect in effects)
    return [min(max(effect, middle - reach), middle + reach) for effect in effects]


def gain_left(effects: Sequence[float], claim: Claim) -> GainLeft | None:
    """Return how much of the claimed gain is left, or None to ask for another pair.

    `effects` has one value for each pair on unseen inputs, on the scale of `claim.gain`.
    """
    if len(effects) < FEWEST_PAIRS:
        return None
    effects = winsorized(effects)
    error = stats.standard_error(effects)
    margin = _ROUGH_ERRORS * error
    # These stand for the whole score, with the benchmarks that are not timed again.
    totals = [effect + claim.credit for effect in effects]
    total = fmean(totals)

    is_last = len(effects) >= _MOST_PAIRS
    errors_needed = _LAST_PAIR_ERRORS if is_last else _ROUGH_ERRORS
    is_likely_gain = len(effects) >= _ROUGH_TEST_FROM_PAIRS and total + errors_needed * error < 0
    is_clearly_under_half = fmean(effects) - margin > claim.gain / 2

    # Gains are negative, so this says that at least half of the gain is left.
    if fmean(effects) <= claim.gain / 2:
        if is_likely_gain or stats.is_below(totals, 0, claim.alpha):
            return "most"
    else:
        # Less than half is left. That rest counts if it is significantly past `claim.least`. Of a modest gain, a rest
        # that is likely, and past that on average, will do.
        is_only_thinned = is_likely_gain and claim.gain > _MODEST_EFFECT and total < claim.least
        if is_only_thinned or stats.is_below(totals, claim.least, claim.alpha):
            return "under half" if is_clearly_under_half else "most"
    # Nothing is proven so far. After the last pair, half of `claim.least` will do, unless most is clearly gone.
    if is_last:
        return "most" if total + margin < claim.least / 2 and not is_clearly_under_half else "none"
    is_hopeless = total - margin > claim.least or (len(effects) >= _GIVE_UP_FROM_PAIRS and total > claim.least)
    return "none" if is_clearly_under_half and is_hopeless else None
