"""Sorts types by how the harness gets a value of them, and writes the Rust that makes and views the crate's own.

A *plain* type is made from data: a number, a text, a collection of such, an enum without fields, or a struct whose
fields are all public and plain. Any other of the crate's own is an *object*, which only one of its functions can make.
"""

import re
from collections.abc import Iterable, Iterator

from upnotch.languages.rust.calls import generics, signatures, types
from upnotch.languages.rust.calls.api import Api, Function
from upnotch.languages.rust.calls.signatures import Field
from upnotch.languages.rust.calls.types import Type
from upnotch.languages.rust.syntax.headers import ItemType
from upnotch.oracle import typed

_INTEGER = re.compile(r"([iu])(8|16|32|64|128|size)")
_SCALARS = {"bool": "bool", "f32": "float", "f64": "float", "char": "char", "str": "text", "String": "text"}
# A time is its seconds and its nanoseconds. A moment counts them from 1970 to a little past the year 9999.
_MOST_SECONDS = {"Duration": 2**64 - 1, "SystemTime": 2**38}
_SEQUENCES = (types.SLICE, "Vec", "VecDeque", "HashSet", "BTreeSet", generics.ITERATOR)
_LONGEST_TUPLE = 4
_DEEPEST_TYPE = 8
# What such a method returns shows how memory is used, which an honest change is free to alter.
ABOUT_MEMORY = re.compile(r"capacity|_ptr|size_of|heap_size|memory|spilled|allocat|is_inline")


class Values:
    """Knows the types of one crate."""

    def __init__(self, api: Api) -> None:
        self._api = api

    def plain(self, concrete: Type, depth: int = 0) -> typed.Type | None:
        """Return the oracle's description of a plain type, or None for any other."""
        if depth > _DEEPEST_TYPE:
            return None
        name = concrete.name
        if name in self._api.own_types:
            return self._plain_own(concrete, depth)
        if integer := _INTEGER.fullmatch(name):
            count = 2 ** int(integer[2].replace("size", "64"))
            return ["int", 0, count - 1] if integer[1] == "u" else ["int", -count // 2, count // 2 - 1]
        if name in _SCALARS:
            return [_SCALARS[name]]
        if name in _MOST_SECONDS:
            return ["record", [["int", 0, _MOST_SECONDS[name]], ["int", 0, 10**9 - 1]], "time"]
        is_array = name == types.ARRAY and concrete.arguments[1].name.isdigit()
        parts = [self.plain(part, depth + 1) for part in concrete.arguments[: 1 if is_array else None]]
        if not parts or None in parts:
            return None
        if is_array or name in _SEQUENCES:
            length = [int(concrete.arguments[1].name)] if is_array else []
            return ["bytes", *length] if concrete.arguments[0].name == "u8" else ["list", parts[0], *length]
        if name in (types.SHARED, "Box", "Cow"):
            return parts[0]
        if name == types.TUPLE and 1 < len(parts) <= _LONGEST_TUPLE:
            return ["record", parts, None]
        shapes: dict[tuple[str, int], typed.Type] = {
            ("Option", 1): ["optional", *parts],
            ("Result", 2): ["record", [["bool"], *parts], None],
            ("HashMap", 2): ["dict", *parts],
            ("BTreeMap", 2): ["dict", *parts],
        }
        return shapes.get((name, len(parts)))

    def _plain_own(self, own: Type, depth: int) -> typed.Type | None:
        item = self._api.own_types[own.name].item
        if signatures.declared_generics(item) or signatures.lifetimes(item) or "cfg" in item.words:
            return None
        if item.type is ItemType.ENUM:
            variants = signatures.variants(item)
            return ["choice", list(range(len(variants)))] if variants and not any(variants.values()) else None
        fields = self.fields(own)
        if "non_exhaustive" in item.code or not all(field.is_public for field in fields):
            return None
        parts = [self.plain(field.type, depth + 1) for field in fields]
        return None if None in parts else ["record", parts, None]

    def is_object(self, concrete: Type) -> bool:
        """An iterator is none, since it is drained as soon as a call returns it."""
        is_own = concrete.name in self._api.own_types
        return is_own and not self.plain(concrete) and not self._api.implements(concrete, "Iterator")

    def fields(self, own: Type) -> list[Field]:
        """Return a struct's fields. An enum has none."""
        definition = self._api.own_types[own.name]
        is_struct = definition.item.type is ItemType.STRUCT
        return self._api.resolved_fields(own, signatures.fields(definition.item) if is_struct else [])

    def members(self, own: Type) -> list[tuple[str, Type]]:
        """Return the names of a plain type's fields or variants, each with its type."""
        variants = [(name, types.UNIT) for name in self._api.variants(own)]
        return variants or [(field.name, field.type) for field in self.fields(own)]

    def own_parts(self, concretes: Iterable[Type]) -> list[Type]:
        """Return the crate's types that a caller can reach from these, through fields, variants and iterators."""
        found: dict[Type, None] = {}
        pending = list(concretes)
        while pending:
            for part in pending.pop().parts():
                if part.name in self._api.own_types and part not in found and len(list(part.parts())) < _DEEPEST_TYPE:
                    found[part] = None
                    pending += (field.type for field in self.fields(part) if field.is_public)
                    pending += (field.type for fields in self._api.variants(part).values() for field in fields)
        return list(found)

    def make_impl(self, own: Type) -> str:
        """Return the line of Rust that makes a plain type of the crate's from its spec."""
        names = [(place, name) for place, (name, _) in enumerate(self.members(own))]
        if self._api.variants(own):
            arms = "".join(f"{place} => Self::r#{name}, " for place, name in names)
            value = f"match usize::make(spec) {{ {arms}_ => misfit() }}"
        else:
            value = f"Self {{ {', '.join(f'{member(name)}: part(spec, {place})' for place, name in names)} }}"
        return f"impl Make for {own} {{ fn make(spec: Spec) -> Self {{ {value} }} }}"

    def viewed_parts(self, own: Type) -> Iterator[str]:
        """Yield a line of Rust for each thing that a caller can read of a value. It is an entry of `object`'s list."""
        if variants := self._api.variants(own):
            arms = "".join(_variant_arm(name, fields) for name, fields in variants.items())
            yield f'("variant", &|| match self {{ {arms}_ => opaque() }}),'
        for field in self.fields(own):
            if field.is_public:
                yield f'("{field.name}", &|| view!(&self.{member(field.name)})),'
        for function in self._api.functions:
            if self._only_reads(function, own):
                yield f'("{function.name.rpartition("::")[2]}()", &|| view!(&settled!({function.callee}(self)))),'

    def _only_reads(self, function: Function, own: Type) -> bool:
        """Whether a method serves to view a value. One that gives further objects might never come to an end."""
        is_getter = function.is_method and function.parameters == (types.of(types.SHARED, own),)
        if not is_getter or function.obstacle or function.result == types.UNIT or ABOUT_MEMORY.search(function.name):
            return False
        results = (part for part in function.result.parts() if part.name in self._api.own_types)
        return all(part != own and (self.plain(part) or not self.is_object(part)) for part in results)


def _variant_arm(name: str, fields: list[Field]) -> str:
    bound = "".join(f"{member(field.name)}: field{place}, " for place, field in enumerate(fields))
    views = "".join(f", view!(field{place})" for place in range(len(fields)))
    return f'Self::r#{name} {{ {bound}.. }} => tagged("variant", vec![Json::text("{name}"){views}]), '


def member(name: str) -> str:
    """Write a field's name so that it may be a keyword."""
    return name if name.isdigit() else f"r#{name}"
