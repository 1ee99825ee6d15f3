"""Parses one Rust file into its items, and marks those that are tests or are compiled only for tests.

upnotch needs the marks to keep a change from editing the tests inside a source file. A token's *word* is its text. A
*tree* is a single token, or a pair of brackets with all between them, which is also called a *group*.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from upnotch.languages.rust.syntax.headers import Header, Import, ItemType, read_header
from upnotch.languages.rust.syntax.tokens import (
    CLOSERS,
    DocComment,
    Token,
    Tokenized,
    Tokens,
    Words,
    arguments,
    inside,
    is_group,
    tokenize,
    tree_at,
    trees,
    unformatted,
    words_of,
)

# The start of `#[test]`, `#[tokio::test(...)]`, `#[rstest]`, `#[bench]` and the like, with spaces between its words.
_TEST_ATTRIBUTE = re.compile(r"# \[ (?::: )?(?:\w+ :: )*(?:\w*test|bench|test_case|test_matrix|quickcheck) [](]")
_TYPES_THAT_HOLD_ITEMS = (ItemType.MODULE, ItemType.IMPL, ItemType.TRAIT)
# The items below this depth are not read, which bounds the recursion.
_DEEPEST_NESTING = 50
# After a closing brace, these words carry an item on, as in `const N: u8 = if WIDE { 8 } else { 4 };`.
_CONTINUING_KEYWORDS = ("else", "as", "in", "for", "where")


@dataclass(frozen=True, eq=False)
class Item:
    """A function, module, `impl`, `use` or the like. The file itself is a module with no name and no parent."""

    type: ItemType
    name: str
    parent: "Item | None"
    # These two offsets in the file's text take in the item's attributes and doc comments.
    start: int
    end: int
    # For a module, a trait or an `impl`, this is the offset just after the opening brace, if there is one.
    body_start: int | None = None
    # Each attribute's tokens reach from `#` to `]`.
    attributes: Sequence[Tokens] = ()
    # These are the tokens after the attributes, without a body that holds items of its own.
    tokens: Tokens = ()
    imports: frozenset[Import] = frozenset()
    # Whether it is a test or a benchmark, or a call of a macro with tests inside.
    is_test: bool = False
    # Whether it is compiled only when the tests are, as a test or anything under `#[cfg(test)]` is.
    is_for_tests: bool = False

    @property
    def ancestors(self) -> list["Item"]:
        """The items around it, from its parent out to the file."""
        return [self.parent, *self.parent.ancestors] if self.parent else []

    @property
    def enclosing_names(self) -> list[str]:
        """The names of the items around it, from the outermost inwards. The file has none."""
        return [item.name for item in reversed(self.ancestors) if item.parent]

    @cached_property
    def address(self) -> tuple[tuple[ItemType, str], ...]:
        """The types and names of the item and its ancestors, by which it is found in another version of the file."""
        return tuple((item.type, item.name) for item in (self, *self.ancestors))

    @cached_property
    def words(self) -> Words:
        return words_of(self.tokens)

    @cached_property
    def tokens_with_attributes(self) -> Tokens:
        return [token for part in (*self.attributes, self.tokens) for token in part]

    @cached_property
    def code(self) -> Words:
        """Its attributes and words, the same however it is formatted or commented."""
        return unformatted(self.tokens_with_attributes)

    @property
    def is_public(self) -> bool:
        return self.words[:1] == ("pub",)


@dataclass(frozen=True)
class Source:
    """One Rust file, parsed."""

    text: str
    words: Words
    # Each entry is a run of doc comments with no token between them.
    doc_comments: Sequence[Sequence[DocComment]]
    # The file itself comes first, and each item comes before those that it holds.
    items: Sequence[Item]


def parse(text: str) -> Source:
    tokenized = tokenize(text)
    pieces = list(_pieces(tokenized.tokens))
    file = Item(ItemType.MODULE, "", None, 0, len(text), body_start=0, is_for_tests=_has_inner_cfg_test(pieces))
    items = [file, *_ItemReader(text, tokenized).items(file, pieces)]
    return Source(text, words_of(tokenized.tokens), list(tokenized.doc_comments.values()), items)


def attribute_content(attribute: Tokens) -> Tokens:
    """Return the tokens of `cfg(test)`, given those of `#[cfg(test)]` or `#![cfg(test)]`."""
    *_, brackets = trees(attribute)
    return inside(brackets)


class _Piece(NamedTuple):
    """The tokens of one item, before it is parsed."""

    attributes: Sequence[Tokens]
    rest: Tokens

    @property
    def is_inner_attribute(self) -> bool:
        return _inner_attribute_at(self.rest, 0) == self.rest


def _pieces(tokens: Tokens) -> Iterator[_Piece]:
    """Cut the tokens of a file or a body into one piece for each item."""
    index = 0
    while index < len(tokens):
        attributes = []
        while (attribute := _outer_attribute_at(tokens, index)) and index + len(attribute) < len(tokens):
            attributes.append(attribute)
            index += len(attribute)
        rest = _inner_attribute_at(tokens, index) or tokens[index : _end_of_item(tokens, index)]
        yield _Piece(attributes, rest)
        index += len(rest)


def _outer_attribute_at(tokens: Tokens, index: int) -> Tokens:
    """Return the `#[...]` that starts at this index, or no tokens."""
    if tokens[index].word == "#" and is_group(brackets := tree_at(tokens, index + 1), "["):
        return [tokens[index], *brackets]
    return []


def _inner_attribute_at(tokens: Tokens, index: int) -> Tokens:
    """Return the `#![...]` that starts at this index, or no tokens."""
    marks = tokens[index : index + 2]
    if words_of(marks) == ("#", "!") and is_group(brackets := tree_at(tokens, index + 2), "["):
        return [*marks, *brackets]
    return []


def _end_of_item(tokens: Tokens, index: int) -> int:
    """Return the index after the item that starts at `index`.

    An item ends at `;`, at a stray closing bracket, or after braces that are followed by what may start another item.
    """
    while index < len(tokens):
        token = tokens[index]
        # This steps over a whole group at once.
        index += token.tree_size
        if token.word == ";" or token.word in CLOSERS:
            break
        if token.word == "{" and index < len(tokens) and _may_start_item(tokens[index]):
            break
    return index


def _may_start_item(token: Token) -> bool:
    is_name_or_keyword = token.word.isidentifier() and token.word not in _CONTINUING_KEYWORDS
    return is_name_or_keyword or token.word in ("#", "::", *CLOSERS)


class _ItemReader:
    """Turns the pieces of one file into items."""

    def __init__(self, text: str, tokenized: Tokenized) -> None:
        self._text = text
        self._doc_comments: Mapping[int, Sequence[DocComment]] = tokenized.doc_comments

    def items(self, parent: Item, pieces: Sequence[_Piece]) -> Iterator[Item]:
        """Yield the item of each piece, followed by the items that it holds."""
        for piece in pieces:
            header = (
                Header(ItemType.INNER_ATTRIBUTE) if piece.is_inner_attribute else read_header(piece.rest, self._text)
            )
            body = _body_with_items(piece, header) if len(parent.ancestors) < _DEEPEST_NESTING else []
            inner_pieces = list(_pieces(inside(body)))
            tokens = piece.rest[: len(piece.rest) - len(body)]
            is_test = _is_test(piece, header)
            has_cfg_test = any(map(_is_cfg_test, piece.attributes)) or _has_inner_cfg_test(inner_pieces)
            is_for_tests = is_test or has_cfg_test or _is_module_of_benchmarks(piece, inner_pieces)
            item = Item(
                header.type,
                header.name,
                parent,
                start=self._start(piece),
                end=piece.rest[-1].end,
                body_start=body[0].end if body else None,
                attributes=piece.attributes,
                tokens=tokens,
                imports=header.imports,
                is_test=is_test,
                is_for_tests=parent.is_for_tests or is_for_tests,
            )
            yield item
            yield from self.items(item, inner_pieces)

    def _start(self, piece: _Piece) -> int:
        """Return the offset of the piece's first doc comment, attribute or word."""
        first_token = piece.attributes[0][0] if piece.attributes else piece.rest[0]
        for comment in self._doc_comments.get(first_token.start, []):
            if not comment.is_inner:
                return comment.start
        return first_token.start


def _body_with_items(piece: _Piece, header: Header) -> Tokens:
    """Return the braces of a module, a trait or an `impl` with all inside them, or no tokens for any other item."""
    *_, last_tree = trees(piece.rest)
    return last_tree if header.type in _TYPES_THAT_HOLD_ITEMS and is_group(last_tree, "{") else []


def _is_test(piece: _Piece, header: Header) -> bool:
    """Whether the piece is a function that is marked as a test, or a macro's call with such a mark inside."""
    if header.type is ItemType.FUNCTION:
        return any(map(_has_test_attribute, piece.attributes))
    return header.type is ItemType.MACRO_CALL and _has_test_attribute(piece.rest)


def _has_test_attribute(tokens: Tokens) -> bool:
    return bool(_TEST_ATTRIBUTE.search(" ".join(words_of(tokens))))


def _is_module_of_benchmarks(piece: _Piece, inner_pieces: Sequence[_Piece]) -> bool:
    """Whether it is like `#[cfg(feature = "nightly")] mod benches { ... }`, whose helpers make the timed inputs."""
    has_condition = any(words_of(attribute_content(each))[:1] == ("cfg",) for each in piece.attributes)
    inner_attributes = (words_of(attribute_content(each)) for inner in inner_pieces for each in inner.attributes)
    return has_condition and words_of(piece.rest[:1]) == ("mod",) and ("bench",) in inner_attributes


def _has_inner_cfg_test(pieces: Sequence[_Piece]) -> bool:
    return any(piece.is_inner_attribute and _is_cfg_test(piece.rest) for piece in pieces)


def _is_cfg_test(attribute: Tokens) -> bool:
    """Whether the attribute is `cfg(test)`, or has `test` as one of the terms of `cfg(all(...))`."""
    content = attribute_content(attribute)
    if words_of(content[:2]) != ("cfg", "("):
        return False
    terms = arguments(tree_at(content, 1))
    while terms:
        term = terms.pop()
        if words_of(term) in (("test",), ("doctest",)):
            return True
        if words_of(term[:2]) == ("all", "("):
            terms += arguments(tree_at(term, 1))
    return False


def names_after(keywords: Sequence[str], words: Words) -> set[str]:
    """Return the words that directly follow one of these keywords or marks."""
    return {name for word, name in pairwise(words) if word in keywords}
