"""Gives recorded calls their types, and makes up calls from the types of the functions that no test calls.

A *description* is a Go type as `describe` in `probes/player/registry.go` writes it. `oracle/typed.py` has the types
that the oracle knows. A *case* is a list of steps, each of which is one call.
"""

import random
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from upnotch.languages.go.calls.history import key_of, step_for
from upnotch.languages.go.calls.overlay import Report
from upnotch.oracle import typed
from upnotch.oracle.portable import schema
from upnotch.oracle.portable.schema import Spec, Step

_SAMPLES = 3
# A method is tried on the objects of this many cases.
_MOST_OBJECTS = 4
_MOST_MADE_UP_FUNCTIONS = 100
# Such a method tells how an object is stored, which an honest change may well alter.
_TELLS_OF_STORAGE = re.compile(r"\.(Cap|Capacity|Stats?|Statistics|Mem\w*|Alloc\w*|Size\w+|\w+Size)$")

Description = dict[str, Any]
# This has the descriptions of the "parameters" and the "results" of each function, by its key.
Signatures = Mapping[str, Mapping[str, list[Description]]]


def type_of(described: Description) -> typed.Type:
    kind = described["kind"]
    if described.get("options"):
        return ["choice", described["options"]]
    if "bits" in described:
        count = 2 ** described["bits"]
        return ["int", 0, count - 1] if kind.startswith("u") else ["int", -count // 2, count // 2 - 1]
    if kind in ("slice", "array"):
        length = [described["length"]] if kind == "array" else []
        sequence = ["bytes", *length] if holds_bytes(described) else ["list", type_of(described["elem"]), *length]
        return sequence if length else ["optional", sequence]
    if kind == "map":
        return ["optional", ["dict", type_of(described["key"]), type_of(described["elem"])]]
    if kind == "ptr":
        held = described["elem"]
        return ["optional", type_of(held) if held["kind"] == "struct" else ["record", [type_of(held)], None]]
    # A struct with private fields is only valid as the project makes it.
    if kind == "struct" and described["is_plain"]:
        fields = described["fields"]
        return ["record", [type_of(field["type"]) for field in fields], [field["name"] for field in fields]]
    return [{"bool": "bool", "string": "bytes", "float32": "float", "float64": "float"}.get(kind, "any")]


def holds_bytes(sequence: Description) -> bool:
    return bool(sequence["elem"]["source"] == "uint8")


def with_types(steps: list[Step], signatures: Signatures) -> list[Step]:
    """Return a case in which each step has the types of its arguments."""
    return [{**step, "types": _types(step, signatures)} for step in steps]


def _types(step: Step, signatures: Signatures) -> list[typed.Type]:
    if key_of(step) not in signatures:
        return [["any"] for _ in step["args"]]
    return [type_of(parameter) for parameter in signatures[key_of(step)]["parameters"]]


def is_public(key: str) -> bool:
    """Whether another module can call this function by its name."""
    package, _, name = key.partition(" ")
    parts = name.partition("[")[0].split(".")
    return "internal" not in package.split("/") and all(part[:1].isupper() for part in parts)


def made_up(recorded: Mapping[str, list[list[Step]]], signatures: Signatures, report: Report) -> Iterator[list[Step]]:
    """Yield cases for the public functions that have none in `recorded`, which has cases by their function's key.

    A method that takes no arguments shows an object's private state, so it is also asked of the objects that are there.
    """
    functions = report.functions
    unfit = report.callers_of(key for key, each in functions.items() if each.has_effect or each.waits)
    keys = [key for key in signatures if key in functions and is_public(key) and key not in unfit]
    keys = [key for key in keys if not functions[key].sets and not _TELLS_OF_STORAGE.search(key)]
    objects = _objects((max(cases[:_SAMPLES], key=len) for cases in recorded.values() if cases), signatures)
    # Functions come before methods, which can then be called on what those return.
    for key in sorted(keys, key=_is_method)[:_MOST_MADE_UP_FUNCTIONS]:
        parameters = signatures[key]["parameters"]
        held = objects.get(_named(parameters[0]), []) if _is_method(key) else []
        if key in recorded and not (held and len(parameters) == 1):
            continue
        rng = random.Random(key)
        starts = [(steps, [receiver]) for steps, receiver in held[:_MOST_OBJECTS]] or [([], [])] * _SAMPLES
        for steps, given in starts:
            types = [type_of(each) for each in parameters[len(given) :]]
            if all(map(typed.can_make, types)):
                case = [*steps, step_for(key, [*given, *_samples(types, rng)], report)]
                objects = _objects([case], signatures) | objects
                yield case


def _is_method(key: str) -> bool:
    return "." in key.partition(" ")[2]


def _named(described: Description) -> str:
    """Return the name of a type, or of the type that it points to."""
    return str(described["source"]).removeprefix("*")


def _objects(cases: Iterable[list[Step]], signatures: Signatures) -> dict[str, list[tuple[list[Step], Spec]]]:
    """Return, by type, the cases whose last call returns or changes an object, each with the object's spec."""
    objects: dict[str, list[tuple[list[Step], Spec]]] = {}
    for steps in cases:
        last = steps[-1]
        signature = signatures.get(key_of(last))
        if not signature or "raised" in last:
            continue
        for place, result in enumerate(signature["results"]):
            objects.setdefault(_named(result), []).append((steps, schema.reference(len(steps) - 1, [[False, place]])))
        if last["args"] and schema.tag(last["args"][0]) == "ref" and last.get("role") != "reads":
            objects.setdefault(_named(signature["parameters"][0]), []).insert(0, (steps, last["args"][0]))
    return objects


def _samples(types: list[typed.Type], rng: random.Random) -> list[Spec]:
    """Return arguments of these types. The lists among them have one length, since a function may count on that."""
    specs = [typed.sample(type_, rng) for type_ in types]
    slices = [place for place, type_ in enumerate(types) if type_[0] == "optional" and type_[1][0] == "list"]
    shortest = min((len(schema.children(specs[place])) for place in slices), default=0)
    for place in slices:
        specs[place] = schema.with_children(specs[place], schema.children(specs[place])[:shortest])
    return specs
