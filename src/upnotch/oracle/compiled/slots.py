"""Finds the texts and the integers in a typed case, at any depth and in any of its calls, and puts others there.

A *slot* is the place of one such value. `oracle/typed.py` describes the types. A case's *setting* is what is left
without its data: the functions that it calls, its constants, and its flags and choices.
"""

import random
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from upnotch.oracle import typed
from upnotch.oracle.editing import with_part
from upnotch.oracle.portable import schema
from upnotch.oracle.portable.schema import Spec, Step

_TEXT_TYPES = ("text", "bytes", "char")
_HIGHEST_RUNE = 2**31 - 1
# A setting borrows the texts of at most this many other cases.
_MOST_LENDERS = 40
# This share of the draws gives each setting the same chance, however few cases have it.
_BY_SETTING_SHARE = 0.5


class Slot(NamedTuple):
    steps: list[Step]
    step: int
    # This is the argument's position, and then the place of each child on the way down.
    path: tuple[int, ...]
    value: Spec
    type: typed.Type

    @property
    def is_text(self) -> bool:
        return self.type[0] in _TEXT_TYPES

    @property
    def is_character(self) -> bool:
        """Whether it holds one character, which in Go is a number."""
        is_rune = self.steps[self.step].get("takes_runes") and self.type[2:] == [_HIGHEST_RUNE]
        return self.type == ["char"] or bool(is_rune)

    def holding(self, value: Spec) -> list[Step]:
        """Return the case with this value in the slot."""
        return with_part(self.steps, self.step, self.path, value)


def of_case(steps: list[Step]) -> list[Slot]:
    """Return a case's slots, those of its last call first. An empty text has none, as it is mostly a buffer."""
    return [
        Slot(steps, index, path, value, type_)
        for index, step in reversed(list(enumerate(steps)))
        for position, (spec, declared) in enumerate(zip(step["args"], step.get("types", ()), strict=False))
        for path, value, type_ in _leaves((position,), spec, declared)
        # A function that may count on sorted input keeps the items of its lists.
        if not (step.get("sorted") and schema.tag(spec) == "list")
    ]


def _leaves(path: tuple[int, ...], spec: Spec, type_: typed.Type) -> Iterator[tuple[tuple[int, ...], Spec, typed.Type]]:
    child_types: list[typed.Type] = []
    match type_, spec:
        case ["optional", inner], _:
            yield from _leaves(path, spec, inner)
        case ["text" | "bytes" | "char", *_], str() if spec:
            yield path, spec, type_
        case ["int", *_], int():
            yield path, spec, type_
        case ["list", item, *_], ["list", items, _]:
            child_types = [item] * len(items)
        case ["dict", key, value], ["dict", pairs, _]:
            child_types = [["record", [key, value], None]] * len(pairs)
        case ["record", fields, _], ["record" | "pair", _, _]:
            child_types = fields
        case _, ["stream", _, _]:
            child_types = [["bytes"]]
    children = schema.children(spec) if child_types else ()
    for place, (child, child_type) in enumerate(zip(children, child_types, strict=False)):
        yield from _leaves((*path, place), child, child_type)


class Seeds:
    """The slots of one function's recorded cases, and what may go into them."""

    def __init__(self, cases: list[list[Step]], words: Sequence[str], characters: Sequence[str], rng: random.Random):
        self.rng = rng
        # These are the words that the source spells out, and the characters that the diff does.
        self.words = words
        self.changed_characters = characters
        by_case = [of_case(steps) for steps in cases]
        self.slots = [slot for slots in by_case for slot in slots]
        self._texts_by_case = [texts for slots in by_case if (texts := _telling_texts(slots))]
        # The first of these is a benchmark's, if one calls the function.
        self.texts = [slot for texts in self._texts_by_case for slot in texts]
        by_setting: dict[str, list[list[Slot]]] = {}
        for texts in self._texts_by_case:
            by_setting.setdefault(setting_of(texts[0].steps), []).append(texts)
        # Each of these holds a text that was recorded in the same place with another setting.
        self.borrowed: list[Slot] = []
        self._settings = list(by_setting.values())
        for setting, cases_texts in by_setting.items():
            others = [texts for other, each in by_setting.items() if other != setting for texts in each]
            lenders = rng.sample(others, min(len(others), _MOST_LENDERS))
            borrowed = list(_borrowed(cases_texts[0], lenders))
            self.borrowed += borrowed
            cases_texts += ([slot] for slot in borrowed)

    def any_text(self) -> Slot:
        """Draw a case, and then one of its texts. Those of its last call are the likeliest."""
        is_by_setting = len(self._settings) > 1 and self.rng.random() < _BY_SETTING_SHARE
        texts = self.rng.choice(self.rng.choice(self._settings) if is_by_setting else self._texts_by_case)
        return self.rng.choice(texts[: self.rng.choice((2, len(texts)))])

    def first_and_any(self) -> tuple[Slot, Slot]:
        """Return a text of the first case and one of any, since one call may well pass over a change."""
        return self.rng.choice(self._texts_by_case[0]), self.any_text()


def setting_of(steps: list[Step]) -> str:
    calls = {step["name"] for step in steps}
    options = [
        spec
        for step in steps
        for spec, declared in zip(step["args"], step.get("types", ()), strict=False)
        if declared[0] in ("bool", "choice")
    ]
    return repr((sorted(calls), options))


def _borrowed(own: list[Slot], lenders: list[list[Slot]]) -> Iterator[Slot]:
    """Yield, for each lender, the slot of `own` that is in the same place as one of its texts, holding that text."""
    by_place = {_place_of(slot): slot for slot in own}
    for texts in lenders:
        for lent in texts:
            if slot := by_place.get(_place_of(lent)):
                yield slot._replace(steps=slot.holding(lent.value), value=lent.value)
                break


def _place_of(slot: Slot) -> str:
    return repr((slot.steps[slot.step]["name"], slot.path, slot.type))


def _telling_texts(slots: list[Slot]) -> list[Slot]:
    """Return the texts among the slots. One that is all zeros is a buffer to write to, unless there is no other."""
    texts = [slot for slot in slots if slot.is_text and not slot.is_character]
    return [slot for slot in texts if slot.value.strip("\0")] or texts
