"""Derives test inputs from recorded calls, by changing arguments at random. Each argument keeps its type.

The oracle checks that a candidate change answers these inputs as the original code does. They are never timed. A *case*
is a list of steps, and a step is one call. A *spec* is JSON that describes one argument: a plain value, or a compound
`[tag, children, detail]`. `is_free` says whether a spec is data that may change.
"""

import random
import re

from msgspec import Struct

from upnotch.oracle.diff_constants import DiffConstants
from upnotch.oracle.editing import is_free, is_resizable, with_argument
from upnotch.oracle.portable import schema
from upnotch.oracle.portable.schema import TIMES, Spec, Step
from upnotch.oracle.portable.shape import TOKEN, is_sorted

# Programs often go wrong at these values.
EDGE_INTS = (0, 1, -1, 2, 3, 10, 11, -7, 100, 255, 256, 999, 1000, -1000, 1024)
PLAIN_FLOATS = (0.0, 1.0, -1.0, 0.5, 2.5, -2.5, 0.1, 1 / 3)
EDGE_CHARACTERS = (*" \t\n-_.,:;/'\"<&\\0aZ", "  ", "\r\n", "\r", "é", "É", "ß", "中", "😀", "\xa0")
_SECOND = 10**6
_DAY = 86_400 * _SECOND
EDGE_MICROSECONDS = (
    *(0, 1, _SECOND - 1),
    *(seconds * _SECOND for seconds in (1, 59, 60, 3599, 3600)),
    *(days * _DAY for days in (1, 30, 31, 365, 366, 730)),
)

# One of these is drawn for the number of arguments that change.
_CHANGE_COUNTS = (1, 1, 2, 3)
# A new integer may be this far under a power of ten.
_UNDER_ROUND_NUMBER = (0, 1, 5, 50)
# A new integer may also be drawn from this range.
_SMALL_INT_RANGE = (-3, 130)
# A new float may be a fraction of these two, which often makes a tie in rounding.
_TIE_NUMERATOR_RANGE = (-30, 30)
_TIE_DENOMINATORS = (1, 2, 8, 1000)
# A float may be scaled by a factor up to this.
_MOST_FLOAT_FACTOR = 2
# A float that is a whole argument may also move by this many powers of ten.
_MOST_POWERS_OF_TEN = 4
# A span of time from `EDGE_MICROSECONDS` may be scaled by a factor up to this.
_MOST_SPAN_FACTOR = 3
# Six of these choices change a collection as a whole. The others change one item.
_COLLECTION_CHOICES = 9
# A collection full of duplicates is drawn from its first few items.
_DUPLICATED_ITEMS = 3
_MOST_DUPLICATES = 8
_INSERT_CHANCE = 0.3
_WHOLE_TEXT_CHANCE = 0.1
# Only this much of a text is searched for words and numbers to insert before.
_INSERT_REACH_CHARACTERS = 500
# Only this much of a text is searched for pieces to replace.
_REPLACE_REACH_CHARACTERS = 2000
_MOST_NUMBER_DIGITS = 29
# A token is a run of letters or of digits. A piece is a token or any other one character. "a-12" has three pieces: "a",
# "-" and "12".
_PIECE = re.compile(TOKEN.pattern + "|.", re.DOTALL)


def mutated(steps: list[Step], constants: DiffConstants, rng: random.Random) -> list[Step]:
    """Return a copy of a case with one to three of its arguments changed."""
    slots = [
        (step_index, position)
        for step_index, step in enumerate(steps)
        for position, spec in enumerate(schema.arguments(step))
        if is_free(spec)
    ]
    if not slots:
        return steps
    for step_index, position in rng.choices(slots, k=rng.choice(_CHANGE_COUNTS)):
        step = steps[step_index]
        mutator = Mutator(constants, rng, keeps_order=bool(step.get("sorted")))
        changed = mutator.mutate(schema.arguments(step)[position], is_argument=True)
        steps = with_argument(steps, step_index, position, changed)
    return steps


class Mutator(Struct, frozen=True):
    """Makes random changes to the arguments of one step."""

    # The numbers and strings on the lines that the candidate changes.
    constants: DiffConstants
    rng: random.Random
    # Whether the function's name, variables or docstring speak of order, so that it may count on sorted input.
    keeps_order: bool

    def mutate(self, spec: Spec, is_argument: bool = False) -> Spec:
        """Return another spec of the same type. `is_argument` says that it is a whole argument, and not a part."""
        if type(spec) is bool:
            return not spec
        if type(spec) is int:
            return self._int(spec)
        if type(spec) is float:
            return self._float(spec, is_argument)
        if type(spec) is str:
            return self._text(spec)
        if not is_free(spec):
            return spec
        if schema.tag(spec) in TIMES:
            return self._time(spec)
        return self.with_items(spec, self._changed_items(spec)) if schema.children(spec) else spec

    def with_items(self, compound: Spec, items: list[Spec]) -> Spec:
        """Return `compound` with these items. A sorted collection stays sorted, if the function may count on that."""
        stays_sorted = self.keeps_order and is_sorted(schema.children(compound), fewest=2)
        return schema.with_children(compound, sorted(items) if stays_sorted else items)

    def inserted(self, text: str, extra: str) -> str:
        """Insert `extra` at an end of a text, before one of its tokens, or anywhere."""
        token_starts = [match.start() for match in TOKEN.finditer(text[:_INSERT_REACH_CHARACTERS])]
        place = self.rng.choice([0, len(text), *token_starts, self.rng.randint(0, len(text))])
        return text[:place] + extra + text[place:]

    def _int(self, value: int) -> int:
        rng = self.rng
        reach = abs(value) + 2
        near = value + rng.randint(-reach, reach)
        digits = len(str(abs(value)))
        nearly_round: int = 10 ** rng.randint(1, digits + 1) - rng.choice(_UNDER_ROUND_NUMBER)
        small = rng.randint(*_SMALL_INT_RANGE)
        edge = rng.choice((*EDGE_INTS, *self.constants.ints))
        # `near` is listed twice, to make it twice as likely.
        return rng.choice((near, near, -value, nearly_round, small, edge))

    def _float(self, value: float, is_argument: bool) -> float:
        """Return another float. Inside a collection it keeps its order of size, since one vast term swamps a sum."""
        rng = self.rng
        scaled = value * rng.uniform(-_MOST_FLOAT_FACTOR, _MOST_FLOAT_FACTOR)
        power = rng.randint(-_MOST_POWERS_OF_TEN, _MOST_POWERS_OF_TEN)
        edges = list(PLAIN_FLOATS)
        if is_argument:
            scaled *= 10**power
            edges += self.constants.floats
        tie = rng.randint(*_TIE_NUMERATOR_RANGE) / rng.choice(_TIE_DENOMINATORS)
        return rng.choice((scaled, scaled, -value, tie, rng.choice(edges)))

    def _time(self, spec: Spec) -> Spec:
        """Replace a span with one near an edge, or move a date or a moment by such a span."""
        rng = self.rng
        # The amount of a "date" counts days. That of a "timedelta" or a "datetime" counts microseconds.
        tag, children, amount = spec
        edge = rng.choice(EDGE_MICROSECONDS)
        span = int(edge * rng.choice((1, -1, rng.uniform(-_MOST_SPAN_FACTOR, _MOST_SPAN_FACTOR))))
        if tag == "timedelta":
            return [tag, children, span]
        return [tag, children, amount + (span // _DAY if tag == "date" else span)]

    def _changed_items(self, compound: Spec) -> list[Spec]:
        """Return the parts of `compound` after one change. A record has a fixed shape, so just one part changes."""
        rng = self.rng
        items: list[Spec] = list(schema.children(compound))
        place = rng.randrange(len(items))
        match rng.randrange(_COLLECTION_CHOICES) if is_resizable(compound) else None:
            case 0:
                del items[place]
            case 1:
                items.insert(rng.randrange(len(items) + 1), items[place])
            case 2:
                rng.shuffle(items)
            case 3:
                items = rng.choices(items[:_DUPLICATED_ITEMS], k=rng.randint(0, _MOST_DUPLICATES))
            case 4:
                items = [self.mutate(item) for item in items]
            case 5:
                items.append(self.mutate(items[place]))
            case _:
                items[place] = self.mutate(items[place])
        return items

    def _text(self, text: str) -> str:
        """Insert something into a text, change it as a whole, or replace one piece of it."""
        rng = self.rng
        pieces = list(_PIECE.finditer(text[:_REPLACE_REACH_CHARACTERS]))
        if not pieces or rng.random() < _INSERT_CHANCE:
            return self.inserted(text, rng.choice((*EDGE_CHARACTERS, *self.constants.texts)))
        if rng.random() < _WHOLE_TEXT_CHANCE:
            return rng.choice(("", text.upper(), text.swapcase(), text[::-1], text[: rng.randrange(len(text))]))
        # A word or a number is three times as likely to be chosen as a mark.
        tokens = [piece for piece in pieces if piece.group().isalnum()]
        chosen = rng.choice([*tokens, *tokens, *pieces])
        options = [*self._variants(chosen.group()), "", rng.choice(pieces).group()]
        options += rng.choices(self.constants.texts or [chosen.group()])
        return text[: chosen.start()] + rng.choice(options) + text[chosen.end() :]

    def _variants(self, piece: str) -> list[str]:
        """Return some near misses of one piece of a text."""
        if piece.isascii() and piece.isdigit() and len(piece) <= _MOST_NUMBER_DIGITS:
            other = self._int(int(piece))
            padded = str(self.rng.randint(0, int(piece) + 1)).zfill(len(piece))
            return [str(other), padded, "0", f"0{piece}"]
        return [piece.upper(), piece.title(), piece.lower(), piece * 2, piece[:-1], piece[:1] + "é" + piece[1:]]
