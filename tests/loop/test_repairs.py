"""What the loop does about a change that fails, an agent that cannot work, and a budget that ends."""

import json
import os
import shutil
import subprocess
import sys

import pytest
from support import agent, brief, needs_sandbox

KEY = "dummy-key-0123456789"


@pytest.mark.slow
def test_a_crash_gets_three_repairs_and_a_failed_gate_two_in_the_same_iteration(project):
    project.metric(gates={"test": "! grep -q wrong src/main.sh"}).commit()
    crashes = [f"cost '{n}; exit 1'" for n in (1, 2, 3, 4)]
    failures = [f"cost '{n} # wrong'" for n in (5, 6, 7)]
    mended = ["cost '8 # wrong'", "grep -q 'cost=8 # wrong' src/main.sh && cost 90"]
    night = project.run(*agent(project, *crashes, *failures, *mended), "--iterations", 3).ok()
    assert [(row["status"], row["ref"].rpartition("/")[2]) for row in night["experiments"]] == [
        *(("CRASH", "1.4"), ("FAIL", "2.3"), ("KEEP", "3.2"))
    ]
    assert project.column("status") == ["baseline", "crash", "discard", "keep"]
    assert len(project.git("for-each-ref", "refs/upnotch/t").splitlines()) == 10
    assert (
        "repair 3 of at most 3" in brief(project, 4) and "measurement_failed" in brief(project, 4).split("# Your")[-1]
    )
    # The keep has the description of its idea, and not that of its repair.
    assert project.subjects("main..upnotch/t") == ["autoresearch iter 3: cost 8 # wrong (-10.00%)"]


@pytest.mark.slow
def test_a_night_with_no_win_changes_direction_ends_on_the_plateau_and_leaves_a_lesson(project):
    project.metric().commit()
    project.write("autoresearch-lessons.md", "\ufeffMy own note.\r\n")
    command = agent(project, *(f"cost {200 + n}" for n in range(21)))
    night = project.run(*command, "--stop-on-plateau", "--allow-web", as_json=False).ok()
    for phrase in ("20 iterations in a row", "Nothing was kept", "warning sign: Only 0 of the last 7"):
        assert phrase in night.stdout
    tasks = {turn: brief(project, turn).partition("# Your task")[2] for turn in (2, 3, 5, 6)}
    assert [turn for turn in tasks if "last 10 rows" in tasks[turn]] == [3, 5, 6]
    assert [turn for turn in tasks if "new direction" in tasks[turn] and "prior art" in tasks[turn]] == [6]
    # Three of the first ten are steps of a detour, which count in no keep rate.
    assert "Only 0 of the last 7" in brief(project, 11)
    assert project.read("autoresearch-lessons.md").startswith("\ufeffMy own note.")
    project.run("run", "--tag", "later", *command[3:], "--iterations", 1).ok()
    assert "My own note." in brief(project, 21) and "**Anti-pattern:** `cost 219` (guard_regression, +" in brief(
        project, 21
    )


@pytest.mark.slow
def test_a_lesson_is_added_every_five_keeps_whoever_leads(started):
    for cost in range(90, 84, -1):
        assert started.exists("autoresearch-lessons.md") == (cost == 85)
        started.attempt(cost, text=f"[idea](x) {cost}").kept()
    lessons = started.read("autoresearch-lessons.md")
    assert lessons.count("## Run t, iterations 1 to 5") == lessons.count("## Run") == 1
    for phrase in ("**Pattern:** `[idea](x) 90` (-10.00%)", "in src/main.sh, took cost from 100 to 90", "-14.00%"):
        assert phrase in lessons
    assert all(f"**{field}:**" in lessons for field in ("Why it worked", "Conditions", "Anti-pattern", "Metric delta"))
    assert started.changes() == []


@pytest.mark.slow
def test_a_usage_limit_is_waited_out_and_a_bad_key_ends_the_run(project):
    project.metric().commit()
    turns = ("exit 75", "cost 90", "echo 'Error: 401 Unauthorized: invalid API key' >&2; exit 1")
    night = project.run(*agent(project, *turns))
    assert (night.code, night["ended"], project.column("status")) == (2, "agent_unusable", ["baseline", "keep"])
    assert "for the usage limit to end" in night.stderr and "invalid API key" in night["message"]


def test_a_budget_of_money_needs_an_agent_that_gives_its_cost(started):
    started.run(*agent(started), "--max-cost", 1).refused("gives no cost", "--hours")
    assert "gives no cost" in started.run(*agent(started), "--max-cost", 1, "--iterations", 0).ok().stderr


@pytest.mark.parametrize(("cost", "ended", "turns"), [(0.4, "cost", 3), (0, "agent_unusable", 2)])
def test_tokens_and_cost_go_in_the_ledger_and_end_the_run(started, cost, ended, turns):
    models = {"m": {"inputTokens": 70, "cacheReadInputTokens": 30, "cacheCreationInputTokens": 0, "outputTokens": 5}}
    result = {"type": "result", "result": "an idea", "total_cost_usd": cost, "modelUsage": models}
    script = f"#!/bin/sh\necho \"# $*\" >> src/main.sh\necho '{json.dumps(result)}'\n"
    started.write(started.folder / "bin/claude", script).chmod(0o755)
    started.env["PATH"] = os.pathsep.join([str(started.folder / "bin"), started.env["PATH"]])
    night = started.run("run", "--agent", "claude", "--model", "small", "--max-cost", 1)
    usage = night["usage"]
    assert (night["ended"], usage["turns"], usage["input_tokens"]) == (ended, turns, 100 * turns)
    assert usage["cost"] == pytest.approx(cost * turns)
    assert "--model=small --max-budget-usd=1.0000" in started.git("show", "refs/upnotch/t/1.1:src/main.sh")


@pytest.mark.slow
def test_a_budget_that_ends_in_a_measurement_saves_the_candidate_and_keeps_nothing(started):
    night = started.run(*agent(started, "cost '90; sleep 601'"), "--hours", 0.0012).ok()
    assert (night["ended"], night["experiments"], started.processes()) == ("hours", [], [])
    assert "of the budget is left" in night.stderr
    assert "cost=90" in started.git("show", "refs/upnotch/t/1.1:src/main.sh")


@pytest.mark.slow
def test_the_agents_keys_reach_no_candidate_log_or_report(project):
    project.env |= {"SOME_API_KEY": KEY, "WANTED_TOKEN": "yes"}
    project.metric(pass_env=["WANTED_TOKEN"]).commit()
    turns = [
        """cost '90; test -z "$SOME_API_KEY" && test "$WANTED_TOKEN"'""",
        """cost "80 # $SOME_API_KEY"; echo "used $SOME_API_KEY" """,
        """echo "$SOME_API_KEY" >&2; exit 1""",
        "cost 70",
    ]
    night = project.run(*agent(project, *turns), "--iterations", 3).ok()
    assert project.column("status") == ["baseline", "keep", "keep", "keep"]
    assert "used [key hidden]" in project.column("description")
    files = [path for folder in (project.home, project.root) for path in folder.rglob("*") if path.is_file()]
    assert not [path for path in files if KEY.encode() in path.read_bytes()]
    assert KEY not in night.stdout + night.stderr + project.git("log", "--all", "--patch")


@needs_sandbox
def test_a_candidate_cannot_read_an_agents_login(project):
    project.env["HOME"] = str(home := project.folder / "home")
    project.write(home / ".codex/auth.json", KEY)
    project.metric().baseline()
    project.write(".env", KEY)
    project.attempt(90, f"! test -s ~/.codex/auth.json && ! test -s {project.root}/.env").kept()


@pytest.mark.slow
@needs_sandbox
def test_a_full_disk_ends_the_run_and_loses_nothing(project):
    project.metric(sandbox="off").commit()
    project.home.mkdir()
    command = agent(project, "cost 90", f"cost 80; cat /dev/zero > {project.home}/filler 2>/dev/null; true", "cost 70")
    upnotch = f'"{sys.executable}" -m upnotch "$@"'
    script = f"{upnotch} --json; rm {project.home}/filler; {upnotch} --iterations 1 >&2"
    small_disk = ["bwrap", "--dev-bind", "/", "/", "--size", str(8 * 2**20), "--tmpfs", project.home]
    done = subprocess.run(
        [*small_disk, "sh", "-c", script, "sh", *command],
        cwd=project.root,
        env=project.env,
        capture_output=True,
        text=True,
    )
    assert '"ended": "disk_full"' in done.stdout and done.returncode == 0, done
    assert project.column("metric") == ["100.0", "90.0", "70.0"]
    assert "cost=80" in project.git("log", "--all", "--patch")


@pytest.mark.skipif(bool(shutil.which("caffeinate")), reason="the system's own would be used")
def test_the_machine_is_kept_awake_for_as_long_as_the_run(started):
    inhibitor = started.write(started.folder / "bin/systemd-inhibit", '#!/bin/sh\necho "$@" > "$0.on"\nexec cat\n')
    inhibitor.chmod(0o755)
    started.env["PATH"] = os.pathsep.join([str(inhibitor.parent), started.env["PATH"]])
    started.run(*agent(started, f"until test -s {inhibitor}.on; do sleep 0.1; done; cost 90"), "--iterations", 1).ok()
    assert "--what=idle:sleep" in started.read(f"{inhibitor}.on")
