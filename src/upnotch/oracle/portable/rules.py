"""The properties that a valid input may need, each as a test of the values at one or two paths.

A *rule* is such a test with its paths. `of_form` and `of_values` list those for which the recorded inputs hold
enough values to tell, and `domain` keeps those that all of them obey. A test gets, for each path, all the specs that
stand there in one input. `layout` explains paths, and `axes` the sizes that parts of an input share.
"""

from __future__ import annotations

import itertools
import math
import re
from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import Any, Callable, NamedTuple

from . import schema
from .axes import Axis, enclosing
from .compressed_rows import is_folded
from .layout import ITEM, Layout, Path, Survey, are_all, fields, item_lists, unwrapped
from .schema import MAPPINGS, Spec

# A property of this many values is taken for no accident.
FEWEST_VALUES = 6
_MOST_PAIRED_PATHS = 16
# Only this many rows and columns of a matrix are looked at.
_CORNER = 24
_ROUNDING = 1e-6
_LOW_NAME = re.compile(r"(^|_)(lo|low|lower|lb|min|start|begin|t0)($|_)")
_HIGH_NAME = re.compile(r"(^|_)(hi|high|upper|ub|max|end|stop|t1)($|_)")


class Rule(NamedTuple):
    test: Callable[..., bool]
    paths: tuple[Path, ...]

    def holds(self, survey: Survey) -> bool:
        """A rule holds where one of its paths is absent. It is broken by values of a type that it cannot judge."""
        try:
            return any(path not in survey for path in self.paths) or self.test(*map(survey.get, self.paths))
        except (TypeError, ValueError, IndexError, OverflowError):
            return False


def of_form(layout: Layout) -> Iterator[Rule]:
    """Propose the rules for any input: records keep their fields, and a lower bound stays under its upper bound."""
    for path, specs in layout.pooled.items():
        if path in layout.records and len(path) > 1:
            names = [{name for name, _part in fields(spec)} for spec in specs if item_lists([spec])]
            yield Rule(partial(have_fields, set.intersection(*names), max(map(len, names))), (path,))
        if is_folded(specs[0] if specs else None):
            yield Rule(are_folded, (path,))
        if (path in layout.records or path in layout.collections) and _has_shares(specs):
            yield Rule(sum_to_one, (path,))
    for one, other in itertools.permutations(_number_paths(layout), 2):
        lows, highs = layout.pooled[one], layout.pooled[other]
        are_named = _LOW_NAME.search(str(_name(one))) and _HIGH_NAME.search(str(_name(other)))
        overlap = min(len(lows), len(highs)) >= FEWEST_VALUES and max(lows) > min(highs)
        if len(lows) == len(highs) and one.count(ITEM) == other.count(ITEM) and (are_named or overlap):
            yield Rule(partial(_pairwise, lambda low, high: low <= high), (one, other))
            yield Rule(partial(_pairwise, lambda low, high: low < high), (one, other))


def of_values(layout: Layout, axes: list[Axis]) -> Iterator[Rule]:
    """Propose the rules for an input with structure, in which signs, order and the like often carry meaning."""
    references = {path for axis in axes for path in axis.references}
    for path, specs in layout.pooled.items():
        if are_all(specs, int, float) and path not in references and (ITEM not in path or len(specs) >= FEWEST_VALUES):
            yield from (Rule(partial(_within, low, high), (path,)) for low, high in _RANGES)
        if path not in layout.collections or len(items := layout.pooled[(*path, ITEM)]) < FEWEST_VALUES:
            continue
        if are_all(items, int, float) or are_all(items, str):
            yield Rule(_ascend, (path,))
            if are_all(items, float):
                yield Rule(_have_unit_length, (path,))
        if (*path, ITEM) in layout.collections and are_all(layout.pooled[(*path, ITEM, ITEM)], int, float, bool):
            yield from (Rule(partial(_of_matrices, test), (path,)) for test in _MATRIX_TESTS)
    for one, other in itertools.combinations(_number_paths(layout), 2):
        if ITEM in one and ITEM in other and len(layout.pooled[one]) >= FEWEST_VALUES:
            yield Rule(lambda first, second: math.isclose(sum(first), sum(second)), (one, other))
    for axis in axes:
        yield from _of_references(axis)


def _of_references(axis: Axis) -> Iterator[Rule]:
    for path in axis.references:
        if path[-1] is ITEM:
            yield Rule(lambda specs: all(len(set(row)) == len(row) for row in item_lists(specs)), (path[:-1],))
    for pair in itertools.combinations(axis.singles, 2):
        yield Rule(partial(_pairwise, lambda one, other: one != other), pair)


def links(axis: Axis, survey: Survey) -> list[tuple[Any, Any]]:
    """Return the edges of the graph whose nodes are the axis's places, from lists of neighbours or a list of edges."""
    for path in axis.references:
        holder = enclosing(path)
        if ITEM in holder and enclosing(holder) in axis.collections:
            neighbours = iter(survey.get(path, []))
            rows = zip(axis.names(survey), item_lists(survey.get(holder, [])))
            return [(start, end) for start, row in rows for end in itertools.islice(neighbours, len(row))]
    for starts, ends in itertools.combinations(axis.references, 2):
        if len(survey.get(starts, [])) == len(survey.get(ends, [])):
            return list(zip(survey.get(starts, []), survey.get(ends, [])))
    return []


def reached(edges: list[tuple[Any, Any]], start: Any) -> list[Any]:
    """Return the nodes that can be reached from `start` along edges in either direction, the nearest first."""
    neighbours: dict[Any, list[Any]] = {}
    for one, other in edges:
        neighbours.setdefault(one, []).append(other)
        neighbours.setdefault(other, []).append(one)
    order, seen = [start], {start}
    for node in order:
        new = [each for each in dict.fromkeys(neighbours.get(node, ())) if each not in seen]
        seen.update(new)
        order += new
    return order


def _is_acyclic(edges: list[tuple[Any, Any]], _nodes: Any) -> bool:
    waiting = Counter(end for _start, end in edges)
    following: dict[Any, list[Any]] = {}
    for start, end in edges:
        following.setdefault(start, []).append(end)
    free = [node for node in following if not waiting[node]]
    for node in free:
        for end in following.get(node, ()):
            waiting[end] -= 1
            if not waiting[end]:
                free.append(end)
    return not any(waiting.values())


# Each gets a graph's edges and its nodes.
GRAPH_TESTS: tuple[Callable[[list[tuple[Any, Any]], Any], bool], ...] = (
    lambda edges, _nodes: all(start != end for start, end in edges),
    lambda edges, _nodes: len(set(edges)) == len(edges),
    lambda edges, _nodes: len(set(map(frozenset, edges))) == len(edges),
    lambda edges, _nodes: set(edges) == {(end, start) for start, end in edges},
    lambda edges, nodes: not nodes or len(reached(edges, nodes[0])) == len(nodes),
    _is_acyclic,
)

_TINY = 5e-324
_HUGE = 1e300
# Numbers may all be finite, of one sign, or shares.
_RANGES = ((-_HUGE, _HUGE), (0, math.inf), (_TINY, math.inf), (-math.inf, 0), (-math.inf, -_TINY), (-1, 1))


def _number_paths(layout: Layout) -> list[Path]:
    return [path for path, specs in layout.pooled.items() if are_all(specs, int, float)][:_MOST_PAIRED_PATHS]


def _name(path: Path) -> Any:
    return next(step for step in reversed(path) if step is not ITEM)


def have_fields(names: set[Any], most: int, specs: list[Spec]) -> bool:
    records = (spec for spec in specs if item_lists([spec]))
    return all(
        names.issubset(name for name, _part in fields(spec))
        and (schema.tag(spec) in MAPPINGS or len(schema.children(spec)) <= most)
        for spec in records
    )


def are_folded(specs: list[Spec]) -> bool:
    return all(map(is_folded, specs))


def _has_shares(specs: list[Spec]) -> bool:
    return any(len(row) > 1 and are_all(row, float) for row in item_lists(specs[:FEWEST_VALUES]))


def sum_to_one(specs: list[Spec]) -> bool:
    return all(abs(sum(row) - 1) < _ROUNDING and min(row) >= 0 for row in item_lists(specs))


def _have_unit_length(specs: list[Spec]) -> bool:
    return all(abs(math.hypot(*row) - 1) < _ROUNDING for row in item_lists(specs))


def _pairwise(test: Callable[[Any, Any], bool], firsts: list[Spec], seconds: list[Spec]) -> bool:
    return all(map(test, firsts, seconds))


def _within(low: float, high: float, values: list[Spec]) -> bool:
    return all(low <= value <= high for value in values)


def _ascend(specs: list[Spec]) -> bool:
    return all(row == sorted(row) for row in item_lists(specs))


def _of_matrices(test: Callable[[list[list[Any]]], bool], specs: list[Spec]) -> bool:
    corners = ([schema.children(unwrapped(row))[:_CORNER] for row in rows[:_CORNER]] for rows in item_lists(specs))
    return all(map(test, corners))


def _is_symmetric(rows: list[list[Any]]) -> bool:
    return all(math.isclose(value, rows[j][i]) for i, row in enumerate(rows) for j, value in enumerate(row))


def _is_positive_definite(rows: list[list[Any]]) -> bool:
    """Whether elimination meets only positive pivots."""
    while rows:
        (pivot, *top), *rest = rows
        if pivot <= 0:
            return False
        rows = [[value - row[0] * above / pivot for value, above in zip(row[1:], top)] for row in rest]
    return True


_MATRIX_TESTS: tuple[Callable[[list[list[Any]]], bool], ...] = (
    _is_symmetric,
    lambda rows: _is_symmetric(rows) and _is_positive_definite(rows),
    lambda rows: all(row[place] == 0 for place, row in enumerate(rows)),
    lambda rows: all(abs(row[place] - 1) < _ROUNDING for place, row in enumerate(rows)),
    lambda rows: not any(value for place, row in enumerate(rows) for value in row[:place]),
    lambda rows: not any(value for place, row in enumerate(rows) for value in row[place + 1 :]),
)
