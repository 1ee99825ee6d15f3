"""Finds the records in a command's output, and lists their values by path.

A *record* is a JSON object, a Python dict or what Node prints for an object. It may take one line or many, and stand
between log lines. No JSON parser reads all three, or tells where in the text a value stood.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

_STRING = r""""(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+'"""
_KEY = re.compile(rf"\s*({_STRING}|[\w$.-]++)\s*:")
_START = re.compile(rf"(?:\[\s*)?\{{{_KEY.pattern}")
_OPENING = re.compile(r"\s*([{\[(])")
_CLOSING = re.compile(r"\s*[}\])]")
_COMMA = re.compile(r"\s*,")
# A text, a call such as `np.float64(0.5)`, an object such as `<Model>`, or a plain word or number.
_SCALAR = re.compile(rf"\s*({_STRING}|[\w.]++\((?:[^()]|\([^()]*+\))*+\)|<[^<>\n]*+>|[^\s,{{}}\[\]()]++)")
_DEEPEST = 60


class Leaf(NamedTuple):
    """One value of a record."""

    # The keys and indexes that lead to it.
    path: tuple[str | int, ...]
    # The value as it was printed, without quotes.
    text: str
    # Where it starts in the output.
    start: int


class Record(NamedTuple):
    """A record's place in the output, and its values in their order."""

    start: int
    end: int
    leaves: list[Leaf]
    # The length of each list, by its path.
    lengths: dict[tuple[str | int, ...], int]


class _NoRecordError(Exception):
    """The text only began like a record."""


def find(output: str) -> Iterator[Record]:
    """Yield the outermost records of the output."""
    position = 0
    while start := _START.search(output, position):
        record = Record(start.start(), start.start(), [], {})
        try:
            position = _read_value(output, record.start, (), record)
        except _NoRecordError:
            position = record.start + 1
        else:
            yield record._replace(end=position)


def _read_value(output: str, position: int, path: tuple[str | int, ...], record: Record) -> int:
    """Add the leaves of the value at this position to the record, and return where the value ends."""
    opening = _OPENING.match(output, position)
    if not opening:
        scalar = _expect(_SCALAR, output, position)
        record.leaves.append(Leaf(path, scalar[1].strip("\"'"), scalar.start(1)))
        return scalar.end()
    if len(path) > _DEEPEST:
        raise _NoRecordError
    position, length = opening.end(), 0
    while not (closing := _CLOSING.match(output, position)):
        step: str | int = length
        if opening[1] == "{":
            key = _expect(_KEY, output, position)
            step, position = key[1].strip("\"'"), key.end()
        position = _read_value(output, position, (*path, step), record)
        length += 1
        if not _CLOSING.match(output, position):
            position = _expect(_COMMA, output, position).end()
    record.lengths[path] = length
    return closing.end()


def _expect(token: re.Pattern[str], output: str, position: int) -> re.Match[str]:
    if found := token.match(output, position):
        return found
    raise _NoRecordError
