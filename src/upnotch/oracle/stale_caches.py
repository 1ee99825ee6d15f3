"""Notices that a function such as `clear_cache()` no longer makes the project forget what it has worked out.

No answer shows that until the world changes behind the cache, which a replay cannot bring about. The work shows it. A
case makes some calls three times, and its steps say which under "watched": "cold", "warm", and after the "reset". Their
outcomes list under "entered" each pair of a caller and a function of the project's that it has called.
"""

import itertools

from upnotch.core.text import some
from upnotch.oracle.compare import Difference
from upnotch.oracle.editing import only_steps
from upnotch.oracle.portable import schema
from upnotch.oracle.portable.outcomes import Answer
from upnotch.oracle.portable.schema import Step

_Calls = set[tuple[str, str]]


def difference(steps: list[Step], expected: Answer, got: Answer) -> Difference | None:
    """Return a difference if the candidate still remembers, after the reset, what the baseline commit works out anew.

    A candidate may drop a cache, and may add one of its own that the reset does not know of.
    """
    if not any("watched" in step for step in steps) or expected.get("effect"):
        return None
    old, new = _entered(expected), _entered(got)
    if old.keys() != new.keys():
        return None

    def calls(entered: dict[int, _Calls], when: str) -> _Calls:
        return {call for index, made in entered.items() if steps[index]["watched"] == when for call in made}

    remembered = _functions(calls(old, "cold")) - _functions(calls(old, "warm"))
    # The functions that these call in turn may be pure, and then a cache of theirs needs no reset.
    forgotten = {callee for caller, callee in calls(old, "reset") if callee in remembered and caller not in remembered}
    stale = (forgotten & _functions(calls(new, "cold"))) - _functions(calls(new, "reset"))
    if not stale:
        return None
    last = max(index for index, made in old.items() if stale & _functions(made))
    return Difference(last, "stale", some(sorted(stale)))


def one_question(steps: list[Step], last: int) -> list[Step]:
    """Return the case cut down to the reset, and to the three calls that are like the step `last`."""
    question = schema.call_of(steps[last])
    wanted = (step.get("role") == "resets" or schema.call_of(step) == question for step in steps)
    return only_steps(steps, set(itertools.compress(range(len(steps)), wanted)))


def _entered(answer: Answer) -> dict[int, _Calls]:
    """Return the calls that each watched step has made, by the step's index."""
    outcomes = (outcome for outcome in answer.get("outcomes", ()) if "entered" in outcome and "value" in outcome)
    return {outcome["step"]: {(caller, callee) for caller, callee in outcome["entered"]} for outcome in outcomes}


def _functions(calls: _Calls) -> set[str]:
    return {callee for _caller, callee in calls}
