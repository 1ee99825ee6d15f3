"""Decides whether a noisy score shows a gain, where runs are so dear that most candidates get only one.

A *pair* is one run of a candidate change, with a fresh or a stored run of its parent commit. All values are *effects*,
as a rule the logarithms of their ratios: below zero the candidate is better, and a gain is kept below
`tally.threshold`. `best_case` lies two standard errors below the mean.
"""

import math

from upnotch.core.text import count
from upnotch.verdict.dear_series import DearSeries
from upnotch.verdict.decision import Decision
from upnotch.verdict.plan import FEWEST_PAIRS
from upnotch.verdict.tally import Tally

# A plain win lies this many standard errors below its bound, at the usual noise.
_PLAIN_WIN_ERRORS = 4


def decide(tally: Tally, score: DearSeries) -> Decision | None:
    """Return the decision on the score, or None to ask for another pair. Only what looks like a win gets one."""
    # A dear measure has one benchmark, so the score is the only route. It has to lie significantly below `bound`.
    _, bound, alpha = tally.routes()[0]
    is_last = len(score) >= tally.terms.decide.max_pairs
    if score.is_below(bound, alpha):
        if score.mean < tally.threshold:
            return Decision("improved")
        if is_last or score.best_case > tally.threshold:
            return Decision("improvement_below_min_effect")
        return None
    looks_good = score.looks_below(bound)
    # Without a known noise, or a known value of the parent, even a bad look says nothing.
    is_unknown = math.isinf(score.error) or not score.is_settled
    if not is_last and (looks_good or is_unknown):
        return None
    # Two runs that are both far better may still differ too much for a test. The stored run has saved the time for a
    # third, so a plain win is not lost to that.
    is_plain_win = score.mean + _PLAIN_WIN_ERRORS * score.error < min(bound, tally.threshold)
    if is_plain_win and len(score) == FEWEST_PAIRS and score.has_stored_pair:
        return None
    if looks_good:
        warning = (
            f"Inconclusive after {count(len(score), 'pair')}: at this noise a small gain is neither shown nor ruled "
            f"out. A larger {tally.terms.limit}, or a steadier command, may settle it."
        )
        return Decision("no_significant_improvement", warnings=[warning])
    return Decision("no_significant_improvement")
