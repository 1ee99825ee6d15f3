"""Stores the values of data libraries as specs that are open to variation. `schema` describes those specs.

Each function takes the value, and the encoder for its parts. It returns None, or raises, for a value that is too
unusual for its spec. Such a value is pickled.
"""

from __future__ import annotations

import datetime
import math
import sys
from typing import Any, Callable

from ....oracle.portable.data_specs import listed, method
from ....oracle.portable.schema import Spec, call, named_global, nodes, tag
from . import builder
from .data_kinds import kind_of, package_of
from .views import Viewer

Encode = Callable[[Any], Spec]

# These are numpy's letters for booleans, signed and unsigned integers, and floats.
_REAL_DTYPES = "biuf"
# These are its letters for spans of time and for moments.
_TIME_DTYPES = "mM"
_PLAIN_CELLS = (bool, int, float, str, type(None))


def encode(value: Any, parts: Encode) -> Spec:
    """Return the spec of a data library's value, and None for any other value."""
    kind, base = kind_of(value)
    if kind not in _ENCODERS:
        return None
    spec = _ENCODERS[kind](value, parts)
    is_subclass = type(value) is not base and kind in ("array", "masked array", "tensor")
    is_foreign = package_of(type(value)) != package_of(base) and kind not in ("zone", "scalar")
    if spec and (is_subclass or is_foreign):
        spec = _as_subclass(value, kind, spec, parts)
    return spec if spec and _rebuilds(spec, value) else None


def _rebuilds(spec: Spec, value: Any) -> bool:
    """Whether a spec gives back the same value. These libraries have more special cases than any spec can know."""
    # An object of the project's inside the value is the result of an earlier call, which is not made again for this.
    if any(tag(node) == "ref" for node in nodes(spec)):
        return True
    rebuilt = builder.build(spec, {})
    return type(rebuilt) is type(value) and repr(Viewer()(rebuilt)) == repr(Viewer()(value))


def _as_subclass(value: Any, kind: str, plain: Spec, parts: Encode) -> Spec:
    """Return the spec that gives a plain value this value's class, and the attributes which that class has added."""
    cls = parts(type(value))
    own = getattr(value, "__dict__", {})
    if kind == "array":
        how = {"method": "view", "args": [cls]}
    else:
        how = {"method": "as_subclass", "args": [cls]} if kind == "tensor" else {"function": cls}
        # The library keeps its own state in private attributes, and that of a graph in "graph" and in its views.
        own = {name: part for name, part in own.items() if name[0] != "_" and name != "graph"}
        own = {name: part for name, part in own.items() if not hasattr(kind_of(value)[1], name)}
    return ["converted", [plain], {**how, "attributes": {name: parts(part) for name, part in own.items()}}]


def _array(value: Any, parts: Encode) -> Spec:
    array = sys.modules["numpy"].asarray(value)
    # Nested lists cannot tell the shape of an empty array, nor an item that is a sequence from one more dimension.
    if array.ndim > 1 and not array.size:
        return None
    if array.dtype.kind == "O" and not all(type(item) in _PLAIN_CELLS for item in array.flat):
        return None
    rows = parts(array.tolist())
    if array.dtype.names:
        return ["ndarray", [_with_rows(rows)], repr(array.dtype.descr)]
    spec = ["ndarray", [rows], array.dtype.str]
    if array.flags.f_contiguous and not array.flags.c_contiguous:
        return ["converted", [spec], {"function": named_global("numpy", "asfortranarray")}]
    return spec


def _with_rows(spec: Spec) -> Spec:
    """Mark the tuples of a structured array as rows, which never gain or lose a field."""
    _tag, children, _detail = spec
    return ["row", children, None] if tag(spec) == "tuple" else listed(map(_with_rows, children))


def _masked_array(value: Any, parts: Encode) -> Spec:
    numpy = sys.modules["numpy"]
    arrays = (numpy.asarray(value.data), numpy.ma.getmaskarray(value))
    return ["masked", [_array(array.copy(order="C"), parts) for array in arrays], None]


def _scalar(value: Any, parts: Encode) -> Spec:
    if value.dtype.kind in _REAL_DTYPES and type(value.item()) in _PLAIN_CELLS:
        return ["npscalar", [value.item()], value.dtype.str]
    if value.dtype.kind in _TIME_DTYPES:
        return method(call(named_global("numpy", "int64"), int(value.astype("int64"))), "astype", str(value.dtype))
    return ["npscalar", [parts(value.item())], value.dtype.str] if value.dtype.kind in "cSU" else None


def _tensor(value: Any, parts: Encode) -> Spec:
    options = {"dtype": named_global("torch", str(value.dtype).partition(".")[2])}
    if value.requires_grad:
        options["requires_grad"] = True
    if value.device.type != "cpu":
        options["device"] = str(value.device)
    return ["converted", [parts(value.tolist())], {"function": named_global("torch", "tensor"), "kwargs": options}]


def _sparse(value: Any, parts: Encode) -> Spec:
    height, width = value.shape
    is_symmetric = height == width and (value != value.T).nnz == 0
    entries = value.tocoo(copy=True)
    if value.format == "coo":
        entries.sum_duplicates()
    kept = entries.row <= entries.col if is_symmetric else slice(None)
    lists = [parts(array[kept].tolist()) for array in (entries.row, entries.col, entries.data)]
    sizes = ["row", [int(height)] if height == width else [int(height), int(width)], None]
    flavour = "matrix" if kind_of(value)[1].__name__ == "spmatrix" else "array"
    layout = {"class": f"{value.format}_{flavour}", "dtype": str(value.dtype), "symmetric": bool(is_symmetric)}
    return ["sparse", [sizes, *lists], {**layout, "largest": int(max(height, width))}]


def _graph(value: Any, parts: Encode) -> Spec:
    places = {node: place for place, node in enumerate(value)}
    edges = list(value.edges(data=True))
    lists = [
        list(places),
        [dict(data) for _node, data in value.nodes(data=True)],
        [places[start] for start, _end, _data in edges],
        [places[end] for _start, end, _data in edges],
        [dict(data) for _start, _end, data in edges],
    ]
    layout = {
        "class": kind_of(value)[1].__name__,
        "attributes": {name: parts(part) for name, part in value.graph.items()},
        "loops": any(start == end for start, end, _data in edges),
    }
    return ["graph", [parts(items) for items in lists], layout]


def _timestamp(value: Any, parts: Encode) -> Spec:
    return None if value.nanosecond else ["Timestamp", [parts(value.to_pydatetime())], getattr(value, "unit", None)]


def _pandas_scalar(value: Any, parts: Encode) -> Spec:
    name = type(value).__name__
    if name == "Timedelta":
        return ["converted", [parts(value.to_pytimedelta())], {"function": named_global("pandas", name)}]
    if name == "Period":
        return call(named_global("pandas", name), str(value), value.freqstr)
    if name == "Interval":
        return call(named_global("pandas", name), parts(value.left), parts(value.right), value.closed)
    return named_global("pandas", name.removesuffix("Type"))


def _zone(value: Any, parts: Encode) -> Spec:
    package = package_of(type(value))
    if value is datetime.timezone.utc:
        return named_global("datetime", "timezone.utc")
    if package == "datetime":
        return call(named_global("datetime", "timezone"), *map(parts, value.__getinitargs__()))
    if package == "zoneinfo" and value.key:
        return call(named_global("zoneinfo", "ZoneInfo"), value.key)
    if package == "pytz" and value.zone:
        return _pytz_zone(value, parts)
    if package == "dateutil" and type(value).__name__ in ("tzutc", "tzlocal"):
        return call(named_global("dateutil.tz", type(value).__name__))
    if package == "dateutil" and type(value).__name__ == "tzoffset":
        return call(named_global("dateutil.tz", "tzoffset"), value.tzname(None), parts(value.utcoffset(None)))
    if package == "dateutil":
        name = value._filename.rpartition("zoneinfo/")[2]
        return call(named_global("dateutil.tz", "gettz"), name) if sys.modules["dateutil.tz"].gettz(name) else None
    return None


def _pytz_zone(value: Any, parts: Encode) -> Spec:
    """pytz has an object for each offset that a zone has had. It is found by a day on which that offset held."""
    zone = sys.modules["pytz"].timezone(value.zone)
    spec = call(named_global("pytz", "timezone"), value.zone)
    if zone is value:
        return spec
    changes = reversed(zone._utc_transition_times[1:])
    day = next(
        day for day in (change + datetime.timedelta(2) for change in changes) if zone.localize(day).tzinfo is value
    )
    return ["attribute", [method(spec, "localize", parts(day))], "tzinfo"]


def _pandas_table(value: Any, parts: Encode) -> Spec:
    pandas = sys.modules["pandas"]
    layout: dict[str, Any] = {"library": "pandas", "class": kind_of(value)[1].__name__}
    if isinstance(value, pandas.DataFrame):
        named = list(value.items())
        if not (value.columns.is_unique and _is_inferred(value.columns)):
            layout["header"] = parts(value.columns)
    else:
        named = [(value.name, value)] if isinstance(value, pandas.Series) else []
    index = value if isinstance(value, pandas.Index) else value.index
    levels = []
    if isinstance(index, pandas.RangeIndex):
        layout["range"] = [int(index.start), int(index.step), parts(index.name)]
    elif isinstance(index, pandas.DatetimeIndex) and index.freq and len(index):
        options = {"freq": index.freqstr, "name": parts(index.name), "unit": getattr(index, "unit", None)}
        layout["dates"] = [parts(index[0]), options]
    else:
        levels = [(name, index.get_level_values(level)) for level, name in enumerate(index.names)]
    columns = [_pandas_column(label, column, parts) for label, column in levels + named]
    described = [description for _cells, description in columns]
    layout.update(index=described[: len(levels)], columns=described[len(levels) :])
    # A range has no cells, so a list of blanks gives its length.
    return ["table", [cells for cells, _description in columns] or [parts([None] * len(index))], layout]


def _is_inferred(labels: Any) -> bool:
    """Whether pandas would make this index of its labels alone."""
    inferred = sys.modules["pandas"].Index(list(labels))
    return type(inferred) is type(labels) and inferred.dtype == labels.dtype and not any(labels.names)


def _pandas_column(label: Any, column: Any, parts: Encode) -> tuple[Spec, dict[str, Any]]:
    """Return the list of the cells of a series or an index, and its description for the table's layout."""
    dtype = column.dtype
    description = {"label": parts(label), "type": str(dtype)}
    are_missing = column.isna().tolist()
    if dtype.name == "category":
        categories = call(named_global("pandas", "CategoricalDtype"), parts(dtype.categories), bool(dtype.ordered))
        description.update(type=categories, categories=len(dtype.categories))
        cells = column.array.codes.tolist()
    elif dtype.kind in _TIME_DTYPES and hasattr(column.array, "asi8"):
        amounts = column.array.asi8.tolist()
        present = [amount for amount, is_missing in zip(amounts, are_missing) if not is_missing]
        origin = min(present, default=0)
        step = math.gcd(*(amount - origin for amount in present)) or 1
        description["times"] = [origin, step, getattr(column.array, "unit", "ns")]
        cells = [(amount - origin) // step for amount in amounts]
    else:
        cells = column.tolist()
    # numpy's own types hold NaN, and a column of objects has to keep the kind of blank that it has.
    if package_of(type(dtype)) != "numpy" or "times" in description:
        cells = [None if is_missing else cell for cell, is_missing in zip(cells, are_missing)]
    return parts(cells), description


def _polars_table(value: Any, parts: Encode) -> Spec:
    series = value.get_columns() if hasattr(value, "get_columns") else [value]
    columns = [{"label": each.name, "type": _polars_type(each.dtype, parts)} for each in series]
    layout = {"library": "polars", "class": kind_of(value)[1].__name__, "columns": columns}
    return ["table", [parts(each.to_list()) for each in series], layout]


def _polars_type(dtype: Any, parts: Encode) -> Spec:
    name = str(dtype)
    if name.startswith("Datetime("):
        return call(named_global("polars", "Datetime"), dtype.time_unit, dtype.time_zone)
    return named_global("polars", name) if name.isidentifier() else parts(dtype)


def _arrow_table(value: Any, parts: Encode) -> Spec:
    named = list(zip(value.schema.names, value.columns)) if hasattr(value, "schema") else [(None, value)]
    columns = [{"label": label, "type": _arrow_type(array.type, parts)} for label, array in named]
    layout = {"library": "pyarrow", "class": kind_of(value)[1].__name__, "columns": columns}
    return ["table", [parts(array.to_pylist()) for _label, array in named], layout]


def _arrow_type(dtype: Any, parts: Encode) -> Spec:
    try:
        sys.modules["pyarrow"].type_for_alias(str(dtype))
    except ValueError:
        return parts(dtype)
    return str(dtype)


_ENCODERS: dict[str, Callable[[Any, Encode], Spec]] = {
    "array": _array,
    "masked array": _masked_array,
    "scalar": _scalar,
    "tensor": _tensor,
    "sparse": _sparse,
    "graph": _graph,
    "timestamp": _timestamp,
    "pandas scalar": _pandas_scalar,
    "zone": _zone,
    "pandas table": _pandas_table,
    "polars table": _polars_table,
    "arrow table": _arrow_table,
}
