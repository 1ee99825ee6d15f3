"""Sums up a long collection in a few numbers, by which a wrong value anywhere in it shows.

A view has only a sample of a long collection, and ends in such a digest. `outcomes` describes the format. What has to
match exactly goes into checksums. Floats may differ in their last digits, so they go into weighted sums.

The items are taken apart by columns. In a list of records each field gets a digest of its own, so that a price is not
lost in the rounding of the timestamp beside it.
"""

from __future__ import annotations

import collections
import contextlib
import enum
import sys
import zlib
from collections.abc import Mapping, Sequence, Set
from itertools import chain
from typing import Any, Callable

from ....oracle.portable.outcomes import CUT, View
from . import data_parts, float_sums
from .appearance import has_own_text, is_machinery, is_simple, public_attributes, without_addresses, without_paths
from .data_kinds import kind_of
from .float_sums import checksum

_MOST_DEPTH = 10
# Rows of one length up to this, and mappings with up to this many keys among them, are taken apart by field.
_MOST_FIELDS = 32
# A value can hold itself, or the same list many times over, so no more than this many items are read below a column.
_MOST_NESTED_ITEMS = 50_000_000
# Reading an attribute may run the project's code. This many are read in all, and this many more for each item.
_MOST_ATTRIBUTES_READ = 50_000
_ATTRIBUTES_READ_PER_ITEM = 8
_MOST_OBJECT_DEPTH = 2
_ITEMS_PER_CHUNK = 2**18
_LABELS: dict[type, str] = {
    **dict.fromkeys((int, float), "number"),
    **dict.fromkeys((str, bytes, bytearray, bool, type(None)), "exact"),
    **dict.fromkeys((dict, collections.Counter, collections.defaultdict), "dict"),
    **dict.fromkeys((set, frozenset), "set"),
    **{cls: cls.__name__ for cls in (list, tuple, collections.deque, complex)},
}


class Digester:
    """Call it with a list of values to get their digest."""

    def __init__(self, ordered: Callable[[list[Any]], list[Any]]) -> None:
        """`ordered` puts the items of a set, or the keys of a mapping, in the order in which a view has them."""
        self._ordered = ordered
        self._items_left = _MOST_NESTED_ITEMS
        self._attributes_left = _MOST_ATTRIBUTES_READ
        self._enclosing_objects = 0

    def __call__(self, items: Sequence[Any]) -> View:
        self._attributes_left += _ATTRIBUTES_READ_PER_ITEM * len(items)
        return self._column(list(items), 0)

    def _column(self, items: list[Any], depth: int) -> View:
        """Sort the items by what they are, and return a digest with a part for each sort."""
        if depth > _MOST_DEPTH:
            return CUT
        examples = dict(zip(map(type, items), items))
        labels = {cls: _label(example) for cls, example in examples.items()}
        groups = dict.fromkeys(labels.values(), items)
        pattern: list[str] = []
        if len(groups) > 1:
            pattern = [labels[type(item)] for item in items]
            groups = {label: [item for item, own in zip(items, pattern) if own == label] for label in groups}
        parts = {f"<{label}>": self._alike(label, group, depth + 1) for label, group in groups.items()}
        return ["digest", checksum(f"{len(items)} {' '.join(pattern)}"), parts]

    def _alike(self, label: str, items: list[Any], depth: int) -> View:
        """Return the digest of items that are all of one sort."""
        first = items[0]
        if label == "number":
            return float_sums.of_numbers(items)
        if label == "exact":
            are_plain = set(map(type, items)) <= _LABELS.keys()
            return self._exact(
                items if are_plain else [each if type(each) in _LABELS else each.item() for each in items]
            )
        if label == "complex":
            return float_sums.of_numbers([part for item in items for part in (item.real, item.imag)])
        if label == "array":
            return self._arrays(items, depth)
        if label == "value":
            return self._exact([data_parts.exact_source(item) for item in items])
        if label == "data":
            return self._mappings([data_parts.parts_of(item) or {} for item in items], depth)
        if isinstance(first, Mapping) and not isinstance(first, collections.OrderedDict):
            return self._mappings(items, depth)
        if isinstance(first, Set):
            return self._sequences([self._ordered(list(item)) for item in items], depth)
        if isinstance(first, (list, tuple, collections.deque, Mapping)):
            return self._sequences(
                [list(item.items()) for item in items] if isinstance(first, Mapping) else items, depth
            )
        return self._objects(items, depth)

    def _exact(self, items: list[Any]) -> View:
        total = 0
        for start in range(0, len(items), _ITEMS_PER_CHUNK):
            total = checksum(without_paths(repr(items[start : start + _ITEMS_PER_CHUNK])), total)
        return ["digest", total, {}]

    def _sequences(self, rows: list[Any], depth: int) -> View:
        lengths = list(map(len, rows))
        self._items_left -= sum(lengths)
        if self._enclosing_objects:
            self._attributes_left -= sum(lengths)
        if self._items_left < 0 or (self._enclosing_objects and self._attributes_left < 0):
            return CUT
        if min(lengths) == max(lengths) <= _MOST_FIELDS:
            parts = {f"[{place}]": self._column([row[place] for row in rows], depth) for place in range(lengths[0])}
        else:
            parts = {"[…]": self._column(list(chain.from_iterable(rows)), depth)}
        return ["digest", checksum(repr(lengths)), parts]

    def _mappings(self, mappings: list[Any], depth: int) -> View:
        keys = set(chain.from_iterable(mappings))
        if len(keys) > _MOST_FIELDS or not all(type(key) is str for key in keys):
            return self._sequences(
                [[(key, each[key]) for key in self._ordered(list(each))] for each in mappings], depth
            )
        parts = {}
        presence = 0
        for key in sorted(keys):
            presence = zlib.crc32(bytes(key in each for each in mappings), presence)
            parts[f"[{key!r}]"] = self._column([each[key] for each in mappings if key in each], depth)
        return ["digest", presence, parts]

    def _arrays(self, arrays: list[Any], depth: int) -> View:
        headers = checksum(repr([(data_parts.dtype_name(array), array.shape) for array in arrays]))
        by_type: dict[str, list[Any]] = {}
        for array in arrays:
            by_type.setdefault(data_parts.dtype_name(array), []).append(array.ravel())
        joined = {name: sys.modules["numpy"].concatenate(flat) for name, flat in by_type.items()}
        return ["digest", headers, {f"<{name}>": self.of_array(array, depth) for name, array in joined.items()}]

    def of_array(self, array: Any, depth: int = 0) -> View:
        """Return the digest of a numpy array. Its numbers never become Python objects."""
        flat = array.ravel()
        if flat.dtype.kind == "c":
            flat = flat.view(flat.real.dtype)
        if flat.dtype.kind == "f":
            return float_sums.of_float_array(flat)
        if flat.dtype.kind in "biumM":
            return ["digest", zlib.crc32(flat.view("uint8")), {}]
        return self._column(flat.tolist(), depth)

    def _objects(self, objects: list[Any], depth: int) -> View:
        """Return the digest of objects by their public attributes, or by their text if they have none."""
        first = objects[0]
        if is_machinery(first):
            return CUT
        is_label = isinstance(first, (str, int, float, enum.Enum))
        names = [] if is_label or callable(first) or is_simple(first) else public_attributes(first)
        self._attributes_left -= len(objects) * len(names)
        if self._attributes_left < 0 or self._enclosing_objects >= _MOST_OBJECT_DEPTH:
            return CUT
        parts = {}
        self._enclosing_objects += 1
        for name in names:
            parts[f".{name}"] = CUT
            with contextlib.suppress(Exception):
                parts[f".{name}"] = self._column([getattr(each, name, None) for each in objects], depth)
        self._enclosing_objects -= 1
        if is_label or (not names and has_own_text(first)):
            parts[".str()"] = self._exact([without_addresses(str(each)) for each in objects])
        return ["digest", 0, parts]


def _label(value: Any) -> str:
    """Say what sort of value this is. Values with different labels never count as the same."""
    value_type = type(value)
    if value_type in _LABELS:
        return _LABELS[value_type]
    kind, base = kind_of(value)
    if kind == "scalar":
        return {"i": "number", "u": "number", "f": "number", "c": "complex"}.get(value.dtype.kind, "exact")
    if kind == "array" and value_type is base and not value.dtype.names:
        return "array"
    if data_parts.exact_source(value):
        return "value"
    if kind:
        return "data"
    return "object" if value_type.__name__.startswith("_") else f"object {value_type.__name__}"
