import pytest

from upnotch.report.holdout import HoldoutReport
from upnotch.verdict.change import Change
from upnotch.verdict.holdout import HoldoutResult


def report(after, bounds=None, is_fresh=True, **settings):
    result = HoldoutResult("accuracy", Change(0.5, after, "", bounds or (after, after)), after > 0.5, runs=2)
    return HoldoutReport(result, is_fresh, exposures=[], tuned=Change(0.5, 0.65), **settings)


def test_a_fresh_gain_that_carries_over_is_verified():
    assert report(0.6).text() == "Verified on the hold-out: accuracy from 0.5 to 0.6 (+20.00%; exact)."


@pytest.mark.parametrize(
    ("figure", "phrase"),
    [
        (report(0.6, is_fresh=False), "On the hold-out"),
        (report(0.6, bounds=(0.45, 0.75)), "No gain is shown"),
        (report(0.5), "No gain is shown"),
        (report(0.4), "worse than at the start"),
        (report(0.507), "little of the +30.00% on the tuning data"),
        (report(0.53, refused=4), "may be luck"),
    ],
)
def test_nothing_else_is(figure, phrase):
    assert phrase in figure.text()
    assert "erified" not in figure.text()
