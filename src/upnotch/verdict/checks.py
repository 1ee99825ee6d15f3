"""The outcome of one check on a candidate change, such as its tests or the comparison of its output.

A check that fails refuses the candidate, and becomes the verdict's reason. Every other check is listed in the verdict
as a `Check`: either passed, or unchecked with the reason. So a reader can tell what was really checked.
"""

from typing import Literal

import msgspec


class Check(msgspec.Struct, frozen=True):
    """The outcome of one check, such as "lint". A check that did not run, or could not tell, is "unchecked"."""

    name: str
    outcome: Literal["passed", "unchecked"]
    # For an unchecked outcome this is the reason. For a passed one it is an optional note.
    why: str = ""

    @property
    def has_passed(self) -> bool:
        return self.outcome == "passed"

    @property
    def label(self) -> str:
        """The name as people read it."""
        return self.name.replace("_", " ")


def passed(name: str, why: str = "") -> Check:
    return Check(name, "passed", why)


def unchecked(name: str, why: str) -> Check:
    return Check(name, "unchecked", why)


def only_before_keep(name: str) -> Check:
    """Return the outcome of a costly check that was skipped, since the candidate will not be kept anyway."""
    return unchecked(name, "This is checked only for a change that would be kept.")
