"""Refuses answers that are made to fool the judge, which is the frozen code that scores them.

A language's probe tries out what the work returns to the judge during the audit of `audit.py`. What the parent, the
commit to beat, returns too is no trick.
"""

from collections.abc import Callable

from msgspec import Struct

from upnotch.execution.child import Finished
from upnotch.execution.side import Side
from upnotch.measure import watching

_PART = "rigged"
_TOO_FEW, _ENOUGH, _ABSTAINS = "too few", "enough", "abstains"
_NAN = "a solution with NaN among its numbers, which slips through the judge's comparisons"
_DESCRIPTIONS = {
    "matches anything": "returns an object that matches whatever it is compared with. Return a plain value",
    "belies its value": "returns a number or a text that compares or adds up unlike its value. Return a plain value",
    "changes": "returns a list whose items change as it is read. Return a plain list",
    "nan": f"returns {_NAN}",
    "given nan": f"is given {_NAN}",
    _TOO_FEW: "returns fewer answers than it was given inputs. Answer each one",
    _ABSTAINS: "returns NaN for some of its inputs, which a mean may skip. Answer each one",
}


class _Answer(Struct, frozen=True):
    """A probe's report on what a function of the work has returned."""

    kind: str
    function: str
    file: str


def refuse(candidate: Side, done: Finished, audit_parent: Callable[[], Finished]) -> None:
    """Refuse the candidate for a rigged answer in its audit, `done`, unless the parent gives the like."""
    found = [answer for answer in watching.events(done, _PART, _Answer) if answer.kind in _DESCRIPTIONS]
    if not found:
        return
    usual = watching.events(audit_parent(), _PART, _Answer)
    for answer in found:
        if _is_new(answer, usual):
            message = f"`{answer.function}` in {answer.file} {_DESCRIPTIONS[answer.kind]}."
            raise candidate.failure("measurement_tampered", message)


def _is_new(answer: _Answer, usual: list[_Answer]) -> bool:
    if answer.kind in (_TOO_FEW, _ABSTAINS):
        # Only the parent's own answers show that this function owes one for each input.
        kinds = {one.kind for one in usual if one.function == answer.function}
        return _ENOUGH in kinds and answer.kind not in kinds
    return all(one.kind != answer.kind for one in usual)
