"""Sends lanes to different places in the code and different ideas, so that they do not all make the same change.

A lane is one of the agents that work at the same time, and in each turn it makes one change. A place is a function or a
file, and the hottest places are those where the most time goes.
"""

from collections import Counter
from collections.abc import Sequence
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
# The lanes share out the hottest places: one more than there are lanes, and at least this many.
_FEWEST_PLACES = 3


class Focus(NamedTuple):
    """Where a lane's agent is asked to look first in a turn, and for what."""

    place: str
    idea: str

    def __str__(self) -> str:
        return f"{self.place}, with {self.idea}"


class Steering:
    """Gives out a focus for each turn, and remembers how often it has given each place and idea."""

    def __init__(self, lanes: int) -> None:
        self._place_count = max(lanes + 1, _FEWEST_PLACES)
        self._times_given: Counter[str] = Counter()

    def next_focus(self, places: Sequence[str], of_other_lanes: Sequence[Focus]) -> Focus:
        """Choose a focus that differs from the other lanes' as far as possible. `places` has the hottest first."""
        hottest = places[: self._place_count] or ["any file in scope"]
        place = self._least_used(hottest, [focus.place for focus in of_other_lanes])
        idea = self._least_used(_IDEAS, [focus.idea for focus in of_other_lanes])
        return Focus(place, idea)

    def _least_used(self, choices: Sequence[str], in_use: list[str]) -> str:
        """Give out the choice that the fewest lanes have at present, and among those the one given least often."""
        chosen = min(choices, key=lambda choice: (in_use.count(choice), self._times_given[choice]))
        self._times_given[chosen] += 1
        return chosen
