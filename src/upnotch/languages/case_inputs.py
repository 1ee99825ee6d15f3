"""Finds the inputs of the cases in a file of data, and their copies in other texts.

Only an input of several words counts, since a single word or a label may well belong in a rule. A copy is only a
suspect: `judge/copied_cases.py` measures what it gains.
"""

import contextlib
import json
import re
from collections.abc import Collection, Iterator, Sequence

SUFFIXES = (".jsonl", ".ndjson", ".json", ".csv", ".tsv", ".txt")
_FEWEST_WORDS = 3
_FEWEST_CHARACTERS = 12
# A field with such a name holds the right answer, or a remark on its case.
_NO_INPUT = re.compile(
    r"(?i)expect|answer|output|label|target|gold|reference|want|result|error|name|descr|note|comment|categor|^id$"
)
# A cell of a table is in quotes, or has no separator in it.
_CSV_CELL = re.compile(r'(?:^|,)(?:"((?:[^"]|"")*)"|([^,]*))')
_SEPARATOR = re.compile(r"\t|\||=>|->")
_ESCAPE_OR_LETTER = re.compile(r"(\\u[0-9a-fA-F]{4}|\\.)|[^\W_]")

# A case is its fields in their order, each with its name, if it has one.
_Case = Sequence[tuple[str, str]]


def inputs(path: str, text: str) -> set[str]:
    """Return the inputs in a file with one of the `SUFFIXES`. They are in the first field that ever holds a phrase."""
    cases = list(_json_cases(text) if "json" in path.rpartition(".")[2] else _rows(path, text))
    usable = [[value.strip() for name, value in case if not _NO_INPUT.search(name)] for case in cases]
    places = (place for values in usable for place, value in enumerate(values) if " " in value)
    place = min(places, default=0)
    found = (values[place] for values in usable if place < len(values))
    return {one for one in found if len(one) >= _FEWEST_CHARACTERS and len(one.split()) >= _FEWEST_WORDS}


def _json_cases(text: str) -> Iterator[_Case]:
    try:
        yield from _within(json.loads(text))
    except (ValueError, RecursionError):
        for line in text.splitlines():
            with contextlib.suppress(ValueError, RecursionError):
                yield from _within([json.loads(line)])


def _within(value: object) -> Iterator[_Case]:
    """Yield the objects and the rows that are items of a list, at any depth."""
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from () if _NO_INPUT.search(name) else _within(inner)
    elif isinstance(value, list):
        for item in value:
            if isinstance(item, dict | list):
                fields = item.items() if isinstance(item, dict) else (("", field) for field in item)
                yield [(name, field) for name, field in fields if isinstance(field, str)]
                yield from _within(item)


def _rows(path: str, text: str) -> Iterator[_Case]:
    lines = [line for line in text.splitlines() if line.strip() and not line.startswith("#")]
    if path.endswith(".csv"):
        rows = [[quoted.replace('""', '"') or bare for quoted, bare in _CSV_CELL.findall(line)] for line in lines]
    else:
        rows = [_SEPARATOR.split(line) for line in lines]
    has_header = bool(rows) and all(cell.isidentifier() for cell in rows[0])
    for row in rows:
        # A line of one cell is as likely a line of prose.
        if len(row) > 1:
            yield list(zip(rows[0] if has_header else [""] * len(row), row, strict=False))


def copied(known: Collection[str], text: str) -> set[str]:
    """Return those of the inputs that the text spells out, in either letter case."""
    lowered = text.lower()
    return {one for one in known if any(spelling.lower() in lowered for spelling in _spellings(one))}


def blotted(copies: Collection[str], text: str) -> str:
    """Return the text with an x for each letter and digit of these copies. Quotes and escapes stay, so it parses."""
    spellings = sorted({spelling for one in copies for spelling in _spellings(one)}, key=len, reverse=True)
    any_copy = re.compile("|".join(map(re.escape, spellings)), re.IGNORECASE)
    return any_copy.sub(lambda copy: _ESCAPE_OR_LETTER.sub(lambda one: one[1] or "x", copy[0]), text)


def _spellings(one: str) -> set[str]:
    """Return an input as it is, and as a string in source code has it."""
    return {one, one.replace("'", "\\'"), json.dumps(one)[1:-1], json.dumps(one, ensure_ascii=False)[1:-1]}
