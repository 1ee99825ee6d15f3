import pytest


def problems(result):
    assert (result.code, result["healthy"]) == (2, False), result
    return {found["check"]: found["message"] for found in result["findings"] if found["level"] == "problem"}


def test_outside_a_repository_and_without_a_good_config_it_names_the_fix(project):
    outside = project.run("-C", project.folder, "doctor")
    assert "git init" in problems(outside)["git"] and "sandbox" in [found["check"] for found in outside["findings"]]
    assert "upnotch init" in problems(project.run("doctor"))["config"]
    project.configure(scoop=["src/"])
    assert "Did you mean `scope`" in problems(project.run("doctor"))["config"]


def test_a_missing_interpreter_does_not_hide_the_next_problem(project):
    project.metric(measure={"python": "./gone/python"}).commit()
    project.cost(5)
    found = problems(project.run("doctor"))
    assert "Set `python`" in found["python"] and "uncommitted" in found["baseline"]


@pytest.mark.slow
def test_every_red_gate_is_reported_and_the_noise_is_still_measured(project):
    project.metric(gates={"lint": "echo untidy; false", "test": "echo broken; false"}).commit()
    result = project.run("doctor")
    found = problems(result)
    assert "untidy" in found["lint"] and "broken" in found["test"] and len(found) == 2
    assert result["outlook"]["exact"] and result["outlook"]["smallest_gain_pct"] == 0


@pytest.mark.slow
def test_noise_sets_the_smallest_gain_and_nothing_changes(project):
    project.metric("$(( 1000 + $(od -An -N1 -tu1 /dev/urandom) ))", decide={"max_pairs": 12}).baseline()

    def state():
        return project.git("for-each-ref"), project.changes(), project.read("results.tsv"), project.read("run.log")

    before = state(), project.run("report").json
    seen = project.run("doctor").ok()["outlook"]
    assert 2 < seen["noise_pct"] < 20 and seen["noise_pct"] / 2 < seen["smallest_gain_pct"] < 50
    assert seen["keep_seconds"] > seen["discard_seconds"]
    assert (state(), project.run("report").json) == before


def test_a_gate_that_has_stopped_passing_during_a_run_is_found(project):
    flag = project.folder / "broken"
    project.metric(gates={"test": f"test ! -e {flag}"}, sandbox="off").baseline()
    flag.touch()
    assert "On unchanged code" in problems(project.run("doctor"))["gates"]
