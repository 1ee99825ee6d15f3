"""Derives test inputs from recorded calls, by replacing one argument at a time with an edge value of the same type.

An *edge* is a value at which programs often go wrong, such as 0, "" or an empty list. The oracle checks that a
candidate change answers these inputs as the original code does. They are never timed.

A *case* is a list of steps, and a step is one recorded call. A *spec* is JSON that describes one argument. A bool, a
number or a string describes itself. Any other value is a compound spec, `[tag, children, detail]`, such as
`["list", [1, 2], None]`.
"""

import math
import random
from collections.abc import Iterator

from upnotch.oracle.diff_constants import DiffConstants
from upnotch.oracle.editing import is_free, is_resizable, with_argument, with_child
from upnotch.oracle.mutation import EDGE_CHARACTERS, EDGE_INTS, EDGE_MICROSECONDS, PLAIN_FLOATS, Mutator
from upnotch.oracle.portable import schema, tables
from upnotch.oracle.portable.schema import Spec, Step

_HUGE_INTS = (999_999, 10**6, 10**9 - 1, 2**31, 2**53 + 1, 10**18 + 7, -(2**63) - 5, 10**24)
_EDGE_FLOATS = (*PLAIN_FLOATS, 0.999999, 999.9999, 1e-7, 123456.789012)
_EXTREME_FLOATS = (math.nan, math.inf, -math.inf, 1e15 + 0.5, 1e-30, 1e30)
# Only a float of a smaller size than this may be put inside a collection or a record.
_LARGEST_TAME_FLOAT = 1e6
# At most this many of the numbers in the diff are tried as the length of a text or a collection.
_MOST_LENGTHS = 9
# At most this many edges are tried for each field of a record.
_MOST_FIELD_EDGES = 24
# At most this many edges are tried for an item of a collection.
_MOST_ITEM_EDGES = 40
# One variant of a collection is its first item, this many times over.
_DUPLICATES = 5
# Signs are turned in this many of the calls that come just before the last.
_MOST_MIDDLE_STEPS = 8


def at_edges(steps: list[Step], constants: DiffConstants, rng: random.Random) -> Iterator[list[Step]]:
    """Yield copies of the case `steps`, each with one argument replaced by one of its edges.

    The arguments of the last call are replaced first, and then those of the first call. `constants` has the numbers and
    strings on the lines that the candidate changes, which count as edges too.
    """
    if (relabelled := tables.with_other_index(steps, rng)) is not steps:
        yield relabelled
    yield from _with_signs_turned(steps)
    last_and_first = [len(steps) - 1, 0] if len(steps) > 1 else [0]
    for step_index in last_and_first:
        step = steps[step_index]
        # "sorted" marks a call whose function may count on sorted input. The mutator then keeps sorted lists sorted.
        mutator = Mutator(constants, rng, keeps_order=bool(step.get("sorted")))
        for position, spec in enumerate(schema.arguments(step)):
            for edge in _edges(spec, mutator):
                yield with_argument(steps, step_index, position, edge)


def _with_signs_turned(steps: list[Step]) -> Iterator[list[Step]]:
    """Yield copies of a case in which one number of a call between the first and the last has the other sign."""
    for step_index in reversed(range(1, len(steps) - 1)[-_MOST_MIDDLE_STEPS:]):
        for position, spec in enumerate(schema.arguments(steps[step_index])):
            if type(spec) in (int, float) and spec:
                yield with_argument(steps, step_index, position, -spec)


def without_constants(originals: list[list[Step]], constants: DiffConstants) -> Iterator[list[Step]]:
    """Yield cases in which a text has lost one of the diff's strings: its first occurrence, or all of them.

    A shortcut such as `if "%" not in text: return` goes wrong on a text that is like the recorded ones but for that.
    """
    for steps in originals:
        for step_index, step in enumerate(steps):
            for position, spec in enumerate(schema.arguments(step)):
                for constant in constants.texts:
                    for changed in _without(spec, constant):
                        yield with_argument(steps, step_index, position, changed)


def _without(spec: Spec, constant: str) -> list[Spec]:
    if schema.tag(spec) == "syntax":
        return [with_child(spec, 0, source) for source in _without(schema.children(spec)[0], constant)]
    if type(spec) is not str or constant not in spec:
        return []
    return list(dict.fromkeys([spec.replace(constant, "", 1), spec.replace(constant, "")]))


def _edges(spec: Spec, mutator: Mutator) -> list[Spec]:
    """Return the edges of the type of `spec`. Huge and extreme numbers come last in the list."""
    if type(spec) is bool:
        return [not spec]
    if type(spec) is int:
        return [*EDGE_INTS, -spec, spec + 1, spec - 1, *mutator.constants.ints, *_HUGE_INTS]
    if type(spec) is float:
        return [*_EDGE_FLOATS, -spec, *mutator.constants.floats, *_EXTREME_FLOATS]
    if type(spec) is str:
        return _text_edges(spec, mutator)
    # None stays as it is, and so does a spec that names code, an earlier result or something opaque.
    if not is_free(spec):
        return []
    # The detail of a span of time is its length in microseconds.
    if schema.tag(spec) == "timedelta":
        return [["timedelta", [], sign * span] for span in EDGE_MICROSECONDS for sign in (1, -1)]
    # A collection may gain or lose items. A record, such as a short tuple, has a fixed shape.
    return _collection_edges(spec, mutator) if is_resizable(spec) else _record_edges(spec, mutator)


def _text_edges(text: str, mutator: Mutator) -> list[str]:
    """Return variants of `text`: blank, in another case, padded, of the diff's lengths, and with something inserted."""
    constants = mutator.constants
    edges = ["", " ", text[:1], text.upper(), text.lower(), text.swapcase(), f" {text} ", text + "\n", text * 2]
    # Code that skips white space tends to forget one sort of it, and an insertion seldom hits an end by chance.
    edges += [space + text + space for space in ("\r\n", "\t", "\n")]
    edges += constants.texts
    if text:
        # The text is repeated, and then cut to exactly `length`.
        edges += [(text * (length // len(text) + 1))[:length] for length in constants.lengths[:_MOST_LENGTHS]]
    return edges + [mutator.inserted(text, extra) for extra in (*EDGE_CHARACTERS, *constants.texts)]


def _record_edges(record: Spec, mutator: Mutator) -> list[Spec]:
    """Return copies of a compound spec whose shape is fixed, each with one field replaced by an edge."""
    return [
        with_child(record, place, edge)
        for place, child in enumerate(schema.children(record))
        for edge in _edges(child, mutator)[:_MOST_FIELD_EDGES]
        if _is_tame(edge)
    ]


def _collection_edges(collection: Spec, mutator: Mutator) -> list[Spec]:
    """Return copies of a collection with other lengths, orders and duplicates, and then with one item at an edge."""
    items = schema.children(collection)
    first = items[:1]
    variants: list[list[Spec]] = [[], first, items[:2], first * 2, first * _DUPLICATES, items * 2, items[::-1]]
    # Every item is changed at random, and then every number is negated.
    variants.append([mutator.mutate(item) for item in items])
    variants.append([-item if type(item) in (int, float) else item for item in items])
    variants += [(items * length)[:length] for length in mutator.constants.lengths[:_MOST_LENGTHS]]
    item_edges = _edges(items[0], mutator)[:_MOST_ITEM_EDGES] if items else []
    for edge in filter(_is_tame, item_edges):
        changed = list(items)
        changed[mutator.rng.randrange(len(items))] = edge
        variants.append(changed)
    return [mutator.with_items(collection, variant) for variant in variants]


def _is_tame(spec: Spec) -> bool:
    """Whether a value may stand inside a collection.

    NaN has no order, and one vast term swamps a sum, so with either of them two correct programs may differ.
    """
    return type(spec) is not float or abs(spec) < _LARGEST_TAME_FLOAT
