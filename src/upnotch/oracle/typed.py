"""Keeps derived inputs within a compiled function's types, and makes the inputs that only the types can tell.

A *spec* is JSON that describes one argument, and a *step* is one call. A step may have "types", one for each of its
arguments. A step without is left as it is. These are the types, and the specs that they take:

    ["bool"]
    ["int", lowest, highest]
    ["float"]
    ["text"]                    A string of valid UTF-8.
    ["bytes"]                   A string, in which the lone surrogates U+DC80 to U+DCFF stand for invalid bytes.
    ["bytes", length]           The same, of exactly this many bytes.
    ["char"]                    A string of one character.
    ["choice", specs]           One of these, such as the constants of an enumeration.
    ["list", type]              ["list", items, None]
    ["list", type, length]      The same, of exactly this many items.
    ["dict", key, value]        ["dict", [["pair", [key, value], None], ...], ""]
    ["record", types, detail]   ["record", fields, detail], for a struct or a tuple. `detail` may name the fields,
                                or be "time" for seconds and nanoseconds.
    ["optional", type]          None, or a spec of that type.
    ["any"]                     Whatever was recorded, such as an earlier step's result. It cannot be made up.
"""

import random
from collections.abc import Iterator
from typing import Any

from upnotch.oracle.editing import is_free, with_argument, with_child
from upnotch.oracle.portable import schema
from upnotch.oracle.portable.schema import Spec, Step

Type = list[Any]

# These are a stray byte, a lone continuation, a character that is cut short, and an encoded surrogate.
_INVALID_UTF8 = ("\udcff", "\udc80", "\udce4\udcb8", "\udced\udca0\udc80")
# These are the replacement character, the last of ASCII, and letters whose other case has another length.
_ODD_CHARACTERS = ("\ufffd", "\x7f", "\u0130", "\u212a")
_TEXTS = ("Hello, World 42", "a", "foo_bar-baz/qux.txt", "12345", "h\xe9llo w\xf6rld \u4e2d\u6587")
_CHARACTERS = "aZ0 _\xe9\u4e2d\U0001f600"
_INTS = (3, 1, 7, 2, 12, 5, 40, 0)
_FLOATS = (1.5, -0.25, 3.0, 10.75, 0.1)
_MOST_SAMPLE_ITEMS = 6
_MOST_EDGES_OF_A_PART = 8
# Code that works on whole words or blocks goes wrong just past these lengths.
_LENGTHS = (8, 9, 17, 33, 65, 257)


def fitted(steps: list[Step]) -> list[Step]:
    """Return a case in which each argument is the nearest value of its type."""
    return [
        {**step, "args": list(map(_fitted, step["args"], step["types"]))} if "types" in step else step for step in steps
    ]


def _fitted(spec: Spec, type_: Type) -> Spec:
    if not is_free(spec):
        return spec
    match type_:
        case ["optional", inner]:
            return _fitted(spec, inner)
        case ["int", lowest, highest]:
            return max(lowest, min(highest, spec))
        case ["char"]:
            return spec[-1:] or " "
        case ["choice", options] if spec not in options:
            return options[len(repr(spec)) % len(options) if type(spec) is not int else spec % len(options)]
        case ["bytes", length]:
            exact = spec.encode(errors="surrogateescape")[:length].ljust(length, b"\0")
            return exact.decode(errors="surrogateescape")
        case ["list", item, *length] if type(spec) is list:
            items = [_fitted(child, item) for child in schema.children(spec)]
            if length:
                items = ((items or [sample(item, random.Random(0))]) * length[0])[: length[0]]
            return schema.with_children(spec, items)
        case ["dict", key, value] if type(spec) is list:
            pairs = [_fitted(pair, ["record", [key, value], None]) for pair in schema.children(spec)]
            return schema.with_children(spec, list({repr(schema.children(pair)[0]): pair for pair in pairs}.values()))
        case ["record", fields, _] if type(spec) is list:
            return schema.with_children(spec, list(map(_fitted, schema.children(spec), fields)))
    return spec


def can_make(type_: Type) -> bool:
    """Whether `sample` can make a value of this type that shows something."""
    match type_:
        case ["any"]:
            return False
        case ["optional", inner] | ["list", inner, *_]:
            return can_make(inner)
        case ["dict", key, value]:
            return can_make(key) and can_make(value)
        case ["record", fields, _]:
            return all(map(can_make, fields))
    return True


def sample(type_: Type, rng: random.Random) -> Spec:
    """Return an ordinary value of a type, for a function that no test calls. It is None where none can be made."""
    count = rng.randint(2, _MOST_SAMPLE_ITEMS)
    plain: dict[str, Any] = {"bool": (True, False), "int": _INTS, "float": _FLOATS, "char": _CHARACTERS}
    plain |= {"text": _TEXTS, "bytes": _TEXTS}
    match type_:
        case ["optional", inner]:
            return sample(inner, rng) if can_make(inner) else None
        case ["choice", options]:
            return rng.choice(options)
        case ["list", item, *length]:
            return ["list", [sample(item, rng) for _ in range(length[0] if length else count)], None]
        case ["dict", key, value]:
            pairs = [["pair", [sample(key, rng), sample(value, rng)], None] for _ in range(count)]
            return _fitted(["dict", pairs, ""], type_)
        case ["record", fields, detail]:
            return ["record", [sample(field, rng) for field in fields], detail]
    return _fitted(rng.choice(plain[type_[0]]), type_) if type_[0] in plain else None


def at_edges(steps: list[Step], rng: random.Random) -> Iterator[list[Step]]:
    """Yield copies of a case, each with one argument of its last or its first call at an edge of its type."""
    for index in dict.fromkeys((len(steps) - 1, 0)):
        step = steps[index]
        for position, type_ in enumerate(step.get("types", ())):
            for edge in _edges(step["args"][position], type_, rng):
                yield with_argument(steps, index, position, edge)


def _edges(spec: Spec, type_: Type, rng: random.Random) -> list[Spec]:
    """Return the edges that the recorded value does not suggest by itself."""
    if spec is None:
        return [sample(type_, rng)] if can_make(type_) else []
    if not is_free(spec):
        return []
    match type_:
        case ["optional", inner]:
            return [None, *_edges(spec, inner, rng)]
        case ["int", lowest, highest]:
            return [lowest, highest]
        case ["choice", options]:
            return list(options)
        case ["char"]:
            return list(_CHARACTERS)
        case ["text"] | ["bytes", *_]:
            return _text_edges(spec, _ODD_CHARACTERS + (_INVALID_UTF8 if type_[0] == "bytes" else ()), rng)
        case ["list", item, *_] if items := schema.children(spec):
            place = rng.randrange(len(items))
            longer = [schema.with_children(spec, (items * length)[:length]) for length in _LENGTHS[:-1]]
            # A vast number among others only shows how a sum overflows.
            edges = [] if item[0] == "int" else _few(items[place], item, rng)
            return [*longer, *(with_child(spec, place, edge) for edge in edges if edge is not None)]
        case ["list", *_] | ["dict", *_] if not schema.children(spec) and can_make(type_):
            return [sample(type_, rng)]
        case ["record", fields, _]:
            children = enumerate(zip(schema.children(spec), fields, strict=True))
            plain = ((place, child, field) for place, (child, field) in children if field[0] != "int")
            return [with_child(spec, at, edge) for at, child, field in plain for edge in _few(child, field, rng)]
    return []


def _text_edges(text: str, extras: tuple[str, ...], rng: random.Random) -> list[str]:
    places = [rng.choice((len(text), rng.randint(0, len(text)))) for _ in extras]
    inserted = [text[:place] + extra + text[place:] for place, extra in zip(places, extras, strict=True)]
    # A scanner for quoted strings goes wrong at an escaped quote, and at an escaped backslash before a true one.
    escaped = [text.replace('"', f'{slashes}"') for slashes in ("\\", "\\\\") if '"' in text]
    return inserted + escaped + [((text or "a") * length)[:length] for length in _LENGTHS]


def _few(part: Spec, type_: Type, rng: random.Random) -> list[Spec]:
    return _edges(part, type_, rng)[:_MOST_EDGES_OF_A_PART]
