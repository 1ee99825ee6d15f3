"""Knows which recorded step has made each object of the project.

An object of the project is not copied. It is stored as its recipe, the calls that made and used it, so that a candidate
may change its private fields. A step is one recorded call, and the tape is the list of steps. A spec describes a value
as JSON, and may refer to an earlier step's result. The scope is the code that experiments may edit.
"""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Iterable
from typing import Any, NamedTuple

from ....oracle.portable import schema
from ....oracle.portable.schema import Spec
from .encoder import MOST_ITEMS, Encoder, UncopyableError
from .packer import Packer
from .tape import Tape
from .wrapping import WrappedScope

# Objects are looked for this many levels deep inside a result.
_MOST_DEPTH = 4


class _FieldState(NamedTuple):
    """Enough of a public field to tell later whether a test has replaced it, or has added to it."""

    value: Any
    length: int


class _Tracked(NamedTuple):
    # The object is held, so that its id is not used again.
    value: Any
    # This says where it is in a step's result.
    reference: Spec
    # These are its public fields, as they were when the scope last had it.
    fields: dict[str, _FieldState]


class Recipes:
    """The objects of the project that recorded calls have returned, and how a later call's spec refers to each."""

    def __init__(self, scope: WrappedScope, tape: Tape, budget: int) -> None:
        self._scope = scope
        self._tape = tape
        # This many more values may be encoded. A long text counts as several.
        self.budget = budget
        # This keeps the arguments that are too large to spell out.
        self.packer = Packer()
        self._tracked: dict[int, _Tracked] = {}
        # These are the ids of the objects whose fields have been looked at since `restart`.
        self._synced: set[int] = set()

    def __contains__(self, value: object) -> bool:
        return id(value) in self._tracked

    def restart(self, budget: int) -> None:
        """Begin a test or a timing, with a new budget. Each object's fields will be looked at once more."""
        self.budget = budget
        self._synced.clear()

    def encoder(self) -> Encoder:
        """Return an encoder that refers to the known objects, and has what is left of the budget."""
        return Encoder(self.spec_of, self._scope.defines, self.budget, self.packer)

    def spec_of(self, value: Any) -> Spec:
        """Return the spec of something that the scope names or has made, and None for anything else.

        This may add steps to the tape: to construct a blank object, or to set the fields that a test has set.
        """
        # A function, a class or a constant of the scope is described by the module and the name to import it by.
        if global_name := self._scope.name_of(value):
            return schema.named_global(*global_name)
        if value not in self and self._is_blank(value):
            cls = type(value)
            # This step calls the class ("f") with no arguments. "object" marks a step that makes a project's object.
            construction = {"f": self.spec_of(cls), "args": [], "kwargs": {}, "name": cls.__name__, "object": True}
            self.track(value, self._tape.add(construction))
        if value not in self:
            return None
        self._sync(value)
        return self._tracked[id(value)].reference

    def track(self, result: Any, step_index: int) -> None:
        """Note where in a step's result the project's objects are."""
        # The list grows while it is walked, so the search is breadth first. Each value comes with its path from the
        # result, a list of `[is_attribute, key]` lookups.
        reached: list[tuple[Any, list[Any]]] = [(result, [])]
        for value, path in itertools.islice(reached, MOST_ITEMS):
            lookups: Iterable[tuple[list[Any], Any]] = ()
            if type(value) in (list, tuple, dict):
                items = value.items() if type(value) is dict else enumerate(value)
                lookups = (([False, key], item) for key, item in items if type(key) in (int, str))
            elif value not in self and self._scope.defines(type(value)):
                self._tracked[id(value)] = _Tracked(value, schema.reference(step_index, path), _field_states(value))
                lookups = (([True, name], field) for name, field in _public_fields(value).items())
            if len(path) < _MOST_DEPTH:
                reached += [(part, [*path, lookup]) for lookup, part in lookups if type(part) not in (int, float, str)]

    def track_function(self, function: Any, step_index: int) -> None:
        """Note that a step has returned this function."""
        self._tracked[id(function)] = _Tracked(function, schema.reference(step_index, []), {})

    def accept_fields(self, value: Any) -> None:
        """Note an object's fields as they are now, so that `_sync` does not take them for a test's assignments.

        This is for fields that the recipe already brings about, such as those that a recorded call has just set.
        """
        if value in self:
            self._tracked[id(value)] = self._tracked[id(value)]._replace(fields=_field_states(value))

    def forget(self, value: Any) -> None:
        """Stop tracking an object whose recipe would no longer rebuild it."""
        self._tracked.pop(id(value), None)

    def _is_blank(self, value: Any) -> bool:
        """Whether this is an empty object of a class with no constructor, so that no recorded call has made it."""
        cls: Any = type(value)
        has_no_constructor = cls.__init__ is object.__init__ and cls.__new__ is object.__new__
        return has_no_constructor and bool(self._scope.name_of(cls)) and not getattr(value, "__dict__", None)

    def _sync(self, value: Any) -> None:
        """Add steps for the public fields that the test itself has set, in this object and those that it holds."""
        if id(value) in self._synced or value not in self:
            return
        self._synced.add(id(value))
        tracked = self._tracked[id(value)]
        self.accept_fields(value)
        for name, now in self._tracked[id(value)].fields.items():
            before = tracked.fields.get(name)
            is_unchanged = before is not None and before.value is now.value and before.length == now.length
            if not is_unchanged:
                self._record_assignment(tracked.reference, name, now.value)
                continue
            for part in now.value if type(now.value) in (list, tuple) else [now.value]:
                with contextlib.suppress(RecursionError):
                    self._sync(part)

    def _record_assignment(self, owner: Spec, name: str, value: Any) -> None:
        """Add a step that sets the field `name` of `owner`, unless `value` cannot be copied."""
        with contextlib.suppress(UncopyableError, RecursionError):
            # The tag "name" marks a text that has to stay as it is when upnotch varies the inputs.
            args = [owner, ["name", [], name], self.encoder()(value)]
            setter = schema.named_global("builtins", "setattr")
            self._tape.add({"f": setter, "args": args, "kwargs": {}, "name": "setattr"})


def _public_fields(value: Any) -> dict[str, Any]:
    """Return the public attributes that an object stores, in its dict or in slots."""
    names = list(getattr(value, "__dict__", ()))
    for cls in type(value).__mro__:
        slots = vars(cls).get("__slots__", ())
        names += [slots] if isinstance(slots, str) else slots
    return {name: getattr(value, name) for name in names if not name.startswith("_") and hasattr(value, name)}


def _field_states(value: Any) -> dict[str, _FieldState]:
    return {
        name: _FieldState(field, len(field) if type(field) in (list, dict, set) else 0)
        for name, field in _public_fields(value).items()
    }
