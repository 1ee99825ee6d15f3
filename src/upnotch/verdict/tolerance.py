"""Decides when two numbers, or two texts that hold numbers, count as the same.

A candidate change has to give the original code's answers, but reordering arithmetic changes a float's last digits.
"""

import copy
import math
import re
from typing import Self

from upnotch.core.config import Oracle

# A float in a text, such as "-0.25", "1.5e-7" or "1e-07". The group makes `split` keep it.
_FLOAT = re.compile(r"(-?\d+\.\d+(?:[eE][-+]?\d+)?|-?\b\de[-+]\d+\b)")
# A float counts as printed in full if it has at least this many characters.
_FULL_CHARACTERS = 16
# At least this many of them have to follow the point.
_FULL_DECIMALS = 6
# Among numbers, one near zero may be off by this share of the tolerance of the largest.
_NEAR_ZERO_SHARE = 1e-3
# Narrow floats have far fewer digits to spare.
_NARROW_NEAR_ZERO_SHARE = 0.1
# Where each term is off by a random amount up to its tolerance, a sum stays within this many times their norm.
_SUM_SPREAD = 3


class Tolerance:
    """The config's `rel_tol` and `abs_tol`. `floor` raises `abs_tol`, unless a `rel_tol` of 0 asks for exactness."""

    def __init__(self, settings: Oracle, floor: float = 0.0) -> None:
        self._relative = settings.rel_tol
        self._absolute = max(settings.abs_tol, floor if settings.rel_tol else 0)
        self._is_looser_than_default = settings.abs_tol > 0 or settings.rel_tol > Oracle().rel_tol
        self._near_zero_share = _NEAR_ZERO_SHARE
        self._lone_floor = 0.0
        self._has_exact_texts = False

    def with_exact_texts(self) -> Self:
        """Return the tolerance under which every digit in a text counts, unless the user has loosened it."""
        other = copy.copy(self)
        other._has_exact_texts = True
        return other

    def narrowed(self, relative: float, floor: float = 0.0) -> Self:
        """Return the tolerance for floats of few digits, such as float32, which are good to `relative`.

        `floor` is the error of a sum of them. It holds for a lone number, and not inside an array.
        """
        other = copy.copy(self)
        if self._relative:
            other._relative = max(self._relative, relative)
            other._near_zero_share = _NARROW_NEAR_ZERO_SHARE * relative / other._relative
            other._lone_floor = max(self._lone_floor, floor)
        return other

    def beside(self, largest: float) -> Self:
        """Return the tolerance inside an array that holds a number this large. What should be 0 there seldom is."""
        other = copy.copy(self)
        other._absolute = max(self._absolute, self._near_zero_share * self._relative * largest)
        other._lone_floor = 0.0
        return other

    def sums(self, old: float, new: float, norm: float, terms: int) -> bool:
        """Whether two sums agree, whose terms have random weights of up to 1, and this Euclidean norm without them."""
        return abs(old - new) <= _SUM_SPREAD * (self._relative * norm + self._absolute * math.sqrt(terms))

    def numbers(self, old: float, new: float) -> bool:
        """Whether two numbers count as the same. Two NaNs do, and two integers only if they are equal."""
        # Only NaN differs from itself. `math.isnan` would overflow on a huge integer.
        are_both_nan = old != old and new != new
        if old == new or are_both_nan:
            return True
        if float not in (type(old), type(new)):
            return False
        return math.isclose(old, new, rel_tol=self._relative, abs_tol=max(self._absolute, self._lone_floor))

    def texts(self, old: str, new: str) -> bool:
        """Whether two texts are equal, but for the last digits of floats that are printed in full."""
        if old == new:
            return True
        # The pieces alternate between other text and a float.
        old_pieces, new_pieces = _FLOAT.split(old), _FLOAT.split(new)
        if old_pieces[::2] != new_pieces[::2]:
            return False
        return all(map(self._printed_floats, old_pieces[1::2], new_pieces[1::2]))

    def _printed_floats(self, old: str, new: str) -> bool:
        """Whether two floats in a text count as the same."""
        if old == new:
            return True
        # One value in two spellings, such as "1.0" and "1.00", is a change of format and not of rounding.
        if float(old) == float(new):
            return False
        may_differ = self._is_looser_than_default or (_is_printed_in_full(old, new) and not self._has_exact_texts)
        return may_differ and self.numbers(float(old), float(new))


def _is_printed_in_full(*floats: str) -> bool:
    """Whether these floats have all their digits. A float rounded to a few decimals has to match, however long."""
    characters = max(len(text) for text in floats)
    decimals = max(len(text.partition(".")[2]) for text in floats)
    return characters >= _FULL_CHARACTERS and decimals >= _FULL_DECIMALS
