"""`init` runs the project once, and mends or names what stands in the way."""

import subprocess
import sys
import tomllib

import pytest
from support import FAST_START

from upnotch.languages.detection import InitOptions
from upnotch.languages.python import dependencies, interpreter
from upnotch.repo.git import Git
from upnotch.setup.init import init
from upnotch.setup.trial import gates

LIBRARY = "def total(n):\n    return sum(range(n))\n"
BENCHMARK = "import shop\n\ndef test_total(benchmark):\n    benchmark(shop.total, 9)\n"


@pytest.fixture
def shop(project):
    project.env |= FAST_START
    project.write("shop.py", LIBRARY)
    project.write("tests/test_speed.py", BENCHMARK)
    return project


def written(project, *flags):
    project.commit()
    return project.run("init", *flags).ok(), tomllib.loads(project.read("upnotch.toml"))


@pytest.mark.slow
def test_over_a_hundred_benchmarks_get_a_focus(shop):
    shop.write("shop.py", LIBRARY + "def rare():\n    pass\n")
    many = "import pytest\n@pytest.mark.parametrize('n', range(101))\n"
    many += "def test_many(benchmark, n): benchmark(shop.total, n)\n"
    shop.write("tests/test_speed.py", BENCHMARK + many + "def test_rare(benchmark): benchmark(lambda: shop.rare())\n")
    shop.write("tests/test_rival.py", "import tomlkit\ndef test_rival(benchmark): benchmark(tomlkit.parse, '')\n")
    result, config = written(shop)
    assert config["measure"]["benchmarks"] == ["*", "!tests/test_rival.py"]
    assert len(result["benchmarks"]) == 103 and 0 < result["seconds"]["discard"] < result["seconds"]["keep"]
    assert {"test_rare", "test_total"} <= set(config["measure"]["focus"]) and len(config["measure"]["focus"]) <= 20


@pytest.mark.slow
def test_a_slow_suite_gets_a_quick_test(shop, monkeypatch):
    shop.write("tests/test_shop.py", "import time\ndef test_quick(): pass\ndef test_endless(): time.sleep(999)\n")
    shop.commit()
    for name, value in shop.env.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(gates, "TEST_LIMIT_SECONDS", 3)
    result = init(Git(shop.root), InitOptions(python=sys.executable), force=False, announce=print)
    assert result.config.timeout == "2h"
    assert result.config.gates.quick_test.endswith("tests/test_shop.py --deselect=tests/test_shop.py::test_endless")


@pytest.mark.slow
def test_untracked_data_that_a_benchmark_reads_is_carried(shop):
    shop.write(".gitignore", "data/\nnotes/\n")
    shop.write("data/rows.txt", "9")
    shop.write("notes/todo.txt", "")
    shop.write("tests/test_speed.py", BENCHMARK.replace("9", "int(open('data/rows.txt').read())"))
    shop.write("tests/test_more.py", BENCHMARK.replace("test_total", "test_more") + "def test_red(): assert False\n")
    result, config = written(shop)
    assert config["carry"] == ["data/"] and not result["warnings"]
    assert sum("failed, and will not be held" in note for note in result["notes"]) == 1


def test_a_missing_dependency_is_named_and_nothing_is_written(shop):
    shop.write("requirements-test.txt", "python-absent>=1\n")
    shop.write("tests/conftest.py", "import absent\n")
    shop.commit()
    shop.run("init").refused("lacks python-absent", "install", "`upnotch init` again")
    assert shop.changes() == []


@pytest.mark.parametrize(
    ("log", "phrase"),
    [
        ("pytest: error: unrecognized arguments: --cov=shop -n auto", "lacks pytest-cov, pytest-xdist."),
        ("E       fixture 'mocker' not found", "lacks pytest-mock."),
        ("ERROR: Missing required plugins: pytest-a>=1, pytest-b", "lacks pytest-a, pytest-b."),
        ("ModuleNotFoundError: No module named 'yaml'", "does not list PyYAML"),
        ("ModuleNotFoundError: No module named 'shop._version'", "install -e ."),
        ("PackageNotFoundError: No package metadata was found for shop", "install -e ."),
        ("SKIPPED could not import 'numpy': No module named 'numpy'", None),
    ],
)
def test_what_a_log_shows_to_be_missing(tmp_path, log, phrase):
    (tmp_path / "shop").mkdir()
    advice = dependencies.advice(interpreter.Interpreter("/env/bin/python", "", [], ["pip"]), tmp_path, ["."], log)
    assert phrase in advice if phrase else not advice


@pytest.mark.slow
def test_a_package_in_a_subfolder_with_an_environment_of_its_own(project):
    project.env |= FAST_START
    project.write(".gitignore", ".venv/\n")
    project.write("libs/the shop/pyproject.toml", "")
    project.write("libs/the shop/src/shop/__init__.py", LIBRARY)
    project.write("libs/the shop/src/shop/tests/test_speed.py", BENCHMARK + "def test_here(): open('pyproject.toml')\n")
    project.write("libs/other/test_broken.py", "assert False\n")
    project.environment("libs/the shop/.venv", "libs/the shop/src")
    _, config = written(project)
    assert (config["scope"], config["measure"]["python"]) == (
        [r"libs/the\ shop/src/shop/"],
        "libs/the shop/.venv/bin/python",
    )
    assert project.run("baseline").ok()["tests"] == {"passing": 2, "failing": [], "flaky": []}
    project.write("libs/the shop/src/shop/__init__.py", LIBRARY.replace("range(n)", "range(n + 99_999)"))
    project.run("try", "slow").expect("DISCARD", "guard_regression")


def test_where_pytest_fails_on_the_whole_project_it_gets_the_tests_alone(shop):
    shop.write("docs/test_build.py", "import os\nos._exit(7)\n")
    result, config = written(shop)
    assert config["gates"]["test"].endswith(" tests") and not result["warnings"]


def test_a_fault_that_the_config_may_mend_still_leaves_a_config(shop):
    shop.write("tests/test_speed.py", BENCHMARK.replace("9", "__import__('os').environ['SHOP_SIZE']"))
    result, _ = written(shop)
    assert result.warns("`baseline` will refuse") and result.warns("SHOP_SIZE") and result["seconds"] is None


@pytest.mark.slow
def test_plain_unittest_tests_get_a_pytest_that_is_not_installed_for_the_user(project):
    project.write(".gitignore", ".venv/\n")
    project.write("shop.py", LIBRARY)
    project.write("benchmarks/speed.py", "import shop\ndef time_total():\n    shop.total(9)\n")
    project.write("tests.py", "import unittest\nclass T(unittest.TestCase):\n    def test_it(self): pass\n")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", project.root / ".venv"], check=True)
    _, config = written(project)
    assert config["measure"]["borrow"] == ["pytest"]
    assert project.run("baseline").ok()["tests"]["passing"] == 1
    assert not list(project.root.glob(".venv/lib/*/site-packages/*"))
