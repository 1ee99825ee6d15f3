"""Says which classes of other libraries are data, and of what kind. They are known by name, and never imported.

`data_encoding` stores a value of each kind, and `data_parts` says what is compared of it.
"""

from __future__ import annotations

import functools

# This has the kind of each class, by its package and its name. A subclass has the kind of its nearest base here.
KINDS = {
    "numpy.ndarray": "array",
    "numpy.MaskedArray": "masked array",
    "numpy.generic": "scalar",
    "torch.Tensor": "tensor",
    "scipy.spmatrix": "sparse",
    "scipy.sparray": "sparse",
    "pandas.DataFrame": "pandas table",
    "pandas.Series": "pandas table",
    "pandas.Index": "pandas table",
    "pandas.ExtensionArray": "pandas array",
    "pandas.Timestamp": "timestamp",
    "pandas.Timedelta": "pandas scalar",
    "pandas.Period": "pandas scalar",
    "pandas.Interval": "pandas scalar",
    "pandas.NaTType": "pandas scalar",
    "pandas.NAType": "pandas scalar",
    "pandas.BaseGroupBy": "groups",
    "pandas.ExtensionDtype": "dtype",
    "numpy.dtype": "dtype",
    "polars.LazyFrame": "query",
    "polars.DataFrame": "polars table",
    "polars.Series": "polars table",
    "pyarrow.Table": "arrow table",
    "pyarrow.RecordBatch": "arrow table",
    "pyarrow.Array": "arrow table",
    "pyarrow.ChunkedArray": "arrow table",
    "networkx.Graph": "graph",
    "networkx.DiGraph": "graph",
    "networkx.MultiGraph": "graph",
    "networkx.MultiDiGraph": "graph",
    "datetime.tzinfo": "zone",
    "werkzeug.Response": "response",
    "django.HttpResponseBase": "response",
    "starlette.Response": "response",
    "httpx.Response": "response",
    "requests.Response": "response",
}


def kind_of(value: object) -> tuple[str, type]:
    """Return the kind of data that a value is, and the base class that says so. The kind is "" for any other value."""
    value_type: type = type(value)
    return _kind_of_class(value_type)


@functools.cache
def _kind_of_class(value_type: type) -> tuple[str, type]:
    for base in value_type.__mro__:
        if kind := KINDS.get(f"{package_of(base)}.{base.__name__}"):
            return kind, base
    return "", value_type


def package_of(value_type: type) -> str:
    return str(value_type.__module__).partition(".")[0]
