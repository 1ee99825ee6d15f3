"""The ways to sweep a function's integers and single characters. Each yields cases."""

import calendar
from collections.abc import Iterator

from upnotch.oracle.compiled import unicode_samples
from upnotch.oracle.compiled.slots import Seeds, Slot
from upnotch.oracle.portable.schema import Step

_MOST_SLOTS = 6
_SMALL_NUMBERS = range(-10, 260)
_DRAWN_PER_SIZE = 3
_LATIN_1_SIZE = 256
_SECONDS_PER_DAY = 86_400
# A number may count the seconds since 1970. Calendars go wrong around the new year and the leap day of these years.
_MOMENTS = [
    calendar.timegm((year, month, 1, 0, 0, 0)) - before
    for year in (1970, 1972, 2000, 2001, 2024, 2100, 2400, 9999)
    for month in (1, 3)
    for before in (0, 1, _SECONDS_PER_DAY, _SECONDS_PER_DAY + 1)
]


def integers(seeds: Seeds) -> Iterator[list[Step]]:
    """Code that works on groups of bits or digits may be wrong at one power of two or ten, or at one size."""
    rng = seeds.rng
    by_place: dict[object, list[Slot]] = {}
    for slot in filter(_is_lone_integer, seeds.slots):
        by_place.setdefault((slot.steps[slot.step]["name"], slot.path, *slot.type), []).append(slot)
    for is_first_round in (True, False):
        choices = []
        for slots in list(by_place.values())[:_MOST_SLOTS]:
            _int, lowest, highest = slots[0].type
            values = _round_numbers(highest) if is_first_round else _other_numbers(highest, seeds)
            choices += [(rng.choice(slots), value) for value in values if lowest <= value <= highest]
        for slot, value in rng.sample(choices, len(choices)):
            yield slot.holding(value)


def _is_lone_integer(slot: Slot) -> bool:
    """Whether it is a whole argument, or part of a time. A vast number among others only shows how a sum overflows."""
    declared = slot.steps[slot.step]["types"][slot.path[0]]
    return slot.type[0] == "int" and (len(slot.path) == 1 or declared[-1] == "time")


def _round_numbers(highest: int) -> list[int]:
    bits = range(highest.bit_length() + 1)
    powers = [*(2**exponent for exponent in bits), *(10**exponent for exponent in bits if 10**exponent <= highest)]
    return sorted({sign * (power + offset) for power in powers for offset in (-1, 0, 1) for sign in (1, -1)})


def _other_numbers(highest: int, seeds: Seeds) -> list[int]:
    sizes = [*range(1, highest.bit_length() + 1)] * _DRAWN_PER_SIZE
    drawn = [seeds.rng.getrandbits(bits) * seeds.rng.choice((1, 1, -1)) for bits in sizes]
    return [*_SMALL_NUMBERS, *drawn, *_MOMENTS]


def characters(seeds: Seeds) -> Iterator[list[Step]]:
    """A character gets those that the diff names, all of Latin-1, and one of each class and each run of Unicode."""
    rng = seeds.rng
    slots = [slot for slot in seeds.slots if slot.is_character]
    if not slots:
        return
    of_runs = unicode_samples.of_each_run(rng)
    rng.shuffle(of_runs)
    latin_1 = map(chr, range(_LATIN_1_SIZE))
    for character in (*seeds.changed_characters, *unicode_samples.of_each_class(rng), *latin_1, *of_runs):
        slot = rng.choice(slots)
        yield slot.holding(character if slot.is_text else ord(character))


WAYS = (integers, characters)
