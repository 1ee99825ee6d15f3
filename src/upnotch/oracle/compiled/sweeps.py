"""Derives texts that no small change to a recorded one is likely to give.

Compiled code is often made faster with a lookup table or a trick on bits, which may be wrong for one character alone.
So a *sweep* puts every character in turn into a text. Another algorithm may be wrong only where letters repeat or
overlap in some way. So a *scramble* draws all of a call's texts anew from a few of their own letters. A parser may
lose its check for overflow, so the numbers in a text are replaced by *numerals* at the ends of the machine's types.
Unicode is too large to sweep, so a text gets one character of each *class*, which is a general category in one plane.
"""

import functools
import itertools
import random
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterator

from upnotch.oracle import derivation, shares, typed
from upnotch.oracle.cases import Case
from upnotch.oracle.editing import with_argument
from upnotch.oracle.portable import schema
from upnotch.oracle.portable.domain import Domain
from upnotch.oracle.portable.schema import Step
from upnotch.oracle.recording import Recording
from upnotch.oracle.trimming import trimmed

_Derive = Callable[[list[list[Step]], random.Random], Iterator[list[Step]]]

_MOST_CASES = 3000
_MOST_NODES = 100
_ASCII = [chr(code) for code in range(128)]
_STRAY_BYTES = [chr(code) for code in range(0xDC80, 0xDD00)]
# Some characters are drawn from each of these ranges: Latin-1, combining marks, alphabets, spaces and symbols, East
# Asian scripts, their compatibility forms, and emoji.
_RANGES = (
    *((0x80, 0x100), (0x300, 0x370), (0x100, 0x2000), (0x2000, 0x2070)),
    *((0x3000, 0xD800), (0xFE00, 0x10000), (0x1F300, 0x1FA00)),
)
_DRAWN_PER_RANGE = 10
# These are the basic plane, and those of emoji, rare ideographs, tags and variation selectors, and private use.
_PLANES = (0, 1, 2, 14, 16)
_PLANE_SIZE = 0x10000
_MOST_CLASS_CASES = 1500
_SCRAMBLES_PER_FUNCTION = 150
_MOST_RESIZED_TEXTS = 2
_LONGEST_RESIZED_TEXT = 270
_CODES_PER_PAGE = 256
_MOST_MARKS = 150
_DIGITS = re.compile("[0-9]+")
_NUMERALS = (
    *(str(2**bits + offset) for bits in (7, 8, 15, 16, 31, 32, 53, 63, 64, 127, 128) for offset in (-1, 0, 1)),
    # These are the largest numbers with as many digits as a type's end, and one that is beyond a float.
    *("9" * digits for digits in (3, 5, 10, 19, 20, 39, 310)),
    # Leading zeros make a small number as long as one that overflows.
    *("0", "00", "01", "1".zfill(21), "1".zfill(40)),
)


def cases(recording: Recording, diff: str, seed: int) -> list[Case]:
    """Return such cases for the functions that the benchmarks call. Those that the diff names come first."""
    rng = random.Random(seed)
    checked = (each for name, each in recording.benchmarks.items() if name not in recording.unchecked)
    names = sorted({step["name"] for benchmark in checked for step in benchmark.steps})
    names.sort(key=lambda name: (not shares.is_named_in(name, diff), rng.random()))
    ways = (_scrambles, _numerals, _marks, _sweep, _lengths)
    found = (case for derive in ways for name in names for case in _of(recording, name, derive, rng))
    # The functions take turns at the classes, since a table often serves many that the diff does not name.
    turns = itertools.zip_longest(*(_of(recording, name, _with_each_class, rng) for name in names))
    of_classes = (case for turn in turns for case in turn if case)
    return [*itertools.islice(found, _MOST_CASES), *itertools.islice(of_classes, _MOST_CLASS_CASES)]


def _of(recording: Recording, function: str, derive: _Derive, rng: random.Random) -> Iterator[Case]:
    originals = derivation.originals_of(recording, function)
    short = (trimmed(steps, rng) for steps in originals)
    if usable := [steps for steps in short if _places(steps) and schema.size(steps) <= _MOST_NODES]:
        domain = Domain(originals, set(recording.vocabulary))
        for steps in map(typed.fitted, derive(usable, rng)):
            yield Case(function, steps, is_doubtful=not domain.admits(steps))


def _scrambles(originals: list[list[Step]], rng: random.Random) -> Iterator[list[Step]]:
    """Every other one has the lengths of the first original, which is a benchmark's."""
    for number in range(_SCRAMBLES_PER_FUNCTION):
        steps = rng.choice(originals) if number % 2 else originals[0]
        texts = {place: steps[-1]["args"][place] for place in _places(steps)}
        letters = rng.choices("".join(texts.values()), k=rng.randint(2, 6))
        for place, text in texts.items():
            steps = with_argument(steps, len(steps) - 1, place, "".join(rng.choices(letters, k=len(text))))
        yield steps


def _numerals(originals: list[list[Step]], rng: random.Random) -> Iterator[list[Step]]:
    """Each numeral replaces the first number of all, and any other."""
    numbers = [
        (steps, position, found)
        for steps in originals
        for position in _places(steps)
        if steps[-1]["types"][position] != ["char"]
        for found in _DIGITS.finditer(steps[-1]["args"][position])
    ]
    for numeral in _NUMERALS if numbers else ():
        for steps, position, found in (numbers[0], rng.choice(numbers)):
            text = found.string[: found.start()] + numeral + found.string[found.end() :]
            yield with_argument(steps, len(steps) - 1, position, text)


def _marks(originals: list[list[Step]], rng: random.Random) -> Iterator[list[Step]]:
    """Put a script's marks and format characters after one of its letters. A range for the script may take them in."""
    by_page = {
        ord(character) // _CODES_PER_PAGE: (steps, position, place + 1)
        for steps in originals
        for position in _places(steps)
        if steps[-1]["types"][position][0] == "text"
        for place, character in enumerate(steps[-1]["args"][position])
        if character.isalpha()
    }
    marks = []
    for page in by_page:
        characters = map(chr, range(page * _CODES_PER_PAGE, (page + 1) * _CODES_PER_PAGE))
        runs = itertools.groupby(characters, unicodedata.category)
        marks += [rng.choice(list(run)) for category, run in runs if category.startswith(("M", "Cf"))]
    for mark in rng.sample(marks, min(len(marks), _MOST_MARKS)):
        steps, position, place = by_page[ord(mark) // _CODES_PER_PAGE]
        text = steps[-1]["args"][position]
        yield with_argument(steps, len(steps) - 1, position, text[:place] + mark + text[place:])


def _sweep(originals: list[list[Step]], rng: random.Random) -> Iterator[list[Step]]:
    """Each character goes into the first original and into any other, since one call may well pass over it."""
    takes_bytes = any(type_[0] == "bytes" for type_ in originals[0][-1]["types"])
    drawn = [chr(rng.randrange(*codes)) for codes in _RANGES for _ in range(_DRAWN_PER_RANGE)]
    for character in (*_ASCII, *(_STRAY_BYTES if takes_bytes else drawn)):
        for steps in (originals[0], rng.choice(originals)):
            position = rng.choice(_places(steps))
            text = steps[-1]["args"][position]
            place = rng.randrange(len(text))
            yield with_argument(steps, len(steps) - 1, position, text[:place] + character + text[place + 1 :])


def _with_each_class(originals: list[list[Step]], rng: random.Random) -> Iterator[list[Step]]:
    """Insert each character near a text's start, since a call may read no further, and then anywhere."""
    for is_near_start in (True, False):
        for codes in rng.sample(_classes(), len(_classes())):
            steps = originals[0] if is_near_start else rng.choice(originals)
            position = rng.choice(_places(steps))
            text = steps[-1]["args"][position]
            place = 1 if is_near_start else rng.randint(0, len(text))
            changed = text[:place] + chr(rng.choice(codes)) + text[place:]
            yield with_argument(steps, len(steps) - 1, position, changed)


@functools.cache
def _classes() -> list[list[int]]:
    """Return the code points of each class, but for ASCII and the surrogates."""
    classes = defaultdict(list)
    for plane in _PLANES:
        for code in range(max(len(_ASCII), plane * _PLANE_SIZE), (plane + 1) * _PLANE_SIZE):
            classes[plane, unicodedata.category(chr(code))].append(code)
    return [codes for (_plane, category), codes in classes.items() if category != "Cs"]


def _lengths(originals: list[list[Step]], rng: random.Random) -> Iterator[list[Step]]:
    """Give a few of a case's texts every length in turn. Code that works on blocks may be wrong just past one."""
    steps = originals[0]
    texts = [(index, place) for index in range(len(steps)) for place in _places(steps[: index + 1])]
    for index, place in rng.sample(texts, min(len(texts), _MOST_RESIZED_TEXTS)):
        text = steps[index]["args"][place]
        for length in range(_LONGEST_RESIZED_TEXT if steps[index]["types"][place] != ["char"] else 0):
            yield with_argument(steps, index, place, (text * length)[:length])


def _places(steps: list[Step]) -> list[int]:
    """Return the positions of the last call's arguments that are texts with something in them."""
    arguments = enumerate(zip(steps[-1]["args"], steps[-1].get("types", ()), strict=False))
    return [
        at for at, (spec, type_) in arguments if type_[0] in ("text", "bytes", "char") and type(spec) is str and spec
    ]
