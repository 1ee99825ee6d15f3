"""Tells when a tool that counts findings has found none. Most then print a line of success, and no number.

A tool that has crashed prints no number either, so nothing less than such a line is read as 0.
"""

import re

_FINDING = r"(?:error|warning|problem|issue|violation|finding|offen[cs]e|failure|diagnostic|vulnerabilit|lint|typo)"
_COUNTS_FINDINGS = re.compile(rf"{_FINDING}|fail|would (?:be )?reformat", re.IGNORECASE)
_NONE = rf"\b(?:no|0|zero) (?:[\w-]+ ){{0,2}}{_FINDING}\w*(?: (?:or|and) {_FINDING}\w*)?"
_SUCCESS = re.compile(
    rf"{_NONE}|\b(?:passed|success(?:ful(?:ly)?)?|clean|all good|ok|already formatted|left unchanged)\b"
    r"|\ball matched files use\b",
    re.IGNORECASE,
)
# These spoil a line of success. The last ones say that the tool had nothing to look at.
_TROUBLE = re.compile(
    r"\b(?:errors?|fail(?:ed|ures?)?|fatal|abort(?:ed|ing)?|not (?:ok|clean|found|success\w*))\b"
    r"|\b(?:no|0) (?:\w+ )?(?:files|tests|passed)\b",
    re.IGNORECASE,
)
# A linter sums up with a line such as "Found 3 errors." or "5 problems (3 errors, 2 warnings)".
_SUMMARY = re.compile(rf"(?<![\w.:])\d+ ({_FINDING})s?\b", re.IGNORECASE)
_LAST_LINES = 5


def is_counted_in(label: str) -> bool:
    """Whether a number with this name, pattern or unit is a count of findings."""
    return _COUNTS_FINDINGS.search(label) is not None


def summed_up_as(output: str) -> str:
    """Return what the last lines count findings as, such as "errors", or "" if they count none."""
    counts = (_SUMMARY.search(line) for line in reversed(_lines(output)[-_LAST_LINES:]))
    return next((f"{count[1].lower()}s" for count in counts if count), "")


def count_pattern(name: str) -> str:
    """Return the pattern for a count that stands before this name, as in "3 errors", or "" for any other name."""
    finding = re.fullmatch(f"({_FINDING})s?", name, re.IGNORECASE)
    return rf"(?i)(?<![\w.:])(\d+) {finding[1]}s?\b" if finding else ""


def success_lines(output: str) -> list[str]:
    """Return the lines of success in plain output, with "#" for each number."""
    return [re.sub(r"\d[\d.]*", "#", line) for line in _lines(output) if _SUCCESS.search(line) and _is_calm(line)]


def success_line(output: str, at_baseline: list[str]) -> str:
    """Return the line of success that stands in the place of the count, or "". One that the baseline had does not."""
    last_lines = _lines(output)[-_LAST_LINES:]
    if not all(map(_is_calm, last_lines)):
        return ""
    return next((line for line in last_lines if set(success_lines(line)) - set(at_baseline)), "")


def _is_calm(line: str) -> bool:
    return not _TROUBLE.search(re.sub(rf"{_NONE}|\b0 failed", "", line, flags=re.IGNORECASE))


def _lines(output: str) -> list[str]:
    return [line.strip() for line in output.splitlines() if line.strip()]
