from types import SimpleNamespace

import pytest

from upnotch.report import warning_signs


def rows(*scores):
    """Below 0.99 is a keep, and None a crash."""
    status = ["CRASH" if score is None else "KEEP" if score < 0.99 else "DISCARD" for score in scores]
    return [
        SimpleNamespace(
            status=how, reason="improved" * (how == "KEEP"), score=score or 0, metric=score or 0, delta=0, lane=""
        )
        for how, score in zip(status, scores, strict=True)
    ]


@pytest.mark.parametrize(
    ("scores", "expected"),
    [
        ([1] * 9, []),
        ([0.9] + [1] * 9, ["low_keep_rate"]),
        ([0.9] * 2 + [1] * 8, []),
        ([0.9] * 8 + [1] * 2, []),
        ([0.9] * 9 + [1], ["high_keep_rate"]),
        ([None] * 4, []),
        ([None] * 5, ["crashes"]),
        ([0.8, 0.9, 1, 0.95, 0.98], ["shrinking_gains"]),
        ([0.8, 0.95, 0.9, 0.98], []),
        ([0.9, 1.1] * 3, ["oscillating"]),
        ([0.999, 1.001] * 3, []),
    ],
)
def test_warning_signs(scores, expected):
    assert [sign.code for sign in warning_signs.find(rows(*scores))] == expected
