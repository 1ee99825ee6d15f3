from types import SimpleNamespace

import pytest

from upnotch.measure import counted, runner
from upnotch.measure.command_run import CommandRun
from upnotch.measure.runner import SoloRun

CALL_NS = 50
SET_UP_NS = 5e6


def calibrated(outside_ns):
    """Calibrate a benchmark that spends `outside_ns(run's number, operations)` beyond its set-up and its timed work."""
    calls, calibration, number = 1, None, 0
    while calls:
        whole_ns = SET_UP_NS + CALL_NS * calls + outside_ns(number, calls)
        run = SoloRun(CommandRun(own=[0, whole_ns / 1e9]), {})
        calibration = counted._calibrate(run, CALL_NS, calls, calibration)
        calls, number = calibration.next_calls, number + 1
    return calibration


@pytest.mark.parametrize("stalled", [0, 1, 2])
def test_one_stall_is_not_taken_for_work_between_the_operations(stalled):
    calibration = calibrated(lambda number, _: 2e8 * (number == stalled))
    assert calibration.untimed_ns < CALL_NS * 3


def test_work_between_the_operations_shortens_the_window():
    calibration = calibrated(lambda _, calls: 2e5 * calls)
    assert calibration.untimed_ns == pytest.approx(2e5 / 4, rel=0.1)


def test_dear_set_ups_are_paid_for_only_a_few_times(monkeypatch):
    def run_of(name, calls):
        return SoloRun(CommandRun(own=[0, 9 + CALL_NS * calls / 1e9]), {name: CALL_NS})

    started = []
    monkeypatch.setattr(
        runner, "run_alone", lambda _, batches: started.extend(batches) or [run_of(*b) for b in batches]
    )
    ids = {name: f"a_test.go::{name}" for name in "abcdefgh"}
    side = SimpleNamespace(config=SimpleNamespace(guards={}))
    found = counted.survey(side, ids, lambda _, name, __, calls: (name, calls), {}, "", {n: run_of(n, 1) for n in ids})
    assert found.values == dict.fromkeys(ids, CALL_NS) and len(started) == 3
