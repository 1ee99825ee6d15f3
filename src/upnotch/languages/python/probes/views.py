"""What a value shows in public, as bounded plain data that can be compared across processes."""

from __future__ import annotations

import collections
import enum
import os
import re
import sys
import zlib
from collections.abc import Iterator, Mapping, Sequence, Set
from itertools import islice
from typing import Any

CUT = ["cut"]
OPAQUE = "opaque"
_ITEMS, _DEPTH, _NODES, _CHARACTERS = 300, 8, 20_000, 2_000
_PLAIN = {int, str, bool, type(None), bytes}
_CHECKOUT, _TMP = os.getcwd(), os.environ.get("TMPDIR", "/tmp")
# These have no work left to do when they are read, so the time to view one is not the candidate's.
_EAGER = (
    tuple,
    bytes,
    frozenset,
    collections.Counter,
    collections.defaultdict,
    collections.OrderedDict,
    collections.deque,
)
_methods: dict[type, set[str]] = {}
_ADDRESS = re.compile(r"\b0x[0-9a-fA-F]{6,}\b|\b\d{14,15}\b")


def _checksum(text: str) -> int:
    return zlib.crc32(text.encode("utf-8", "backslashreplace"))


def _text(text: str) -> Any:
    if "/" in text:  # each side has folders of its own
        text = text.replace(_TMP, "$TMPDIR").replace(_CHECKOUT, ".")
    return text if len(text) <= _CHARACTERS else f"{text[:200]}… ({len(text)} characters, checksum {_checksum(text)})"


def _is_plain(items: Any) -> bool:
    kinds = set(map(type, items))
    return kinds <= _PLAIN or (kinds <= {tuple, list} and all(set(map(type, item)) <= _PLAIN for item in items))


class Viewer:
    def __init__(self, nodes: int = _NODES) -> None:
        self._left = nodes
        self._open: set[int] = set()
        # What can be changed in place, by id. Held, so that no id is used again.
        self.containers: dict[int, Any] = {}
        self.is_plain = True
        # How many objects are being viewed, one inside the other.
        self._objects = 0
        # By id: an object that was viewed, at which depth, and how it is shown from then on.
        self._outlines: dict[int, tuple[Any, int, Any]] = {}

    @property
    def is_small(self) -> bool:
        """Whether what was viewed is cheap to view again, and sure to look the same."""
        return self.is_plain and self._left > _NODES - 300

    def __call__(self, value: Any) -> Any:
        kind = type(value)
        self._left -= 1
        if value is None or kind is bool or kind is float:
            return value
        if kind is int:
            return value if value.bit_length() < 1000 else ["huge", _checksum(hex(value))]
        if kind is str:
            return _text(value)
        if id(value) in self._open or len(self._open) > _DEPTH or self._left < 0:
            return CUT
        self._open.add(id(value))
        if kind in (list, dict, set, bytearray) or kind.__name__ == "ndarray":
            self.containers[id(value)] = value
        elif kind not in _EAGER:
            self.is_plain = False
        try:
            return self._compound(value)
        finally:
            self._open.discard(id(value))

    def items(self, items: Sequence[Any]) -> list[Any]:
        """Of a long sequence: its length, a sample, and a checksum of all where no tolerance applies."""
        if len(items) <= _ITEMS:
            return [self(item) for item in items]
        whole: Any = _checksum(repr(list(items))) if _is_plain(items) else None
        if set(map(type, items)) == {float}:
            whole = sum(map(abs, items))
        sample = [*items[:100], *items[100 : -20 : len(items) // 100], *items[-20:]]
        return [*map(self, sample), ["length", len(items), whole]]

    def _compound(self, value: Any) -> Any:
        kind, numpy = type(value), sys.modules.get("numpy")
        standard = kind.__module__ in ("builtins", "collections")
        if numpy and isinstance(value, numpy.generic):
            return self(value.item())
        if numpy and kind is numpy.ndarray:
            flat = value.ravel()
            return [
                "array",
                str(value.dtype),
                list(value.shape),
                self.items(flat[:: 1 + flat.size // 100_000].tolist()),
            ]
        if kind in (bytes, bytearray):
            return [kind.__name__, _text(value.decode("latin-1"))]
        if kind is complex:
            return ["complex", value.real, value.imag]
        if standard and isinstance(value, Mapping) and kind is not collections.OrderedDict:
            return ["dict", self.items(_ordered(list(value.items()), lambda pair: pair[0]))]
        if kind in (set, frozenset):
            return ["set", self.items(_ordered(list(value), lambda item: item))]
        if kind in (list, tuple, collections.deque):
            return [kind.__name__, self.items(list(value))]
        if isinstance(value, enum.Enum):
            return ["enum", kind.__name__, str(value.name)]
        if callable(value) and hasattr(value, "__name__"):
            return ["class", value.__name__] if isinstance(value, type) else [OPAQUE, "function"]
        if isinstance(value, Iterator) and kind.__module__ in ("builtins", "itertools"):
            return ["iterator", self.items(list(islice(value, _ITEMS)))]
        # Through links to parents, a tree would be viewed once for each of its nodes.
        _, depth, outline = self._outlines.get(id(value), (None, _DEPTH + 2, None))
        if depth <= len(self._open):
            return outline
        self._objects += 1
        try:
            view = self._object(value)
        finally:
            self._objects -= 1
        self._outlines[id(value)] = value, len(self._open), _outline(view)
        return view

    def _object(self, value: Any) -> Any:
        kind: Any = type(value)
        shown: dict[str, Any] = {}
        foreign = kind.__module__.partition(".")[0] in ("datetime", "decimal", "fractions", "pathlib", "uuid", "re")
        # A generated repr lists private fields, and floats to their last digit. The attributes below say as much.
        generated = any(hasattr(kind, name) for name in ("__dataclass_fields__", "__attrs_attrs__", "_fields"))
        readers: dict[str, Any] = {}
        if kind.__str__ is not object.__str__:
            readers["str()"] = lambda: _text(_ADDRESS.sub("0x", str(value)))
        if kind.__repr__ is not object.__repr__ and not generated and not isinstance(value, (Mapping, Set)):
            readers["repr()"] = lambda: _text(_ADDRESS.sub("0x", repr(value)))
        if hasattr(kind, "getvalue"):
            readers["getvalue()"] = lambda: self(value.getvalue())
        elif isinstance(value, Mapping):
            ordered = isinstance(value, collections.OrderedDict)
            readers["items()"] = lambda: self(list(value.items()) if ordered else dict(value.items()))
        elif hasattr(kind, "__len__") and not isinstance(value, (Iterator, str)):
            readers["len()"] = lambda: len(value)
            if hasattr(kind, "__iter__"):
                gather = set if isinstance(value, Set) else list
                readers["iter()"] = lambda: self(gather(islice(value, 100_000)))
        # Inside another object, a kind of tuple or text is a label, whose attributes may lead to all other labels.
        is_label = self._objects > 1 and isinstance(value, (tuple, str, int))
        for name in [] if foreign or is_label or kind.__module__ == "builtins" else _public(value):
            readers[name] = lambda name=name: self(getattr(value, name))
        for name, read in readers.items():
            try:
                shown[name] = read()
            except Exception:
                shown[name] = [OPAQUE, "error"]
        name = "" if kind.__name__.startswith("_") else kind.__name__
        return ["object", name, shown] if shown else [OPAQUE, name]


def _outline(view: Any) -> Any:
    """An object's numbers and texts alone."""
    if view[0] != "object":
        return view
    return ["object", view[1], {name: CUT if type(part) is list else part for name, part in view[2].items()}]


def _public(value: Any) -> list[str]:
    kind = type(value)
    if kind not in _methods:
        _methods[kind] = {name for name in dir(kind) if name[:1] == "_" or callable(getattr(kind, name, None))}
    return sorted(name for name in set(dir(value)) - _methods[kind] if name[:1] != "_")[:60]


def _ordered(items: list[Any], key: Any) -> list[Any]:
    """In an order that no hash function has a say in."""
    kinds = {type(key(item)) for item in items}
    if kinds == {str} or kinds <= {int, float, bool}:
        return sorted(items, key=key)
    return sorted(items, key=lambda item: repr(Viewer()(key(item))))
