"""Keeps an argument that is too large to spell out in a file of its own, and brings it back for a replay.

Its "packed" spec names the file, so a case stays small however large its data. The spec's detail has:

    "file", "bytes", "class"   The file's name and length, and the name of the value's class.
    "sample"                   The spec of the value with each long axis cut short. Small inputs are derived from it.
    "lengths"                  The lengths of those axes.
    "times"                    About how many times the sample fits in the whole.
    "beginning"                The spec of a far longer start, from which unseen inputs are derived for timing. It is
                               None for a value with floats. That is timed whole, with its floats scaled.
    "seed"                     If it is there, it picks the factor for the floats.
"""

from __future__ import annotations

import hashlib
import itertools
import math
import mmap
import os
import pickle
import random
from collections.abc import Mapping
from typing import IO, Any, Callable

from ....oracle.portable.schema import CHARACTERS_PER_NODE, PACKED_FOLDER, SAMPLE_LENGTH
from .data_kinds import kind_of

# While recording, a probe may write only to its temporary folder. upnotch then moves the files beside the checkouts.
_RECORDING_FOLDER = os.path.join(os.environ.get("TMPDIR", "/tmp"), PACKED_FOLDER)
_REPLAY_FOLDER = os.path.join(os.path.dirname(os.getcwd()), PACKED_FOLDER)
_CHECKOUT = os.fsencode(os.getcwd())
_CONTAINERS = (list, tuple, set, frozenset, dict)
_TEXTS = (str, bytes, bytearray)
_TABLES = ("pandas table", "polars table", "arrow table")
_DENSE = ("array", "masked array", "tensor")
_SCALED_IN_PLACE = ("array", "masked array", "sparse", "pandas table")
_MOST_DEPTH = 8
# An entry of a sparse matrix, and a node or an edge of a graph, takes about this many values to spell out.
_NODES_PER_ENTRY = 3
_NODES_PER_EDGE = 6
_MOST_FIELDS = 100
_FACTORS = (0.75, 1.25)


class UnpackableError(Exception):
    """A value cannot be pickled in a way that every side can load."""


def dump(value: Any, file: IO[bytes], is_ours: Callable[[type], bool]) -> None:
    """Pickle a value that holds no object of the scope.

    The pickle of such an object would hold private fields, and would no longer fit once a change has renamed them.
    """

    class ForeignOnlyPickler(pickle.Pickler):
        def reducer_override(self, part: Any) -> Any:
            if is_ours(type(part)):
                raise UnpackableError
            return NotImplemented

    ForeignOnlyPickler(file, pickle.HIGHEST_PROTOCOL).dump(value)


def save(value: Any, is_ours: Callable[[type], bool]) -> tuple[str, int]:
    """Write a value to a file that is named by its content, and return the name and the length."""
    os.makedirs(_RECORDING_FOLDER, exist_ok=True)
    draft = os.path.join(_RECORDING_FOLDER, "draft")
    with open(draft, "w+b") as file:
        dump(value, file, is_ours)
        file.flush()
        with mmap.mmap(file.fileno(), 0) as content:
            if content.find(_CHECKOUT) >= 0:
                raise UnpackableError
            name, length = hashlib.sha256(content).hexdigest(), len(content)
    os.replace(draft, os.path.join(_RECORDING_FOLDER, name))
    return name, length


def load(packing: dict[str, Any]) -> Any:
    """Return a fresh copy of the value that a "packed" spec with this detail stands for."""
    kept = os.path.join(_REPLAY_FOLDER, packing["file"])
    # An input from `oracle.inputs` is played once before its file is moved.
    with open(kept if os.path.exists(kept) else os.path.join(_RECORDING_FOLDER, packing["file"]), "rb") as file:
        value = pickle.load(file)
    return _scaled(value, random.Random(packing["seed"]).uniform(*_FACTORS)) if "seed" in packing else value


def weight(value: Any, depth: int = 0) -> int:
    """Estimate how many values it takes to spell this one out. A collection is judged by its first item."""
    value_type = type(value)
    if value_type in _TEXTS:
        return 1 + len(value) // CHARACTERS_PER_NODE
    if value_type in _CONTAINERS and value and depth < _MOST_DEPTH:
        first = next(iter(value.items() if value_type is dict else value))
        if len(value) > SAMPLE_LENGTH or depth > 1:
            return 1 + len(value) * weight(first, depth + 1)
        return 1 + sum(weight(item, depth + 1) for item in (value.items() if value_type is dict else value))
    kind, _base = kind_of(value)
    if kind == "sparse":
        return int(value.nnz) * _NODES_PER_ENTRY
    if kind == "graph":
        return (len(value) + int(value.number_of_edges())) * _NODES_PER_EDGE
    return math.prod(lengths(value)) if kind else 1


def lengths(value: Any) -> list[int]:
    """Return the lengths of a value's axes. The rows of a list of lists count as a second axis."""
    kind, _base = kind_of(value)
    if kind in (*_DENSE, *_TABLES, "sparse") and hasattr(value, "shape"):
        return list(map(int, value.shape))
    if type(value) in (list, tuple) and value and type(value[0]) in (list, tuple):
        return [len(value), len(value[0])]
    return [len(value)] if kind in (*_TABLES, "graph") or type(value) in (*_CONTAINERS, *_TEXTS) else []


def cut(value: Any, length: int, depth: int = 0) -> Any:
    """Return the start of a value, with no axis longer than `length`. A square matrix stays square."""
    kind, _base = kind_of(value)
    if kind in _DENSE:
        return value[(slice(length),) * len(value.shape)] if len(value.shape) else value
    if kind == "sparse":
        return value.tocsr()[:length, :length].asformat(value.format)
    if kind == "graph":
        return value.subgraph(itertools.islice(value, length)).copy()
    if kind in _TABLES:
        return getattr(value, "iloc", value)[:length]
    if type(value) in _TEXTS and not depth:
        # A text is cut after as many lines, or else after as many short words' worth of characters.
        start = value[: length * CHARACTERS_PER_NODE**2]
        return start[:0].join(start.splitlines(True)[: min(length, len(start.splitlines()) - 1)]) or start[:length]
    if type(value) not in _CONTAINERS or depth >= _MOST_DEPTH:
        return value
    if isinstance(value, Mapping):
        # A mapping inside a collection is most often a record, which needs all its fields.
        pairs = itertools.islice(value.items(), max(length, _MOST_FIELDS) if depth else length)
        return {key: cut(item, length, depth + 1) for key, item in pairs}
    return type(value)(cut(item, length, depth + 1) for item in itertools.islice(value, length))


def beginning(value: Any, most_nodes: int) -> Any:
    """Return the longest start of a value, by halves, that takes no more than this many values to spell out."""
    length = min(max(lengths(value), default=0), most_nodes)
    if type(value) in _TEXTS:
        start = value[: most_nodes * CHARACTERS_PER_NODE]
        return start[:0].join(start.splitlines(True)[:-1]) or start
    while weight(start := cut(value, length)) > most_nodes and length > SAMPLE_LENGTH:
        length //= 2
    return start


def has_floats(sample: Any) -> bool:
    """Whether this small value has floats to scale, and no texts or objects, which would then be the same each time."""
    kind, _base = kind_of(sample)
    if type(sample) is list:
        return all(map(has_floats, sample)) or set(map(type, sample)) == {int, float}
    if kind == "tensor":
        return bool(sample.is_floating_point())
    if kind == "pandas table" and hasattr(sample, "columns"):
        letters = {dtype.kind for dtype in sample.dtypes}
        return "f" in letters and "O" not in letters
    return type(sample) is float or (kind in _SCALED_IN_PLACE and sample.dtype.kind in "fc")


def _scaled(value: Any, factor: float) -> Any:
    """Multiply the floats of an array, a matrix, a frame or nested lists by one factor, mostly in place.

    That keeps order, sign, symmetry, definiteness and zeros.
    """
    kind, _base = kind_of(value)
    if type(value) is float:
        return value * factor
    if type(value) is list:
        return [item * factor if type(item) is float else _scaled(item, factor) for item in value]
    if kind == "pandas table" and hasattr(value, "columns"):
        for place, dtype in enumerate(value.dtypes):
            if dtype.kind == "f":
                value.isetitem(place, value.iloc[:, place] * factor)
    elif kind == "tensor" and value.is_floating_point():
        value.data.mul_(factor)
    elif kind in _SCALED_IN_PLACE and value.dtype.kind in "fc":
        if kind == "array" and not value.flags.writeable:
            return value * factor
        value *= factor
    return value
