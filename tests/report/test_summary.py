"""`report` and `show`, and what a person reads without --json."""

import pytest


def text(project, *args):
    return project.run(*args, as_json=False).stdout


def test_a_run_with_wins(started):
    started.cost(80)
    assert text(started, "try", "first").startswith("KEEP improved: score 0.8000 (-20.00%)")
    first = started.head()
    started.cost(99, "echo a remark")
    assert "Rolled back. `upnotch show 2`" in text(started, "try", "second")
    started.attempt(40, text="third")
    report = started.run("report", "--verify").ok()
    fields = ("iteration", "status", "reason", "description")
    assert [tuple(row[field] for field in fields) for row in report["experiments"]] == [
        (1, "KEEP", "improved", "first"),
        (2, "DISCARD", "guard_regression", "second"),
        (3, "KEEP", "improved", "third"),
    ]
    assert report["experiments"][0]["commit"] == first[:7]
    assert (report["total_score"], report["verified_score"]) == pytest.approx((0.4, 0.4))
    assert "Total score 0.4000 (-60.00%), an estimate" in text(started, "report")

    shown = started.run("show", 2).ok()
    assert '-echo "METRIC cost=80"' in shown["diff"] and '+echo "METRIC cost=99"' in shown["diff"]
    assert shown["verdict"]["reason"] == "guard_regression" and "| a remark" in shown["log"]
    started.git("gc", "--quiet", "--prune=now")
    assert '+echo "METRIC cost=80"' in text(started, "show", 1)
    assert "baseline" in text(started, "show", 0)
    started.run("show", 4).refused("from 0 to 3")


def test_the_verified_score_is_measured_afresh(project):
    luck = project.folder / "luck"
    luck.write_text("50")
    project.metric(sandbox="off").baseline()
    project.attempt(f"$(cat '{luck}')").kept()
    luck.write_text("95")
    report = project.run("report", "--verify").ok()
    assert (report["total_score"], report["verified_score"]) == pytest.approx((0.5, 0.95))


def test_a_night_with_no_win_says_so(started):
    started.attempt(101)
    assert "Nothing was kept" in text(started, "report")
    assert started.run("report", "--verify").ok()["verified_score"] == 1
