"""Sends lanes to different places and ideas, so that they do not all make the same change."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

_IDEAS = (
    "a better algorithm or data structure",
    "leaving out work that is needless or done twice",
    "a simpler path for the common case",
    "fewer allocations, copies and conversions",
    "a library routine or a batch in place of steps taken one by one",
    "other constants, sizes or orders of work",
    "something that no experiment so far has come near",
)
_FEWEST_PLACES = 3


class Focus(NamedTuple):
    place: str
    idea: str

    def __str__(self) -> str:
        return f"{self.place}, with {self.idea}"


class Steering:
    def __init__(self, lanes: int) -> None:
        self._lanes = lanes
        self._given: Counter[str] = Counter()

    def focus(self, places: Sequence[str], others: Sequence[Focus]) -> Focus:
        """`places` has the hottest first."""
        hottest = places[: max(self._lanes + 1, _FEWEST_PLACES)] or ["any file in scope"]
        place = self._pick(hottest, (other.place for other in others))
        return Focus(place, self._pick(_IDEAS, (other.idea for other in others)))

    def _pick(self, choices: Sequence[str], held: Iterable[str]) -> str:
        holders = Counter(held)
        chosen = min(choices, key=lambda choice: (holders[choice], self._given[choice]))
        self._given[chosen] += 1
        return chosen
