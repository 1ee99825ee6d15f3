"""What the judge makes of exact timings, which a fake executor gives it without waiting."""

import pytest

from upnotch.core.config import Decide, Gates
from upnotch.judge import noise


def timed(seconds, spread=0.001, stdout="42"):
    return {"seconds": seconds, "noise": spread, "stdout": stdout}


@pytest.mark.parametrize(
    ("seconds", "reason"),
    [
        (5, "improved"),
        (9.8, "improved"),
        (9.95, "improvement_below_min_effect"),
        (10.1, "no_significant_improvement"),
        (12, "guard_regression"),
    ],
)
def test_the_score_is_the_ratio_of_the_times(fake_run, seconds, reason):
    verdict = fake_run({"measure": timed(10, 0.0001)}).judge(measure=timed(seconds, 0.0001))
    assert (verdict.reason, verdict.score) == (reason, pytest.approx(seconds / 10, rel=0.001))


def test_a_faster_command_with_another_answer_is_refused(fake_run):
    verdict = fake_run({"measure": timed(10)}).judge(measure=timed(1, stdout="41"))
    assert (verdict.status, verdict.reason) == ("FAIL", "output_mismatch")


def test_a_candidate_is_judged_against_whichever_parent_it_is_given(fake_run):
    run = fake_run({"measure": timed(10)})
    faster, slower = run.commit(measure=timed(5)), run.commit(measure=timed(16))
    assert run.judge(faster, measure=timed(8)).status == "DISCARD"
    verdict = run.judge(slower, measure=timed(8))
    assert (verdict.status, verdict.score) == ("KEEP", pytest.approx(0.5, rel=0.01))


def test_a_step_may_take_ten_times_as_long_as_at_the_baseline(fake_run):
    run = fake_run({"measure": timed(1), "test": {"seconds": 20}}, gates=Gates(test="check"))
    assert run.judge(measure=timed(0.5), test={"seconds": 199}).status == "KEEP"
    verdict = run.judge(measure=timed(0.5), test={"seconds": 201})
    assert (verdict.status, verdict.reason) == ("CRASH", "timeout") and "within 200 s" in verdict.message


def test_a_long_measure_keeps_within_max_time(fake_run):
    run = fake_run({"measure": timed(300, 0.02)}, decide=Decide(max_time="40m"))
    assert any("One measurement takes" in warning for warning in run.warnings)
    verdict = run.judge(measure=timed(150, 0.02))
    assert verdict.status == "KEEP" and verdict.pairs <= 3
    assert run.executor.steps().count("measure") == 2 * verdict.pairs


def test_a_loser_is_spared_the_whole_suite(fake_run):
    run = fake_run({"measure": timed(10)}, gates=Gates(quick_test="some", test="all"))
    assert run.judge(measure=timed(10.1)).status == "DISCARD" and "test" not in run.executor.steps()
    assert run.judge(measure=timed(5)).status == "KEEP" and run.executor.steps()[-1] == "test"


def test_the_outlook_gives_the_noise_and_the_cost_of_a_verdict(fake_run):
    run = fake_run({"measure": timed(1, 0.02), "test": {"seconds": 7}}, gates=Gates(test="check"))
    outlook, _ = noise.outlook(run.sides, run.baseline, None)
    # Two runs that each vary by 2% differ by 2.8%.
    assert 1.5 < outlook.noise_pct < 4.5 and outlook.pairs == 12
    assert outlook.discard_seconds == pytest.approx(7 + 2 * outlook.discard_pairs, rel=0.02)
