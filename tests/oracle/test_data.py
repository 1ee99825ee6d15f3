"""Arrays, frames, graphs and the like are stored, rebuilt, varied and compared as data."""

import contextlib
import dataclasses
import datetime
import decimal
import fractions
import json
import zoneinfo

import dateutil.tz
import flask
import networkx
import numpy
import pandas
import pytest
import scipy.sparse

from upnotch.core.config import Oracle
from upnotch.languages.python.calls import notation, script
from upnotch.languages.python.probes import builder
from upnotch.languages.python.probes.encoder import Encoder
from upnotch.languages.python.probes.views import Viewer
from upnotch.oracle import compare, derivation
from upnotch.oracle.portable import schema
from upnotch.oracle.recording import Recording

BERLIN = zoneinfo.ZoneInfo("Europe/Berlin")


class Metres(numpy.ndarray):
    def __new__(cls, values, unit):
        array = numpy.array(values).view(cls)
        array.unit = unit
        return array


@dataclasses.dataclass
class Report:
    grid: list
    totals: list


class Wrapper:
    def __init__(self, numbers):
        self._numbers = numbers

    def __array__(self):
        return self._numbers

    def __repr__(self):
        return f"Wrapper({self._numbers})"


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
    "subclass": Metres([1.0, 2.0], "km"),
    "dateutil": datetime.datetime(2020, 1, 1, tzinfo=dateutil.tz.gettz("Asia/Tokyo")),
    "exact numbers": [decimal.Decimal("1.10"), fractions.Fraction(1, 3), numpy.float32(0.5), float("inf")],
    "pandas' scalars": [pandas.Timedelta("1h"), pandas.Period("2020-03"), pandas.NaT, pandas.NA],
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
    assert difference(VALUES[name], rebuilt) is None


def test_a_value_that_its_spec_would_not_rebuild_is_pickled():
    days = pandas.Series([1, 2], pandas.bdate_range("2020-01-03", periods=2, freq="C", weekmask="Mon Wed"))
    assert builder.build(stored(days), {}).equals(days)


def difference(old, new, arguments=(), **settings):
    step = {"f": None, "args": [stored(argument) for argument in arguments], "kwargs": {}}
    answers = ({"outcomes": [{"step": 0, "value": json.loads(json.dumps(Viewer()(value)))}]} for value in (old, new))
    return compare.difference([step], *answers, Oracle(**settings))


@pytest.mark.parametrize("name", VALUES)
def test_a_message_writes_an_argument_as_python_that_runs(name):
    step = {
        "f": schema.named_global("builtins", "list"),
        "args": [["list", [stored(VALUES[name])], None]],
        "kwargs": {},
    }
    source = script.write_call(step).replace(f"{__name__}.Metres", "Metres")
    (value,) = eval(source)
    assert difference(VALUES[name], value) is None


def test_a_message_writes_a_frame_and_an_array_as_python_that_runs():
    for value in (frame()[["price"]].rename_axis(None), pandas.Series([1, 2], ["a", "b"], name="n"), numpy.eye(2)):
        assert difference(value, eval(notation.write_view(Viewer()(value)))) is None


def derived(*arguments):
    """Returns the arguments of the derived inputs that count, but for those that cannot be built."""
    step = {"f": None, "args": list(map(stored, arguments)), "kwargs": {}, "name": "f", "timed": False}
    inputs = []
    for case in derivation.choose(Recording(tests={"f": [[step]]}), "", seed=1):
        with contextlib.suppress(OverflowError, ValueError):
            if not case.is_doubtful:
                inputs.append([builder.build(spec, {}) for spec in case.steps[0]["args"]])
    return inputs


def test_derived_series_have_other_values_and_share_another_index():
    inputs = derived(pandas.Series([1.5, 2.5, 4.0]), pandas.Series([3, 1, 2]))
    assert len({repr(first.tolist()) for first, _ in inputs}) > 10
    assert any(len(first) and first.index[0] and first.index.equals(second.index) for first, second in inputs)


def test_derived_frames_keep_their_rows_their_keys_and_the_names_of_their_columns():
    inputs = derived(pandas.DataFrame({"id": range(3, 33, 3), "price": NUMBERS[:10]}), "price")
    assert len(inputs) > 10
    for table, column in inputs:
        assert len(table)
        assert table.id.tolist() == sorted(set(table.id))
        assert column in table


def cases_of(*calls, **known):
    steps = [{"f": None, "args": list(map(stored, each)), "kwargs": {}, "name": "f", "timed": False} for each in calls]
    cases = derivation.choose(Recording(tests={"f": [[step] for step in steps]}, **known), "", seed=1)
    return [[builder.build(spec, {}) for spec in case.steps[0]["args"]] for case in cases if not case.is_doubtful]


def test_series_are_cut_by_their_rows_where_other_calls_have_arrays():
    arrays = [NUMBERS[:9], NUMBERS[9:18]]
    inputs = cases_of(arrays, list(map(pandas.Series, arrays)), [arrays[0], pandas.Series(arrays[1])])
    assert len({len(second) for _, second in inputs if isinstance(second, pandas.Series)}) > 2


@pytest.mark.parametrize("expects_gaps", [True, False])
def test_a_series_gets_a_missing_value_only_if_the_project_expects_those(expects_gaps):
    inputs = cases_of([pandas.Series(NUMBERS[:9])], expects_gaps=expects_gaps)
    assert any(series.isna().any() for (series,) in inputs) == expects_gaps


def test_derived_sparse_matrices_stay_symmetric():
    matrices = [matrix.toarray() for (matrix,) in derived(scipy.sparse.csr_array(SQUARE[:4, :4] + SQUARE[:4, :4].T))]
    assert len(set(map(repr, matrices))) > 1
    assert all(numpy.array_equal(matrix, matrix.T) for matrix in matrices)


NUMBERS = numpy.random.default_rng(0).normal(size=30_000)
SQUARE = NUMBERS[: 170 * 170].reshape(170, 170)
# Each puts the numbers in something so large that a view has only a sample of it.
HOLDERS = {
    "array": lambda numbers: numbers,
    "complex": lambda numbers: numbers * (1 + 2j),
    "list": lambda numbers: numbers.tolist(),
    "rows": lambda numbers: numbers.reshape(150, 200).tolist(),
    "arrays": lambda numbers: list(numbers.reshape(150, 200)),
    "records": lambda numbers: [{"at": 1.7e9 + place, "price": x} for place, x in enumerate(numbers.tolist())],
    "dict": lambda numbers: dict(enumerate(numbers.tolist())),
    "objects": lambda numbers: [Report([x], []) for x in numbers.tolist()],
    "second attribute": lambda numbers: Report(SQUARE.tolist(), numbers.tolist()),
    "wrapper": Wrapper,
    "frame": lambda numbers: pandas.DataFrame({"id": range(30_000), "x": numbers}),
    "wide frame": lambda numbers: pandas.DataFrame(numbers.reshape(150, 200).T),
    "sparse": lambda numbers: scipy.sparse.csr_array(numbers.reshape(150, 200)),
    "with blanks": lambda numbers: numpy.where(NUMBERS > 2, numpy.nan, numpy.where(NUMBERS < -2, 1e18, numbers)),
}


@pytest.mark.parametrize("name", HOLDERS)
def test_rounding_passes_and_one_wrong_value_anywhere_does_not(name):
    hold = HOLDERS[name]
    rounded = NUMBERS * (1 + 1e-10 * numpy.random.default_rng(1).uniform(-1, 1, NUMBERS.size))
    assert difference(hold(NUMBERS), hold(rounded)) is None
    rounded[27_777] += 1e-5
    assert difference(hold(NUMBERS), hold(rounded)).aspect == "value"


def swapped(items):
    items = items.copy()
    items[1001], items[1002] = items[1002], items[1001]
    return items


def response(body, status=200, **headers):
    return flask.Response(body, status, headers, content_type="application/json")


INTS = list(range(10**17, 10**17 + 3000))
SINGLES = NUMBERS.astype("float32")
SAME = {
    "near zero among large ones": (numpy.array([1e3, 1e-14]), numpy.array([1e3, -3e-14])),
    "near zero in a list": ([1e3, 5.0, 7.0, 1e-14], [1e3, 5.0, 7.0, 0.0]),
    "float32": (SINGLES, SINGLES * numpy.float32(1.000002)),
    "a float32 scalar": (numpy.float32(1.000001), 1.0),
    "1 and 1.0": (list(range(3000)), [float(number) for number in range(3000)]),
    "numpy's scalars": (NUMBERS.tolist(), list(NUMBERS)),
    "no items": (numpy.array([]), numpy.zeros((0, 2), int)),
    "no rows": (pandas.DataFrame([]), frame()[:0]),
    "noise in a repr": (Wrapper(numpy.array([1.0, 1e-17])), Wrapper(numpy.array([1.0, 0.0]))),
    "layout": (SQUARE, numpy.asfortranarray(SQUARE)),
    "under a mask": (numpy.ma.array([1, 2], mask=[0, 1]), numpy.ma.array([1, 3], mask=[0, 1])),
    "a range and its numbers": (pandas.Series([5, 6]), pandas.Series([5, 6], index=[0, 1])),
    "a stored zero": (scipy.sparse.csr_array(([1.0, 0.0], [0, 1], [0, 2])), scipy.sparse.csr_array([[1.0, 0.0]])),
    "order of edges": (networkx.Graph([(1, 2), (2, 3)]), networkx.Graph([(3, 2), (2, 1)])),
    "the zone's library": tuple(
        datetime.datetime(2020, 1, 1, tzinfo=zone) for zone in (BERLIN, dateutil.tz.gettz("Europe/Berlin"))
    ),
    "a decimal's last digit": (decimal.Decimal(1) / 3 * 2, decimal.Decimal(2) / 3),
    "spelling of JSON": (response('{"a": 1, "b": 2}', Date="now"), response('{"b":2,"a":1}', Date="later")),
}
OTHER = {
    "a swap of floats": (NUMBERS, swapped(NUMBERS), "[:]"),
    "a swap of large ints": (INTS, swapped(INTS), "[:]"),
    "a swap of texts": (list(map(str, INTS)), swapped(list(map(str, INTS))), "[:]"),
    "a swap of float32": (SINGLES, swapped(SINGLES), "[:]"),
    "the last item": (INTS, [*INTS[:-1], 0], "[2999]"),
    "beside a sentinel": (numpy.array([1e18, 1.0]), numpy.array([1e18, 2.0]), ""),
    "double made single": (NUMBERS, SINGLES.astype("float64"), "[0]"),
    "an array for a list": ([1.0], numpy.array([1.0]), ""),
    "a lost index": (frame(), frame().reset_index(drop=True).rename_axis("id"), ".index.values"),
    "a column's type": (frame(), frame().astype({"count": "Float64"}), ".dtypes"),
    "rows for none": (frame()[:0], frame(), ".shape[0]"),
    "a new column": (frame(), frame().assign(helper=1), ".columns"),
    "a cell": (frame(), frame().fillna({"price": 0}), "['price']"),
    "a subclass's field": (Metres([1.0], "m"), Metres([1.0], "km"), ".unit"),
    "an edge's weight": (*(networkx.Graph([(1, 2, {"weight": weight})]) for weight in (1, 2)), ".edges"),
    "the zone": (*(pandas.Timestamp("2020-01-01", tz=zone) for zone in ("Europe/Berlin", "Europe/Paris")), ""),
    "a decimal's places": (decimal.Decimal("1.10"), decimal.Decimal("1.1"), ""),
    "a lost row": (response("[1, 2]"), response("[1]"), ".json()"),
    "the status": (response("[]"), response("[]", 404), ".status_code"),
    "a header": (response("[]", Location="/a"), response("[]", Location="/b"), ".headers"),
}


@pytest.mark.parametrize("name", SAME)
def test_these_are_the_same_answer(name):
    assert difference(*SAME[name]) is None


@pytest.mark.parametrize("name", OTHER)
def test_these_are_different_answers(name):
    old, new, path = OTHER[name]
    found = difference(old, new)
    assert (found.aspect, found.path[: len(path)]) == ("value", path)
    assert notation.write_view(found.expected) != notation.write_view(found.got)


def test_what_is_computed_from_float32_has_its_precision_unless_the_user_asks_for_exactness():
    assert difference(1.0, 1.000001, [SINGLES[:5]]) is None
    assert difference(1.0, 1.000001, [NUMBERS[:5]])
    assert difference(1.0, 1.000001, [SINGLES[:5]], rel_tol=0)


def test_a_model_shows_its_fields_and_not_the_machinery_of_its_database():
    class OutsideApplication:
        def __get__(self, instance, owner):
            raise RuntimeError("Working outside of application context.")

    select = type("Select", (), {"__module__": "sqlalchemy.sql.selectable", "__str__": lambda self: "SELECT 1"})
    related = type("InstrumentedList", (list,), {"__module__": "sqlalchemy.orm.collections"})

    class User:
        query = OutsideApplication()

        def __init__(self, tags):
            self.name, self.posts, self.tags = "ann", select(), related(tags)

    shown = Viewer()(User(["a"]))[2]
    assert sorted(shown) == ["name", "posts", "tags"] and "SELECT" not in str(shown)
    assert shown != Viewer()(User(["b"]))[2]
