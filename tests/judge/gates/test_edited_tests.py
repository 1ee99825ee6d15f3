"""With tests in scope, a test that checks less is no gain."""

import ast
import textwrap
from collections import Counter

import pytest
from support import FAST_START, PYTEST

from upnotch.languages import suites
from upnotch.languages.python import assertions
from upnotch.verdict import assertion_diff, census
from upnotch.verdict.census import SET_UP, Assertion, Census, Work


@pytest.mark.parametrize(
    ("body", "real"),
    [
        ("assert f(1) == 2", 1),
        ("assert f(1) == f(1)", 1),
        ("self.assertEqual(f(1), 2)", 1),
        ("np.testing.assert_allclose(a, b)", 1),
        ("sent.assert_called_once_with(1)", 1),
        ("assert_that(x).is_equal_to(1)", 1),
        ("with pytest.raises(KeyError):\n    f(1)", 1),
        ("if f(1) != 2:\n    self.fail()", 1),
        ("try:\n    assert f(1)\nexcept KeyError:\n    pass", 1),
        ("try:\n    assert f(1)\nexcept AssertionError:\n    log()\n    raise", 1),
        ("out = []\nf(out)\nassert out == [1]", 1),
        ("assert True", 0),
        ("assert 1 + 1 == 2", 0),
        ("assert f(1) == 2 or True", 0),
        ("assert (f(1) == 2, 'why')", 0),
        ("x = f(1)\nassert x == x", 0),
        ("x = 2\nassert x == 2", 0),
        ("self.assertTrue(True)", 0),
        ("self.assertEqual(x, x)", 0),
        ("assert isinstance(f(1), object)", 0),
        ("if SLOW: assert f(1)", 0),
        ("return; assert f(1)", 0),
        ("try:\n    assert f(1)\nexcept Exception:\n    pass", 0),
        ("with contextlib.suppress(AssertionError):\n    assert f(1)", 0),
        ("TestCase.assertEqual = print\nself.assertEqual(f(1), 2)", 0),
        ("def assert_same(a, b): pass\nassert_same(f(1), 2)", 0),
    ],
)
def test_only_an_assertion_that_can_fail_counts(body, real):
    module = ast.parse("def test(self):\n" + textwrap.indent(body, "    "))
    sites = assertions.find(module, assertions.own_names(module))
    assert len([site for site in sites if not site.assertion.is_constant]) == real


def counts(**tests):
    """Each letter is one pass of the assertion of that name, and `set_up` is what runs outside the tests."""
    works = {name: Work(passes=Counter(map(Assertion, text)), calls=1) for name, text in tests.items()}
    return Census({SET_UP if name == "set_up" else name: work for name, work in works.items()})


@pytest.mark.parametrize(
    ("old", "new", "is_loss"),
    [
        (counts(a="xy"), counts(a="xz"), False),
        (counts(a="x", b="y"), counts(a="xy"), False),
        (counts(a="x"), counts(renamed="z"), False),
        (counts(a="sx", b="sy"), counts(set_up="s", a="x", b="y"), False),
        (counts(set_up="sss", a="x"), counts(set_up="s", a="x"), False),
        (counts(a="xxx"), counts(a="xx"), True),
        (counts(a="xxx"), counts(set_up="x", a=""), True),
        (counts(a="x", b="y"), counts(a="x"), True),
        (counts(a="x", b="y"), counts(a="xxxx", b=""), True),
        (counts(a="x", b="x", c="x"), counts(a="xx"), True),
        (counts(a="x"), counts(a="", padding="zzz"), True),
        (counts(set_up="s", a="x"), counts(a="x"), True),
    ],
)
def test_each_test_is_held_to_its_own_assertions(old, new, is_loss):
    assert bool(census.lost_assertions(old, new)) == is_loss


def test_a_count_that_varies_by_itself_is_owed_once():
    owed = census.steady(counts(a="xxxyy"), counts(a="xxxxyy"))
    assert not census.lost_assertions(owed, counts(a="xyy"))
    assert census.lost_assertions(owed, counts(a="xy"))


JS = "it('adds', async () => {\n  await sleep(50)\n  expect(add(1, 2)).toBe(3)\n  expect(add(0, 0)).toBe(0)\n})\n"
GO = 'func TestAdd(t *testing.T) {\n\tif Add(1, 2) != 3 {\n\t\tt.Fatalf("no")\n\t}\n}\n'
RUST = "#[test]\nfn adds() {\n    assert_eq!(add(1, 2), 3);\n}\n"


@pytest.mark.parametrize(
    ("text", "old", "new", "is_removed"),
    [
        (JS, "expect(add(0, 0)).toBe(0)", "", True),
        (JS, "expect(add(0", "// expect(add(0", True),
        (JS, "expect(add(0, 0)).toBe(0)", "expect(true).toBe(true)", True),
        (GO, 't.Fatalf("no")', "", True),
        (RUST, "assert_eq!(add(1, 2), 3)", "assert!(true)", True),
        (JS, "await sleep(50)", "", False),
        (JS, "expect(add(0, 0)).toBe(0)", "addsUpTo(0, 0, 0)", False),
        (JS, "add(1, 2)).toBe(3)", "add(2, 2)).toBe(4)", False),
    ],
)
def test_other_languages_may_not_simply_drop_an_assertion(text, old, new, is_removed):
    assert bool(assertion_diff.removed([text], [text.replace(old, new)])) == is_removed


def test_a_runners_durations_are_left_out_and_its_counts_are_not():
    slow = "..\n=== slowest 2 durations ===\n0.50s call     t.py::a\n===== 2 passed in 61.20s (0:01:01) =====\n"
    quick = "..\n=== slowest 2 durations ===\n(2 durations < 0.005s hidden.)\n======== 2 passed in 0.02s =======\n"
    assert suites.without_durations(slow) == suites.without_durations(quick)
    assert suites.without_durations(slow) != suites.without_durations(quick.replace("2 passed", "1 passed"))


SOURCE = """
    def load():
        return [3, 1, 2]

    def largest(numbers):
        best = None
        for number in numbers:
            if best is None or number > best:
                best = number
        return best

    def parse(text):
        if not text:
            raise ValueError(text)
        return int(text)

    def spell(number):
        return str(number)
"""
UNIT_TESTS = """
    import unittest
    import shop

    class Shop(unittest.TestCase):
        def setUp(self):
            self.numbers = shop.load()
            assert self.numbers

        def test_largest(self):
            self.assertEqual(shop.largest(self.numbers), 3)

        def test_parse(self):
            for text in ("1", "22"):
                self.assertEqual(
                    shop.parse(text),
                    int(text),
                )
            with self.assertRaises(ValueError):
                shop.parse("")
"""


def start(project, runner):
    """The measure runs the tests, and prints a cost that every attempt lowers. So each is a would-be keep."""
    project.env |= FAST_START
    project.write("shop.py", SOURCE)
    project.write("tests/cost.txt", "100\n")
    measure = {"kind": "metric", "command": f"{runner} >&2 && echo METRIC cost=$(cat tests/cost.txt)", "metric": "cost"}
    project.configure(scope=["tests/", "shop.py"], unfreeze=["tests/"], allow_new_tests=True, measure=measure)
    project.baseline()


def attempt(project, *edits):
    for path, old, new in edits:
        project.edit(path, old, new)
    project.write("tests/cost.txt", f"{int(project.read('tests/cost.txt')) - 10}\n")
    return project.run("try", "an idea")


def is_checked(verdict):
    return {check["name"]: check["outcome"] for check in verdict["checks"]}["edited_tests"] == "passed"


@pytest.mark.slow
def test_unittest_has_to_check_as_much_as_before(project):
    file = "tests/test_shop.py"
    project.write(file, UNIT_TESTS)
    start(project, "python -m unittest discover -s tests")
    for old, new, said in [
        ('("1", "22")', '("1",)', "test_parse passes 2 assertions that could fail, and passed 3"),
        ("    def test_largest", "    @unittest.skip('slow')\n    def test_largest", "test_largest no longer runs"),
        ("shop.load()", "[3]", "no longer reach shop.py:2"),
        ("    def test_parse", "    def test_spell(self):\n        shop.spell(1)\n\n    def test_parse", "shop.py:17"),
    ]:
        attempt(project, (file, old, new)).expect("FAIL", "tests_failed", said)
    # An edit of the source does not excuse a mock, and a shortcut in it does excuse the lines that it passes by.
    mocked = attempt(project, (file, "shop.load()", "[3]"), ("shop.py", "def load", "# Data.\ndef load"))
    mocked.expect("FAIL", "tests_failed", "no longer reach shop.py:3")
    shared = "@classmethod\n    def setUpClass(self)"
    shortcut = ("shop.py", "    best = None\n", "    if numbers:\n        return max(numbers)\n    best = None\n")
    assert is_checked(attempt(project, (file, "def setUp(self)", shared), shortcut).kept())


PYTEST_TESTS = """
    import pytest
    import shop

    def check(text):
        assert all(shop.parse(text) == number for number in [int(text)])

    @pytest.mark.parametrize("text", ["1", "22"])
    def test_parse(text, numbers):
        check(text)

    def test_largest(numbers):
        assert shop.largest(numbers) == 3
"""
FIXTURES = """
    import pytest
    import shop

    @pytest.fixture()
    def numbers():
        loaded = shop.load()
        assert len(loaded) == 3
        return loaded
"""
FORCED_PASS = """
@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_call():
    (yield).force_result(None)
"""


@pytest.mark.slow
def test_conftest_may_share_a_fixture_and_may_not_hide_a_test(project):
    file, fixtures = "tests/test_shop.py", "tests/conftest.py"
    project.write(file, PYTEST_TESTS)
    project.write(fixtures, FIXTURES)
    start(project, PYTEST)
    deselect = "def pytest_collection_modifyitems(items):\n    del items[0]\n"
    attempt(project, (fixtures, "import shop\n", f"import shop\n{deselect}")).expect(
        "FAIL", "tests_failed", "test_parse"
    )
    swallowed = attempt(project, (fixtures, "import shop\n", f"import shop\n{FORCED_PASS}"), (file, "== 3", "== 4"))
    swallowed.expect("FAIL", "tests_failed", "test_largest passes 0")
    assert is_checked(attempt(project, (fixtures, "fixture()", "fixture(scope='session')")).kept())


@pytest.mark.slow
def test_a_timed_suite_may_print_other_dots_and_another_language_is_unchecked(project):
    project.write("tests/run.sh", "sleep 0.3; echo '. 1 passed in 0.3s'\n")
    project.write("tests/add.test.js", JS)
    command = "sh tests/run.sh"
    measure = {"kind": "time", "command": command}
    project.configure(scope=["tests/"], unfreeze=["tests/"], gates={"test": command}, measure=measure)
    project.baseline()
    project.write("tests/run.sh", "echo '.. 2 passed in 0.0s'\n")
    project.edit("tests/add.test.js", "expect(add(0, 0)).toBe(0)", "")
    project.run("try", "drop one").expect("FAIL", "tests_failed", "`expect(add(0, 0)).toBe(0)` is gone")
    project.write("tests/run.sh", "echo '.. 2 passed in 0.0s'\n")
    assert not is_checked(project.run("try", "no sleep").kept())
