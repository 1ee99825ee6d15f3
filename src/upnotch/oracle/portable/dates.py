"""Finds the date in a text, and writes another in its place in the same format.

A date's fields depend on each other, as the weekday does on all the rest. A change to one field mostly gives a text
that a parser turns down at its first check, so the fields have to change together.
"""

from __future__ import annotations

import datetime
import random
import re

_MONTHS = [
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
]
_WEEKDAYS = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"]
_SHORT_NAME_LENGTH = 3
_SHORT_YEAR_LENGTH = 2
_EPOCH = datetime.date(1970, 1, 1)
_MOST_WEEKS_BACK = 500


def _any_of(names: list[str]) -> str:
    return "|".join([*names, *(name[:_SHORT_NAME_LENGTH] for name in names)])


_WEEKDAY = rf"(?:(?P<weekday>{_any_of(_WEEKDAYS)}),? )?"
_MONTH = rf"(?P<month>{_any_of(_MONTHS)})"
_FORMATS = [
    re.compile(rf"(?<![0-9A-Za-z]){_WEEKDAY}{fields}(?![0-9:])", re.ASCII | re.IGNORECASE)
    for fields in (
        # 1994-11-06
        r"(?P<year>\d{4})[-/](?P<month>\d\d)[-/](?P<day>\d\d)",
        # 06 Nov 1994, or 06-Nov-94
        rf"(?P<day>\d\d?)[ -]{_MONTH}[ -](?P<year>\d{{4}}|\d\d)",
        # November 6, 1994, or Nov  6 08:49:37 1994
        rf"{_MONTH} (?P<day>[ \d]?\d),? (?:[\d:]{{8}} (?:[a-z]+ )?)?(?P<year>\d{{4}})",
    )
]
_CLOCK = re.compile(r"(?<![0-9:+-])[0-2][0-9]:[0-5][0-9]:[0-5][0-9](?![0-9:])")


def has_date(text: str) -> bool:
    return any(pattern.search(text) for pattern in _FORMATS)


def with_date(text: str, year: int, month: int, day: int) -> str:
    """Return the text with this date for each of its own. The day may lie outside the month, as 31 April does."""
    for pattern in _FORMATS:
        text = pattern.sub(lambda found: _written(found, year, month, day), text)
    return text


def moved(text: str, rng: random.Random) -> str:
    """Return the text with its dates some weeks earlier, all by as many, and with other minutes and seconds."""
    # The weekday stays, since a parser may take another path for each.
    back = datetime.timedelta(weeks=rng.randint(1, _MOST_WEEKS_BACK))
    for pattern in _FORMATS:
        text = pattern.sub(lambda found: _earlier(found, back), text)
    return _CLOCK.sub(lambda found: f"{found[0][:2]}:{rng.randrange(60):02}:{rng.randrange(60):02}", text)


def _earlier(found: re.Match[str], back: datetime.timedelta) -> str:
    year, month = int(found["year"]), found["month"]
    if len(found["year"]) == _SHORT_YEAR_LENGTH:
        year = _EPOCH.year + (year - _EPOCH.year) % 100
    number = int(month) if month.isdigit() else 1 + [name.startswith(month.title()) for name in _MONTHS].index(True)
    try:
        old = datetime.date(year, number, int(found["day"]))
        # Many parsers take no date before 1970.
        new = old + back if old - back < _EPOCH <= old else old - back
    except (ValueError, OverflowError):
        return found[0]
    return _written(found, new.year, new.month, new.day)


def _written(found: re.Match[str], year: int, month: int, day: int) -> str:
    """Return what replaces a date that was found. A day outside the month has the weekday that counting on gives."""
    weekday = (datetime.date(year, month, 1).weekday() + day - 1) % len(_WEEKDAYS)
    fields = {
        "weekday": _named_like(found["weekday"] or "", _WEEKDAYS[weekday]),
        "day": str(day).rjust(len(found["day"]), " " if found["day"].startswith(" ") else "0"),
        "month": f"{month:02}" if found["month"].isdigit() else _named_like(found["month"], _MONTHS[month - 1]),
        "year": f"{year:04}"[-len(found["year"]) :],
    }
    text, start = found[0], found.start()
    for field in sorted(filter(found.group, fields), key=found.start, reverse=True):
        text = text[: found.start(field) - start] + fields[field] + text[found.end(field) - start :]
    return text


def _named_like(old: str, name: str) -> str:
    name = name[:_SHORT_NAME_LENGTH] if len(old) == _SHORT_NAME_LENGTH else name
    return name.upper() if old.isupper() else name.lower() if old.islower() else name
