"""Arrays, frames, graphs and the like are stored, rebuilt, varied and compared as data."""

import datetime
import json
import zoneinfo

import networkx
import numpy
import pandas
import pytest
import scipy.sparse

from upnotch.languages.python.probes import builder
from upnotch.languages.python.probes.encoder import Encoder
from upnotch.oracle.portable import schema

BERLIN = zoneinfo.ZoneInfo("Europe/Berlin")


def frame():
    return pandas.DataFrame(
        {
            "price": [1.5, numpy.nan, 3.0],
            "count": pandas.array([1, None, 3], dtype="Int64"),
            "name": ["a", None, "c"],
            "kind": pandas.Categorical(["x", "y", None], ordered=True),
            "day": pandas.to_datetime(["2020-01-01", None, "2020-01-05"]),
            "moment": pandas.date_range("2020-03-28", periods=3, tz="Europe/Berlin"),
            "span": pandas.to_timedelta([1, 2, 3], unit="h"),
        },
        index=pandas.Index([7, 8, 9], name="id"),
    )


VALUES = {
    "floats": numpy.arange(6, dtype="float32").reshape(2, 3),
    "column order": numpy.asfortranarray(numpy.arange(6).reshape(2, 3)),
    "texts": numpy.array(["a", "bc"]),
    "dates": numpy.array(["2020-01-01", "NaT"], dtype="datetime64[D]"),
    "structured": numpy.array([(1, 2.5), (3, 4.5)], dtype=[("a", "i4"), ("b", "f8")]),
    "masked": numpy.ma.array([1.0, 2.0], mask=[False, True]),
    "symmetric": scipy.sparse.csr_array([[2.0, 1.0], [1.0, 0.0]]),
    "sparse": scipy.sparse.lil_matrix([[0, 1, 0], [2, 0, 3]]),
    "frame": frame(),
    "two levels": frame().set_index(["kind", "day"]),
    "pivot": pandas.DataFrame([[1, 2]], columns=pandas.MultiIndex.from_tuples([("a", 1), ("a", 2)])),
    "series": pandas.Series([1.0, 2.0], pandas.date_range("2020-01-01", periods=2, freq="h"), name="x"),
    "index": pandas.Index(["a", "b"], name="key"),
    "graph": networkx.karate_club_graph().subgraph(range(5)).copy(),
    "multigraph": networkx.MultiDiGraph([("a", "b"), ("a", "b"), ("b", "b")]),
    "timestamp": pandas.Timestamp("2020-06-01 12:00", tz="Europe/Berlin"),
    "second half past two": datetime.datetime(2020, 10, 25, 2, 30, tzinfo=BERLIN, fold=1),
}


@pytest.fixture(autouse=True)
def _temporary_folder(monkeypatch, tmp_path):
    monkeypatch.setenv("TMPDIR", str(tmp_path))


def stored(value):
    return json.loads(json.dumps(Encoder(lambda _: None, lambda _: False, 400_000)(value)))


@pytest.mark.parametrize("name", VALUES)
def test_a_value_is_stored_in_the_open_and_rebuilt(name):
    spec = stored(VALUES[name])
    assert '"pickle"' not in json.dumps(spec)
    assert schema.tag(spec) != "packed"
    rebuilt = builder.build(spec, {})
    assert type(rebuilt) is type(VALUES[name])
    assert json.dumps(stored(rebuilt)) == json.dumps(spec)
