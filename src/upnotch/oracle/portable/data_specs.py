"""Turns the spec of a frame, a sparse matrix, a graph or the like into the calls of its library that make it.

A replay makes those calls, and a message prints them, so what is shown is what was tried. `schema` describes the
specs. Their lists may have been varied at will, and the value that comes of them is still a valid one.
"""

from __future__ import annotations

import ast
import datetime
from collections.abc import Iterable
from typing import Any, Callable

from . import schema
from .schema import Spec, call, named_global

_FILL_GRAPH = ["lambda", [], "(lambda graph, **parts: graph.update(**parts) or graph)"]
_SET_ATTRIBUTES = ["lambda", [], "(lambda value, **attributes: vars(value).update(attributes) or value)"]
_NANOSECONDS_PER_UNIT = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}
_EPOCH = datetime.datetime(1970, 1, 1)


def as_call(spec: Spec) -> Spec:
    """Return the "call" spec that makes the same value as a spec with one of the tags in `schema.DATA`."""
    tag, children, detail = spec
    return _MAKERS[tag](children, detail)


def dtype_of(detail: str) -> Any:
    """Return what numpy takes as the dtype of an "ndarray". That of a structured array is stored as its source."""
    return ast.literal_eval(detail) if detail.startswith("[") else detail


def method(owner: Spec, name: str, /, *args: Spec, **kwargs: Spec) -> Spec:
    """Return the spec of what a method gives."""
    return call(["attribute", [owner], name], *args, **kwargs)


def listed(items: Iterable[Spec]) -> Spec:
    return ["list", list(items), None]


def _tuple(*items: Spec) -> Spec:
    return ["tuple", list(items), None]


def _dict(keys: Iterable[Spec], values: Iterable[Spec]) -> Spec:
    return ["dict", [["pair", list(pair), None] for pair in zip(keys, values)], ""]


def _masked(parts: list[Spec], _: None) -> Spec:
    data, mask = parts
    # The mask is repeated or cut to fit, since the two may have been resized differently.
    if _shape(mask) != _shape(data):
        mask = call(named_global("numpy", "resize"), mask, _tuple(*_shape(data)))
    return call(named_global("numpy", "ma.array"), data, mask=mask)


def _shape(array: Spec) -> list[int]:
    (rows,) = schema.children(array)
    shape = []
    while schema.tag(rows) == "list":
        shape.append(len(schema.children(rows)))
        rows = next(iter(schema.children(rows)), None)
    return shape


def _converted(parts: list[Spec], how: dict[str, Any]) -> Spec:
    """`how` has a "function" to call on the value, or a "method" of it, with "args", "kwargs" and "attributes"."""
    (value,) = parts
    args, kwargs = how.get("args", ()), how.get("kwargs", {})
    if "method" in how:
        made = method(value, how["method"], *args, **kwargs)
    else:
        made = call(how["function"], value, *args, **kwargs)
    return call(_SET_ATTRIBUTES, made, **how["attributes"]) if how.get("attributes") else made


def _timestamp(parts: list[Spec], unit: str | None) -> Spec:
    made = call(named_global("pandas", "Timestamp"), *parts)
    # pandas has had other units than nanoseconds since its version 2. It gives a datetime microseconds.
    return made if unit in (None, "us") else method(made, "as_unit", unit)


def _table(columns: list[Spec], layout: dict[str, Any]) -> Spec:
    """`layout` has the "library" and the "class", and describes the "columns" and the levels of the "index"."""
    length = min(len(schema.children(column)) for column in columns)
    cells = [schema.children(column)[:length] for column in columns]
    if layout["library"] == "pandas":
        return _pandas_table(cells, layout)
    library = layout["library"]
    labels = [column["label"] for column in layout["columns"]]
    arrays = [
        call(named_global("polars", "Series"), column["label"], listed(items), dtype=column["type"])
        if library == "polars"
        else call(named_global("pyarrow", "array"), listed(items), type=column["type"])
        for column, items in zip(layout["columns"], cells)
    ]
    if layout["class"] in ("Series", "Array"):
        return arrays[0]
    if layout["class"] == "ChunkedArray":
        return call(named_global("pyarrow", "chunked_array"), listed(arrays))
    if library == "polars":
        return call(named_global("polars", "DataFrame"), listed(arrays))
    maker = "table" if layout["class"] == "Table" else "record_batch"
    return call(named_global("pyarrow", maker), listed(arrays), names=listed(labels))


def _pandas(name: str, /, *args: Spec, **kwargs: Spec) -> Spec:
    """Return the spec of a call of pandas. A named argument that is None is left out."""
    return call(named_global("pandas", name), *args, **{key: spec for key, spec in kwargs.items() if spec is not None})


def _pandas_table(cells: list[list[Spec]], layout: dict[str, Any]) -> Spec:
    depth = len(layout["index"])
    index = _pandas_index(cells[:depth], len(cells[0]), layout)
    if layout["class"] == "Index":
        return index
    if layout["class"] == "Series":
        table = _pandas_column("Series", cells[depth], layout["columns"][0], layout["columns"][0]["label"])
    else:
        series = [_pandas_column("Series", *pair, None) for pair in zip(cells[depth:], layout["columns"])]
        # "header" is the index of the columns, where a dict's keys would not give it.
        header = layout.get("header")
        labels = range(len(series)) if header else [column["label"] for column in layout["columns"]]
        table = _pandas("DataFrame", _dict(labels, series))
        if header:
            table = method(table, "set_axis", header, axis=1)
    return table if index is None else method(table, "set_axis", index)


def _pandas_index(cells: list[list[Spec]], length: int, layout: dict[str, Any]) -> Spec:
    """Return the spec of the index, or None for the default one. A regular index stays regular at any length."""
    if "range" in layout:
        start, step, name = layout["range"]
        is_default = (start, step, name) == (0, 1, None) and bool(layout["columns"])
        return None if is_default else _pandas("RangeIndex", start, start + step * length, step, name=name)
    if "dates" in layout:
        start, options = layout["dates"]
        return _pandas("date_range", start, periods=length, **options)
    levels = [_pandas_column("Index", items, level, level["label"]) for items, level in zip(cells, layout["index"])]
    return levels[0] if len(levels) == 1 else _pandas("MultiIndex.from_arrays", listed(levels))


def _pandas_column(maker: str, cells: list[Spec], column: dict[str, Any], name: Spec) -> Spec:
    if "categories" in column:
        count = column["categories"]
        codes = [code % count if type(code) is int and count else -1 for code in cells]
        return _pandas(maker, _pandas("Categorical.from_codes", listed(codes), dtype=column["type"]), name=name)
    if "times" in column:
        # A cell counts steps from the earliest time, so that a varied date is still a date, and a near one.
        origin, step, unit = column["times"]
        amounts = [origin + step * cell if type(cell) is int else None for cell in cells]
        is_span = column["type"].startswith("timedelta")
        cells = [_time_text(amount, unit, is_span, has_zone="," in column["type"]) for amount in amounts]
    return _pandas(maker, listed(cells), dtype=column["type"], name=name)


def _time_text(amount: int | None, unit: str, is_span: bool, has_zone: bool) -> str | None:
    """Write a span, or a moment in UTC, as pandas reads it. `amount` counts units, since 1970 for a moment."""
    if amount is None:
        return None
    if is_span:
        return f"{amount}{unit}"
    seconds, nanoseconds = divmod(amount * _NANOSECONDS_PER_UNIT[unit], 10**9)
    try:
        text = (_EPOCH + datetime.timedelta(seconds=seconds)).isoformat()
    except OverflowError:
        return None
    return text + f".{nanoseconds:09}".rstrip(".0") + ("Z" if has_zone else "")


def _sparse(parts: list[Spec], layout: dict[str, Any]) -> Spec:
    """`layout` has the "class", the "dtype" and the "largest" size, and says whether the matrix is "symmetric"."""
    sizes, *lists = map(schema.children, parts)
    # A varied size may be any number, and a huge one would take all the memory.
    height, width = (min(max(size, 1), layout["largest"]) for size in (sizes[0], sizes[-1]))
    entries = {}
    for row, column, value in zip(*lists):
        entries[row % height, column % width] = value
        if layout["symmetric"]:
            entries[column % width, row % height] = value
    places = _tuple(listed(row for row, _ in entries), listed(column for _, column in entries))
    data = _tuple(listed(entries.values()), places)
    sparse_format, _, flavour = layout["class"].partition("_")
    # Only these formats can be made from their entries at once.
    is_direct = sparse_format in ("coo", "csr", "csc")
    maker = named_global("scipy.sparse", layout["class"] if is_direct else f"coo_{flavour}")
    matrix = call(maker, data, shape=_tuple(height, width), dtype=layout["dtype"])
    return matrix if is_direct else method(matrix, "asformat", sparse_format)


def _graph(parts: list[Spec], layout: dict[str, Any]) -> Spec:
    """`layout` has the "class" and the graph's own "attributes", and says whether it has "loops"."""
    names, node_data, *edge_lists = map(schema.children, parts)
    nodes = [_tuple(name, data) if schema.children(data) else name for name, data in zip(names, node_data)]
    edges = []
    for start, end, data in zip(*edge_lists) if nodes else ():
        ends = [names[start % len(nodes)], names[end % len(nodes)]]
        if layout["loops"] or ends[0] != ends[1]:
            edges.append(_tuple(*ends, data) if schema.children(data) else _tuple(*ends))
    empty = call(named_global("networkx", layout["class"]), **layout["attributes"])
    return call(_FILL_GRAPH, empty, nodes=listed(nodes), edges=listed(edges))


_MAKERS: dict[str, Callable[[list[Spec], Any], Spec]] = {
    "masked": _masked,
    "converted": _converted,
    "Timestamp": _timestamp,
    "table": _table,
    "sparse": _sparse,
    "graph": _graph,
}
