"""Decides whether a noisy score shows a gain, where pairs are cheap enough to take one after another.

A *pair* is one measurement of a candidate change and of its parent commit. All values are *effects*, as a rule the
logarithms of their ratios: below zero the candidate is better, and a gain is kept below `tally.threshold`. A gain may
show by any *route*: in the score of all benchmarks, or in a single one. `best_case` and `worst_case` lie two standard
errors below and above a mean.

A route is a series of effects with the `bound` that it has to be significantly below, at the significance level
`alpha`. A series' length is its number of pairs, `error` is its standard error, and `part` slices it by pairs.
"""

import math

from upnotch.verdict import stats
from upnotch.verdict.decision import FEWEST_FOR_KEEP, FEWEST_TO_RULE_OUT, Decision
from upnotch.verdict.tally import Route, Tally

# A narrow win has to show again in at least this many further pairs.
FRESH_PAIRS = 3
# A gain close to the minimum is not worth more pairs than this. Its estimate then decides.
_BORDERLINE_PAIRS = 12
# A clear win is at least this many times the smallest gain that is kept.
_CLEAR_WIN_FACTOR = 1.5
# From this many pairs on, a rule may also count the pairs on each side of a bound, since one wild pair stalls the mean.
_COUNTING_FROM_PAIRS = 6
# In giving up, counting forgives one stray pair at first, and one more each time that this many pairs are added.
_PAIRS_PER_STRAY_IN_LOSS = 3
# In repeating a win, it forgives one in this many of the fresh pairs beyond `FRESH_PAIRS`.
_PAIRS_PER_STRAY_IN_REPEAT = 6
# `1.65 + 4 / n` is close to the one-sided 95% quantile of Student's t for n values: 2.98 for 3, where t is 2.92.
_NORMAL_QUANTILE_95 = 1.65
_SMALL_SAMPLE_WIDENING = 4
# One benchmark of several looks like a real gain only at this many standard errors, since it has many rivals.
_SINGLE_BENCHMARK_ERRORS = 4


def decide(tally: Tally) -> Decision | None:
    """Return the decision on the score, or None to ask for another pair.

    A significant gain past the threshold is kept if it is clear, or has shown again. A significant smaller one is
    reported as too small, once it is unlikely to reach the threshold. Any other candidate is measured until it is
    hopeless, or the pairs run out.
    """
    score = tally.score
    is_last = len(score) >= tally.terms.decide.max_pairs
    significant = _significant_routes(tally)
    if significant and score.mean < tally.threshold:
        # No pair is left in which the gain could show again. Only a time has the layout's bias that calls for that.
        is_final = is_last and not tally.terms.is_time
        if is_final or any(_is_clear_win(tally, route) or _repeats(tally, route) for route in significant):
            return Decision("improved")
    elif significant and score.mean < 0:
        is_borderline = len(score) >= _BORDERLINE_PAIRS and score.median > tally.threshold
        if is_borderline or is_last or score.best_case > tally.threshold:
            return Decision("improvement_below_min_effect")
    elif _may_give_up(tally):
        return Decision("no_significant_improvement")
    if not is_last:
        return None
    warning = (
        f"Inconclusive after {len(score)} pairs: a gain is neither shown nor ruled out. "
        "A larger `max_pairs` may settle it."
    )
    return Decision("no_significant_improvement", warnings=[warning])


def _significant_routes(tally: Tally) -> list[Route]:
    """Return the routes, the score or a single benchmark, in which the gain is significant."""
    if len(tally.score) < FEWEST_FOR_KEEP:
        return []
    return [route for route in tally.routes() if route.series.is_below(route.bound, route.alpha)]


def _is_clear_win(tally: Tally, route: Route) -> bool:
    """Whether the gain is twice as far out as significance asks, and well past the minimum. Other wins are narrow."""
    if not tally.score.worst_case < tally.threshold * _CLEAR_WIN_FACTOR:
        return False
    _, upper_end = stats.interval(route.series.effects, route.alpha)
    return upper_end < min(route.bound, route.series.mean / 2)


def _repeats(tally: Tally, route: Route) -> bool:
    """Whether the gain shows again in the pairs that were taken after it was first significant."""
    series, bound, alpha = route
    counts = range(FEWEST_FOR_KEEP, len(series) + 1)
    first_shown = next(count for count in counts if series.part(0, count).is_below(bound, alpha))
    fresh = series.part(first_shown)
    # The typical fresh pair has to show at least half of the smallest gain that is kept.
    if len(fresh) < FRESH_PAIRS or tally.score.part(first_shown).median > tally.threshold / 2:
        return False
    if len(fresh) >= _COUNTING_FROM_PAIRS:
        strays = (len(fresh) - FRESH_PAIRS) // _PAIRS_PER_STRAY_IN_REPEAT
        # It is enough that all fresh pairs but the `strays` worst lie below the bound.
        if fresh.worst_effect(ignoring=strays) < bound:
            return True
    t_quantile = _NORMAL_QUANTILE_95 + _SMALL_SAMPLE_WIDENING / len(fresh)
    return fresh.mean + t_quantile * fresh.error < bound


def _may_give_up(tally: Tally) -> bool:
    """Whether to discard a candidate whose gain is not significant. Giving up early can never add a false keep."""
    pairs, most_pairs = len(tally.score), tally.terms.decide.max_pairs
    if pairs < min(FEWEST_TO_RULE_OUT, most_pairs) or not _is_hopeless(tally):
        return False
    return pairs >= most_pairs or not _small_gain_looks_real(tally)


def _is_hopeless(tally: Tally) -> bool:
    """Whether further pairs are unlikely to show a gain that is large enough to keep."""
    score = tally.score
    pairs = len(score)
    if score.best_case > tally.threshold:
        return True
    # Where any gain counts, no number of pairs rules one out. So a candidate has to keep looking good to get more.
    if not tally.min_effect_pct and score.mean - score.error > -_smallest_visible_gain(tally):
        return True
    if pairs < _COUNTING_FROM_PAIRS or score.median < tally.threshold:
        return False
    strays = 1 + (pairs - _COUNTING_FROM_PAIRS) // _PAIRS_PER_STRAY_IN_LOSS
    # It is hopeless if all pairs but a few strays fall short of the threshold.
    if sum(1 for effect in score.effects if effect > tally.threshold) >= pairs - strays:
        return True
    return score.best_case > -_smallest_visible_gain(tally)


def _smallest_visible_gain(tally: Tally) -> float:
    """Return the gain below which none would be significant at this noise, even after the last pair."""
    settings = tally.terms.decide
    last_quantile = stats.quantile(settings.max_pairs, settings.alpha)
    return last_quantile * tally.score.error * math.sqrt(len(tally.score) / settings.max_pairs)


def _small_gain_looks_real(tally: Tally) -> bool:
    """Whether a gain that is too small to keep deserves more pairs. It is worth knowing that the idea was right."""
    if tally.score.mean >= 0 or len(tally.score) >= _BORDERLINE_PAIRS:
        return False
    of_score, *of_benchmarks = tally.routes()
    return tally.score.worst_case < of_score.bound or any(
        route.series.mean + _SINGLE_BENCHMARK_ERRORS * route.series.error < route.bound for route in of_benchmarks
    )
