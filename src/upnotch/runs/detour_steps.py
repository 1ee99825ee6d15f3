"""Marks the experiments that are steps of a detour, and tells them from the others.

On a detour an agent edits code that is not the measure commit, which is the last that was kept. It goes on from an
earlier experiment, its start. A step is that start together with the new edit. It is judged against the measure commit
like any other change, and so has an ordinary row in the ledger.

A step's description is the only record of this, and so marks it wherever it is shown:

    Detour step 2, from 7: look up by index (on top of: build an index; drop the list)
    Detour step 2 alone, from 8: look up by index
"""

import re
from typing import NamedTuple

from upnotch.core.text import clip
from upnotch.ledger.records import Attempt

_TITLE = re.compile(r"Detour step (?P<number>\d{1,9})(?P<alone> alone)?, from (?P<start>\d{1,9}): ")
_ON_TOP_OF = " (on top of: "
# Together these are shorter than the longest description that is stored.
_LONGEST_IDEA = 300
_LONGEST_BENEATH = 600


class Step(NamedTuple):
    """One step of a detour, as its description has it."""

    # The steps of a detour are numbered from 1.
    number: int
    # This is the iteration of the experiment that it goes on from.
    start: int
    # This describes the step's own edit.
    idea: str
    # This describes all else in which the step differs from the measure commit. It is empty if there is nothing.
    beneath: str = ""
    # Whether this is a second try of the step `start`, with its own edit and without what was beneath that.
    is_alone: bool = False

    @property
    def description(self) -> str:
        title = f"Detour step {self.number}{' alone' if self.is_alone else ''}, from {self.start}: "
        # An agent may imitate the descriptions that it has seen.
        idea = clip(_TITLE.sub("", self.idea).partition(_ON_TOP_OF)[0], _LONGEST_IDEA)
        if not self.beneath:
            return title + idea
        return f"{title}{idea}{_ON_TOP_OF}{clip(self.beneath, _LONGEST_BENEATH)})"

    @property
    def whole_line(self) -> str:
        """All the changes that the step holds, in the order in which they were made."""
        return f"{self.beneath}; {self.idea}" if self.beneath else self.idea

    def describe(self) -> dict[str, int | bool]:
        """Return the step's mark as JSON."""
        return {"step": self.number, "from": self.start, "alone": self.is_alone}


def parse(description: str) -> Step | None:
    """Return the step that has this description, or None if it is that of an ordinary change."""
    title = _TITLE.match(description)
    if not title:
        return None
    idea, _, beneath = description[title.end() :].partition(_ON_TOP_OF)
    return Step(int(title["number"]), int(title["start"]), idea, beneath.removesuffix(")"), bool(title["alone"]))


def unmarked(description: str) -> str:
    """Return the description without the mark of a step, but with all the changes that it names."""
    while step := parse(description):
        description = step.whole_line
    return description


def step_of(row: Attempt) -> Step | None:
    """Return the step that this experiment is, if it is one."""
    # Only the agents of `upnotch run` have a lane, and nobody else takes a detour.
    return parse(row.description) if row.lane else None


def is_unkept_step(row: Attempt) -> bool:
    """Whether this is a step that was not kept. That is expected of a step, and says little of its idea or the run."""
    return row.status != "KEEP" and step_of(row) is not None
