"""Stops, kills and the lock."""

import signal

import pytest
from support import either_sandbox, wait_until


def test_a_stop_lets_the_verdict_finish_and_stays_until_cleared(started):
    running = started.hold(90, "try", "slow")
    status = started.run("status").ok()
    assert status["running"].items() >= {"command": "try", "pid": running.process.pid, "description": "slow"}.items()
    started.run("eval").refused("`upnotch try` is running")
    assert started.run("report").ok()["experiments"] == []
    started.run("stop").ok()
    started.release()
    assert running.wait().kept()["stop_requested"] is True
    status = started.run("status").ok()
    assert (status["stop_requested"], status["running"]) == (True, None)
    assert status["line"] == f"[exp 1 | upnotch/t | vs {started.head()[:7]} | stop: upnotch stop]"
    started.run("stop", "--clear").ok()
    assert started.run("status")["stop_requested"] is False


@pytest.mark.parametrize("how", ["stop --force", "Ctrl+C"])
def test_an_abort_logs_no_row_and_saves_the_candidate(started, how):
    running = started.hold(90, "try", "slow")
    if how == "Ctrl+C":
        running.process.send_signal(signal.SIGINT)
    else:
        started.run("stop", "--force").ok()
    running.wait().expect("ABORTED", "stop_forced", "refs/upnotch/t/1.1")
    assert (started.column("status"), started.changes(), started.processes()) == (["baseline"], [], [])
    assert "cost=90" in started.git("show", "refs/upnotch/t/1.1:src/main.sh")
    assert started.attempt(80).kept()["run"]["experiment"] == 1
    assert "cost=80" in started.git("show", "refs/upnotch/t/1.2:src/main.sh")


def test_an_aborted_eval_leaves_the_branch(started):
    running = started.hold(90, "eval")
    held = started.head()
    running.process.send_signal(signal.SIGINT)
    running.wait().expect("ABORTED", "stop_forced")
    assert started.head() == held


@pytest.mark.slow
@either_sandbox
def test_after_kill_9_nothing_runs_on_and_the_next_command_resumes(project, sandbox):
    project.metric(sandbox=sandbox).baseline()
    running = project.hold(90, "try", "slow")
    running.process.kill()
    running.wait()
    wait_until(lambda: not project.processes())
    assert project.run("status")["running"] is None
    project.release()
    assert project.run("try", "again").kept().warns("refs/upnotch/t/1.1")
    assert project.column("description") == ["baseline", "again"]


def test_a_killed_baseline_leaves_its_tag_free(project):
    running = project.metric().hold(100, "baseline", "--tag", "t")
    running.process.kill()
    running.wait()
    project.release()
    project.run("baseline", "--tag", "t").ok()
    assert len(list(project.home.glob("*/run-*"))) == 1


@pytest.mark.slow
def test_a_move_that_git_holds_up_is_finished_by_the_next_command(started):
    running = started.hold(90, "try", "slow")
    lock = started.write(".git/index.lock", "")
    started.release()
    assert running.wait().kept().warns("index.lock")
    lock.unlink()
    started.run("report").ok()
    assert (started.column("status"), started.changes()) == (["baseline", "keep"], [])
    assert "cost=90" in started.read("src/main.sh")


def test_try_waits_for_git(started):
    lock = started.write(".git/index.lock", "")
    started.attempt(90).refused("index.lock")
    lock.unlink()
    started.write(".git/MERGE_HEAD", started.head())
    started.attempt(90).refused("merge")
    assert started.column("status") == ["baseline"]
