"""Decides whether a noisy score shows a gain, where a run takes so long that only a few pairs are allowed.

A *pair* is one measurement of a candidate change and of its parent commit. All values are *effects*, as a rule the
logarithms of their ratios: below zero the candidate is better, and a gain is kept below `tally.threshold`. A `Route`
has the bound that the score has to be significantly below. `score.error` also draws on the noise of earlier runs, and
`score.own_error` only on these pairs. `best_case` and `worst_case` lie two standard errors below and above the mean.

`alpha` is the significance level, and `score.freedom` the degrees of freedom of `score.error`. `score.quantile(n,
alpha)` is how many standard errors make a gain significant after n pairs.
"""

import math

from upnotch.core.text import count
from upnotch.verdict import stats
from upnotch.verdict.decision import FEWEST_TO_RULE_OUT, Decision
from upnotch.verdict.series import LIKELY_ERRORS, PlannedSeries
from upnotch.verdict.tally import Route, Tally

# A clear win lies at least this many standard errors from its bound, however well the noise is known.
_CLEAR_WIN_ERRORS = 3


def decide(tally: Tally, score: PlannedSeries) -> Decision | None:
    """Return the decision on the score, or None to ask for another pair.

    A significant gain past the threshold is kept if it is clear, or if the last pair repeats it.
    """
    # A long measure has one benchmark, so the score is the only route.
    route = tally.routes()[0]
    is_last = len(score) >= tally.terms.decide.max_pairs
    is_significant = score.is_below(route.bound, route.alpha)
    if is_significant and score.mean < tally.threshold:
        if _is_clear_win(score, route) or _last_pair_repeats_win(tally, route):
            return Decision("improved")
    elif is_significant and score.mean < 0 and (is_last or score.best_case > tally.threshold):
        return Decision("improvement_below_min_effect")
    if not is_last and not _may_give_up(tally, score, route, is_significant):
        return None
    if score.best_case < tally.threshold:
        warning = (
            f"Inconclusive after {count(len(score), 'pair')}: at this noise a small gain is neither shown nor ruled "
            f"out. A larger {tally.terms.limit}, or a steadier command, may settle it."
        )
        return Decision("no_significant_improvement", warnings=[warning])
    return Decision("no_significant_improvement")


def _is_clear_win(score: PlannedSeries, route: Route) -> bool:
    """Whether the noise that is known from earlier runs cannot explain the gain. Two pairs may agree by luck."""
    errors = max(_CLEAR_WIN_ERRORS, stats.student_quantile(score.freedom, route.alpha))
    return score.mean + errors * score.error < route.bound


def _last_pair_repeats_win(tally: Tally, route: Route) -> bool:
    """Whether the gain was significant before the last pair, and that pair shows it again."""
    score, bound, alpha = route
    return score.part(0, -1).is_below(bound, alpha) and score.effects[-1] < min(bound, tally.threshold / 2)


def _may_give_up(tally: Tally, score: PlannedSeries, route: Route, is_significant: bool) -> bool:
    """Whether the pairs that are left are unlikely to show a gain that is large enough to keep."""
    pairs, most_pairs = len(score), tally.terms.decide.max_pairs
    # This is the gain that the last pair would show half of the time, in standard errors of the pairs so far.
    visible_errors = score.quantile(most_pairs, route.alpha) * math.sqrt(pairs / most_pairs)

    def is_out_of_reach(error: float) -> bool:
        # Even the best case is too small to keep, or too small to be significant by the last pair.
        return score.mean - LIKELY_ERRORS * error > min(tally.threshold, -visible_errors * error)

    if score.mean > tally.threshold:
        # A gain that is too small to keep gets a few more pairs if it looks real, so that it can be reported.
        small_gain_looks_real = pairs <= FEWEST_TO_RULE_OUT and score.worst_case < route.bound
        return is_out_of_reach(score.error) and not small_gain_looks_real
    if is_significant or pairs < FEWEST_TO_RULE_OUT:
        return False
    # The two runs of a pair share a random seed, and so its luck. The earlier runs did not, and may overstate the
    # noise. So the gain has to be out of reach by these pairs' own noise too.
    return is_out_of_reach(score.error) and is_out_of_reach(score.own_error)
