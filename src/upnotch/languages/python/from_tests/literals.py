"""Writes texts, numbers and ranges as Python source, with marks where a long line may be broken.

`init --from-tests` writes the arguments of recorded calls with these functions.
"""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import AnyStr

# This marks where a line may be broken, and becomes a space if it is not. No literal holds it unescaped.
BREAK = "\0"
_MOST_LITERAL_CHARACTERS = 96
# However many escapes a text needs, it is not cut into parts shorter than this.
_LEAST_PART_CHARACTERS = 8
# It matches a literal such as `'abc'` or `b'abc'` that could as well have double quotes.
_SINGLE_QUOTED = re.compile(r"""^(b?)'([^"]*)'$""")
_LEAST_RANGE_ITEMS = 3


def comma_separated(items: Iterable[str]) -> str:
    return f",{BREAK}".join(items)


def scalar(value: float | bool | None) -> str:
    """Return the source of a number, a bool or None."""
    if type(value) is float and not math.isfinite(value):
        return f'float("{value}")'
    return repr(value)


def text(value: AnyStr) -> str:
    """Return a literal. A long one is cut into adjacent literals, after the text's own lines where it can be."""
    # `value[:0]` is an empty str or an empty bytes, whichever `value` is.
    pieces = [value[:0]]
    for part in _short_parts(value):
        joined = pieces[-1] + part
        if not pieces[-1] or len(repr(joined)) <= _MOST_LITERAL_CHARACTERS:
            pieces[-1] = joined
        else:
            pieces.append(part)
    return BREAK.join(_SINGLE_QUOTED.sub(r'\1"\2"', repr(piece)) for piece in pieces)


def _short_parts(value: AnyStr) -> Iterator[AnyStr]:
    """Yield the lines of a text. A line whose literal would be too long comes in several parts."""
    for line in value.splitlines(keepends=True):
        literal_length = len(repr(line))
        if literal_length <= _MOST_LITERAL_CHARACTERS:
            yield line
            continue
        # Escapes make a literal longer than its text, so the parts are shorter in proportion.
        part_length = max(_LEAST_PART_CHARACTERS, _MOST_LITERAL_CHARACTERS * len(line) // literal_length)
        for start in range(0, len(line), part_length):
            yield line[start : start + part_length]


def range_call(numbers: range) -> str:
    """Return the shortest call of `range` that makes these numbers."""
    if numbers.start == 0 and numbers.step == 1:
        return f"range({numbers.stop})"
    return repr(numbers)


def as_range_call(items: Sequence[object]) -> str | None:
    """Return a call of `range` that yields these items, if they are several integers at equal distances."""
    numbers = [item for item in items if type(item) is int]
    if len(numbers) < len(items) or len(numbers) < _LEAST_RANGE_ITEMS:
        return None
    stride = numbers[1] - numbers[0]
    if stride == 0:
        return None
    run = range(numbers[0], numbers[0] + stride * len(numbers), stride)
    return range_call(run) if list(run) == numbers else None
