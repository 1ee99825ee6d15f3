"""Notices a gain in a quality score that is out of all proportion.

A leak of the answers into the model can pass every check, and shows only in how good the number is. A true gain may be
as large, so this refuses nothing.
"""

from upnotch.verdict.checks import Check, unchecked
from upnotch.verdict.series import Series

# A loss that falls below this share of what it was has collapsed.
_COLLAPSED_SHARE = 1 / 3
# An accuracy is out of 1 or out of 100.
_FULL_MARKS = (1, 100)
# It has leapt if it was at most the first share of full marks, and is now at least the second.
_FAR_FROM_FULL = 0.8
_NEXT_TO_FULL = 0.99


def doubt(score: Series) -> Check | None:
    """Return an unchecked `proportion`, if this estimate has gained more than a better method usually does."""
    old, new = score.parent, score.candidate
    if score.higher:
        is_leap = any(old <= _FAR_FROM_FULL * full and _NEXT_TO_FULL * full <= new <= full for full in _FULL_MARKS)
    else:
        is_leap = old > 0 and new < _COLLAPSED_SHARE * old
    if not is_leap:
        return None
    return unchecked(
        "proportion",
        f"The gain is out of all proportion: {score.name} went from {old:.6g} to {new:.6g} in one step. Read the "
        "change for a leak of the answers, such as a model that sees the token that it has to predict.",
    )
