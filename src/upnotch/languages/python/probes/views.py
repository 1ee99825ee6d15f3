"""Turns a Python value into its view: what it shows in public, as bounded plain data that processes can compare.

upnotch compares the views of results from two checkouts. Private fields are left out, since a candidate may change
them. None, a bool, a number or a text shows itself, and any other view is a list that starts with a tag. `CUT` stands
for a part that is too deep or too large, and `OPAQUE` tags a value that shows nothing.
"""

from __future__ import annotations

import collections
import enum
import sys
from collections.abc import Iterator, Mapping, Sequence, Set
from itertools import islice
from typing import Any, Callable, NamedTuple

from ....oracle.portable.outcomes import CUT, MOST_ITEMS, NARROW_FLOATS, OPAQUE, View, sample_places, view_tag
from . import data_parts
from .appearance import has_own_text, is_machinery, is_simple, public_attributes, text_view, without_addresses
from .data_kinds import kind_of
from .digests import Digester
from .float_sums import checksum

_MOST_NODES = 20_000
_MOST_NODES_IF_SMALL = 300
_MOST_DEPTH = 8
_MOST_INT_BITS = 999
# However little of the bound on size is left, each part of a frame or of an outermost object gets this much.
_NODES_PER_PART = 50
_MOST_NODES_PER_DIGEST = 1000
# No more than this is read of an object that can be iterated.
_MOST_ITEMS_READ = 100_000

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
# A class with one of these is a dataclass, an attrs class or a named tuple.
_GENERATED_CLASS_MARKS = ("__dataclass_fields__", "__attrs_attrs__", "_fields")


class _Viewed(NamedTuple):
    """An object that has been viewed in full."""

    # The object is held, so that its id is not used again.
    value: Any
    depth: int
    # This is how it is shown from then on, at that depth or deeper.
    outline: View


class Viewer:
    """Call it with a value to get the value's view. All that one viewer is given shares one bound on size."""

    def __init__(self, nodes: int = _MOST_NODES, is_for_order: bool = False) -> None:
        """`is_for_order` says that the view only serves to sort the items of a set, or the keys of a mapping."""
        self._nodes_left = nodes
        self._is_for_order = is_for_order
        # These are the ids of the values that are being viewed, one inside the other.
        self._enclosing: set[int] = set()
        # This counts the enclosing values that are objects, and not standard containers.
        self._enclosing_objects = 0
        self._viewed: dict[int, _Viewed] = {}
        # These are the viewed values that can be changed in place, by id. They are held, so that no id is used again.
        self.containers: dict[int, Any] = {}
        # Whether only standard values were viewed, so that none of the project's code ran.
        self.is_plain = True
        self._digester = Digester(lambda keys: _ordered(keys, key=lambda key: key))
        # Whether a part has been cut for its size, and no digest covers it yet.
        self._has_gap = False
        # Whether the digest of an enclosing collection covers what is being viewed.
        self._is_covered = False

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
            return value if value.bit_length() <= _MOST_INT_BITS else ["huge", checksum(hex(value))]
        if value_type is str:
            return text_view(value)
        if id(value) in self._enclosing:
            return CUT
        # An object may be a key in a mapping of its own. To sort that too would go on without end.
        if self._is_for_order and self._enclosing_objects and _has_objects_to_sort(value):
            return CUT
        if len(self._enclosing) > _MOST_DEPTH or self._nodes_left < 0:
            self._has_gap |= self._nodes_left < 0 or not self._enclosing_objects
            return CUT
        self._enclosing.add(id(value))
        if value_type in _CHANGEABLE_TYPES or value_type.__name__ == "ndarray":
            self.containers[id(value)] = value
        elif value_type not in _EAGER_TYPES and not data_parts.is_eager(value):
            self.is_plain = False
        try:
            return self._compound(value)
        finally:
            self._enclosing.discard(id(value))

    def items(self, items: Sequence[Any]) -> list[View]:
        """Return the views of a sequence's items. Those that are left out, or cut, are summed up at the end."""
        had_gap, was_covered = self._has_gap, self._is_covered
        is_long = len(items) > MOST_ITEMS
        start = 0 if is_long else None
        self._has_gap, self._is_covered = False, was_covered or is_long
        views = []
        for item in [items[place] for place in sample_places(len(items))] if is_long else items:
            views.append(self(item))
            if self._has_gap and start is None:
                start = len(views) - 1
        self._has_gap, self._is_covered = had_gap, was_covered
        if start is None or (was_covered and not is_long):
            return views
        return [*views, ["length", len(items), self._digest(self._digester, items[start:]), start]]

    def _digest(self, make: Callable[[Any], View], items: Any) -> View:
        if self._is_covered:
            return None
        try:
            return make(items)
        except Exception:
            # Reading an item has run code that fails. The sample shows that too.
            return CUT

    def _array(self, array: Any) -> View:
        """Return the view of a plain numpy array, whose items are in the order of its rows."""
        sample = array.flat[sample_places(array.size)] if array.size else array.ravel()
        if array.dtype.kind == "O":
            items = self.items(array.ravel().tolist())
        else:
            self._nodes_left -= sample.size
            items = [_plain_item(item) for item in data_parts.plain_items(sample)]
            if array.size > MOST_ITEMS:
                self._nodes_left -= min(array.size // MOST_ITEMS, _MOST_NODES_PER_DIGEST)
                items.append(["length", array.size, self._digest(self._digester.of_array, array), 0])
        return ["array", data_parts.dtype_name(array), list(array.shape), items]

    def _data(self, value: Any) -> View:
        """Return the view of a data library's value, or of a date or a decimal. Return None for any other value."""
        kind, base = kind_of(value)
        if source := data_parts.exact_source(value):
            return ["value", source]
        if kind == "scalar":
            is_narrow = value.dtype.name in NARROW_FLOATS
            (item,) = data_parts.plain_items(sys.modules["numpy"].array([value]))
            return ["narrow", value.dtype.name, self(item)] if is_narrow else self(item)
        if kind == "array" and not value.dtype.names and type(value) is base:
            return self._array(value)
        parts = data_parts.parts_of(value)
        if parts is None:
            return None
        self.containers[id(value)] = value
        # The parts are often the library's own arrays, which two frames may share with no harm done.
        containers, self.containers = self.containers, {}
        shown = {label: self._part(lambda part=part: self(part)) for label, part in parts.items()}
        self.containers = containers
        return ["data", data_parts.class_name(value), shown]

    def _part(self, read: Callable[..., View]) -> View:
        """View a part of a value, even if the parts before it have used up the bound on size."""
        lent = max(0, _NODES_PER_PART - self._nodes_left)
        self._nodes_left += lent
        try:
            return read()
        finally:
            self._nodes_left -= lent

    def _compound(self, value: Any) -> View:
        """Return the view of anything but None, a bool, an int, a float or a text."""
        value_type = type(value)
        if value_type.__module__ != "builtins" and (view := self._data(value)) is not None:
            return view
        if value_type in (bytes, bytearray):
            return [value_type.__name__, text_view(value.decode("latin-1"))]
        if value_type is complex:
            return ["complex", value.real, value.imag]
        is_standard = value_type.__module__ in ("builtins", "collections")
        # The items of a set or a mapping are sorted, since a hash may decide their order. An OrderedDict keeps its own.
        if is_standard and isinstance(value, Mapping) and value_type is not collections.OrderedDict:
            pairs = list(value.items())
            places = _ordered(list(range(len(pairs))), key=lambda place: pairs[place][0])
            order = places if len(places) <= MOST_ITEMS else checksum(repr(places))
            return ["dict", order, self.items([pairs[place] for place in places])]
        if value_type in (set, frozenset):
            return ["set", self.items(_ordered(list(value), key=lambda item: item))]
        if value_type in (list, tuple, collections.deque):
            return [value_type.__name__, self.items(list(value))]
        if isinstance(value, enum.Enum):
            return ["enum", value_type.__name__, str(value.name)]
        if callable(value) and hasattr(value, "__name__"):
            return ["class", value.__name__] if isinstance(value, type) else [OPAQUE, "function"]
        if isinstance(value, Iterator) and value_type.__module__ in ("builtins", "itertools"):
            return ["iterator", self.items(list(islice(value, MOST_ITEMS)))]
        return [OPAQUE, ""] if is_machinery(value) else self._object_once(value)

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
                shown[label] = self._part(read) if self._enclosing_objects == 1 else read()
            except Exception:
                shown[label] = [OPAQUE, "error"]
        # The text of an object that shows an array or a frame has its floats, rounded or as noise around zero.
        if any(view_tag(part) in ("array", "data") for part in shown.values()):
            shown = {label: CUT if label in ("str()", "repr()") else part for label, part in shown.items()}
        class_name = type(value).__name__
        public_name = "" if class_name.startswith("_") else class_name
        return ["object", public_name, shown] if shown else [OPAQUE, public_name]

    def _readers(self, value: Any) -> dict[str, Any]:
        """Return a function for each thing that an object shows: its texts, its content and its public attributes."""
        value_type: Any = type(value)
        readers: dict[str, Any] = {}
        if has_own_text(value):
            readers["str()"] = lambda: text_view(without_addresses(str(value)))
        # The repr of a dataclass or the like is left out. It lists private fields, which may change, and floats to
        # their last digit, which need not match exactly. Its public fields are still viewed below, as attributes.
        is_generated = any(hasattr(value_type, mark) for mark in _GENERATED_CLASS_MARKS)
        if value_type.__repr__ is not object.__repr__ and not is_generated and not isinstance(value, (Mapping, Set)):
            readers["repr()"] = lambda: text_view(without_addresses(repr(value)))
        if hasattr(value_type, "__array__"):
            readers["__array__()"] = lambda: self(value.__array__())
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
            for name in public_attributes(value):
                readers[name] = lambda name=name: self(getattr(value, name))
        return readers

    def _shows_attributes(self, value: Any) -> bool:
        """Whether the view of this object includes its public attributes.

        It does not for a built-in object or a simple value such as a date. Nor does it for a label inside another
        object. A label is an instance of a subclass of tuple, str or int, such as a lexer's `Token.Keyword`. Its
        attributes may lead to all the other labels, and viewing those would use up the bound on size.
        """
        if is_simple(value):
            return False
        # The count includes the value itself, so more than 1 means that it is inside another object.
        is_label = self._enclosing_objects > 1 and isinstance(value, (tuple, str, int))
        return not is_label


def _plain_item(item: Any) -> View:
    """Return the view of an array's item. Most are numbers, which need no viewer."""
    return item if type(item) in (float, int, bool) else Viewer()(item)


def _outline(view: View) -> View:
    """Return an object's view with its numbers and texts alone. Every nested part is cut."""
    if view_tag(view) != "object":
        return view
    tag, class_name, shown = view
    return [tag, class_name, {label: CUT if type(part) is list else part for label, part in shown.items()}]


def _ordered(items: list[Any], key: Callable[[Any], Any]) -> list[Any]:
    """Return the items in an order that no hash function has a say in."""
    if len(items) < 2:
        return items
    key_types = {type(key(item)) for item in items}
    if key_types == {str} or key_types <= {int, float, bool}:
        return sorted(items, key=key)
    return sorted(items, key=lambda item: repr(Viewer(is_for_order=True)(key(item))))


def _has_objects_to_sort(value: Any) -> bool:
    return isinstance(value, (dict, set, frozenset)) and not set(map(type, value)) <= {str, int, float, bool}
