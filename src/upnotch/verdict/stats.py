"""Tests and intervals that stay valid however often they are looked at.

The t confidence sequence is the Gaussian mixture of Wang and Ramdas (arXiv 2310.03722).
"""

import functools
import math
from collections.abc import Sequence
from statistics import fmean

# The mixture's precision. The usual 1 suits small effects; this needs a pair less for the large ones met here.
_PRECISION = 0.25


def standard_error(values: Sequence[float]) -> float:
    n, mean = len(values), fmean(values)
    return math.sqrt(sum((value - mean) ** 2 for value in values) / (n - 1) / n) if n > 1 else math.inf


def quantile(n: int, alpha: float) -> float:
    """How many standard errors a two-sided interval reaches after n values."""
    total = n + _PRECISION
    r = (alpha**2 * _PRECISION / total) ** (1 / n)
    room = total * r - _PRECISION
    return math.sqrt((n - 1) * total * (1 - r) / room) if room > 0 and n > 1 else math.inf


def interval(values: Sequence[float], alpha: float) -> tuple[float, float]:
    q = quantile(len(values), alpha)
    reach = q * standard_error(values) if q < math.inf else math.inf
    return fmean(values) - reach, fmean(values) + reach


def p_value(values: Sequence[float]) -> float:
    """Two-sided, for a mean of zero."""
    n, squares = len(values), sum(value * value for value in values)
    if not squares:
        return 1.0
    total = n + _PRECISION
    return min(1.0, math.sqrt(total / _PRECISION) * math.pow(1 - sum(values) ** 2 / (total * squares), n / 2))


def is_below(values: Sequence[float], bound: float, alpha: float) -> bool:
    """Whether the values lie significantly below `bound`.

    Each test spends half of alpha on this side. The sign test is there because one wild pair stalls the t test.
    """
    if fmean(values) >= bound:
        return False
    n, below = len(values), sum(value < bound for value in values)
    by_sign = 2 * below > n and (n + 1) * math.comb(n, below) / 2**n <= alpha / 2
    return by_sign or interval(values, alpha)[1] < bound


def pairs_needed(alpha: float) -> int:
    """The fewest values that can be significant."""
    return next(n for n in range(2, 1000) if quantile(n, alpha) < math.inf)


def student_p(t: float, freedom: int) -> float:
    """Two-sided, for a single look. The finite series of Abramowitz and Stegun, 26.7.3 and 26.7.4."""
    angle, odd = math.atan(abs(t) / math.sqrt(freedom)), freedom % 2
    term, total = math.cos(angle) if odd else 1.0, 0.0
    for k in range(odd, freedom - 1, 2):
        total += term
        term *= math.cos(angle) ** 2 * (k + 1) / (k + 2)
    inside = math.sin(angle) * total
    return max(0.0, 1 - ((angle + inside) * 2 / math.pi if odd else inside))


@functools.cache
def student_quantile(freedom: int, alpha: float) -> float:
    """How many standard errors a two-sided interval reaches, for a single look."""
    low, high = 1e-3, 1e15
    while high > low * (1 + 1e-9):
        middle = math.sqrt(low * high)
        low, high = (middle, high) if student_p(middle, freedom) > alpha else (low, middle)
    return high
