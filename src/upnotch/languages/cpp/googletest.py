"""A GoogleTest program as a test gate, however it is started: reads from its output what became of each test.

The test gate is the command whose tests a change must keep passing. upnotch runs what `ask` returns in a checkout (a
*side*), and then calls `read`. A *case* is one GoogleTest test.
"""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from upnotch.core.text import plain
from upnotch.execution.side import Side
from upnotch.languages.outcome import CaseStatus, OutcomeBuilder

# This matches every command, since only its output gives such a program away.
COMMAND = re.compile("")
# Such as `[ RUN      ] Sum.Empty`.
_CASE_STARTS = re.compile(r"\[ RUN      \] (?P<name>\S+)")
# Such as `[       OK ] Sum.Empty (0 ms)`.
_CASE_ENDS = re.compile(r"\[ +(?P<word>OK|FAILED|SKIPPED) +\] (?P<name>[^\s,]+)")
_STATUS_BY_WORD = {"OK": CaseStatus.PASSED, "FAILED": CaseStatus.FAILED, "SKIPPED": CaseStatus.SKIPPED}


class GoogleTestCase(NamedTuple):
    """One test in a program's output, and what it printed."""

    name: str
    status: CaseStatus
    output: str


def cases(lines: Iterable[str]) -> Iterator[GoogleTestCase]:
    """Yield the tests in a program's output. A test that never ends has crashed or exited, and counts as failed."""
    running = ""
    output: list[str] = []
    for line in lines:
        starts = _CASE_STARTS.search(line)
        ends = _CASE_ENDS.search(line)
        if starts:
            if running:
                yield GoogleTestCase(running, CaseStatus.FAILED, "\n".join(output))
            running = starts["name"]
            output = []
        elif ends and ends["name"] == running:
            yield GoogleTestCase(running, _STATUS_BY_WORD[ends["word"]], "\n".join(output))
            running = ""
        else:
            output.append(line)
    if running:
        yield GoogleTestCase(running, CaseStatus.FAILED, "\n".join(output))


def ask(side: Side, command: str) -> str:
    """Return the command as it is, since GoogleTest names its tests unasked."""
    return command


def read(side: Side, outcome: OutcomeBuilder) -> None:
    """Add each test to the outcome, unless another runner, such as ctest, has added tests already.

    GoogleTest's lines are then only output which that runner has quoted.
    """
    if outcome.passed or outcome.not_passed:
        return
    for case in cases(plain(outcome.whole_stdout).splitlines()):
        outcome.add(case.name, case.status, case.output)
