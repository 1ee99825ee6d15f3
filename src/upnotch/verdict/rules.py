"""The rule behind a verdict: it decides from the pairs so far, or says which benchmarks need another pair.

A *pair* is one measurement of a candidate change and of its parent commit. `Terms` says what the candidate has to show,
and `terms.focus` names the benchmarks in the score. A score's `mean` is below zero for a gain. A *tie* is a candidate
that is no better, but has less code. `terms.plan` is set where runs are so dear that few pairs are allowed.

A `Tally` has the statistics of the pairs, and the length of `tally.score` is their number. Changes are *effects*, as a
rule logarithms of ratios, and a gain is kept if the mean is below `tally.threshold`.
"""

from collections.abc import Sequence

from upnotch.verdict import dear_gain, gain, plan, regressions, stats
from upnotch.verdict.dear_series import DearSeries
from upnotch.verdict.decision import FEWEST_FOR_KEEP, Decision, MorePairs
from upnotch.verdict.series import Pair
from upnotch.verdict.tally import ROUNDING, Tally
from upnotch.verdict.terms import Terms

# A score that had no noise at the baseline is exact. The candidate has to show that it is exact too, in this many pairs
# if it claims a gain.
_EXACT_PAIRS_FOR_GAIN = 3
# Without a gain it takes this many. A dear measure is spared one pair in either case, unless a tie could be kept.
_EXACT_PAIRS_FOR_NO_GAIN = 2


def decide(pairs: Sequence[Pair], terms: Terms) -> Decision | MorePairs:
    """Look first for a clear regression, then for a gain or a tie, and last at the guards that are still in doubt."""
    if not pairs:
        return MorePairs(terms.focus)
    tally = Tally(pairs, terms)
    if past_limit := regressions.proven(tally):
        return Decision("guard_regression", past_limit)
    # Benchmarks that look far worse are measured alone, since they will probably settle the verdict.
    if far_past_limit := regressions.blatant(tally):
        return MorePairs(far_past_limit)
    # With `has_won` the gain is settled already, and only the guards, the limits on getting worse, are left.
    decision = Decision("improved") if terms.has_won else _decide_score(tally)
    if decision is None:
        return MorePairs(terms.focus)
    return regressions.settle(tally, decision)


def pairs_for_keep(terms: Terms) -> tuple[int, int]:
    """Return the fewest pairs in which a clear win can be kept, and the fewest for a narrow one.

    A clear win is kept as soon as it is significant. A narrow one has to show again in further pairs.
    """
    if terms.plan:
        return plan.FEWEST_PAIRS, plan.FEWEST_PAIRS + 1
    clear = max(FEWEST_FOR_KEEP, stats.pairs_needed(terms.score_alpha))
    return clear, clear + gain.FRESH_PAIRS


def _decide_score(tally: Tally) -> Decision | None:
    """Decide by the score alone. Here and below, None asks for another pair."""
    if tally.score.exact:
        decision = _decide_exact(tally)
    elif isinstance(tally.score, DearSeries):
        decision = dear_gain.decide(tally, tally.score)
    else:
        decision = gain.decide(tally)
    if decision and decision.reason == "no_significant_improvement" and tally.terms.tie_pct is not None:
        return _decide_tie(tally, tally.terms.tie_pct, otherwise=decision)
    return decision


def _decide_exact(tally: Tally) -> Decision | None:
    """Compare a score that has no noise, such as a count, with the threshold."""
    score, terms = tally.score, tally.terms
    if score.mean < 0:
        needed = plan.FEWEST_PAIRS if terms.plan else _EXACT_PAIRS_FOR_GAIN
    elif terms.plan and terms.tie_pct is None:
        needed = 1
    else:
        needed = _EXACT_PAIRS_FOR_NO_GAIN
    if len(score) < min(terms.decide.max_pairs, needed):
        return None
    if score.mean < tally.threshold:
        return Decision("improved")
    return Decision("improvement_below_min_effect" if score.mean < 0 else "no_significant_improvement")


def _decide_tie(tally: Tally, tie_pct: float, otherwise: Decision) -> Decision | None:
    """Keep a candidate that has less code and no gain, if it is shown to be at most `tie_pct` worse.

    If that cannot be shown, return `otherwise`, which is the decision to discard it.
    """
    score, settings = tally.score, tally.terms.decide
    limit = score.to_effect(tie_pct) + ROUNDING
    has_enough_pairs = score.exact or tally.terms.plan is not None or len(score) >= FEWEST_FOR_KEEP
    if has_enough_pairs and score.is_below(limit, settings.alpha):
        return Decision("simpler")
    looks_worse = score.mean - score.error > limit
    if score.exact or looks_worse or len(score) >= settings.max_pairs:
        return otherwise
    return None
