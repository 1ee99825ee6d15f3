"""How one check on a candidate has ended: passed, refused, or unchecked with the reason."""

from typing import Literal

import msgspec


class Check(msgspec.Struct, frozen=True):
    """A check that did not refuse the candidate. One that did not run, or could not tell, is unchecked."""

    name: str
    outcome: Literal["passed", "unchecked"]
    why: str = ""

    @property
    def has_passed(self) -> bool:
        return self.outcome == "passed"

    @property
    def label(self) -> str:
        return self.name.replace("_", " ")


def passed(name: str, why: str = "") -> Check:
    return Check(name, "passed", why)


def unchecked(name: str, why: str) -> Check:
    return Check(name, "unchecked", why)


def only_before_keep(name: str) -> Check:
    return unchecked(name, "This is checked only for a change that would be kept.")
