"""Tests and intervals for a mean. Throughout, `alpha` is the significance level.

upnotch tests its measurements again after each new one, which would inflate the errors of an ordinary test. The
functions named after Student hold only for a single look at the data. The others stay valid however often the data is
looked at: they come from the t confidence sequence, the Gaussian mixture of Wang and Ramdas (arXiv 2310.03722).
"""

import functools
import math
from collections.abc import Sequence
from statistics import fmean

# The mixture's precision. The usual 1 suits small effects; this needs one value less for the large ones met here.
_PRECISION = 0.25
# The search for the fewest significant values ends here.
_MOST_VALUES = 1000
# Student's quantile is found by bisection in this range, to this relative accuracy.
_QUANTILE_RANGE = (1e-3, 1e15)
_QUANTILE_ACCURACY = 1e-9


def standard_error(values: Sequence[float]) -> float:
    """Return the standard error of the mean, which is infinite for a single value."""
    n, mean = len(values), fmean(values)
    if n == 1:
        return math.inf
    return math.sqrt(sum((value - mean) ** 2 for value in values) / (n - 1) / n)


def quantile(n: int, alpha: float) -> float:
    """Return how many standard errors the two-sided interval reaches after n values. With too few, it is infinite."""
    total = n + _PRECISION
    root = (alpha**2 * _PRECISION / total) ** (1 / n)
    denominator = total * root - _PRECISION
    if denominator > 0 and n > 1:
        return math.sqrt((n - 1) * total * (1 - root) / denominator)
    return math.inf


def interval(values: Sequence[float], alpha: float) -> tuple[float, float]:
    """Return the two-sided confidence interval of the mean."""
    errors = quantile(len(values), alpha)
    reach = errors * standard_error(values) if errors < math.inf else math.inf
    mean = fmean(values)
    return mean - reach, mean + reach


def p_value(values: Sequence[float]) -> float:
    """Return the two-sided p-value against a mean of zero."""
    n = len(values)
    squares = sum(value * value for value in values)
    if not squares:
        return 1.0
    total = n + _PRECISION
    return min(1.0, math.sqrt(total / _PRECISION) * math.pow(1 - sum(values) ** 2 / (total * squares), n / 2))


def is_below(values: Sequence[float], bound: float, alpha: float) -> bool:
    """Whether the values lie significantly below `bound`, by the sign test or by the confidence interval.

    Each test spends half of alpha on this side. The sign test is there because one wild value stalls the t test.
    """
    if fmean(values) >= bound:
        return False
    if _is_below_by_sign(values, bound, alpha / 2):
        return True
    _, upper_end = interval(values, alpha)
    return upper_end < bound


def _is_below_by_sign(values: Sequence[float], bound: float, alpha: float) -> bool:
    """Whether more values are below `bound` than a fair coin would explain, by the sequential sign test."""
    n = len(values)
    below = sum(1 for value in values if value < bound)
    # The second term is the chance of this count under a fair coin, over its chance under a coin of unknown bias.
    return 2 * below > n and (n + 1) * math.comb(n, below) / (2**n) <= alpha


def pairs_needed(alpha: float) -> int:
    """Return the fewest values whose interval is finite, and so can be significant."""
    return next(n for n in range(2, _MOST_VALUES) if quantile(n, alpha) < math.inf)


def student_p(t: float, freedom: int) -> float:
    """Return the two-sided p-value of Student's t, by the finite series of Abramowitz and Stegun, 26.7.3 and 26.7.4."""
    angle = math.atan(abs(t) / math.sqrt(freedom))
    is_odd = freedom % 2 == 1
    term = math.cos(angle) if is_odd else 1.0
    total = 0.0
    for power in range(freedom % 2, freedom - 1, 2):
        total += term
        term *= math.cos(angle) ** 2 * (power + 1) / (power + 2)
    series = math.sin(angle) * total
    probability_inside = (angle + series) * 2 / math.pi if is_odd else series
    return max(0.0, 1 - probability_inside)


@functools.cache
def student_quantile(freedom: int, alpha: float) -> float:
    """Return how many standard errors a two-sided interval reaches, by Student's t."""
    low, high = _QUANTILE_RANGE
    while high > low * (1 + _QUANTILE_ACCURACY):
        middle = math.sqrt(low * high)
        if student_p(middle, freedom) > alpha:
            low = middle
        else:
            high = middle
    return high
