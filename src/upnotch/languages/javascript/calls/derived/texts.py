"""Changes the texts in a function's inputs. `sites` explains sites and fields.

A table, a range or a class of characters can be wrong in any one character, and in one part of a text alone. So each
character is put into each *spot*: the start, the middle and the end of a word. Words are of one sort if they are in the
same field and follow the same marks, so a URL's host, path and query each have spots of their own.
"""

import itertools
import json
import re
import string
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from upnotch.core.round_robin import round_robin
from upnotch.languages.javascript.calls.derived.sites import Inputs, Site, Variant
from upnotch.languages.javascript.calls.derived.values import INHERITED_KEYS, POLLUTING, POLLUTING_PATHS
from upnotch.oracle.compiled import text_sweeps, unicode_samples

_MARKS = f"{string.punctuation} \t\n\r"
_ODD_CHARACTERS = (
    # These are halves of a surrogate pair, and the ends of Latin-1 and of UTF-8's forms.
    *"\udc00\ud83d\x80\xff\u0100\u07ff\u0800\ud7ff\ue000\uffff\U00010000\U0010ffff",
    # `\s` and `trim` take these for white space, but for the last two.
    *"\xa0\u1680\u2003\u2028\u2029\u3000\ufeff\x85\u200b",
    # The other case of these is longer, is in ASCII, or lies outside their range.
    *"\xdf\u0130\u0131\u01c5\u017f\u212a\u03a3\xb5\xd7\xf7\xe9\xc9\U00010400",
    # The low byte of these is a quote, a slash and a capital A, and the last is a letter with a combining accent.
    *("\u0122", "\u012f", "\u0141", "e\u0301"),
    # `String.replace` reads these in its replacement.
    *("$&", "$1", "$$"),
)
# `Number`, `parseInt`, `parseFloat` and JSON each read some of these, and not the others.
_NUMERALS = (
    *("-0", "-1", "+1", "1.", ".5", "-.5", "1.0", "1.50", "1.2.3", "0.1", "123.456789012345678", "1,000", "1_000"),
    *("1e3", "1E3", "1e+21", "1e-7", "1e999", "1e", "0x1f", "0X1F", "0b11", "0o17", "017", "09", "12px", "1n", " 1"),
    *("Infinity", "-Infinity", "NaN", "\u0663", "\uff11"),
    *text_sweeps.NUMERALS,
)
_KEYWORDS = ("", "true", "false", "null", "undefined", "TRUE", "length", "a", "A", "_", *INHERITED_KEYS)
# These are cut short, too long for their character, surrogates, or beyond Unicode. The last ones are at a form's end.
_PERCENT_ESCAPES = (
    *("%", "%4", "%G1", "%1G", "%%", "%2525", "%C3", "%C3%", "%C3%28", "%C3a9", "%E0%A4", "%E0%A4%A", "%F0%9F%98"),
    *("%C0%80", "%C1%BF", "%E0%9F%BF", "%F0%8F%BF%BF", "%ED%A0%80", "%ED%BF%BF", "%F4%90%80%80", "%F5%80%80%80"),
    *("%C2%80", "%c3%a9", "%DF%BF", "%E0%A0%80", "%ED%9F%BF", "%EE%80%80", "%EF%BF%BF", "%F0%90%80%80", "%F4%8F%BF%BF"),
    *(f"%{code:02X}" for code in range(256)),
    *(f"%{ord(mark):02x}" for mark in _MARKS),
)
# Code that works in words or blocks goes wrong at their ends. A hash's padding needs another block from 56 bytes on.
LENGTHS = (56, 64, 33, 32, 65, 17, 55, 63, *range(140), *(2**bits + by for bits in (8, 9, 10) for by in (-1, 0, 1)))
_WORD = re.compile(r"([\W_]{0,3})([^\W_]+)")
_PIECE = re.compile(r"[^\W_]+|.", re.DOTALL)
_MOST_SPLICED_PIECES = 9
_MOST_SPLICED_SITES = 40


class _Spot(NamedTuple):
    """A word of a text, and a place in it or at one of its ends."""

    site: Site
    start: int
    end: int
    at: int

    @property
    def word(self) -> str:
        return str(self.site.spec[self.start : self.end])

    def with_inserted(self, extra: str) -> Variant:
        return _spliced(self.site, self.at, self.at, extra)

    def with_word(self, word: str) -> Variant:
        return _spliced(self.site, self.start, self.end, word)


def streams(inputs: Inputs) -> list[Iterator[Variant]]:
    def is_wanted(site: Site) -> bool:
        # An option whose value the source spells out has one of a fixed few.
        is_option = inputs.is_name(site.field[-1]) or (not site.holder and site.path != (0,))
        return type(site.spec) is str and not (is_option and site.spec in inputs.clues.literals)

    fields = inputs.by_field(is_wanted)
    if not fields:
        return []
    rng, clues = inputs.rng, inputs.clues
    firsts, spots = [sites[0] for sites in fields], _spots(fields)
    words = [spot for spot in spots if spot.at == spot.start < spot.end] or spots
    numbers = [spot for spot in words if spot.word.isdigit()]
    every_spot = itertools.chain(spots, _drawn_spots(inputs.drawn(is_wanted), inputs))
    marks = (spot.with_inserted(mark) for spot in every_spot for mark in _MARKS)
    others = [*_ODD_CHARACTERS, *(each for each in text_sweeps.ASCII if each not in _MARKS), *clues.matches]
    others += unicode_samples.of_each_class(rng)
    characters = (spot.with_inserted(each) for each, spot in _across(rng.sample(others, len(others)), spots))
    known = [*_KEYWORDS, *clues.matches, *clues.changed_literals]
    escapes = _PERCENT_ESCAPES if clues.reads_percent_escapes else ()
    return [
        *(marks, marks, marks, characters, characters),
        (spot.with_word(numeral) for each in (numbers, words) for numeral, spot in _across(_NUMERALS, each)),
        (spot.with_word(word) for word, spot in _across(known, words)),
        (spot.with_inserted(escape) for escape, spot in _across(escapes, spots)),
        _as_whole_texts([*known, *_NUMERALS], firsts),
        _edited(inputs.drawn(is_wanted), inputs),
        _recombined(inputs.drawn(is_wanted), inputs),
        _resized(firsts, words),
    ]


def _spots(fields: list[list[Site]]) -> list[_Spot]:
    """Return the spots of each sort of word, and both ends of each field's text. The fields take turns."""
    by_field = []
    for sites in fields:
        by_sort: dict[tuple[str, bool], list[_Spot]] = {}
        for site in sites:
            for word in _WORD.finditer(site.spec):
                by_sort.setdefault((word[1], word[2].isdigit()), _spots_of(site, *word.span(2)))
        _middle, *ends = _spots_of(sites[0], 0, len(sites[0].spec))
        # Every word's middle comes before any word's start.
        middles, *edges = zip(*by_sort.values(), strict=True) if by_sort else [()]
        by_field.append([*middles, *ends, *itertools.chain(*edges)])
    return list(round_robin(by_field))


def _spots_of(site: Site, start: int, end: int) -> list[_Spot]:
    return [_Spot(site, start, end, at) for at in ((start + end + 1) // 2, start, end)]


def _drawn_spots(sites: Iterator[Site], inputs: Inputs) -> Iterator[_Spot]:
    return (_Spot(site, 0, 0, inputs.rng.randint(0, len(site.spec))) for site in sites)


def _across(items: Sequence[str], spots: Sequence[_Spot]) -> Iterator[tuple[str, _Spot]]:
    """Pair each item with each spot. Each round has every item, and moves it on to the next spot."""
    for shift in range(len(spots)):
        yield from ((item, spots[(place + shift) % len(spots)]) for place, item in enumerate(items))


def _spliced(site: Site, start: int, end: int, new: str) -> Variant:
    return Variant(site.replaced_by(site.spec[:start] + new + site.spec[end:]))


def _as_whole_texts(texts: Sequence[str], firsts: Sequence[Site]) -> Iterator[Variant]:
    """Put these texts, and the known ways to reach a prototype, in the place of each field's whole text."""
    for site in firsts:
        is_json = site.spec.lstrip().startswith(("{", "["))
        polluting = _polluting_json(texts) if is_json else _polluting_paths("=yes" if "=" in site.spec else "")
        yield from (Variant(site.replaced_by(text)) for text in (*polluting, *texts))


def _polluting_json(matches: Sequence[str]) -> Iterator[str]:
    for each in (*POLLUTING, *({"a": inner} for inner in POLLUTING), [POLLUTING[0]]):
        plain = json.dumps(each)
        escaped = plain.replace("_p", r"\u005fp").replace("con", r"\u0063on")
        yield from (plain, escaped, plain.replace('":', '" :'), plain.replace("_p", r"\u005Fp"))
    # A pattern that ends in a colon looks for a key.
    for key in (text for text in matches if text.startswith('"') and text.rstrip().endswith(":")):
        yield from (f"{{{key}{json.dumps(value)}}}" for payload in POLLUTING for value in payload.values())


def _polluting_paths(value: str) -> Iterator[str]:
    for first, *rest in (*POLLUTING_PATHS, *(("a", *path) for path in POLLUTING_PATHS)):
        yield from (".".join([first, *rest]) + value, first + "".join(f"[{key}]" for key in rest) + value)


def _edited(sites: Iterator[Site], inputs: Inputs) -> Iterator[Variant]:
    """Yield texts with a word or a mark dropped, doubled or in another case, and texts that end or begin there."""
    for site in sites:
        text = site.spec
        pieces = [piece.span() for piece in _PIECE.finditer(text)] or [(0, 0)]
        start, end = inputs.rng.choice(pieces)
        piece = text[start:end]
        _, later_end = inputs.rng.choice([span for span in pieces if span[0] >= start])
        for new in ("", piece * 2, piece.swapcase(), piece.title(), piece[:1], text[start:later_end] + piece):
            yield _spliced(site, start, end, new)
        yield from (_spliced(site, end, len(text), ""), _spliced(site, 0, start, ""))


def _recombined(sites: Iterator[Site], inputs: Inputs) -> Iterator[Variant]:
    """Yield short texts made of a few of a field's own words and marks, by themselves or within a recorded text."""
    rng = inputs.rng
    drawn = list(itertools.islice(sites, _MOST_SPLICED_SITES))
    pieces: dict[object, set[str]] = {}
    for site in drawn:
        pieces.setdefault(site.field, set("aA1")).update(_PIECE.findall(site.spec))
    words = {field: sorted(filter(str.isalnum, each)) for field, each in pieces.items()}
    marks = {field: sorted(each.difference(words[field])) or [" "] for field, each in pieces.items()}
    for site in itertools.cycle(drawn):
        few = [*rng.choices(words[site.field], k=2), *rng.choices(marks[site.field], k=rng.randint(1, 3))]
        new = "".join(rng.choices(few, k=rng.randint(1, _MOST_SPLICED_PIECES)))
        at = rng.randint(0, len(site.spec))
        yield _spliced(site, *rng.choice(((0, len(site.spec)), (at, at), (at, len(site.spec)))), new)


def _resized(firsts: Sequence[Site], words: Sequence[_Spot]) -> Iterator[Variant]:
    """Give each field's text every length, and then each sort of word."""
    for spots in ([_Spot(site, 0, len(site.spec), 0) for site in firsts], words):
        yield from (spot.with_word(((spot.word or "a") * length)[:length]) for length in LENGTHS for spot in spots)
