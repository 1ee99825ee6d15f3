"""Finds the numbers and strings on the lines that a diff touches, where a change has its special cases.

A candidate change that says `if n > 1000` may be wrong only near 1000. So the oracle, which compares its answers with
the original code's, puts these constants into the inputs that it tries.
"""

import contextlib
import re
from typing import Self

from msgspec import Struct

from upnotch.oracle.editing import SMALL

# This matches a short quoted string, such as 'utf-8' or "\n".
_STRING = re.compile(r"""(["'])([^"'\n]{1,30})\1""")
# This matches an escape in such a string. Surrogates are left out, since they cannot be stored as UTF-8.
_ESCAPE = re.compile(r"\\(?:[\\nrtfv]|x[\da-fA-F]{2}|u(?![dD][89a-fA-F])[\da-fA-F]{4})", re.ASCII)
# This matches a power or a shift of small numbers, such as 2**16 or 1 << 10.
_POWER = re.compile(r"\b(\d{1,2}) *(\*\*|<<) *(\d{1,2})\b")
# This matches a number that is no part of a name, such as 0xff, 4_711, 2.5, 1e-9 or the end of `0..64`.
_NUMBER = re.compile(r"(?<!\w)(?<![^.]\.)(?:0x[\da-fA-F_]{1,20}|\d[\d_]{0,30}(?:\.\d+)?(?:e-?\d{1,2})?)")
# At most this many strings are taken, and as many numbers.
_MOST_CONSTANTS = 30
# A threshold is tried itself, and just on either side.
_INT_OFFSETS = (0, 1, -1)
# As a float it is tried in the same way, and with the other sign too.
_FLOAT_FACTORS = (1, 1.000001, 0.999999, -1)
# An integer serves as a length if it is above `SMALL`, the length of a small collection, and at most this.
_LONGEST_LENGTH = 20_000


class DiffConstants(Struct, frozen=True):
    """The values that are worth trying as inputs, because of a diff."""

    texts: list[str]
    ints: list[int]
    floats: list[float]
    # These are the integers that are worth trying as the length of a text or a collection.
    lengths: list[int]

    @classmethod
    def of(cls, diff: str) -> Self:
        """Take the constants from the lines that a diff adds or removes. "+n > 100" gives the ints 100, 101, 99."""
        changed = "\n".join(line[1:] for line in diff.splitlines() if _is_changed_line(line))
        numbers = _numbers(changed)[:_MOST_CONSTANTS]
        ints = [int(number) + offset for number in numbers for offset in _INT_OFFSETS]
        return cls(
            texts=_strings(changed)[:_MOST_CONSTANTS],
            ints=ints,
            floats=[float(number) * factor for number in numbers for factor in _FLOAT_FACTORS],
            lengths=[number for number in ints if SMALL < number <= _LONGEST_LENGTH],
        )


def _is_changed_line(line: str) -> bool:
    return line.startswith(("+", "-")) and not line.startswith(("+++", "---"))


def _strings(source: str) -> list[str]:
    """Return the distinct short strings in source text, in their order."""
    texts = (_ESCAPE.sub(_unescaped, text) for _quote, text in _STRING.findall(source))
    return list(dict.fromkeys(texts))


def _unescaped(escape: re.Match[str]) -> str:
    return escape.group().encode().decode("unicode_escape")


def _numbers(source: str) -> list[float]:
    """Return the distinct numbers in source text, the powers first."""
    numbers: list[float] = []
    for base, operator, exponent in _POWER.findall(source):
        numbers.append(int(base) ** int(exponent) if operator == "**" else int(base) << int(exponent))
    for literal in _NUMBER.findall(source):
        is_float = "x" not in literal and ("." in literal or "e" in literal)
        with contextlib.suppress(ValueError):
            numbers.append(float(literal) if is_float else int(literal, 0))
    return list(dict.fromkeys(numbers))
