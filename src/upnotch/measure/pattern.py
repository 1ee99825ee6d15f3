"""Finds the places of a number by the user's `measure.pattern`, a regular expression whose first group is the number.

People write a pattern for the output that they have seen. A later output may have a sign, a separator, another unit or
no number at all, and the pattern then matches a part of the number, another number, or nothing. So the group only says
where the number is, and the number is read from the output itself.
"""

import re

from upnotch.measure import places, units
from upnotch.measure.places import Place

_DIGITS = r"(?:\d+{separators}(?:\.\d+)?|(?<![\w.])\.\d+)(?:[eE][-+]?\d+)?"
# A hyphen after a word, a number or another hyphen is no minus sign.
_SIGN = r"(?:(?<![\w-])[-\u2212])?"
_NUMBER = re.compile(_SIGN + _DIGITS.format(separators=r"(?:[,_'\u2019]\d+)*"))
_NUMBER_IN_COLUMNS = re.compile(_SIGN + _DIGITS.format(separators=""))
# A comma beside a group shows that the output has commas between its numbers.
_NAMES_COMMA = re.compile(r"\)\\?,|,\((?!\?)")
# What stands before the seconds of "1m30s" or "1:30.5", and before the last digits of "1 250" with a narrow space.
_LARGER_PART = re.compile(r"(?<![\w.])0*[1-9]\d*(?:[hm] ?|:|[\u202f\xa0])$")
# What follows the first digits of those, and of "1 250 bytes".
_SMALLER_PART = re.compile(r"(?:[hm] ?|:)\d|[\u202f\xa0]\d{3}| \d{3} (?:bytes|[kKM]?B|ms)\b")
_UNIT = re.compile(r"\s?(?:%|[^\W\d_]+(?:/\w+)?\b(?![:=]))")
# A word before a number is that number's label, as in "loss 0.5 time 3".
_LABEL = re.compile(r" [^\W\d_]+ +[-+]?\d")
_NO_NUMBER = re.compile(rf"(?<![\w.]){places.NO_NUMBER}")
# One of these fits whatever a pattern expects of a number.
_STAND_INS = ("0.0", "0")


def find(output: str, pattern: str, unit: str = "", shape: str | None = None) -> list[Place]:
    """Return the pattern's places in plain output. `unit` and `shape` are those of the number at the baseline."""
    found = _matches(output, pattern)
    if shape is not None and (widened := _widened(pattern, unit)) != pattern:
        # The tool may have gone from "ms" to "s", or from "errors" to "error".
        starts = {place.start for place in found}
        missed = [place for place in _matches(output, widened) if place.shape == shape and place.start not in starts]
        # In such a line, the pattern itself may have slipped to a later number.
        lines = {place.match.line for place in missed}
        found = missed + [place for place in found if place.match.line not in lines]
    return sorted(found + _without_number(output, pattern, found), key=lambda place: place.start)


def _matches(output: str, pattern: str) -> list[Place]:
    number = _NUMBER_IN_COLUMNS if _NAMES_COMMA.search(pattern) else _NUMBER
    # Where the pattern spells out a dash before its group, that is no sign.
    takes_sign = "-(" not in pattern
    hits = places.at_both_ends(re.finditer(pattern, output, re.MULTILINE))
    return [_place(output, hit, number, takes_sign) for hit in hits]


def _place(output: str, hit: re.Match[str], number: re.Pattern[str], takes_sign: bool) -> Place:
    """Return the place of the whole number that the group touches."""
    group = hit[1] or ""
    start = max(hit.start(1), hit.start())
    first_digit = re.match(r"[\s$€£+\u2212.-]*(?=\d)", group)
    if not first_digit:
        return _with_text(places.at(output, start), group)
    before, after = places.around(output, start + first_digit.end())
    line = before + after
    whole = next(one for one in number.finditer(line) if one.end() > len(before))
    place = places.at(output, start + first_digit.end() - len(before) + whole.start())
    text = whole[0] if takes_sign else whole[0].lstrip("-")
    rest = line[whole.end() :]
    if larger := _LARGER_PART.search(line[: whole.start()]):
        text = larger[0] + text
    elif _SMALLER_PART.match(rest) and hit.end() == hit.end(1):
        text += rest
    elif len(group.strip()) > len(text):
        # The group has more than the number, such as its unit.
        text = output[start : hit.end(1)] + places.around(output, hit.end(1))[1]
    elif (unit := _UNIT.match(rest)) and (units.family(unit[0].strip()) or not _LABEL.match(rest)):
        text += unit[0]
    return _with_text(place, text, has_thousands="," in group)


def _with_text(place: Place, text: str, has_thousands: bool = False) -> Place:
    return place._replace(match=place.match._replace(text=text, has_thousands=has_thousands))


def without_unit(place: Place) -> Place:
    text = re.sub(r"\s*(?:%|[^\W\d_]+(?:/\w+)?)$", "", place.match.text)
    return place._replace(match=place.match._replace(text=text))


def _widened(pattern: str, unit: str) -> str:
    """Return the pattern with any unit in the place of this one, where it spells that out after a group."""
    if not unit:
        return pattern
    others = "|".join(units.family(unit) or [re.escape(unit.removesuffix("s")) + "s?"])
    after_group = rf"(\)(?:\\s|\\? )?[*+?]?){re.escape(unit)}(?![\w?])"
    return re.sub(after_group, lambda hit: rf"{hit[1]}(?i:{others})\b", pattern)


def _without_number(output: str, pattern: str, found: list[Place]) -> list[Place]:
    """Return the first place after the last match at which the pattern would match, but for a word such as "nan"."""
    last_start = max((place.start for place in found), default=0)
    words = list(_NO_NUMBER.finditer(output, last_start))
    for stand_in in _STAND_INS if words else ():
        # Each stand-in is as long as its word, so that all positions stay.
        mended = _NO_NUMBER.sub(lambda word: stand_in.ljust(len(word[0]), "0")[: len(word[0])], output)  # noqa: B023
        starts = {hit.start(1) for hit in re.finditer(pattern, mended, re.MULTILINE)}
        for word in words:
            if word.start() in starts and all(place.start != word.start() for place in found):
                return [_with_text(places.at(output, word.start()), word[0])]
    return []
