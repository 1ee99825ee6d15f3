"""[guards] hold over the whole run."""

import random

import pytest
from outcomes import passed

from upnotch import languages
from upnotch.core import config_file
from upnotch.core.config import Decide, Guard
from upnotch.core.errors import UsageError
from upnotch.verdict import rules
from upnotch.verdict.decision import MorePairs
from upnotch.verdict.series import Pair
from upnotch.verdict.terms import Terms


def attempt(project, cost, **numbers):
    return project.attempt(cost, "\n".join(f"echo METRIC {name}={value}" for name, value in numbers.items()))


def start(project, guards, **numbers):
    project.metric(guards=guards).cost(100, "\n".join(f"echo METRIC {name}={n}" for name, n in numbers.items()))
    project.commit()
    return project.run("baseline", "--tag", "t")


@pytest.mark.slow
def test_small_losses_do_not_add_up(project):
    start(project, {"memory": 10}, memory=1000).ok()
    attempt(project, 99, memory=1090).kept()
    assert "guards" in passed(attempt(project, 98, memory=1188).kept())
    third = attempt(project, 97, memory=1295).expect("DISCARD", "guard_regression", "whole run: memory +29.50%")
    assert [(row["base"], row["candidate"]) for row in third["regressions"]] == [(1000, 1295)]
    assert "guards" not in passed(third)
    attempt(project, 97, memory=1188).kept()


@pytest.mark.slow
def test_a_total_of_its_own_in_the_numbers_own_direction(project):
    start(project, {"recall": {"pct": 10, "total_pct": 12, "direction": "higher"}}, recall=100).ok()
    attempt(project, 99, recall=89).expect("DISCARD", "guard_regression", "past the guard: recall -11.00%")
    attempt(project, 99, recall=90).kept()
    attempt(project, 98, recall=87).expect("DISCARD", "guard_regression", "recall -13.00%")
    attempt(project, 98, recall=88).kept()


@pytest.mark.slow
def test_absolute_limits(project):
    start(project, {"failures": {"max": 0}, "margin": {"min": -2.5}}, failures=0, margin=1).ok()
    attempt(project, 99, failures=1, margin=1).expect("DISCARD", "guard_regression", "is 1, over its max of 0")
    below = attempt(project, 99, failures=0, margin=-3).expect("DISCARD", "guard_regression", "under its min of -2.5")
    assert below["regressions"][0]["base"] == 1
    attempt(project, 99, failures=0, margin=-2.5).kept()


def test_a_baseline_outside_a_limit_is_refused(project):
    refused = start(project, {"memory": {"max": 500}}, memory=600)
    assert refused.code == 2 and "600 at the baseline, which already breaks its `max` of 500" in refused["message"]


def test_wall_seconds_is_measured_whatever_the_script_says(project):
    start(project, {"wall_seconds": {"max": 1000}}, wall_seconds=2000).ok()
    (row,) = attempt(project, 99, wall_seconds=3000).kept()["metrics"]
    assert row["name"] == "wall_seconds" and 0 < row["candidate"] < 1000


@pytest.mark.slow
def test_an_export_is_held_to_the_total_too(project):
    project.write("src/a.sh", "a=0 more=0\n")
    project.write("src/b.sh", "b=0 less=0\n")
    project.metric(guards={"memory": {"max": 110}})
    project.write(
        "bench.sh", ". src/a.sh; . src/b.sh; echo METRIC cost=$((100-a-b)); echo METRIC memory=$((100+more-less))"
    )
    project.baseline()
    project.write("src/b.sh", "b=5 less=30\n")
    project.run("try", "less memory").kept()
    project.write("src/a.sh", "a=5 more=30\n")
    project.run("try", "more memory").kept()
    project.run("export", "--without", 1).expect("DISCARD", "guard_regression", "memory is 130, over its max of 110")


@pytest.mark.parametrize(("level", "reason"), [(95, "improved"), (105, "guard_regression")])
def test_a_noisy_number_against_its_max(level, reason):
    terms = Terms(Decide(), ["cost"], guards={"memory": Guard(max=100)}, exact=["cost"])
    for seed in range(20):
        dice, pairs = random.Random(seed), []
        while isinstance(step := rules.decide(pairs, terms), MorePairs):
            pairs.append(Pair({"cost": (100, 90)}, metrics={"memory": (dice.gauss(80, 3), dice.gauss(level, 3))}))
        assert step.reason == reason


@pytest.mark.parametrize(
    ("line", "phrase"),
    [
        ("memory = {}", "sets no limit"),
        ("memory = { maximum = 3 }", "unknown key `guards.memory.maximum`"),
        ("memory = { max = nan }", "`guards.memory.max` is nan. Give it a finite number"),
        ('memory = "10%"', "`guards.memory` is '10%'. Give the percent"),
        ("memory = -1", "`guards.memory` is -1"),
        ("memory = { total_pct = true }", "`guards.memory.total_pct` is True"),
        ('memory = { pct = 1, direction = "up" }', '"lower" or "higher"'),
        ("memory = { max = 1, min = 2 }", "`min` above its `max`"),
        ('memory = { max = "2 GB" }', "guards.memory.max"),
        ("wall_seconds = 10", "max_regress_pct"),
    ],
)
def test_a_guard_that_cannot_work_is_refused(line, phrase):
    with pytest.raises(UsageError) as error:
        _, config = config_file.parse(f"[guards]\n{line}".encode())
        languages.kind_of(config)
    assert phrase in error.value.message
