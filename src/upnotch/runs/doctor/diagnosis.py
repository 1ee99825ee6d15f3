"""What `doctor` has found. The fields are those of its JSON output.

`upnotch doctor` checks the machine and the project before any experiment is made. Each check gives a `Finding`.
"""

from collections.abc import Sequence
from typing import Literal

import msgspec

from upnotch.judge.noise import Outlook


class Finding(msgspec.Struct, frozen=True):
    # This names what was checked, such as "git" or "test".
    check: str
    # A problem blocks a run. The message of a problem or of advice holds its fix.
    level: Literal["ok", "advice", "problem"]
    message: str

    @property
    def is_problem(self) -> bool:
        return self.level == "problem"


def ok(check: str, message: str) -> Finding:
    return Finding(check, "ok", message)


def advice(check: str, message: str) -> Finding:
    return Finding(check, "advice", message)


def problem(check: str, message: str) -> Finding:
    return Finding(check, "problem", message)


class Diagnosis(msgspec.Struct, frozen=True):
    findings: list[Finding]
    # How small a gain a verdict can detect here, and what a verdict will cost. It is None where nothing was measured.
    outlook: Outlook | None = None

    @property
    def is_healthy(self) -> bool:
        return not any(finding.is_problem for finding in self.findings)

    def after(self, earlier: Sequence[Finding]) -> "Diagnosis":
        """Return this diagnosis with the earlier findings put first."""
        return Diagnosis([*earlier, *self.findings], self.outlook)
