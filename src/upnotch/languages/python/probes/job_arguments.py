"""Takes the arguments of a job's call from its frame, pickles them, and makes them smaller.

This serves `init --from-script`. A call's arguments are a dict by parameter. The key of one that is given by name ends
in "=", and those that `*args` has taken are numbered.
"""

from __future__ import annotations

import copy
import functools
import inspect
import io
import itertools
import pickle
from collections.abc import Iterator
from typing import Any, Callable

Arguments = dict[str, Any]

MAIN_MODULES = ("__main__", "__mp_main__")
_PROTOCOL = 4
_MOST_BYTES = 32 * 2**20
_CUT_FACTOR = 4
# A collection up to this length is structure, such as a record or a pair, and no bulk of data.
_STRUCTURE_LENGTH = 16
# A text or a number up to this size is a name or a setting.
_NAME_LENGTH = 300
_SETTING = 20
_MOST_DEPTH = 4


class _TooLargeError(Exception):
    pass


class _LimitedBuffer(io.BytesIO):
    def write(self, data: Any) -> int:
        if self.tell() + memoryview(data).nbytes > _MOST_BYTES:
            raise _TooLargeError
        return super().write(data)


class Construction:
    """Stands for an object of the project's. Its pickle calls the class, and so names none of its private fields."""

    def __init__(self, cls: type, arguments: Arguments) -> None:
        self.cls = cls
        self.arguments = arguments

    def __reduce__(self) -> Any:
        args, kwargs = split(self.arguments)
        return functools.partial(self.cls, *args, **kwargs), ()


def of_frame(frame: Any) -> Arguments:
    """Return the arguments of a call that is just beginning."""
    names, rest, named_rest, values = inspect.getargvalues(frame)
    positional = frame.f_code.co_argcount
    arguments = {name: values[name] for name in names[:positional]}
    arguments.update({f"{rest}_{number}": value for number, value in enumerate(values[rest] if rest else (), 1)})
    arguments.update({f"{name}=": values[name] for name in names[positional:]})
    arguments.update({f"{name}=": value for name, value in (values[named_rest] if named_rest else {}).items()})
    return arguments


def split(arguments: Arguments) -> tuple[list[Any], dict[str, Any]]:
    """Return the positional and the named arguments."""
    args = [value for key, value in arguments.items() if not key.endswith("=")]
    return args, {key[:-1]: value for key, value in arguments.items() if key.endswith("=")}


def dumps(value: Any) -> bytes:
    return pickle.dumps(value, _PROTOCOL)


def state(value: Any) -> bytes:
    """Return bytes that are the same for values which hold the same, whichever of their parts are shared."""
    buffer = io.BytesIO()
    pickler = pickle.Pickler(buffer, _PROTOCOL)
    pickler.fast = True
    try:
        pickler.dump(pickle.loads(dumps(value)))
    except (ValueError, RecursionError):
        # Only a pickle that notes what is shared can hold a cycle.
        return dumps(pickle.loads(dumps(value)))
    return buffer.getvalue()


def pickled(arguments: Arguments) -> tuple[bytes, bool]:
    """Return the pickle of the arguments, and whether they had to be cut for their size."""
    is_cut = False
    while True:
        buffer = _LimitedBuffer()
        try:
            pickle.dump(arguments, buffer, _PROTOCOL)
        except _TooLargeError:
            smaller = shortened(arguments, _CUT_FACTOR)
            if smaller is None:
                raise
            arguments, is_cut = smaller, True
        else:
            return buffer.getvalue(), is_cut


def shortened(arguments: Arguments, factor: float) -> Arguments | None:
    """Return the arguments with the longest data cut to its beginning, or None if nothing is long.

    Everything is cut to the same length, so that lengths which matched still do, and a square stays square.
    """
    longest = max(_lengths(arguments), default=0)
    if longest <= _STRUCTURE_LENGTH:
        return None
    length = max(_STRUCTURE_LENGTH, int(longest / factor))
    return {key: _cut(value, length, _MOST_DEPTH) for key, value in arguments.items()}


def with_smaller_count(arguments: Arguments, factor: float) -> Arguments | None:
    """Return the arguments with the largest whole number made smaller, as in `primes(10**7)`, or None."""
    largest = max((value for value in arguments.values() if type(value) is int), default=0)
    if largest <= _SETTING:
        return None
    # A small number that makes a call slow is an exponent or a depth, rather than a length.
    smaller = int(largest / factor) if largest > _NAME_LENGTH else min(largest - 2, int(largest / factor**0.15))
    return {key: smaller if type(value) is int and value == largest else value for key, value in arguments.items()}


def _lengths(arguments: Arguments) -> Iterator[int]:
    """Yield the length of each collection that `_cut` would cut."""
    values = list(arguments.values())
    for _ in range(_MOST_DEPTH):
        yield from map(_length, values)
        parts: list[Any] = []
        for value in values:
            if _length(value) <= _STRUCTURE_LENGTH:
                _with_parts(value, parts.append)
        values = parts


def _length(value: Any) -> int:
    if type(value) in (str, bytes):
        return len(_pieces(value)) if len(value) > _NAME_LENGTH else 0
    is_table = hasattr(type(value), "shape") and hasattr(type(value), "__getitem__")
    if is_table:
        return int(value.shape[0]) if value.shape else 0
    return len(value) if type(value) in (list, tuple, dict, set, frozenset) else 0


def _pieces(text: Any) -> Any:
    """Return the lines of a text that has many, and otherwise the text."""
    lines = text.splitlines(keepends=True)
    return lines if len(lines) > _STRUCTURE_LENGTH else text


def _with_parts(value: Any, function: Callable[[Any], Any]) -> Any:
    """Return a copy of a container or a construction, with the function applied to what it holds."""
    if type(value) in (list, tuple):
        return type(value)(map(function, value))
    if type(value) is dict:
        return {key: function(part) for key, part in value.items()}
    if type(value) is Construction:
        return Construction(value.cls, _with_parts(value.arguments, function))
    return value


def _cut(value: Any, length: int, depth: int) -> Any:
    whole = _length(value)
    if whole <= length:
        is_entered = depth and whole <= _STRUCTURE_LENGTH
        return _with_parts(value, lambda part: _cut(part, length, depth - 1)) if is_entered else value
    if type(value) in (str, bytes):
        pieces = _pieces(value)[:length]
        return value[:0].join(pieces) if type(pieces) is list else pieces
    if type(value) in (list, tuple):
        is_square = all(type(row) in (list, tuple) and len(row) == whole for row in value[:length])
        return type(value)(row[:length] if is_square else row for row in value[:length])
    if type(value) in (dict, set, frozenset):
        return type(value)(itertools.islice(value.items() if type(value) is dict else value, length))
    table = getattr(value, "iloc", value)
    is_square = tuple(value.shape) == (whole, whole)
    # The copy lets go of the rest, which the pickle of a view may include.
    return copy.deepcopy(table[:length, :length] if is_square else table[:length])
