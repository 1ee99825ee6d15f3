"""What the oracle has found out about one candidate. A wrong answer is in no report: it raises `Refusal`.

The oracle compares a candidate change's answers with the original code's, and times its gain again on inputs that it
has not seen. Each of the two has a report, from which the judge builds the verdict.
"""

from dataclasses import dataclass

from upnotch.verdict.checks import Check
from upnotch.verdict.findings import Refused
from upnotch.verdict.result import Checked, Interval


@dataclass(frozen=True)
class AnswersReport:
    """Which answers were compared."""

    checks: tuple[Check, ...]
    warnings: tuple[str, ...]
    # How many of the benchmarks had their answers compared.
    checked: Checked


@dataclass(frozen=True)
class GainReport:
    """Whether the measured gain holds on unseen inputs. It has either a check or a refusal."""

    checks: tuple[Check, ...] = ()
    warnings: tuple[str, ...] = ()
    refused: Refused | None = None
    # The score and its interval on unseen inputs, where most of the measured gain is gone there.
    lower_score: tuple[float, Interval] | None = None
