"""Writes recorded calls and the views of their results as Python, for a message. Long values are cut short.

Users read these when a candidate's result differs from the baseline's. A step is one recorded call. A spec describes
its function or an argument, as a plain value or as `[tag, children, detail]`. A view is what a result shows in public,
as a plain value or as a list that starts with a tag.
"""

import datetime

from upnotch.core.text import clip
from upnotch.languages.python.probes import builder
from upnotch.oracle.portable.outcomes import View, view_tag
from upnotch.oracle.portable.schema import Spec, Step

# Any other collection is written as a call of its tag, such as `deque(1, 2)`.
_TEMPLATES = {"list": "[{}]", "tuple": "({})", "set": "{{{}}}", "dict": "{{{}}}", "iterator": "iter([{}])"}
_MOST_ITEMS = 20
_MOST_ATTRIBUTES = 8
_MOST_CHARACTERS = 150


def write_call(step: Step, result_index: int | None) -> str:
    """Write a step as a call. With `result_index`, its result gets the name by which later steps refer to it."""
    arguments = [_spec(spec) for spec in step["args"]]
    arguments += [f"{name}={_spec(spec)}" for name, spec in step["kwargs"].items()]
    call = f"{_spec(step['f'])}({', '.join(arguments)})"
    return call if result_index is None else f"r{result_index} = {call}"


def write_view(view: View) -> str:
    """Write a view as Python. `["list", [1, 2]]` gives `[1, 2]`, and an object is written as a call of its class."""
    if type(view) is not list:
        return _literal(view)
    match view:
        case ["object", class_name, dict(attributes)]:
            shown = list(attributes.items())[:_MOST_ATTRIBUTES]
            fields = ", ".join(f"{name}={write_view(part)}" for name, part in shown)
            return str(attributes.get("repr()") or f"{class_name or '<a private class>'}({fields})")
        case ["bytes" | "bytearray", str(text)]:
            return clip(f"b{text!a}", _MOST_CHARACTERS)
        case ["dict", list(items)]:
            # The last item of a long dict's view is its length, and no pair.
            pairs = [pair for _tag, pair in (item for item in items[:_MOST_ITEMS] if view_tag(item) == "tuple")]
            return _collection("dict", [": ".join(map(write_view, pair)) for pair in pairs], len(items))
        case ["array", dtype, shape, list(items)]:
            return f"array({write_view(['list', items])}, dtype={dtype}, shape={shape})"
        case [str(tag), list(items)]:
            return _collection(tag, [write_view(item) for item in items[:_MOST_ITEMS]], len(items))
    return f"<{' '.join(map(str, view))}>"


def _literal(value: object) -> str:
    is_unprintable = type(value) is str and not value.isprintable()
    return clip(ascii(value) if is_unprintable else repr(value), _MOST_CHARACTERS)


def _spec(spec: Spec) -> str:
    """Write the value that a spec describes."""
    if type(spec) is not list:
        return _literal(spec)
    tag, children, detail = spec
    parts = [_spec(child) for child in children[:_MOST_ITEMS]]
    match tag:
        case "ref":
            # A "ref" is a part of an earlier step's result, such as `r0.rows[2]`.
            step_index, path = detail
            lookups = (f".{key}" if is_attribute else f"[{key!r}]" for is_attribute, key in path)
            return f"r{step_index}{''.join(lookups)}"
        case "global":
            module, name = detail
            return (f"{module}.{name}" if name else str(module)).removeprefix("builtins.")
        case "attribute":
            (owner,) = parts
            return f"{owner}.{detail}"
        case "name":
            # A "name" is the name of a field, as `getattr` is given it.
            return repr(detail)
        case "pair":
            return ": ".join(parts)
        case "record":
            record_class, *values = parts
            fields = ", ".join(f"{name}={value}" for name, value in zip(detail, values, strict=False))
            return f"{record_class}({fields})"
        case "bytes":
            # `builder.build` makes the value itself from its spec.
            return clip(repr(builder.build(spec, {})), _MOST_CHARACTERS)
        case "timedelta" | "date" | "Path":
            return repr(builder.build(spec, {}))
        case "datetime":
            # This leaves out the time zone, since building one could take the project's code.
            return repr(datetime.datetime.min + datetime.timedelta(microseconds=detail))
        case "function":
            return "<the recorded function>"
        case "pickle":
            return "<the recorded object>"
    return _collection(tag, parts, len(children))


def _collection(tag: str, items: list[str], length: int) -> str:
    """Write a collection of `length` items, of which the first few are given as source."""
    if tag == "set" and not items:
        return "set()"
    inside = ", ".join(items)
    if length > len(items):
        inside += f", … {length} in all"
    elif tag == "tuple" and length == 1:
        inside += ","
    return _TEMPLATES[tag].format(inside) if tag in _TEMPLATES else f"{tag}({inside})"
