"""Forecasts which gain the rules can see at a given noise, and in how many pairs, by running them on simulated pairs.

The user learns from this what to expect of a run. A *pair* is one measurement of a candidate change and of its parent
commit, and its *score* is the ratio of the two. Gains and noise are *effects* here, which are the logarithms of scores.

`Terms` has the settings that the rules go by. A measure that takes minutes has a `Plan`, which allows few pairs and
holds earlier runs of unchanged code. Most candidates then run alone, and are compared with those.
"""

import itertools
import math
import random
from statistics import fmean
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from upnotch.verdict import rules
from upnotch.verdict.decision import MorePairs
from upnotch.verdict.history import History
from upnotch.verdict.observation import Observation
from upnotch.verdict.series import Pair
from upnotch.verdict.terms import Terms

# This many verdicts are simulated for each gain.
_TRIALS = 100
# A gain counts as visible if at most this many of them fail to keep it.
_MOST_MISSES = 10
# The smallest visible gain is sought between these two effects.
_SMALLEST_EFFECT = 1e-6
_LARGEST_EFFECT = 3.0
# The search stops once its two ends are within this factor of each other.
_ACCURACY_FACTOR = 1.03
# Far more pairs than this would make the simulation slower than the measurement. With fewer pairs than the run allows,
# the forecast only understates what can be seen.
_MOST_PAIRS = 100
# About this share of a night's ideas is kept.
_WINNING_SHARE = 0.1
# A dear measure's parent has about this many stored runs.
_STORED_RUNS = 3
# The noise of a dear measure is soon known from about this many further runs.
_POOLED_RUNS = 10
_SCORE = "score"


class Forecast(msgspec.Struct, frozen=True):
    """What a user can expect of verdicts in this run."""

    # The standard deviation of one pair's score on unchanged code.
    noise_pct: float
    # This gain is kept about 9 times in 10. It is None if no gain is.
    smallest_gain_pct: float | None
    # The pairs that a verdict takes on average: for a change that does nothing, and for that gain.
    discard_pairs: float
    keep_pairs: float
    # The runs in those pairs. A pair has two, unless the parent's is a stored one.
    discard_runs: float
    keep_runs: float


class _SimulatedVerdict(NamedTuple):
    is_kept: bool
    pairs: int
    runs: int


def forecast(terms: Terms, noise: float) -> Forecast:
    """Return the forecast under these terms, where `noise` is the standard deviation of one pair's effect."""
    score_terms = _terms_of_score(terms, noise)
    bounded_noise = min(noise, _LARGEST_EFFECT)
    discard_pairs, discard_runs = _mean_cost(score_terms, 0, bounded_noise)
    gain = _smallest_visible_gain(score_terms, bounded_noise)
    if gain is None:
        most_pairs = score_terms.decide.max_pairs
        return Forecast(noise * 100, None, discard_pairs, most_pairs, discard_runs, 2 * most_pairs)
    keep_pairs, keep_runs = _mean_cost(score_terms, gain, bounded_noise)
    # The score is turned over where higher is better, and users think of the metric's own change.
    share = math.expm1(gain) if terms.higher else -math.expm1(-gain)
    pct_in_two_digits = float(f"{round(share * 100, 3):.2g}")
    return Forecast(noise * 100, pct_in_two_digits, discard_pairs, keep_pairs, discard_runs, keep_runs)


def ideas_in(seconds: float, expected: Forecast, run_seconds: float, gate_seconds: float) -> int:
    """Return about how many ideas can be judged in this time, if the agent takes none to think of them."""
    runs = _WINNING_SHARE * expected.keep_runs + (1 - _WINNING_SHARE) * expected.discard_runs
    return int(seconds / (runs * run_seconds + gate_seconds))


def _terms_of_score(terms: Terms, noise: float) -> Terms:
    """Return the terms for the score alone, as one benchmark with no guarded metrics."""
    most_pairs = min(terms.decide.max_pairs, _MOST_PAIRS)
    # `score_alpha` is the part of the significance level that the score gets, where single benchmarks take the rest.
    decide = replace(terms.decide, alpha=terms.score_alpha, max_pairs=most_pairs)
    plan = replace(terms.plan, pairs=most_pairs, main=_SCORE, follows_seed=False) if terms.plan else None
    # `terms.exact` names the numbers that never vary. The rules decide on those without statistics.
    is_exact = noise == 0 and terms.focus[0] in terms.exact
    return Terms(decide, [_SCORE], is_time=terms.is_time, exact=[_SCORE] if is_exact else [], plan=plan)


def _smallest_visible_gain(terms: Terms, noise: float) -> float | None:
    """Find the gain by bisection. Return None if even the largest is not visible."""
    if not _is_visible(terms, _LARGEST_EFFECT, noise):
        return None
    low, high = _SMALLEST_EFFECT, _LARGEST_EFFECT
    while high > low * _ACCURACY_FACTOR:
        middle = math.sqrt(low * high)
        if _is_visible(terms, middle, noise):
            high = middle
        else:
            low = middle
    return high


def _is_visible(terms: Terms, gain: float, noise: float) -> bool:
    """Whether a true gain of `gain` is kept in nearly all simulated verdicts."""
    misses = 0
    for seed in range(_TRIALS):
        if not _simulate(terms, gain, noise, seed).is_kept:
            misses += 1
            if misses > _MOST_MISSES:
                return False
    return True


def _mean_cost(terms: Terms, gain: float, noise: float) -> tuple[float, float]:
    """Return the mean number of pairs in a verdict on this gain, and that of the runs in them."""
    verdicts = [_simulate(terms, gain, noise, seed) for seed in range(_TRIALS)]
    return fmean(verdict.pairs for verdict in verdicts), fmean(verdict.runs for verdict in verdicts)


def _simulate(terms: Terms, gain: float, noise: float, seed: int) -> _SimulatedVerdict:
    """Feed the rules random pairs of a candidate with this true gain, until they decide."""
    generator = random.Random(seed)
    seeds = itertools.count()

    def run(effect: float = 0.0) -> Observation:
        # A pair is the difference of two runs, so one run has half its variance.
        return Observation(next(seeds), {_SCORE: math.exp(generator.gauss(effect, noise / math.sqrt(2)))})

    if terms.plan:
        known = History([run() for _ in range(_STORED_RUNS)], groups=[[run() for _ in range(_POOLED_RUNS)]])
        terms = replace(terms, plan=replace(terms.plan, history=known))
    pairs: list[Pair] = []
    while isinstance(answer := rules.decide(pairs, terms), MorePairs):
        stored = terms.plan.stored_run_for(pairs) if terms.plan else None
        pairs.append(Pair.against(_SCORE, stored, run(-gain)) if stored else Pair.of(_SCORE, run(), run(-gain)))
    return _SimulatedVerdict(answer.reason == "improved", len(pairs), sum(pair.runs for pair in pairs))
