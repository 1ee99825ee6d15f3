"""A program's report of its own running time, which a faster one is meant to change."""

import re
from collections import defaultdict
from collections.abc import Collection

_NUMBER = r"\d+(?:\.\d+)?(?:e-?\d+)?"
_PHRASE = re.compile(rf"(?i)\b(elapsed|took|time|duration|runtime|in)\b[ \t:=]*{_NUMBER} ?(?:[nµum]?s|sec|seconds)\b")
# A name and a number with no unit after it, as in `"elapsed_ms": 412`.
_FIELD = re.compile(rf"""\b([A-Za-z]\w{{0,40}})["']?[ \t]*[:=, \t][ \t]*({_NUMBER})(?![\d:])""")
_TIME_NAME = re.compile(r"(?i)time|sec(?:s|onds)?$|duration|elapsed|took|millis|_m?s$")
_MILLISECONDS = re.compile(r"(?i)millis|ms$")
# The shares of a run's time that its own report may give. One that takes turns also counts those of the other side.
_LEAST_SHARE, _MOST_SHARE = 0.1, 2.5


def _seconds(text: str) -> dict[str, float]:
    """The sum of each field that is named like a time."""
    sums = defaultdict[str, float](float)
    for name, number in _FIELD.findall(text):
        if _TIME_NAME.search(name):
            sums[name] += float(number) / (1000 if _MILLISECONDS.search(name) else 1)
    return sums


def fields(old: str, old_seconds: float, new: str, new_seconds: float) -> set[str]:
    """The fields that differ between two runs' texts and fit how long each run took. Data about time seldom does."""
    before, after = _seconds(old), _seconds(new)
    return {
        name
        for name in before.keys() & after.keys()
        if before[name] != after[name]
        and _LEAST_SHARE * old_seconds <= before[name] <= _MOST_SHARE * old_seconds
        and after[name] <= _MOST_SHARE * new_seconds
    }


def blanked(text: str, names: Collection[str]) -> str:
    """The text without the numbers of these fields, and of phrases such as "took 1.2 s"."""
    text = _PHRASE.sub(r"\1 …", text)
    return _FIELD.sub(lambda field: f"{field[1]} …" if field[1] in names else field[0], text) if names else text
