"""Benchmarks and tests as projects lay them out. Every effect here is tenfold or more."""

import tomllib

import pytest
from support import FAST_START

from upnotch.languages.python.unmeasured import changed_functions

SLOW = """
    async def unique(items):
        seen = []
        for item in items:
            if item not in seen:
                seen.append(item)
        return seen

    def label(item):
        return "item " + str(item)
"""
# It stops time as freezegun does, in every module that has imported a clock.
FREEZER = """
    import sys, time, pytest

    @pytest.fixture(autouse=True)
    def stopped(monkeypatch):
        clocks = (time.perf_counter, time.perf_counter_ns)
        for module in list(sys.modules.values()):
            for name, value in list(getattr(module, "__dict__", {}).items()):
                if any(value is clock for clock in clocks):
                    monkeypatch.setattr(module, name, lambda: 7)
"""
TEST_CASE = """
    import asyncio, unittest, pytest
    from shop import unique

    class Speed(unittest.TestCase):
        @pytest.fixture(autouse=True)
        def take(self, benchmark):
            self.benchmark = benchmark

        def test_speed(self):
            items = list(range(600)) * 2
            self.assertEqual(len(asyncio.run(self.benchmark(unique, items))), 600)
"""
DISCOVERED = """
    import unittest
    from shop import label

    class Labels(unittest.TestCase):
        def test_label(self):
            self.assertEqual(label(1), "item 1")
"""


@pytest.mark.slow
def test_a_coroutine_in_a_test_case_under_a_stopped_clock(project):
    project.env |= FAST_START
    project.write(".gitignore", ".venv/\n__pycache__/\n")
    project.write("shop.py", SLOW)
    project.write("tests/conftest.py", FREEZER)
    project.write("tests/test_speed.py", TEST_CASE)
    project.write("testlabels.py", DISCOVERED)
    project.environment()
    project.commit()
    project.run("init").ok()
    assert "testlabels.py" in project.read("upnotch.toml")
    project.run("baseline").ok()

    project.edit("shop.py", '"item " + str(item)', 'f"{item}"')
    project.run("try", "break what only unittest would find").expect("FAIL", "tests_failed", "test_label")
    project.edit("shop.py", '"item " + str(item)', 'f"item {item!s}"')
    project.run("try", "format the label").expect("DISCARD", "not_measured", "no benchmark enters label")
    project.edit("shop.py", "    seen = []\n", "    return list(dict.fromkeys(items))\n")
    assert project.run("try", "use a dict").kept()["score"] < 0.1


MODULE = '''\
LIMIT = 3

class Cart:
    @property
    def total(self):
        """The sum."""
        return 1

    @total.setter
    def total(self, value):
        def check():
            return 2
'''


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("return 1", "return 1  # one", {}),
        ("The sum.", "All of it.", {}),
        ("return 1", "return 5", {"Cart.total": 4}),
        ("value)", "value=0)", {"Cart.total (2)": 9}),
        ("return 2", "return 5", {"Cart.total (2).check": 11}),
        ("return 2", "return _five()\ndef _five():\n    return 5", {"Cart.total (2).check": 11}),
        ("return 2", "return 2\ndef len(items):\n    return 5", None),
        ("LIMIT = 3", "LIMIT = 4", None),
        ("@property", "@cached_property", None),
        ("return 1", "return 1\n    def __len__(self):\n        return 0", None),
        ("return 1", "return (", None),
    ],
)
def test_which_functions_a_change_is_inside(old, new, expected):
    assert changed_functions(MODULE, MODULE.replace(old, new)) == expected


@pytest.mark.slow
def test_a_django_project_gets_its_collected_files_and_keeps_manage_py_out_of_scope(project):
    project.write(".gitignore", ".venv/\n/public/\n/media/\n")
    project.write("manage.py", "import os\n")
    project.write("site_/__init__.py", "")
    project.write("site_/settings.py", "STATIC_ROOT = BASE_DIR / 'public'\nMEDIA_ROOT = BASE_DIR / 'media'\n")
    project.write("public/staticfiles.json", "{}")
    project.write("media/upload.txt", "private")
    project.write("tests/test_speed.py", "def test_speed(benchmark):\n    benchmark(int)\n")
    project.environment()
    project.commit()
    project.run("init").ok()
    config = tomllib.loads(project.read("upnotch.toml"))
    assert (config["scope"], config["carry"]) == (["site_/"], ["public/"])
