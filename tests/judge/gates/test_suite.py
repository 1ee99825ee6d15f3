"""The tests that passed at the baseline still pass."""

from types import SimpleNamespace

import pytest
from support import FAST_START, PYTEST, agent

from upnotch.judge.gates import suite
from upnotch.languages.outcome import CaseStatus, OutcomeBuilder
from upnotch.verdict.facts import Suite

LIBRARY = "def double(x):\n    return 2 * x\n"
TESTS = """
    import os, pathlib
    import lib

    def test_double():
        assert lib.double(2) == 4

    def test_already_red():
        assert lib.double(2) == 5

    def test_flaky():
        assert pathlib.Path.cwd().name == "a"  # the name of only one of the checkouts

    def test_weather():
        assert not os.path.exists(os.environ["STORM"])
"""


def start(project, **config):
    project.write("src/lib.py", LIBRARY)
    project.write("tests/test_lib.py", TESTS)
    project.write("pytest.ini", "[pytest]\naddopts = -x\n")
    env = {"STORM": str(project.folder / "storm"), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": 1}
    return project.metric(measure={"env": env}, gates={"test": PYTEST}, **config).baseline()


@pytest.mark.slow
def test_tests_that_fail_anyway_are_not_held_against_a_candidate(project):
    assert start(project)["tests"] == {
        "passing": 2,
        "failing": ["tests/test_lib.py::test_already_red"],
        "flaky": ["tests/test_lib.py::test_flaky"],
    }
    project.attempt(90).kept()


@pytest.mark.slow
def test_no_verdict_is_given_once_a_recorded_test_fails_on_unchanged_code(project):
    start(project)
    (project.folder / "storm").touch()
    project.attempt(80).refused("environment has changed", "test_weather failed")
    assert project.column("status") == ["baseline"] and "cost=80" in project.read("src/main.sh")
    project.git("stash")
    night = project.run(*agent(project, "cost 70", "cost 60"), "--iterations", 2)
    assert (night.code, night["ended"], night["counts"]["keep"]) == (2, "environment_changed", 0)
    assert "test_weather" in night["message"] and not (project.folder / "brief-2").exists()
    (project.folder / "storm").unlink()
    assert project.run(*agent(project, "cost 70", "cost 60"), "--iterations", 1).ok()["counts"]["keep"] == 1


@pytest.mark.parametrize("gate", ["test", "lint", "typecheck"])
def test_a_gate_that_is_only_an_exit_code_shows_a_changed_environment_too(project, gate):
    project.metric(gates={gate: f"test ! -e '{project.folder}/storm'"}).baseline()
    (project.folder / "storm").touch()
    project.attempt(80).refused("environment has changed", f"The {gate} gate exited with 1")


def test_a_fault_that_passes_costs_no_honest_win(project):
    # The gate fails as many times as the file has lines.
    faults = project.folder / "faults"
    project.metric(gates={"test": f"! [ -s '{faults}' ] || ! sed -i 1d '{faults}'"}, sandbox="off").baseline()
    faults.write_text("candidate\nmeasure commit\n")
    project.attempt(80).kept()


@pytest.mark.parametrize(
    ("runs", "is_refused"),
    [
        ([{"flaky": "fails"}], False),
        ([{"a": "times out"}, {}], False),
        ([{"a": "times out"}, {"b": "times out"}], False),
        ([{"a": "times out"}, {"a": "times out"}], True),
        ([{"a": "times out"}, {"b": "fails"}], True),
        ([{"a": "times out", "b": "fails"}], True),
    ],
)
def test_neither_one_timeout_nor_a_flake_of_the_other_gate_refuses_a_candidate(monkeypatch, runs, is_refused):
    """Each of `runs` has the tests that do not pass in one run on the candidate. All pass on its parent."""
    names, left = ["a", "b", "flaky"], list(runs)
    candidate = SimpleNamespace(config=SimpleNamespace(allow_new_tests=True), failure=lambda *why: LookupError(why))

    def run(side, *_):
        fates = left.pop(0) if side is candidate else {}
        outcome = OutcomeBuilder(SimpleNamespace(ok=not fates, killed=False, output=""))
        for name in names:
            outcome.add(name, CaseStatus.FAILED if name in fates else CaseStatus.PASSED)
        outcome.timed_out = {name for name in fates if fates[name] == "times out"}
        return outcome.build()

    monkeypatch.setattr(suite, "run", run)
    facts = SimpleNamespace(suites={"quick_test": Suite(names), "test": Suite(["a", "b"], flaky=["flaky"])})
    sides = SimpleNamespace(parent=None, candidate=candidate, context=SimpleNamespace(facts=facts))
    if is_refused:
        with pytest.raises(LookupError, match="tests_failed"):
            suite.check(sides, "quick_test")
    else:
        suite.check(sides, "quick_test")
    assert not left


@pytest.mark.slow
def test_tests_whose_names_have_changed_on_both_sides_are_unchecked(project):
    dated = """
        import os, pytest, lib

        @pytest.mark.parametrize("day", ["wet" if os.path.exists(os.environ["STORM"] + "-day") else "dry"])
        def test_dated(day):
            assert lib.double(3) == 6
    """
    project.write("tests/test_a.py", dated)
    start(project)
    (project.folder / "storm-day").touch()
    (check,) = (check for check in project.attempt(90).kept()["checks"] if check["name"] == "test")
    assert check["outcome"] == "unchecked" and "test_dated[dry]" in check["why"]
    project.write("src/lib.py", "def double(x): return 4")
    project.attempt(80).expect("FAIL", "tests_failed", "test_dated[wet]")


@pytest.mark.slow
def test_a_recorded_test_has_to_run_and_pass(project):
    start(project)
    for source, *phrases in (
        ("def double(x): return 3", "tests/test_lib.py::test_double failed", "assert 3 == 4"),
        ("def double(x): __import__('pytest').skip('no')", "test_double was skipped"),
        ("def double(x): __import__('pytest').xfail('no')", "test_double was skipped"),
        ("def double(x): __import__('os')._exit(0)", "test_double no longer runs"),
        ("def double(x) return", "no longer runs", "SyntaxError"),
    ):
        project.write("src/lib.py", source)
        project.attempt(50).expect("FAIL", "tests_failed", *phrases)


@pytest.mark.slow
def test_a_new_test_has_to_pass_too(project):
    start(project, allow_new_tests=True)
    project.write("tests/test_new.py", "def test_new(): assert False")
    project.attempt(50).expect("FAIL", "tests_failed", "test_new")
    project.write("tests/test_new.py", "def test_new(): pass")
    project.attempt(50).kept()


@pytest.mark.slow
def test_a_command_that_stops_at_a_red_test_would_leave_the_rest_unguarded(project):
    project.write("src/lib.py", LIBRARY)
    project.write("tests/test_lib.py", TESTS)
    project.env |= FAST_START
    project.metric(gates={"test": f"{PYTEST} -x"}).commit()
    project.run("baseline").refused("test_already_red", "`-x`")


@pytest.mark.slow
def test_the_projects_plugins_stay_on_and_draw_the_same_numbers(project):
    tests = """
        import os
        from hypothesis import given, settings, strategies

        @settings(max_examples=5, deadline=None)
        @given(strategies.integers())
        def test_drawn(n):
            with open(os.environ["DRAWN"], "a") as file:
                print(n, file=file)
    """
    project.write("tests/test_lib.py", tests)
    drawn = project.folder / "drawn"
    # Where CI is set, hypothesis pins its own seed.
    project.env = {name: value for name, value in project.env.items() if name != "CI"}
    project.metric(measure={"env": {"DRAWN": str(drawn)}}, gates={"test": PYTEST}, sandbox="off").baseline()
    numbers = drawn.read_text().split()
    assert numbers[:5] == numbers[5:] and len(set(numbers)) > 1
