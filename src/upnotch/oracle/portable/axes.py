"""Finds the sizes that several parts of an input share, and what refers to the places along them.

An *axis* is one such size, as the number of a graph's nodes is. Collections *run along* it, a number may *count* it,
and other values may *refer* to its places: by index, or by a label that one of its collections lists. `layout` explains
paths and surveys. Only what holds in every recorded input is taken, and only where it is unlikely to be an accident.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Optional

from .layout import ARGUMENT_DEPTH, ITEM, Layout, Path, Survey, are_all, item_lists

# This has a size for each recorded input, or None where an input does not tell.
_Sizes = list[Optional[int]]

# Equal sizes are taken to belong together from this size on, or if they are equal at two different sizes.
_SMALLEST_SHARED_SIZE = 3
_SMALLEST_COUNT = 5
_FEWEST_REFERENCES = 6
# Among n random indexes, the lowest and the highest lie within this many n-ths of the two ends, as a rule.
_SLACK = 6
_MOST_COMPARED_PATHS = 40


class Axis:
    def __init__(self, sizes: _Sizes) -> None:
        self.sizes = sizes
        self.collections: list[Path] = []
        self.counts: list[Path] = []
        # The values at these paths refer to places. An index counts from `base`.
        self.references: list[Path] = []
        self.base = 0
        # This leads to the labels by which they refer, and is None if they are indexes.
        self.labels: Path | None = None
        # These lead to single values that may name a place, such as the node where a search starts.
        self.singles: list[Path] = []
        # These collections hold each index once.
        self.permutations: list[Path] = []

    @property
    def is_shared(self) -> bool:
        return len(self.collections) + len(self.counts) > 1 or bool(self.references)

    @property
    def is_plain(self) -> bool:
        """Whether this is just the length of one collection that is in no other."""
        return not self.is_shared and ITEM not in self.collections[0]

    def size(self, survey: Survey) -> int | None:
        return next(iter(self.stated_sizes(survey)), None)

    def stated_sizes(self, survey: Survey) -> list[int]:
        """Return the size as each of its collections and counts has it."""
        lengths = [len(items) for path in self.collections for items in item_lists(survey.get(path, []))]
        return lengths + [count for path in self.counts for count in survey.get(path, []) if type(count) is int]

    def names(self, survey: Survey) -> range | list[object]:
        """Return the value that refers to each place."""
        if self.labels:
            return [label for label in survey.get(self.labels, []) if type(label) is not list]
        return range(self.base, self.base + (self.size(survey) or 0))


def find_axes(layout: Layout, surveys: list[Survey], expects_permutations: bool) -> list[Axis]:
    """Return the axes of the recorded inputs. Those that are referred to come first."""
    axes: list[Axis] = []
    for path, sizes in _sized_paths(layout, surveys):
        is_collection = path in layout.collections
        smallest = _SMALLEST_SHARED_SIZE if is_collection else _SMALLEST_COUNT
        axis = next((each for each in axes if _agree(each.sizes, sizes, smallest)), None)
        if axis is None:
            axis = Axis(sizes)
            axes.append(axis)
        (axis.collections if is_collection else axis.counts).append(path)
    leaves = [path for path, specs in layout.pooled.items() if are_all(specs, int) or are_all(specs, str)]
    leaves = leaves[:_MOST_COMPARED_PATHS]
    # Once one path is known to refer to an axis, less is asked of the next. So each gets a second look.
    for path in leaves * 2:
        is_attached = any(path in axis.references for axis in axes)
        if ITEM in path and len(layout.pooled[path]) >= _FEWEST_REFERENCES and not is_attached:
            _attach(path, axes, layout, surveys, expects_permutations)
    counts = {path for axis in axes if axis.is_shared for path in axis.counts}
    axes = [axis for axis in axes if axis.collections or axis.references]
    axes.sort(key=lambda axis: (not axis.references, max(size or 0 for size in axis.sizes)))
    for path in leaves:
        holders = (axis for axis in axes if _may_name_a_place(path, axis, surveys))
        if ITEM not in path and path not in counts and (holder := next(holders, None)):
            holder.singles.append(path)
    return axes


def _sized_paths(layout: Layout, surveys: list[Survey]) -> Iterator[tuple[Path, _Sizes]]:
    """Yield the collections that have one length in each input, and then the whole numbers that stand alone."""
    for path, specs in layout.pooled.items():
        if path not in layout.collections:
            continue
        lengths = [{len(items) for items in item_lists(survey.get(path, []))} for survey in surveys]
        is_matrix = are_all(layout.pooled[(*path, ITEM)], int, float, bool) or len(specs) >= _FEWEST_REFERENCES
        has_rows = any(len(survey.get(path, [])) > 1 for survey in surveys)
        if all(len(each) <= 1 for each in lengths) and (ITEM not in path or (is_matrix and has_rows)):
            yield path, [next(iter(each), None) for each in lengths]
    for path, specs in layout.pooled.items():
        if ITEM not in path and are_all(specs, int):
            yield path, [next(iter(survey.get(path, [])), None) for survey in surveys]


def _agree(one: _Sizes, other: _Sizes, smallest: int) -> bool:
    pairs = {(first, second) for first, second in zip(one, other) if first is not None and second is not None}
    if not pairs or any(first != second for first, second in pairs):
        return False
    return len({size for size, _same in pairs} - {0, 1}) > 1 or max(pairs)[0] >= smallest


def _attach(path: Path, axes: list[Axis], layout: Layout, surveys: list[Survey], expects_permutations: bool) -> None:
    """Add `path` to the references of the axis that its values refer to, if there is one."""
    holder = enclosing(path)
    is_flat = holder == path[:-1] and ITEM not in holder
    # A number that is given apart is the likeliest bound, and a tighter bound is likelier than a wider one.
    for axis in sorted(axes, key=lambda each: (not each.references, not each.counts, max(s or 0 for s in each.sizes))):
        if path == axis.labels:
            return
        base = None if axis.labels else _index_base(path, axis, surveys)
        if holder in axis.collections:
            # A shuffled `range(n)` is the usual stand-in for any list of numbers, so alone it proves nothing.
            rows = item_lists(layout.pooled[holder]) if base is not None and holder == path[:-1] else []
            if rows and all(len(set(row)) == len(row) for row in rows) and (expects_permutations or not is_flat):
                axis.permutations.append(holder)
            elif not (rows and (expects_permutations or (axis.references and _is_numbering(rows)))):
                continue
        elif is_flat and _is_numbering(item_lists(layout.pooled[holder])):
            continue
        if labels := _labels_for(path, axis, layout, surveys):
            axis.labels = labels
        elif base is None:
            continue
        axis.base = base or 0
        axis.references.append(path)
        return


def _is_numbering(rows: list[list[object]]) -> bool:
    return all(row == list(range(len(row))) for row in rows)


def enclosing(path: Path) -> Path:
    """Return the path of the innermost collection that `path` goes through."""
    return path[: max(place for place, step in enumerate(path) if step is ITEM)]


def _index_base(path: Path, axis: Axis, surveys: list[Survey]) -> int | None:
    """Return 0 or 1 if the values are indexes that count from there and fill the axis, and otherwise None."""
    samples = [(survey[path], size) for survey, size in zip(surveys, axis.sizes) if survey.get(path) and size]
    if not samples or not are_all(samples[0][0], int):
        return None
    values, size = max(samples, key=lambda sample: len(sample[0]))
    # A bound far above the number of values, such as a modulus, counts nothing.
    if not axis.collections and size > _SLACK * len(values):
        return None
    # Lists of neighbours, one for each node, are telling enough without that.
    are_neighbours = ITEM in enclosing(path) and enclosing(enclosing(path)) in axis.collections
    slack = size / 2 if are_neighbours else min(_SLACK * size / len(values), size / 2)
    if size < _SMALLEST_SHARED_SIZE or (
        not axis.references and (min(values) > slack + 1 or max(values) < size - 1 - slack)
    ):
        return None
    if axis.references and max(values) < size / 2:
        return None
    bases = (axis.base,) if axis.references else (0, 1)
    fitting = (base for base in bases if all(base <= min(each) and max(each) < base + n for each, n in samples))
    return next(fitting, None)


def _labels_for(path: Path, axis: Axis, layout: Layout, surveys: list[Survey]) -> Path | None:
    """Return the path of the axis's distinct keys, items or ids, among which are all the values at `path`."""
    if (axis.references and not axis.labels) or enclosing(path) in axis.collections:
        return None
    tops = [top for top in axis.collections if ITEM not in top]
    options = (
        [axis.labels] if axis.labels else [each for each in layout.pooled if ITEM in each and enclosing(each) in tops]
    )
    for labels in options:
        if not are_all(layout.pooled[labels], type(layout.pooled[path][0])):
            continue
        samples = [(survey[path], survey[labels]) for survey in surveys if path in survey and labels in survey]
        are_members = all(len(set(known)) == len(known) and set(used) <= set(known) for used, known in samples)
        # Any small numbers are among the first so many, so labels count only if a good share of them is used.
        is_telling = any(len(set(used)) >= _SMALLEST_SHARED_SIZE and _cover(used, known) for used, known in samples)
        # The plain list `[0, 1, 2, ...]` gives each place its own index, and is not what is referred to.
        is_numbering = labels[-1] is ITEM and _is_numbering([known for _used, known in samples])
        if are_members and is_telling and not is_numbering:
            return labels
    return None


def _cover(used: list[object], known: list[object]) -> bool:
    return type(used[0]) is str or 2 * len(set(used)) >= min(len(known), len(used))


def _may_name_a_place(path: Path, axis: Axis, surveys: list[Survey]) -> bool:
    """Whether a single value is always among the axis's places, where that axis belongs to a graph or a matrix."""
    is_matrix = any(ITEM in each[ARGUMENT_DEPTH:] for each in axis.collections)
    if not (axis.references or is_matrix):
        return False
    return all(value in axis.names(survey) for survey in surveys for value in survey.get(path, []))
