"""Derives unseen inputs for timing. Each has the case's sizes, ranges, order and repeats, and other values.

A *case* is a benchmark's recorded calls, as a list of steps, and a *spec* is JSON that describes one argument. The
oracle times a gain again on these inputs, where a cache or a special case cannot help.

A value that stands in several places changes alike in all, so a key is still in its table and matrices still fit. Where
values depend on each other in other ways, a `Domain` checks the new input, or makes one that is valid by construction.

A spec is a plain value, or a compound `[tag, children, detail]`. A `CaseShape` has what was found in the case: the
`lengths` of its long collections, its `pools` of numbers, and the `fields`, which are the keys of records. A *record*
is a small mapping whose keys are names. `FIXED` has the tags of code and opaque values, which never change.
"""

from __future__ import annotations

import math
import random
from collections.abc import Collection, Iterator
from typing import Any

from . import schema
from .domain import Domain
from .schema import FIXED, MAPPINGS, SEQUENCES, TIMES, Spec, Step
from .shape import MANY, CaseShape, Resizer, is_record, is_sorted, slightly_smaller
from .text_variation import TextVariation

# These are the ways to vary a case, from the boldest to the most careful. Each names what may change:
#   "words"       The words in texts, but for keywords.
#   "every word"  Keywords too.
#   "numbers"     Numbers, times, and the digits in texts.
#   "shift"       The numbers in texts, by adding one amount to all.
#   "labels"      Which number stands where. The set of numbers stays.
#   "sizes"       The lengths of collections and texts.
#   "dates"       The dates and the times of day in texts, which stay valid.
WAYS = (
    ("words", "numbers", "sizes"),
    ("words", "numbers", "sizes", "shift"),
    ("words", "numbers"),
    ("words", "numbers", "shift"),
    ("numbers", "sizes"),
    ("numbers",),
    ("labels",),
    ("sizes",),
    ("every word", "numbers"),
    ("dates",),
)

# After this many tries in a row with no new call, the inputs of this shape are taken to have run out.
_MOST_MISSES = 12
_SEED_BITS = 60
# A sub-problem is drawn this many times before the input is left at its size.
_CUT_TRIES = 2
# A list that is a whole argument is resized from this length on, and any other collection from `MANY`.
_SHORTEST_RESIZED_ARGUMENT = 4
# A pool is a case's distinct numbers of one type, where there are many. A number in no pool moves by up to a quarter.
_FLOAT_FACTORS = (0.75, 1.25)
_INT_REACH_DIVISOR = 4
# 0, 1 and 2 are more often options than data.
_SMALLEST_VARIED_INT = 3
# A smaller integer has too few neighbours within a quarter.
_SMALLEST_SCALED_INT = 16
# Such an integer falls by up to half, or grows by up to this much.
_MOST_SMALL_INT_GROWTH = 3
# A share of the gap between two integers is counted in this many parts, since the gap may be too large for a float.
_GAP_PARTS = 2**30
_MOST_DAYS_BACK = 40
_MOST_SECONDS_BACK = 3600
_MICROSECONDS_PER_SECOND = 10**6
# This call does nothing. It keeps the place of one that is left out, since steps are referred to by position.
_PLACEHOLDER: Step = {"f": schema.named_global("builtins", "int"), "args": [], "kwargs": {}, "timed": False, "name": ""}


def unseen_cases(
    shape: CaseShape, way: Collection[str], only: int | None, seed: int, may_repeat: bool = False
) -> Iterator[list[Step]]:
    """Yield cases in which no call is the recorded one or is made twice, until no more are found.

    `way` is one of `WAYS`. With `only`, just the argument in that position varies. With `may_repeat`, only one call of
    a case has to be new. A call with few variants then keeps its share of the time, and does not drop out early.
    """
    recorded = {_fingerprint([step]) for step in shape.steps} | {_fingerprint(_linked_steps(shape.steps, shape))}
    seen = set(recorded)
    left_out = recorded if may_repeat else seen
    rng = random.Random(seed)
    misses = 0
    while misses < _MOST_MISSES:
        steps = _Variation(shape, way, only, rng.getrandbits(_SEED_BITS)).steps()
        # The steps that share objects are new or old as a whole.
        linked = _fingerprint(_linked_steps(steps, shape))
        case = []
        has_new_call = False
        for step, is_lone in zip(steps, shape.is_lone):
            fingerprint = _fingerprint([step]) if is_lone else linked
            case.append(_PLACEHOLDER if fingerprint in left_out else step)
            has_new_call |= step["timed"] and fingerprint not in seen
            if is_lone:
                seen.add(fingerprint)
        seen.add(linked)
        if has_new_call:
            misses = 0
            yield case
        else:
            misses += 1


def _linked_steps(steps: list[Step], shape: CaseShape) -> list[Step]:
    """Return the steps that are not lone. A lone step is a timed call that shares no object with another step."""
    return [step for step, is_lone in zip(steps, shape.is_lone) if not is_lone]


def _fingerprint(steps: list[Step]) -> int:
    return hash(repr([schema.call_of(step) for step in steps]))


class _Variation:
    """One new version of a case."""

    def __init__(self, shape: CaseShape, way: Collection[str], only: int | None, seed: int) -> None:
        self._shape = shape
        self._way = way
        self._only = only
        self._rng = random.Random(seed)
        # The floats of all packed values are scaled alike.
        self._packed_seed = seed
        self._resizer = Resizer(self._rng, is_enabled="sizes" in way)
        self._texts = TextVariation(shape, way, self._rng, self._resizer)
        # For each type of number, this maps an old value to its new one.
        self._new_numbers: dict[type, dict[Any, Any]] = {int: {}, float: {}}
        for number_type, pool in shape.pools.items():
            if "labels" in way:
                self._new_numbers[number_type] = dict(zip(pool, self._rng.sample(pool, len(pool))))
            elif "numbers" in way:
                self._new_numbers[number_type] = self._jittered(pool)

    def steps(self) -> list[Step]:
        recorded = self._shape.steps
        new: dict[int, Step] = {}
        for indexes, domain in self._shape.constrained_parts:
            new.update(zip(indexes, self._within(domain, [recorded[index] for index in indexes])))
        return [new.get(index) or self._step(step) for index, step in enumerate(recorded)]

    def _within(self, domain: Domain, recorded: list[Step]) -> list[Step]:
        """Return a valid new version of steps whose values depend on each other, or else the recorded steps."""
        # A packed value varies in a way of its own, and a single argument cannot be cut or relabelled alone.
        may_construct = domain.is_structured and self._only is None and not schema.packed_specs(recorded)
        steps = recorded
        if not (may_construct and domain.is_numerical):
            varied = [self._step(step) for step in recorded]
            steps = varied if domain.admits(varied) else recorded
        if not may_construct or (steps is not recorded and not domain.has_references):
            return steps
        if "sizes" in self._way:
            cuts = (domain.cut(steps, slightly_smaller(self._rng), self._rng) for _ in range(_CUT_TRIES))
            steps = next(filter(None, cuts), steps)
        scaled = domain.scaled(steps, self._rng) if "numbers" in self._way else None
        # The order of a numerical problem's places often matters to its work, so that changes only as a last resort.
        if scaled and domain.is_numerical:
            return scaled
        is_relabelled = "numbers" in self._way or "labels" in self._way
        return domain.relabelled(scaled or steps, self._rng) if is_relabelled else steps

    def _step(self, step: Step) -> Step:
        specs = [
            self._vary(spec, is_argument=True) if self._only in (None, position) else spec
            for position, spec in enumerate(schema.arguments(step))
        ]
        return schema.with_arguments(step, specs)

    def _vary(self, spec: Spec, is_argument: bool = False) -> Spec:
        """Return the new version of a spec. `is_argument` says that it is a whole argument, and not a part of one."""
        spec_type = type(spec)
        if spec_type is int or spec_type is float:
            return self._number(spec, is_argument)
        if spec_type is str and spec not in self._shape.fields:
            return self._texts.vary(spec)
        if spec_type is not list:
            return spec
        tag, children, detail = spec
        if tag == "packed" and "numbers" in self._way and detail["beginning"] is None:
            return [tag, children, {**detail, "seed": self._packed_seed}]
        if tag == "sparse":
            # Its size and places stay, so that it still fits the vectors beside it, and keeps its diagonal.
            *structure, values = children
            return [tag, [*structure, ["list", list(map(self._vary, schema.children(values))), None]], detail]
        if tag in FIXED:
            return spec
        if tag in TIMES:
            return [tag, children, self._time(tag, detail) if "numbers" in self._way else detail]
        if is_record(spec):
            return [tag, [["pair", [key, self._vary(value)], None] for _, (key, value), _ in children], detail]
        if tag in SEQUENCES or tag in MAPPINGS:
            fewest = _SHORTEST_RESIZED_ARGUMENT if is_argument and tag == "list" else MANY
            children = self._resizer.resized(children, fewest)
        varied = [self._vary(child) for child in children]
        if tag in SEQUENCES and is_sorted(children):
            varied.sort()
        return [tag, varied, detail]

    def _number(self, value: Any, is_argument: bool) -> Any:
        """Return the new version of a number. An argument that is a collection's length follows that collection."""
        is_a_length = is_argument and type(value) is int and value in self._shape.lengths
        if is_a_length and "sizes" in self._way:
            return len(self._resizer.kept_places(value))
        new_values = self._new_numbers[type(value)]
        if value not in new_values:
            new_values[value] = self._scaled(value) if "numbers" in self._way else value
        return new_values[value]

    def _jittered(self, pool: list[Any]) -> dict[Any, Any]:
        """Move each number up to halfway to a neighbour, which keeps order, range, sign and distribution."""
        moved = {}
        for below, value, above in zip([pool[0], *pool], pool, [*pool[1:], pool[-1]]):
            share = self._rng.random() - 0.5
            gap = above - value if share > 0 else value - below
            if type(value) is float:
                new = value + gap * share
            else:
                distance = gap * int(abs(share) * _GAP_PARTS) // _GAP_PARTS
                new = value + distance if share > 0 else value - distance
            has_same_sign = new * value > 0
            moved[value] = new if has_same_sign else value
        return moved

    def _scaled(self, value: Any) -> Any:
        """Return a number of about the same size, and of the same type and sign."""
        if type(value) is float:
            scaled = value * self._rng.uniform(*_FLOAT_FACTORS)
            return scaled if math.isfinite(scaled) else value
        size = abs(value)
        if size < _SMALLEST_VARIED_INT:
            return value
        if size < _SMALLEST_SCALED_INT:
            growth = self._rng.randint(-size // 2 + 1, _MOST_SMALL_INT_GROWTH)
            return value + growth if value > 0 else value - growth
        return value + self._rng.randint(-size // _INT_REACH_DIVISOR, size // _INT_REACH_DIVISOR)

    def _time(self, tag: str, amount: int) -> int:
        """Return the new amount of a span, a date or a moment. A date counts days, and the others microseconds."""
        if tag == "timedelta":
            is_whole_seconds = amount % _MICROSECONDS_PER_SECOND == 0
            unit = _MICROSECONDS_PER_SECOND if is_whole_seconds else 1
            return int(self._scaled(amount // unit) * unit)
        # A point in time only moves backwards, since the past and the future often take different paths.
        if tag == "date":
            back = self._rng.randint(1, _MOST_DAYS_BACK)
        else:
            back = self._rng.randint(1, _MOST_SECONDS_BACK) * _MICROSECONDS_PER_SECOND
        return max(1, amount - back)
