"""Builds live Python objects from specs. `encoder` does the reverse, and `schema` defines the format.

A spec describes a recorded value as JSON. None, a bool, a number or a text describes itself. Any other spec is `[tag,
children, detail]`: what to build, the specs of its parts, and whatever else that takes. A replay builds the function
and the arguments of each recorded call here.
"""

from __future__ import annotations

import array
import ast
import base64
import builtins
import collections
import datetime
import decimal
import fractions
import functools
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

from ....oracle.portable import data_specs
from ....oracle.portable.schema import DATA, Spec
from . import packing

_LONGEST_INTERNED_TEXT = 29


def build(spec: Spec, results: dict[int, Any]) -> Any:
    """Return a fresh object for a spec.

    `results` has what the earlier calls of this replay returned, by their index. A "ref" spec stands for one of those
    results, or for a part of it that a path of attributes and keys leads to.
    """
    if type(spec) is not list:
        return _interned(spec)
    tag, children, detail = spec
    if tag == "ref":
        step_index, path = detail
        value = results[step_index]
        for is_attribute, key in path:
            value = getattr(value, key) if is_attribute else value[key]
        return value
    if tag in DATA:
        return build(data_specs.as_call(spec), results)
    parts = [build(child, results) if type(child) is list else child for child in children]
    return _BUILDERS[tag](parts, detail)


def _interned(value: Any) -> Any:
    """Intern a short name, as Python does with a literal. That makes it much quicker to look up."""
    is_name = type(value) is str and value.isidentifier() and len(value) <= _LONGEST_INTERNED_TEXT
    return sys.intern(value) if is_name else value


def _pair(parts: list[Any], _: None) -> tuple[Any, Any]:
    key, value = parts
    return _interned(key), value


def _datetime(parts: list[Any], microseconds: int) -> datetime.datetime:
    """Build a datetime from its time zone and the microseconds since the start of year one."""
    (zone,) = parts
    return (datetime.datetime.min + datetime.timedelta(microseconds=microseconds)).replace(tzinfo=zone)


def _record(parts: list[Any], field_names: list[str]) -> Any:
    """Build a named tuple, a dataclass or an attrs object from its class and the values of its fields."""
    record_class, *values = parts
    return record_class(**dict(zip(field_names, values)))


def _partial(parts: list[Any], _: None) -> Any:
    function, args, kwargs = parts
    return functools.partial(function, *args, **kwargs)


def _call(parts: list[Any], names: list[str] | None) -> Any:
    function, *arguments = parts
    positional = len(arguments) - len(names or ())
    return function(*arguments[:positional], **dict(zip(names or (), arguments[positional:])))


def _function(parts: list[Any], detail: Any) -> types.FunctionType:
    """Rebuild a lambda or a local function from its code, its defaults, its closure and the globals that it uses."""
    marshalled, global_names = detail
    defaults, cell_values, *global_values = parts
    code = marshal.loads(base64.b64decode(marshalled))
    namespace = {"__builtins__": builtins, **dict(zip(global_names, global_values))}
    return types.FunctionType(code, namespace, code.co_name, defaults, tuple(map(types.CellType, cell_values)))


def _file(parts: list[Any], detail: Any) -> Any:
    """Write a recorded file, and return its path."""
    (content,) = parts
    name, is_path_object = detail
    # The path is relative and named by the content, so that a result which has it is alike in every checkout.
    path = os.path.join(f".input-{zlib.crc32(content):08x}", name)
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with open(path, "wb") as file:
        file.write(content)
    return pathlib.Path(path) if is_path_object else path


def _global(_: list[Any], detail: Any) -> Any:
    """Import a module, and return what it holds under a dotted name. An empty name is the module itself."""
    module, dotted_name = detail
    value = importlib.import_module(module)
    for name in dotted_name.split("."):
        if name:
            value = getattr(value, name)
    return value


def _numpy() -> Any:
    return importlib.import_module("numpy")


# Each builder is given the spec's children, already built, and its detail. Many tags have just one child.
_BUILDERS: dict[str, Callable[[list[Any], Any], Any]] = {
    "list": lambda items, _: items,
    "tuple": lambda items, _: tuple(items),
    "set": lambda items, _: set(items),
    "frozenset": lambda items, _: frozenset(items),
    "deque": lambda items, longest: collections.deque(items, longest),
    "iterator": lambda items, _: (item for item in items),
    "pair": _pair,
    "dict": lambda pairs, _: dict(pairs),
    "OrderedDict": lambda pairs, _: collections.OrderedDict(pairs),
    "Counter": lambda pairs, _: collections.Counter(dict(pairs)),
    "defaultdict": lambda pairs, factory: collections.defaultdict(getattr(builtins, factory, None), pairs),
    "bytes": lambda text, _: text[0].encode("latin-1", "replace"),
    "bytearray": lambda text, _: bytearray(text[0].encode("latin-1", "replace")),
    "StringIO": lambda text, _: io.StringIO(text[0]),
    "BytesIO": lambda data, _: io.BytesIO(data[0]),
    "array": lambda items, typecode: array.array(typecode, items[0]),
    "range": lambda bounds, stride: range(bounds[0], bounds[1], stride),
    "complex": lambda parts, _: complex(*parts),
    "Decimal": lambda text, _: decimal.Decimal(text[0]),
    "Fraction": lambda parts, _: fractions.Fraction(*parts),
    "timedelta": lambda _, microseconds: datetime.timedelta(microseconds=microseconds),
    "date": lambda _, ordinal: datetime.date.fromordinal(ordinal),
    "datetime": _datetime,
    "ndarray": lambda rows, dtype: _numpy().array(rows[0], dtype=data_specs.dtype_of(dtype)),
    "row": lambda fields, _: tuple(fields),
    "syntax": lambda source, options: ast.parse(source[0], **options),
    "call": _call,
    "lambda": lambda _, source: eval(source, {}),
    "npscalar": lambda value, dtype: _numpy().dtype(dtype).type(value[0]),
    "record": _record,
    "attribute": lambda owner, name: getattr(owner[0], name),
    "partial": _partial,
    "Path": lambda _, path: pathlib.Path(path),
    # This is a text that must not vary, such as the name that is given to `getattr`.
    "name": lambda _, name: name,
    "global": _global,
    "function": _function,
    "file": _file,
    # Loading a pickle can run code. These pickles were recorded on the project's original commit, and are loaded only
    # in a process that runs the project's code anyway.
    "pickle": lambda _, data: pickle.loads(base64.b64decode(data)),
    "packed": lambda _, detail: packing.load(detail),
}
