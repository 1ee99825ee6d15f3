"""Knows what a derived frame or series has to keep, and gives it another index or missing values.

A *case* is a list of steps, each of which is one call. A "table" spec has a list of cells for each column, which other
modules vary like any list. `schema` describes it.
"""

from __future__ import annotations

import math
import random
from collections.abc import Iterator
from typing import Any

from . import schema
from .schema import Spec, Step

# These are the starts and steps of an index that is left after rows have been filtered out.
_OTHER_RANGES = ((1, 1), (5, 1), (10, 2))
# With fewer rows, a column may be unique or sorted by chance.
_FEWEST_TELLING_ROWS = 8
# A column with fewer rows has no cell between two others.
_FEWEST_ROWS_WITH_GAP = 3

# A trait names a column and says something of it, as in `("id", "unique")`.
_Trait = tuple[str, str]


class TableRules:
    """What all recorded inputs of one function say of their tables."""

    def __init__(self, originals: list[list[Step]]) -> None:
        cases = [steps for steps in originals if any(_tables(steps))]
        self._has_tables = bool(cases)
        self._fewest_names = min(map(_column_names, cases), default=0)
        self._is_never_empty = not any(map(_has_empty_table, cases))
        self._are_aligned = all(map(_are_aligned, cases))
        shown = {trait for steps in cases for trait, holds in _traits(steps, _FEWEST_TELLING_ROWS) if holds}
        self._traits = shown - {trait for steps in cases for trait, holds in _traits(steps, 2) if not holds}

    def admit(self, steps: list[Step]) -> bool:
        """Whether a case's tables have rows, line up, and are as unique and as sorted as the recorded ones.

        The arguments that named columns also have to go on doing so.
        """
        if not self._has_tables:
            return True
        if (self._is_never_empty and _has_empty_table(steps)) or (self._are_aligned and not _are_aligned(steps)):
            return False
        keeps_traits = all(holds for trait, holds in _traits(steps, 2) if trait in self._traits)
        return keeps_traits and _column_names(steps) >= self._fewest_names


def with_other_index(steps: list[Step], rng: random.Random) -> list[Step]:
    """Return a case in which each frame and series with the default index has another range, the same for all.

    Test data mostly has the default index, on which a change that loses the index looks right.
    """
    if not any(_tables(steps)):
        return steps
    start, stride = rng.choice(_OTHER_RANGES)

    def relabelled(spec: Spec) -> Spec:
        if type(spec) is not list:
            return spec
        tag, children, detail = spec
        if tag == "table" and detail.get("range") == [0, 1, None]:
            return [tag, children, {**detail, "range": [start, stride, None]}]
        return [tag, list(map(relabelled, children)), detail]

    return [schema.with_arguments(step, list(map(relabelled, schema.arguments(step)))) for step in steps]


def with_gaps(steps: list[Step], rng: random.Random) -> Iterator[list[Step]]:
    """Yield a case for each argument that is a frame or a series, in which each column of floats misses one value.

    Test data is mostly complete, and there a change that no longer skips or fills missing values looks right.
    """
    for index, step in enumerate(steps):
        arguments = schema.arguments(step)
        for position, spec in enumerate(arguments):
            if schema.tag(spec) != "table":
                continue
            depth = len(schema.detail(spec).get("index", ()))
            columns = schema.children(spec)
            gapped = [*columns[:depth], *(_with_gap(column, rng) for column in columns[depth:])]
            if gapped != columns:
                changed = [*arguments[:position], schema.with_children(spec, gapped), *arguments[position + 1 :]]
                yield [*steps[:index], schema.with_arguments(step, changed), *steps[index + 1 :]]


def _with_gap(column: Spec, rng: random.Random) -> Spec:
    cells = list(schema.children(column))
    if len(cells) < _FEWEST_ROWS_WITH_GAP or set(map(type, cells)) != {float}:
        return column
    cells[rng.randrange(1, len(cells) - 1)] = math.nan
    return schema.with_children(column, cells)


def _tables(steps: list[Step]) -> Iterator[Spec]:
    """Yield the tables that are arguments, or are in one."""
    compounds = (spec for step in steps for spec in schema.arguments(step) if type(spec) is list)
    return (node for spec in compounds for node in schema.nodes(spec) if type(node) is list and node[0] == "table")


def _columns(table: Spec) -> list[list[Spec]]:
    """Return the cells of each column as a replay would have them, cut to the shortest."""
    columns = list(map(schema.children, schema.children(table)))
    length = min(map(len, columns))
    return [cells[:length] for cells in columns]


def _has_empty_table(steps: list[Step]) -> bool:
    return not all(_columns(table)[0] for table in _tables(steps))


def _are_aligned(steps: list[Step]) -> bool:
    """Whether all tables have the same length and the same index."""
    indexes = set()
    for table in _tables(steps):
        columns = _columns(table)
        indexes.add(repr((len(columns[0]), columns[: len(schema.detail(table).get("index", ()))])))
    return len(indexes) <= 1


def _traits(steps: list[Step], fewest_rows: int) -> Iterator[tuple[_Trait, bool]]:
    """Say whether each column of keys is unique, and whether it is sorted. Floats and unnamed values are no keys."""
    for table in _tables(steps):
        layout: dict[str, Any] = schema.detail(table)
        names = [f"index {level['label']}" for level in layout.get("index", ())]
        names += [column["label"] and repr(column["label"]) for column in layout["columns"]]
        for name, cells in zip(names, _columns(table), strict=False):
            if name and len(cells) >= fewest_rows and float not in map(type, cells):
                yield (name, "unique"), len(set(map(repr, cells))) == len(cells)
                yield (name, "sorted"), set(map(type, cells)) in ({int}, {str}) and cells == sorted(cells)


def _column_names(steps: list[Step]) -> int:
    """Count the arguments, and the items of their lists and mappings, that are the label of a column."""
    labels = {label for table in _tables(steps) for label in schema.column_labels(table)}
    pending = [spec for step in steps for spec in schema.arguments(step)] if labels else []
    for spec in pending:
        if schema.tag(spec) in (*schema.SEQUENCES, *schema.MAPPINGS, "pair"):
            pending += schema.children(spec)
    return sum(type(spec) is str and spec in labels for spec in pending)
