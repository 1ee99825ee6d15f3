"""What a caller can see is the answer, and a mismatch teaches. Sequences of calls are in the corpus, under `state`."""

import collections
import datetime
import decimal
import functools
import io
import pathlib
import re
import subprocess
import sys
from types import SimpleNamespace

import numpy
import pandas
import pytest
from support import FAST_START, agent

from upnotch.core.config import Oracle
from upnotch.languages.python.calls import script
from upnotch.languages.python.probes import builder
from upnotch.languages.python.probes.encoder import Encoder
from upnotch.languages.python.probes.step_outcomes import OutcomeViewer
from upnotch.oracle import compare, dict_order, remedies
from upnotch.oracle.cases import Case
from upnotch.oracle.compare import Difference, Mismatch
from upnotch.oracle.portable import schema
from upnotch.oracle.recorder import Listing


def step(function, *args, **more):
    encode = Encoder(lambda value: None, lambda cls: False, 100_000)
    named = schema.named_global(*function.split(":"))
    return {"f": named, "args": [encode(arg) for arg in args], "kwargs": {}, "name": "f", "timed": False, **more}


def answer(function, *args):
    call = step("lib:f", *args)
    built = [builder.build(spec, {}) for spec in call["args"]]
    outcome, _ = OutcomeViewer().view(call, None, built, function(*built), False, io.StringIO())
    return {"outcomes": [{"step": 0, **outcome}]}


def run_python(code, folder):
    return subprocess.run([sys.executable, "-c", code], cwd=folder, capture_output=True, text=True, check=True).stdout


ROWS = [[1, 2], [3]]


@pytest.mark.parametrize(
    ("argument", "old", "new", "is_refused"),
    [
        (ROWS, lambda rows: [list(row) for row in rows], list, True),
        (ROWS, list, lambda rows: rows, True),
        (ROWS, list, lambda rows: rows[:], False),
        (ROWS, lambda rows: rows, list, False),
        (numpy.eye(2), numpy.ndarray.flatten, numpy.ravel, True),
        ((1, 2), lambda pair: (pair[0], pair[1]), lambda pair: pair, False),
    ],
)
def test_new_sharing_is_refused_unless_it_is_allowed(argument, old, new, is_refused):
    steps, answers = [step("lib:f", argument)], (answer(old, argument), answer(new, argument))
    found = compare.difference(steps, *answers, Oracle())
    assert (found and found.aspect) == ("shares" if is_refused else None)
    assert compare.difference(steps, *answers, Oracle(allow=["sharing"])) is None


@pytest.mark.parametrize("size", [2, 1000])
def test_a_dicts_order_is_judged_by_its_place(size):
    ahead, back = dict.fromkeys(range(size)), dict.fromkeys(reversed(range(size)))
    case = Case("f", [step("lib:f")])

    def giving(first, second):
        return answer(lambda: {"rows": [[first]], "index": second})

    expected, got = giving(ahead, ahead), giving(back, back)
    assert compare.difference(case.steps, expected, got, Oracle()) is None
    places = frozenset(each.place for each in dict_order.reordered(case.steps, expected, got))
    # Under another seed, the baseline commit turns only its index round.
    steady = dict_order.steady_places([dict_order.Sighting(0, case, expected, got, places)], [[giving(ahead, back)]])
    assert dict_order.difference(case.steps, expected, got, steady).path == "['rows'][0][0]"
    assert dict_order.difference(case.steps, expected, giving(ahead, back), steady) is None


@pytest.mark.parametrize(
    ("pairs", "key"),
    [
        ([(500.0, 500.00002), (700.0, 700.003)], "`rel_tol = 1e-05`"),
        ([(0.0, 3e-13)], "`abs_tol = 1e-12`"),
        ([(1.0, 2.0)], "`accept`"),
    ],
)
def test_the_advice_has_the_tolerance_that_covers_every_difference(pairs, key):
    answers = [[{"outcomes": [{"step": 0, "value": value}]} for value in pair] for pair in pairs]
    first, *others = (Mismatch(Case("f", [step("lib:f")]), Difference(0, "value", answers=both)) for both in answers)
    advice = remedies.advice(Oracle(), first, others, may_be_outside=False)
    assert key in advice
    assert "`inputs`" not in advice


def test_the_code_in_a_message_runs_with_its_imports_and_builds_the_same_input(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    (tmp_path / "given.txt").write_text("from a file")
    (tmp_path / "src/shop").mkdir(parents=True)
    (tmp_path / "src/shop/__init__.py").write_text("from shop.show import show")
    (tmp_path / "src/shop/show.py").write_text(
        "async def show(values, f, g, file): print(repr(values), f(2), g(3), file.read_text())"
    )
    values = [
        *("it's\n\x00é", b"\xff", float("nan"), (1,), set(), {(1, 2): None}, range(3), 2j, list(range(500))),
        *(collections.deque([1], 2), collections.defaultdict(list, a=[1]), collections.Counter("aab")),
        *(datetime.datetime(2020, 1, 2, tzinfo=datetime.UTC), datetime.timedelta(1), decimal.Decimal("1.50")),
        *(pathlib.Path("a/b"), numpy.eye(2), pandas.DataFrame({"a": [1.5]}), SimpleNamespace(pickled=1)),
    ]
    offset = 40
    arguments = (values, lambda n: n + offset, functools.partial(pow, 2), tmp_path / "given.txt")
    steps = [step("builtins:int", "no number"), step("shop.show:show", *arguments, lazy="coroutine")]
    lines = script.write(Listing([], steps, {0}, ["a note"]), tmp_path, ["src", "tests"], for_file=False)
    assert run_python("\n".join(lines), tmp_path) == f"{values!r} 42 8 from a file\n"


SHOP = """
    import sqlite3

    def connect(customers):
        database = sqlite3.connect(":memory:")
        database.executescript("create table customer(id integer primary key); create table sale(customer)")
        database.executemany("insert into customer values(?)", [(id,) for id in range(customers)])
        database.executemany("insert into sale values(?)", [(id,) for id in range(customers - 1)])
        return database

    def sales(database):
        count = "select count(*) from sale where customer = ?"
        customers = database.execute("select id from customer")
        return {id: database.execute(count, (id,)).fetchone()[0] for (id,) in customers}
"""
GROUPED = """
def sales(database):
    counts = dict(database.execute("select customer, count(*) from sale group by customer"))
    return {id: counts.get(id, 0) for (id,) in database.execute("select id from customer")}
"""


def library(project, source, benchmark, **oracle):
    project.write("lib.py", source)
    project.write("tests/test_lib.py", f"import lib\n\ndef test_speed(benchmark):\n    {benchmark}\n")
    project.configure(scope=["lib.py"], measure={"env": FAST_START}, oracle=oracle)
    return project.baseline()


def propose(project, code):
    project.write("lib.py", project.read("lib.py") + code)
    return project.run("try", "an idea")


@pytest.mark.slow
def test_where_a_call_cannot_be_recorded_the_benchmarks_result_is_compared(project):
    assert not library(project, SHOP, "benchmark(lib.sales, lib.connect(600))").warns("not checked")
    lossy = GROUPED.replace('customer")}', 'customer") if id in counts}')
    propose(project, lossy).expect("FAIL", "output_mismatch", "in what test_speed returns", "length 599")
    verdict = propose(project, GROUPED).kept()
    assert verdict["oracle"] == {"checked": 1, "of": 1}


@pytest.mark.slow
def test_a_long_input_is_kept_whole_and_what_the_user_allows_is_kept(project):
    source = "def index(words):\n    sum(range(99_000))\n    return {word: list(words) for word in words[:2]}\n"
    library(project, source, "benchmark(lib.index, [f'w{n}' for n in range(90)])", allow=["dict_order", "sharing"])
    fast = "def index(words):\n    return {word: words for word in reversed(words[:2])}\n"
    refusal = propose(project, fast.replace("words[:2]", "words[: 2 if len(set(words)) < 90 else 1]"))
    (file,) = re.findall(r"Run (\S+\.input\.py)", refusal.expect("FAIL", "output_mismatch")["message"])
    assert len(eval(run_python(pathlib.Path(file).read_text(), project.root))) == 2
    (project.folder / "fast.py").write_text(fast)
    turn = 'cp .upnotch/history/1.1/input.py "$here"; cat "$here/fast.py" >> lib.py'
    project.run(*agent(project, turn), "--iterations", 1).ok()
    assert (project.folder / "input.py").read_text() == pathlib.Path(file).read_text()
    assert project.run("show", 2).ok()["status"] == "KEEP"


@pytest.mark.slow
def test_the_users_command_runs_though_the_oracle_is_switched_off(project):
    source = "def one():\n    sum(range(99_000))\n    return 1\n"
    command = f"{sys.executable} -c 'import lib; print(lib.one())'"
    library(project, source, "benchmark(lib.one)", enabled=False, command=command)
    propose(project, "def one():\n    return 2\n").expect("FAIL", "output_mismatch", "`oracle.command`")
