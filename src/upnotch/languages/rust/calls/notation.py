"""Writes cases as a Rust program, and views of results as Rust's values, for the message about a wrong answer."""

import math
from collections.abc import Iterator, Sequence

from upnotch.core.text import clip
from upnotch.languages.rust.calls import generics, harness, types
from upnotch.languages.rust.calls.plan import Entry, Parameter, Plan, key_of
from upnotch.languages.rust.calls.types import Type
from upnotch.oracle.portable import schema
from upnotch.oracle.portable.outcomes import View
from upnotch.oracle.portable.schema import Spec, Step
from upnotch.oracle.recorder import Listing

_MOST_ITEMS = 24
_MOST_CHARACTERS = 150
_ESCAPES = {"\n": "\\n", "\r": "\\r", "\t": "\\t", "\\": "\\\\", '"': '\\"'}
_COLLECTED = ("VecDeque", "HashSet", "BTreeSet", "HashMap", "BTreeMap")
_OBJECT_PREFIXES = {"borrowed": "&", "changed": "&mut "}


class Notation:
    def __init__(self, plan: Plan) -> None:
        self._entries = {entry.key: entry for entry in plan.entries}
        self._own_types = {own.type.name: own for own in plan.own_types}

    def program(self, listing: Listing) -> list[str]:
        """Return an example's lines. It prints the last result, if that has `Debug` or `Display`."""
        statements = []
        for steps in listing.before:
            statements.append(f"let _ = std::panic::catch_unwind(|| {{ {' '.join(self._statements(steps, False))} }});")
        statements += self._statements(listing.steps, is_printed=True)
        body = [f"    {line}" for line in statements]
        text = " ".join(body)
        imports = (
            ["use std::{borrow::Cow, collections::*};"] if any(map(text.__contains__, ("Cow", *_COLLECTED))) else []
        )
        return [*imports, "fn main() {", *body, "}", *(f"// {note}" for note in listing.notes)]

    def _statements(self, steps: Sequence[Step], is_printed: bool) -> Iterator[str]:
        used = {index for step in steps for index in schema.needed_steps(step)}
        for index, step in enumerate(steps):
            if not step["name"]:
                continue
            entry = self._entries[key_of(step)]
            buffers = []
            for place, (parameter, spec) in enumerate(zip(entry.parameters, step["args"], strict=True)):
                if parameter.passing == "changeable":
                    owned = harness.owned(parameter.type.arguments[0])
                    buffers.append(f"argument{index}_{place}")
                    yield f"let mut {buffers[-1]}: {owned} = {self._literal(spec, owned)};"
            call = self._call(entry, step, f"argument{index}_")
            if index in used:
                unwrapped = {"Option": ".unwrap()", "Result": ".ok().unwrap()"}.get(entry.result.name, "")
                yield f"let mut value{index} = {call}{unwrapped};"
            elif is_printed and index == len(steps) - 1:
                yield _printed(entry, call)
                yield from (f'println!("{{:?}}", {buffer});' for buffer in buffers if entry.is_debug)
            else:
                yield f"let _ = {call};"

    def _call(self, entry: Entry, step: Step, buffer_prefix: str) -> str:
        def argument(place: int, parameter: Parameter, spec: Spec) -> str:
            if parameter.is_object:
                return f"{_OBJECT_PREFIXES.get(parameter.passing, '')}value{schema.referred_step(spec)}"
            if parameter.passing == "changeable":
                return f"&mut {buffer_prefix}{place}{'[..]' if parameter.type.referent.name == types.SLICE else ''}"
            return self._literal(spec, parameter.type)

        arguments = map(argument, range(len(entry.parameters)), entry.parameters, step["args"])
        return entry.callee if entry.is_constant else f"{entry.callee}({', '.join(arguments)}){entry.adapter}"

    def _literal(self, spec: Spec, concrete: Type) -> str:
        """Write a spec as an expression of this type."""
        name, inner = concrete.name, concrete.arguments[0] if concrete.arguments else types.UNIT
        if name in (types.SHARED, types.MUTABLE):
            prefix = "" if inner.name == "str" else f"{name} ".replace("& ", "&")
            return f"{prefix}{self._literal(spec, inner)}"
        if name == "Option":
            return "None" if spec is None else f"Some({self._literal(spec, inner)})"
        if name in ("Box", "Cow"):
            return f"{name}::from({self._literal(spec, harness.owned(inner))})"
        if name in self._own_types:
            return self._own_literal(spec, concrete)
        if name in ("str", "String", "char"):
            quoted = _character(spec) if name == "char" else _text(spec)
            return f"{quoted}.to_string()" if name == "String" else quoted
        if name in ("Duration", "SystemTime"):
            span = f"std::time::Duration::new({', '.join(map(str, schema.children(spec)))})"
            return span if name == "Duration" else f"(std::time::UNIX_EPOCH + {span})"
        if not concrete.arguments:
            return _number(spec, name)
        if name == "Result":
            is_ok, value, error = schema.children(spec)
            return (
                f"Ok({self._literal(value, inner)})" if is_ok else f"Err({self._literal(error, concrete.arguments[1])})"
            )
        if name == types.TUPLE:
            return f"({', '.join(map(self._literal, schema.children(spec), concrete.arguments))})"
        return self._collection(spec, concrete)

    def _collection(self, spec: Spec, concrete: Type) -> str:
        name = concrete.name
        item = Type(types.TUPLE, concrete.arguments) if name.endswith("Map") else concrete.arguments[0]
        if type(spec) is str:
            array = _bytes(spec) if name in (types.SLICE, "Vec") else f"*{_bytes(spec)}"
        else:
            array = f"[{', '.join(self._literal(child, item) for child in schema.children(spec))}]"
        if name == "Vec":
            return f"{array}.to_vec()" if type(spec) is str else f"vec!{array}"
        if name == generics.ITERATOR:
            return f"Vec::from({array}).into_iter()"
        if name in _COLLECTED:
            return f"{name}::from({array})"
        return f"{array}[..]" if name == types.SLICE else array

    def _own_literal(self, spec: Spec, concrete: Type) -> str:
        own = self._own_types[concrete.name]
        if not isinstance(spec, list):
            return f"{concrete}::{own.members[spec][0]}"
        fields = zip(own.members, schema.children(spec), strict=True)
        return f"{concrete} {{ {', '.join(f'{name}: {self._literal(part, of)}' for (name, of), part in fields)} }}"


def _printed(entry: Entry, call: str) -> str:
    if entry.result == types.UNIT:
        return f"{call};"
    if not entry.is_debug:
        return f"let result = {call};"
    return f'println!("{{:?}}", {call}{".collect::<Vec<_>>()" if entry.returns_iterator else ""});'


def _text(text: str) -> str:
    escaped = (_ESCAPES.get(each) or (each if each.isprintable() else f"\\u{{{ord(each):x}}}") for each in text)
    return f'"{"".join(escaped)}"'


def _character(text: str) -> str:
    return "'\\''" if text == "'" else f"'{_text(text)[1:-1]}'"


def _bytes(text: str) -> str:
    characters = map(chr, text.encode(errors="surrogateescape"))
    escaped = (_ESCAPES.get(each) or (each if " " <= each <= "~" else f"\\x{ord(each):02x}") for each in characters)
    return f'b"{"".join(escaped)}"'


def _number(number: Spec, type_name: str) -> str:
    if type(number) is bool:
        return str(number).lower()
    if type(number) is float and not math.isfinite(number):
        return f"{type_name}::{'NAN' if math.isnan(number) else 'INFINITY' if number > 0 else 'NEG_INFINITY'}"
    return repr(float(number) if type_name.startswith("f") else number)


def write_view(view: View) -> str:
    """Write a view as the value that it shows, as in `Some([1, 2])`."""
    match view:
        case None:
            return "()"
        case str():
            return clip(_text(view), _MOST_CHARACTERS)
        case bool() | int() | float():
            return _number(view, "f64" if type(view) is float else "")
        case ["bytes", str(text)]:
            return clip(_bytes(text), _MOST_CHARACTERS)
        case ["bytes" | "narrow", *_, part]:
            return write_view(part)
        case ["value", str(source)]:
            return clip(source, _MOST_CHARACTERS)
        case ["long", start, length, *_]:
            return f"<length {length}> {write_view(start)}"
        case ["list" | "set" | "tuple" as tag, list(items)]:
            shown = ", ".join([*map(write_view, items[:_MOST_ITEMS]), *(["…"] if len(items) > _MOST_ITEMS else [])])
            return f"({shown})" if tag == "tuple" else f"[{shown}]"
        case ["object", name, dict(parts)]:
            fields = ", ".join(f"{label}: {write_view(part)}" for label, part in parts.items() if part is not None)
            return f"{name} {{ {fields} }}"
        case ["variant", name, *parts]:
            return write_view([name, *parts])
        case [tag, *parts]:
            return f"{tag}({', '.join(map(write_view, parts))})" if parts else str(tag)
    return str(view)
