"""How a check on a candidate has ended, if it did not refuse it: passed, or unchecked with the reason."""

from typing import Literal

import msgspec


class Check(msgspec.Struct, frozen=True):
    """The outcome of one check, such as "lint" or "output". One that did not run, or could not tell, is unchecked."""

    name: str
    outcome: Literal["passed", "unchecked"]
    # Why it is unchecked, or a note on what has passed.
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
