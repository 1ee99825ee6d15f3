"""Derives inputs that probe the edges, keeping each argument's type. They are for answers, never for timing."""

import contextlib
import math
import random
import re
from collections.abc import Iterator
from typing import Any

from upnotch.oracle.editing import SMALL, is_free, only_steps, replace, resizes, with_child
from upnotch.oracle.portable import schema
from upnotch.oracle.portable.schema import Spec, Step
from upnotch.oracle.portable.variation import TOKEN, is_sorted

_INTS = (0, 1, -1, 2, 3, 10, 11, -7, 100, 255, 256, 999, 1000, -1000, 1024)
_HUGE = (999_999, 10**6, 10**9 - 1, 2**31, 2**53 + 1, 10**18 + 7, -(2**63) - 5, 10**24)
_FLOATS = (0.0, 1.0, -1.0, 0.5, 2.5, -2.5, 0.1, 1 / 3, 0.999999, 999.9999, 1e-7, 123456.789012)
_EXTREME = (math.nan, math.inf, -math.inf, 1e15 + 0.5, 1e-30, 1e30)
_INSERTS = (*" \t\n-_.,:;/'\"<&\\0aZ", "  ", "\r\n", "é", "É", "ß", "中", "😀", "\xa0")
_DAY = 86_400 * 10**6
_SPANS = (0, 1, 999_999, *(n * 10**6 for n in (1, 59, 60, 3599, 3600)), *(n * _DAY for n in (1, 30, 31, 365, 366, 730)))


class Constants:
    """The numbers and strings on the lines that a diff touches: where a change has its thresholds and special cases."""

    def __init__(self, diff: str) -> None:
        changed = "\n".join(
            line[1:] for line in diff.splitlines() if line[:1] in "+-" and line[:3] not in ("+++", "---")
        )
        strings = re.findall(r"""(["'])([^"'\n]{1,30})\1""", changed)
        self.texts = list(dict.fromkeys(text.replace("\\n", "\n").replace("\\t", "\t") for _, text in strings))[:30]
        numbers: dict[Any, None] = {}
        for base, operator, power in re.findall(r"\b(\d{1,2}) *(\*\*|<<) *(\d{1,2})\b", changed):
            numbers[int(base) ** int(power) if operator == "**" else int(base) << int(power)] = None
        for text in re.findall(r"(?<![\w.])(?:0x[\da-fA-F_]{1,20}|\d[\d_]{0,30}(?:\.\d+)?(?:e-?\d{1,2})?)", changed):
            with contextlib.suppress(ValueError):
                numbers[float(text) if "x" not in text and set(text) & set(".e") else int(text, 0)] = None
        found = list(numbers)[:30]
        self.ints = [int(number) + step for number in found for step in (0, 1, -1)]
        self.floats = [float(number) * factor for number in found for factor in (1, 1.000001, 0.999999, -1)]
        self.lengths = [number for number in self.ints if SMALL < number <= 20_000]


class Edges:
    def __init__(self, constants: Constants, dice: random.Random) -> None:
        self._constants, self._dice = constants, dice
        self._keeps_order = False

    def systematic(self, steps: list[Step]) -> Iterator[list[Step]]:
        """Each argument of the last call and of the first, at each of its edges in turn."""
        for index in dict.fromkeys((len(steps) - 1, 0)):
            self._keeps_order = bool(steps[index].get("sorted"))
            for position, spec in enumerate(schema.arguments(steps[index])):
                for edge in self._edges(spec):
                    yield replace(steps, index, position, edge)

    def at_random(self, steps: list[Step]) -> list[Step]:
        slots = [
            (i, n) for i, step in enumerate(steps) for n, spec in enumerate(schema.arguments(step)) if is_free(spec)
        ]
        for index, position in self._dice.choices(slots, k=self._dice.choice((1, 1, 2, 3))) if slots else ():
            self._keeps_order = bool(steps[index].get("sorted"))
            steps = replace(steps, index, position, self._mutate(schema.arguments(steps[index])[position], True))
        return steps

    def cut(self, steps: list[Step]) -> list[Step]:
        """A small case, so that many can be tried. Collections of one length are cut alike."""
        length, start = self._dice.randint(2, SMALL), self._dice.choice((0, self._dice.random()))

        def window(items: Any, size: int) -> Any:
            first = int(start * (len(items) - size))
            return items[first : first + size] if len(items) > max(size, SMALL) else items

        def small(spec: Spec) -> Spec:
            if type(spec) is str and len(spec) > 200:
                separator = "\n" if "\n" in spec.strip() else " " if " " in spec else ""
                return separator.join(window(spec.split(separator), length)) if separator else window(spec, 3 * length)
            if not is_free(spec) or type(spec) is not list:
                return spec
            return [spec[0], [small(c) for c in (window(spec[1], length) if resizes(spec) else spec[1])], spec[2]]

        if len(steps) > 2 * SMALL:
            steps = only_steps(steps, {*range(length * 2), *self._dice.sample(range(len(steps)), 3), len(steps) - 1})
        return [schema.with_arguments(step, [small(spec) for spec in schema.arguments(step)]) for step in steps]

    def _edges(self, spec: Spec) -> list[Spec]:
        kind, constants = type(spec), self._constants
        if kind is bool:
            return [not spec]
        if kind is int:
            return [*_INTS, -spec, spec + 1, spec - 1, *constants.ints, *_HUGE]
        if kind is float:
            return [*_FLOATS, -spec, *constants.floats, *_EXTREME]
        if kind is str:
            whole = ["", " ", spec[:1], spec.upper(), spec.lower(), spec.swapcase(), f" {spec} ", spec + "\n", spec * 2]
            long = [(spec * (n // len(spec) + 1))[:n] for n in constants.lengths[:9] if spec]
            return [
                *whole,
                *constants.texts,
                *long,
                *(self._insert(spec, text) for text in (*_INSERTS, *constants.texts)),
            ]
        if not is_free(spec) or spec is None:
            return []
        tag, children, detail = spec
        if tag == "timedelta":
            return [[tag, [], span * sign] for span in _SPANS for sign in (1, -1)]
        if not resizes(spec):
            inner = enumerate(children)
            return [
                with_child(spec, n, edge) for n, child in inner for edge in self._edges(child)[:24] if _is_tame(edge)
            ]
        shapes: list[list[Spec]] = [
            [],
            children[:1],
            children[:2],
            children[:1] * 2,
            children[:1] * 5,
            children * 2,
            children[::-1],
        ]
        shapes += [[self._mutate(child) for child in children], [_negated(child) for child in children]]
        shapes += [(children * n)[:n] for n in constants.lengths[:9]]
        lists = [self._ordered(spec, shape) for shape in shapes]
        for edge in self._edges(children[0])[:40] if children else ():
            if _is_tame(edge):
                lists.append(self._ordered(spec, with_child(spec, self._dice.randrange(len(children)), edge)[1]))
        return [[tag, items, detail] for items in lists]

    def _ordered(self, spec: Spec, items: list[Spec]) -> list[Spec]:
        """Sorted input stays sorted for a function that speaks of order, and so may count on it."""
        return sorted(items) if self._keeps_order and is_sorted(spec[1], fewest=2) else items

    def _mutate(self, spec: Spec, is_argument: bool = False) -> Spec:
        dice, kind = self._dice, type(spec)
        if kind is bool:
            return not spec
        if kind is int:
            near = spec + dice.randint(-abs(spec) - 2, abs(spec) + 2)
            rounded = 10 ** dice.randint(1, len(str(abs(spec))) + 1) - dice.choice((0, 1, 5, 50))
            return dice.choice(
                (near, near, -spec, rounded, dice.randint(-3, 130), dice.choice((*_INTS, *self._constants.ints)))
            )
        if kind is float:
            scaled = spec * dice.uniform(-2, 2) * 10 ** (dice.randint(-4, 4) * is_argument)
            tied = dice.randint(-30, 30) / dice.choice((1, 2, 8, 1000))
            return dice.choice(
                (scaled, scaled, -spec, tied, dice.choice((*_FLOATS[:8], *self._constants.floats * is_argument)))
            )
        if kind is str:
            return self._text(spec)
        if not is_free(spec) or spec is None:
            return spec
        tag, children, detail = spec
        if tag in ("timedelta", "datetime", "date"):
            shift = int(dice.choice(_SPANS) * dice.choice((1, -1, dice.uniform(-3, 3))))
            return [
                tag,
                children,
                shift if tag == "timedelta" else detail + (shift // _DAY if tag == "date" else shift),
            ]
        if not children:
            return spec
        place, items = dice.randrange(len(children)), list(children)
        match dice.randrange(9) if resizes(spec) else None:
            case 0:
                del items[place]
            case 1:
                items.insert(dice.randrange(len(items) + 1), items[place])
            case 2:
                dice.shuffle(items)
            case 3:
                items = dice.choices(items[:3], k=dice.randint(0, 8))
            case 4:
                items = [self._mutate(item) for item in items]
            case 5:
                items.append(self._mutate(items[place]))
            case _:
                items[place] = self._mutate(items[place])
        return [tag, self._ordered(spec, items), detail]

    def _insert(self, text: str, extra: str) -> str:
        borders = [
            0,
            len(text),
            *(match.start() for match in TOKEN.finditer(text[:500])),
            self._dice.randint(0, len(text)),
        ]
        place = self._dice.choice(borders)
        return text[:place] + extra + text[place:]

    def _text(self, text: str) -> str:
        dice = self._dice
        tokens = list(re.finditer(r"[^\W\d_]+|\d+|.", text[:2000], re.DOTALL))
        if not tokens or dice.random() < 0.3:
            return self._insert(text, dice.choice((*_INSERTS, *self._constants.texts)))
        if dice.random() < 0.1:
            return dice.choice(("", text.upper(), text.swapcase(), text[::-1], text[: dice.randrange(len(text))]))
        match = dice.choice([token for token in tokens if token[0].isalnum()] * 2 + tokens)
        old = match[0]
        if old.isascii() and old.isdigit() and len(old) < 30:
            options = [str(self._mutate(int(old))), str(dice.randint(0, int(old) + 1)).zfill(len(old)), "0", f"0{old}"]
        else:
            options = [old.upper(), old.title(), old.lower(), old * 2, old[:-1], old[:1] + "é" + old[1:]]
        new = dice.choice([*options, "", dice.choice(tokens)[0], *dice.choices(self._constants.texts or [old])])
        return text[: match.start()] + new + text[match.end() :]


def is_risky(steps: list[Step]) -> bool:
    every = (spec for step in steps for spec in schema.arguments(step))
    return any(type(spec) in (int, float) and not abs(spec) < 10**5 for spec in every)


def _is_tame(spec: Spec) -> bool:
    """NaN has no order, and one vast term swamps a sum, so inside a collection any two correct programs may differ."""
    return type(spec) is not float or abs(spec) < 1e6


def _negated(spec: Spec) -> Spec:
    return -spec if type(spec) in (int, float) else spec
