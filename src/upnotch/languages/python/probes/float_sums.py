"""Reduces many numbers to the weighted sums of their blocks, which can be compared within a tolerance.

Rounding errors mostly cancel in such a sum, and one wrong value does not. `outcomes` describes the "sums" view.
"""

from __future__ import annotations

import functools
import math
import random
import sys
import zlib
from itertools import cycle
from operator import mul
from typing import Any, NamedTuple

from ....oracle.portable.outcomes import NARROW_FLOATS, SENTINEL, View

_SMALLEST_BLOCK = 64
_MOST_BLOCKS = 128
# Narrow floats have a wide tolerance, so their blocks have to be shorter for one wrong value to stand out.
_MOST_NARROW_BLOCKS = 2048
# This is a prime, so that the weights do not come round in step with the rows of a matrix.
_WEIGHT_COUNT = 4099


def checksum(text: str, start: int = 0) -> int:
    return zlib.crc32(text.encode("utf-8", "backslashreplace"), start)


@functools.cache
def _weights() -> list[float]:
    """Return a weight for each place. They differ in size and sign, so that errors and swaps do not cancel."""
    rng = random.Random(0)
    return [rng.choice((-1, 1)) * rng.uniform(0.5, 1) for _ in range(_WEIGHT_COUNT)]


def _block_size(count: int, dtype: str) -> int:
    return max(_SMALLEST_BLOCK, math.ceil(count / (_MOST_NARROW_BLOCKS if dtype in NARROW_FLOATS else _MOST_BLOCKS)))


def of_numbers(numbers: list[Any]) -> View:
    """Return the digest of ints and floats. Ints have sums too, since the other side may have 1.0 for 1."""
    types = set(map(type, numbers))
    dtype = next((cls.__name__ for cls in types if cls.__name__ in NARROW_FLOATS), "float64")
    if not types <= {int, float}:
        numbers = [number if type(number) in (int, float) else number.item() for number in numbers]
        types = set(map(type, numbers))
    exact = checksum(",".join(map(hex, numbers))) if types == {int} else None
    size = _block_size(len(numbers), dtype)
    try:
        blocks = [_block(numbers[start : start + size]) for start in range(0, len(numbers), size)]
    except OverflowError:
        return ["digest", exact, {}]
    return _summed(dtype, exact, size, blocks)


class _Block(NamedTuple):
    weighted_sum: float
    norm: float
    # This is the largest size among the values, but for sentinels.
    largest: float
    # This is a checksum of where NaN and infinity stand, which cannot be summed.
    blanks: int


def _block(numbers: list[Any]) -> _Block:
    blanks = 0
    norm, largest = math.hypot(*numbers), max(map(abs, numbers))
    if not norm < SENTINEL:
        blanks = checksum(" ".join(f"{place}{each}" for place, each in enumerate(numbers) if not math.isfinite(each)))
        finite = [number if math.isfinite(number) else 0.0 for number in numbers]
        largest = max((abs(number) for number in finite if abs(number) < SENTINEL), default=0.0)
        # A vast value would swamp the others, so its logarithm is summed.
        numbers = [each if abs(each) < SENTINEL else math.copysign(math.log(abs(each)), each) for each in finite]
        norm = math.hypot(*numbers)
    return _Block(sum(map(mul, numbers, cycle(_weights()))), norm, largest, blanks)


def of_float_array(flat: Any) -> View:
    """Return the like of `of_numbers`, a block at a time, so that little memory is needed."""
    numpy = sys.modules["numpy"]
    size = _block_size(flat.size, flat.dtype.name)
    weights = numpy.resize(numpy.array(_weights()[:size]), size)
    blocks = []
    for start in range(0, flat.size, size):
        numbers = flat[start : start + size].astype("float64")
        blanks = 0
        largest = abs(numbers).max()
        if not largest < SENTINEL:
            places = numpy.flatnonzero(~numpy.isfinite(numbers))
            blanks = zlib.crc32(numpy.nan_to_num(numbers[places]), zlib.crc32(places))
            numbers[places] = 0
            is_vast = abs(numbers) >= SENTINEL
            largest = abs(numbers[~is_vast]).max(initial=0)
            numbers[is_vast] = numpy.copysign(numpy.log(abs(numbers[is_vast])), numbers[is_vast])
        # `dot` is avoided, as it would wake the threads of a BLAS library.
        total, squares = (numbers * weights[: numbers.size]).sum(), (numbers * numbers).sum()
        blocks.append(_Block(float(total), math.sqrt(squares), float(largest), blanks))
    return _summed(flat.dtype.name, None, size, blocks)


def _summed(dtype: str, exact: int | None, size: int, blocks: list[_Block]) -> View:
    content = {
        "dtype": dtype,
        "exact": exact,
        "size": size,
        "blanks": checksum(repr([block.blanks for block in blocks])),
        "largest": max((block.largest for block in blocks), default=0.0),
        "sums": [block.weighted_sum for block in blocks],
        "norms": [float(f"{block.norm:.2g}") for block in blocks],
    }
    return ["sums", content]
