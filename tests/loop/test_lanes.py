"""`run --lanes`, and near misses."""

import signal

import pytest
from lanes import agents, outcomes, parts, saved
from support import brief, wait_until

from upnotch.cli.agent_flags import agents_for_lanes
from upnotch.cli.arguments import parse
from upnotch.core.errors import UsageError
from upnotch.loop.agents.base import Usage
from upnotch.loop.budget import Budget


@pytest.mark.slow
@pytest.mark.parametrize("rollback", ["reset", "revert"])
def test_lanes_share_one_branch_of_wins(project, rollback):
    command = agents(
        parts(project, rollback=rollback),
        ["seen brief-4.1; put a 90"],
        ["after 'a 90'; put a 90; echo the same"],
        ["after 'the same'; put a 80", "seen brief-4.2; grep -qx 90 src/a && put a 70"],
        ["after 'the same'; put b 50; put hook.sh 'exit 1'; echo b 50", "after 'a 70'; put hook.sh true; echo mended"],
    )
    night = project.run(*command)
    assert outcomes(night) == [
        ("a 90", "improved"),
        ("the same", "no_significant_improvement"),
        ("b 50", "improved"),
        ("a 70", "improved"),
    ]
    assert [row["lane"] for row in night["experiments"]] == [1, 2, 4, 3]
    assert project.column("iteration") == ["0", "1", "2", "3", "4"]
    # The repair began before the last keep, and has not undone it.
    assert project.column("metric") == ["400.0", "390.0", "0.0", "320.0", "370.0"]
    assert [project.git("show", f"upnotch/t:src/{name}") for name in "ab"] == ["70", "50"]
    kept = [subject.split(": ")[1] for subject in project.subjects("main..upnotch/t") if subject.endswith("%)")]
    assert kept == ["a 90 (-2.50%)", "a 70 (-5.13%)", "b 50 (-13.51%)"]
    assert len(project.subjects("main..upnotch/t")) == {"reset": 3, "revert": 5}[rollback]
    assert "has the credit" in night.stderr and "+80" in saved(project)
    assert project.git("rev-parse", "refs/upnotch/t/2.1^") == project.head()

    task = brief(project, 3.2).partition("# Your task")[2]
    assert "conflicts with newer work that was kept, in src/a" in task and "| +80" in task
    assert night.stderr.count("the other lanes go on") == 3 and night["ended"] == "agent_unusable"


@pytest.mark.slow
def test_near_misses_are_combined_with_no_turn_and_a_bad_one_holds_up_no_other(project):
    parts(project, decide={"min_effect_pct": 2}, gates={"test": "! (grep -qx 93 src/a && grep -qx 94 src/b)"})
    turns = ["put a 93", "put a 95", "put b 94", "put c 95"]
    night = project.run(*agents(project, turns), "--iterations", 6).ok()
    near = "improvement_below_min_effect"
    assert outcomes(night) == [
        *(("a 93", near), ("a 95", near), ("b 94", near)),
        ("Near misses 1, 3 combined: a 93; b 94", "tests_failed"),
        ("Near misses 2, 3 combined: a 95; b 94", "improved"),
        ("c 95", near),
    ]
    assert (night["usage"]["turns"], project.column("metric")[5]) == (4, "389.0")


@pytest.mark.slow
@pytest.mark.parametrize("stop", ["--force", signal.SIGKILL])
def test_status_shows_every_lane_and_an_abort_loses_no_edit(project, stop):
    command = agents(
        parts(project),
        ['put a 91; touch "$here/a"; sleep 601', "put d 50"],
        ["seen a; seen c; put hook.sh 'sleep 602'"],
        ['put c 93; touch "$here/c"; sleep 601'],
    )
    running = project.spawn_until("sleep 602", *command)
    lanes = project.run("status").ok()["running"]["lanes"]
    assert [(lane["lane"], lane["agent"], lane["step"], lane["iteration"], lane["description"]) for lane in lanes] == [
        (1, "command", "the agent is at work", None, None),
        (2, "command", "pair 1", 1, "hook.sh sleep 602"),
        (3, "command", "the agent is at work", None, None),
    ]
    if stop == "--force":
        assert "lane 2 (command), pair 1, iteration 1: hook.sh" in project.run("status", as_json=False).stdout
        project.run("stop", stop).ok()
        running.wait().expect("ABORTED", "stop_forced")
    else:
        running.process.send_signal(stop)
    wait_until(lambda: not project.processes())
    resumed = project.run(*command[:3], *command[5:], "--iterations", 1).ok()
    assert outcomes(resumed) == [("d 50", "improved")] and saved(project) >= {"+91", "+93", "+sleep 602"}


@pytest.mark.slow
def test_a_stop_lets_every_lane_finish_and_a_hung_lane_is_reported(project):
    turns = (["seen released; put a 90"], ["seen released; put b 90"], ["put c 93; sleep 601"])
    running = project.spawn_until("sleep 601", *agents(parts(project), *turns), "--turn-timeout", "12s")
    project.run("stop").ok()
    project.release()
    night = running.wait().ok()
    assert (night["ended"], project.column("metric")) == ("stop_requested", ["400.0", "390.0", "380.0"])
    assert "Lane 3: The agent did not end within 12 s" in night.stderr and "+93" in saved(project)


@pytest.mark.slow
def test_iterations_count_for_all_lanes_and_one_that_hangs_gives_its_own_up(project):
    turns = (["put a 93; sleep 601"], ["put b 90", "put c 90"], ["put c 90"])
    night = project.run(*agents(parts(project), *turns), "--iterations", 2).ok()
    assert (night["ended"], project.column("metric")) == ("iterations", ["400.0", "390.0", "380.0"])
    assert night["usage"]["turns"] == 3 and "+93" in saved(project) and not project.processes()


def test_the_turns_that_are_open_cannot_overspend_together():
    budget = Budget(dollars=8)
    assert [budget.reserve(lane, 5 - lane) for lane in (1, 2, 3, 4)] == [2, 2, 2, 2]
    budget.spend(1, Usage(cost=0.5))
    assert budget.can_spare_money() and budget.reserve(1, 1) == 1.5
    budget.spend(1, Usage(cost=1))
    assert not budget.can_spare_money()


@pytest.mark.slow
def test_an_agent_that_spoils_a_checkout_costs_another_lane_no_verdict(project):
    turns = (["seen spoiled; put a 90"], ['echo 1 > ../a/src/b; touch "$here/spoiled"; sleep 601'])
    night = project.run(*agents(parts(project, goal_value=390), *turns)).ok()
    assert (night["ended"], outcomes(night)) == ("goal_reached", [("a 90", "improved")])
    assert "judged again with all of them paused" in night.stderr and not project.processes()


@pytest.mark.parametrize(
    ("flags", "lanes"),
    [
        ("--agent rules --lanes 2", ["rules None", "rules None"]),
        ("--agent rules --agent-command a --model m --lanes 3", ["rules None", "a m", "rules None"]),
        ("--model m --agent-command a --agent-command b --model n", ["a m", "b n"]),
        ("--agent-command a --model m --model n --model o", ["a m", "a n", "a o"]),
        ("--agent acp --agent-command a --model m --agent-command b", ["a m", "b None"]),
        ("--agent-command a --agent acp", ["a None"]),
        ("--agent-command a --agent-command b --model m --model n", "follows another model"),
        ("--agent rules --agent rules --lanes 1", "--lanes 2"),
        ("--agent rules --lanes 0", "from 1 to"),
        ("--agent rules --lanes 100000", "from 1 to"),
    ],
)
def test_agents_and_models_are_dealt_out_to_the_lanes(flags, lanes):
    args = parse(["run", *flags.split()])
    if isinstance(lanes, str):
        with pytest.raises(UsageError, match=lanes):
            agents_for_lanes(args)
    else:
        assert [
            f"{getattr(configured.agent, 'command', configured.name)} {configured.model}"
            for configured in agents_for_lanes(args)
        ] == lanes
