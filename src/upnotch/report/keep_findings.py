"""Sums up the checks and the warnings of all of a run's keeps, so that what they share is said once.

A keep is a change that was accepted. A check, such as "lint", has either passed on it or is unchecked, with a reason.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

import msgspec

from upnotch.core.text import numbered
from upnotch.ledger.records import Attempt
from upnotch.ledger.store import Ledger
from upnotch.verdict.checks import Check


class _Findings(msgspec.Struct):
    """The parts of a stored verdict that are read here. The rest may have hundreds of benchmarks."""

    checks: list[Check] = []
    warnings: list[str] = []


class CheckOutcomes(NamedTuple):
    """How one check has ended on the keeps, which are given by their iterations."""

    passed: list[int]
    unchecked_by_reason: dict[str, list[int]]


class KeepFindings:
    """`caveats` are what the report says of the whole run in any case."""

    def __init__(self, ledger: Ledger, rows: Sequence[Attempt], caveats: Collection[str]) -> None:
        keeps = [row for row in rows if row.status == "KEEP"]
        self._keep_count = len(keeps)
        # The key is the check's label.
        self.checks: dict[str, CheckOutcomes] = defaultdict(lambda: CheckOutcomes([], defaultdict(list)))
        keeps_by_warning = defaultdict(list)
        for keep in keeps:
            findings = msgspec.json.decode(ledger.verdict(keep) or "", type=_Findings)
            for check in findings.checks:
                outcomes = self.checks[check.label]
                iterations = outcomes.passed if check.has_passed else outcomes.unchecked_by_reason[check.why]
                iterations.append(keep.iteration)
            for warning in dict.fromkeys(findings.warnings):
                keeps_by_warning[warning].append(keep.iteration)
        # A warning that most keeps have is about the run. On each of them, it would hide the one that matters.
        self._common = {
            warning: iterations
            for warning, iterations in keeps_by_warning.items()
            if len(iterations) > max(1, len(keeps) / 2) and warning not in caveats
        }
        # These are the warnings that no single keep needs to repeat.
        self.said_once = frozenset((*caveats, *self._common))

    @property
    def common_warnings(self) -> list[str]:
        return [f"On {self.named(iterations)}: {warning}" for warning, iterations in self._common.items()]

    def named(self, iterations: Sequence[int]) -> str:
        """Return "every keep", or else name these."""
        return "every keep" if len(iterations) == self._keep_count > 1 else numbered("keep", iterations)
