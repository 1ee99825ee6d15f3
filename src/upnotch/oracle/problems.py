"""Derives test inputs for a function whose arguments have structure, such as a graph, or a matrix with its vector.

An edge value or a random change in one place mostly breaks such an input. So the valid inputs come first from
sub-problems of the recorded ones, which `Domain` cuts, and the edges and random changes then start from those.
"""

import random
from collections.abc import Callable, Iterator

from upnotch.oracle.cases import Derived
from upnotch.oracle.diff_constants import DiffConstants
from upnotch.oracle.editing import SMALL
from upnotch.oracle.portable import schema
from upnotch.oracle.portable.domain import Domain
from upnotch.oracle.portable.schema import Step

# An axis is cut to these sizes. Programs go wrong at the smallest, and at odd ones.
_SIZES = (SMALL, 5, 8, 3, 7, 2, 1, 0, 4, 9)
# A large input is first cut to this size, so that the smaller sub-problems cost little.
_WORKING_SIZE = 33
_SCATTERED_SIZES = (0, 1, 2, 3, 4, 6, 9)
_MOST_ORIGINALS = 4
_MOST_LENGTHS = 6
_TRIES = 3
# A sub-problem with one of the diff's lengths is left out if it holds more values than this.
_MOST_NODES = 20_000


def sub_problems(
    domain: Domain, originals: list[list[Step]], constants: DiffConstants, rng: random.Random
) -> Iterator[list[Step]]:
    """Yield inputs that are valid by construction: sub-problems of many sizes, each also relabelled or scaled."""
    for number, original in enumerate(originals[:_MOST_ORIGINALS]):
        working = _cut(domain, original, _WORKING_SIZE, rng) or original
        cuts = [_cut(domain, working, size, rng) for size in _SIZES] if schema.size(working) <= _MOST_NODES else []
        # Twice the size has each item twice, wherever items may repeat.
        cuts.append(domain.cut(working, lambda size, _larger: 2 * size, rng))
        if number == 0:
            cuts += [_cut(domain, original, length, rng) for length in constants.lengths[:_MOST_LENGTHS]]
        for steps in (*cuts, working):
            if steps and schema.size(steps) <= _MOST_NODES:
                yield steps
                yield (domain.is_numerical and domain.scaled(steps, rng)) or domain.relabelled(steps, rng)


def scattered_graphs(domain: Domain, valid: list[list[Step]], rng: random.Random) -> Iterator[Derived]:
    """Yield parts of the largest valid graph, which may fall apart. Those that lack its structure are doubtful."""
    for count in _SCATTERED_SIZES if domain.has_references and valid else ():
        steps = domain.scattered(max(valid, key=schema.size), count, rng)
        yield Derived(steps, is_doubtful=not domain.admits(steps))


def _cut(domain: Domain, steps: list[Step], size: int, rng: random.Random) -> list[Step] | None:
    """Return a valid sub-problem whose longest axis has this size, if one is found."""
    return next(filter(None, (domain.cut(steps, _sizes_up_to(size, rng), rng) for _ in range(_TRIES))), None)


def _sizes_up_to(longest: int, rng: random.Random) -> Callable[[int, int], int]:
    """Return what gives an axis its new size. Axes that differed still do, or a transposition would go unseen."""
    step = rng.choice((1, 1, 2)) if longest > _TRIES else 0

    def new_size(size: int, longer_axes: int) -> int:
        is_long = size > SMALL or longest > _WORKING_SIZE
        return max(longest - step * longer_axes, min(longest, 1)) if is_long or longest < size else size

    return new_size
