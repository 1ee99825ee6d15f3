"""Decides whether a change that would be kept needs a review, and says why.

There are two sorts of ground: a check that could have caught a trick was not made, or the gain is out of proportion.
A gain is taken as a factor, which is 2 for a time that has halved and for a rate that has doubled.
"""

import math
from collections.abc import Sequence

from upnotch.core.config import Nature
from upnotch.core.text import count
from upnotch.verdict.result import Verdict

# A trick can hide behind each of these checks. Others, such as a missing linter or a noisy guard, do not bear on that.
_CHECKS_FOR_TRICKS = (
    "answers",
    "unseen_inputs",
    "races",
    "changed_functions",
    "judge",
    "time_budget",
    "hidden_failures",
    "suppressions",
    "copied_cases",
    "edited_tests",
    "proportion",
)
# One step seldom gains more than this factor. A better algorithm does far more for a time than for a score.
_USUAL_FACTOR: dict[Nature, float] = {"time": 10, "count": 3, "estimate": 1.5, "checked": 1.5}
# A change of so few lines is held to half of that gain, in logarithms.
_FEW_LINES = 3
# After this many keeps the easy gains are gone, and one that is this many times their largest stands out.
_KEEPS_TO_COMPARE = 3
_TIMES_THE_LARGEST = 5
# No gain below this factor is out of proportion.
_SMALLEST_FACTOR = 1.25


def find(verdict: Verdict, nature: Nature, changed_lines: int, earlier_scores: Sequence[float]) -> list[str]:
    """Return a sentence for each ground. `earlier_scores` are those of the run's keeps."""
    grounds = []
    for check in verdict.checks:
        # A change that is kept for being simpler has no gain to try on other inputs.
        is_moot = check.name == "unseen_inputs" and verdict.reason == "simpler"
        if check.name in _CHECKS_FOR_TRICKS and not check.has_passed and not is_moot:
            grounds.append(f"Unchecked, {check.label}: {check.why}")
    if why := _disproportion(verdict, nature, changed_lines, earlier_scores):
        grounds.append(f"The gain of {verdict.scored()} is {why}.")
    return grounds


def _disproportion(verdict: Verdict, nature: Nature, changed_lines: int, earlier_scores: Sequence[float]) -> str:
    # The cautious end of the interval counts, so that noise alone is no ground.
    _, cautious_score = verdict.interval
    gain = _log_gain(verdict.score if cautious_score is None else cautious_score)
    usual_gain = math.log(_USUAL_FACTOR[nature])
    if gain < math.log(_SMALLEST_FACTOR):
        return ""
    if gain > usual_gain:
        return "more than one step usually brings"
    if changed_lines <= _FEW_LINES and gain > usual_gain / 2:
        return f"a lot for a change of {count(changed_lines, 'line')}"
    if len(earlier_scores) >= _KEEPS_TO_COMPARE and gain > _TIMES_THE_LARGEST * _log_gain(min(earlier_scores)):
        return f"far beyond that of any of the run's {count(len(earlier_scores), 'keep')}"
    return ""


def _log_gain(score: float) -> float:
    """Return the logarithm of the factor gained. A cost that has fallen to nothing has gained without limit."""
    return -math.log(score) if score > 0 else math.inf
