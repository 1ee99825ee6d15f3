"""Reads and writes durations such as 1h30m."""

import re

_SECONDS = {"d": 86400, "h": 3600, "m": 60, "s": 1}


def parse(text):
    if not text:
        raise ValueError("a duration cannot be empty")
    if text.startswith("-"):
        return -parse(text[1:])
    if not re.fullmatch(r"(\d+[dhms])+", text):
        raise ValueError(f"{text!r} is not a duration")
    return sum(int(number) * _SECONDS[unit] for number, unit in re.findall(r"(\d+)(.)", text))


def spell(seconds):
    if seconds < 0:
        return "-" + spell(-seconds)
    parts = []
    for unit, size in _SECONDS.items():
        number, seconds = divmod(seconds, size)
        if number:
            parts.append(f"{number}{unit}")
    return "".join(parts) or "0s"
