"""Turns live arguments into specs. `builder` does the reverse, and `schema` defines the format.

This is how calls into the scope, the code that experiments may edit, are recorded for a later replay. A spec describes
a value as JSON. None, a bool, a number or a text describes itself. Any other spec is `[tag, children, detail]`: what to
build, the specs of its parts, and whatever else that takes.
"""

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
import types
from collections.abc import Iterable
from typing import Any, Callable

from ....oracle.portable import schema
from ....oracle.portable.schema import CHARACTERS_PER_NODE, Spec
from . import data_encoding, packing, syntax_trees
from .data_kinds import kind_of
from .packer import Packer

# A longer collection that is not packed is cut to this length, so that it can be varied.
MOST_ITEMS = 50_000
_MOST_SAMPLE_NODES = 8 * MOST_ITEMS
_MOST_BYTES = 1_000_000
_MOST_INT_BITS = 10_000
_MOST_DEPTH = 100
_PICKLED_BYTES_PER_NODE = 100
_TOO_LARGE = "an argument is too large to copy"
_CHECKOUT = os.getcwd()
_MICROSECOND = datetime.timedelta(microseconds=1)
_SCALARS = (int, float, bool, type(None))
_SEQUENCES = (list, tuple, set, frozenset, collections.deque)
_MAPPINGS = (dict, collections.OrderedDict, collections.Counter, collections.defaultdict)


class UncopyableError(Exception):
    """A call cannot be recorded. The message says why, in words for the user."""


class Drawn(list):  # type: ignore[type-arg]
    """The items of a generator that was passed as an argument."""


class Encoder:
    """Call it with a value to get the value's spec. It raises `UncopyableError` where there can be none.

    Each private method that returns a spec returns None for a value that is not of its sort.
    """

    def __init__(
        self,
        known: Callable[[Any], Spec],
        is_ours: Callable[[type], bool],
        budget: int,
        packer: Packer | None = None,
        may_cut: bool = True,
    ) -> None:
        """`known` returns the spec of an object that the scope has made or names, and None for any other object.

        `is_ours` says whether the scope defines a class. `packer` takes values that are too large to spell out.
        Without `may_cut`, long collections stay whole, as those must whose lengths belong together.
        """
        self._may_cut = may_cut
        self._known = known
        self._is_ours = is_ours
        self._packer = packer
        # This many more values may be encoded. A long text counts as several.
        self.budget = budget
        # These are the ids of the objects that are being encoded, one inside the other.
        self._enclosing: set[int] = set()

    def __call__(self, value: Any) -> Spec:
        value_type = type(value)
        packer = self._packer
        if packer and value_type not in _SCALARS and packer.wants(value, self.budget) and (spec := self._packed(value)):
            return spec
        self.budget -= 1
        if value_type is str:
            self.budget -= len(value) // CHARACTERS_PER_NODE
        if self.budget < 0 or (value_type is int and value.bit_length() > _MOST_INT_BITS):
            raise UncopyableError(_TOO_LARGE)
        if value is None or value_type in (bool, int, float):
            return value
        if value_type is str:
            # A replay runs in another checkout, and cannot see this one.
            return self._temporary_file(value) or value.replace(_CHECKOUT, ".")
        if id(value) in self._enclosing or len(self._enclosing) > _MOST_DEPTH:
            raise UncopyableError("an argument is cyclic or very deep")
        self._enclosing.add(id(value))
        try:
            # `_known` describes an object as the result of an earlier call, which upnotch cannot vary to derive new
            # inputs. So plain data, such as a frozen record, is copied by value even if the scope has made it.
            return (
                self._container(value)
                or self._number_or_time(value)
                or self._path(value)
                or self._record(value, frozen_only=True)
                or (self._known(value) if self._is_ours(value_type) else None)
                or self._data(value)
                or self._known(value)
                or self._code(value)
                or self._syntax_tree(value)
                or self._record(value, frozen_only=False)
                or self._pickled(value)
            )
        finally:
            self._enclosing.discard(id(value))

    def _all(self, values: Iterable[Any]) -> list[Spec]:
        return [self(value) for value in values]

    def _packed(self, value: Any) -> Spec:
        """Return the spec of a value that is kept in a file. Its samples have a budget of their own."""
        samples = Encoder(self._known, self._is_ours, _MOST_SAMPLE_NODES)
        return self._packer.pack(value, self._is_ours, samples) if self._packer else None

    def _container(self, value: Any) -> Spec:
        """Return the spec of one of the standard library's collections or buffers."""
        value_type = type(value)
        tag = "iterator" if value_type is Drawn else value_type.__name__
        most_items, most_bytes = (MOST_ITEMS, _MOST_BYTES) if self._may_cut else (None, None)
        if value_type in _SEQUENCES or value_type is Drawn:
            return [tag, self._all(list(value)[:most_items]), getattr(value, "maxlen", None)]
        if value_type in _MAPPINGS:
            factory = getattr(getattr(value, "default_factory", None), "__name__", "")
            return [tag, [["pair", self._all(pair), None] for pair in list(value.items())[:most_items]], factory]
        if value_type in (bytes, bytearray):
            self.budget -= len(value) // CHARACTERS_PER_NODE
            return [tag, [value[:most_bytes].decode("latin-1")], None]
        if value_type in (io.StringIO, io.BytesIO):
            return [tag, [self(value.getvalue()[value.tell() :])], None]
        if value_type is array.array:
            return [tag, [self(value.tolist())], value.typecode]
        if value_type is range:
            return [tag, [value.start, value.stop], value.step]
        return None

    def _number_or_time(self, value: Any) -> Spec:
        value_type = type(value)
        if value_type is complex:
            return ["complex", [value.real, value.imag], None]
        if value_type is decimal.Decimal:
            return ["Decimal", [str(value)], None]
        if value_type is fractions.Fraction:
            return ["Fraction", [value.numerator, value.denominator], None]
        if value_type is datetime.timedelta:
            return ["timedelta", [], value // _MICROSECOND]
        # Going by the name also takes in the stand-ins of libraries that freeze the clock.
        if value_type.__name__ in ("datetime", "FakeDatetime"):
            # The ordinal of the first day of year one is 1.
            days = value.toordinal() - 1
            since_year_one = datetime.timedelta(days, hours=value.hour, minutes=value.minute, seconds=value.second)
            moment = ["datetime", [self(value.tzinfo)], since_year_one // _MICROSECOND + value.microsecond]
            # `fold` marks the second time that a clock shows this, in the hour after it is put back.
            return schema.call(["attribute", [moment], "replace"], fold=1) if value.fold else moment
        if value_type.__name__ in ("date", "FakeDate"):
            return ["date", [], value.toordinal()]
        return None

    def _path(self, value: Any) -> Spec:
        if not isinstance(value, pathlib.Path):
            return None
        return self._temporary_file(value) or ["Path", [], str(value).replace(_CHECKOUT, ".")]

    def _temporary_file(self, path: Any) -> Spec:
        """Return the spec of a file that the test made, with its bytes, since it is gone by the time of a replay."""
        text = str(path)
        if not (text.startswith(os.environ["TMPDIR"]) and os.path.isfile(text)):
            return None
        if os.path.getsize(text) > max(_MOST_BYTES, self._packer.bytes_left if self._packer else 0):
            raise UncopyableError(_TOO_LARGE)
        is_path_object = type(path) is not str
        return ["file", [self(pathlib.Path(text).read_bytes())], [os.path.basename(text), is_path_object]]

    def _data(self, value: Any) -> Spec:
        """Return the spec of a data library's value, such as an array or a frame."""
        if not kind_of(value)[0]:
            return None
        if packing.weight(value) > self.budget:
            raise UncopyableError(_TOO_LARGE)
        # The lists in such a spec have to stay lists.
        parts = Encoder(self._known, self._is_ours, self.budget, may_cut=False)
        try:
            spec = data_encoding.encode(value, parts)
        except Exception:
            return None
        self.budget = parts.budget
        return spec

    def _record(self, value: Any, frozen_only: bool) -> Spec:
        """Return the spec of an object whose public fields are all there is to it.

        That is a named tuple, a dataclass or an attrs object. With `frozen_only`, it has to be a named tuple or a
        frozen dataclass.
        """
        names = _constructor_fields(value, frozen_only)
        if names is None or any(name.startswith("_") for name in names):
            return None
        return ["record", self._all([type(value), *(getattr(value, name) for name in names)]), names]

    def _code(self, value: Any) -> Spec:
        """Return the spec of a module, a class, a member of an enum, or a function that pickle cannot name."""
        value_type = type(value)
        if value_type is types.ModuleType:
            return schema.named_global(value.__name__, "")
        if isinstance(value, enum.Enum) and value.name in value_type.__members__:
            return ["attribute", [self(value_type)], value.name]
        if value_type is types.MethodType:
            return ["attribute", [self(value.__self__)], value.__name__]
        if value_type is functools.partial:
            return ["partial", self._all([value.func, value.args, value.keywords]), None]
        if value_type is types.FunctionType and (value.__name__ == "<lambda>" or "<locals>" in value.__qualname__):
            return self._local_function(value)
        if isinstance(value, type) and "<locals>" not in value.__qualname__ and value.__module__ != "builtins":
            return schema.named_global(value.__module__, value.__qualname__)
        return None

    def _syntax_tree(self, value: Any) -> Spec:
        spec = syntax_trees.spec_of(value)
        return spec and schema.with_children(spec, self._all(schema.children(spec)))

    def _local_function(self, function: Any) -> Spec:
        """Return the spec of a function by its code, with its defaults, its closure and the globals that it uses."""
        code = function.__code__
        with_nested = [code, *(constant for constant in code.co_consts if isinstance(constant, types.CodeType))]
        global_names = sorted({name for part in with_nested for name in part.co_names if name in function.__globals__})
        cell_values = [cell.cell_contents for cell in function.__closure__ or ()]
        parts = self._all([function.__defaults__, cell_values, *(function.__globals__[name] for name in global_names)])
        return ["function", parts, [_base64(marshal.dumps(code)), global_names]]

    def _pickled(self, value: Any) -> Spec:
        """Return the spec of any other object, as the last resort."""
        data = io.BytesIO()
        try:
            packing.dump(value, data, self._is_ours)
        except Exception:
            raise UncopyableError(f"an argument of type {type(value).__name__} cannot be copied") from None
        if os.fsencode(_CHECKOUT) in data.getvalue():
            raise UncopyableError(f"an argument of type {type(value).__name__} holds the checkout's path")
        if data.tell() > _MOST_BYTES and (packed := self._packed(value)):
            return packed
        self.budget -= data.tell() // _PICKLED_BYTES_PER_NODE
        return ["pickle", [], _base64(data.getvalue())]


def _constructor_fields(value: Any, frozen_only: bool) -> list[str] | None:
    """Return the fields of a named tuple, a dataclass or an attrs class, if its constructor only stores them."""
    value_type: Any = type(value)
    if isinstance(value, tuple) and hasattr(value_type, "_fields"):
        return list(value_type._fields)
    if dataclasses.is_dataclass(type(value)):
        fields = dataclasses.fields(value)
        only_stores = all(field.init for field in fields) and not hasattr(value_type, "__post_init__")
        is_wanted = value_type.__dataclass_params__.frozen or not frozen_only
        return [field.name for field in fields] if only_stores and is_wanted else None
    if hasattr(value_type, "__attrs_attrs__") and not frozen_only and not hasattr(value_type, "__attrs_post_init__"):
        attributes = value_type.__attrs_attrs__
        return [attribute.name for attribute in attributes] if all(map(_is_stored_as_given, attributes)) else None
    return None


def _is_stored_as_given(attribute: Any) -> bool:
    """Whether the constructor of an attrs class takes this attribute under its own name, and does not convert it."""
    has_own_name = getattr(attribute, "alias", None) in (None, attribute.name)
    return bool(attribute.init) and not attribute.converter and has_own_name


def _base64(data: bytes) -> str:
    if len(data) > _MOST_BYTES:
        raise UncopyableError(_TOO_LARGE)
    return base64.b64encode(data).decode()
