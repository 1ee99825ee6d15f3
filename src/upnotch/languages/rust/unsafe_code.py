"""Names the `unsafe` code that a change adds or edits.

Tests and compared answers cannot show such code to be sound, so the verdict and the pull request say where it is.
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from upnotch.core.text import some
from upnotch.languages.rust.syntax.headers import ItemType
from upnotch.languages.rust.syntax.items import Item, parse
from upnotch.languages.rust.syntax.tokens import Words
from upnotch.verdict.checks import Check, unchecked

_CHECK = "unsafe"


class _Use(NamedTuple):
    """An item that has the keyword `unsafe` in it."""

    # This reads like "`Reader::next` (src/lib.rs:12)".
    place: str
    # The whole item counts, since the safe code around a block is what keeps the block sound.
    code: Words


def check(before: Mapping[str, str], after: Mapping[str, str]) -> list[Check]:
    """Return a check that names the new `unsafe`, or none. The mappings hold the changed files' texts by path."""
    known = Counter(use.code for use in _uses(before))
    places = []
    for use in _uses(after):
        if known[use.code]:
            known[use.code] -= 1
        else:
            places.append(use.place)
    if not places:
        return []
    return [unchecked(_CHECK, f"New or edited `unsafe` code, which no check can show to be sound: {some(places)}.")]


def _uses(texts: Mapping[str, str]) -> Iterator[_Use]:
    for path, text in texts.items():
        if not path.endswith(".rs") or "unsafe" not in text:
            continue
        for item in parse(text).items:
            keyword = next((token for token in item.tokens_with_attributes if token.word == "unsafe"), None)
            if keyword and not item.is_for_tests:
                line = text.count("\n", 0, keyword.start) + 1
                yield _Use(f"{_name(item)} ({path}:{line})", item.code)


def _name(item: Item) -> str:
    """Return a name such as `Reader::next`. A method goes by its type, and not by its trait."""
    if item.type is ItemType.IMPL:
        return f"impl {item.name}"
    owners = [name.rpartition(" for ")[2] for name in item.enclosing_names]
    return "::".join([*owners, item.name or "extern"])
