import sys
import textwrap

import pytest

from upnotch.core.config import ORACLE_FILE, Config
from upnotch.languages.detection import Detection, InitOptions
from upnotch.languages.python.judgements import settings
from upnotch.repo.git import Git
from upnotch.setup.detect import describe_project

HELPERS = """
    def make(seed):
        return [seed]

    def sized(n, random_seed=1):
        return [random_seed] * n

    def is_valid(problem, answer):
        return answer in problem
"""


def proposed(project, test, returned="problem[0]"):
    project.write("lib.py", f"def solve(problem):\n    return {returned}\n")
    project.write("tests/helpers.py", HELPERS)
    imports = "import numpy as np, pytest\nfrom helpers import is_valid, make, sized\nfrom lib import solve\n"
    benchmark = "def test_speed(benchmark):\n    benchmark(solve, make(7))\n"
    project.write("tests/test_lib.py", imports + benchmark + textwrap.dedent(test))
    project.commit()
    files = ["tests/test_lib.py"]
    described = describe_project(Git(project.root), InitOptions())
    return settings.propose(described, Detection(Config(scope=["lib.py"]), files), files)


def test_the_tests_own_functions_are_named_where_they_fit(project):
    test = "def test_it():\n    for seed in range(3):\n        p = make(seed)\n        assert is_valid(p, solve(p))\n"
    detection = proposed(project, test)
    oracle = detection.config.oracle
    assert (oracle.accept, oracle.inputs) == ("tests/helpers.py:is_valid", "tests/helpers.py:make")
    assert not detection.new_files


def test_others_are_lifted_with_their_fixtures_and_sizes(project, monkeypatch):
    test = """
        @pytest.fixture
        def judge():
            return is_valid

        @pytest.mark.parametrize("n", [2, 3])
        def test_it(n, judge):
            problem = sized(n, 4)
            solution = solve(problem)
            assert judge(problem, solution)
    """
    monkeypatch.chdir(project.root)
    monkeypatch.setattr("sys.path", [".", *sys.path])
    lifted = {}
    exec(proposed(project, test).new_files[ORACLE_FILE], lifted)
    assert lifted["accept"]([1, 2], 2)
    with pytest.raises(AssertionError):
        lifted["accept"]([1, 2], 3)
    made = [lifted["inputs"](seed)[0] for seed in range(40)]
    assert {len(problem) for problem in made} == {1, 2, 3} and [problem[0] for problem in made] == list(range(40))
    for name in ("test_lib", "helpers", "lib"):
        del sys.modules[name]


@pytest.mark.parametrize(
    "checks",
    [
        "p = make(1); assert is_valid(p, solve(p)); assert solve([3]) == 3",
        "p = make(1); assert solve(p) in p",
        "p = make(1); assert isinstance(solve(p), int)",
        "p = make(1); assert np.array_equal(solve(p), p)",
    ],
)
def test_equality_stays_where_a_test_asks_for_it_or_checks_only_a_part(project, checks):
    assert not proposed(project, f"def test_it():\n    {checks}\n").config.oracle.accept


@pytest.mark.parametrize(
    ("check", "expected"),
    [
        ("assert solve([1]) == 1", (1e-9, 0)),
        ("assert solve([1]) == pytest.approx(1)", (1e-6, 1e-12)),
        ("np.testing.assert_allclose(solve([1]), 1, rtol=1e-4)", (1e-4, 0)),
        ("np.testing.assert_almost_equal(solve([1]), 1, decimal=5)", (1e-9, 1.5e-5)),
        ("assert solve([1]) == pytest.approx(1, rel=0.2)", (1e-9, 0)),
    ],
)
def test_the_tolerance_is_the_tests(project, check, expected):
    oracle = proposed(project, f"def test_it():\n    {check}\n").config.oracle
    assert (oracle.rel_tol, oracle.abs_tol) == expected
