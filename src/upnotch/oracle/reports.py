"""What the oracle has found out about one candidate. A wrong answer is in no report: it raises `Refusal`.

The oracle compares a candidate change's answers with the original code's, and times its gain again on inputs that it
has not seen. Each of the two has a report, from which the judge builds the verdict.
"""

import math
from collections.abc import Sequence
from statistics import fmean

from msgspec import Struct

from upnotch.core.text import some
from upnotch.verdict import stats
from upnotch.verdict.change import Change
from upnotch.verdict.checks import Check
from upnotch.verdict.findings import Refused
from upnotch.verdict.generalization import Claim, GainLeft
from upnotch.verdict.result import Checked, Interval
from upnotch.verdict.tally import Tally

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


def of_gain_left(
    left: GainLeft,
    effects: Sequence[float],
    claim: Claim,
    tally: Tally,
    check_if_kept: Check,
    vanished: Sequence[str] = (),
    advice: str = "",
) -> GainReport:
    """Keep the measured score, lower it, or refuse the candidate, by how much of the gain is left on unseen inputs.

    `effects` stand in for `claim.gain` there, one for each pair. The benchmarks in `vanished` show none of their gain.
    """

    def score_with(effect: float) -> float:
        return math.exp(tally.score.mean - claim.gain + effect)

    if left == "most":
        return GainReport((check_if_kept,))
    score = score_with(fmean(effects))
    if left == "none" or math.log(score) > tally.threshold:
        finding = f"the gain of {some(vanished)} is gone" if vanished else f"no gain is shown (score {score:.4f})"
        why = f"on unseen inputs of the same shape, {finding}.{advice}"
        return GainReport(refused=Refused("overfit_to_benchmark", why))
    warning = f"Under half of the measured {Change.of_time(tally.score.score)} is left on unseen inputs.{advice}"
    low, high = stats.interval(effects, claim.alpha)
    return GainReport((check_if_kept,), (warning,), lower_score=(score, (score_with(low), score_with(high))))
