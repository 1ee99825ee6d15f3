"""Works out what the inputs that are derived from a case have to keep: its lengths, fields, ranges and keywords.

A *case* is a benchmark's recorded calls, as a list of steps, and a *spec* is JSON that describes one argument. The
oracle times a gain again on inputs derived from the case, and those have to be the same sort of work.

A spec is a plain value, or a compound `[tag, children, detail]` such as `["list", [1, 2], None]`. A *record* is a small
mapping whose keys are names. A *keyword* is a token that is frequent or that the source spells out, and as a rule it
stays.
"""

from __future__ import annotations

import random
import re
from collections import Counter
from typing import Any, Callable

from . import schema
from .domain import Domain
from .schema import MAPPINGS, Spec, Step

# A token is a run of letters or a run of digits. "utf8_id" has three: "utf", "8" and "id".
TOKEN = re.compile(r"[^\W\d_]+|\d+")
# With at least this many items, words or numbers, an input is data. With fewer, each may have a meaning of its own.
MANY = 8
# A mapping with names for keys is a record up to this length.
_LONGEST_RECORD = 2 * MANY - 1
# This keeps infinity and NaN out of the pools, with the numbers that are too large to do sums with.
_LARGEST_POOLED = 1e300
# A word is a keyword, and not data, if it comes at least this many times.
_KEYWORD_COUNT = 3
# It also has to come at least once in this many words.
_KEYWORD_ONE_IN = 50
# A library or the engine reads these words of a date, so the project's own source need not spell them out.
_DATE_WORD = re.compile(
    r"jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?|oct(ober)?|(nov|dec)(ember)?"
    r"|(mon|fri|sun)(day)?|tue(sday)?|wed(nesday)?|thu(rsday)?|sat(urday)?|gmt|utc|[ecmp][sd]t|ces?t|[ap]m|[tz]",
    re.IGNORECASE,
)
# A text is taken for a date if it has a time of day, or a year beside a day or a month.
_DATE = re.compile(r"\d:\d\d|\b[12]\d{3}\b[ ,/-]+\w|\w[ ,/-]+[12]\d{3}\b")
# A collection that is resized loses at most one item in this many.
_DROPPED_ONE_IN = 7


class CaseShape:
    """What is worked out once for a case, however many inputs are derived from it."""

    def __init__(self, steps: list[Step], vocabulary: set[str]) -> None:
        """`vocabulary` holds the words that the project's source spells out, in small letters."""
        self.steps = steps = schema.for_timing(steps)
        # This says for each step whether it is a timed call that shares no object with another step.
        self.is_lone = [step["timed"] and alone for step, alone in zip(steps, schema.standing_alone(steps))]
        # These are the lengths of the long collections. An argument that equals one is taken to be that length.
        self.lengths: set[int] = set()
        # The keys of records stay as they are, and so does an argument that names one.
        self.fields: set[str] = set()
        self._numbers: dict[type, set[Any]] = {int: set(), float: set()}
        self._token_counts: Counter[str] = Counter()
        self._date_words: set[str] = set()
        for step, is_lone in zip(steps, self.is_lone):
            for spec in schema.arguments(step):
                self._survey(spec, is_lone)
        # A pool holds the distinct numbers of one type in order, where there are many.
        self.pools = {type_: sorted(pool) for type_, pool in self._numbers.items() if len(pool) >= MANY}
        self.tokens = set(self._token_counts)
        self.token_total = sum(self._token_counts.values())
        often = max(_KEYWORD_COUNT, self.token_total // _KEYWORD_ONE_IN)
        self.keywords = self._date_words | {
            token for token, count in self._token_counts.items() if count >= often or token.lower() in vocabulary
        }
        # A part is a lone step, or all the other steps together. Those whose values depend on each other are listed
        # here by the indexes of their steps, with the domain that they have to stay in.
        self.constrained_parts = self._constrained_parts(vocabulary)

    def _constrained_parts(self, vocabulary: set[str]) -> list[tuple[list[int], Domain]]:
        parts = [[index] for index, is_lone in enumerate(self.is_lone) if is_lone]
        parts.append([index for index, is_lone in enumerate(self.is_lone) if not is_lone])
        by_function: dict[str, list[list[int]]] = {}
        for part in filter(None, parts):
            by_function.setdefault(self.steps[part[-1]]["name"], []).append(part)
        constrained = []
        for alike in by_function.values():
            domain = Domain([[self.steps[index] for index in part] for part in alike], vocabulary)
            constrained += [(part, domain) for part in alike if domain.constrains_values]
        return constrained

    def _survey(self, argument: Spec, is_of_lone_step: bool) -> None:
        """Note the tokens, fields, lengths and numbers in one argument."""
        for node in schema.nodes(argument):
            if type(node) is str:
                tokens = TOKEN.findall(node)
                self._token_counts.update(tokens)
                if _DATE.search(node):
                    self._date_words.update(filter(_DATE_WORD.fullmatch, set(tokens)))
            elif type(node) is list:
                self.fields.update(schema.column_labels(node))
                if is_record(node):
                    self.fields.update(_keys(node))
                elif len(schema.children(node)) >= MANY:
                    self.lengths.add(len(schema.children(node)))
            elif type(node) in self._numbers and abs(node) < _LARGEST_POOLED:
                # A number that is a whole argument of a lone call is unrelated to the others, and varies by itself.
                varies_alone = is_of_lone_step and node is argument
                if not varies_alone:
                    self._numbers[type(node)].add(node)


def slightly_smaller(rng: random.Random) -> Callable[[int, int], int]:
    """Return what gives each axis of a problem its new size. All lose about the same share."""
    share = rng.random() / _DROPPED_ONE_IN
    return lambda size, _larger: size - max(1, int(size * share)) if size >= MANY else size


class Resizer:
    """Drops a few items of a collection. All collections of one length lose the same places, so they still fit."""

    def __init__(self, rng: random.Random, is_enabled: bool) -> None:
        self._rng = rng
        self._is_enabled = is_enabled
        self._places_by_length: dict[int, list[int]] = {}

    def resized(self, items: Any, fewest: int = MANY) -> Any:
        """Return the items that stay. A collection with under `fewest` items stays whole."""
        if not self._is_enabled or len(items) < fewest:
            return items
        return [items[place] for place in self.kept_places(len(items))]

    def kept_places(self, length: int) -> list[int]:
        """Return the indexes that stay in a collection of this length. They are drawn once for each length."""
        if length not in self._places_by_length:
            fewest_dropped = 1 if length >= MANY else 0
            count = self._rng.randint(fewest_dropped, max(1, length // _DROPPED_ONE_IN))
            dropped = set(self._rng.sample(range(length), count))
            self._places_by_length[length] = [place for place in range(length) if place not in dropped]
        return self._places_by_length[length]


def _keys(mapping: Spec) -> list[Spec]:
    """Return the keys of a mapping. Its children are "pair" specs, whose own children are a key and a value."""
    return [key for key, _value in map(schema.children, schema.children(mapping))]


def is_record(compound: Spec) -> bool:
    """Whether this is a small mapping whose keys are all texts. Such keys are names, and not data."""
    tag, pairs, _detail = compound
    return tag in MAPPINGS and len(pairs) <= _LONGEST_RECORD and all(type(key) is str for key in _keys(compound))


def is_sorted(items: list[Spec], fewest: int = 3) -> bool:
    """Whether these are at least `fewest` numbers or texts, all of one type and in ascending order."""
    if len(items) < fewest or type(items[0]) not in (int, float, str):
        return False
    item_type = type(items[0])
    return all(type(later) is item_type and earlier <= later for earlier, later in zip(items, items[1:]))
