"""Compares the order of the dicts in two answers, where the baseline commit's order is the same under every hash seed.

A case is a list of steps, each of which is one call, and an answer has an outcome for each. The values in an outcome
are views, which `portable.outcomes` describes. `compare` looks at what a dict holds, and leaves its order to this
module.

A dict that is filled from a set has an order that no caller can count on. A dict of two keys would pass for steady in
every other process, so steadiness is judged for a whole *place*: all the dicts that one function gives at one path,
whatever the input and the indexes.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from upnotch.oracle import shrink
from upnotch.oracle.cases import Case
from upnotch.oracle.compare import Difference
from upnotch.oracle.portable.outcomes import COLLECTIONS, VIEWED, Answer, View, sample_places, split_items, view_tag
from upnotch.oracle.portable.schema import Step

# An order that a seed decides stays the same under this many other seeds less than once in 4,000 times.
OTHER_SEEDS = 12
# Each place is tried with this many of its smallest cases, and as many of its largest.
_CASES_AT_EACH_END = 3
_MOST_CASES = 60


class Reordered(NamedTuple):
    """A dict whose keys are in another order than on the baseline commit."""

    place: str
    difference: Difference


class Sighting(NamedTuple):
    """A case that has dicts in another order, at these places."""

    # This is the case's index among those that were played.
    position: int
    case: Case
    expected: Answer
    got: Answer
    places: frozenset[str]


def reordered(steps: list[Step], expected: Answer, got: Answer) -> Iterator[Reordered]:
    """Yield the dicts that differ in their order, in two answers that are otherwise the same."""
    # `oracle.accept` stands in for equality. "effect" and "outside" rule a case out, as they do in `compare`.
    if expected.get("effect") or got.get("outside") or any(step.get("accept") for step in steps):
        return
    for old, new in zip(expected.get("outcomes", ()), got.get("outcomes", ()), strict=False):
        # What follows an accidental error means nothing.
        if old.get("deliberate") is False:
            return
        for key in VIEWED:
            if old.get(key) == new.get(key):
                continue
            new_dicts = {path: view for path, _place, view in _dicts(new.get(key), "", "")}
            for path, place, view in _dicts(old.get(key), "", f"{steps[old['step']]['name']} {key}"):
                if path in new_dicts and _order(view) != _order(new_dicts[path]):
                    yield Reordered(place, Difference(old["step"], "order", view, new_dicts[path], path))


def difference(steps: list[Step], expected: Answer, got: Answer, steady: Collection[str]) -> Difference | None:
    """Return the first dict in another order, of those at the `steady` places."""
    found = (each.difference for each in reordered(steps, expected, got) if each.place in steady)
    return next(found, None) if steady else None


def worth_trying(sightings: Iterable[Sighting]) -> list[Sighting]:
    """Choose the cases to play under other seeds. Large ones show an unsteady order, and small ones suit a message."""
    by_place: dict[str, list[Sighting]] = {}
    for sighting in sorted(sightings, key=lambda sighting: shrink.written_length(sighting.case.steps)):
        for place in sighting.places:
            by_place.setdefault(place, []).append(sighting)
    ends = (each for alike in by_place.values() for each in alike[:_CASES_AT_EACH_END] + alike[-_CASES_AT_EACH_END:])
    return list({sighting.position: sighting for sighting in ends}.values())[:_MOST_CASES]


def steady_places(sightings: Sequence[Sighting], under_other_seeds: Iterable[list[Answer]]) -> set[str]:
    """Return the sightings' places at which the baseline commit has kept its order in each further batch of answers."""
    steady = {place for sighting in sightings for place in sighting.places}
    for answers in under_other_seeds:
        for sighting, answer in zip(sightings, answers, strict=True):
            steady -= {each.place for each in reordered(sighting.case.steps, sighting.expected, answer)}
        if not steady:
            break
    return steady


def _order(dict_view: View) -> View:
    _tag, order, _pairs = dict_view
    return order


def _dicts(view: View, path: str, place: str) -> Iterator[tuple[str, str, View]]:
    """Yield the view of each dict inside `view`, with its path and its place."""
    tag = view_tag(view)
    if tag == "dict":
        yield path, place, view
    if tag in ("object", "data"):
        for label, part in view[-1].items():
            lookup = f".{label}" if tag == "object" else label
            yield from _dicts(part, path + lookup, place + lookup)
    elif tag in COLLECTIONS:
        items, end = split_items(view[-1])
        for index, item in zip(sample_places(end[1] if end else len(items)), items, strict=False):
            key, value = item[-1][:2] if tag == "dict" and view_tag(item) == "tuple" else (index, item)
            if type(value) is list:
                yield from _dicts(value, f"{path}[{key!r}]", f"{place}[]")
