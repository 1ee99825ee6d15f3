"""Writes the views of results as Python, for a message. It runs unless it is cut short. `script` writes the calls.

Users read these when a candidate's result differs from the baseline's. A view is what a result shows in public, as a
plain value or as a list that starts with a tag.
"""

import math
from collections.abc import Mapping

from upnotch.core.text import clip
from upnotch.oracle.portable.outcomes import CUT, View, split_items, view_tag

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


def write_view(view: View) -> str:
    """Write a view as Python. `["list", [1, 2]]` gives `[1, 2]`, and an object is written as a call of its class."""
    if type(view) is not list:
        return clip(write_literal(view), _MOST_CHARACTERS)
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
        case ["dict", order, list(pairs)]:
            return _dict_view(order, pairs)
        case [str(tag), list(items)]:
            return _collection_view(tag, items)
    return f"<{' '.join(map(str, view))}>"


def _dict_view(order: View, pairs: list[View]) -> str:
    """Write a dict in its own order. Of a long one only a checksum of that is known, and the pairs stay sorted."""
    if type(order) is not list:
        return f"<in the order with the checksum {order}> {_collection_view('dict', pairs)}"
    placed = sorted(zip(order, split_items(pairs)[0], strict=False), key=lambda place_and_pair: place_and_pair[0])
    return _collection_view("dict", [pair for _place, pair in placed])


def _collection_view(tag: str, views: list[View]) -> str:
    items, end = split_items(views)
    written = [
        ": ".join(map(write_view, split_items(item[1])[0]))
        if tag == "dict" and view_tag(item) == "tuple"
        else write_view(item)
        for item in items[:_MOST_ITEMS]
    ]
    return write_collection(tag, written, end[1] if end else len(items))


def _data_view(class_name: str, parts: Mapping[str, View]) -> str:
    """Write a frame, a graph or the like. `parts` has each view under the Python that reads it, as in ".index"."""
    written = {label: write_view(part) for label, part in parts.items()}
    index = f"index={written.get('.index.values')}"
    if class_name == "pandas.Series" and ".index.values" in parts:
        return f"{class_name}({written['.values']}, {index}, name={written['.name']})"
    columns = [f"{label[1:-1]}: {source}" for label, source in written.items() if label.startswith("[")]
    if class_name == "pandas.DataFrame" and ".index.values" in parts and columns:
        return f"{class_name}({write_collection('dict', columns[:_MOST_ATTRIBUTES], len(columns))}, {index})"
    if class_name == "torch.Tensor":
        return f"torch.tensor({written['']})"
    fields = [f"{label.lstrip('.')}={source}" if label else source for label, source in written.items()]
    return f"<{class_name}: {', '.join(fields[:_MOST_ATTRIBUTES])}>"


def write_literal(value: object) -> str:
    """Write None, a bool, a number or a text."""
    if type(value) is float and not math.isfinite(value):
        return f"float('{value}')"
    is_unprintable = type(value) is str and not value.isprintable()
    return ascii(value) if is_unprintable else repr(value)


def write_collection(tag: str, items: list[str], length: int) -> str:
    """Write a collection of `length` items, of which the first few are given as source."""
    if tag == "set" and not items:
        return "set()"
    inside = ", ".join(items)
    if length > len(items):
        inside += f", … {length} in all"
    elif tag in ("tuple", "row") and length == 1:
        inside += ","
    return _TEMPLATES[tag].format(inside) if tag in _TEMPLATES else f"{tag}({inside})"
