import math
import random

import pytest

from upnotch.verdict import stats


def test_the_interval_holds_however_often_it_is_looked_at():
    rng, missed = random.Random(1), 0
    for _ in range(600):
        values = [rng.gauss(3, 2) for _ in range(30)]
        missed += any(not low < 3 < high for low, high in (stats.interval(values[:n], 0.05) for n in range(2, 31)))
    assert 0 < missed <= 0.05 * 600


@pytest.mark.parametrize("alpha", [0.2, 0.05, 0.001])
def test_the_p_value_is_alpha_where_the_interval_touches_zero(alpha):
    values = [1.0, 1.3, 0.8, 1.1, 0.7, 1.6, 1.2, 0.9]
    low, _ = stats.interval(values, alpha)
    assert stats.p_value([value - low for value in values]) == pytest.approx(alpha)


def test_too_few_values_show_nothing():
    needed = stats.pairs_needed(0.05)
    assert stats.interval([-1.0] * (needed - 1), 0.05) == (-math.inf, math.inf)
    assert stats.is_below([-1.0] * needed, 0, 0.05) and not stats.is_below([-1.0] * (needed - 1), 0, 0.05)


def test_one_wild_value_does_not_hide_a_steady_gain():
    assert stats.is_below([-0.1] * 11 + [-9], 0, 0.05)
