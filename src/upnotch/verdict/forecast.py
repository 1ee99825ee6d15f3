"""What the rules can see at a given noise, and in how many pairs, found by running them on simulated pairs."""

import dataclasses
import math
import random
from statistics import fmean

import msgspec

from upnotch.verdict import rules
from upnotch.verdict.decision import MorePairs
from upnotch.verdict.plan import Plan
from upnotch.verdict.series import Pair
from upnotch.verdict.terms import Terms

_TRIALS = 100
_POWER = 0.9
_LARGEST_EFFECT = 3.0


class Forecast(msgspec.Struct, frozen=True):
    # The standard deviation of one pair's score on unchanged code.
    noise_pct: float
    # Kept about 9 times in 10. None if no gain is.
    smallest_gain_pct: float | None
    # On average: for a change that does nothing, and for that gain.
    discard_pairs: float
    keep_pairs: float


def _trial(terms: Terms, effect: float, noise: float, seed: int) -> tuple[bool, int]:
    dice, pairs = random.Random(seed), list[Pair]()
    while isinstance(step := rules.decide(pairs, terms), MorePairs):
        pairs.append(Pair({"score": (1.0, math.exp(dice.gauss(effect, noise)))}))
    return step.reason == "improved", len(pairs)


def _is_seen(terms: Terms, gain: float, noise: float) -> bool:
    misses = 0
    for seed in range(_TRIALS):
        misses += not _trial(terms, -gain, noise, seed)[0]
        if misses > round(_TRIALS * (1 - _POWER)):
            return False
    return True


def _of_score(terms: Terms, noise: float) -> Terms:
    """The terms for the score alone, which has half of alpha where there are several benchmarks."""
    alpha = terms.decide.alpha / min(2, len(terms.focus))
    # Far more pairs than this would make the simulation slower than the measurement. Fewer only understate.
    decide = msgspec.structs.replace(terms.decide, alpha=alpha, max_pairs=min(terms.decide.max_pairs, 100))
    plan: Plan | None = None
    if terms.plan:
        # As many values as are known, spread so as to give this noise.
        n = terms.plan.freedom + 1
        step = noise * math.sqrt(6 / (n * (n + 1)))
        plan = dataclasses.replace(terms.plan, earlier=[[math.exp(step * (i - n / 2)) for i in range(n)]])
    exact = ["score"] if not noise and terms.focus[0] in terms.exact else []
    return Terms(decide, ["score"], exact=exact, plan=plan)


def forecast(terms: Terms, noise: float) -> Forecast:
    """`noise` is the standard deviation of one pair's effect."""
    simple, spread = _of_score(terms, noise), min(noise, _LARGEST_EFFECT)

    def pairs(gain: float) -> float:
        return fmean(_trial(simple, -gain, spread, seed)[1] for seed in range(_TRIALS))

    if not _is_seen(simple, _LARGEST_EFFECT, spread):
        return Forecast(noise * 100, None, pairs(0), simple.decide.max_pairs)
    low, high = 1e-6, _LARGEST_EFFECT
    while high > low * 1.03:
        middle = math.sqrt(low * high)
        low, high = (low, middle) if _is_seen(simple, middle, spread) else (middle, high)
    # The score is turned over where higher is better, and users think of the metric's own change.
    pct = math.expm1(high) if terms.higher else -math.expm1(-high)
    return Forecast(noise * 100, float(f"{round(pct * 100, 3):.2g}"), pairs(0), pairs(high))
