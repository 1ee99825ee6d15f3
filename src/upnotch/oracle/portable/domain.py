"""Learns the structure that all recorded inputs of a function share, and derives other inputs that have it too.

A right change may answer otherwise than the original code on an input that the function was never meant for, such as
an edge to a node that does not exist. There are three sorts of input:

- A *plain* one, such as a list or a text, has no structure but the fields of its records. Any value is valid.
- A *structured* one has parts that depend on each other. It is valid if it obeys the rules that were learned.
- A *numerical* one is a problem in floats. What makes it solvable cannot be read off the numbers, so only what is valid
  by construction is trusted: a sub-problem, a relabelling, and a change of scale.

`layout` explains trees, paths and surveys, and `axes` the sizes that parts of an input share.
"""

from __future__ import annotations

import itertools
import random
from collections.abc import Iterator
from functools import partial
from typing import Callable

from . import rules, schema
from .axes import Axis, enclosing, find_axes
from .compressed_rows import folded, unfolded
from .layout import ARGUMENT_DEPTH, ITEM, Layout, Path, Survey, are_all, tree_of, with_tree
from .schema import Spec, Step
from .selection import selected
from .tables import TableRules

# Floats only shrink, and not by much, so that they stay in their range and a stable system stays stable.
_SCALE_FACTORS = (0.8, 1.0)
# A numerical problem is not cut below this size, where the recorded ones are all as large.
_SMALLEST_PROBLEM = 3
_LARGEST_SIZE = 10**6


class Domain:
    """What is known of the valid inputs of one function."""

    def __init__(self, cases: list[list[Step]], vocabulary: set[str]) -> None:
        """Learn from recorded cases. One in which a call has raised shows what is not valid, and is left out."""
        valid = [steps for steps in cases if not any("raised" in step for step in steps)]
        # Calls with only numbers and texts for arguments are the most common, and have nothing to learn from.
        has_parts = any(type(spec) is list for steps in valid for step in steps for spec in schema.arguments(step))
        trees = [folded(tree_of(steps)) for steps in valid] if has_parts else []
        self._tables = TableRules(valid if has_parts else [])
        self._layout = layout = Layout(trees, vocabulary)
        surveys = [layout.pooled] if len(trees) == 1 else [layout.survey(tree) for tree in trees]
        self._axes = find_axes(layout, surveys, any(step.get("permutes") for steps in valid for step in steps))
        self._rules = _obeyed(rules.of_form(layout), surveys)
        self._shares = {rule.paths[0] for rule in self._rules if rule.test is rules.sum_to_one}
        self._floats = [path for path, specs in layout.pooled.items() if float in map(type, specs)]
        self.is_numerical = self._is_numerical()
        self.has_references = any(axis.references for axis in self._axes)
        self.is_structured = self.is_numerical or any(not axis.is_plain for axis in self._axes)
        # Two lists of words or whole numbers are often of one length by chance, and their values stay free.
        has_matrix = any(ITEM in path for axis in self._axes for path in axis.collections)
        has_float_vectors = any(path[-1] is ITEM for path in self._floats)
        if self.is_structured and (self.is_numerical or self.has_references or has_matrix or has_float_vectors):
            self._rules += _obeyed(rules.of_values(layout, self._axes), surveys)
        self._conditions = [test for test in self._of_axes(surveys) if all(map(test, surveys))]

    @property
    def constrains_values(self) -> bool:
        """Whether more is known than the fields of records."""
        return self.is_structured or any(len(rule.paths) > 1 for rule in self._rules)

    def admits(self, steps: list[Step]) -> bool:
        """Whether a case has all the structure that was learned."""
        if not self._tables.admit(steps):
            return False
        if not (self._rules or self._conditions):
            return True
        return self._holds(self._layout.survey(folded(tree_of(steps))))

    def is_safe(self, steps: list[Step]) -> bool:
        """Whether a doubtful case is worth playing. Its records need their fields, and compressed rows have to fit.

        Compiled code trusts such rows, and reads wherever they point.
        """
        survey = self._layout.survey(folded(tree_of(steps)))
        of_fields = [rule for rule in self._rules if getattr(rule.test, "func", None) is rules.have_fields]
        folds = [rule for rule in self._rules if rule.test is rules.are_folded]
        has_form = all(rule.holds(survey) for rule in (*of_fields, *folds))
        return has_form and (not folds or all(_fits(axis, survey) for axis in self._axes))

    def cut(self, steps: list[Step], new_size: Callable[[int, int], int], rng: random.Random) -> list[Step] | None:
        """Return a sub-problem, in which `new_size` gives each axis its size. Return None if it is not valid.

        `new_size` gets the old size, and how many larger sizes there are. A larger size repeats places, except in
        a numerical problem and along an axis that is referred to.
        """
        tree = folded(tree_of(steps))
        survey = self._layout.survey(tree)
        holders = {enclosing(path) for axis in self._axes for path in axis.references}
        # The edges that are left among fewer nodes all stay, or the graph might fall apart.
        axes = [axis for axis in self._axes if axis.references or holders.isdisjoint(axis.collections)]
        sizes = [axis.size(survey) or 0 for axis in axes]
        for axis, size in zip(axes, sizes):
            count = new_size(size, len({other for other in sizes if other > size}))
            if axis.size(survey) and count != size:
                tree = selected(tree, survey, self._layout, self._axes, axis, self._places(axis, survey, count, rng))
                survey = self._layout.survey(tree)
        return self._if_valid(steps, self._layout.rebuilt(tree, _normalised, self._shares))

    def scattered(self, steps: list[Step], count: int, rng: random.Random) -> list[Step]:
        """Return a graph's part on `count` nodes drawn at random. It may lack structure, such as being connected."""
        tree = folded(tree_of(steps))
        for axis in self._axes:
            survey = self._layout.survey(tree)
            if axis.references and (size := axis.size(survey) or 0) > count:
                places = sorted({*rng.sample(range(size), count), *_named_places(axis, survey)})
                tree = selected(tree, survey, self._layout, self._axes, axis, places)
        return with_tree(steps, unfolded(tree))

    def relabelled(self, steps: list[Step], rng: random.Random) -> list[Step]:
        """Return the same problem with its places in another order, along each axis that allows it."""
        tree = folded(tree_of(steps))
        survey = self._layout.survey(tree)
        for axis in self._axes:
            named = _named_places(axis, survey)
            free = [place for place in range(axis.size(survey) or 0) if place not in named]
            shuffled = iter(rng.sample(free, len(free)))
            places = [place if place in named else next(shuffled) for place in range(axis.size(survey) or 0)]
            new_tree = selected(tree, survey, self._layout, self._axes, axis, places)
            if self._holds(new_survey := self._layout.survey(new_tree)):
                tree, survey = new_tree, new_survey
        return with_tree(steps, unfolded(tree))

    def scaled(self, steps: list[Step], rng: random.Random) -> list[Step] | None:
        """Return the problem with each array of floats scaled. Return None if there is none that may be."""
        tree = folded(tree_of(steps))
        groups: dict[Path, set[Path]] = {}
        for path in self._floats:
            is_share = path[:-1] in self._shares
            # Floats that are all whole numbers are labels or counts.
            if not is_share and any(type(value) is float and value % 1 for value in self._layout.pooled[path]):
                groups.setdefault(path[: path.index(ITEM)] if ITEM in path else path, set()).add(path)
        scaled = tree
        for paths in groups.values():
            scaled = self._layout.rebuilt(scaled, _scaling(rng.uniform(*_SCALE_FACTORS)), paths)
        if groups and (together := self._if_valid(steps, scaled)):
            return together
        # Some array has to stay as it is, so they are tried one by one.
        for paths in rng.sample(list(groups.values()), len(groups)):
            if alone := self._if_valid(
                steps, self._layout.rebuilt(tree, _scaling(rng.uniform(*_SCALE_FACTORS)), paths)
            ):
                return alone
        return None

    def _places(self, axis: Axis, survey: Survey, count: int, rng: random.Random) -> list[int]:
        """Choose `count` places: nodes that are near each other in a graph, and otherwise places in a row."""
        size = axis.size(survey) or 0
        if count >= size:
            may_repeat = not (self.is_numerical or axis.references)
            return [place % size for place in range(count if may_repeat else size)]
        first = rng.choice((0, rng.randint(0, size - count)))
        preferred = list(range(first, first + count))
        named = _named_places(axis, survey)
        names = axis.names(survey)
        if count and len(names) == size and (edges := rules.links(axis, survey)):
            place_of = {name: place for place, name in enumerate(names)}
            near = rules.reached(edges, names[min(named, default=first)])
            preferred = [*(place_of[name] for name in near if name in place_of), *preferred]
        return sorted(list(dict.fromkeys([*named, *preferred]))[: max(count, len(named))])

    def _if_valid(self, steps: list[Step], tree: Spec) -> list[Step] | None:
        if not self._holds(self._layout.survey(tree)):
            return None
        changed = with_tree(steps, unfolded(tree))
        return changed if self._tables.admit(changed) else None

    def _holds(self, survey: Survey) -> bool:
        return all(rule.holds(survey) for rule in self._rules) and all(test(survey) for test in self._conditions)

    def _is_numerical(self) -> bool:
        """Whether the floats form a matrix, several arrays, shares, the weights of a graph, or a problem's record."""
        layout = self._layout
        in_arrays = [path for path in self._floats if ITEM in path and path[: path.index(ITEM)] in layout.arrays]
        rows = {path for axis in self._axes for path in axis.collections if path[-1] is ITEM}
        if any(path[:-1] in rows for path in self._floats) or len(in_arrays) > 1 or self._shares:
            return True
        vectors = [
            path[:-1] for path in self._floats if path[-1] is ITEM or (type(path[-1]), type(path[-2])) == (int, str)
        ]
        in_record = any(len(path) > ARGUMENT_DEPTH and ITEM not in path for path in vectors)
        is_weighted = any(axis.references for axis in self._axes) and any(ITEM in path for path in self._floats)
        has_texts = any(ITEM in path and are_all(specs, str) for path, specs in layout.pooled.items())
        return (in_record or is_weighted) and not has_texts

    def _of_axes(self, surveys: list[Survey]) -> Iterator[Callable[[Survey], bool]]:
        """Propose the conditions on sizes and references."""
        for axis in self._axes:
            if not axis.is_plain:
                yield partial(_fits, axis)
            is_matrix = any(ITEM in path for path in axis.collections)
            smallest = _SMALLEST_PROBLEM if self.is_numerical else int(is_matrix or bool(axis.references))
            yield from (partial(_has_at_least, axis, size) for size in range(1, smallest + 1))
            if axis.references and sum(len(rules.links(axis, survey)) for survey in surveys) >= rules.FEWEST_VALUES:
                yield from (partial(_is_graph, axis, test) for test in rules.GRAPH_TESTS)
        # A tall matrix stays tall, and a kernel stays shorter than its signal.
        if self.is_numerical and not any(axis.references for axis in self._axes):
            yield from (partial(_is_no_longer, *pair) for pair in itertools.permutations(self._axes, 2))


def _has_at_least(axis: Axis, size: int, survey: Survey) -> bool:
    return all(stated >= size for stated in axis.stated_sizes(survey))


def _is_no_longer(one: Axis, other: Axis, survey: Survey) -> bool:
    return (one.size(survey) or 0) <= (other.size(survey) or 0)


def _is_graph(axis: Axis, test: Callable[..., bool], survey: Survey) -> bool:
    return _fits(axis, survey) and test(rules.links(axis, survey), axis.names(survey))


def _obeyed(proposed: Iterator[rules.Rule], surveys: list[Survey]) -> list[rules.Rule]:
    return [rule for rule in proposed if all(map(rule.holds, surveys))]


def _fits(axis: Axis, survey: Survey) -> bool:
    """Whether all parts agree on the axis's size, and all references are to places that exist."""
    sizes = set(axis.stated_sizes(survey))
    if len(sizes) > 1 or not all(0 <= size <= _LARGEST_SIZE for size in sizes):
        return False
    names = set(axis.names(survey)) if axis.labels else axis.names(survey)
    values = (value for path in (*axis.references, *axis.singles) for value in survey.get(path, []))
    return all(type(value) in (int, str) and value in names for value in values)


def _named_places(axis: Axis, survey: Survey) -> set[int]:
    """Return the places that single values name. They stay in a sub-problem, and do not move in a relabelling."""
    names = axis.names(survey)
    return {names.index(value) for path in axis.singles for value in survey.get(path, []) if value in names}


def _normalised(shares: Spec, _path: Path) -> Spec:
    values = schema.children(shares) if type(shares) is list else []
    total = sum(values) if are_all(values, int, float) else 0
    return schema.with_children(shares, [value / total for value in values]) if total else shares


def _scaling(factor: float) -> Callable[[Spec, Path], Spec]:
    return lambda spec, _path: spec * factor if type(spec) is float else spec
