"""`init --from-tests`. Recording and trying calls takes seconds, so each project holds many cases."""

import ast
import dataclasses
import json
import math
import runpy

import pytest

from upnotch.core.config import FROM_TESTS
from upnotch.languages.python.from_tests import benchmark_file, choice, growth
from upnotch.languages.python.from_tests.names import UnwritableError
from upnotch.languages.python.from_tests.usable_call import UsableCall
from upnotch.languages.python.probes.encoder import Encoder

LIBRARY = """
    import itertools, random, time

    HOOKS, SETTINGS, _TABLE = [], {"case": "lower"}, {}

    def _pause():
        sum(range(20_000))

    def words(text, key=None):
        _pause()
        if not _TABLE:
            _TABLE.update(lower=str.lower, upper=str.upper)
        return sorted(map(_TABLE[SETTINGS["case"]], text.split()), key=key)

    def drain(items):
        total = 0
        while items:
            total += items.pop()
        return total

    def naturals(start):
        yield from itertools.count(start)

    class Tag(str):
        def __new__(cls, text):
            return super().__new__(cls, text.strip())

        def wrap(self, text):
            return f"<{self}>{text}</{self}>"

    class Queue:
        def __init__(self, items):
            self._items = list(items)

        def take(self, count):
            taken = []
            while self._items and len(taken) < count:
                taken.append(self._items.pop())
                _pause()
            return taken

    def set_case(case):
        SETTINGS["case"] = case
        return case

    def register(name):
        HOOKS.append(name)
        return name

    def save(path):
        with open(path, "w") as file:
            return file.write("x")

    def shout(text):
        print(text)
        return text

    def nap(seconds):
        time.sleep(seconds)
        return seconds

    def dice(sides):
        return random.randrange(sides)
"""
TESTS = """
    import itertools, time, unittest
    import lib

    def test_slow():
        time.sleep(0.6 * hasattr(lib.words, "__wrapped__"))  # only while it is recorded

    def test_words():
        assert lib.words("pear Apple fig") == ["apple", "fig", "pear"]
        assert lib.words("three to seventy", key=lambda word: len(word)) == ["to", "three", "seventy"]

    class Things(unittest.TestCase):
        def test_things(self):
            self.assertEqual(lib.drain([30, 40, 50, 60, 70, 80]), 330)
            self.assertEqual(list(itertools.islice(lib.naturals(70), 3)), [70, 71, 72])
            self.assertEqual(lib.Tag(" em ").wrap("hello"), "<em>hello</em>")
            self.assertEqual(lib.Queue([300, 400, 500]).take(9), [500, 400, 300])
            self.assertRaises(AttributeError, lib.words, None)

    def test_effects():
        lib.set_case("upper"), lib.set_case("lower"), lib.register("x"), lib.save("out.txt"), lib.shout("hey")
        lib.nap(0.001), lib.dice(1)
"""


def library(project, code, tests):
    project.env["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    project.write("lib.py", code)
    project.write("tests/test_lib.py", tests)
    project.commit()


@pytest.mark.slow
def test_from_tests_to_a_kept_win(project):
    project.write(".gitignore", "benchmarks/\n")
    library(project, LIBRARY, TESTS)
    done = project.run("init", "--from-tests", "--guard", "python -m pytest -q").ok()
    text, notes = project.read(FROM_TESTS), " ".join(done["notes"])
    assert done["written"] == ["upnotch.toml", "program.md", FROM_TESTS]
    for call in (
        'lib.words("three to seventy", key=lambda word: len(word))',
        "        lib.drain(list(range(30, 90, 10)))",
        "(lib.naturals(70), 3))",
        '    tag = lib.Tag(" em ")\n\n    def calls():\n        tag.wrap("hello")',
        "        queue = lib.Queue([300, 400, 500])\n        queue.take(9)",
    ):
        assert call in text
    for unfit in ("set_case", "register", "save", "shout", "nap", "dice"):
        assert f"lib.{unfit}" not in text and unfit in notes and f"#   lib.py: {unfit}\n" in text
    assert "words(None)" not in text and "git ignores" in notes

    edited = text.replace("pear Apple fig", "pear Apple fig quince")
    project.write(FROM_TESTS, edited)
    started = project.run("baseline", "--tag", "t").ok()
    assert not started.warns("caches") and not started.warns("not checked"), started
    assert project.git("show", f"HEAD:{FROM_TESTS}") == edited.rstrip("\n") and not project.changes()

    project.write("lib.py", project.read("lib.py").replace("sum(range(20_000))", "pass"))
    kept = project.run("try", "do not pause").kept()
    assert kept["oracle"]["checked"] == kept["oracle"]["of"] == len(done["benchmarks"])


@pytest.mark.slow
def test_a_call_that_changes_the_answers_of_others_is_dropped(project):
    code = """
        import os
        def style(name):
            os.sep_for_joining = name
            return name

        def join(a, b):
            return getattr(os, "sep_for_joining", "+").join([a, b])
    """
    library(project, code, "import lib\ndef test_it():\n    lib.join('a', 'b'), lib.style('-')\n")
    project.run("init", "--from-tests").ok()
    assert 'lib.join("a", "b")' in project.read(FROM_TESTS) and "lib.style" not in project.read(FROM_TESTS)


@pytest.mark.parametrize(
    ("tests", "cause"),
    [
        ("import lib\ndef test_it():\n    lib.nap(0.1)\n", "nap (it waits)"),
        ("import lib, no_such_module\n", "No module named 'no_such_module'"),
    ],
)
def test_with_no_usable_call_nothing_is_written(project, tests, cause):
    library(project, LIBRARY, tests)
    project.run("init", "--from-tests").refused(cause, "--time CMD")
    assert not project.changes()


def test_refusals_before_anything_runs(project):
    project.write("lib.py", LIBRARY)
    project.commit()
    project.run("init", "--from-tests").refused("No tests")
    project.write(FROM_TESTS, "mine\n")
    project.run("init", "--from-tests").refused("exists already", "--force")
    (project.root / "benchmarks").rename(project.folder / "outside")
    (project.root / "benchmarks").symlink_to(project.folder / "outside")
    project.run("init", "--from-tests", "--force").refused("A link")
    assert project.read(FROM_TESTS) == "mine\n"


def written(callee, *args, **kwargs):
    encode = Encoder(lambda _: None, lambda _: False, 10**6)
    step = {"f": callee, "args": list(map(encode, args)), "kwargs": {k: encode(v) for k, v in kwargs.items()}}
    use = UsableCall("f", [step | {"lazy": ""}], 0, {}, None, frozenset(), 1, 0)
    return benchmark_file.render({"test_it": [use]})


def test_values_stay_data(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "benchmark_sink.py").write_text(
        "got = []\ndef calls(*args, **kwargs):\n    got.append((args, kwargs))\n"
    )
    texts = ['"""); raise SystemExit #', "'\"\\", "a\0b,\0\r\n\x0c\u2028\u202e\ud800", "{0})" * 90, "x'\n" * 90]
    args = (*texts, [*texts * 3, (1,), set(), {2: math.inf}], bytes(range(256)), list(range(5, 500, 5)), range(3), -0.0)
    kwargs = {"a=1): pass #": 1, "class": texts[0]}
    (tmp_path / "written.py").write_text(text := written(["global", [], ["benchmark_sink", "calls"]], *args, **kwargs))
    runpy.run_path(str(tmp_path / "written.py"))["test_it"](lambda calls: calls())
    assert __import__("benchmark_sink").got == [(args, kwargs)]
    assert not any(isinstance(node, ast.Raise) for node in ast.walk(ast.parse(text)))
    assert len(text.splitlines()) < 100


@pytest.mark.parametrize("place", [["os", "a; b"], ["os\nimport x", "a"], ["os", "_exit"], ["tests.helpers", "make"]])
def test_names_that_are_not_written(place):
    with pytest.raises(UnwritableError):
        written(["global", [], place])


def test_a_shared_set_up_keeps_a_result_that_only_a_later_call_needs():
    def method(step, name):
        return {"f": ["attribute", [["ref", [], [step, []]]], name], "args": [], "kwargs": {}, "lazy": ""}

    root = {"f": ["global", [], ["tree", "Node"]], "args": [], "kwargs": {}, "lazy": ""}
    set_up = [step | {"kind": "Node", "object": True} for step in (root, method(0, "add_child"))]
    calls = [UsableCall("Node.depth", [*set_up, method(n, "depth")], 2, {}, None, frozenset(), 1, 0) for n in (0, 1)]
    text = benchmark_file.render({"test_depth": calls})
    assert "    node = tree.Node()\n    node_2 = node.add_child()\n" in text
    assert "        node.depth()\n        node_2.depth()\n" in text


SHOP = """
    import datetime, uuid
    from flask import Flask, request

    def _pause():
        sum(range(300_000))

    def restock(store, names):
        for name in names * 300:
            store.put(name)
        _pause()

    def create_app(items):
        app = Flask(__name__)

        @app.get("/items")
        def listing():
            _pause()
            fresh = {"id": str(uuid.uuid4()), "at": datetime.datetime.now().isoformat()}
            return {"items": sorted(items)[request.args.get("skip", 0, int) :], **fresh}

        @app.post("/items")
        def add():
            items.append(request.json["name"])
            return {"count": len(items)}

        return app
"""
SHOP_TESTS = """
    import queue, pytest, lib

    @pytest.fixture
    def client():
        return lib.create_app(["pear", "fig"]).test_client()

    @pytest.fixture
    def store(tmp_path, capsys):
        return queue.Queue()

    def test_items(client):
        assert client.post("/items", json={"name": "kiwi"}).json == {"count": 3}
        assert "fig" in client.get("/items").json["items"]

    def test_restock(store):
        lib.restock(store, ["fig"])
        assert store.qsize() == 300
"""


@pytest.mark.slow
def test_requests_and_whole_tests_are_timed_where_they_are(project):
    library(project, SHOP, SHOP_TESTS)
    done = project.run("init", "--from-tests").ok()
    table = runpy.run_path(str(project.root / FROM_TESTS))["IN_TESTS"]
    assert table["test_get_items"] == {"test": "tests/test_lib.py::test_items", "request": 2}
    assert table["test_restock"] == {"test": "tests/test_lib.py::test_restock"}
    # The request that writes cannot be repeated.
    assert "test_post_items" not in table and set(table) <= set(done["benchmarks"])

    project.run("baseline", "--tag", "t").ok()
    fast = project.read("lib.py").replace("sum(range(300_000))", "pass")
    project.write("lib.py", fast.replace('request.args.get("skip", 0, int)', "0"))
    project.run("try", "skip nothing").expect("FAIL", "output_mismatch", "GET /items?skip=")
    project.write("lib.py", fast.replace('request.json["name"]', 'request.json["name"].lower()'))
    project.run("try", "store small letters").expect("FAIL", "output_mismatch", 'POST /items {"name": ')
    project.write("lib.py", fast)
    project.run("try", "do not pause").kept()


TABLES = """
    def checked(cls):
        for name in ("layout", "settings"):
            setattr(cls, name, (lambda method: lambda *args: method(*args))(getattr(cls, name)))
        return cls

    @checked
    class Format:
        @classmethod
        def layout(cls, rows):
            lines = []
            for name, count in rows:
                lines.append(f"{name:10}{count:5}")
            return lines

        @classmethod
        def settings(cls, text):
            found = {}
            for line in text.splitlines():
                key, value = line.split("=")
                if key in found:
                    raise ValueError(key)
                found[key] = value
            return found
"""
TABLES_TESTS = """
    from lib import Format

    def test_format():
        assert Format.layout([["pear", 3], ["fig", 12]])
        assert Format.settings("width=3\\nwrap=true")
"""


@pytest.mark.slow
def test_small_inputs_are_grown_and_a_decorated_class_method_is_called_on_its_class(project):
    library(project, TABLES, TABLES_TESTS)
    done = project.run("init", "--from-tests").ok()
    assert {"test_format_layout_large", "test_format_settings_large"} <= set(done["benchmarks"])
    assert 'data = grown([["pear", 3], ["fig", 12]], ' in project.read(FROM_TESTS)
    assert "lib.Format.layout(data)" in project.read(FROM_TESTS)


def test_an_input_is_not_grown_out_of_what_the_recorded_ones_share():
    def grown_cases(*args, **more):
        step = {"f": ["global", [], ["lib", "f"]], "args": list(args), "kwargs": {}, "name": "f", **more}
        return growth.cases([UsableCall("f", [step], 0, {}, None, frozenset(), 1, 0)])

    names, counts = ["list", ["pear", "fig", "kiwi"], None], ["list", [30, 10, 20], None]
    assert grown_cases(names) and not grown_cases(names, counts) and not grown_cases(names, sorted=True)
    assert growth.grown("on = true\n[part]", 2) == "on = true\n[part]\nonb = true\n[partb]"


@pytest.mark.slow
def test_a_whole_test_is_also_run_with_its_calls_changed(project):
    code = """
        def follow(db, name):
            sum(range(300_000))
            if not db.execute("select 1 from follows where name = ?", [name]).fetchone():
                db.execute("insert into pending values (?)", [name])

        def flush(db):
            db.executescript("insert into follows select distinct name from pending; delete from pending")

        def count(db):
            return db.execute("select count(*) from follows").fetchone()[0]
    """
    tests = """
        import sqlite3, unittest, lib

        class Follows(unittest.TestCase):
            def setUp(self):
                self.db = sqlite3.connect(":memory:")
                self.db.executescript("create table follows (name unique); create table pending (name)")

            def test_follow(self):
                lib.follow(self.db, "ann")
                lib.flush(self.db)
                lib.flush(self.db)
                self.assertEqual(lib.count(self.db), 1)
    """
    table = {"test_follow": {"test": "tests/test_lib.py::Follows::test_follow"}}
    project.write(FROM_TESTS, f"# One benchmark.\nIN_TESTS = {json.dumps(table)}\n")
    library(project, code, tests)
    project.run("init").ok()
    assert "answers are not checked" not in str(project.run("baseline", "--tag", "t").ok())
    fast = project.read("lib.py").replace("sum(range(300_000))", "pass")
    project.write("lib.py", fast.replace("if not db.", "if True or db."))
    project.run("try", "do not look first").expect("FAIL", "output_mismatch", "follow is made again", "IntegrityError")
    project.write("lib.py", fast)
    project.run("try", "do not pause").kept()


def test_asynchronous_calls_share_one_event_loop():
    def call(name, lazy):
        step = {"f": ["global", [], ["lib", name]], "args": [3], "kwargs": {}, "lazy": lazy}
        return UsableCall(name, [step], 0, {}, None, frozenset(), 1, 0)

    awaited = [call("total", "coroutine"), call("rows", "async generator")]
    text = benchmark_file.render({"test_async": awaited, "test_mixed": [*awaited, call("plain", "")]})
    assert "async def calls():\n        await lib.total(3)\n        [item async for item in lib.rows(3)]\n" in text
    assert "asyncio.run(drained(lib.rows(3)))\n        lib.plain(3)\n" in text and "async def drained(" in text


@pytest.mark.slow
def test_a_large_frame_that_the_tests_share_is_written_once(project):
    code = """
        def spread(frame):
            return frame["high"] - frame["low"]

        def middle(frame):
            return (frame["high"] + frame["low"]) / 2
    """
    tests = """
        import pandas, lib

        PRICES = pandas.DataFrame([(n % 97 / 4, n % 89 + 30.5) for n in range(2000)], columns=["low", "high"])

        def test_both():
            assert lib.spread(PRICES).min() > 0 and lib.middle(PRICES).min() > 0
    """
    library(project, code, tests)
    project.run("init", "--from-tests").ok()
    written = project.read(FROM_TESTS)
    assert "lib.spread(data)" in written and "lib.middle(data)" in written
    assert written.count("DataFrame(") == 1 and written.count("data = large_data()") == 2


@pytest.mark.slow
def test_frames_arrays_and_zones_are_written_as_source(project):
    code = """
        def total(series, when):
            return [sum(series), when.utcoffset()]

        def double(values):
            values *= 2
            return values.sum()
    """
    tests = """
        import datetime, zoneinfo, numpy, pandas, lib
        def test_it():
            lib.total(pandas.Series([1.5, None]), datetime.datetime(2024, 3, 1, tzinfo=zoneinfo.ZoneInfo("Asia/Tokyo")))
            lib.double(numpy.array([3, 4]))
    """
    library(project, code, tests)
    project.run("init", "--from-tests").ok()
    text = project.read(FROM_TESTS)
    # Only what its call leaves unchanged is built outside the timing.
    assert "\n    data = pandas.Series([1.5, " in text and "        lib.double(numpy.array([3, 4]" in text
    assert "lib.total(data, " in text and 'zoneinfo.ZoneInfo("Asia/Tokyo")' in text


LINTER = """
    import ast

    class Checker:
        def __init__(self, tree, verbose=False):
            self.shouted = []
            sum(range(20_000))
            for node in ast.walk(tree):
                if verbose:
                    print(node)
                if isinstance(node, ast.Name) and node.id.isupper():
                    self.shouted.append((node.id, node.lineno))

    def depth(tree):
        return 1 + hasattr(tree.body[0], "parent")
"""
LINTER_TESTS = """
    import ast, lib

    def test_checker():
        assert lib.Checker(ast.parse("\\nTOTAL = price + tax"), verbose=True).shouted == [("TOTAL", 2)]

    def test_edited_tree():
        tree = ast.parse("pass")
        tree.body[0].parent = None
        assert lib.depth(tree) == 2
"""


@pytest.mark.slow
def test_a_syntax_tree_is_written_and_varied_as_its_source(project):
    library(project, LINTER, LINTER_TESTS)
    project.run("init", "--from-tests").ok()
    text = project.read(FROM_TESTS)
    assert 'lib.Checker(ast.parse("\\nTOTAL = price + tax"), verbose=False)' in text and "lib.depth" not in text
    project.run("baseline", "--tag", "t").ok()
    quicker = project.read("lib.py").replace("sum(range(20_000))", "pass")
    project.write("lib.py", quicker.replace("node.id.isupper()", "isinstance(node.ctx, ast.Store)"))
    refused = project.run("try", "only stores are in capitals")
    assert refused["reason"] == "output_mismatch" and "ast.parse(" in str(refused), refused


def test_a_dominant_entry_point_gets_more_benchmarks_and_its_small_parts_share_one():
    def call(name, lines):
        step = {"f": ["global", [], ["lint", name]], "args": [lines[0]], "kwargs": {}, "entry": lines[0]}
        return UsableCall(name, [step | {"lazy": ""}], 0, {}, None, frozenset(lines), len(lines), 0.004)

    checks = [call("check", range(start, start + 100)) for start in (0, 100, 200)]
    parts = [call(f"Part{number}", [1000 + number]) for number in range(4)]
    parts = [dataclasses.replace(part, seconds=1e-4) for part in parts]
    chosen = choice.choose(dict.fromkeys(checks + parts, 1), {"check": 500} | {part.name: 2 for part in parts})
    assert list(chosen) == ["test_check", "test_check_2", "test_check_3", "test_others"]
    instant = [dataclasses.replace(part, seconds=1e-6) for part in parts]
    error = call("LintError.__init__", range(2000, 2050))
    assert list(choice.choose(dict.fromkeys([*checks, *instant, error], 1), {"check": 500})) == list(chosen)[:3]


def test_readers_that_run_the_same_lines_do_not_each_get_a_benchmark():
    def reader(number):
        step = {"f": ["attribute", [["ref", [], [0, []]]], f"get{number}"], "args": [], "kwargs": {}, "entry": number}
        made = {"f": ["global", [], ["lint", "Linter"]], "args": [], "kwargs": {}}
        return UsableCall(f"Linter.get{number}", [made, step], 1, {}, None, frozenset([number, *range(9, 99)]), 90, 0)

    readers = [reader(number) for number in range(4)]
    chosen = choice.choose(dict.fromkeys(readers, 1), {call.name: 50 for call in readers})
    assert list(chosen) == ["test_linter_get0", "test_linter_methods"]


def test_a_short_check_that_many_functions_use_is_no_entry_point():
    def call(name, view, lines):
        step = {"f": ["global", [], ["lib", name]], "args": [1], "kwargs": {}, "entry": lines[0]}
        return UsableCall(name, [step], 0, {}, view, frozenset(lines), len(lines), 0.001)

    calls = [call("is_array", False, [0]), *(call(f"solve{n}", 2.5, [n, 0, -n]) for n in range(1, 4))]
    assert "test_is_array" not in choice.choose(dict.fromkeys(calls, 1), {"is_array": 9})
