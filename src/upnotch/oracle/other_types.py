"""Derives test inputs in which one value has another type, or a field is missing, where the original code looks for it.

Derived inputs keep each value's type as a rule, since most functions are meant for one. But code that asks for a
value's type, tries to convert it, or reads a field with a default, has said that it takes more. A language's recorder
finds such `TypeCheck`s in the source.
"""

import math
import random
from collections.abc import Callable, Iterator
from typing import Any

from upnotch.oracle.cases import Derived
from upnotch.oracle.editing import is_free, with_argument, with_child
from upnotch.oracle.portable import layout, schema
from upnotch.oracle.portable.schema import MAPPINGS, SEQUENCES, Spec, Step
from upnotch.oracle.recording import TypeCheck

# These stand for the types that a check does not name. Each counts only if it takes the code down a new branch.
_UNNAMED = ("None", "text", "int", "list", "dict")
_SAMPLES: dict[str, Spec] = {
    "None": None,
    "text": "text",
    "str": "text",
    "bool": True,
    "int": 3,
    "float": 2.5,
    "bytes": ["bytes", ["text"], None],
    "Decimal": ["Decimal", ["2.5"], None],
    "Fraction": ["Fraction", [5, 2], None],
    "date": ["date", [], 730_000],
    "datetime": ["datetime", [None], 730_000 * 86_400 * 10**6],
    "timedelta": ["timedelta", [], 90 * 10**6],
}
# A dict that is rebuilt from its own iteration fails, unless its keys are pairs. So such a dict is a type of its own.
_KEYS: dict[str, Spec] = {"dict": "key", "dict by pairs": ["tuple", ["key", "value"], None]}
_NOTHING: Spec = ["nothing", [], None]


def with_other_types(steps: list[Step], checks: dict[str, list[TypeCheck]], rng: random.Random) -> Iterator[Derived]:
    """Yield copies of a case, in each of which one checked value of its first or last call is replaced or missing."""
    for step_index in dict.fromkeys((len(steps) - 1, 0)):
        step = steps[step_index]
        names = list(layout.named_arguments(step))
        for check in checks.get(step["name"], ()):
            position = next((names.index(name) for name in (check.position, check.name) if name in names), None)
            if position is None:
                continue
            argument = schema.arguments(step)[position]
            for change, is_doubtful in _changes(check):
                changed = _changed_at(argument, check.path, change, rng)
                if changed is not _NOTHING:
                    yield Derived(with_argument(steps, step_index, position, changed), is_doubtful)


def _changes(check: TypeCheck) -> Iterator[tuple[Callable[[Spec], Spec], bool]]:
    """Yield each change to the checked value, and whether it is doubtful."""
    if check.optional_key is not None:
        yield (lambda mapping: _without_key(mapping, check.optional_key)), False
        return
    for name in dict.fromkeys((*check.types, *_UNNAMED)):
        yield (lambda spec, name=name: _as_type(spec, name)), name not in check.types  # type: ignore[misc]


def _changed_at(spec: Spec, path: list[Any], change: Callable[[Spec], Spec], rng: random.Random) -> Spec:
    """Apply `change` at a path of keys and positions, in which None is any item. Return `_NOTHING` where it ends."""
    if not path:
        return change(spec) if spec is None or is_free(spec) else _NOTHING
    tag = schema.tag(spec)
    if tag not in (*SEQUENCES, *MAPPINGS) or not schema.children(spec):
        return _NOTHING
    fields = layout.fields(spec)
    names = [name for name, _part in fields]
    if path[0] is not None and path[0] not in names:
        return _NOTHING
    place = rng.randrange(len(names)) if path[0] is None else names.index(path[0])
    part = _changed_at(fields[place][1], path[1:], change, rng)
    if part is _NOTHING:
        return _NOTHING
    return with_child(spec, place, with_child(schema.children(spec)[place], 1, part) if tag in MAPPINGS else part)


def _without_key(mapping: Spec, key: str | None) -> Spec:
    pairs = schema.children(mapping) if schema.tag(mapping) in MAPPINGS else []
    kept = [pair for pair in pairs if schema.children(pair)[0] != key]
    return schema.with_children(mapping, kept) if len(kept) < len(pairs) else _NOTHING


def _as_type(spec: Spec, name: str) -> Spec:
    """Return a value of the type with this name, and as like `spec` as that type allows."""
    if name == (schema.tag(spec) or type(spec).__name__) or (name == "text" and type(spec) is str and not spec):
        return _NOTHING
    if type(spec) in (int, float) and abs(spec) < math.inf and name in ("int", "float", "str"):
        return {"int": int, "float": float, "str": str}[name](spec) if abs(spec) < 2**53 else _NOTHING
    if type(spec) is str and name == "bytes":
        return ["bytes", [spec], None]
    inner = layout.unwrapped(spec)
    items = schema.children(inner) if schema.tag(inner) in SEQUENCES else [inner]
    if name == "ndarray":
        is_vector = schema.tag(spec) in SEQUENCES and layout.are_all(items, float)
        return ["ndarray", [["list", items, None]], "<f8"] if is_vector else _NOTHING
    if name in SEQUENCES:
        return [name, items, None]
    if name in _KEYS:
        return ["dict", [["pair", [_KEYS[name], item], None] for item in items[:1]], ""]
    return _SAMPLES.get(name, _NOTHING)
