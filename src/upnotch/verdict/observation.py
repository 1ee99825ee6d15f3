"""What is kept of one run of a measured command, so that later runs can be compared with it."""

from typing import NamedTuple

from msgspec import Struct

from upnotch.verdict.checks import Check

# The value of each trial of each case, by the case's name. It is None where the trial gave no number.
CaseResults = dict[str, list[float | None]]


class CaseLine(NamedTuple):
    """One trial of one case, as the command has printed it."""

    name: str
    # It is None where the line has no finite number, such as "nan".
    value: float | None
    text: str


class Observation(Struct, frozen=True, omit_defaults=True):
    """The numbers of one run. It is stored, so a new field needs a default."""

    # The random number that the run had in UPNOTCH_SEED.
    seed: int
    # The main number and the further ones, such as peak memory, by name.
    values: dict[str, float]
    # The result of each case that the command has reported, by the case's name.
    cases: CaseResults = {}
    # What was checked in a run of a candidate.
    checks: list[Check] = []
    # Some of the lines that report the cases, for the sake of their texts.
    case_lines: list[CaseLine] = []
