"""Turns live arguments into specs."""

from __future__ import annotations

import array
import base64
import collections
import dataclasses
import datetime
import decimal
import enum
import fractions
import functools
import io
import marshal
import os
import pathlib
import pickle
import sys
import types
from typing import Any, Callable

from ....oracle.portable.schema import Spec

LONGEST = 50_000
_MOST_BYTES = 1_000_000
_CHECKOUT = os.getcwd()
_MICROSECOND = datetime.timedelta(microseconds=1)
_SEQUENCES = (list, tuple, set, frozenset, collections.deque)
_MAPPINGS = (dict, collections.OrderedDict, collections.Counter, collections.defaultdict)


class UncopyableError(Exception):
    pass


class Drawn(list):  # type: ignore[type-arg]
    """The items of a generator that was passed as an argument."""


def _blob(data: bytes) -> str:
    if len(data) > _MOST_BYTES:
        raise UncopyableError("an argument is too large to copy")
    return base64.b64encode(data).decode()


class Encoder:
    def __init__(self, known: Callable[[Any], Spec], is_ours: Callable[[type], bool], budget: int) -> None:
        """`known` gives the spec of an object that the scope made or names, else None."""
        self._known, self._is_ours, self.budget = known, is_ours, budget
        self._open: set[int] = set()

    def __call__(self, value: Any) -> Spec:
        kind = type(value)
        self.budget -= 1 + (len(value) // 6 if kind is str else 0)
        if self.budget < 0 or (kind is int and value.bit_length() > 10_000):
            raise UncopyableError("an argument is too large to copy")
        if value is None or kind in (bool, int, float):
            return value
        if kind is str:
            # A replay runs in another checkout, and cannot see this one.
            return self._file(value) or value.replace(_CHECKOUT, ".")
        if id(value) in self._open or len(self._open) > 100:
            raise UncopyableError("an argument is cyclic or very deep")
        self._open.add(id(value))
        try:
            return self._plain(value) or self._known(value) or self._rebuilt(value) or self._pickled(value)
        finally:
            self._open.discard(id(value))

    def _all(self, values: Any) -> list[Spec]:
        return [self(value) for value in values]

    def _file(self, path: Any) -> Spec:
        """A file that the test made is gone by the time of a replay, so it travels with the case."""
        text = str(path)
        if not (text.startswith(os.environ["TMPDIR"]) and os.path.isfile(text) and os.path.getsize(text) < _MOST_BYTES):
            return None
        return ["file", [self(pathlib.Path(text).read_bytes())], [os.path.basename(text), type(path) is not str]]

    def _plain(self, value: Any) -> Spec:
        kind, numpy = type(value), sys.modules.get("numpy")
        if kind in _SEQUENCES or kind is Drawn:
            tag = "iterator" if kind is Drawn else kind.__name__
            return [tag, self._all(list(value)[:LONGEST]), getattr(value, "maxlen", None)]
        if kind in _MAPPINGS:
            factory = getattr(getattr(value, "default_factory", None), "__name__", "")
            return [kind.__name__, [["pair", self._all(pair), None] for pair in list(value.items())[:LONGEST]], factory]
        if kind in (bytes, bytearray):
            self.budget -= len(value) // 6
            return [kind.__name__, [value[:_MOST_BYTES].decode("latin-1")], None]
        if kind in (io.StringIO, io.BytesIO):
            return [kind.__name__, [self(value.getvalue()[value.tell() :])], None]
        if kind is array.array:
            return ["array", [self(value.tolist())], value.typecode]
        if kind is range:
            return ["range", [value.start, value.stop], value.step]
        if kind is complex:
            return ["complex", [value.real, value.imag], None]
        if kind is decimal.Decimal:
            return ["Decimal", [str(value)], None]
        if kind is fractions.Fraction:
            return ["Fraction", [value.numerator, value.denominator], None]
        if kind is datetime.timedelta:
            return ["timedelta", [], value // _MICROSECOND]
        # By name, which also takes in the stand-ins of libraries that freeze the clock.
        if kind.__name__ in ("datetime", "FakeDatetime"):
            since = datetime.timedelta(value.toordinal() - 1, value.hour * 3600 + value.minute * 60 + value.second)
            return ["datetime", [self(value.tzinfo)], since // _MICROSECOND + value.microsecond]
        if kind.__name__ in ("date", "FakeDate"):
            return ["date", [], value.toordinal()]
        if isinstance(value, pathlib.Path):
            return self._file(value) or ["Path", [], str(value).replace(_CHECKOUT, ".")]
        if numpy and kind is numpy.ndarray and value.dtype.kind in "biufc" and value.ndim:
            rows = value[: max(1, 4 * LONGEST * len(value) // max(value.size, 1))]
            return ["ndarray", [self(rows.tolist())], value.dtype.str]
        if numpy and isinstance(value, numpy.generic) and value.dtype.kind in "biuf":
            return ["npscalar", [value.item()], value.dtype.str]
        return self._record(value, frozen_only=True)

    def _record(self, value: Any, frozen_only: bool) -> Spec:
        """An object whose public fields are all there is to it."""
        kind = type(value)
        if isinstance(value, tuple) and hasattr(kind, "_fields"):
            names = list(kind._fields)
        elif dataclasses.is_dataclass(kind):
            fields: Any = dataclasses.fields(value)
            names = [field.name for field in fields if field.init]
            frozen = kind.__dataclass_params__.frozen  # type: ignore[attr-defined]
            if len(names) < len(fields) or hasattr(kind, "__post_init__") or (frozen_only and not frozen):
                return None
        elif hasattr(kind, "__attrs_attrs__") and not frozen_only and not hasattr(kind, "__attrs_post_init__"):
            fields = kind.__attrs_attrs__
            names = [field.name for field in fields]
            if not all(f.init and not f.converter and getattr(f, "alias", None) in (None, f.name) for f in fields):
                return None
        else:
            return None
        if any(name.startswith("_") for name in names):
            return None
        return ["record", self._all([kind, *(getattr(value, name) for name in names)]), names]

    def _rebuilt(self, value: Any) -> Spec:
        kind = type(value)
        if kind is types.ModuleType:
            return ["global", [], [value.__name__, ""]]
        if isinstance(value, enum.Enum) and value.name in kind.__members__:
            return ["attribute", [self(kind)], value.name]
        if kind is types.MethodType:
            return ["attribute", [self(value.__self__)], value.__name__]
        if kind is functools.partial:
            return ["partial", self._all([value.func, value.args, value.keywords]), None]
        if kind is types.FunctionType and (value.__name__ == "<lambda>" or "<locals>" in value.__qualname__):
            code = value.__code__
            inner = [code, *(const for const in code.co_consts if isinstance(const, types.CodeType))]
            used = sorted({name for part in inner for name in part.co_names if name in value.__globals__})
            cells = [cell.cell_contents for cell in value.__closure__ or ()]
            parts = self._all([value.__defaults__, cells, *(value.__globals__[name] for name in used)])
            return ["function", parts, [_blob(marshal.dumps(code)), used]]
        if isinstance(value, type) and "<locals>" not in value.__qualname__ and value.__module__ != "builtins":
            return ["global", [], [value.__module__, value.__qualname__]]
        return self._record(value, frozen_only=False)

    def _pickled(self, value: Any) -> Spec:
        is_ours = self._is_ours

        class Pickler(pickle.Pickler):
            def persistent_id(self, part: Any) -> None:
                # A pickle holds private fields, which a candidate is free to rename.
                if is_ours(type(part)):
                    raise UncopyableError

        data = io.BytesIO()
        try:
            Pickler(data).dump(value)
        except Exception:
            raise UncopyableError(f"an argument of type {type(value).__name__} cannot be copied") from None
        if os.fsencode(_CHECKOUT) in data.getvalue():
            raise UncopyableError(f"an argument of type {type(value).__name__} holds the checkout's path")
        self.budget -= data.tell() // 100
        return ["pickle", [], _blob(data.getvalue())]
