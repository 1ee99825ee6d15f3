"""Reads the `CASE name=number` lines of a measured command. Each is one result of one case, such as a test question.

Whatever follows the number is the case's *text*. It may quote what the code under test has answered, so it is never
searched for numbers. A name that comes several times has several *trials*.
"""

import math
import re
from collections.abc import Iterator
from typing import NamedTuple

from upnotch.core.text import plain
from upnotch.verdict.observation import CaseResults

# A line that starts with the word in capitals. One that goes on with WHEN is SQL, which a model may well answer.
_LINE = re.compile(r"^[ \t]*CASE[ \t]+(?!(?:\S+[ \t]+)?WHEN\b)(.*=.*)$", re.MULTILINE)
# Scripts often print a truth value where 1 or 0 is meant.
_WORDS = {"true": 1.0, "pass": 1.0, "passed": 1.0, "false": 0.0, "fail": 0.0, "failed": 0.0}
_NO_NUMBER = r"[-+]?(?:nan|inf|infinity)|none|null|nil|undefined"
# An equals sign and a whole value. A name may hold equals signs too, as "lr=0.1/small" does.
_RESULT = re.compile(
    rf"""=[ \t]*(?: (?P<number>[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)%? | (?P<word>{"|".join(_WORDS)}|{_NO_NUMBER}) )
         [,;:]?(?=\s|$)""",
    re.VERBOSE | re.IGNORECASE | re.ASCII,
)
# The result has to start within this many characters.
_LONGEST_NAME = 1000


class CaseLine(NamedTuple):
    """One trial of one case."""

    name: str
    # It is None where the line has no finite number, such as "nan".
    value: float | None
    text: str


def lines(output: str) -> Iterator[CaseLine]:
    """Yield the output's CASE lines in their order."""
    for line in _LINE.finditer(plain(output)):
        if (case := _parse(line[1])).name:
            yield case


def results(output: str) -> CaseResults:
    """Return the value of each trial, by the case's name."""
    by_name: CaseResults = {}
    for case in lines(output):
        by_name.setdefault(case.name, []).append(case.value)
    return by_name


def without_cases(output: str) -> str:
    """Return the plain output with its CASE lines emptied, so that nothing in them is taken for a metric or a crash."""
    return _LINE.sub("", plain(output))


def _parse(line: str) -> CaseLine:
    """Split what follows the word CASE at the first result that is outside the name's brackets."""
    found = [result for result in _RESULT.finditer(line) if result.start() <= _LONGEST_NAME]
    if not found:
        name, _, text = line.partition("=")
        return CaseLine(name[:_LONGEST_NAME].strip(), None, text.strip())
    result = next((result for result in found if _is_closed(line[: result.start()])), found[0])
    value = float(result["number"]) if result["number"] else _WORDS.get(result["word"].lower(), math.nan)
    name, text = line[: result.start()], line[result.end() :]
    return CaseLine(name.strip(), value if math.isfinite(value) else None, text.strip())


def _is_closed(name: str) -> bool:
    return all(name.count(opening) <= name.count(closing) for opening, closing in ("[]", "()", "{}"))
