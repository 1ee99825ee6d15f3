import pytest


@pytest.mark.slow
def test_the_gates_run_in_order_and_quote_what_failed(project):
    gates = {gate: f"! grep break-{gate} src/main.sh" for gate in ("build", "typecheck", "lint", "test")}
    project.metric(gates=gates).baseline()
    for broken, status, reason, what in (
        ("build typecheck lint test", "CRASH", "typecheck_failed", "The build"),
        ("typecheck lint test", "CRASH", "typecheck_failed", "The typecheck gate"),
        ("lint test", "FAIL", "lint_failed", "The lint gate"),
        ("test", "FAIL", "tests_failed", "The test gate"),
    ):
        marks = "# " + " ".join(f"break-{gate}" for gate in broken.split())
        assert project.attempt(50, marks).expect(status, reason, what, f"| {marks}")["score"] == 0
    project.attempt(50).kept()


def test_each_side_is_built_from_its_own_source(project):
    measure = {"command": "sh out/main.sh", "env": {"FOLDER": "out"}}
    project.metric(measure=measure, gates={"build": 'mkdir -p "$FOLDER" && cp src/main.sh out/'}).baseline()
    assert project.attempt(80).kept()["score"] == pytest.approx(0.8)
    assert project.attempt(40).kept()["score"] == pytest.approx(0.5)
    assert not project.exists("out")


@pytest.mark.slow
def test_with_a_quick_test_the_whole_suite_runs_only_before_a_keep(project):
    project.metric(gates={"quick_test": "! grep quick src/main.sh", "test": "! grep whole src/main.sh"}).baseline()
    project.attempt(101, "# quick").expect("FAIL", "tests_failed", "quick_test")
    project.attempt(101, "# whole").expect("DISCARD", "no_significant_improvement")
    project.attempt(50, "# whole").expect("FAIL", "tests_failed", "| # whole")
    project.attempt(50).kept()
