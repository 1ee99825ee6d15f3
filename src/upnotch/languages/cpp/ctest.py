"""CMake's `ctest` as a test gate: reads what became of each of its tests, and of the GoogleTest cases inside them.

The test gate is the command whose tests a change must keep passing. upnotch runs what `ask` returns in a checkout (a
*side*), and then calls `read`. One ctest test is a program, which may hold many GoogleTest tests (*cases*).
"""

import re
from collections import defaultdict

from upnotch.core.text import plain
from upnotch.execution.side import Side
from upnotch.languages.cpp import googletest
from upnotch.languages.outcome import CaseStatus, OutcomeBuilder

# `ctest` as a shell word of its own.
COMMAND = re.compile(r"(?<![^\s;&|(])ctest(?![^\s;&|)])")
# `3: some text` is a line that test number 3 has printed. ctest's own remarks on a test look alike, and are left out.
_TEST_PRINTS = re.compile(r"(?P<number>\d+): (?!Test command: |Working Directory: |Test timeout computed)(?P<text>.*)")
# Such as `1/4 Test #3: sums .....   Passed    0.01 sec`, or with `***Failed` in place of `Passed`.
_TEST_ENDS = re.compile(
    r" *\d+/\d+ Test +#(?P<number>\d+): (?P<name>.*?) \.*(?: +(?P<passed>Passed)|\*\*\*(?P<problem>.*?)) +[\d.]+ sec$"
)


def ask(side: Side, command: str) -> str:
    """Return the command, changed so that it shows what each test prints."""
    return COMMAND.sub("ctest --verbose", command)


def read(side: Side, outcome: OutcomeBuilder) -> None:
    """Add each test to the outcome, and each GoogleTest case as `test::Suite.Case`."""
    lines_by_number = defaultdict[str, list[str]](list)
    for line in plain(outcome.whole_stdout).splitlines():
        if prints := _TEST_PRINTS.match(line):
            lines_by_number[prints["number"]].append(prints["text"])
        elif ends := _TEST_ENDS.match(line):
            _add_test(outcome, ends, lines_by_number.pop(ends["number"], []))


def _add_test(outcome: OutcomeBuilder, ends: re.Match[str], lines: list[str]) -> None:
    """Add the test whose last line is `ends`, and the GoogleTest cases in the lines that it printed."""
    test = ends["name"]
    problem = ends["problem"] or ""
    if ends["passed"]:
        status = CaseStatus.PASSED
    elif "Skipped" in problem or "Disabled" in problem:
        status = CaseStatus.SKIPPED
    else:
        status = CaseStatus.FAILED
    cases = list(googletest.cases(lines))
    failures = [case.output for case in cases if case.status is CaseStatus.FAILED]
    # The first failed case explains a failure better than all of the output does.
    explanation = failures[:1] or lines
    outcome.add(test, status, "\n".join([*explanation, problem]))
    for case in cases:
        name = test if case.name == test else f"{test}::{case.name}"
        outcome.add(name, case.status, f"{case.output}\n{problem}")
