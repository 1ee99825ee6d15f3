"""Makes a sub-problem of an input, or relabels it, by choosing places along one of its axes.

Every collection along the axis keeps the same places, counts follow, and references are renumbered. An item that
refers to a place that is gone goes too. So a principal submatrix or an induced subgraph comes out, and those keep most
of what the whole had, be it positive definiteness, the triangle inequality or freedom from cycles.
"""

from __future__ import annotations

from . import schema
from .axes import Axis, enclosing
from .layout import ITEM, Layout, Path, Survey, item_lists
from .schema import Spec

# This stands for a reference to a place that is gone, until the item around it is dropped.
_GONE: Spec = ["gone", [], None]


def selected(tree: Spec, survey: Survey, layout: Layout, axes: list[Axis], axis: Axis, places: list[int]) -> Spec:
    """Return the tree with just these places of `axis`, in this order. `survey` is that of the tree."""
    names = axis.names(survey)
    kept = [(new, old) for new, old in enumerate(places) if old < len(names)]
    renamed = {names[old]: names[old] if axis.labels else axis.base + new for new, old in reversed(kept)}
    holders = {enclosing(path) for path in axis.references}
    # Lists that run side by side, such as the starts, ends and weights of edges, have to lose the same items.
    for other in axes:
        paths = [path for path in axis.references if enclosing(path) in other.collections and path.count(ITEM) == 1]
        if other is not axis and other.is_shared and paths:
            rows = enumerate(zip(*(survey.get(path, []) for path in paths)))
            staying = [place for place, row in rows if all(value in renamed for value in row)]
            tree = _gathered(tree, layout, other, staying)

    def change(spec: Spec, path: Path) -> Spec:
        if type(spec) is not list:
            return renamed.get(spec, _GONE if ITEM in path else spec)
        if path not in holders:
            return spec
        return schema.with_children(spec, [item for item in schema.children(spec) if _GONE not in schema.nodes(item)])

    tree = _gathered(tree, layout, axis, places)
    return layout.rebuilt(tree, change, {*axis.references, *axis.singles, *holders})


def _gathered(tree: Spec, layout: Layout, axis: Axis, places: list[int]) -> Spec:
    """Keep these places in the collections along the axis. A permutation loses its items by their values instead."""

    def change(spec: Spec, path: Path) -> Spec:
        if path in axis.counts:
            return len(places)
        # Where one call has an array, another may have a series, whose children are its columns and not its rows.
        if schema.tag(spec) == "table":
            return schema.with_children(spec, [change(column, path) for column in schema.children(spec)])
        items = next(iter(item_lists([spec])), [])
        return schema.with_children(spec, [items[place] for place in places if place < len(items)]) if items else spec

    # The outer collections are cut first, so that no time goes on the rows that they lose.
    for path in sorted({*axis.collections, *axis.counts} - set(axis.permutations), key=len):
        tree = layout.rebuilt(tree, change, {path})
    return tree
