"""Reads numbers from a command's output."""

import math
import re
from typing import NamedTuple

from upnotch.core.text import plain, quote

_NUMBER = re.compile(
    r"""(?P<sign>[-+\u2212]?) [$€£]?
        (?P<digits> nan\b | inf(?:inity)?\b | ∞ | (?:\d[\d,._'\u2019]*\d | \d\.?(?!\d) | \.\d+) (?:e[-+]?\d+)? )
        (?P<rest>.*)""",
    re.VERBOSE | re.IGNORECASE,
)
_PLAIN = re.compile(r"(?:\d*|[1-9]\d{0,2}([,_'\u2019])\d{3}(?:\1\d{3})*)(?:\.\d*)?(?:e[-+]?\d+)?", re.IGNORECASE)
# More digits follow: "1 234", "1:23.4", "3/4", "1m30s", "10-12", "0x1f", "10^3", "1.5 x 10^3".
_GOES_ON = re.compile(
    r"\s\d{3}\b|e?[:/\u2013\u2212-]\d|[a-z]+\d|\s*(?:h|m|min)\s+\d|\s*(?:\^|\*\*)-?\d|\s*[x*\u00d7\u00b7]\s*10",
    re.IGNORECASE,
)
_UNIT = re.compile(r"\s*(%|[^\W\d_]+(?:/\w+)?)(?![\w]*\s*[:=])")
_METRIC_LINE = re.compile(
    r"^[ \t]*METRIC[ \t]+([\w.][\w./@%\[\]-]{0,79})[ \t]*=[ \t]*(.*)$", re.MULTILINE | re.IGNORECASE
)
_SCALES: tuple[dict[str, float], ...] = (
    {"ns": 1, "us": 1e3, "µs": 1e3, "μs": 1e3, "ms": 1e6, "s": 1e9, "sec": 1e9, "seconds": 1e9, "min": 6e10},
    {"b": 1, "byte": 1, "bytes": 1, "kb": 1e3, "mb": 1e6, "gb": 1e9, "kib": 2**10, "mib": 2**20, "gib": 2**30},
)
_MULTIPLES = ("k", "m", "g", "t", "h", "thousand", "million")
_MOST_METRICS = 50


class UnreadableError(Exception):
    pass


class Match(NamedTuple):
    text: str
    line: str
    # Where a name starts its line, it hides the same name inside a line, and that hides a bare number.
    rank: int = 0


class Reading(NamedTuple):
    value: float
    unit: str


def _line(output: str, match: re.Match[str]) -> str:
    return output[output.rfind("\n", 0, match.start()) + 1 : match.end() + 200].strip().partition("\n")[0]


def metric_lines(output: str) -> dict[str, list[Match]]:
    found: dict[str, list[Match]] = {}
    for match in _METRIC_LINE.finditer(plain(output)):
        if match[1] in found or len(found) < _MOST_METRICS:
            found.setdefault(match[1], []).append(Match(match[2], match[0]))
    return found


def by_name(output: str, name: str) -> list[Match]:
    """`METRIC name=1`, `name: 1`, `name=1` and `"name": 1`. A name that starts its line wins over one inside a line."""
    output = plain(output)
    label = rf"""["']?{re.escape(name)}["']?[^\S\n]*[:=][^\S\n]*["']?"""
    for rank, start in ((2, r"^[^\S\n]*(?:METRIC[ \t]+)?"), (1, r"(?<![\w./-])")):
        matches = re.finditer(start + label + r"(?=(.{0,200}))", output, re.MULTILINE | re.IGNORECASE)
        if found := [Match(match[1], _line(output, match), rank) for match in matches]:
            return [match for match in found if _NUMBER.match(match.text)] or found
    return []


def by_pattern(output: str, pattern: str) -> list[Match]:
    output = plain(output)
    return [Match(match[1] or "", _line(output, match)) for match in re.finditer(pattern, output, re.MULTILINE)]


def bare(output: str) -> list[Match]:
    """The lines of output that holds nothing but numbers."""
    lines = [line.strip() for line in plain(output).splitlines() if line.strip()]
    return [Match(line, line) for line in lines] if all(_NUMBER.match(line) for line in lines) else []


def read(match: Match, alone: bool = False) -> Reading:
    """With `alone`, nothing says which number of the line is meant, so there must be only one."""
    number = _NUMBER.match(match.text.strip())
    if not number:
        raise UnreadableError(f"This line holds no number where the metric should be:{quote(match.line)}")
    digits, rest = number["digits"], number["rest"]
    finite = digits[0].isdigit() or digits[0] == "."
    two_ways = not _PLAIN.fullmatch(digits) or re.fullmatch(r"\d+,\d{3}", digits) or _GOES_ON.match(rest)
    if finite and (two_ways or (alone and re.search(r"\s[-+]?\d", rest))):
        raise UnreadableError(
            "This number can be read in two ways. Print one plain number, such as 1234.5, or pick it out with "
            f"`measure.pattern`:{quote(match.line)}"
        )
    value = float(re.sub(r"[,_'\u2019]", "", digits)) if finite else math.nan
    if not math.isfinite(value):
        raise UnreadableError(f"The metric is not a finite number. Mend what produces it:{quote(match.line)}")
    unit = _UNIT.match(rest)
    return Reading(-value if number["sign"] in ("-", "\u2212") else value, unit[1] if unit else "")


def in_unit(reading: Reading, unit: str, line: str) -> float:
    """A tool that prints "980 ms" and then "1.2 s" has not become faster."""
    given, wanted = reading.unit.lower(), unit.lower()
    if given == wanted:
        return reading.value
    for scale in _SCALES:
        if given in scale and wanted in scale:
            return reading.value * scale[given] / scale[wanted]
    if any(word in _MULTIPLES or "/" in word or any(word in scale for scale in _SCALES) for word in (given, wanted)):
        raise UnreadableError(f"The unit was {unit!r} at the baseline. Print the number in one unit:{quote(line)}")
    return reading.value


def only_label(output: str) -> str:
    """The name in output whose only number is on a `name: number` line."""
    lines = re.findall(r"^[ \t]*([^\W\d][\w .-]{0,79}?)[ \t]*[:=][ \t]*(\S+)", plain(output), re.MULTILINE)
    names = {name for name, value in lines if _NUMBER.match(value)}
    return str(names.pop()) if len(names) == 1 else ""
