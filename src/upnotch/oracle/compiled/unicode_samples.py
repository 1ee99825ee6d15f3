"""Stands in for all of Unicode, which is too large to try, with a few thousand characters.

A *run* is a stretch of code points that agree in their general category, width and combining class. Code that takes a
range for uniform is wrong for a whole run, as a rule. A *class* is a general category in one plane.
"""

import functools
import itertools
import random
import unicodedata
from collections import defaultdict

# These are the basic plane, and those of emoji, rare ideographs, tags and variation selectors, and private use.
_PLANES = (0, 1, 2, 14, 16)
_PLANE_SIZE = 0x10000
_ASCII_SIZE = 128
_CODES_PER_PAGE = 256


@functools.cache
def _runs() -> list[range]:
    """Return the runs, but for ASCII and the surrogates."""
    runs = []
    for plane in _PLANES:
        codes = range(max(_ASCII_SIZE, plane * _PLANE_SIZE), (plane + 1) * _PLANE_SIZE)
        for (category, *_), members in itertools.groupby(codes, _properties):
            run = list(members)
            if category != "Cs":
                runs.append(range(run[0], run[-1] + 1))
    return runs


def _properties(code: int) -> tuple[str, str, int]:
    character = chr(code)
    return unicodedata.category(character), unicodedata.east_asian_width(character), unicodedata.combining(character)


def of_each_run(rng: random.Random) -> list[str]:
    """Return a character of each run, in their order. It is one of the run's ends, or any."""
    return [chr(rng.choice((run[0], run[-1], rng.choice(run)))) for run in _runs()]


@functools.cache
def _classes() -> list[list[range]]:
    runs_by_class = defaultdict(list)
    for run in _runs():
        runs_by_class[run[0] // _PLANE_SIZE, unicodedata.category(chr(run[0]))].append(run)
    return list(runs_by_class.values())


def of_each_class(rng: random.Random) -> list[str]:
    """Return a character of each class, in a random order."""
    return [chr(rng.choice(rng.choice(runs))) for runs in rng.sample(_classes(), len(_classes()))]


def page_of(character: str) -> int:
    """Return the number of a character's block of 256, which mostly holds one script."""
    return ord(character) // _CODES_PER_PAGE


def marks_of(pages: set[int], rng: random.Random) -> list[str]:
    """Return a character of each run of combining marks and format characters in these pages."""
    firsts = ((run, chr(run[0])) for run in _runs() if run[0] // _CODES_PER_PAGE in pages)
    runs = [run for run, first in firsts if unicodedata.category(first).startswith(("M", "Cf"))]
    return [chr(rng.choice(run)) for run in rng.sample(runs, len(runs))]
