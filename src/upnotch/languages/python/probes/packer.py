"""Decides which arguments are too large to spell out, and makes their "packed" specs, which `packing` describes."""

from __future__ import annotations

from typing import Any, Callable

from ....oracle.portable.schema import SAMPLE_LENGTH, Spec, detail
from . import packing
from .data_kinds import kind_of

# An array, a frame or a graph is packed if it takes more values than this to spell out. So is a longer collection.
_MOST_OPEN_ITEMS = 50_000
# Python's own values are varied in more ways while they are spelled out, so they may take this many.
_MOST_OPEN_NODES = 200_000
_MOST_OPEN_BYTES = 1_000_000
# A value that does not fit in what is left of the budget is packed only if it takes more than this.
_FEWEST_PACKED_NODES = 5_000
# The calls of one benchmark may pass this many bytes in packed arguments, and this many such arguments.
_MOST_BYTES = 10**9
_MOST_VALUES = 40
_OPEN_TYPES = (list, tuple, set, frozenset, dict, str, bytes, bytearray)


class Packer:
    """Packs the large arguments of benchmarks. The calls of tests are many, and theirs are not worth the disk."""

    def __init__(self) -> None:
        self.restart(is_benchmark=True)

    def restart(self, is_benchmark: bool) -> None:
        self.bytes_left = _MOST_BYTES if is_benchmark else 0
        self._values_left = _MOST_VALUES

    def wants(self, value: Any, budget: int) -> bool:
        """Whether to pack this value, where `budget` more values may be spelled out."""
        if self.bytes_left <= 0 or self._values_left <= 0:
            return False
        if type(value) in _OPEN_TYPES:
            # A short collection is spelled out, and its large items are packed one by one.
            if len(value) <= SAMPLE_LENGTH:
                return False
            is_bytes = type(value) in (bytes, bytearray)
            if type(value) is not str and len(value) > (_MOST_OPEN_BYTES if is_bytes else _MOST_OPEN_ITEMS):
                return True
            most = budget if type(value) is str else min(budget, _MOST_OPEN_NODES)
        elif kind_of(value)[0]:
            most = min(budget, _MOST_OPEN_ITEMS)
        else:
            return False
        return packing.weight(value) > max(most, _FEWEST_PACKED_NODES)

    def pack(self, value: Any, is_ours: Callable[[type], bool], encode: Callable[[Any], Spec]) -> Spec:
        """Write a value to its file, and return its spec. Return None if it cannot be packed."""
        if self.bytes_left <= 0:
            return None
        try:
            spec = whole(value, is_ours)
            self.bytes_left -= detail(spec)["bytes"]
            self._values_left -= 1
            return ["packed", [], {**detail(spec), **_stand_ins(value, encode)}] if packing.lengths(value) else spec
        except Exception:
            return None


def whole(value: Any, is_ours: Callable[[type], bool]) -> Spec:
    """Write a value to its file, and return a spec in which it stands for itself wherever a smaller one would."""
    name, length = packing.save(value, is_ours)
    about = {"file": name, "bytes": length, "class": type(value).__name__, "times": 1, "lengths": []}
    itself = ["packed", [], {**about, "sample": None, "beginning": False}]
    return ["packed", [], {**about, "sample": itself, "beginning": itself}]


def _stand_ins(value: Any, encode: Callable[[Any], Spec]) -> dict[str, Any]:
    sample = packing.cut(value, SAMPLE_LENGTH)
    return {
        "sample": encode(sample),
        "lengths": [length for length in packing.lengths(value) if length > SAMPLE_LENGTH],
        "times": packing.weight(value) / max(packing.weight(sample), 1),
        "beginning": None if packing.has_floats(sample) else encode(packing.beginning(value, _MOST_OPEN_ITEMS)),
    }
