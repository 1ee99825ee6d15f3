import pytest

from upnotch.measure.command_run import CommandRun


def test_a_runners_time_is_cut_to_the_turns_that_it_had():
    # Two seconds of work, a pause of two, two of work; it prints at 1 and at 6.
    ran = CommandRun(wall=[0, 2, 4, 6], own=[0, 2, 2, 4], marks=[(10, 1), (20, 6)])
    assert ran.share() == pytest.approx(4 / 6)
    assert ran.share(0.5, until=9) == 1
    assert ran.share(1, until=10) == 1
    assert ran.share(4, until=19) == 0.5
