from upnotch.core.config import Config
from upnotch.ledger.records import BASELINE, Attempt
from upnotch.loop import progress


def row(iteration, status, score, metric):
    fields = dict.fromkeys(Attempt._fields) | {"description": "an idea", "kept_commit": "abc"}
    return Attempt(**fields | {"iteration": iteration, "status": status, "score": score, "metric": metric})


def test_a_machine_that_slowed_down_does_not_make_a_kept_time_read_as_a_loss():
    rows = [row(0, BASELINE, None, 1000.0), row(1, "KEEP", 0.9, 1400.0)]
    assert "Current best: 900.0 (+100.0 from baseline)" in progress.block(Config(), rows)
    assert progress.left_to_goal(Config(goal_value=950), rows) < 0
