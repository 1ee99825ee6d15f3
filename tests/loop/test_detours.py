"""Detours: after a stall, a lane goes on from a loser or an earlier keep."""

import signal

import pytest
from lanes import agents, outcomes, parts, saved
from support import brief, wait_until

from upnotch.ledger.records import Attempt
from upnotch.loop.detours.guide import Detours
from upnotch.loop.near_misses import is_near_miss
from upnotch.report import warning_signs
from upnotch.runs import detour_steps
from upnotch.runs.detour_steps import Step

# The second is the largest change, and so the most promising.
STALL = [
    "put d 101",
    "printf 'true\\n# an\\n# index\\n' > src/hook.sh; put a 130",
    "put d 102",
    "put d 103",
    "put d 104",
]


def choose(choice):
    return f"echo {choice} > .upnotch/detour"


def descriptions(night):
    return [row["description"] for row in night["experiments"]]


def files(project, commit="upnotch/t"):
    return [int(project.git("show", f"{commit}:src/{name}")) for name in "abcd"]


@pytest.mark.slow
def test_a_valley_is_crossed_through_a_repair_and_a_kill_and_is_one_keep(project):
    turns = [
        *STALL,
        "grep -q index src/hook.sh && put a 140; echo 'exit 1' >> src/hook.sh; echo fill the index",
        "sed -i.old /exit/d src/hook.sh; rm src/*.old; echo take out a stray exit",
        "put c 7; sleep 601",
        "upnotch exec -- grep -x 140 src/a && upnotch exec --old -- grep -x 100 src/a && put a 60",
    ]
    command = agents(parts(project), turns)
    running = project.spawn_until("sleep 601", *command)
    assert project.run("status").ok()["running"]["lanes"][0]["detour"] == {"step": 2, "from": 6, "alone": False}
    assert "on step 2 of a detour" in project.run("status", as_json=False).stdout
    running.process.send_signal(signal.SIGKILL)
    wait_until(lambda: not project.processes())

    night = project.run(*command, "--iterations", 1).ok()
    assert outcomes(night)[5:] == [
        ("Detour step 1, from 2: fill the index (on top of: a 130)", "guard_regression"),
        ("Detour step 2, from 6: a 60 (on top of: a 130; fill the index)", "improved"),
    ]
    assert [row["detour"] and row["detour"]["step"] for row in night["experiments"]] == [*[None] * 5, 1, 2]
    assert len(project.subjects("main..upnotch/t")) == 1 and files(project) == [60, 100, 100, 100]
    assert night["total_score"] == pytest.approx(0.9) and "+7" in saved(project)
    assert "+# index" in project.run("show", 7).ok()["diff"]
    first, last = (brief(project, turn).partition("# Your task")[2] for turn in (1.6, 1.9))
    assert "step 1, with 2 more steps" in first and "that of experiment 2" in first and "atomic" not in first
    assert "step 2, with 1 more step " in last and "- 6. fill the index (+10.00%, guard_regression)" in last
    assert "`a 130; fill the index; a 60` (-10.00%)" in project.read("autoresearch-lessons.md")
    project.run("export").ok()
    assert "a 130; fill the index; a 60" in project.git("log", "--all", "--format=%s").splitlines()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("edit", "alone"), [(90, "b 90"), (50, "take back what the keep may not need: a 130")], ids=["buried", "kept"]
)
def test_a_good_idea_does_not_share_the_fate_of_the_loser_beneath_it(project, edit, alone):
    night = project.run(*agents(parts(project), [*STALL, f"put b {edit}"]), "--iterations", 7).ok()
    assert outcomes(night)[6] == (f"Detour step 1 alone, from 6: {alone}", "improved")
    assert files(project) == [100, edit, 100, 100] and night["usage"]["turns"] == 6
    assert night["total_score"] == pytest.approx((300 + edit) / 400)


@pytest.mark.slow
def test_the_agent_chooses_and_declines_and_a_line_from_a_keep_has_to_beat_the_later_ones(project):
    turns = [
        "put b 80",
        *STALL,
        # A link in the place of the choice is not followed, so this declines.
        'echo 0 > "$here/outside"; ln -s "$here/outside" .upnotch/detour',
        *(f"put c {101 + n}" for n in range(5)),
        choose(0),
        "put b 90",
        "put b 70",
    ]
    night = project.run(*agents(parts(project), turns), "--iterations", 13).ok()
    assert night.stderr.count("starts from 3") == 1 and "The agent has ended the detour" in night.stderr
    assert night.stderr.count("starts from") == 2 and "made no edit" not in night.stderr
    assert descriptions(night)[6:11] == [f"c {101 + n}" for n in range(5)]
    assert outcomes(night)[11:] == [
        ("Detour step 1, from 0: b 90 (on top of: undo what was kept in 1)", "no_significant_improvement"),
        ("Detour step 2, from 12: b 70 (on top of: undo what was kept in 1; b 90)", "improved"),
    ]
    assert files(project) == [100, 70, 100, 100] and night["total_score"] == pytest.approx(370 / 400)
    assert "older code of experiment 0" in brief(project, "1.14")


@pytest.mark.slow
def test_one_lane_of_two_is_on_a_detour_and_takes_the_others_keep_along(project):
    away = [*STALL, "after 'c 90'; put a 120", "grep -qx 90 src/c && put a 60"]
    command = agents(parts(project), away, ["seen brief-1.6; put d 105", "put c 90"])
    night = project.run(*command)
    assert outcomes(night)[5:] == [
        ("d 105", "no_significant_improvement"),
        ("c 90", "improved"),
        ("Detour step 1, from 2: a 120 (on top of: a 130)", "guard_regression"),
        ("Detour step 2, from 8: a 60 (on top of: a 130; a 120)", "improved"),
    ]
    assert files(project) == [60, 100, 90, 100]


def test_a_step_is_read_back_from_its_description_and_an_agent_cannot_imitate_one():
    step = Step(2, 7, "use it (twice)", "build it (once); fill it")
    assert detour_steps.parse(step.description) == step
    imitation = Step(3, 8, step.description, "more")
    assert detour_steps.parse(imitation.description) == Step(3, 8, "use it (twice)", "more")
    assert detour_steps.unmarked(step.description) == "build it (once); fill it; use it (twice)"
    assert detour_steps.parse(detour_steps.unmarked("Detour step 1, from 1: Detour step 2, from 2: x")) is None


def test_lost_steps_make_no_warning_sign_and_no_near_miss():
    def row(description, status, reason, score):
        known = {"lane": 1, "description": description, "status": status, "reason": reason, "score": score}
        return Attempt(**dict.fromkeys(Attempt._fields) | known)

    step = Step(1, 1, "an idea", "a loser").description
    keep, loser = row("a", "KEEP", "improved", 0.9), row("b", "DISCARD", "no_significant_improvement", 1)
    lost_step = row(step, "DISCARD", "guard_regression", 1.5)
    assert warning_signs.find([keep, keep, *[loser] * 5, *[lost_step] * 6]) == []
    assert not warning_signs.is_regression(lost_step)
    assert not is_near_miss(row(step, "DISCARD", "improvement_below_min_effect", 0.995))


@pytest.mark.parametrize(("lanes", "most"), [(1, 1), (2, 1), (5, 1), (6, 2), (16, 5)])
def test_most_lanes_stay_on_the_measure_commit(lanes, most):
    assert Detours(lanes, away=set(range(most - 1))).has_room
    assert not Detours(lanes, away=set(range(most))).has_room
