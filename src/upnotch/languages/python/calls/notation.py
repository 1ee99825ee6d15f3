"""Writes recorded calls and the views of their results as Python, for a message. It runs unless it is cut short.

Users read these when a candidate's result differs from the baseline's. A step is one recorded call. A spec describes
its function or an argument, as a plain value or as `[tag, children, detail]`. A view is what a result shows in public,
as a plain value or as a list that starts with a tag.
"""

import datetime
import math
from collections.abc import Mapping

from upnotch.core.text import clip
from upnotch.languages.python.probes import builder
from upnotch.oracle.portable import data_specs, schema
from upnotch.oracle.portable.outcomes import CUT, View, split_items, view_tag
from upnotch.oracle.portable.schema import Spec, Step

# The items go in the braces. Any other tag is written as a call, such as `complex(1, 2)`.
_TEMPLATES = {
    "list": "[{}]",
    "tuple": "({})",
    "row": "({})",
    "set": "{{{}}}",
    "dict": "{{{}}}",
    "iterator": "iter([{}])",
    "frozenset": "frozenset([{}])",
    "deque": "collections.deque([{}])",
    "OrderedDict": "collections.OrderedDict({{{}}})",
    "Counter": "collections.Counter({{{}}})",
    "Decimal": "decimal.Decimal({})",
    "Fraction": "fractions.Fraction({})",
    "StringIO": "io.StringIO({})",
    "BytesIO": "io.BytesIO({})",
}
_MOST_ITEMS = 24
_MOST_ATTRIBUTES = 8
_MOST_CHARACTERS = 150


def write_call(step: Step, result_index: int | None) -> str:
    """Write a step as a call. With `result_index`, its result gets the name by which later steps refer to it."""
    call = _call(_spec(step["f"]), step["args"], step["kwargs"])
    return call if result_index is None else f"r{result_index} = {call}"


def write_view(view: View) -> str:
    """Write a view as Python. `["list", [1, 2]]` gives `[1, 2]`, and an object is written as a call of its class."""
    if type(view) is not list:
        return _literal(view)
    match view:
        case ["object", class_name, dict(attributes)]:
            attributes = {name: part for name, part in attributes.items() if part != CUT}
            shown = list(attributes.items())[:_MOST_ATTRIBUTES]
            fields = ", ".join(f"{name}={write_view(part)}" for name, part in shown)
            return str(attributes.get("repr()") or f"{class_name or '<a private class>'}({fields})")
        case ["data", str(class_name), dict(parts)]:
            return _data_view(class_name, parts)
        case ["value", str(source)]:
            return clip(source, _MOST_CHARACTERS)
        case ["narrow", dtype, number]:
            return f"numpy.{dtype}({write_view(number)})"
        case ["complex", real, imaginary]:
            return f"complex({write_view(real)}, {write_view(imaginary)})"
        case ["bytes" | "bytearray", str(text)]:
            return clip(f"b{text!a}", _MOST_CHARACTERS)
        case ["array", dtype, list(shape), list(items)]:
            array = f"numpy.array({write_view(['list', items])}, dtype={dtype!r})"
            return array if len(shape) == 1 else f"{array}.reshape({tuple(shape)})"
        case [str(tag), list(items)]:
            return _collection_view(tag, items)
    return f"<{' '.join(map(str, view))}>"


def _collection_view(tag: str, views: list[View]) -> str:
    items, end = split_items(views)
    written = [
        ": ".join(map(write_view, split_items(item[1])[0]))
        if tag == "dict" and view_tag(item) == "tuple"
        else write_view(item)
        for item in items[:_MOST_ITEMS]
    ]
    return _collection(tag, written, end[1] if end else len(items))


def _data_view(class_name: str, parts: Mapping[str, View]) -> str:
    """Write a frame, a graph or the like. `parts` has each view under the Python that reads it, as in ".index"."""
    written = {label: write_view(part) for label, part in parts.items()}
    index = f"index={written.get('.index.values')}"
    if class_name == "pandas.Series" and ".index.values" in parts:
        return f"{class_name}({written['.values']}, {index}, name={written['.name']})"
    columns = [f"{label[1:-1]}: {source}" for label, source in written.items() if label.startswith("[")]
    if class_name == "pandas.DataFrame" and ".index.values" in parts and columns:
        return f"{class_name}({_collection('dict', columns[:_MOST_ATTRIBUTES], len(columns))}, {index})"
    if class_name == "torch.Tensor":
        return f"torch.tensor({written['']})"
    fields = [f"{label.lstrip('.')}={source}" if label else source for label, source in written.items()]
    return f"<{class_name}: {', '.join(fields[:_MOST_ATTRIBUTES])}>"


def _literal(value: object) -> str:
    if type(value) is float and not math.isfinite(value):
        return f"float('{value}')"
    is_unprintable = type(value) is str and not value.isprintable()
    return clip(ascii(value) if is_unprintable else repr(value), _MOST_CHARACTERS)


def _call(function: str, args: list[Spec], kwargs: Mapping[str, Spec]) -> str:
    arguments = [*map(_spec, args), *(f"{name}={_spec(spec)}" for name, spec in kwargs.items())]
    return f"{function}({', '.join(arguments)})"


def _spec(spec: Spec) -> str:
    """Write the value that a spec describes."""
    if type(spec) is not list:
        return _literal(spec)
    tag, children, detail = spec
    if tag in schema.DATA:
        return _spec(data_specs.as_call(spec))
    if tag == "call":
        function, *arguments = children
        first_named = len(arguments) - len(detail or ())
        named = dict(zip(detail or (), arguments[first_named:], strict=True))
        return _call(_spec(function), arguments[:first_named], named)
    parts = [_spec(child) for child in children[:_MOST_ITEMS]]
    return _code(spec, parts) or _library_value(spec, parts) or _collection(tag, parts, len(children))


def _code(spec: Spec, parts: list[str]) -> str:
    """Write something that is named or called, or that cannot be written out. Return "" for any other spec."""
    tag, _children, detail = spec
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
        case "record":
            record_class, *values = parts
            fields = ", ".join(f"{name}={value}" for name, value in zip(detail, values, strict=False))
            return f"{record_class}({fields})"
        case "partial":
            return "functools.partial({}, *{}, **{})".format(*parts)
        case "lambda":
            return str(detail)
        case "function":
            return "<the recorded function>"
        case "pickle":
            return "<the recorded object>"
        case "packed":
            varied = ", varied" if detail.get("seed") else ""
            return f"<the recorded {detail['class']} of {detail['bytes'] / 1e6:.1f} MB{varied}>"
    return ""


def _library_value(spec: Spec, parts: list[str]) -> str:
    """Write a value of the standard library or of numpy that is more than a call of its parts, or else return ""."""
    tag, children, detail = spec
    match tag:
        case "pair":
            return ": ".join(parts)
        case "bytes" | "bytearray" | "timedelta" | "date" | "range":
            # `builder.build` makes the value itself from its spec.
            return clip(repr(builder.build(spec, {})), _MOST_CHARACTERS)
        case "Path":
            return f"pathlib.Path({detail!r})"
        case "datetime":
            moment = repr(datetime.datetime.min + datetime.timedelta(microseconds=detail))
            return moment if parts == ["None"] else f"{moment.removesuffix(')')}, tzinfo={parts[0]})"
        case "defaultdict":
            return f"collections.defaultdict({detail or None}, {_collection('dict', parts, len(children))})"
        case "array":
            return f"array.array({detail!r}, {parts[0]})"
        case "ndarray":
            return f"numpy.array({parts[0]}, dtype={data_specs.dtype_of(detail)!r})"
        case "npscalar":
            return f"numpy.dtype({detail!r}).type({parts[0]})"
    return ""


def _collection(tag: str, items: list[str], length: int) -> str:
    """Write a collection of `length` items, of which the first few are given as source."""
    if tag == "set" and not items:
        return "set()"
    inside = ", ".join(items)
    if length > len(items):
        inside += f", … {length} in all"
    elif tag in ("tuple", "row") and length == 1:
        inside += ","
    return _TEMPLATES[tag].format(inside) if tag in _TEMPLATES else f"{tag}({inside})"
