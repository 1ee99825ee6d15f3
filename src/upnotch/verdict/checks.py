"""How one check on a candidate has ended."""

from typing import Literal

import msgspec


class Check(msgspec.Struct, frozen=True):
    name: str
    outcome: Literal["passed", "unchecked"]
    why: str = ""


def passed(name: str, why: str = "") -> Check:
    return Check(name, "passed", why)


def unchecked(name: str, why: str) -> Check:
    return Check(name, "unchecked", why)
