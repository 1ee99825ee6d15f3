"""Varies the texts of a case token by token, so that they are new and a parser still accepts them.

A case is a benchmark's recorded calls. The oracle times a gain again on varied copies, where a cache cannot help. A
token is a run of letters or of digits. A keyword is a token that is frequent or that the project's source spells out,
and as a rule it stays. `MANY` is the count from which lines or words are taken for data.
"""

from __future__ import annotations

import random
import re
import string
from collections.abc import Collection

from . import dates
from .shape import MANY, TOKEN, CaseShape, Resizer

_SHORT_TEXT_LENGTH = 200
# In a short text, each word but the first has this chance to be spared.
_SPARED_CHANCE = 0.3
# A longer run of letters is no word but a sequence, such as DNA, with an alphabet and runs of its own.
LONGEST_WORD = 24
_SEQUENCE_LETTERS_PER_CHANGE = 50
_SHORTEST_RESIZED_WORD = 4
# The way "shift" adds one amount from this range to every number.
_SHIFT_RANGE = (10, 10_000)
# A number of more digits is not shifted.
_MOST_SHIFTED_DIGITS = 9
# A number of more digits is data, however often it comes.
_MOST_KEYWORD_DIGITS = 4
# A longer run of digits is not read as a number.
_MOST_NUMBER_DIGITS = 18
# A number of up to this many digits may fall to any value. A longer number at most halves.
_MOST_FREE_DIGITS = 2
# A buffer of zeros or the like has no tokens. A lone surrogate stands for a byte that is no valid UTF-8.
_FILLER = re.compile("[\x00-\x08\x0e-\x1f\x7f\udc80-\udcff]{8,}")
_FILLER_CHANGES = 3
# A cipher swaps letters within each of these classes.
_HEX_CLASSES = ("abcdef",)
WORD_CLASSES = ("aeiou", "bcdfghjklmnpqrstvwxyz")


class TextVariation:
    """One new version of all the texts in a case. A text or a token that stands in several places changes alike."""

    def __init__(self, shape: CaseShape, way: Collection[str], rng: random.Random, resizer: Resizer) -> None:
        """`shape` has the case's tokens and keywords, and `resizer` drops a few items of a list if sizes may change.

        `way` names what may change: "words" other than keywords, "every word", "numbers", "sizes", "dates", or
        "shift", which adds one amount to all numbers.
        """
        self._shape = shape
        self._way = way
        self._rng = rng
        self._resizer = resizer
        self._shift = rng.randrange(*_SHIFT_RANGE)
        self._new_texts: dict[str, str] = {}
        self._new_tokens: dict[str, str] = {}
        self._numbers_handed_out: set[str] = set()
        self._ciphers: dict[tuple[str, ...], dict[int, int]] = {}

    def vary(self, text: str) -> str:
        """Return the new version of a text, which is the same each time that the text comes."""
        if text not in self._new_texts and _FILLER.fullmatch(text):
            self._new_texts[text] = self._other_filler(text)
        elif text not in self._new_texts and "dates" in self._way:
            self._new_texts[text] = dates.moved(text, self._rng)
        elif text not in self._new_texts:
            shortened = self._shortened(text)
            if len(shortened) < _SHORT_TEXT_LENGTH and "every word" not in self._way:
                self._spare_some_words(shortened)
            self._new_texts[text] = TOKEN.sub(lambda match: self._token(match[0]), shortened)
        return self._new_texts[text]

    def _other_filler(self, filler: str) -> str:
        """Cut a buffer's end off, and replace a few of its bytes. Buffers of one length still have one length."""
        characters = list(filler[: len(self._resizer.resized(filler))])
        for _ in range(_FILLER_CHANGES if "numbers" in self._way else 0):
            characters[self._rng.randrange(len(characters))] = chr(self._rng.randrange(ord(" ")))
        return "".join(characters)

    def _shortened(self, text: str) -> str:
        """Drop a few of the lines or words of a text that has many. The first and last lines stay."""
        if text.count("\n") >= MANY:
            first, *middle, last = text.split("\n")
            return "\n".join([first, *self._resizer.resized(middle, fewest=1), last])
        if text.count(" ") >= MANY:
            return " ".join(self._resizer.resized(text.split(" ")))
        return text

    def _spare_some_words(self, short_text: str) -> None:
        """Keep the first word and some others, since a word such as "https" or "kg" decides how a text is read."""
        free = [token for token in TOKEN.findall(short_text) if token not in self._shape.keywords]
        if not 1 < len(free) <= MANY:
            return
        sure_to_change = self._rng.choice(free[1:])
        for token in free:
            if token == sure_to_change or token.isdigit():
                continue
            if token is free[0] or self._rng.random() < _SPARED_CHANCE:
                self._new_tokens.setdefault(token, token)

    def _token(self, token: str) -> str:
        if token not in self._new_tokens:
            self._new_tokens[token] = self._new_number(token) if token.isdigit() else self._new_word(token)
        return self._new_tokens[token]

    def _new_number(self, digits: str) -> str:
        """Return what replaces a run of digits: a shifted number, another number, or the same digits."""
        if not digits.isascii():
            return digits
        if "shift" in self._way and len(digits) <= _MOST_SHIFTED_DIGITS:
            return str(int(digits) + self._shift) if int(digits) else digits
        is_data = digits not in self._shape.keywords or len(digits) > _MOST_KEYWORD_DIGITS
        return self._other_digits(digits) if is_data and "numbers" in self._way else digits

    def _other_digits(self, digits: str) -> str:
        """Return a number that is no larger and of the same width, so that a month stays a month."""
        width = len(digits)
        if width > _MOST_NUMBER_DIGITS:
            return digits[0] + "".join(self._rng.choices(string.digits, k=width - 1))
        value = int(digits)
        lowest = 1
        if width > _MOST_FREE_DIGITS:
            lowest = max(lowest, value // 2)
        if not digits.startswith("0"):
            lowest = max(lowest, 10 ** (width - 1))
        new = str(self._rng.randint(min(lowest, value), value)).zfill(width)
        # Two ids that merged would leave fewer groups, keys or nodes, and so other work.
        if new in self._shape.tokens or new in self._numbers_handed_out:
            return digits
        self._numbers_handed_out.add(new)
        return new

    def _new_word(self, word: str) -> str:
        """Return what replaces a run of letters. A word that may change is enciphered, and a hex word stays hex."""
        is_sequence = len(word) > LONGEST_WORD
        is_data = is_sequence or word not in self._shape.keywords
        if not ("every word" in self._way or (is_data and "words" in self._way)):
            return word
        if is_sequence:
            return self._other_sequence(word)
        if "sizes" in self._way and len(word) >= _SHORTEST_RESIZED_WORD and self._shape.token_total < MANY:
            word = self._rng.choice((word, word[:-1], word + word[-1]))
        is_hex = len(word) > 1 and not word.strip("abcdefABCDEF")
        return word.translate(self._cipher(_HEX_CLASSES if is_hex else WORD_CLASSES))

    def _other_sequence(self, sequence: str) -> str:
        """Rotate a long run of letters, shorten it, and replace a few of its letters with others of its own."""
        start = self._rng.randrange(len(sequence))
        letters = list(self._resizer.resized(sequence[start:] + sequence[:start]))
        for _ in range(1 + len(sequence) // _SEQUENCE_LETTERS_PER_CHANGE):
            letters[self._rng.randrange(len(letters))] = self._rng.choice(sequence)
        return "".join(letters)

    def _cipher(self, classes: tuple[str, ...]) -> dict[int, int]:
        if classes not in self._ciphers:
            self._ciphers[classes] = cipher(classes, self._rng)
        return self._ciphers[classes]


def cipher(classes: tuple[str, ...], rng: random.Random) -> dict[int, int]:
    """Return a table that puts one letter for another throughout, so that words which were alike still are."""
    old = "".join(classes)
    new = "".join("".join(rng.sample(letters, len(letters))) for letters in classes)
    return str.maketrans(old + old.upper(), new + new.upper())
