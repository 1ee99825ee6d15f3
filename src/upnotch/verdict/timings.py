"""Finds and blanks a program's report of its own running time, which a faster candidate is meant to change.

A candidate change has to print what the original code prints, and is compared after this blanking. A *field* is a name
with a number, such as `"elapsed_ms": 412`.
"""

import re
from collections import defaultdict
from collections.abc import Collection

_NUMBER = r"\d+(?:\.\d+)?(?:e-?\d+)?"
# A word for time, a number and a unit, as in "took 1.2 s". The group is the word.
_PHRASE = re.compile(rf"(?i)\b(elapsed|took|time|duration|runtime|in)\b[ \t:=]*{_NUMBER} ?(?:[nµum]?s|sec|seconds)\b")
# A name and a number with no unit after it, as in `"elapsed_ms": 412`.
_FIELD = re.compile(rf"""\b(?P<name>[A-Za-z]\w{{0,40}})["']?[ \t]*[:=, \t][ \t]*(?P<number>{_NUMBER})(?![\d:])""")
_TIME_NAME = re.compile(r"(?i)time|sec(?:s|onds)?$|duration|elapsed|took|millis|_m?s$")
_MILLISECONDS_NAME = re.compile(r"(?i)millis|ms$")
# The time that a run reports has to be at least this share of its true time.
_LEAST_SHARE = 0.1
# It may be this many times the true time. Two runs may be suspended in turn, and a program's own clock then also counts
# the other's turns.
_MOST_SHARE = 2.5


def fields(old: str, old_seconds: float, new: str, new_seconds: float) -> set[str]:
    """Name the fields that report the running time, given the text and the true time of two runs.

    Such a field differs between the runs, and fits how long each took. Data about time seldom does.
    """
    before, after = _seconds_by_field(old), _seconds_by_field(new)
    return {
        name
        for name in before.keys() & after.keys()
        if before[name] != after[name]
        and _LEAST_SHARE * old_seconds <= before[name] <= _MOST_SHARE * old_seconds
        and after[name] <= _MOST_SHARE * new_seconds
    }


def _seconds_by_field(text: str) -> dict[str, float]:
    """Return the sum of each field that is named like a time."""
    seconds = defaultdict[str, float](float)
    for name, number in _FIELD.findall(text):
        if _TIME_NAME.search(name):
            per_second = 1000 if _MILLISECONDS_NAME.search(name) else 1
            seconds[name] += float(number) / per_second
    return seconds


def blanked(text: str, names: Collection[str]) -> str:
    """Return the text with "…" for the numbers of these fields, and of phrases such as "took 1.2 s"."""

    def blank(field: re.Match[str]) -> str:
        return f"{field['name']} …" if field["name"] in names else field[0]

    text = _PHRASE.sub(r"\1 …", text)
    return _FIELD.sub(blank, text) if names else text
