"""A quality score that is too good to be true."""

import pytest

from upnotch.verdict import proportion
from upnotch.verdict.series import Series


@pytest.mark.parametrize(
    ("old", "new", "higher", "is_doubted"),
    [
        (0.81, 0.002, False, True),
        (1.0, 0.81, False, False),
        (-2.0, -2.1, False, False),
        (0.6, 1.0, True, True),
        (60, 99.5, True, True),
        (0.95, 1.0, True, False),
        (0.2, 0.8, True, False),
        (0.5, 2.6, True, False),
    ],
)
def test_a_collapsed_loss_and_a_leap_to_full_marks_are_doubted(old, new, higher, is_doubted):
    assert bool(proportion.doubt(Series.of("score", [(old, new)] * 2, higher, exact=True))) == is_doubted
