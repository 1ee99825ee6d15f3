"""Decides how much of a measured gain is left on inputs that the candidate has not seen."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Literal

from upnotch.verdict import stats

_FEWEST_PAIRS, _MOST_PAIRS = 4, 24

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


def left(effects: Sequence[float], claim: Claim) -> Left | None:
    """`effects` hold one value a pair, on the scale of `claim.gain`. None asks for another pair."""
    if len(effects) < _FEWEST_PAIRS:
        return None
    mean, error, half = fmean(effects), stats.standard_error(effects), claim.gain / 2
    totals = [effect + claim.credit for effect in effects]
    is_last = len(effects) >= _MOST_PAIRS
    if mean <= half and (stats.is_below(totals, 0, claim.alpha) or (is_last and fmean(totals) + 1.7 * error < 0)):
        return "most"
    clearly_under_half = mean - 2.5 * error > half
    if mean > half and stats.is_below(totals, claim.threshold, claim.alpha):
        return "under half" if clearly_under_half else "most"
    if is_last:
        return "most" if fmean(totals) + 2.5 * error < claim.threshold / 2 and not clearly_under_half else "none"
    hopeless = fmean(totals) - 2.5 * error > claim.threshold or (len(effects) >= 8 and fmean(totals) > claim.threshold)
    return "none" if clearly_under_half and hopeless else None
