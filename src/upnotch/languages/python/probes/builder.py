"""Builds live Python objects from specs."""

from __future__ import annotations

import array
import base64
import builtins
import collections
import datetime
import decimal
import fractions
import importlib
import io
import marshal
import os
import pathlib
import pickle
import sys
import types
import zlib
from typing import Any, Callable

from ....oracle.portable.schema import Spec


def _function(children: list[Any], detail: Any) -> Any:
    code = marshal.loads(base64.b64decode(detail[0]))
    defaults, cells, *used = children
    space = {"__builtins__": builtins, **dict(zip(detail[1], used))}
    return types.FunctionType(code, space, code.co_name, defaults, tuple(map(types.CellType, cells)))


def _file(children: list[Any], detail: Any) -> Any:
    name, as_path = detail
    # Relative and named by its content, so that a result which repeats the path is the same on both sides.
    path = os.path.join(f".input-{zlib.crc32(children[0]):08x}", name)
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with open(path, "wb") as file:
        file.write(children[0])
    return pathlib.Path(path) if as_path else path


def _global(_: list[Any], detail: Any) -> Any:
    found = importlib.import_module(detail[0])
    for name in filter(None, detail[1].split(".")):
        found = getattr(found, name)
    return found


def _numpy() -> Any:
    return importlib.import_module("numpy")


_BUILDERS: dict[str, Callable[[list[Any], Any], Any]] = {
    "list": lambda items, _: items,
    "tuple": lambda items, _: tuple(items),
    "pair": lambda items, _: (build(items[0], {}) if type(items[0]) is str else items[0], items[1]),
    "set": lambda items, _: set(items),
    "frozenset": lambda items, _: frozenset(items),
    "deque": lambda items, longest: collections.deque(items, longest),
    "iterator": lambda items, _: (item for item in items),
    "dict": lambda pairs, _: dict(pairs),
    "OrderedDict": lambda pairs, _: collections.OrderedDict(pairs),
    "Counter": lambda pairs, _: collections.Counter(dict(pairs)),
    "defaultdict": lambda pairs, factory: collections.defaultdict(getattr(builtins, factory, None), pairs),
    "bytes": lambda text, _: text[0].encode("latin-1", "replace"),
    "bytearray": lambda text, _: bytearray(text[0].encode("latin-1", "replace")),
    "StringIO": lambda text, _: io.StringIO(text[0]),
    "BytesIO": lambda data, _: io.BytesIO(data[0]),
    "array": lambda items, code: array.array(code, items[0]),
    "range": lambda bounds, stride: range(bounds[0], bounds[1], stride),
    "complex": lambda parts, _: complex(*parts),
    "Decimal": lambda text, _: decimal.Decimal(text[0]),
    "Fraction": lambda parts, _: fractions.Fraction(*parts),
    "timedelta": lambda _, micros: datetime.timedelta(microseconds=micros),
    "date": lambda _, ordinal: datetime.date.fromordinal(ordinal),
    "datetime": lambda zone, micros: (datetime.datetime.min + datetime.timedelta(microseconds=micros)).replace(
        tzinfo=zone[0]
    ),
    "ndarray": lambda rows, dtype: _numpy().array(rows[0], dtype=dtype),
    "npscalar": lambda value, dtype: _numpy().dtype(dtype).type(value[0]),
    "record": lambda parts, names: parts[0](**dict(zip(names, parts[1:]))),
    "attribute": lambda owner, name: getattr(owner[0], name),
    "partial": lambda parts, _: importlib.import_module("functools").partial(parts[0], *parts[1], **parts[2]),
    "Path": lambda _, path: pathlib.Path(path),
    "name": lambda _, name: name,
    "global": _global,
    "function": _function,
    "file": _file,
    # Only ever written by the baseline commit's recording, and only ever read inside a probe.
    "pickle": lambda _, data: pickle.loads(base64.b64decode(data)),
}


def build(spec: Spec, results: dict[int, Any]) -> Any:
    if type(spec) is not list:
        # As literals are, which makes them much quicker to look up.
        return sys.intern(spec) if type(spec) is str and spec.isidentifier() and len(spec) < 30 else spec
    tag, children, detail = spec
    if tag != "ref":
        return _BUILDERS[tag]([build(child, results) if type(child) is list else child for child in children], detail)
    found = results[detail[0]]
    for is_attribute, key in detail[1]:
        found = getattr(found, key) if is_attribute else found[key]
    return found
