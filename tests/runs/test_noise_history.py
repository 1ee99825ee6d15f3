"""A long measure from end to end. With `max_time`, a quick command stands in for it."""

import pytest

NOISY = "$(( {} + UPNOTCH_SEED % 1000 ))"


@pytest.mark.slow
def test_baseline_says_what_can_be_seen_and_verdicts_take_few_pairs(project):
    project.metric(NOISY.format(1_000_000), decide={"max_time": "0.001s"})
    ahead = project.baseline()["forecast"]
    assert ahead["max_pairs"] == 2 and ahead["smallest_gain_pct"] > 0
    assert project.attempt(NOISY.format(2_000_000)).expect("DISCARD", "guard_regression")["pairs"] == 1
    assert project.attempt(NOISY.format(500_000)).kept()["pairs"] == 2
    assert project.run("report", "--verify").ok()["verified_score"] < 0.6
    seen = project.run("doctor").ok()["outlook"]
    assert (seen["pairs"], seen["exact"]) == (0, False) and seen["noise_pct"] > 0
