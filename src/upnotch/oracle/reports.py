"""What the oracle has found out about one candidate. A wrong answer is in no report: it raises `Refusal`.

The oracle compares a candidate change's answers with the original code's, and times its gain again on inputs that it
has not seen. Each of the two has a report, from which the judge builds the verdict.
"""

from msgspec import Struct

from upnotch.verdict.checks import Check
from upnotch.verdict.findings import Refused
from upnotch.verdict.result import Checked, Interval

# These are the names of two of the oracle's checks.
COMMAND_CHECK = "oracle_command"
UNSEEN_CHECK = "unseen_inputs"


class AnswersReport(Struct, frozen=True):
    """Which answers were compared."""

    checks: tuple[Check, ...]
    warnings: tuple[str, ...]
    # How many of the benchmarks had their answers compared.
    checked: Checked


class GainReport(Struct, frozen=True):
    """Whether the measured gain holds on unseen inputs. It has either a check or a refusal."""

    checks: tuple[Check, ...] = ()
    warnings: tuple[str, ...] = ()
    refused: Refused | None = None
    # The score and its interval on unseen inputs, where most of the measured gain is gone there.
    lower_score: tuple[float, Interval] | None = None
