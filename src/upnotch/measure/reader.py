"""Finds the numbers in a measured command's output, and reads them.

Changes are kept or discarded by these numbers, so a number that could be read in two ways is an error, never a guess.
"""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

from upnotch.core.text import plain, quote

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
# A line such as "total time: 1.5". The groups are the label and the value.
_LABELLED_LINE = re.compile(r"^[ \t]*([^\W\d][\w .-]{0,79}?)[ \t]*[:=][ \t]*(\S+)", re.MULTILINE)
# What may come before a name, by the rank that it gives: the start of a line, or else anything that ends a word.
_BEFORE_NAME_BY_RANK = {2: r"^[^\S\n]*(?:METRIC[ \t]+)?", 1: r"(?<![\w./-])"}

# The units within each table can be converted into each other.
_UNIT_TABLES: tuple[dict[str, float], ...] = (
    {"ns": 1, "us": 1e3, "µs": 1e3, "μs": 1e3, "ms": 1e6, "s": 1e9, "sec": 1e9, "seconds": 1e9, "min": 6e10},
    {"b": 1, "byte": 1, "bytes": 1, "kb": 1e3, "mb": 1e6, "gb": 1e9, "kib": 2**10, "mib": 2**20, "gib": 2**30},
)
# These words may scale a number too, but cannot be converted.
_MULTIPLES = ("k", "m", "g", "t", "h", "thousand", "million")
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


def by_pattern(output: str, pattern: str) -> list[Match]:
    """Return the matches of the user's regular expression, whose first group is the number."""
    output = plain(output)
    return [Match(place[1] or "", _line_at(output, place)) for place in re.finditer(pattern, output, re.MULTILINE)]


def bare(output: str) -> list[Match]:
    """Return the lines of the output if each starts with a number, and otherwise nothing."""
    lines = [line.strip() for line in plain(output).splitlines() if line.strip()]
    return [Match(line, line) for line in lines] if all(_NUMBER.match(line) for line in lines) else []


def only_label(output: str) -> str:
    """Return the name on the output's `name: number` lines, or "" unless there is exactly one such name."""
    names = {name for name, value in _LABELLED_LINE.findall(plain(output)) if _NUMBER.match(value)}
    return str(names.pop()) if len(names) == 1 else ""


def _line_at(output: str, place: re.Match[str]) -> str:
    """Return the line in which a match starts, for a message. It is cut off some way after the match."""
    line_start = output.rfind("\n", 0, place.start()) + 1
    return output[line_start : place.end() + _CHARACTERS_AFTER].strip().partition("\n")[0]


def read(match: Match, alone: bool = False) -> Reading:
    """Read the number at a match. With `alone`, no label says which number is meant, so a second one is an error."""
    number = _NUMBER.match(match.text.strip())
    if not number:
        raise UnreadableError(f"This line holds no number where the metric should be:{quote(match.line)}")
    digits, rest = number["digits"], number["rest"]
    # Otherwise it is "nan", "inf" or the like.
    is_in_digits = digits[0].isdigit() or digits[0] == "."
    if is_in_digits and _is_ambiguous(digits, rest, alone):
        raise UnreadableError(
            "This number can be read in two ways. Print one plain number, such as 1234.5, or pick it out with "
            f"`measure.pattern`:{quote(match.line)}"
        )
    value = float(_THOUSANDS_SEPARATOR.sub("", digits)) if is_in_digits else math.nan
    if not math.isfinite(value):
        raise UnreadableError(f"The metric is not a finite number. Mend what produces it:{quote(match.line)}")
    is_negative = number["sign"] in ("-", "\u2212")
    unit = _UNIT.match(rest)
    return Reading(-value if is_negative else value, unit[1] if unit else "")


def _is_ambiguous(digits: str, rest: str, alone: bool) -> bool:
    """Whether a number can be read in two ways, given the rest of its line."""
    if not _WELL_FORMED.fullmatch(digits) or _ONE_COMMA.fullmatch(digits) or _NUMBER_GOES_ON.match(rest):
        return True
    return alone and _ANOTHER_NUMBER.search(rest) is not None


def in_unit(reading: Reading, unit: str, line: str) -> float:
    """Convert a reading to this unit. A tool that prints "980 ms" and then "1.2 s" has not become faster."""
    given, wanted = reading.unit.lower(), unit.lower()
    if given == wanted:
        return reading.value
    for table in _UNIT_TABLES:
        if given in table and wanted in table:
            return reading.value * table[given] / table[wanted]
    if _may_scale(given) or _may_scale(wanted):
        raise UnreadableError(f"The unit was {unit!r} at the baseline. Print the number in one unit:{quote(line)}")
    return reading.value


def _may_scale(word: str) -> bool:
    """Whether the word after a number may change its amount, as "k", "MB" or "ops/s" do and "items" does not."""
    return word in _MULTIPLES or "/" in word or any(word in table for table in _UNIT_TABLES)
