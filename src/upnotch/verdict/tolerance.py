"""When two numbers, or two texts that hold numbers, count as the same."""

import math
import re

from upnotch.core.config import Oracle

_DECIMAL = re.compile(r"(-?\d+\.\d+(?:[eE][-+]?\d+)?|-?\b\de[-+]\d+\b)")


class Tolerance:
    def __init__(self, settings: Oracle, floor: float = 0.0) -> None:
        self._relative = settings.rel_tol
        self._is_loose = settings.abs_tol > 0 or settings.rel_tol > Oracle().rel_tol
        self._absolute = max(settings.abs_tol, floor if settings.rel_tol else 0)

    def numbers(self, a: float, b: float) -> bool:
        if a == b or (a != a and b != b):
            return True
        return float in (type(a), type(b)) and math.isclose(a, b, rel_tol=self._relative, abs_tol=self._absolute)

    def texts(self, a: str, b: str) -> bool:
        """Equal, but for the last digits of floats that are printed in full."""
        if a == b:
            return True
        old, new = _DECIMAL.split(a), _DECIMAL.split(b)
        floats = zip(old[1::2], new[1::2], strict=False)
        return old[::2] == new[::2] and all(
            x == y or (float(x) != float(y) and self._is_rounding(x, y)) for x, y in floats
        )

    def _is_rounding(self, a: str, b: str) -> bool:
        """Text that is rounded to a few decimals is meant to be exact, however many digits come before the point."""
        in_full = self._is_loose or (max(len(a), len(b)) >= 16 and max(len(x.partition(".")[2]) for x in (a, b)) >= 6)
        return in_full and self.numbers(float(a), float(b))
