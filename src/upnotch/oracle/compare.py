"""Decides whether the baseline commit and a candidate change give the same answer, and finds where they first differ.

A case is a list of steps, each of which is one call. An answer has an outcome for each step: what it returned, printed
or raised. Values in an outcome are *views*: JSON that is either a plain value or a list that starts with a tag, such as
`["list", [1, 2]]`. Throughout, `expected` is the baseline commit's and `got` is the candidate's.
"""

from collections.abc import Collection, Iterable
from typing import Any, Literal, NamedTuple

from msgspec import Struct

from upnotch.core.config import Oracle
from upnotch.oracle import rounding
from upnotch.oracle.cases import Case
from upnotch.oracle.portable import schema
from upnotch.oracle.portable.outcomes import (
    COLLECTIONS,
    CUT,
    OPAQUE,
    VIEWED,
    Answer,
    Outcome,
    View,
    error_name,
    sample_places,
    split_items,
    view_tag,
)
from upnotch.oracle.portable.schema import Step
from upnotch.verdict.tolerance import Tolerance

# A collection whose view is shorter than this is easier to read whole than by the part that differs.
_SHORT_VIEW_CHARACTERS = 200
_MISSING_ATTRIBUTE = ["missing"]
_ARRAY_OF_NOTHING = ["array", "float64", [0]]

Aspect = Literal[
    # One of the views in an outcome differs.
    "polluted",
    "value",
    "arguments",
    "printed",
    "objects",
    # One side raises an error that the other does not.
    "raises",
    # The candidate changes the result of the call before.
    "overwrites",
    # The candidate cannot build the function or an argument.
    "unbuilt",
    # The user's `oracle.accept` rejects the candidate's answer.
    "rejected",
    # The candidate gives no answer.
    "hang",
    # An accidental error of the baseline commit has become an answer. This only warns.
    "mended",
    # The result is no longer a copy, but shares a container with the arguments.
    "shares",
    # A dict has its keys in another order. `dict_order` finds this.
    "order",
    # The candidate has broken a rule of the language's on memory.
    "undefined",
    # A cache outlives the call that empties it. `stale_caches` finds this.
    "stale",
]


class Difference(Struct, frozen=True):
    """The first thing in which the candidate's answer is not the baseline commit's."""

    step: int
    aspect: Aspect
    # These are views as a rule. For "raises" they are whole outcomes, and an error's name or message is a text.
    expected: Any = None
    got: Any = None
    # This says where inside the value, as in ".rows[2]".
    path: str = ""
    # These are the two whole answers, which `Replayers.difference` adds for the message.
    answers: tuple[Answer, ...] = ()

    @property
    def is_wrong(self) -> bool:
        """Whether this is a reason to refuse the candidate, and not only to warn."""
        return self.aspect != "mended"


class Mismatch(NamedTuple):
    """A case, and how the two answers to it differ."""

    case: Case
    difference: Difference


class _Parts(NamedTuple):
    """The parts that two views have at one path."""

    expected: View
    got: View
    path: str


def difference(steps: list[Step], baseline: Answer, candidate: Answer, settings: Oracle) -> Difference | None:
    """Compare two answers to a case. Return None if they agree, or if the baseline commit's is no use as a standard."""
    # "effect" names a side effect, such as writing files, that rules the case out.
    if "outcomes" not in baseline or baseline.get("effect"):
        return None
    # `oracle.accept` does not take the baseline commit's own answer, so the input is not valid.
    if candidate.get("outside"):
        return None
    # Undefined behaviour is wrong even on an input that makes the baseline commit fail by accident.
    is_defined = "undefined" not in baseline and not any("unbuilt" in outcome for outcome in baseline["outcomes"])
    if "undefined" in candidate and is_defined:
        return Difference(len(steps) - 1, "undefined", got=candidate["undefined"])
    try:
        tolerance = rounding.of_case(steps, settings)
        return _first_difference(steps, baseline["outcomes"], candidate["outcomes"], tolerance, settings.allow)
    except (LookupError, TypeError, AttributeError, OverflowError, RecursionError):
        # The candidate has given no answer, or a malformed one.
        baseline_failed = any("unbuilt" in outcome or _is_accident(outcome) for outcome in baseline["outcomes"])
        return None if baseline_failed else Difference(len(steps) - 1, "hang")


def shows_something(outcomes: list[Outcome]) -> bool:
    """Whether these outcomes hold anything by which a wrong answer could be told from a right one."""
    return any(_is_informative(outcome.get(key)) for outcome in outcomes for key in (*VIEWED, "raises"))


def _is_informative(view: View) -> bool:
    """Whether a view holds more than None and parts that show nothing (`OPAQUE`) or were too large to show (`CUT`).

    An empty sequence is informative.
    """
    if view_tag(view) in ("list", "tuple", "iterator"):
        _tag, items = view
        return not items or any(map(_is_informative, items))
    return view is not None and view_tag(view) not in (OPAQUE, view_tag(CUT))


def _is_accident(outcome: Outcome) -> bool:
    """Whether the step has raised an error that the project did not mean to raise."""
    return "raises" in outcome and not outcome["deliberate"]


def _first_difference(
    steps: list[Step], baseline: list[Outcome], candidate: list[Outcome], tolerance: Tolerance, allowed: Collection[str]
) -> Difference | None:
    """Return the first outcome that differs. `allowed` is the user's `oracle.allow`."""
    for position, expected in enumerate(baseline):
        # The baseline commit could not build the step's function or arguments, so there is no standard.
        if "unbuilt" in expected:
            return None
        got = candidate[position]
        step = expected["step"]
        if _is_accident(expected):
            # The input is not one that the project handles, and what follows an accident means nothing.
            is_mended = "value" in got and got["step"] == step
            return Difference(step, "mended", error_name(expected), got["value"]) if is_mended else None
        # `oracle.accept` judges such a step's value. It has given no "verdict" where two trusted answers are compared.
        is_judged = steps[step].get("accept") and "value" in expected and "value" in got
        if is_judged and got.get("verdict") == "rejects":
            return Difference(step, "rejected", expected["value"], got["value"])
        is_another_answer = is_judged and got.get("verdict") != "unasked" and got["value"] != expected["value"]
        found = _outcome_difference(
            expected, {**got, "value": expected["value"]} if is_another_answer else got, tolerance
        )
        if found and not (found.aspect == "shares" and "sharing" in allowed):
            return found
        # What is made of another right answer is bound to differ.
        if is_another_answer and any(step in schema.needed_steps(later) for later in steps[step + 1 :]):
            break
    return None


def _outcome_difference(expected: Outcome, got: Outcome, tolerance: Tolerance) -> Difference | None:
    """Compare the two outcomes of one step. `Aspect` explains each sort of difference."""
    step = expected["step"]
    if "unbuilt" in got:
        return Difference(got["step"], "unbuilt", got=got["unbuilt"])
    if "raises" in expected or "raises" in got:
        # The candidate may raise a subclass of the baseline commit's error.
        is_same = got["step"] == step and "raises" in expected and error_name(expected) in got.get("raises", ())
        return None if is_same else Difference(min(step, got["step"]), "raises", expected, got)
    aspect: Any
    for aspect in VIEWED:
        if parts := _differing_parts(expected.get(aspect), got.get(aspect), "", tolerance):
            return Difference(step, aspect, parts.expected, parts.got, parts.path)
    # A result that shares a container with the arguments changes along with them, which is no overwriting.
    if got.get("overwrites") and not expected.get("overwrites") and not got.get("shares"):
        return Difference(step, "overwrites")
    if got.get("shares", 0) > expected.get("shares", 0):
        return Difference(step, "shares")
    return None


def _differing_parts(expected: View, got: View, path: str, tolerance: Tolerance) -> _Parts | None:
    """Return the innermost parts in which two views differ, or None if they agree."""
    # `CUT` stands for a part that was too large to show, so it matches anything.
    if CUT in (expected, got):
        return None
    if "narrow" in (view_tag(expected), view_tag(got)):
        return _differing_narrow(expected, got, path, tolerance)
    if type(expected) is list and type(got) is list:
        return _differing_tagged_parts(expected, got, path, tolerance)
    if type(expected) in (int, float) and type(got) in (int, float):
        agree = tolerance.numbers(expected, got)
    elif type(expected) is str and type(got) is str:
        agree = tolerance.texts(expected, got)
    else:
        agree = type(expected) is type(got) and expected == got
    return None if agree else _Parts(expected, got, path)


def _differing_narrow(expected: View, got: View, path: str, tolerance: Tolerance) -> _Parts | None:
    """Compare two numbers of which one is a float32 or the like. The baseline commit's says how many digits count."""
    if view_tag(expected) == "narrow":
        _tag, dtype, expected = expected
        tolerance = rounding.of_dtype(dtype, tolerance)
    return _differing_parts(expected, got[-1] if view_tag(got) == "narrow" else got, path, tolerance)


def _differing_tagged_parts(expected: View, got: View, path: str, tolerance: Tolerance) -> _Parts | None:
    """Compare two views that are both lists, each of which starts with its tag."""
    tag = view_tag(expected)
    # The baseline commit's value shows nothing of itself, so there is nothing to hold the candidate to.
    if tag == OPAQUE:
        return None
    whole = _Parts(expected, got, path)
    if tag != view_tag(got) or len(expected) != len(got):
        return whole
    if tag == "object":
        return _differing_attribute(whole, tolerance)
    if tag == "data":
        return _differing_data(whole, tolerance)
    if tag in COLLECTIONS:
        return _differing_item(whole, tolerance)
    if tag == "value":
        return None if expected == got else whole
    if tag == "complex":
        tolerance = tolerance.beside(rounding.largest([expected]))
    parts = (_Parts(old, new, path) for old, new in zip(expected, got, strict=True))
    return whole if _first_differing(parts, tolerance) else None


def _differing_attribute(objects: _Parts, tolerance: Tolerance) -> _Parts | None:
    """Compare the views of two objects by the baseline commit's attributes. A candidate may add more."""
    _, expected_class, expected_attributes = objects.expected
    _, got_class, got_attributes = objects.got
    # A private class has an empty name here, so the candidate may replace it with another.
    if expected_class and expected_class != got_class:
        return objects
    attributes = (
        _Parts(view, got_attributes.get(name, _MISSING_ATTRIBUTE), f"{objects.path}.{name}")
        for name, view in expected_attributes.items()
    )
    return _first_differing(attributes, tolerance)


def _differing_data(values: _Parts, tolerance: Tolerance) -> _Parts | None:
    """Compare the views of two frames, graphs or the like. The label of a part is the Python that reads it."""
    _, expected_class, expected_parts = values.expected
    _, got_class, got_parts = values.got
    if expected_class != got_class:
        return values
    tolerance = rounding.of_dtype(expected_parts.get(".dtype"), tolerance)
    parts = (
        _Parts(view, got_parts.get(label, _MISSING_ATTRIBUTE), values.path + label)
        for label, view in expected_parts.items()
    )
    return _first_differing(parts, tolerance)


def _differing_item(collections: _Parts, tolerance: Tolerance) -> _Parts | None:
    """Compare the views of two collections: what comes before their items, their lengths, and then item by item."""
    # The header is the tag, and for an array also its element type and shape.
    *expected_header, expected_items = collections.expected
    *got_header, got_items = collections.got
    (expected_items, expected_end), (got_items, got_end) = split_items(expected_items), split_items(got_items)
    length = expected_end[1] if expected_end else len(expected_items)
    # An array that was made from no items has a type and a shape that numpy has guessed. A dict's header has the order
    # of its keys, which is for `dict_order` to compare.
    is_same_header = expected_header in (got_header, _ARRAY_OF_NOTHING) or expected_header[0] == "dict"
    if not is_same_header or length != (got_end[1] if got_end else len(got_items)):
        return collections
    tolerance = rounding.of_collection(collections.expected, tolerance)
    # The items of an array with several dimensions are counted row after row.
    path = collections.path + (".flat" if expected_header[0] == "array" and len(expected_header[2]) > 1 else "")
    pairs = zip(sample_places(length), expected_items, got_items, strict=False)
    item = _first_differing((_Parts(old, new, f"{path}[{place}]") for place, old, new in pairs), tolerance)
    if item and len(repr(collections.expected)) < _SHORT_VIEW_CHARACTERS:
        return collections
    if item or not (expected_end and got_end):
        return item
    found = rounding.differing_digest(expected_end, got_end, tolerance)
    return _Parts(found.expected, found.got, path + found.path) if found else None


def _first_differing(parts: Iterable[_Parts], tolerance: Tolerance) -> _Parts | None:
    """Return the first difference within any of `parts`, or None if all agree."""
    for expected, got, path in parts:
        if differing := _differing_parts(expected, got, path, tolerance):
            return differing
    return None
