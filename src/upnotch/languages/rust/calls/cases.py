"""Turns the calls that benchmarks and tests have made into the oracle's cases, and makes up cases for the rest.

A Rust value has no identity that lasts through a move. So an object that a call is given is taken to be the latest one
that was made of its type. A wrong guess still gives a sequence that a user of the crate could write.
"""

import random
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from upnotch.languages.rust.calls import types
from upnotch.languages.rust.calls.plan import Entry, Parameter
from upnotch.languages.rust.calls.types import Type
from upnotch.oracle import typed
from upnotch.oracle.editing import only_steps
from upnotch.oracle.portable import schema
from upnotch.oracle.portable.schema import Spec, Step

# An object is made of other objects down to this depth.
_DEEPEST_MAKING = 3


class Call(NamedTuple):
    """One call that was written down."""

    # These are the entries that its place in the source stands for.
    entries: Sequence[Entry]
    specs: list[Spec]


class _MisfitError(Exception):
    """An argument is not of the type that an entry takes, or cannot be had."""


class Sequencer:
    """Builds the steps of one thread's calls. `seen` has arguments by their type, from which made-up ones are drawn."""

    def __init__(self, entries: Sequence[Entry], rng: random.Random, seen: dict[str, list[Spec]]) -> None:
        self._entries = entries
        self._rng = rng
        self._seen = seen
        self.steps: list[Step] = []
        # These are the steps that have made the objects which are still there, by type.
        self._alive: dict[Type, list[int]] = defaultdict(list)
        # These are the steps that have changed each object since.
        self._changes: dict[int, list[int]] = defaultdict(list)
        self._used: set[int] = set()

    def add(self, call: Call) -> int | None:
        """Append a recorded call, and return its index. Return None if no entry takes its arguments."""
        type_names = " ".join(schema.detail(spec) for spec in call.specs if schema.tag(spec) == "unknown")

        def strangers(entry: Entry) -> int:
            objects = (parameter.type.referent for parameter in entry.parameters if parameter.is_object)
            # The argument of a generic function comes with the name of its type.
            named = ((each.type.referent, spec) for each, spec in zip(entry.parameters, call.specs, strict=False))
            unlike = (schema.tag(spec) == "typed" and schema.detail(spec) != own.name for own, spec in named)
            return sum(own.last_name not in type_names for own in objects) + sum(unlike)

        specs = [schema.children(spec)[0] if schema.tag(spec) == "typed" else spec for spec in call.specs]
        for entry in sorted(call.entries, key=strangers):
            try:
                return self._append(entry, specs, depth=0)
            except _MisfitError:
                continue
        return None

    def add_made_up(self, entry: Entry) -> int | None:
        try:
            return self._append(entry, None, depth=0)
        except _MisfitError:
            return None

    def has_objects_for(self, entry: Entry) -> bool:
        return any(self._proven(each.type.referent) for each in entry.parameters if each.is_object)

    def fork(self) -> "Sequencer":
        """Return a copy to add made-up calls to. It has only the objects that are known to have been made."""
        fork = Sequencer(self._entries, self._rng, self._seen)
        fork.steps = list(self.steps)
        fork._changes.update({index: list(changes) for index, changes in self._changes.items()})
        for own in list(self._alive):
            proven = self._proven(own)
            fork._alive[own] = self._rng.sample(proven, len(proven))
        return fork

    def _proven(self, own: Type) -> list[int]:
        """A call that can fail is known to have made its object if that was used, or if a benchmark times it."""
        return [index for index in self._alive.get(own, ()) if index in self._used or self.steps[index]["timed"]]

    def case(self, wanted: Sequence[int]) -> list[Step]:
        """Return these steps, with those that have made and changed their objects."""
        kept: set[int] = set()
        pending, last = list(wanted), max(wanted)
        while pending:
            if (index := pending.pop()) not in kept and index <= last:
                kept.add(index)
                pending += (*schema.needed_steps(self.steps[index]), *self._changes.get(index, ()))
        return only_steps(self.steps, kept)

    def _append(self, entry: Entry, specs: Sequence[Spec] | None, depth: int) -> int:
        """Append a call with these arguments, or with made-up ones. The steps that make its objects go first."""
        arguments: list[Spec] = [
            None if parameter.is_object else self._plain(parameter, specs, place)
            for place, parameter in enumerate(entry.parameters)
        ]
        objects: dict[int, Parameter] = {}
        # Of two objects of one type, the later argument is likely the later one to have been made.
        for place, parameter in reversed(list(enumerate(entry.parameters))):
            if parameter.is_object:
                maker = self._object(parameter.type.referent, specs[place] if specs else None, objects, depth)
                objects[maker] = parameter
                arguments[place] = schema.reference(maker, [])
        index = len(self.steps)
        self.steps.append(_step(entry, arguments))
        self._used.update(objects)
        for maker, parameter in objects.items():
            if parameter.passing == "changed":
                self._changes[maker].append(index)
            elif parameter.passing == "taken" and maker in self._alive[parameter.type]:
                self._alive[parameter.type].remove(maker)
        if entry.makes:
            self._alive[entry.makes].append(index)
        return index

    def _plain(self, parameter: Parameter, specs: Sequence[Spec] | None, place: int) -> Spec:
        seen = self._seen.setdefault(repr(parameter.spec_type), [])
        if specs is None:
            is_drawn = seen and self._rng.getrandbits(1)
            return self._rng.choice(seen) if is_drawn else typed.sample(parameter.spec_type, self._rng)
        spec = _conformed(specs[place], parameter.spec_type)
        seen.append(spec)
        return spec

    def _object(self, own: Type, spec: Spec, in_use: dict[int, Parameter], depth: int) -> int:
        """Return the step that makes an object for an argument. `spec` is what was written down for that."""
        if schema.tag(spec) == "constant":
            for entry in self._entries:
                if entry.makes == own and entry.callee == schema.detail(spec):
                    self.steps.append(_step(entry, []))
                    return len(self.steps) - 1
        alive = next((index for index in reversed(self._alive[own]) if index not in in_use), None)
        if alive is not None and type(spec) not in (int, float):
            return alive
        makers = [
            each for each in self._entries if each.makes == own and not each.is_hidden and depth < _DEEPEST_MAKING
        ]
        # A plain value may stand for the object, as for a parameter that is `impl Into<Options>`.
        attempts = [(entry, [spec]) for entry in makers if [each.is_object for each in entry.parameters] == [False]]
        attempts.sort(key=lambda attempt: "from" not in attempt[0].name)
        if spec is None:
            self._rng.shuffle(makers)
        makers.sort(
            key=lambda entry: (any(each.is_object for each in entry.parameters), not (spec and entry.is_constant))
        )
        for entry, specs in [*(attempts if spec is not None else ()), *((entry, None) for entry in makers)]:
            try:
                return self._append(entry, specs, depth + 1)
            except _MisfitError:
                continue
        raise _MisfitError


def _step(entry: Entry, arguments: list[Spec]) -> Step:
    step = {"f": schema.named_global("", entry.key), "args": arguments, "kwargs": {}, "name": entry.name}
    step |= {"timed": False, "types": [parameter.spec_type for parameter in entry.parameters]}
    passings = {parameter.passing for parameter in entry.parameters}
    marks: dict[str, Any] = {"sorted": entry.speaks_of_order, "object": bool(entry.makes)}
    if passings <= {"plain"} and entry.result == types.UNIT:
        marks["role"] = "sets"
    elif "borrowed" in passings and passings <= {"borrowed", "plain"}:
        marks["role"] = "reads"
    return step | {key: mark for key, mark in marks.items() if mark}


def _conformed(spec: Spec, spec_type: typed.Type) -> Spec:
    """Return a recorded spec as one of this type, or raise `_MisfitError`."""
    match spec_type, spec:
        case ["optional", _], None:
            return None
        case ["optional", inner], _:
            return _conformed(spec, inner)
        case (["bool"], bool()) | (["float"], float()) | (["choice", _], int()):
            return spec
        case ["int", lowest, highest], int() if lowest <= spec <= highest:
            return spec
        case ["bytes", length], str() if len(spec.encode(errors="surrogateescape")) != length:
            pass
        case ["text" | "char" | "bytes", *_], str():
            # Each byte outside ASCII was written by itself.
            return spec.encode(errors="surrogateescape").decode(errors="surrogateescape")
        case ["list", item, *length], ["list", items, _] if length in ([], [len(items)]):
            return ["list", [_conformed(each, item) for each in items], None]
        case ["dict", key, value], ["dict", pairs, _]:
            entries = (map(_conformed, schema.children(pair), (key, value)) for pair in pairs)
            return ["dict", [["pair", list(entry), None] for entry in entries], ""]
        case ["record", fields, _], ["record", parts, _] if len(fields) == len(parts):
            return ["record", list(map(_conformed, parts, fields)), None]
    raise _MisfitError
