"""Says what is compared of a frame, a tensor, a graph, a date and the like: its data, and none of its machinery.

`data_kinds` says which classes these are. Their parts are plain values and numpy arrays. Each has a label, which is the
Python that reads it from the value, such as ".index" or "['price']".
"""

from __future__ import annotations

import decimal
import sys
from typing import Any, Callable

from . import responses
from .data_kinds import kind_of, package_of

Parts = dict[str, Any]

# A wider frame has one part for all of its columns.
_MOST_LABELLED_COLUMNS = 32
# A decimal with more digits than this comes of a division, and its last ones depend on the order of the operations.
_MOST_EXACT_DIGITS = 24
_INEXACT_DECIMALS = decimal.Context(prec=16)
# An entry of a sparse matrix is a zero that rounding has left, if it is under this many epsilons of the largest.
_LEFTOVER_EPSILONS = 16
_UTC_NAMES = ("UTC", "Etc/UTC")
_EAGER_PACKAGES = ("numpy", "pandas", "scipy", "torch", "polars", "pyarrow")


def parts_of(value: Any) -> Parts | None:
    """Return the parts of a data library's value, and None for any other value or for one that cannot be read."""
    kind, _base = kind_of(value)
    if kind not in _READERS:
        return None
    try:
        return {**_READERS[kind](value), **_added_attributes(value)}
    except Exception:
        return None


def is_eager(value: Any) -> bool:
    """Whether this is a library's own array, frame or the like, so that reading it runs none of the project's code."""
    return kind_of(value)[0] not in ("", "query", "groups") and package_of(type(value)) in _EAGER_PACKAGES


def class_name(value: Any) -> str:
    """Return the name by which a value's class is compared. A library's own subclass counts as its base."""
    kind, base = kind_of(value)
    package = package_of(type(value))
    if package != package_of(base):
        return f"{package_of(base)}.{base.__name__}" if type(value).__name__[0] == "_" else type(value).__name__
    if kind == "response":
        return "Response"
    return f"{package}.{(type(value) if kind in ('sparse', 'array') else base).__name__}"


def _added_attributes(value: Any) -> Parts:
    """Return the public fields and properties that a project's subclass has added to a library's class."""
    kind, base = kind_of(value)
    if kind == "response" or package_of(type(value)) == package_of(base):
        return {}
    added = (name for name in dir(value) if name[0] != "_" and name != "graph" and not hasattr(base, name))
    own = {*getattr(value, "__dict__", ()), *dir(type(value))}
    attributes = {f".{name}": getattr(value, name, None) for name in added if name in own}
    return {label: part for label, part in attributes.items() if not callable(part)}


def exact_source(value: Any) -> str:
    """Return the Python that makes a moment, a zone, a decimal or a fraction, and "" for any other value.

    A zone counts by its name and its offset, whichever library it comes from.
    """
    name = f"{package_of(type(value))}.{type(value).__name__}"
    if name in ("datetime.datetime", "pandas.Timestamp"):
        zone = _zone_name(value.tzinfo)
        if name == "pandas.Timestamp":
            return f"{name}({value.isoformat()!r}, tz={zone!r})" if zone else f"{name}({value.isoformat()!r})"
        moment = f"{name}.fromisoformat({value.isoformat()!r})"
        return f"{moment}.astimezone(zoneinfo.ZoneInfo({zone!r}))" if zone else moment
    if name == "decimal.Decimal":
        is_inexact = len(value.as_tuple().digits) > _MOST_EXACT_DIGITS and "." in str(value)
        return f"{name}('{_INEXACT_DECIMALS.normalize(value) if is_inexact else value}')"
    if name == "fractions.Fraction":
        # Python refuses to write a huge integer in decimal digits.
        terms = (hex(term) if term.bit_length() > sys.float_info.max_exp else term for term in value.as_integer_ratio())
        return "{}({}, {})".format(name, *terms)
    if name in ("numpy.datetime64", "numpy.timedelta64"):
        return repr(value).replace("np.", "numpy.")
    kind, _base = kind_of(value)
    if kind == "dtype":
        return f"dtype({str(value)!r})"
    if kind == "pandas scalar":
        return "pandas." + repr(value).strip("<>")
    if kind == "zone" and package_of(type(value)) in ("datetime", "zoneinfo", "pytz", "dateutil"):
        zone = _zone_name(value)
        return f"zoneinfo.ZoneInfo({zone!r})" if zone else f"datetime.timezone({value.utcoffset(None)!r})"
    return ""


def _zone_name(zone: Any) -> str:
    """Return the name of a zone of zoneinfo, pytz or dateutil. A fixed offset, such as UTC, has none."""
    name = getattr(zone, "key", None) or getattr(zone, "zone", None) or getattr(zone, "_filename", "")
    name = str(name).rpartition("zoneinfo/")[2]
    return "" if name in _UTC_NAMES else name


def dtype_name(array: Any) -> str:
    """Return the name of an array's dtype. The room that it has for each text is no part of the data."""
    return {"U": "str", "S": "bytes"}.get(array.dtype.kind) or str(array.dtype)


def plain_items(array: Any) -> list[Any]:
    """Return the items of a flat array as Python's own values. A moment is a text, and a span counts its units."""
    kind = array.dtype.kind
    as_type = {"f": "float64", "c": "complex128", "M": "str", "m": "int64"}.get(kind)
    return list((array.astype(as_type) if as_type else array).tolist())


def _array(value: Any) -> Parts:
    array = sys.modules["numpy"].asarray(value)
    if array.dtype.names:
        return {".dtype.names": list(array.dtype.names), **{f"[{name!r}]": array[name] for name in array.dtype.names}}
    return {"": array}


def _masked_array(value: Any) -> Parts:
    """What lies under the mask is no part of the data."""
    numpy = sys.modules["numpy"]
    return {".mask": numpy.ma.getmaskarray(value), **_array(value.filled(numpy.zeros((), value.dtype)))}


def _tensor(value: Any) -> Parts:
    tensor = value.detach().cpu()
    tensor = (tensor.to_dense() if "sparse" in str(tensor.layout) else tensor).resolve_conj()
    dtype = str(value.dtype).partition(".")[2]
    try:
        numbers = (tensor.float() if dtype == "bfloat16" else tensor).numpy()
    except RuntimeError:
        # PyTorch can be installed without numpy.
        numbers = tensor.tolist()
    return {".dtype": dtype, ".device": value.device.type, ".requires_grad": value.requires_grad, "": numbers}


def _sparse(value: Any) -> Parts:
    """The entries are put in order. Whether a zero is stored, or an entry stored in two pieces, does not count."""
    matrix = value.tocsr(copy=True)
    matrix.sum_duplicates()
    if matrix.dtype.kind in "fc" and matrix.nnz:
        sizes = abs(matrix.data)
        numpy = sys.modules["numpy"]
        largest = sizes[numpy.isfinite(sizes)].max(initial=0)
        matrix.data[sizes < _LEFTOVER_EPSILONS * numpy.finfo(matrix.dtype).eps * largest] = 0
    matrix.eliminate_zeros()
    entries = matrix.tocoo()
    return {
        ".shape": tuple(map(int, value.shape)),
        ".tocoo().row": entries.row.astype("int64"),
        ".tocoo().col": entries.col.astype("int64"),
        ".tocoo().data": entries.data,
    }


def _graph(value: Any) -> Parts:
    """The order in which nodes and edges were added does not count, nor which end of an undirected edge came first."""
    ordered = sorted(value, key=None if len(set(map(type, value))) == 1 and _can_sort(value) else repr)
    places = {node: place for place, node in enumerate(ordered)}
    edges = []
    for start, end, *rest in value.edges(data=True, keys=True) if value.is_multigraph() else value.edges(data=True):
        ends = [places[start], places[end]]
        edges.append((ends if value.is_directed() else sorted(ends), repr(rest[:-1]), rest))
    edges.sort(key=lambda edge: edge[:2])
    return {
        ".graph": _by_name(value.graph),
        ".nodes": [(node, _by_name(value.nodes[node])) for node in ordered],
        ".edges": [(ordered[start], ordered[end], *key, _by_name(data)) for (start, end), _, (*key, data) in edges],
    }


def _can_sort(nodes: Any) -> bool:
    return type(next(iter(nodes))) in (int, float, str)


def _by_name(attributes: Any) -> dict[Any, Any]:
    return dict(sorted(attributes.items(), key=lambda pair: str(pair[0])))


def _pandas_table(value: Any) -> Parts:
    pandas = sys.modules["pandas"]
    if isinstance(value, pandas.Index):
        return _pandas_index("", value)
    if not len(value):
        # With no rows, types are whatever pandas has guessed. So are columns that were to come from the rows.
        labels = list(getattr(value, "columns", ()))
        return {".shape[0]": 0, **({".columns.tolist()": labels} if labels else {})}
    if isinstance(value, pandas.Series):
        own = {".shape[0]": len(value), ".name": value.name, ".dtype": _pandas_type(value.dtype)}
        return {**own, **_pandas_index(".index", value.index), ".values": _pandas_values(value)}
    header = {".columns.names": list(value.columns.names), ".dtypes": list(map(_pandas_type, value.dtypes))}
    columns = [(label, _pandas_values(column)) for label, column in value.items()]
    return {
        ".shape[0]": len(value),
        ".columns.tolist()": list(value.columns),
        **header,
        **_pandas_index(".index", value.index),
        **_labelled(columns),
    }


def _labelled(columns: list[tuple[Any, Any]]) -> Parts:
    parts = {f"[{label!r}]": values for label, values in columns}
    is_readable = len(parts) == len(columns) <= _MOST_LABELLED_COLUMNS
    return parts if is_readable else {".T.values": [values for _label, values in columns]}


def _pandas_index(path: str, index: Any) -> Parts:
    """A range counts as the numbers in it. An empty index has no type to speak of."""
    levels = [index.get_level_values(level) for level in range(index.nlevels)]
    parts = {f"{path}.names": list(index.names)}
    for number, level in enumerate(levels):
        level_path = f"{path}.get_level_values({number})" if len(levels) > 1 else path
        parts[f"{level_path}.values"] = _pandas_values(level) if len(level) else []
        parts[f"{level_path}.dtype"] = [_pandas_type(level.dtype)] if len(level) else []
    return parts


def _pandas_type(dtype: Any) -> Any:
    return ("category", dtype.categories.tolist(), bool(dtype.ordered)) if dtype.name == "category" else str(dtype)


def _pandas_values(column: Any) -> Any:
    """Return the cells of a series, an index or an array of pandas. A moment with a zone is given in UTC."""
    dtype = column.dtype
    if package_of(type(dtype)) == "numpy":
        return column.to_numpy()
    if dtype.kind == "M" and hasattr(dtype, "base"):
        return column.to_numpy(dtype=dtype.base)
    if dtype.kind == "f" and hasattr(dtype, "numpy_dtype"):
        return column.to_numpy(dtype=dtype.numpy_dtype, na_value=float("nan"))
    return [None if is_missing else cell for cell, is_missing in zip(column.tolist(), column.isna().tolist())]


def _pandas_array(value: Any) -> Parts:
    return {".dtype": _pandas_type(value.dtype), "": _pandas_values(value)}


def _polars_table(value: Any) -> Parts:
    series = value.get_columns() if hasattr(value, "get_columns") else [value]
    cells = [each.to_numpy() if _fits_numpy(each.dtype, each.null_count()) else each.to_list() for each in series]
    return _columnar([(each.name, each.dtype) for each in series], cells)


def _arrow_table(value: Any) -> Parts:
    named = list(zip(value.schema.names, value.columns)) if hasattr(value, "schema") else [("", value)]
    as_array = getattr(sys.modules.get("numpy"), "asarray", list)
    cells = [as_array(each) if _fits_numpy(each.type, each.null_count) else each.to_pylist() for _, each in named]
    return _columnar([(label, each.type) for label, each in named], cells)


def _fits_numpy(dtype: Any, missing_cells: int) -> bool:
    is_number = str(dtype).lower().startswith(("int", "uint", "float", "double"))
    return is_number and not missing_cells and "numpy" in sys.modules


def _columnar(types: list[tuple[str, Any]], cells: list[Any]) -> Parts:
    labelled = _labelled([(label, column) for (label, _type), column in zip(types, cells)])
    return {".schema": [(label, str(dtype)) for label, dtype in types], **labelled}


_READERS: dict[str, Callable[[Any], Parts]] = {
    "array": _array,
    "masked array": _masked_array,
    "tensor": _tensor,
    "sparse": _sparse,
    "graph": _graph,
    "pandas table": _pandas_table,
    "pandas array": _pandas_array,
    "polars table": _polars_table,
    "query": lambda query: {".collect()": query.collect()},
    "groups": lambda groups: {".obj": groups.obj, ".ngroup()": groups.ngroup()},
    "arrow table": _arrow_table,
    "response": responses.parts_of,
}
