"""Derives test inputs from recorded calls, by one small change deep inside an argument.

`edges` replaces whole arguments, and random changes seldom hit one place of many. But a parser goes wrong next to one
of its marks, and code for tables goes wrong on one cell. A *case* is a list of steps, and a step is one call. A *spec*
is JSON that describes one argument.
"""

import random
import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from upnotch.oracle.diff_constants import DiffConstants
from upnotch.oracle.editing import with_part
from upnotch.oracle.mutation import EDGE_CHARACTERS
from upnotch.oracle.portable import schema
from upnotch.oracle.portable.schema import Spec, Step

# A mark is a character of punctuation, or a run of the same one, such as "[[".
_MARK = re.compile(r"([^\w\s])\1*")
_BLANKS = " \t"
# This stands between the items of a list in a text, with the blanks around it.
_SEPARATOR = re.compile(r"([ \t]*[,;&|][ \t]*)")
_REVERSALS_PER_SEPARATOR = 3
# Texts are looked for inside these. The data libraries' values have rules of their own.
_CONTAINERS = (*schema.SEQUENCES, *schema.MAPPINGS, "pair")


class _Text(NamedTuple):
    """A text in the arguments of a case, and where it is."""

    steps: list[Step]
    step_index: int
    # This is the argument's position, and then the place of a child at each level below it.
    path: tuple[int, ...]
    text: str

    def replaced_by(self, text: str) -> list[Step]:
        return with_part(self.steps, self.step_index, self.path, text)


def respaced(originals: list[list[Step]]) -> Iterator[list[Step]]:
    """Yield cases with a blank put in or taken out beside a mark, once for each sort of place in all the originals.

    So "[[a]]" gives "[[ a]]" and "[[a ]]", and a later "[[b]]" gives nothing. Short cases go first, as the cheapest.
    """
    seen = set()
    for found in _texts(sorted(originals, key=schema.size)):
        text = found.text
        for mark in _MARK.finditer(text):
            start, end = mark.span()
            before, after = text[:start], text[end:]
            starts_line = before.rstrip(_BLANKS)[-1:] in ("", "\n")
            ways = {
                ("before", _sort_of(before[-1:])): _toggled(before[::-1])[::-1] + mark[0] + after,
                ("after", _sort_of(after[:1])): before + mark[0] + _toggled(after),
            }
            for side, changed in ways.items():
                if (place := (mark[0], starts_line, side)) not in seen:
                    seen.add(place)
                    yield found.replaced_by(changed)


def with_items_reversed(originals: list[list[Step]]) -> Iterator[list[Step]]:
    """Yield cases in which a text such as "a , b" has become "b , a", a few times for each spelling of a separator.

    Tests tend to put the item that decides the answer in the same place, so the code for the other places goes unseen.
    """
    uses: Counter[str] = Counter()
    for found in _texts(sorted(originals, key=schema.size)):
        parts = _SEPARATOR.split(found.text)
        separators = set(parts[1::2])
        if parts != parts[::-1] and any(uses[each] < _REVERSALS_PER_SEPARATOR for each in separators):
            uses.update(separators)
            yield found.replaced_by("".join(reversed(parts)))


def with_odd_cells(originals: list[list[Step]], constants: DiffConstants, rng: random.Random) -> Iterator[list[Step]]:
    """Yield cases in which one text inside a collection has an unusual character, or a string of the diff's, amid it.

    Each is put into two texts, since a text that is drawn may well be an option and not data.
    """
    cells = [found for found in _texts(originals) if len(found.path) > 1 and len(found.text) > 1]
    extras = [*EDGE_CHARACTERS, *constants.texts] if cells else []
    for extra in [*rng.sample(extras, len(extras)), *extras]:
        cell = rng.choice(cells)
        middle = len(cell.text) // 2
        yield cell.replaced_by(cell.text[:middle] + extra + cell.text[middle:])


def _texts(originals: list[list[Step]]) -> Iterator[_Text]:
    """Yield the texts of the cases that have not raised. A change to any other would mostly raise the same."""
    for steps in originals:
        if any("raised" in step for step in steps):
            continue
        for step_index, step in enumerate(steps):
            for position, spec in enumerate(schema.arguments(step)):
                for path, text in _texts_in(spec, (position,)):
                    yield _Text(steps, step_index, path, text)


def _texts_in(spec: Spec, path: tuple[int, ...]) -> Iterator[tuple[tuple[int, ...], str]]:
    if type(spec) is str:
        yield path, spec
    elif schema.tag(spec) in _CONTAINERS:
        for place, child in enumerate(schema.children(spec)):
            is_key = schema.tag(spec) == "pair" and place == 0
            if not is_key:
                yield from _texts_in(child, (*path, place))


def _sort_of(neighbour: str) -> str:
    if neighbour in ("", "\n", "\r"):
        return "end"
    if neighbour in _BLANKS:
        return "blank"
    return "word" if neighbour.isalnum() else "mark"


def _toggled(text: str) -> str:
    """Take the blanks off the start of a text, or put one there if it has none."""
    stripped = text.lstrip(_BLANKS)
    return stripped if stripped != text else f" {text}"
