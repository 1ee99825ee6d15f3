"""Reads the `CASE name=number` lines of a measured command. Each is one result of one case, such as a test question.

Whatever follows the number is the case's *text*. It may quote what the code under test has answered, so it is never
searched for numbers. A name that comes several times has several *trials*.
"""

import math
import re
from collections.abc import Collection, Sequence

from upnotch.core import secrets
from upnotch.core.text import clip, one_line, plain
from upnotch.verdict.observation import CaseLine, CaseResults

# The word starts its line, but for the marks with which a test runner shows its progress. A line that goes on with WHEN
# is SQL, which a model may well answer.
_LINE = re.compile(r"^[ \t]*[.FEsx]*CASE[ \t]+(?!(?:\S+[ \t]+)?WHEN\b)(.*=.*)$", re.MULTILINE)
_WORD = re.compile(r"CASE[ \t]+")
# Scripts often print a truth value where 1 or 0 is meant.
_WORDS = {"true": 1.0, "pass": 1.0, "passed": 1.0, "false": 0.0, "fail": 0.0, "failed": 0.0}
_NO_NUMBER = r"[-+]?(?:nan|inf|infinity)|none|null|nil|undefined|error|timeout|skip(?:ped)?|n/a"
# A time is read in seconds and a size in bytes, since a script may choose the unit by the amount.
_TIME_UNITS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "ms": 1e-3, "s": 1}
_SIZE_UNITS = {"bytes": 1, "kb": 1e3, "mb": 1e6, "gb": 1e9, "kib": 2**10, "mib": 2**20, "gib": 2**30}
_UNITS = {"%": 1} | _TIME_UNITS | _SIZE_UNITS
# An equals sign and a whole value. A name may hold equals signs too, as "lr=0.1/small" does.
_RESULT = re.compile(
    rf"""=[ \t]*(?: (?P<number>[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?) (?:[ ]?(?P<unit>{"|".join(_UNITS)}))?
                  | (?P<word>{"|".join(_WORDS)}|{_NO_NUMBER}) )
         [,;:]?(?=\s|$)""",
    re.VERBOSE | re.IGNORECASE | re.ASCII,
)
# The result has to start within this many characters.
_LONGEST_NAME = 1000
_LONGEST_TEXT = 300
_TEXTS_FROM_EACH_END = 50


def lines(output: str, expected: Collection[str] = ()) -> list[CaseLine]:
    """Return the output's CASE lines.

    A case that is known, or `expected`, is found inside a line too. The code under test may have printed something
    without ending its line, be it a sign of progress, or a forged result that is to hide the true one.
    """
    output = plain(output)
    by_place = {line.start(1): _parse(line[1]) for line in _LINE.finditer(output)}
    known = {*expected, *(case.name for case in by_place.values())}
    for word in _WORD.finditer(output):
        if word.end() not in by_place:
            rest = output[word.end() : word.end() + _LONGEST_NAME].partition("\n")[0]
            if "=" in rest and (case := _parse(rest)).name in known:
                by_place[word.end()] = case
    return [case for case in by_place.values() if case.name]


def results(output: str, expected: Collection[str] = ()) -> CaseResults:
    """Return the value of each trial, by the case's name."""
    by_name: CaseResults = {}
    for case in lines(output, expected):
        by_name.setdefault(secrets.hide(case.name), []).append(case.value)
    return by_name


def worth_quoting(output: str, usual: CaseResults) -> list[CaseLine]:
    """Return a bounded choice of the lines with a text: the worst, and those that differ from the `usual` results.

    Which end is the worst is not known here, so both are kept.
    """
    worded = [case for case in lines(output, usual) if case.text]
    unusual = [case for case in worded if case.value not in usual.get(case.name, [case.value])]
    chosen = dict.fromkeys([*_lowest_and_highest(worded), *_lowest_and_highest(unusual)])
    return [_fit_to_store(case) for case in chosen]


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
    value *= _UNITS[result["unit"].lower()] if result["unit"] else 1
    name, text = line[: result.start()], line[result.end() :]
    return CaseLine(name.strip(), value if math.isfinite(value) else None, text.strip())


def _is_closed(name: str) -> bool:
    return all(name.count(opening) <= name.count(closing) for opening, closing in ("[]", "()", "{}"))


def _lowest_and_highest(cases: Sequence[CaseLine]) -> list[CaseLine]:
    """Return the first few cases from each end. Those with no number come before both."""
    rising = sorted(cases, key=lambda case: -math.inf if case.value is None else case.value)
    falling = sorted(cases, key=lambda case: -math.inf if case.value is None else -case.value)
    return rising[:_TEXTS_FROM_EACH_END] + falling[:_TEXTS_FROM_EACH_END]


def _fit_to_store(case: CaseLine) -> CaseLine:
    return CaseLine(secrets.hide(case.name), case.value, clip(one_line(secrets.hide(case.text)), _LONGEST_TEXT))
