"""A run's life: `amend`, `drop`, `runs`, `show N.A` and a moved repository. The metric is exact."""

import itertools
import subprocess
import sys

import pytest
from killing import KILLED_AT_STEP

BENCH = ". src/a.sh; . src/b.sh; . src/c.sh; echo METRIC cost=$((a + b + c))\n"
CONFIG = {"scope": ["src/"], "frozen": ["bench.sh"], "sandbox": "off"}
MEASURE = {"kind": "metric", "command": "sh bench.sh", "metric": "cost"}
IDLE_AGENT = ("--agent-command", "true")


def two_keeps(project):
    project.write("bench.sh", BENCH)
    project.write("README.md", "about\n")
    for name in "abc":
        project.write(f"src/{name}.sh", f"{name}=100\n")
    project.configure(**CONFIG, measure=MEASURE)
    project.baseline()
    keep(project, "a", 70)
    keep(project, "b", 40)


def keep(project, name, value):
    project.write(f"src/{name}.sh", f"{name}={value}\n")
    return project.run("try", f"cheaper {name}").kept()


def outcomes(result):
    return [(row["iteration"], row["reason"]) for row in result.ok()["keeps"]]


@pytest.fixture
def run(prepared):
    return prepared(two_keeps)


@pytest.mark.slow
def test_a_dropped_keep_is_gone_for_good_and_the_totals_are_true(run):
    run.run("drop", 5).refused("no keep 5", "1, 2")
    run.write("README.md", "mine\n")
    run.commit("my own")
    dropped = run.run("drop", 1)
    assert outcomes(dropped) == [(1, "dropped"), (2, "improved")]
    assert dropped["total_score"] == pytest.approx(240 / 300)
    assert (run.read("src/a.sh"), run.read("README.md"), run.changes()) == ("a=100\n", "mine\n", [])
    assert "my own" in run.subjects() and run.column("status") == ["baseline", "discard", "keep"]
    assert run.run("show", "1.1")["verdict"]["status"] == "KEEP"
    run.run("show", "1.7").refused("1.1, 1.2")
    run.write("src/a.sh", "a=70\n")
    run.write("src/c.sh", "c=1\n")
    run.run("try", "again").expect("DISCARD", "repeat_experiment", "keep 1")
    brief = run.folder / "brief"
    run.run("run", "--iterations", 1, "--agent-command", f"cat > {brief}; echo c=2 > src/c.sh").ok()
    assert "do not make these changes again\n\n- 1. cheaper a" in brief.read_text()


@pytest.mark.slow
def test_a_conflict_changes_nothing_and_says_how_to_go_on(run):
    keep(run, "a", 10)
    tip = run.head()
    run.run("drop", 1).refused("Keep 3 (cheaper a) conflicts in src/a.sh", "`upnotch drop 1 3`")
    run.git("switch", "main")
    run.write("src/b.sh", "b=90\n")
    run.commit()
    run.run("amend", "--onto", "main").refused("Keep 2 (cheaper b) conflicts in src/b.sh", "`upnotch drop 2`")
    assert run.git("rev-parse", "upnotch/t") == tip
    assert outcomes(run.run("drop", 2)) == [(2, "dropped"), (3, "improved")]
    assert run.run("amend", "--onto", "main").ok()["total_score"] == pytest.approx(200 / 290)
    assert run.subjects("main..upnotch/t")[0] == "Set up upnotch for run t"
    (branch,) = run.run("export").ok()["branches"]
    assert run.git("diff", "--name-only", "main", branch["branch"]) == "src/a.sh"


@pytest.mark.slow
def test_amend_takes_the_new_judge_and_keeps_the_wins_that_pass_it(run):
    run.run("notes", "a note").ok()
    gates = {"test": "sh tests/check.sh"}
    run.write("tests/check.sh", ". src/b.sh; [ $b -gt 50 ]\n")
    run.configure(**CONFIG | {"scope": ["src/b.sh", "src/c.sh"]}, measure=MEASURE, gates=gates)
    run.run("run", *IDLE_AGENT).refused("upnotch.toml has changed", "scope, gates.test", "upnotch amend")
    assert outcomes(run.run("amend")) == [(1, "improved"), (2, "tests_failed")]
    assert (run.read("src/a.sh"), run.read("src/b.sh"), run.changes()) == ("a=70\n", "b=100\n", [])
    verdict = keep(run, "c", 30)
    assert (verdict["run"]["experiment"], verdict["benchmarks"][0]["base"]) == (3, 270)
    run.write("src/a.sh", "a=1\n")
    run.run("try", "out of scope now").expect("FAIL", "scope_violation")
    assert "a note" in run.run("notes", as_json=False).stdout and run.run("show", "1.1")["log"]
    run.env["UPNOTCH_NOTES"] = "notes.md"
    run.run("amend").refused("Only the user")


@pytest.mark.slow
def test_a_keep_that_gains_no_more_stays_after_amend_and_goes_after_drop(run):
    run.write("bench.sh", BENCH.replace("a + b", "a + (a < 100 ? b : 100)"))
    assert outcomes(run.run("amend")) == [(1, "improved"), (2, "improved")]
    restore = run.snapshot()
    assert outcomes(run.run("drop", 1)) == [(1, "dropped"), (2, "no_significant_improvement")]
    restore()
    run.write("bench.sh", BENCH.replace("a + b", "a"))
    amended = run.run("amend")
    assert outcomes(amended) == [(1, "improved"), (2, "carried_over")]
    assert amended["total_score"] == pytest.approx(170 / 200)


@pytest.mark.slow
def test_a_reverted_keep_does_not_come_back(run):
    run.git("revert", "--no-edit", "HEAD~1")
    assert keep(run, "c", 30).warns("reverted keep 1")
    assert run.read("src/a.sh") == "a=100\n" and run.column("status") == ["baseline", "discard", "keep", "keep"]


@pytest.mark.slow
def test_runs_follow_a_moved_repository_and_say_how_they_ended(run):
    run.run("run", "--iterations", 1, "--agent-command", "echo c=2 > src/c.sh").ok()
    run.git("switch", "main")
    assert run.run("baseline", "--tag", "u").warns("without the 3 keeps on upnotch/t")
    run.run(
        "run", "--tag", "u", "--agent-command", "kill -9 $(sed 's/.*\"pid\": \\([0-9]*\\).*/\\1/' ../../../activity)"
    )
    subprocess.run(["cp", "-a", run.root, run.folder / "copy"], check=True)
    assert run.run("-C", run.folder / "copy", "runs").ok()["runs"] == []
    run.root = run.root.rename(run.folder / "elsewhere")
    first, second = run.run("runs").ok()["runs"]
    assert (first["state"], first["ended"], first["gain"], second["state"]) == (
        "finished",
        "iterations",
        "-62.67%",
        "killed",
    )
    run.git("switch", "upnotch/t")
    keep(run, "c", 1)
    assert run.run("clean", "--logs").ok()["freed_bytes"] > 0
    assert run.run("runs")["runs"][0]["disk_bytes"] < 10_000
    assert run.run("show", 1).ok()["diff"]


@pytest.mark.slow
@pytest.mark.parametrize("command", [("drop", "1"), ("amend",)])
def test_whichever_step_a_kill_comes_before_the_command_can_be_finished(run, command):
    run.write("README.md", "my edit\n")
    run.write("tests/new.txt", "a new test\n")
    restore = run.snapshot()
    # The steps from the old branch's ref on are those that change something. One kill comes long before them.
    for start, step in itertools.chain([("", 60)], (("before-", step) for step in itertools.count(1, 5))):
        restore()
        killed = [sys.executable, "-c", KILLED_AT_STEP, start, str(step), *command]
        if subprocess.run(killed, cwd=run.root, env=run.env, capture_output=True).returncode == 0:
            break
        run.run("repair").ok()
        if run.run("show", 2)["attempt"] == 1:
            run.run(*command).ok()
        assert run.read("README.md") == "my edit\n" and run.exists("tests/new.txt")
        assert run.read("src/a.sh") == ("a=100\n" if command[0] == "drop" else "a=70\n")
        assert run.head().startswith(run.run("status")["run"]["measure_commit"])
        assert [line for line in run.changes() if "src/" in line] == []
    assert step > 6
