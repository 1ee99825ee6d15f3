"""Notices that a function such as `clear_cache()` no longer makes the project forget what it has worked out.

No answer shows that until the world changes behind the cache, which a replay cannot bring about. The work shows it. A
case makes one call three times: cold, warm, and after the reset. Those steps are "watched", so their outcomes list
under "entered" each pair of a caller and a function of the project's that it has called.
"""

from upnotch.core.text import some
from upnotch.oracle.compare import Difference
from upnotch.oracle.portable.outcomes import Answer

_WATCHED_CALLS = 3

_Calls = set[tuple[str, str]]


def difference(expected: Answer, got: Answer) -> Difference | None:
    """Return a difference if the candidate still remembers, after the reset, what the baseline commit works out anew.

    A candidate may drop a cache, and may add one of its own that the reset does not know of.
    """
    old, new = _watched(expected), _watched(got)
    if expected.get("effect") or len(old) != _WATCHED_CALLS or len(new) != _WATCHED_CALLS:
        return None
    old_cold, old_warm, old_after = old.values()
    remembered = _functions(old_cold) - _functions(old_warm)
    # The functions that these call in turn may be pure, and then a cache of theirs needs no reset.
    forgotten = {function for caller, function in old_after if function in remembered and caller not in remembered}
    new_cold, _new_warm, new_after = new.values()
    stale = (forgotten & _functions(new_cold)) - _functions(new_after)
    return Difference(max(old), "stale", some(sorted(stale))) if stale else None


def _watched(answer: Answer) -> dict[int, _Calls]:
    """Return the calls that each watched step has made, by the step's index."""
    outcomes = (outcome for outcome in answer.get("outcomes", ()) if "entered" in outcome and "value" in outcome)
    return {outcome["step"]: {(caller, function) for caller, function in outcome["entered"]} for outcome in outcomes}


def _functions(calls: _Calls) -> set[str]:
    return {function for _caller, function in calls}
