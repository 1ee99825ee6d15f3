"""`run --agent-command`."""

import signal
import subprocess

import pytest
from support import FAST_START, agent, brief, wait_until


@pytest.mark.slow
def test_ten_iterations_leave_a_branch_of_wins_and_the_progress_block(project):
    project.write("program.md", "First orders.\n")
    project.write("AGENTS.md", "Use tabs.\n")
    project.metric(goal_value=10, decide={"min_effect_pct": 2}).commit()
    index = (project.root / ".git/index").read_bytes()
    turns = [
        "cost 90",
        "cost 89",
        "cost 89",
        'echo "Second orders." > "$here/repo/program.md"; cost 200',
        "cost 1; echo x > README.md",
        "true",
        "cost 80; echo x > scratch.txt",
        "cost '1; exit 1'",
        "true",
        "test ! -e scratch.txt && cost 70",
        "cost 1; rm tests/data.txt",
        "true",
        "cost 71",
    ]
    night = project.run(*agent(project, *turns), "--iterations", 10, as_json=False).ok()
    assert (
        "\n=== Autoresearch progress — iteration 10 ===\n"
        "Goal: Cost less\n"
        "Baseline: 100.0\n"
        "Current best: 70.0 (+30.0 from baseline)\n"
        "Keeps: 3 (30%)\n"
        "Discards: 6\n"
        "Crashes: 1\n"
        "Top pattern: cost 70\n"
        "Last 5: keep, crash, keep, discard, discard\n"
        "Est. to goal: 20\n"
        "===\n"
    ) in night.stdout
    assert night.stdout.count("=== Autoresearch") == 1 and "10 experiments on upnotch/t: 3 kept" in night.stdout
    assert "left out: scratch.txt" in night.stdout

    wins = project.git("log", "--reverse", "--format=%H", "main..upnotch/t").split()
    assert [row["commit"] for row in project.rows() if row["status"] == "keep"] == [commit[:7] for commit in wins]
    assert project.git("diff", "--name-only", "main", "upnotch/t") == "src/main.sh"
    assert len(project.git("for-each-ref", "refs/upnotch/t").splitlines()) == 11
    assert (project.root / ".git/index").read_bytes() == index
    assert (project.git("branch", "--show-current"), project.changes()) == ("main", [" M program.md"])

    for phrase in ("Cost less", "only in `src/`", "First orders.", "the largest gain"):
        assert phrase in brief(project, 1)
    last = brief(project, 13)
    assert "Second orders." in last and "First orders." not in last
    assert "repeat_experiment" in last and "Outside the scope: README.md" in last
    assert "cost 89 (-1.11%)" in last.partition("# Near misses")[2]
    assert "| +echo METRIC cost=1; exit 1" in last.partition("# Diffs that were refused")[2]
    assert "Use tabs." in last and "new direction" not in last.partition("# Your task")[2]
    assert project.run("report").ok()["usage"]["turns"] == 13


def test_the_last_step_that_it_prints_works_after_a_live_edit(project):
    project.metric().write(".gitignore", "upnotch.toml\n")
    project.commit()
    project.git("rm", "--quiet", ".gitignore")
    project.git("commit", "--quiet", "-m", "the config stays untracked")
    project.write("program.md", "First.\n")
    night = project.run(
        *agent(project, 'echo Second. > "$here/repo/program.md"; cost 90'), "--iterations", 1, as_json=False
    )
    step = night.ok().stdout.rpartition("working tree: `")[2].partition("`")[0]
    subprocess.run(step, shell=True, check=True, cwd=project.root, env=project.env)
    assert (project.git("branch", "--show-current"), project.read("program.md.mine")) == ("upnotch/t", "Second.\n")


@pytest.mark.slow
def test_it_resumes_a_run_and_detaches_the_users_checkout(started):
    started.attempt(90).kept()
    head = started.head()
    started.write("README.md", "staged\n")
    started.git("add", "README.md")
    started.cost(1)
    night = started.run(*agent(started, "cost 80", "cost 70"), "--iterations", 1).ok()
    assert "Detached" in night.stderr and night["ended"] == "iterations"
    started.run(*agent(started, "cost 80", "cost 70"), "--iterations", 1).ok()
    assert started.column("metric") == ["100.0", "90.0", "80.0", "70.0"]
    assert (started.head(), started.changes()) == (head, ["M  README.md", " M src/main.sh"])


@pytest.mark.parametrize(
    ("direction", "goal", "costs"), [("lower", 80, (90, 80, 70)), ("higher", 115, (110, 120, 130))]
)
def test_it_ends_at_the_goal(project, direction, goal, costs):
    project.metric(measure={"direction": direction}, goal_value=goal).commit()
    night = project.run(*agent(project, *(f"cost {cost}" for cost in costs))).ok()
    assert (night["ended"], len(night["experiments"])) == ("goal_reached", 2)


def test_turns_with_no_edit_or_an_error_are_bounded_and_get_no_verdict(project):
    project.metric().commit()
    night = project.run(*agent(project, "true", "echo API error", "cost 1; echo it broke >&2; exit 1"))
    assert (night.code, night["ended"], night["experiments"]) == (2, "no_verdicts", [])
    assert "made no edit" in night.stderr and "| it broke" in night.stderr
    assert project.git("show", "refs/upnotch/t/1.1:src/main.sh") == "echo METRIC cost=1"
    assert project.column("status") == ["baseline"]


@pytest.mark.parametrize("command", ["./agent.sh 7", "sh agent.sh 7"])
def test_an_untracked_script_is_found_where_the_user_stands(started, command):
    started.write("agent.sh", '#!/bin/sh\nsed -i.old "s/100/$1/" src/main.sh; rm src/*.old; echo less').chmod(0o755)
    (experiment,) = started.run("run", "--agent-command", command, "--iterations", 1).ok()["experiments"]
    assert (experiment["status"], experiment["metric"]) == ("KEEP", 7)


@pytest.mark.slow
def test_an_agent_may_do_anything_with_its_own_git(project):
    project.metric().commit()
    turns = [
        "cost 90; git commit -qam mine",
        "git switch -qc other; cost 95; git commit -qam worse",
        "grep -q 90 src/main.sh && cost 80; rm -rf .git",
        "grep -q 80 src/main.sh && cost 70; git add -A; touch .git/index.lock",
        "cost 60; git init -q src/nested; mkdir src/deep; ln -s ../main.sh src/deep/link",
        "cd ..; rm -rf agent",
        "cost 50",
    ]
    project.run(*agent(project, *turns), "--iterations", 6).ok()
    assert project.column("metric") == ["100.0", "90.0", "95.0", "80.0", "70.0", "60.0", "50.0"]
    assert project.git("branch", "--format=%(refname:short)").split() == ["main", "upnotch/t"]
    assert all(subject.startswith("autoresearch iter") for subject in project.subjects("main..upnotch/t"))


@pytest.mark.slow
def test_a_stop_ends_it_after_the_verdict_and_does_not_hold_up_the_next(project):
    project.metric().commit()
    command = agent(project, 'cost 90; until [ -e "$here/released" ]; do sleep 0.21; done', "cost 80")
    running = project.spawn_until("sleep 0.21", *command)
    project.run("stop").ok()
    project.release()
    assert (running.wait().ok()["ended"], project.column("status")) == ("stop_requested", ["baseline", "keep"])
    assert len(project.run(*command, "--iterations", 1).ok()["experiments"]) == 2


@pytest.mark.slow
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
@pytest.mark.parametrize("turn", ["cost 90; sleep 601", "cost '90; sleep 601'"], ids=["editing", "measuring"])
def test_an_interrupted_night_loses_nothing_and_resumes(project, stop, turn):
    project.metric().commit()
    command = agent(project, turn, "cost 80")
    running = project.spawn_until("sleep 601", *command)
    running.process.send_signal(stop)
    night = running.wait()
    if stop == signal.SIGINT:
        night.expect("ABORTED", "stop_forced")
    wait_until(lambda: not project.processes())
    project.run(*command, "--iterations", 1).ok()
    assert "cost=90" in project.git("show", "refs/upnotch/t/1.1:src/main.sh")
    assert project.column("metric") == ["100.0", "80.0"]
    assert project.subjects("main..upnotch/t") == ["autoresearch iter 1: cost 80 (-20.00%)"]


def test_the_time_budget_ends_an_agent_that_hangs(started):
    night = started.run(*agent(started, "sleep 601"), "--hours", 0.0003).ok()
    assert (night["ended"], night["experiments"], started.processes()) == ("hours", [], [])


def test_a_commit_left_on_the_branch_gets_a_verdict_of_its_own(started):
    started.cost(150)
    started.commit("by hand")
    night = started.run(*agent(started, "cost 90"), "--iterations", 2).ok()
    judged = [(row["description"], row["status"]) for row in night["experiments"]]
    assert judged == [("by hand", "DISCARD"), ("cost 90", "KEEP")]


def test_a_commit_made_by_hand_is_named_when_it_is_reverted(project):
    project.metric(rollback="revert").baseline()
    project.cost(150)
    project.commit("my fix")
    assert project.attempt(160)["status"] == "DISCARD"
    night = project.run(*agent(project, "cost 90"), "--iterations", 1, as_json=False).ok()
    assert "[2] my fix\n" in night.stdout and "a further commit reverts it" in night.stdout


@pytest.mark.slow
def test_it_does_init_and_baseline_where_they_are_missing(project):
    project.env |= FAST_START
    project.write("shop.py", "def total(): pass\n")
    project.write("bench.py", "import shop\ndef test_total(benchmark): benchmark(shop.total)\n")
    project.commit()
    project.run("run", "--tag", "t", "--agent", "rules", "--iterations", 0).ok()
    assert project.git("diff", "--name-only", "main", "upnotch/t").split() == ["program.md", "upnotch.toml"]
    assert (project.git("branch", "--show-current"), project.changes()) == (
        "main",
        ["?? program.md", "?? upnotch.toml"],
    )
