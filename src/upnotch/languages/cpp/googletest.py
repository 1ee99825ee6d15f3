"""A GoogleTest program, however it is started."""

import re
from collections.abc import Iterable, Iterator

from upnotch.core.text import plain
from upnotch.execution.side import Side
from upnotch.languages.outcome import FAILED, SKIPPED, Outcome

# Only its output gives it away.
COMMAND = re.compile("")
_STARTS = re.compile(r"\[ RUN      \] (\S+)")
_ENDS = re.compile(r"\[ +(OK|FAILED|SKIPPED) +\] ([^\s,]+)")
_HOW = {"FAILED": FAILED, "SKIPPED": SKIPPED}


def cases(lines: Iterable[str]) -> Iterator[tuple[str, str | None, str]]:
    """As `Outcome.add` takes them. One that starts and never ends has crashed, or has ended the program."""
    current, said = "", list[str]()
    for line in lines:
        if starts := _STARTS.search(line):
            if current:
                yield current, FAILED, "\n".join(said)
            current, said = starts[1], []
        elif (ends := _ENDS.search(line)) and ends[2] == current:
            yield current, _HOW.get(ends[1]), "\n".join(said)
            current = ""
        else:
            said.append(line)
    if current:
        yield current, FAILED, "\n".join(said)


def ask(side: Side, command: str) -> str:
    return command


def read(side: Side, outcome: Outcome) -> None:
    # Where another runner has named tests, this is output that it quotes.
    if not (outcome.passed or outcome.others or outcome.done.truncated):
        for case in cases(plain(outcome.done.stdout).splitlines()):
            outcome.add(*case)
