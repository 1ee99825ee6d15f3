"""Makes a failing input smaller."""

import math
from collections.abc import Iterator

from upnotch.oracle.editing import SMALL, is_free, only_steps, replace, resizes, with_child
from upnotch.oracle.portable import schema
from upnotch.oracle.portable.schema import Spec, Step


def smaller(steps: list[Step], last: int) -> Iterator[list[Step]]:
    """Ways to shrink a case whose step `last` shows a difference."""
    every = set(range(last + 1))
    if last + 1 < len(steps):
        yield only_steps(steps, every)
    for part in _parts(last):
        yield only_steps(steps, every - set(part))
    for index, step in list(enumerate(steps))[: last + 1][-SMALL:]:
        for position, spec in enumerate(schema.arguments(step)):
            for simpler in _simpler(spec):
                yield replace(steps, index, position, simpler)


def _parts(length: int) -> list[range]:
    sizes = {length, length // 2, length // 4, length // 8, int(length <= 24)} - {0}
    return [
        range(start, min(start + size, length))
        for size in sorted(sizes, reverse=True)
        for start in range(0, length, size)
    ]


def _simpler(spec: Spec) -> Iterator[Spec]:
    if type(spec) in (int, float) and abs(spec) < math.inf:
        yield from (
            type(spec)(n) for n in (0, 1, -1, int(spec), int(spec) // 10, int(spec) // 2, round(spec, 2)) if n != spec
        )
    elif type(spec) is str:
        yield from (spec[: part.start] + spec[part.stop :] for part in _parts(len(spec)))
    elif type(spec) is list and is_free(spec):
        tag, children, detail = spec
        for part in _parts(len(children)) if resizes(spec) else ():
            yield [tag, children[: part.start] + children[part.stop :], detail]
        for place, child in enumerate(children if len(children) <= 4 else ()):
            yield from (with_child(spec, place, simpler) for simpler in _simpler(child))
