"""Makes new versions of a command's input files that are the same sort of work, and of the sizes on its command line.

One table of replacements serves all the files, so what was alike still is, within a file and between files. The first
line of a table or a list stays, since it may be a heading or hold a count.
"""

import random
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping

from upnotch.oracle.portable.text_variation import LONGEST_WORD, WORD_CLASSES, cipher
from upnotch.verdict.facts import InputChange

# A token stands alone: it is no part of `0xff`, `1e5` or `utf8`, and does not follow a backslash as the n of `\n` does.
_TOKEN = re.compile(r"(?<![^\W_])(?<!\\)(?:[A-Za-z]+|[0-9]+)(?![^\W_])")
# Shorter words are units and flags, and shorter numbers are counts, months and the like.
_SHORTEST_TOKEN = 3
_MOST_DIGITS = 18
_LITERALS = ("true", "false", "null", "nan", "inf", "none", "amp", "quot", "xml", "utf")
# A word is rare if it is not among this many of the most frequent, which may be the keywords of the input's language.
_FREQUENT_WORDS = 60
_FEWEST_LINES = 4
_DROPPED_SHARE = 0.02
# These end this share of the words. They have accents, cases of unequal length, and two to four bytes in UTF-8.
_FOREIGN_ENDINGS = ("é", "Ü", "ß", "e\u0301", "ñ", "日本", "Ж", "\U0001d49c")
_FOREIGN_SHARE = 0.1
# This matches a number of three digits or more that is a word of a shell line, or an option's value.
_SIZE = re.compile(r"""'[^']*'|"[^"]*"|(?<=[ =])([1-9]\d{2,11})(?= |$)""")
# A size falls by at most one part in this many.
_SIZE_PARTS = 10


def words_in(text: str) -> set[str]:
    """Return the words of some source code, in small letters. Those of a name such as `parseHTTPDate` count too."""
    return {word.lower() for word in re.findall(r"[A-Za-z]+", text) + re.findall(r"[A-Z]?[a-z]+|\d+", text)}


def with_other_sizes(command: str) -> str:
    """Return the shell line with each size drawn from UPNOTCH_SEED. A power of two stays, as the work may need one."""

    def drawn(match: re.Match[str]) -> str:
        size = int(match[1] or 1)
        return match[0] if size.bit_count() == 1 else f"$(({size - 1} - UPNOTCH_SEED % {size // _SIZE_PARTS}))"

    return _SIZE.sub(drawn, command)


class Texts:
    """The input files' texts, by their paths. `keywords` are the words that the code knows, which never change."""

    def __init__(self, texts: Mapping[str, str], keywords: Collection[str]) -> None:
        self._texts = texts
        self._keywords = {*keywords, *_LITERALS}

    def varied(self, changes: Collection[InputChange], seed: int) -> dict[str, str]:
        """Return the new version of each text."""
        rng = random.Random(seed)
        table = self._replacements(changes, rng) if set(changes) - {"lines"} else {}
        return {path: _rewritten(text, table, "lines" in changes, rng) for path, text in self._texts.items()}

    def _replacements(self, changes: Collection[InputChange], rng: random.Random) -> dict[str, str]:
        counts: Counter[str] = Counter()
        fixed = set(self._keywords)
        for text in self._texts.values():
            heading, body = _parted(text)
            fixed |= words_in(heading)
            counts.update(_TOKEN.findall(body))
        tokens = [token for token, _ in counts.most_common() if token.lower() not in fixed]
        tokens = [token for token in tokens if _SHORTEST_TOKEN <= len(token) <= LONGEST_WORD]
        words = [token for token in tokens if token.isalpha()]
        table = _other_numbers(filter(str.isdigit, tokens), rng) if "numbers" in changes else {}
        if "words" not in changes:
            words = words[_FREQUENT_WORDS:] if "rare words" in changes else []
        letters = cipher(WORD_CLASSES, rng)
        table |= {word: new for word in words if (new := word.translate(letters)).lower() not in fixed}
        if "foreign letters" in changes and words:
            # Every ending is used, however few the words are.
            chosen = rng.sample(words, max(1, int(_FOREIGN_SHARE * len(words))))
            for place, ending in enumerate(_FOREIGN_ENDINGS * (1 + len(chosen) // len(_FOREIGN_ENDINGS))):
                word = chosen[place % len(chosen)]
                table[word] = table.get(word, word) + ending
        return table


def _parted(text: str) -> tuple[str, str]:
    """Return a text's first line and the rest. A text of a few lines has no heading."""
    if text.count("\n") < _FEWEST_LINES:
        return "", text
    end = text.index("\n") + 1
    return text[:end], text[end:]


def _other_numbers(numbers: Iterable[str], rng: random.Random) -> dict[str, str]:
    """Give each number another of its width. Their order and their bounds stay, so an index remains an index."""
    by_width = defaultdict(list)
    for number in sorted(numbers):
        by_width[len(number)].append(number)
    table: dict[str, str] = {}
    for width, old in by_width.items():
        if width <= _MOST_DIGITS:
            new = sorted(rng.sample(range(int(old[0]), int(old[-1]) + 1), len(old)))
            table |= {before: str(after).zfill(width) for before, after in zip(old, new, strict=True)}
    return table


def _rewritten(text: str, table: Mapping[str, str], drops_lines: bool, rng: random.Random) -> str:
    heading, body = _parted(text)
    new_body = _TOKEN.sub(lambda match: table.get(match[0], match[0]), body) if table else body
    if not heading:
        return new_body
    # `last` is what follows the last line break. The line before it may close a list, and is never dropped.
    *lines, last = new_body.split("\n")
    old_lines = body.split("\n")[:-1]
    if old_lines == sorted(old_lines):
        lines.sort()
    counts_lines = any(str(len(lines) + more) in words_in(heading) for more in (0, 1))
    if drops_lines and not counts_lines:
        dropped = set(rng.sample(range(len(lines) - 1), 1 + rng.randint(0, int(_DROPPED_SHARE * len(lines)))))
        lines = [line for place, line in enumerate(lines) if place not in dropped]
    return heading + "\n".join([*lines, last])
