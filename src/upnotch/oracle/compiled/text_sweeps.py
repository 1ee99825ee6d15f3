"""The ways to sweep a function's texts. Each yields cases, and aims at one sort of shortcut in compiled code."""

import random
import re
from collections.abc import Iterator
from typing import TypeVar

from upnotch.oracle.compiled import unicode_samples
from upnotch.oracle.compiled.slots import Seeds, Slot, of_case
from upnotch.oracle.editing import renumbered_step
from upnotch.oracle.portable import dates, schema
from upnotch.oracle.portable.schema import Step
from upnotch.oracle.portable.shape import TOKEN

Cases = Iterator[list[Step]]
_Item = TypeVar("_Item")

ASCII = [chr(code) for code in range(128)]
_LATIN_1 = [chr(code) for code in range(128, 256)]
_STRAY_BYTES = [chr(code) for code in range(0xDC80, 0xDD00)]
_HIGHEST_BYTE = _STRAY_BYTES[-1]
_SEPARATORS = " \t\n\r\\\"'-_.,"
_RANDOM_CASES = 500
_LONGEST_SHORT_TEXT = 10
_LONGEST_FIELDED_TEXT = 64
_LONGEST_RESIZED_TEXT = 270
# A sum that is reduced too seldom, a buffer on the stack, or a 16-bit count goes wrong by one of these lengths.
_LONG_LENGTHS = (513, 1025, 4097, 6001, 12_001, 70_001)
_LONGEST_FILL = 40
_CHARACTERS_PER_TEXT = 48
_DIGITS = re.compile("[0-9]+")
NUMERALS = (
    *(str(2**bits + offset) for bits in (7, 8, 15, 16, 31, 32, 53, 63, 64, 127, 128) for offset in (-1, 0, 1)),
    # These are the largest numbers with as many digits as a type's end, and one that is beyond a float.
    *("9" * digits for digits in (3, 5, 10, 18, 19, 20, 39, 310)),
    # Leading zeros make a small number as long as one that overflows.
    *("0", "00", "01", "1".zfill(21), "1".zfill(40)),
)
# The fields of a date or a time end at these.
_FIELD_ENDS = (0, 1, 2, 12, 13, 23, 24, 28, 29, 30, 31, 32, 59, 60, 61, 69, 70, 99, 1900, 1969, 1970, 2000, 2100, 9999)
# These have each rule of leap years, and the ends of two-digit years, of 32-bit times and of the calendar.
_EDGE_YEARS = (1, 1600, 1900, 1969, 1970, 1972, 1999, 2000, 2023, 2024, 2038, 2068, 2069, 2100, 2200, 2400, 9999)
_EDGE_DAYS = (0, 1, 28, 29, 29, 30, 31, 31, 32)
# February counts many times, as most mistakes are there.
_EDGE_MONTHS = (*range(1, 13), *[2] * 8)


def _spliced(slot: Slot, start: int, end: int, new: str) -> list[Step]:
    return slot.holding(slot.value[:start] + new + slot.value[end:])


def _alphabet(slot: Slot) -> list[str]:
    return ASCII + (_STRAY_BYTES if slot.type[0] == "bytes" else _LATIN_1)


def _shuffled(items: list[_Item], rng: random.Random) -> list[_Item]:
    return rng.sample(items, len(items))


def each_character(seeds: Seeds) -> Cases:
    """A lookup table or a trick on bits may be wrong for one character alone, also only at an end of the text."""
    rng = seeds.rng
    characters = [*seeds.changed_characters, *_shuffled(_alphabet(seeds.texts[0]), rng)]
    for character in characters:
        for slot in seeds.first_and_any():
            place = rng.randrange(len(slot.value))
            yield _spliced(slot, place, place + 1, character)
    for character in dict.fromkeys([*characters, *_LATIN_1]):
        slot = seeds.any_text()
        yield _spliced(slot, 0, 0, character)
        yield slot.holding(slot.value + character)


def each_place(seeds: Seeds) -> Cases:
    """A format with fixed fields has a check for each place, and an unrolled loop has code for each."""
    slots = [slot for slot in (seeds.texts[0], seeds.any_text()) if len(slot.value) <= _LONGEST_FIELDED_TEXT]
    places = [(slot, place) for slot in slots for place in range(len(slot.value))]
    # The characters of the recorded texts are the likeliest to leave one valid.
    own = sorted({character for slot in slots for character in slot.value} | set("0123456789"))
    for characters in (own, _alphabet(seeds.texts[0])):
        pairs = [(where, character) for where in places for character in characters]
        for (slot, place), character in _shuffled(pairs, seeds.rng):
            yield _spliced(slot, place, place + 1, character)


def scrambles(seeds: Seeds) -> Cases:
    """Another algorithm may be wrong where letters repeat or overlap. So texts are drawn from a few of their own."""
    rng = seeds.rng
    for _ in range(_RANDOM_CASES // 4):
        for slot in seeds.first_and_any():
            steps = slot.steps
            texts = [each for each in of_case(steps) if each.is_text and each.step == slot.step]
            letters = rng.choices("".join(each.value for each in texts), k=rng.randint(2, 6))
            for each in texts:
                steps = each._replace(steps=steps).holding("".join(rng.choices(letters, k=len(each.value))))
            yield steps


def punctuation(seeds: Seeds) -> Cases:
    """A scanner may be wrong where two or three special characters meet, such as a backslash and a line's end."""
    rng = seeds.rng
    recorded = sorted({character for slot in seeds.texts for character in slot.value if not character.isalnum()})
    pools = [pool for pool in (recorded, recorded, seeds.changed_characters, _SEPARATORS, "aA0") if pool]
    for number in range(2 * _RANDOM_CASES):
        letters = [rng.choice(rng.choice(pools)) for _ in range(rng.randint(2, 5))]
        slot = seeds.any_text()
        if number % 2:
            yield slot.holding("".join(rng.choices(letters, k=rng.randint(1, _LONGEST_SHORT_TEXT))))
        else:
            place = rng.randint(0, len(slot.value))
            yield _spliced(slot, place, place, "".join(letters[:3]))


def crossings(seeds: Seeds) -> Cases:
    """The tests try each feature of a format by itself. So two texts are joined, or one gets a word of the source's."""
    rng = seeds.rng
    for number in range(_RANDOM_CASES):
        slot, other = seeds.any_text(), seeds.any_text().value
        tokens = list(TOKEN.finditer(slot.value))
        if number % 2 and tokens and seeds.words:
            token, word = rng.choice(tokens), rng.choice(seeds.words)
            word = word.title() if token[0].istitle() else word.upper() if token[0].isupper() else word
            yield _spliced(slot, token.start(), token.end(), word)
        else:
            start = rng.choice((len(slot.value), rng.randint(0, len(slot.value))))
            piece = other[rng.choice((0, rng.randrange(len(other)))) :]
            yield _spliced(slot, start, rng.choice((start, len(slot.value))), piece)


def numerals(seeds: Seeds) -> Cases:
    """A parser may lose its check for overflow, or for the range of a field."""
    rng = seeds.rng
    numbers = [(slot, found) for slot in seeds.texts for found in _DIGITS.finditer(slot.value)]
    if not numbers:
        return
    for numeral in NUMERALS:
        for slot, found in (numbers[0], rng.choice(numbers)):
            yield _spliced(slot, found.start(), found.end(), numeral)
    for _ in range(_RANDOM_CASES):
        slot, found = rng.choice(numbers)
        digits = len(found[0])
        ends = [str(end).zfill(digits) for end in _FIELD_ENDS if len(str(end)) <= max(digits, 2)]
        any_length = str(rng.randrange(10 ** rng.randint(1, 21)))
        yield _spliced(
            slot, found.start(), found.end(), rng.choice((rng.choice(ends), rng.choice(NUMERALS), any_length))
        )


def calendar_edges(seeds: Seeds) -> Cases:
    """A parser may lose a month's length or a rule of leap years. Only a date whose other fields fit shows that."""
    rng = seeds.rng
    slots = [slot for slot in seeds.texts if dates.has_date(slot.value)]
    for _ in range(2 * _RANDOM_CASES if slots else 0):
        slot = rng.choice(slots)
        year, month, day = map(rng.choice, (_EDGE_YEARS, _EDGE_MONTHS, _EDGE_DAYS))
        yield slot.holding(dates.with_date(slot.value, year, month, day))


def other_settings(seeds: Seeds) -> Cases:
    """A fast path may forget an option that the tests try on one small input. So each gets the others' texts."""
    for slot in _shuffled(seeds.borrowed, seeds.rng):
        yield slot.steps


def ends_in_settings(seeds: Seeds) -> Cases:
    """A change may spell out a character that an option decides, such as a zero digit, a prefix or the padding."""
    rng = seeds.rng
    recorded = {character for slot in seeds.texts for character in slot.value}
    pools = [pool for pool in (sorted(recorded), sorted(recorded.intersection(seeds.changed_characters))) if pool]
    for _ in range(_RANDOM_CASES if seeds.borrowed else 0):
        slot = rng.choice(seeds.borrowed)
        place = rng.choice((0, len(slot.value) - 1))
        yield _spliced(slot, place, place + 1, rng.choice(rng.choice(pools)))


def lengths(seeds: Seeds) -> Cases:
    """Code that works on blocks may be wrong just past one."""
    slots = [slot for slot in (seeds.texts[0], seeds.any_text()) if len(slot.type) == 1]
    for length in range(_LONGEST_RESIZED_TEXT):
        for slot in slots:
            yield slot.holding((slot.value * length)[:length])


def long_texts(seeds: Seeds) -> Cases:
    """The highest byte is the first to overflow a sum."""
    slot = seeds.texts[0]
    for length in _LONG_LENGTHS if len(slot.type) == 1 else ():
        yield slot.holding((_HIGHEST_BYTE if slot.type[0] == "bytes" else max(slot.value)) * length)
        yield slot.holding((slot.value * (length // len(slot.value) + 1))[:length])


def fills(seeds: Seeds) -> Cases:
    """Leading zeros, padding and carries need one character many times over, at an end of the text or throughout."""
    rng = seeds.rng
    for _ in range(_RANDOM_CASES // 2):
        slot = seeds.any_text()
        extremes = ["\0", _HIGHEST_BYTE] if slot.type[0] == "bytes" else [" "]
        character = rng.choice([*extremes, min(slot.value), max(slot.value), rng.choice(slot.value), *"019"])
        size = len(slot.value)
        count = rng.choice((size, rng.randint(1, size), rng.randint(1, _LONGEST_FILL)))
        start, end = rng.choice(((0, count), (max(0, size - count), size), (0, 0), (size, size), (0, size)))
        yield _spliced(slot, start, end, character * count)


def unicode_classes(seeds: Seeds) -> Cases:
    """Each class goes near a text's start, since a call may read no further, and then anywhere."""
    rng = seeds.rng
    for character in unicode_samples.of_each_class(rng):
        yield _spliced(seeds.texts[0], 1, 1, character)
    for character in unicode_samples.of_each_class(rng):
        slot = seeds.any_text()
        place = rng.randint(0, len(slot.value))
        yield _spliced(slot, place, place, character)


def own_marks(seeds: Seeds) -> Cases:
    """A range for a script may take in its marks. So each of those follows one of its letters."""
    after_letter = {
        unicode_samples.page_of(character): (slot, place + 1)
        for slot in seeds.texts
        for place, character in enumerate(slot.value)
        if character.isalpha()
    }
    for mark in unicode_samples.marks_of(set(after_letter), seeds.rng):
        if where := after_letter.get(unicode_samples.page_of(mark)):
            slot, place = where
            yield _spliced(slot, place, place, mark)


def unicode_runs(seeds: Seeds) -> Cases:
    """A table or a fast path may be wrong for any run. Many go into one text: side by side, and between letters."""
    rng = seeds.rng
    for between in ("a", ""):
        characters = unicode_samples.of_each_run(rng)
        for start in _shuffled(list(range(0, len(characters), _CHARACTERS_PER_TEXT)), rng):
            text = between.join(["", *characters[start : start + _CHARACTERS_PER_TEXT], ""])
            yield seeds.texts[0].holding(text)


def earlier_calls(seeds: Seeds) -> Cases:
    """An object may be wrong only when it is fed in pieces, or used again. So a call on one gets another before it."""
    rng = seeds.rng
    on_objects = [slot for slot in seeds.texts if schema.needed_steps(slot.steps[slot.step])]
    for number in range(_RANDOM_CASES // 4 if on_objects else 0):
        slot = rng.choice(on_objects)
        cut = rng.randint(0, len(slot.value))
        first, second = (slot.value[:cut], slot.value[cut:]) if number % 2 else (seeds.any_text().value, slot.value)
        moved = {index: index + (index >= slot.step) for index in range(len(slot.steps))}
        later = [renumbered_step(step, moved) for step in slot.holding(second)[slot.step :]]
        yield [*slot.holding(first)[: slot.step + 1], *later]


WAYS = (
    *(each_character, each_place, scrambles, punctuation, crossings, numerals, lengths, long_texts, fills),
    *(unicode_classes, own_marks, unicode_runs, earlier_calls, calendar_edges, other_settings, ends_in_settings),
)
