"""`doctor`: lists what each check of the set-up has found, and how small a gain can be told from noise here.

A verdict judges one change to the code: KEEP if it measures better, DISCARD if not. The measure is the benchmarks or
the command that it goes by, and a pair is one measurement of the old code and one of the new.

`diagnose` makes the checks, and measures unchanged code against itself to find the noise. Its `outlook` is the forecast
from that noise: the smallest gain that a verdict would reliably keep, and how long verdicts take.
"""

from argparse import Namespace

import msgspec

from upnotch.cli.console import Output, progress
from upnotch.core.errors import EXIT_CODE
from upnotch.core.text import count, duration
from upnotch.report.forecast import smallest_gain
from upnotch.runs.doctor import Diagnosis, Finding, diagnose

# The widths of the two columns before a finding's message, each with the space after it.
_LEVEL_WIDTH = 9
_CHECK_WIDTH = 11


def doctor(args: Namespace) -> Output:
    diagnosis = diagnose(args.folder, args.target, progress)
    lines = [*map(_finding_line, diagnosis.findings), *_noise_lines(diagnosis), "", _conclusion(diagnosis)]
    data = {"healthy": diagnosis.is_healthy} | msgspec.to_builtins(diagnosis)
    return Output(data, "\n".join(lines), 0 if diagnosis.is_healthy else EXIT_CODE["FAIL"])


def _finding_line(finding: Finding) -> str:
    """Return a finding as a row. Any further lines of its message are indented to the message's column."""
    message = finding.message.replace("\n", "\n" + " " * (_LEVEL_WIDTH + _CHECK_WIDTH))
    return f"{finding.level} ".ljust(_LEVEL_WIDTH) + f"{finding.check} ".ljust(_CHECK_WIDTH) + message


def _noise_lines(diagnosis: Diagnosis) -> list[str]:
    """Say how noisy the measure is, which gains that lets through, and how long verdicts take, if that is known."""
    outlook = diagnosis.outlook
    if not outlook:
        return []
    if outlook.exact:
        noise = "none, the metric is exact"
    else:
        # A slow measure takes no pairs here, since the runs that it has had already tell its noise.
        source = f"over {count(outlook.pairs, 'pair')}" if outlook.pairs else "going by its earlier runs"
        noise = f"{outlook.noise_pct:.2g}% a pair on unchanged code, {source}"
    cost = f"about {duration(outlook.discard_seconds)} for a DISCARD"
    # The smallest gain is None where the noise is such that no gain would be kept reliably.
    if outlook.smallest_gain_pct is not None:
        cost += f", {duration(outlook.keep_seconds)} for a KEEP of that gain"
    return ["", f"Noise:          {noise}", f"Smallest gain:  {smallest_gain(outlook)}", f"A verdict:      {cost}"]


def _conclusion(diagnosis: Diagnosis) -> str:
    problems = [finding for finding in diagnosis.findings if finding.level == "problem"]
    if not problems:
        return "Nothing blocks a run."
    unmeasured = "" if diagnosis.outlook else " The noise is measured once the measure can run."
    return f"{count(len(problems), 'problem')} to mend before a run.{unmeasured}"
