"""Puts other sorts of value into a function's inputs, and reshapes its objects and arrays. `sites` explains the words.

The values come in *families* of those that code tends to confuse. They are doubtful, unless the recorded inputs show
that their field takes any data.
"""

import itertools
from collections.abc import Iterator

from upnotch.languages.javascript.calls.derived.sites import (
    Inputs,
    Site,
    Variant,
    data_field,
    is_array,
    is_object,
    kind_of,
    spec_of,
    with_entry,
)
from upnotch.oracle.portable import schema
from upnotch.oracle.portable.schema import Spec

UNDEFINED: Spec = ["undefined", [], None]
MINUS_ZERO: Spec = ["number", [], "-0"]
_NAN: Spec = ["number", [], "NaN"]
INHERITED_KEYS = ("__proto__", "constructor", "toString", "hasOwnProperty")
_PAYLOAD = {"polluted": "yes"}
POLLUTING: tuple[dict[str, object], ...] = ({"__proto__": _PAYLOAD}, {"constructor": {"prototype": _PAYLOAD}})
POLLUTING_PATHS = (("__proto__", "polluted"), ("constructor", "prototype", "polluted"))
# An object lists the keys that look like indexes first, and sorting tells capitals from small letters.
_ODD_KEYS = ("", "0", "10", "9", "-1", "length", "Z", "_")
_SIZES = (*range(36), 63, 64, 65, 129, 201, 257)
_LONGEST_REPEATED_PART = 200


def _code(source: str, *parts: Spec) -> Spec:
    return ["code", list(parts), source]


def _family(*values: object) -> list[Spec]:
    return list(map(spec_of, values))


def _written(*sources: str) -> list[Spec]:
    return list(map(_code, sources))


_PLAIN = [
    _family(UNDEFINED, None, False, "", 0, _NAN),
    _family(MINUS_ZERO, 0, "0", 1, "1", True),
    _family(["number", [], "Infinity"], ["number", [], "-Infinity"], _NAN, 1e21, 1e-7, -2.5),
    _family((), {}, ((),), ({},), (UNDEFINED,), (None,), ("",), (_NAN,)),
    _family((1, 2), (2, 1), (1, 2, 3), (1, (2, ("3",))), {"0": 1, "1": 2}, {"0": 1, "1": 2, "length": 2}),
    _family({"a": UNDEFINED}, {"b": UNDEFINED}, {"a": None}, {"a": 1}, {"a": 1, "b": 2}, {"b": 2, "a": 1}, {}),
    [["datetime", [], 0], ["datetime", [], 1_600_000_000_123_000], _code("new Date(NaN)")],
]
_EXOTIC = [
    _written("/a/", "/a/g", "/b/g", "Object.assign(/a/g, { lastIndex: 1 })"),
    _written("new Set()", "new Set([1, 2])", "new Set([2, 1])", "new Set([{ a: 1 }])", "new Set([{ a: 2 }])"),
    _written("new Map()", "new Map([[1, undefined]])", "new Map([[2, undefined]])", "new Map([[{ a: 1 }, [1]]])"),
    _written("Uint8Array.of(1, 2)", "Int8Array.of(1, 2)", "Buffer.of(1, 2)", "Uint8Array.of(0, 1, 2).subarray(1)"),
    _written("Float64Array.of(NaN, 0.5)", "Float64Array.of(1, 0.5)", "BigInt64Array.of(1n)", "new Uint8Array(0)"),
    _written("Uint8Array.of(1).buffer", "Uint8Array.of(2).buffer", "new DataView(Uint8Array.of(1, 2).buffer, 1)"),
    _written("Object(1)", "Object(2)", 'Object("a")', "Object(false)", "1n", 'Symbol.for("a")'),
    _written("() => 1", "() => 2", 'new Error("a")', 'new Error("b")', 'new URL("http://a/")', 'new URL("http://b/")'),
    _written("({ toJSON() { return 1; } })", "({ toJSON() {} })", "({ valueOf() { return 1; } })"),
    _written("({ valueOf() { return 2; } })", '({ toString() { return "a"; } })', "Object.create(null)", "Array(2)"),
]
FAMILIES = [*_PLAIN, *_EXOTIC]
_PLAIN_IDS = {id(value) for family in _PLAIN for value in family}


def streams(inputs: Inputs) -> list[Iterator[Variant]]:
    values = [value for family in FAMILIES for value in family]
    firsts = [sites[0] for sites in inputs.by_field(_holds_any_type)]
    everywhere = ((site, value) for value in values for site in firsts)
    open_sites = inputs.drawn(lambda site: _holds_any_type(site) and inputs.is_open(site.field))
    where_open = zip(open_sites, itertools.cycle(inputs.rng.sample(values, len(values))), strict=False)
    replaced = [
        (Variant(site.replaced_by(value), is_doubtful(inputs, site, value)) for site, value in pairs)
        for pairs in (everywhere, where_open)
    ]
    containers = [sites[0] for sites in inputs.by_field(_is_container)]
    nested = inputs.drawn(lambda site: _is_container(site) and inputs.is_open(data_field(site.field)))
    reshaped = (
        Variant(site.replaced_by(spec), not is_sure)
        for site in itertools.chain(containers, nested)
        for spec, is_sure in reshapes(inputs, site)
    )
    return [*replaced, reshaped, _circular(inputs, containers), _resized(inputs, containers)]


def _holds_any_type(site: Site) -> bool:
    return not site.is_key and site.holder != "bytes"


def _is_container(site: Site) -> bool:
    return is_array(site.spec) or is_object(site.spec)


def is_doubtful(inputs: Inputs, site: Site, value: Spec) -> bool:
    """Whether the function may not be meant for this value of one of the families, at this site."""
    is_recorded = type(value) in (str, bool) and kind_of(value) in inputs.kinds(site.field)
    return not (is_recorded or inputs.is_open(site.field, to_anything=id(value) not in _PLAIN_IDS))


def reshapes(inputs: Inputs, site: Site) -> Iterator[tuple[Spec, bool]]:
    """Yield other forms of an object or an array, each with whether the function is sure to be meant for it."""
    spec = site.spec
    holds_any_data = inputs.is_open(data_field(site.field))
    if is_object(spec):
        yield from _of_object(spec, inputs.has_data_keys(spec), holds_any_data)
    elif is_array(spec):
        items = schema.children(spec)
        for place in sorted({0, len(items) // 2, len(items) - 1}) if items else ():
            yield _code(f"(delete $0[{place}], $0)", spec), holds_any_data
        yield _code("Object.assign($0, { extra: 1 })", spec), inputs.is_open(data_field(site.field), to_anything=True)
        if set(map(type, items)) == {str}:
            paths = (*POLLUTING_PATHS, *((items[0], *path) for path in POLLUTING_PATHS))
            yield from ((spec_of(path), True) for path in paths)
            # A key in an array of its own is still that key, but passes a check for it.
            yield spec_of((("__proto__",), "polluted")), False
    # One object in two places is no circle.
    if holds_any_data:
        yield _code("[$0, $0]" if is_array(spec) else "({ one: $0, other: $0 })", spec), True


def _of_object(spec: Spec, is_data: bool, holds_any_data: bool) -> Iterator[tuple[Spec, bool]]:
    pairs = schema.children(spec)
    value = schema.children(pairs[0])[1] if pairs else 1
    for payload in POLLUTING:
        yield schema.with_children(spec, [*pairs, *schema.children(spec_of(payload))]), True
    yield from ((with_entry(spec, key, value), True) for key in INHERITED_KEYS)
    yield ["dict", pairs, "bare"], is_data
    yield ["instance", [spec], "class Thing {}"], is_data
    yield _code("Object.setPrototypeOf($0, { inherited: $1 })", spec, value), is_data
    yield schema.with_children(spec, pairs[::-1]), True
    yield from ((with_entry(spec, key, value), is_data) for key in _ODD_KEYS)
    for place in sorted({0, len(pairs) - 1}) if pairs else ():
        yield schema.with_children(spec, pairs[:place] + pairs[place + 1 :]), is_data
    yield with_entry(spec, "absent", UNDEFINED), holds_any_data
    yield with_entry(spec, ["Symbol", [], "key"], value), holds_any_data
    yield _code('Object.defineProperty($0, "hidden", { value: $1 })', spec, value), holds_any_data
    yield _code('Object.defineProperty($0, "got", { get: () => $1, enumerable: true })', spec, value), holds_any_data


def _circular(inputs: Inputs, containers: list[Site]) -> Iterator[Variant]:
    for site in containers:
        source = "($0.push($0), $0)" if is_array(site.spec) else "Object.assign($0, { self: $0 })"
        is_known = "again" in inputs.kinds(data_field(site.field))
        yield Variant(site.replaced_by(_code(source, site.spec)), not is_known, is_risky=True)


def _resized(inputs: Inputs, containers: list[Site]) -> Iterator[Variant]:
    """Give each array and each object of data every size, for an unrolled loop or a sort that changes its method."""
    for size, site in itertools.product(inputs.rng.sample(_SIZES, len(_SIZES)), containers):
        if resized := with_size(inputs, site, size):
            yield Variant(site.replaced_by(resized))


def with_size(inputs: Inputs, site: Site, size: int) -> Spec:
    """Return the array or object with so many parts like its own, or None if it may not change its size."""
    rng, parts = inputs.rng, schema.children(site.spec)
    # A large part would make the case dear, and a few parts of unlike kinds may be a record.
    small = [part for part in parts if len(repr(part)) <= _LONGEST_REPEATED_PART]
    is_record = len(set(map(kind_of, parts))) > 1 and not inputs.is_open(data_field(site.field))
    if not small or is_record or site.steps[site.step_index].get("sorted"):
        return None
    drawn = rng.choices(small, k=size)
    if is_array(site.spec):
        return schema.with_children(site.spec, drawn)
    keys = (f"{rng.choice('abAB_')}{number}" for number in rng.sample(range(size), size))
    pairs = [["pair", [key, schema.children(pair)[1]], None] for key, pair in zip(keys, drawn, strict=True)]
    return schema.with_children(site.spec, pairs) if inputs.has_data_keys(site.spec) else None
