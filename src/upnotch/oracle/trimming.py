"""Cuts a recorded case down to a small one, so that many inputs derived from it can be tried.

A *case* is a list of steps, and a step is one call into the project. A *spec* is JSON that describes one argument: a
plain value, or a list if the value has parts. `SMALL` is the most items that a small collection has.
"""

import random
from typing import Any

from msgspec import Struct

from upnotch.oracle.editing import SMALL, is_free, is_resizable, only_steps
from upnotch.oracle.portable import schema
from upnotch.oracle.portable.schema import Spec, Step

_FEWEST_ITEMS = 2
_LONGEST_WHOLE_TEXT = 200
# A text with no lines or words to cut by keeps this many characters for each item that a collection keeps.
_CHARACTERS_PER_ITEM = 3
# A case with more steps keeps its first ones, its last, and a few drawn at random.
_MOST_WHOLE_STEPS = 2 * SMALL
_DRAWN_STEPS = 3


def trimmed(steps: list[Step], rng: random.Random) -> list[Step]:
    """Return a copy of a case with few steps, and with a short stretch of each long text and collection."""
    window = _Window(length=rng.randint(_FEWEST_ITEMS, SMALL), start=rng.choice((0, rng.random())))
    if len(steps) > _MOST_WHOLE_STEPS:
        drawn = rng.sample(range(len(steps)), _DRAWN_STEPS)
        # `only_steps` also keeps the steps whose results these need.
        steps = only_steps(steps, {*range(2 * window.length), *drawn, len(steps) - 1})
    return [schema.with_arguments(step, [window.trim(spec) for spec in schema.arguments(step)]) for step in steps]


class _Window(Struct, frozen=True):
    """The stretch that is kept. One window serves the whole case, so collections of one length are cut alike."""

    length: int
    # This runs from 0 for a stretch at the beginning to 1 for one at the end.
    start: float

    def trim(self, spec: Spec) -> Spec:
        """Return `spec` with each long text and collection in it cut. A record keeps its fixed shape."""
        if type(spec) is str and len(spec) > _LONGEST_WHOLE_TEXT:
            return self._trim_text(spec)
        # A spec is not free if it names code, an earlier step's result or an opaque value. That has to stay whole.
        if type(spec) is not list or not is_free(spec):
            return spec
        # A stretch of a program's lines is seldom a program.
        if schema.tag(spec) == "syntax":
            return spec
        children = schema.children(spec)
        if is_resizable(spec):
            children = self._stretch(children, self.length)
        return schema.with_children(spec, [self.trim(child) for child in children])

    def _trim_text(self, text: str) -> Any:
        """Keep some lines of a text, or else some words, or else some characters."""
        if "\n" in text.strip():
            return "\n".join(self._stretch(text.split("\n"), self.length))
        if " " in text:
            return " ".join(self._stretch(text.split(" "), self.length))
        return self._stretch(text, _CHARACTERS_PER_ITEM * self.length)

    def _stretch(self, items: Any, length: int) -> Any:
        """Return `length` items in a row from a list or a text, or all of them if there are few."""
        if len(items) <= max(length, SMALL):
            return items
        first = int(self.start * (len(items) - length))
        return items[first : first + length]
