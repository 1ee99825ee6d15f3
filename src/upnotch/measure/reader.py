"""Finds the numbers in a measured command's output, and reads them.

Changes are kept or discarded by these numbers, so a number that could be read in two ways is an error, never a guess.
"""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

from upnotch.core.text import plain, quote
from upnotch.measure import units

# A number at the start of a text, however it is written: "-1.5e3", "$1,234.50", "1_000" or "nan". \u2212 is the minus
# sign, and \u2019 is the apostrophe that some countries put between thousands.
_NUMBER = re.compile(
    r"""(?P<sign>[-+\u2212]?) [$€£]?
        (?P<digits> nan\b | inf(?:inity)?\b | ∞ | (?:\d[\d,._'\u2019]*\d | \d\.?(?!\d) | \.\d+) (?:e[-+]?\d+)? )
        (?P<rest>.*)""",
    re.VERBOSE | re.IGNORECASE,
)
# Digits with at most one point, and with any separators all alike and three digits apart: "1234.5" or "1,234,567.8".
_WELL_FORMED = re.compile(r"(?:\d*|[1-9]\d{0,2}([,_'\u2019])\d{3}(?:\1\d{3})*)(?:\.\d*)?(?:e[-+]?\d+)?", re.IGNORECASE)
# In "1,234", the comma may stand between thousands or before decimals.
_ONE_COMMA = re.compile(r"\d+,\d{3}")
# It stands between thousands in a line that has a decimal point elsewhere, or that counts whole things.
_SHOWS_THOUSANDS = re.compile(
    r"\d\.\d|\d B\b|bytes|count\b|errors|warnings|tokens|lines|param|instructions|cycles|ops/|req", re.IGNORECASE
)
# NumPy and PyTorch print a number inside a call, as in "np.float64(0.5)" or "tensor(0.5, device='cuda:0')".
_WRAPPED = re.compile(r"""(?:(?:np|numpy)\.\w+|tensor|[aA]rray|Decimal)\(['"]?([^\s,'"()]+)['"]?[,)]""")
_THOUSANDS_SEPARATOR = re.compile(r"[,_'\u2019]")
# What follows the first digits of "1 234", "1:23.4", "3/4", "1m30s", "10-12", "0x1f", "10^3" or "1.5 x 10^3".
_NUMBER_GOES_ON = re.compile(
    r"\s\d{3}\b|e?[:/\u2013\u2212-]\d|[a-z]+\d|\s*(?:h|m|min)\s+\d|\s*(?:\^|\*\*)-?\d|\s*[x*\u00d7\u00b7]\s*10",
    re.IGNORECASE,
)
_ANOTHER_NUMBER = re.compile(r"\s[-+]?\d")
# A unit after a number, such as "%", " ms" or " ops/s". A word that labels the next number, as in " loss=", is not a
# unit.
_UNIT = re.compile(r"\s*(%|[^\W\d_]+(?:/\w+)?)(?![\w]*\s*[:=])")
# A line such as "METRIC val_loss=0.25".
_METRIC_LINE = re.compile(
    r"^[ \t]*METRIC[ \t]+(?P<name>[\w.][\w./@%\[\]-]{0,79})[ \t]*=[ \t]*(?P<value>.*)$", re.MULTILINE | re.IGNORECASE
)
# What may come before a name, by the rank that it gives: the start of a line, or else anything that ends a word.
_BEFORE_NAME_BY_RANK = {2: r"^[^\S\n]*(?:METRIC[ \t]+)?", 1: r"(?<![\w./-])"}

_MEND = "Mend what produces it, or name another number with `metric` under [measure]"
_MOST_METRICS = 50
# This much of a line is kept after the place that matched.
_CHARACTERS_AFTER = 200


class UnreadableError(Exception):
    """The output holds no number that can be trusted. The message tells the user what to print."""

    def __init__(self, message: str, candidates: Sequence[str] = ()) -> None:
        super().__init__(message)
        # The values of `measure.metric` that would settle it, where the output has several numbers.
        self.candidates = list(candidates)


class Match(NamedTuple):
    """A place in the output where a number should be."""

    # The text from the number on.
    text: str
    # The line that holds it, for messages.
    line: str
    # A name that starts its line (2) hides the same name inside a line (1), and that hides a bare number (0).
    rank: int = 0
    # Whether it is known that a comma in the number stands between thousands.
    has_thousands: bool = False


class Reading(NamedTuple):
    """A number, and the word that follows it, if that may be a unit."""

    value: float
    unit: str


def metric_lines(output: str) -> dict[str, list[Match]]:
    """Return the `METRIC name=number` lines by name."""
    by_metric: dict[str, list[Match]] = {}
    for line in _METRIC_LINE.finditer(plain(output)):
        if line["name"] in by_metric or len(by_metric) < _MOST_METRICS:
            by_metric.setdefault(line["name"], []).append(Match(line["value"], line[0]))
    return by_metric


def by_name(output: str, name: str) -> list[Match]:
    """Find `METRIC name=1`, `name: 1`, `name=1` and `"name": 1`, and return the matches of the highest rank.

    Matches in which no number follows the name are returned only if there are no others.
    """
    output = plain(output)
    label = rf"""["']?{re.escape(name)}["']?[^\S\n]*[:=][^\S\n]*["']?"""
    # The value is only looked at, and not used up, so that the name can match again in the same line.
    value = rf"(?=(.{{0,{_CHARACTERS_AFTER}}}))"
    for rank, before in _BEFORE_NAME_BY_RANK.items():
        places = re.finditer(before + label + value, output, re.MULTILINE | re.IGNORECASE)
        matches = [Match(place[1], _line_at(output, place), rank) for place in places]
        if matches:
            return [match for match in matches if _NUMBER.match(match.text)] or matches
    return []


def bare(output: str) -> list[Match]:
    """Return the lines of the output if each starts with a number, and otherwise nothing."""
    lines = [line.strip() for line in plain(output).splitlines() if line.strip()]
    return [Match(line, line) for line in lines] if all(_NUMBER.match(line) for line in lines) else []


def _line_at(output: str, place: re.Match[str]) -> str:
    """Return the line in which a match starts, for a message. It is cut off some way after the match."""
    line_start = output.rfind("\n", 0, place.start()) + 1
    return output[line_start : place.end() + _CHARACTERS_AFTER].strip().partition("\n")[0]


def read(match: Match, alone: bool = False) -> Reading:
    """Read the number at a match. With `alone`, no label says which number is meant, so a second one is an error."""
    wrapped = _WRAPPED.match(match.text.strip())
    number = _NUMBER.match(wrapped[1] if wrapped else match.text.strip())
    if not number:
        raise UnreadableError(f"This line holds no number where the metric should be:{quote(match.line)}")
    digits, rest = number["digits"], number["rest"]
    # Otherwise it is "nan", "inf" or the like.
    is_in_digits = digits[0].isdigit() or digits[0] == "."
    has_thousands = match.has_thousands or _SHOWS_THOUSANDS.search(match.line)
    if is_in_digits and (_is_ambiguous(digits, rest, alone) or (_ONE_COMMA.fullmatch(digits) and not has_thousands)):
        raise UnreadableError(
            "This number can be read in two ways. Print one plain number, such as 1234.5, or pick it out with "
            f"`measure.pattern`:{quote(match.line)}"
        )
    value = float(_THOUSANDS_SEPARATOR.sub("", digits)) if is_in_digits else math.nan
    if not math.isfinite(value):
        raise UnreadableError(f"The metric is not a finite number. {_MEND}:{quote(match.line)}")
    is_negative = number["sign"] in ("-", "\u2212")
    unit = _UNIT.match(rest)
    return Reading(-value if is_negative else value, unit[1] if unit else "")


def _is_ambiguous(digits: str, rest: str, alone: bool) -> bool:
    """Whether a number can be read in two ways, given the rest of its line."""
    if not _WELL_FORMED.fullmatch(digits) or _NUMBER_GOES_ON.match(rest):
        return True
    return alone and _ANOTHER_NUMBER.search(rest) is not None


def in_unit(reading: Reading, unit: str, line: str) -> float:
    """Convert a reading to this unit. A tool that prints "980 ms" and then "1.2 s" has not become faster."""
    factor = units.factor_between(reading.unit, unit)
    if factor is None:
        raise UnreadableError(f"The unit was {unit!r} at the baseline. Print the number in one unit:{quote(line)}")
    return reading.value * factor
