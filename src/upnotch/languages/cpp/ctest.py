"""CMake's `ctest`, and the GoogleTest cases inside each of its tests."""

import re
from collections import defaultdict

from upnotch.core.text import plain
from upnotch.execution.side import Side
from upnotch.languages.cpp import googletest
from upnotch.languages.outcome import FAILED, SKIPPED, Outcome

COMMAND = re.compile(r"(?<![^\s;&|(])ctest(?![^\s;&|)])")
_SAYS = re.compile(r"(\d+): (?!Test command: |Working Directory: |Test timeout computed)(.*)")
_ENDS = re.compile(r" *\d+/\d+ Test +#(\d+): (.*?) \.*(?: +(Passed)|\*\*\*(.*?)) +[\d.]+ sec$")


def ask(side: Side, command: str) -> str:
    return COMMAND.sub("ctest --verbose", command)


def read(side: Side, outcome: Outcome) -> None:
    said = defaultdict[str, list[str]](list)
    for line in [] if outcome.done.truncated else plain(outcome.done.stdout).splitlines():
        if says := _SAYS.match(line):
            said[says[1]].append(says[2])
        elif ends := _ENDS.match(line):
            number, name, passed, ending = ends.groups("")
            lines = said.pop(number, [])
            how = None if passed else SKIPPED if "Skipped" in ending or "Disabled" in ending else FAILED
            cases = list(googletest.cases(lines))
            failures = [text for _, own, text in cases if own == FAILED]
            outcome.add(name, how, "\n".join([*(failures[:1] or lines), ending]))
            for case, own, text in cases:
                outcome.add(name if case == name else f"{name}::{case}", own, f"{text}\n{ending}")
