"""Finds the place in a function's source at which its calls can be written down."""

import re
from functools import cached_property
from typing import NamedTuple

from upnotch.languages.rust.calls.modules import Crate, Definition
from upnotch.languages.rust.calls.signatures import Signature
from upnotch.languages.rust.syntax.headers import ItemType
from upnotch.languages.rust.syntax.items import Item

_CALLED = re.compile(r"(\w+) (?=\(|:: <)")


class Site(NamedTuple):
    file: str
    # This is the offset just after the body's opening brace and its inner attributes.
    offset: int
    # These are the names of the arguments. One that is bound by a pattern has none.
    names: tuple[str, ...]
    # A `const fn` cannot write anything down, so this keyword of its has to go.
    const_offset: int | None = None


class Sites:
    def __init__(self, crate: Crate) -> None:
        self._crate = crate

    def of(self, function: Definition, signature: Signature) -> Site | None:
        """Return the function's site. It has none if it lacks a body, or if the compiler may have to run it."""
        item, body = function.item, signature.body
        is_const = "const" in signature.qualifiers
        if not body or (is_const and item.name in self._named_in_constants) or "async" in signature.qualifiers:
            return None
        index = 0
        while body[index + 1].word == "#" and body[index + 2].word == "!":
            index += 2 + body[index + 3].tree_size
        raw = _raw_names(item)
        names = tuple(f"r#{each.name}" if each.name in raw else each.name for each in signature.parameters)
        const_offset = item.tokens[item.words.index("const")].start if is_const else None
        return Site(function.module.file, body[index].end, names, const_offset)

    @cached_property
    def _named_in_constants(self) -> set[str]:
        """The names that are called in code that may run at compile time."""
        crate = self._crate
        holders = [item for module in crate.modules for item in module.items]
        items = [
            *holders,
            *(member for item in holders if item.type is not ItemType.MODULE for member in crate.members(item)),
        ]
        names: set[str] = set()
        for item in items:
            words = item.words
            if item.type is ItemType.FUNCTION:
                words = words[words.index("fn") + 2 :] if "const" in words or "static" in words else ()
            # A macro may call any name that it is given. Elsewhere, `name::` is a module unless `<` follows.
            if item.type is ItemType.MACRO_CALL:
                names.update(words)
            names.update(_CALLED.findall(" ".join(words)))
        return names


def _raw_names(item: Item) -> set[str]:
    """Return the names that the source spells like `r#type`. Their words lack the mark, but their tokens span it."""
    return {token.word for token in item.tokens if token.end - token.start > len(token.word)}
