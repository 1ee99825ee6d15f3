"""A failure that unchanged code shares is the environment's, and never the candidate's."""

import pytest
from support import agent

from upnotch.core.config import Gates
from upnotch.core.errors import EnvironmentChangedError


def start(project, step):
    """The step fails for as long as the file `down` is there. Each line in `hiccups` makes it fail once."""
    here = project.folder
    check = f"""
        if [ -e {here}/down ]; then echo no such library >&2; exit 1; fi
        if [ -s {here}/hiccups ]; then sed -i.old 1d {here}/hiccups; echo a hiccup >&2; exit 1; fi
    """
    gates = {"build": "sh tests/check.sh && sh -n src/main.sh"} if step == "build" else {}
    project.metric(gates=gates, sandbox="off").write("tests/check.sh", check)
    if step == "measure":
        project.write("bench.sh", ". tests/check.sh\n. src/main.sh\n")
    project.baseline()


either_step = pytest.mark.parametrize("step", ["build", "measure"])


@either_step
def test_try_names_the_environment_and_leaves_the_edits(project, step):
    start(project, step)
    (project.folder / "down").touch()
    project.attempt(80).refused("environment has changed", "no such library", "Mend that")
    assert project.column("status") == ["baseline"] and "cost=80" in project.read("src/main.sh")
    (project.folder / "down").unlink()
    project.run("try", "again").kept()


@either_step
def test_the_night_ends_at_once_and_names_the_saved_candidate(project, step):
    start(project, step)
    night = project.run(*agent(project, "cost 90", 'touch "$here/down"; cost 80', "cost 70"), "--iterations", 5)
    assert (night.code, night["ended"], project.column("status")) == (2, "environment_changed", ["baseline", "keep"])
    assert "no such library" in night["message"] and "refs/upnotch/t/2.1" in night["message"]
    assert "cost=80" in project.git("show", "refs/upnotch/t/2.1:src/main.sh")
    assert not (project.folder / "brief-3").exists()


@either_step
def test_a_fault_that_passes_costs_no_verdict(project, step):
    start(project, step)
    (project.folder / "hiccups").write_text("1\n2\n")
    project.attempt(80).kept()


@pytest.mark.parametrize(("step", "reason"), [("build", "typecheck_failed"), ("measure", "measurement_failed")])
def test_a_candidates_own_failure_is_still_its_verdict(project, step, reason):
    start(project, step)
    project.attempt(80, "if").expect("CRASH", reason)
    project.attempt(80).kept()


def test_a_measure_commit_that_fails_in_every_verdict_ends_the_night(project):
    """It fails only after the candidate's tests have run, so no control shows the fault."""
    flag = project.folder / "tested"
    project.metric(gates={"test": f"grep -q 100 src/main.sh || touch {flag}"}, sandbox="off")
    project.cost(100, f"if [ -e {flag} ]; then rm {flag}; exit 1; fi")
    project.baseline()
    night = project.run(*agent(project, "cost 90", "cost 80", "cost 70"), "--iterations", 5)
    assert (night.code, night["ended"], night["experiments"]) == (2, "environment_changed", [])
    assert "was lost" not in (project.folder / "brief-2").read_text()
    assert not (project.folder / "brief-3").exists()


def test_the_control_after_a_slow_failure_runs_to_its_end(fake_run):
    run = fake_run({"measure": {"seconds": 300, "stdout": "METRIC loss=2"}}, kind="metric")
    verdict = run.judge(measure={"seconds": 1, "code": 1})
    assert (verdict.status, verdict.reason) == ("CRASH", "measurement_failed")
    # The failed pair took 301 s, so the control may take the whole 300 s.
    assert [launch.timeout for launch in run.executor.launches] == [600] * 4


def test_a_long_measurement_is_not_run_to_its_end_as_a_control(fake_run):
    """The verdict fails after 1.5 s, so 13 s of unchanged code show that the fault is the candidate's."""
    run = fake_run({"measure": {"seconds": 300, "stdout": "METRIC loss=3"}}, kind="metric", gates=Gates(typecheck="t"))
    verdict = run.judge(typecheck={"seconds": 0.5, "code": 1})
    assert (verdict.status, verdict.reason) == ("CRASH", "typecheck_failed")
    assert [launch.timeout for launch in run.executor.launches if launch.step == "measure"] == [13]


def test_a_control_that_fails_before_its_time_is_up_means_a_changed_environment(fake_run):
    run = fake_run({"measure": {"seconds": 300, "stdout": "METRIC loss=2"}}, kind="metric")
    run.executor.overrides = {"measure": {"seconds": 1, "code": 1}}
    with pytest.raises(EnvironmentChangedError):
        run.judge(measure={"stdout": "METRIC loss=1"})
