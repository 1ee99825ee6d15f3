import pytest

from upnotch.measure.pace import Pace, ThreadActivity, choose


def busy(**changes):
    return ThreadActivity(**{"looks": 400, "wall": 1.0, "used": 1.0} | changes)


@pytest.mark.parametrize(
    ("parent", "candidate", "pace"),
    [
        (busy(), busy(waiting=3), Pace.CORE),
        (busy(used=0.3), busy(used=0.4), Pace.CORE),
        (busy(waiting=60), busy(waiting=70), Pace.CORE),
        (busy(), busy(waiting=40), Pace.APART),
        (busy(waiting=40), busy(), Pace.APART),
        (busy(waiting=300), busy(waiting=300), Pace.APART),
        (busy(), busy(used=1.9), Pace.SHARED),
        (busy(used=1.3), busy(), Pace.SHARED),
        (busy(used=0.6, crowded=0.9), busy(used=0.6), Pace.SHARED),
    ],
)
def test_the_pace_goes_by_what_both_sides_do(parent, candidate, pace):
    assert choose([parent, candidate], 0.4) is pace
