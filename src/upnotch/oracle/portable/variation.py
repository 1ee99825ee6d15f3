"""Derives a new input of the same shape: like sizes, ranges, order and repeats, and other values.

A value that stands in several places changes alike in all, so a key is still in its table and matrices still fit.
"""

from __future__ import annotations

import math
import random
import re
import string
from collections import Counter
from collections.abc import Iterator
from typing import Any

from . import schema
from .schema import MAPPINGS, SEQUENCES, Spec, Step

# From the boldest to the most careful. Each names what may change. "shift" adds to the numbers inside texts.
WAYS = (
    ("words", "numbers", "sizes"),
    ("words", "numbers", "sizes", "shift"),
    ("words", "numbers"),
    ("words", "numbers", "shift"),
    ("numbers", "sizes"),
    ("numbers",),
    ("labels",),
    ("sizes",),
    ("every word", "numbers"),
)
TOKEN = re.compile(r"[^\W\d_]+|\d+")
_MANY = 8
_HEX, _LETTERS = ("abcdef",), ("aeiou", "bcdfghjklmnpqrstvwxyz")
FIXED = ("ref", "global", "attribute", "function", "partial", "pickle", "name", "Path")


class Shape:
    """What is worked out once for a case, however many inputs are derived from it."""

    def __init__(self, steps: list[Step], vocabulary: set[str]) -> None:
        self.steps = steps
        needed = {reference[2][0] for step in steps for reference in schema.references(step)}
        self.lone = [step["timed"] and i not in needed and not schema.references(step) for i, step in enumerate(steps)]
        self.lengths: set[int] = set()
        # The keys of records stay as they are, and so does an argument that names one.
        self.fields: set[str] = set()
        pooled: dict[type, set[Any]] = {int: set(), float: set()}
        words: Counter[str] = Counter()
        for step, lone in zip(steps, self.lone):
            for spec in schema.arguments(step):
                for node in schema.nodes(spec):
                    if type(node) is str:
                        words.update(TOKEN.findall(node))
                    elif type(node) is list and _is_record(node):
                        self.fields.update(pair[1][0] for pair in node[1])
                    elif type(node) is list and len(node[1]) >= _MANY:
                        self.lengths.add(len(node[1]))
                    elif type(node) in pooled and (node is not spec or not lone) and abs(node) < 1e300:
                        pooled[type(node)].add(node)
        self.pools = {kind: sorted(pool) for kind, pool in pooled.items() if len(pool) >= _MANY}
        self.tokens, self.words = set(words), sum(words.values())
        often = max(3, self.words // 50)
        # Keywords: words that recur, or that the project's source spells out.
        self.kept = {word for word, count in words.items() if count >= often or word.lower() in vocabulary}


class Variation:
    def __init__(self, shape: Shape, way: Any, only: int | None, seed: int) -> None:
        """With `only`, just the argument in that position varies."""
        self._shape, self._way, self._only = shape, way, only
        self._dice = random.Random(seed)
        self._shift = self._dice.randrange(10, 10_000)
        self._taken: set[str] = set()
        self._tokens: dict[str, str] = {}
        self._ciphers: dict[tuple[str, ...], dict[int, int]] = {}
        self._texts: dict[str, str] = {}
        self._places: dict[int, list[int]] = {}
        self._numbers: dict[type, dict[Any, Any]] = {int: {}, float: {}}
        for kind, pool in shape.pools.items():
            if "labels" in way:
                self._numbers[kind] = dict(zip(pool, self._dice.sample(pool, len(pool))))
            elif "numbers" in way:
                self._numbers[kind] = self._jitter(pool)

    def steps(self) -> list[Step]:
        return [
            schema.with_arguments(
                step,
                [
                    self._vary(spec, True) if self._only in (None, n) else spec
                    for n, spec in enumerate(schema.arguments(step))
                ],
            )
            for step in self._shape.steps
        ]

    def _jitter(self, pool: list[Any]) -> dict[Any, Any]:
        """Move each number part of the way to a neighbour, which keeps order, range, sign and distribution."""
        moved, chance = {}, self._dice.random
        for below, value, above in zip([pool[0], *pool], pool, [*pool[1:], pool[-1]]):
            part = chance() - 0.5
            gap = (above - value) if part > 0 else (value - below)
            new = value + (
                gap * part
                if type(value) is float
                else int(math.copysign(1, part)) * (gap * int(abs(part) * 2**30) >> 30)
            )
            moved[value] = new if new * value > 0 else value
        return moved

    def _scale(self, value: Any) -> Any:
        if type(value) is float:
            factor = self._dice.uniform(0.75, 1.25)
            return value * factor if math.isfinite(value * factor) else value
        if abs(value) < 16:  # too few near neighbours; and 0, 1 and 2 are more often options than data
            return (
                value if abs(value) < 3 else value + self._dice.randint(-abs(value) // 2 + 1, 3) * (value // abs(value))
            )
        return value + self._dice.randint(-abs(value) // 4, abs(value) // 4)

    def _number(self, value: Any, is_argument: bool) -> Any:
        if is_argument and "sizes" in self._way and value in self._shape.lengths and type(value) is int:
            return len(self._kept_places(value))
        known = self._numbers[type(value)]
        if value not in known:
            known[value] = self._scale(value) if "numbers" in self._way else value
        return known[value]

    def _kept_places(self, length: int) -> list[int]:
        if length not in self._places:
            dropped = set(self._dice.sample(range(length), self._dice.randint(length >= _MANY, max(1, length // 7))))
            self._places[length] = [place for place in range(length) if place not in dropped]
        return self._places[length]

    def _resized(self, items: Any, fewest: int = _MANY) -> Any:
        if "sizes" not in self._way or len(items) < fewest:
            return items
        return [items[place] for place in self._kept_places(len(items))]

    def _vary(self, spec: Spec, is_argument: bool = False) -> Spec:
        kind = type(spec)
        if kind is int or kind is float:
            return self._number(spec, is_argument)
        if kind is str and spec not in self._shape.fields:
            if spec not in self._texts:
                self._texts[spec] = self._text(spec)
            return self._texts[spec]
        if kind is not list or spec[0] in FIXED:
            return spec
        tag, children, detail = spec
        if tag in ("timedelta", "date", "datetime"):
            return [tag, children, self._moment(tag, detail) if "numbers" in self._way else detail]
        if _is_record(spec):
            return [tag, [["pair", [key, self._vary(value)], None] for _, (key, value), _ in children], detail]
        if tag in SEQUENCES or tag in MAPPINGS:
            children = self._resized(children, 4 if is_argument and tag == "list" else _MANY)
        varied = [self._vary(child) for child in children]
        if tag in SEQUENCES and is_sorted(children):
            varied.sort()
        return [tag, varied, detail]

    def _moment(self, tag: str, detail: int) -> int:
        if tag == "timedelta":
            unit = 1 if detail % 10**6 else 10**6
            return int(self._scale(detail // unit) * unit)
        # Backwards only, since the past and the future often take different paths.
        return max(1, detail - (self._dice.randint(1, 40) if tag == "date" else self._dice.randint(1, 3600) * 10**6))

    def _text(self, text: str) -> str:
        if text.count("\n") >= _MANY:
            first, *middle, last = text.split("\n")
            text = "\n".join([first, *self._resized(middle, 1), last])
        elif text.count(" ") >= _MANY:
            text = " ".join(self._resized(text.split(" ")))
        tokens = TOKEN.findall(text) if len(text) < 200 else []
        # A short text keeps its first word and some others: a scheme, a verb or a unit decides its class.
        free = [token for token in tokens if token not in self._shape.kept]
        if 1 < len(free) <= _MANY and "every word" not in self._way:
            changing = self._dice.choice(free[1:])
            for token in free:
                if token != changing and not token.isdigit() and (token is free[0] or self._dice.random() < 0.3):
                    self._tokens.setdefault(token, token)
        return TOKEN.sub(lambda match: self._token(match[0]), text)

    def _token(self, token: str) -> str:
        if token not in self._tokens:
            if "shift" in self._way and token.isascii() and token.isdigit() and len(token) < 10:
                self._tokens[token] = str(int(token) + self._shift) if int(token) else token
            elif token.isdigit():
                changes = (
                    "numbers" in self._way and token.isascii() and (token not in self._shape.kept or len(token) > 4)
                )
                self._tokens[token] = self._digits(token) if changes else token
            elif "every word" in self._way or (
                "words" in self._way and (token not in self._shape.kept or len(token) > 24)
            ):
                self._tokens[token] = self._letters(token)
            else:
                self._tokens[token] = token
        return self._tokens[token]

    def _digits(self, token: str) -> str:
        """No larger and of the same width, so that a month stays a month."""
        if len(token) > 18:
            return token[0] + "".join(self._dice.choices(string.digits, k=len(token) - 1))
        value = int(token)
        lowest = max(
            min(value, 1), value // 2 if len(token) > 2 else 0, 0 if token[0] == "0" else 10 ** (len(token) - 1)
        )
        new = str(self._dice.randint(min(lowest, value), value)).zfill(len(token))
        # Two ids that merged would leave fewer groups, keys or nodes, and so other work.
        if new in self._shape.tokens or new in self._taken:
            return token
        self._taken.add(new)
        return new

    def _letters(self, token: str) -> str:
        if len(token) > 24:  # not a word but a sequence, with an alphabet and runs of its own
            start = self._dice.randrange(len(token))
            letters = list(self._resized(token[start:] + token[:start]))
            for _ in range(1 + len(token) // 50):
                letters[self._dice.randrange(len(letters))] = self._dice.choice(token)
            return "".join(letters)
        if "sizes" in self._way and len(token) > 3 and self._shape.words < _MANY:
            token = self._dice.choice((token, token[:-1], token + token[-1]))
        return token.translate(self._cipher(_HEX if len(token) > 1 and not token.strip("abcdefABCDEF") else _LETTERS))

    def _cipher(self, classes: tuple[str, ...]) -> dict[int, int]:
        """One letter for another throughout, so words that were alike, or shared a prefix, still are and do."""
        if classes not in self._ciphers:
            old = "".join(classes)
            new = "".join("".join(self._dice.sample(letters, len(letters))) for letters in classes)
            self._ciphers[classes] = str.maketrans(old + old.upper(), new + new.upper())
        return self._ciphers[classes]


def _is_record(spec: Spec) -> bool:
    return spec[0] in MAPPINGS and len(spec[1]) < 2 * _MANY and all(type(pair[1][0]) is str for pair in spec[1])


def is_sorted(children: list[Spec], fewest: int = 3) -> bool:
    if len(children) < fewest or type(children[0]) not in (int, float, str):
        return False
    kind = type(children[0])
    return all(type(b) is kind and a <= b for a, b in zip(children, children[1:]))


def _key(steps: list[Step]) -> int:
    return hash(repr([(step["f"], step["args"], step["kwargs"]) for step in steps]))


def unseen(shape: Shape, way: Any, only: int | None, seed: int) -> Iterator[list[Step]]:
    """Cases in which no call is the recorded one or is made twice, until no more are found."""
    seen = {_key([step]) for step in shape.steps} | {_key([s for s, lone in zip(shape.steps, shape.lone) if not lone])}
    misses, dice = 0, random.Random(seed)
    while misses < 12:
        steps = Variation(shape, way, only, dice.getrandbits(60)).steps()
        shared = _key([step for step, lone in zip(steps, shape.lone) if not lone])
        shared_is_new = shared not in seen
        seen.add(shared)
        case = []
        for step, lone in zip(steps, shape.lone):
            is_new = (key := _key([step])) not in seen if lone else shared_is_new
            if lone:
                seen.add(key)
            # Left in its place as a call that does nothing, since other steps are referred to by position.
            case.append(step if is_new else _NOTHING)
        misses = 0 if any(step["timed"] for step in case) else misses + 1
        if not misses:
            yield case


_NOTHING: Step = {"f": ["global", [], ["builtins", "int"]], "args": [], "kwargs": {}, "timed": False, "name": ""}
