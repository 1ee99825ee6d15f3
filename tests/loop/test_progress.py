from upnotch.config import Config, Measure
from upnotch.ledger.store import BASELINE, Attempt
from upnotch.loop import progress


def row(iteration, status, score, metric, delta=None):
    fields = dict.fromkeys(Attempt._fields) | {"description": "an idea", "id": iteration, "delta": delta}
    return Attempt(**fields | {"iteration": iteration, "status": status, "score": score, "metric": metric})


def test_a_machine_that_slowed_down_does_not_make_a_kept_time_read_as_a_loss():
    rows = [row(0, BASELINE, None, 1000.0), row(1, "KEEP", 0.9, 1400.0)]
    assert "Current best: 900.0 (+100.0 from baseline)" in progress.block(Config(), rows)
    assert progress.left_to_goal(Config(goal_value=950), rows) < 0


def test_a_lucky_seed_does_not_reach_the_goal():
    # The keep took 1200 to 1260 in its own pairs, which is 5%, on seeds that were kinder than the baseline's.
    rows = [row(0, BASELINE, None, 1000.0), row(1, "KEEP", 1200 / 1260, 1260.0, 60.0)]
    config = Config(goal_value=1100, measure=Measure("metric", direction="higher"))
    assert "Current best: 1050.0 (+50.0 from baseline)" in progress.block(config, rows)
    assert progress.left_to_goal(config, rows) == 50
