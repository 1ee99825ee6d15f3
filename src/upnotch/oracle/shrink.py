"""Proposes smaller versions of a case that shows a wrong answer, so that the message about it is easy to read.

A *case* is a list of steps, and a step is one call into the project. A *spec* is JSON that describes one argument: a
plain value, or a list if the value has parts. The caller plays the proposals, and keeps one that is still wrong.
"""

import itertools
import json
import math
import random
from collections.abc import Iterator

from upnotch.oracle.editing import SMALL, is_free, is_resizable, only_steps, with_argument, with_child
from upnotch.oracle.portable import schema
from upnotch.oracle.portable.domain import Domain
from upnotch.oracle.portable.schema import Spec, Step

# A sequence is tried without all of it, and without each half, quarter and eighth.
_STRETCH_DIVISORS = (1, 2, 4, 8)
# A sequence of up to this length is also tried without each single item.
_LONGEST_FOR_SINGLE_ITEMS = 24
# The parts of a compound spec are simplified once it has no more than this many.
_MOST_PARTS_SIMPLIFIED = 4
_ROUNDED_DECIMALS = 2
_SUB_PROBLEM_SIZES = (1, 2, 3, 3, 4, 6, 12, 40)
_MOST_PROPOSALS = 400


def written_length(steps: list[Step]) -> int:
    """Return the length of a case's calls as JSON. Shrinking makes this smaller."""
    return len(json.dumps([schema.call_of(step) for step in steps]))


def smaller_within(domain: Domain, steps: list[Step], last: int) -> Iterator[list[Step]]:
    """Yield the smaller versions of a case that are valid. A numerical problem only gives way to its sub-problems."""
    if domain.is_structured and not schema.packed_specs(steps):
        rng = random.Random(0)
        for most in _SUB_PROBLEM_SIZES:
            if cut := domain.cut(steps, lambda size, _larger, most=most: min(size, most), rng):  # type: ignore[misc]
                yield cut
    if not domain.is_numerical:
        yield from filter(domain.admits, itertools.islice(smaller(steps, last), _MOST_PROPOSALS))


def smaller(steps: list[Step], last: int) -> Iterator[list[Step]]:
    """Yield versions of a case whose step `last` shows a difference: with fewer steps, then with simpler arguments."""
    relevant = range(last + 1)
    if len(relevant) < len(steps):
        yield only_steps(steps, set(relevant))
    # Only steps before the last may go.
    for stretch in _stretches(last):
        yield only_steps(steps, set(relevant) - set(stretch))
    # Arguments are simplified only in the last few steps up to `last`.
    for step_index, step in list(zip(relevant, steps, strict=False))[-SMALL:]:
        for position, spec in enumerate(schema.arguments(step)):
            for simpler in _simpler(spec):
                yield with_argument(steps, step_index, position, simpler)


def _stretches(length: int) -> list[range]:
    """Return the stretches that a sequence of this length may lose, the longest first."""
    sizes = {length // divisor for divisor in _STRETCH_DIVISORS} - {0}
    if length <= _LONGEST_FOR_SINGLE_ITEMS:
        sizes.add(1)
    return [
        range(start, min(start + size, length))
        for size in sorted(sizes, reverse=True)
        for start in range(0, length, size)
    ]


def _simpler(spec: Spec) -> Iterator[Spec]:
    """Yield specs of the same type that are rounder or shorter."""
    if type(spec) in (int, float) and abs(spec) < math.inf:
        whole = int(spec)
        options = (0, 1, -1, whole, whole // 10, whole // 2, round(spec, _ROUNDED_DECIMALS))
        yield from (type(spec)(option) for option in options if option != spec)
    elif type(spec) is str:
        yield from (spec[: stretch.start] + spec[stretch.stop :] for stretch in _stretches(len(spec)))
    elif type(spec) is list and is_free(spec):
        # This is data with parts, which may change. Only a collection may also lose parts, and a record may not.
        children = schema.children(spec)
        if is_resizable(spec):
            for stretch in _stretches(len(children)):
                yield schema.with_children(spec, children[: stretch.start] + children[stretch.stop :])
        if len(children) <= _MOST_PARTS_SIMPLIFIED:
            for place, child in enumerate(children):
                yield from (with_child(spec, place, simpler) for simpler in _simpler(child))
