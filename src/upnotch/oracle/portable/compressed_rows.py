"""Turns compressed rows, such as a sparse matrix's `data`, `indices` and `indptr`, into plain rows and back.

Lists that depend on each other in this way cannot be cut one by one. *Folded*, the list of offsets is replaced by a
list of rows, each a list of entries with one field from each of the other lists, and those become None. Whatever is
done to the rows, they unfold to lists that fit.
"""

from __future__ import annotations

from itertools import accumulate

from . import schema
from .layout import are_all, fields, rewrapped, unwrapped, with_fields
from .schema import Spec

# Compressed rows are looked for in dicts and tuples of up to this length, and this deep in the tree.
_LONGEST_HOLDER = 15
_MOST_DEPTH = 5
_FEWEST_OFFSETS = 4


def is_folded(spec: Spec) -> bool:
    """Whether these are folded rows. Their detail has what it takes to unfold them."""
    return schema.tag(spec) == "list" and type(schema.detail(spec)) is dict


def folded(spec: Spec, depth: int = 0) -> Spec:
    if not _may_hold_rows(spec, depth):
        return spec
    parts = [folded(part, depth + 1) for _name, part in fields(spec)]
    lists = {place: schema.children(unwrapped(part)) for place, part in enumerate(parts) if _is_list(part)}
    for place, offsets in lists.items():
        if len(offsets) < _FEWEST_OFFSETS or offsets[0] != 0 or not are_all(offsets, int) or offsets != sorted(offsets):
            continue
        others = [other for other, items in lists.items() if other != place and len(items) == offsets[-1]]
        # The indices come first in an entry, so that sorting a row sorts by them.
        others.sort(key=lambda other: not are_all(lists[other], int))
        if others and are_all(lists[others[0]], int) and offsets != list(range(len(offsets))):
            return with_fields(spec, _with_rows(parts, place, others))
    return with_fields(spec, parts)


def _with_rows(parts: list[Spec], place: int, others: list[int]) -> list[Spec]:
    """Fold the lists in the places `others` by the offsets in `place`."""
    offsets, *columns = (schema.children(unwrapped(parts[each])) for each in (place, *others))
    entries = [["row", list(entry), None] for entry in zip(*columns)]
    spans = list(zip(offsets, offsets[1:]))
    sorted_by = [
        number
        for number, column in enumerate(columns)
        if are_all(column, int) and all(column[start:end] == sorted(column[start:end]) for start, end in spans)
    ]
    shells = [(each, rewrapped(parts[each], ["list", [], None])) for each in (place, *others)]
    rows = [["list", entries[start:end], None] for start, end in spans]
    changed = [None if each in others else part for each, part in enumerate(parts)]
    changed[place] = ["list", rows, {"shells": shells, "sorted_by": sorted_by}]
    return changed


def unfolded(spec: Spec, depth: int = 0) -> Spec:
    if not _may_hold_rows(spec, depth):
        return spec
    parts = [unfolded(part, depth + 1) for _name, part in fields(spec)]
    for _tag, row_specs, how in list(filter(is_folded, parts)):
        rows = [[schema.children(entry) for entry in schema.children(row)] for row in row_specs]
        for row in rows:
            row.sort(key=lambda entry: [entry[number] for number in how["sorted_by"]])
        offsets = list(accumulate(map(len, rows), initial=0))
        columns = [[entry[number] for row in rows for entry in row] for number in range(len(how["shells"]) - 1)]
        for (place, shell), items in zip(how["shells"], [offsets, *columns]):
            parts[place] = rewrapped(shell, ["list", items, None])
    return with_fields(spec, parts)


def _may_hold_rows(spec: Spec, depth: int) -> bool:
    is_holder = schema.tag(spec) in ("dict", "tuple", "record")
    return is_holder and depth < _MOST_DEPTH and len(schema.children(spec)) <= _LONGEST_HOLDER


def _is_list(spec: Spec) -> bool:
    return schema.tag(unwrapped(spec)) == "list"
