"""A change reads in the number's own direction, wherever it is shown."""

import json
import re

import pytest
from support import agent, brief

from upnotch.verdict import nature
from upnotch.verdict.change import Change
from upnotch.verdict.result import Verdict


@pytest.mark.parametrize(
    ("before", "after", "text"),
    [
        (200, 250, "+25.00%"),
        (0.91, 0.31, "-65.93%"),
        (5, 5, "+0.00%"),
        (5, 0, "-100.00%"),
        (1e6, 1e6 + 0.72, "+0.000072%"),
        (0, 3, "+3"),
        (-10, -5, "+5"),
        (2, -1, "-3"),
    ],
)
def test_the_words(before, after, text):
    assert str(Change(before, after)) == text


@pytest.mark.slow
def test_a_rise_is_a_rise_everywhere(project):
    project.metric(200, {"direction": "higher"}).baseline()
    ran = project.run(*agent(project, "cost 250", "cost 100", "cost 250"), "--iterations", 3, as_json=False).ok()
    assert "score 0.8000 (+25.00%)" in ran.stdout and "past the guard: cost -60.00%" in ran.stdout
    assert "Total score 0.8000 (+25.00%)" in ran.stdout
    assert "cost 250 (+25.00%)" in brief(project, 3)
    assert project.subjects("upnotch/t")[-1].endswith("(+25.00%)")
    lessons = project.read("autoresearch-lessons.md")
    assert "`cost 250` (+25.00%)" in lessons and "**Metric delta:** +25.00%" in lessons
    assert not re.search(r"-20\.0|\+150", ran.stdout + brief(project, 3) + lessons)

    # As an earlier release wrote it.
    project.write("autoresearch-lessons.md", lessons.replace("+25.00%,", "-20.00% in the score,").replace("+25", "-20"))
    (project.folder / "turns").unlink()
    project.run(*agent(project, "cost 300"), "--iterations", 1).ok()
    assert "**Metric delta:** +25.00%" in brief(project, 1) and "-20.00%" not in brief(project, 1)


def test_a_message_of_an_earlier_release_is_read_the_right_way_up():
    row = {"name": "acc", "unit": "", "base": 0.91, "candidate": 0.31, "pct_change": -65.9, "p": None}
    row["score"] = 0.91 / 0.31
    message = "score 2.9355 (+193.55%); acc from 0.91 to 0.31; past the guard: acc +193.55%"
    stored = {"status": "DISCARD", "reason": "guard_regression", "score": row["score"], "message": message}
    verdict = Verdict.of_json(json.dumps(stored | {"benchmarks": [row], "regressions": [row]}))
    assert verdict.message == message.replace("+193.55%", "-65.93%") and verdict.checks == []


@pytest.mark.parametrize(
    ("name", "unit", "value", "is_exact", "expected"),
    [
        ("val_loss", "", 100, True, "estimate"),
        ("valAccuracy", "", 1, True, "estimate"),
        ("metric", "", 0.91, True, "estimate"),
        ("metric", "", 1200, False, "estimate"),
        ("coverage", "%", 85, True, "estimate"),
        ("lint_errors", "", 12, True, "count"),
        ("bundle", "kB", 12.5, True, "count"),
        ("p95", "ms", 12.5, False, "time"),
        ("tokens_per_sec", "", 12.5, False, "time"),
    ],
)
def test_the_nature_of_a_metric_in_a_run_that_stored_none(name, unit, value, is_exact, expected):
    assert nature.of_early_run(name, unit, value, is_exact) == expected
