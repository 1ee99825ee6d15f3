"""A dear measure from end to end. With `max_time`, a quick command stands in for it."""

import pytest

NOISY = "$(( {} + UPNOTCH_SEED % 1000 ))"


def runs_in(project, iteration):
    (log,) = project.home.rglob(f"logs/{iteration}.*.log")
    return log.read_text().count("] $ ")


@pytest.mark.slow
def test_baseline_says_what_can_be_seen_and_a_loser_takes_one_run(project):
    project.metric(NOISY.format(1_000_000), decide={"max_time": "0.001s"})
    ahead = project.baseline()["forecast"]
    assert ahead["max_pairs"] == 2 and ahead["smallest_gain_pct"] > 0 and ahead["ideas_in_8_hours"] > 1000
    project.attempt(NOISY.format(2_000_000)).expect("DISCARD", "guard_regression")
    project.attempt(NOISY.format(500_000)).kept()
    # Each `try` is a process of its own, so this one has only the records of the keep.
    loser = project.attempt(NOISY.format(600_000)).expect("DISCARD", "guard_regression")
    assert 500_000 <= loser["benchmarks"][0]["base"] < 501_000
    assert (runs_in(project, 1), runs_in(project, 3)) == (1, 1) and runs_in(project, 2) in (3, 4)
    assert project.run("report", "--verify").ok()["verified_score"] < 0.6
    seen = project.run("doctor").ok()["outlook"]
    assert (seen["pairs"], seen["exact"]) == (0, False) and seen["noise_pct"] > 0


@pytest.mark.slow
def test_a_drift_makes_no_keep_and_a_win_that_it_hid_may_be_tried_again(project, tmp_path):
    machine = tmp_path / "machine"
    machine.mkdir()
    drift = machine / "drift"
    value = "$(( {} + $(cat " + str(drift) + ") ))"
    drift.write_text("0")
    project.metric(value.format(1000), decide={"max_time": "0.001s"}, sandbox_read=[str(machine)])
    project.baseline()
    drift.write_text("500")
    project.attempt(value.format(900)).expect("DISCARD", "guard_regression")
    drift.write_text("-500")
    project.attempt(value.format("1000 + 0")).expect("DISCARD", "no_significant_improvement")
    assert project.attempt(value.format(900)).kept()["benchmarks"][0]["base"] == 500
