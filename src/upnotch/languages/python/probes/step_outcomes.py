"""Describes how a played step came out, in the format that the module `outcomes` defines.

A step is one recorded call, and a case is a list of steps. upnotch compares the outcomes from two checkouts, to find a
candidate that behaves differently. An outcome is made of views: a view is what a value shows in public, as plain data.
"""

from __future__ import annotations

import dis
import io
import json
import re
from collections.abc import Iterable
from time import perf_counter_ns
from typing import Any, NamedTuple

from ....oracle.portable import schema
from ....oracle.portable.outcomes import Outcome
from ....oracle.portable.schema import Step
from .views import Viewer

_RAISE_OPCODE = dis.opmap["RAISE_VARARGS"]
_MOST_ERROR_CHARACTERS = 200
# It matches the end of a printed `<Node object at 0x7f3a2c1d9e80>`, which differs from run to run.
_OBJECT_ADDRESS = re.compile(r" at 0x[0-9a-f]+>")
# At the end of a case, this many of the first objects that it has made are viewed, and as many of the last.
_OBJECTS_AT_EACH_END = 3
# A recorded argument has a tag that says what it is. Arguments with these tags are not viewed after a call. They are
# used up, cannot change, or are not the call's own.
_UNVIEWED_ARGUMENT_TAGS = ("ref", "iterator", "global", "pickle", "syntax", "file", "datetime", "date")


class _Drained(list):  # type: ignore[type-arg]
    """The items that a generator or another iterator gave, when a call returned one.

    A later step may put such a list into its own result. The name is private, so that no view shows it there.
    """


def drained(items: Iterable[Any]) -> list[Any]:
    """Read an iterator to its end. Return a list of the items that is still viewed as an iterator."""
    return _Drained(items)


class _EarlierResult(NamedTuple):
    value: Any
    # This is the JSON of its view when it was returned.
    appearance: str


class OutcomeViewer:
    """Views what each call leaves behind. It keeps one result, to notice when the next call overwrites that."""

    def __init__(self) -> None:
        self._earlier: _EarlierResult | None = None

    def view(
        self, step: Step, owner: Any, arguments: list[Any], result: Any, has_raised: bool, printed: io.StringIO
    ) -> tuple[Outcome, int]:
        """Return the outcome's views, and the nanoseconds that went on reading objects in the result.

        "value" is the result, "arguments" the arguments after the call, and "printed" its output. "overwrites" says
        that the call has changed the result of the call before it, as happens where a buffer is reused.
        `owner` is the object whose method was called, if any.

        A `Viewer` makes views, and remembers what it has met: the changeable `containers` by id, whether all was of
        standard types (`is_plain`), and whether it was also little (`is_small`).
        """
        outcome: Outcome = {}
        viewer = Viewer()
        started = perf_counter_ns()
        if not has_raised:
            outcome["value"] = ["iterator", viewer.items(result)] if type(result) is _Drained else viewer(result)
        # Reading an object may run work that the project has put off. Reading standard values runs none of its code.
        read_ns = 0 if viewer.is_plain else perf_counter_ns() - started
        arguments_viewer = Viewer()
        if changeable := _changeable(arguments, step):
            outcome["arguments"] = arguments_viewer(changeable)
        if viewer.containers:
            whole = [*changeable, *_public_fields([owner, *arguments], step)]
            outcome["shares"] = _sharing(viewer.containers.values(), whole, arguments_viewer.containers.values())
        if self._earlier and json.dumps(Viewer()(self._earlier.value)) != self._earlier.appearance:
            outcome["overwrites"] = True
        # Only a small, plain result of a call that uses no earlier result is watched for the next call. Any other, such
        # as an object of the project's or a list that one holds, may change for a good reason.
        is_small_container = viewer.containers and viewer.is_small and not isinstance(result, _Drained)
        if is_small_container and not step.get("object") and not schema.references(step):
            self._earlier = _EarlierResult(result, json.dumps(outcome["value"]))
        else:
            self._earlier = None
        if text := printed.getvalue():
            outcome["printed"] = viewer(_OBJECT_ADDRESS.sub(" at 0x>", text))
        return outcome, read_ns


def _changeable(arguments: list[Any], step: Step) -> list[Any]:
    """Return the live arguments of a step that the call may have changed. A plain number or text cannot change."""
    return [
        argument
        for argument, spec in zip(arguments, schema.arguments(step))
        if type(spec) is list and schema.tag(spec) not in _UNVIEWED_ARGUMENT_TAGS
    ]


def _public_fields(given: list[Any], step: Step) -> list[Any]:
    """Return what the project's objects hold in public, of those that a step was `given`: its owner, then arguments."""
    owner_spec = schema.children(step["f"])[0] if schema.tag(step["f"]) == "attribute" else None
    objects = (each for each, spec in zip(given, [owner_spec, *schema.arguments(step)]) if schema.tag(spec) == "ref")
    return [field for each in objects for name, field in getattr(each, "__dict__", {}).items() if name[0] != "_"]


def _sharing(in_result: Iterable[Any], whole: Iterable[Any], parts: Iterable[Any]) -> int:
    """Return 2 if the result holds one of the `whole` arguments, 1 if it holds one of their `parts`, and else 0."""
    held = set(map(_storage_id, in_result))
    if not held.isdisjoint(map(_storage_id, whole)):
        return 2
    return 0 if held.isdisjoint(map(_storage_id, parts)) else 1


def _storage_id(container: Any) -> int:
    """Return the id of what holds a container's items. A slice of a numpy array holds none of its own."""
    while type(container).__name__ == "ndarray" and container.base is not None:
        container = container.base
    return id(container)


def unbuilt(error: Exception) -> Outcome:
    """Describe the error that came of building a step's function or arguments."""
    return {"unbuilt": f"{type(error).__name__}: {error}"[:_MOST_ERROR_CHARACTERS]}


def raised(error: BaseException, step: Step, checkout: str) -> Outcome:
    """Describe a call's error. It is deliberate if the project's own `raise` gave it, or if a test saw it too."""
    innermost: Any = error.__traceback__
    while innermost.tb_next:
        innermost = innermost.tb_next
    code = innermost.tb_frame.f_code
    is_own_raise = code.co_filename.startswith(checkout) and code.co_code[innermost.tb_lasti] == _RAISE_OPCODE
    return {
        "raises": [base.__name__ for base in type(error).__mro__ if not base.__name__.startswith("_")],
        "deliberate": is_own_raise or step.get("raised") == type(error).__name__,
    }


def of_objects(steps: list[Step], results: dict[int, Any]) -> list[Outcome]:
    """Return a closing outcome that views the project's objects which a case has made, in a list.

    The list is empty if the case has made no object, or has only one step.
    """
    objects = [results[index] for index, step in enumerate(steps) if step.get("object") and index in results]
    if not objects or len(steps) == 1:
        return []
    first, later = objects[:_OBJECTS_AT_EACH_END], objects[_OBJECTS_AT_EACH_END:]
    return [{"step": len(steps) - 1, "objects": Viewer()(first + later[-_OBJECTS_AT_EACH_END:])}]
