"""Decides how much of a measured gain is left on inputs that the candidate has not seen."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, median
from typing import Literal

from upnotch.verdict import stats
from upnotch.verdict.series import Values

FEWEST_PAIRS, _MOST_PAIRS = 4, 24
_MODEST = -0.2
_HEAP_EFFECT = -0.12

Left = Literal["most", "under half", "none"]


@dataclass
class Claim:
    """In log scores, so below zero is a gain."""

    # What the benchmarks that are timed again gave to the score.
    gain: float
    # What the others gave, as far as that is proven.
    credit: float
    threshold: float
    alpha: float

    @property
    def least(self) -> float:
        """What has to be left of a gain that has mostly gone. A cache fills the heap, and that alone moves times."""
        return min(self.threshold, max(self.gain / 10, _HEAP_EFFECT))


def extra_start_time(starts: Sequence[Values]) -> float:
    """How much longer the candidate takes, both at each side's best and in the typical pair: load delays any start."""
    best = min(new for _, new in starts) - min(old for old, _ in starts)
    return min(best, sorted(new - old for old, new in starts)[len(starts) // 2])


def winsorized(effects: Sequence[float]) -> list[float]:
    """Pull in wild pairs. Each input is timed only once, so one stall can swamp a pair."""
    middle = median(effects)
    reach = 5 * median(abs(effect - middle) for effect in effects) if len(effects) > FEWEST_PAIRS + 1 else math.inf
    return [min(max(effect, middle - reach), middle + reach) for effect in effects]


def gain_left(effects: Sequence[float], claim: Claim) -> Left | None:
    """`effects` hold one value a pair, on the scale of `claim.gain`. None asks for another pair."""
    if len(effects) < FEWEST_PAIRS:
        return None
    effects = winsorized(effects)
    mean, error, half = fmean(effects), stats.standard_error(effects), claim.gain / 2
    totals = [effect + claim.credit for effect in effects]
    is_last = len(effects) >= _MOST_PAIRS
    # The gain is proven already. Once a dozen pairs put it here too, a weaker test will do.
    likely = len(effects) >= _MOST_PAIRS // 2 and fmean(totals) + (1.3 if is_last else 2.5) * error < 0
    if mean <= half and (likely or stats.is_below(totals, 0, claim.alpha)):
        return "most"
    clearly_under_half = mean - 2.5 * error > half
    # A modest gain is thinned by calls that are each made once, and with cold caches.
    thinned = likely and claim.gain > _MODEST and fmean(totals) < claim.least
    if mean > half and (thinned or stats.is_below(totals, claim.least, claim.alpha)):
        return "under half" if clearly_under_half else "most"
    if is_last:
        return "most" if fmean(totals) + 2.5 * error < claim.least / 2 and not clearly_under_half else "none"
    hopeless = fmean(totals) - 2.5 * error > claim.least or (len(effects) >= 8 and fmean(totals) > claim.least)
    return "none" if clearly_under_half and hopeless else None
