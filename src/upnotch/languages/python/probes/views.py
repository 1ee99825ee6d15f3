"""Turns a Python value into its view: what it shows in public, as bounded plain data that processes can compare.

upnotch compares the views of results from two checkouts. Private fields are left out, since a candidate may change
them. None, a bool, a number or a text shows itself, and any other view is a list that starts with a tag. `CUT` stands
for a part that is too deep or too large, and `OPAQUE` tags a value that shows nothing.
"""

from __future__ import annotations

import collections
import enum
import os
import re
import sys
import zlib
from collections.abc import Iterator, Mapping, Sequence, Set
from itertools import islice
from typing import Any, Callable, NamedTuple

from ....oracle.portable.outcomes import CUT, OPAQUE, View, view_tag

_MOST_NODES = 20_000
_MOST_NODES_IF_SMALL = 300
_MOST_DEPTH = 8
_MOST_ATTRIBUTES = 60
_MOST_INT_BITS = 999
# A longer text is shown by its beginning, its length and a checksum.
_MOST_CHARACTERS = 2_000
_LEADING_CHARACTERS = 200
# A longer sequence is shown by a sample: its first items, some from the middle, and its last items.
_MOST_ITEMS = 300
_LEADING_ITEMS = 100
_MIDDLE_ITEMS = 100
_TRAILING_ITEMS = 20
# No more than this is read of an array, or of an object that can be iterated.
_MOST_ITEMS_READ = 100_000

_CHECKOUT = os.getcwd()
_TMP = os.environ.get("TMPDIR", "/tmp")
# This matches an object's address in a text, such as 0x7f3a2c1d9e80 or 139887264521856.
_ADDRESS = re.compile(r"\b0x[0-9a-fA-F]{6,}\b|\b\d{14,15}\b")
# Values of these types have to match exactly, unlike floats, so a checksum can compare them.
_EXACT_TYPES = {int, str, bool, type(None), bytes}
_CHANGEABLE_TYPES = (list, dict, set, bytearray)
# A candidate could look quick by returning a lazy object, which does its work only when it is read. So upnotch also
# times the viewing of a result, unless `is_plain` stays true. These types cannot be lazy, and so leave it true.
_EAGER_TYPES = (
    tuple,
    bytes,
    frozenset,
    collections.Counter,
    collections.defaultdict,
    collections.OrderedDict,
    collections.deque,
)
# The objects of these modules are viewed without their attributes.
_VALUE_MODULES = ("datetime", "decimal", "fractions", "pathlib", "uuid", "re")
# A class with one of these is a dataclass, an attrs class or a named tuple.
_GENERATED_CLASS_MARKS = ("__dataclass_fields__", "__attrs_attrs__", "_fields")

# This remembers, for each class, the names of its methods and of its private members.
_unviewed_names: dict[type, set[str]] = {}


class _Viewed(NamedTuple):
    """An object that has been viewed in full."""

    # The object is held, so that its id is not used again.
    value: Any
    depth: int
    # This is how it is shown from then on, at that depth or deeper.
    outline: View


class Viewer:
    """Call it with a value to get the value's view. All that one viewer is given shares one bound on size."""

    def __init__(self, nodes: int = _MOST_NODES) -> None:
        self._nodes_left = nodes
        # These are the ids of the values that are being viewed, one inside the other.
        self._enclosing: set[int] = set()
        # This counts the enclosing values that are objects, and not standard containers.
        self._enclosing_objects = 0
        self._viewed: dict[int, _Viewed] = {}
        # These are the viewed values that can be changed in place, by id. They are held, so that no id is used again.
        self.containers: dict[int, Any] = {}
        # Whether only standard values were viewed, so that none of the project's code ran.
        self.is_plain = True

    @property
    def is_small(self) -> bool:
        """Whether what was viewed is cheap to view again, and sure to look the same."""
        return self.is_plain and self._nodes_left > _MOST_NODES - _MOST_NODES_IF_SMALL

    def __call__(self, value: Any) -> View:
        value_type = type(value)
        self._nodes_left -= 1
        if value is None or value_type is bool or value_type is float:
            return value
        if value_type is int:
            return value if value.bit_length() <= _MOST_INT_BITS else ["huge", _checksum(hex(value))]
        if value_type is str:
            return _text(value)
        if id(value) in self._enclosing or len(self._enclosing) > _MOST_DEPTH or self._nodes_left < 0:
            return CUT
        self._enclosing.add(id(value))
        if value_type in _CHANGEABLE_TYPES or value_type.__name__ == "ndarray":
            self.containers[id(value)] = value
        elif value_type not in _EAGER_TYPES:
            self.is_plain = False
        try:
            return self._compound(value)
        finally:
            self._enclosing.discard(id(value))

    def items(self, items: Sequence[Any]) -> list[View]:
        """Return the views of a sequence's items. Of a long one, return a sample, its length and a digest of all."""
        if len(items) <= _MOST_ITEMS:
            return [self(item) for item in items]
        digest = _digest(items)
        middle = items[_LEADING_ITEMS : -_TRAILING_ITEMS : len(items) // _MIDDLE_ITEMS]
        sample = [*items[:_LEADING_ITEMS], *middle, *items[-_TRAILING_ITEMS:]]
        return [*map(self, sample), ["length", len(items), digest]]

    def _compound(self, value: Any) -> View:
        """Return the view of anything but None, a bool, an int, a float or a text."""
        value_type = type(value)
        numpy = sys.modules.get("numpy")
        if numpy and isinstance(value, numpy.generic):
            return self(value.item())
        if numpy and value_type is numpy.ndarray:
            flat = value.ravel()
            numbers = flat[:: 1 + flat.size // _MOST_ITEMS_READ].tolist()
            return ["array", str(value.dtype), list(value.shape), self.items(numbers)]
        if value_type in (bytes, bytearray):
            return [value_type.__name__, _text(value.decode("latin-1"))]
        if value_type is complex:
            return ["complex", value.real, value.imag]
        is_standard = value_type.__module__ in ("builtins", "collections")
        # The order of a set or a mapping does not count, so its items are sorted. An OrderedDict keeps its order.
        if is_standard and isinstance(value, Mapping) and value_type is not collections.OrderedDict:
            return ["dict", self.items(_ordered(list(value.items()), key=lambda pair: pair[0]))]
        if value_type in (set, frozenset):
            return ["set", self.items(_ordered(list(value), key=lambda item: item))]
        if value_type in (list, tuple, collections.deque):
            return [value_type.__name__, self.items(list(value))]
        if isinstance(value, enum.Enum):
            return ["enum", value_type.__name__, str(value.name)]
        if callable(value) and hasattr(value, "__name__"):
            return ["class", value.__name__] if isinstance(value, type) else [OPAQUE, "function"]
        if isinstance(value, Iterator) and value_type.__module__ in ("builtins", "itertools"):
            return ["iterator", self.items(list(islice(value, _MOST_ITEMS)))]
        return self._object_once(value)

    def _object_once(self, value: Any) -> View:
        """View an object in full the first time, and after that by its outline, unless it is met less deep than before.

        Otherwise, where each node of a tree links to its parent, the whole tree would be viewed again for each node.
        """
        depth = len(self._enclosing)
        viewed = self._viewed.get(id(value))
        if viewed and viewed.depth <= depth:
            return viewed.outline
        self._enclosing_objects += 1
        try:
            view = self._object(value)
        finally:
            self._enclosing_objects -= 1
        self._viewed[id(value)] = _Viewed(value, depth, _outline(view))
        return view

    def _object(self, value: Any) -> View:
        """Return `["object", class name, {label: view}]`, or an opaque view if the object shows nothing."""
        shown = {}
        for label, read in self._readers(value).items():
            try:
                shown[label] = read()
            except Exception:
                shown[label] = [OPAQUE, "error"]
        class_name = type(value).__name__
        public_name = "" if class_name.startswith("_") else class_name
        return ["object", public_name, shown] if shown else [OPAQUE, public_name]

    def _readers(self, value: Any) -> dict[str, Any]:
        """Return a function for each thing that an object shows: its texts, its content and its public attributes."""
        value_type: Any = type(value)
        readers: dict[str, Any] = {}
        if value_type.__str__ is not object.__str__:
            readers["str()"] = lambda: _text(_ADDRESS.sub("0x", str(value)))
        # The repr of a dataclass or the like is left out. It lists private fields, which may change, and floats to
        # their last digit, which need not match exactly. Its public fields are still viewed below, as attributes.
        is_generated = any(hasattr(value_type, mark) for mark in _GENERATED_CLASS_MARKS)
        if value_type.__repr__ is not object.__repr__ and not is_generated and not isinstance(value, (Mapping, Set)):
            readers["repr()"] = lambda: _text(_ADDRESS.sub("0x", repr(value)))
        if hasattr(value_type, "getvalue"):
            readers["getvalue()"] = lambda: self(value.getvalue())
        elif isinstance(value, Mapping):
            gather_pairs = list if isinstance(value, collections.OrderedDict) else dict
            readers["items()"] = lambda: self(gather_pairs(value.items()))
        elif hasattr(value_type, "__len__") and not isinstance(value, (Iterator, str)):
            readers["len()"] = lambda: len(value)
            if hasattr(value_type, "__iter__"):
                gather = set if isinstance(value, Set) else list
                readers["iter()"] = lambda: self(gather(islice(value, _MOST_ITEMS_READ)))
        if self._shows_attributes(value):
            for name in _public_attributes(value):
                readers[name] = lambda name=name: self(getattr(value, name))
        return readers

    def _shows_attributes(self, value: Any) -> bool:
        """Whether the view of this object includes its public attributes.

        It does not for a built-in object or a simple value such as a date. Nor does it for a label inside another
        object. A label is an instance of a subclass of tuple, str or int, such as a lexer's `Token.Keyword`. Its
        attributes may lead to all the other labels, and viewing those would use up the bound on size.
        """
        module = type(value).__module__
        if module == "builtins" or module.partition(".")[0] in _VALUE_MODULES:
            return False
        # The count includes the value itself, so more than 1 means that it is inside another object.
        is_label = self._enclosing_objects > 1 and isinstance(value, (tuple, str, int))
        return not is_label


def _checksum(text: str) -> int:
    return zlib.crc32(text.encode("utf-8", "backslashreplace"))


def _text(text: str) -> str:
    """Return the view of a text, without the paths that differ from checkout to checkout."""
    if "/" in text:
        text = text.replace(_TMP, "$TMPDIR").replace(_CHECKOUT, ".")
    if len(text) <= _MOST_CHARACTERS:
        return text
    return f"{text[:_LEADING_CHARACTERS]}… ({len(text)} characters, checksum {_checksum(text)})"


def _digest(items: Sequence[Any]) -> Any:
    """Return one number for all items: a sum for floats, a checksum for values that match exactly, and else None."""
    item_types = set(map(type, items))
    if item_types == {float}:
        return sum(map(abs, items))
    are_exact_rows = item_types <= {tuple, list} and all(set(map(type, row)) <= _EXACT_TYPES for row in items)
    return _checksum(repr(list(items))) if item_types <= _EXACT_TYPES or are_exact_rows else None


def _outline(view: View) -> View:
    """Return an object's view with its numbers and texts alone. Every nested part is cut."""
    if view_tag(view) != "object":
        return view
    tag, class_name, shown = view
    return [tag, class_name, {label: CUT if type(part) is list else part for label, part in shown.items()}]


def _public_attributes(value: Any) -> list[str]:
    value_type = type(value)
    if value_type not in _unviewed_names:
        _unviewed_names[value_type] = {
            name for name in dir(value_type) if name.startswith("_") or callable(getattr(value_type, name, None))
        }
    names = set(dir(value)) - _unviewed_names[value_type]
    return sorted(name for name in names if not name.startswith("_"))[:_MOST_ATTRIBUTES]


def _ordered(items: list[Any], key: Callable[[Any], Any]) -> list[Any]:
    """Return the items in an order that no hash function has a say in."""
    key_types = {type(key(item)) for item in items}
    if key_types == {str} or key_types <= {int, float, bool}:
        return sorted(items, key=key)
    return sorted(items, key=lambda item: repr(Viewer()(key(item))))
