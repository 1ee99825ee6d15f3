"""Splits Rust source into a flat list of tokens, in which each opening bracket knows how far its group reaches.

`items.py` cuts a file into items with these. A *group* is a pair of brackets with all between them, a *tree* is a group
or a single token, and a *word* is the text of a token.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

from upnotch.languages.rust.syntax import grammar

if TYPE_CHECKING:
    from tree_sitter import Node

OPENERS = ("(", "[", "{")
CLOSERS = (")", "]", "}")

# The text is wrapped in a call of a macro. tree-sitter then reads any Rust as token trees, in the same way inside and
# outside of the text's own macros.
_MACRO_START = "m!["
_MACRO_END = "\n];"
_TEXT_OFFSET = len(_MACRO_START)
# A first line such as `#!/usr/bin/env rust-script` is no Rust, and is read as a comment.
_SHEBANG = re.compile(r"#!/\w")
# The grammar gives these nodes parts, but each is one token or one comment.
_UNDIVIDED_TYPES = frozenset(("string_literal", "raw_string_literal", *grammar.COMMENT_TYPES))
# These operators stay one token. The others are split into their characters, so that `>>` and `> >` are the same.
_WHOLE_OPERATORS = ("::", "=>", "->")
_OPERATOR = re.compile(r"""[^\w\s'"]+""")


class Token(NamedTuple):
    """One token, without the `r#` of a raw identifier. `start` and `end` are offsets in the text."""

    word: str
    start: int
    end: int
    # The number of tokens in the tree that starts here. It is more than one only for a bracket that is closed.
    tree_size: int = 1


class DocComment(NamedTuple):
    """One `///`, `//!`, `/** */` or `/*! */` comment."""

    start: int
    # This is without the comment's marks.
    text: str
    is_block: bool
    # Whether it is about the enclosing item, and not the next one.
    is_inner: bool


Tokens = Sequence[Token]
Words = tuple[str, ...]


class Tokenized(NamedTuple):
    """A text's tokens, and its doc comments. Other comments are dropped."""

    tokens: Tokens
    # Each run of doc comments, by the offset of the token that follows it, or of the text's end.
    doc_comments: dict[int, list[DocComment]]


def tokenize(text: str) -> Tokenized:
    """Have tree-sitter split the text into tokens and pair its brackets."""
    wrapped = _MACRO_START + ("//" + text[2:] if _SHEBANG.match(text) else text) + _MACRO_END
    tokens: list[Token] = []
    doc_comments: dict[int, list[DocComment]] = {}
    waiting_comments: list[DocComment] = []
    closer_by_opener: dict[int, int] = {}
    for node in grammar.walk(grammar.parse(wrapped), _UNDIVIDED_TYPES):
        start = node.start_byte - _TEXT_OFFSET
        end = node.end_byte - _TEXT_OFFSET
        if start < 0:
            # The node starts in the wrapping macro, and not in the text.
            continue
        if node.type in grammar.COMMENT_TYPES:
            if comment := _doc_comment(node, start, wrapped):
                waiting_comments.append(comment)
        elif node.child_count and node.type not in _UNDIVIDED_TYPES:
            if _is_closed_group(node):
                closer_by_opener[start] = end - 1
        # A leaf has no text if it belongs to the macro's end, or if tree-sitter has made it up.
        elif leaf := text[start:end]:
            if waiting_comments:
                doc_comments[start] = waiting_comments
                waiting_comments = []
            _append_leaf(tokens, leaf, start)
    if waiting_comments:
        doc_comments[len(text)] = waiting_comments
    return Tokenized(_with_tree_sizes(tokens, closer_by_opener), doc_comments)


def _doc_comment(comment: "Node", start: int, parsed_text: str) -> DocComment | None:
    """Return a comment's node as a doc comment, or None if it is an ordinary comment."""
    is_inner = comment.child_by_field_name("inner") is not None
    if not is_inner and comment.child_by_field_name("outer") is None:
        return None
    content = comment.child_by_field_name("doc")
    text = grammar.text_of(content, parsed_text) if content else ""
    return DocComment(start, text, is_block=comment.type == "block_comment", is_inner=is_inner)


def _is_closed_group(node: "Node") -> bool:
    """Whether the node is a pair of brackets that are both in the text. tree-sitter makes up a missing one."""
    first, last = node.children[0], node.children[-1]
    return first.type in OPENERS and last.type in CLOSERS and not last.is_missing and not node.is_error


def _append_leaf(tokens: list[Token], leaf: str, start: int) -> None:
    """Add the text of one leaf of the syntax tree to the tokens so far."""
    end = start + len(leaf)
    is_raw_identifier = leaf.startswith("r#") and '"' not in leaf
    word = leaf.removeprefix("r#") if is_raw_identifier else leaf
    if tokens and tokens[-1].word == "'" and word.isidentifier():
        # The grammar reads a lifetime as two leaves, but `'static` is not the keyword `static`.
        tokens[-1] = Token(f"'{word}", tokens[-1].start, end)
    elif len(leaf) > 1 and _OPERATOR.fullmatch(leaf) and leaf not in _WHOLE_OPERATORS:
        tokens += (Token(character, offset, offset + 1) for offset, character in enumerate(leaf, start))
    else:
        tokens.append(Token(word.replace("\r\n", "\n"), start, end))


def _with_tree_sizes(tokens: Tokens, closer_by_opener: dict[int, int]) -> Tokens:
    """Return the tokens with their `tree_size`, given the offsets of the brackets that belong together."""
    index_by_offset = {token.start: index for index, token in enumerate(tokens)}
    sized = list(tokens)
    for opener, closer in closer_by_opener.items():
        if opener in index_by_offset and closer in index_by_offset:
            first, last = index_by_offset[opener], index_by_offset[closer]
            sized[first] = Token(tokens[first].word, opener, opener + 1, last - first + 1)
    return sized


def words_of(tokens: Tokens) -> Words:
    return tuple([token.word for token in tokens])


def tree_at(tokens: Tokens, index: int) -> Tokens:
    """Return the tree that starts at this index. Past the end, it is empty."""
    if index >= len(tokens):
        return []
    return tokens[index : index + tokens[index].tree_size]


def trees(tokens: Tokens) -> Iterator[Tokens]:
    """Yield the outermost trees."""
    index = 0
    while tree := tree_at(tokens, index):
        yield tree
        index += len(tree)


def is_group(tree: Tokens, opener: str | None = None) -> bool:
    """Whether the tree is a pair of brackets. If `opener` is given, they have to be of that sort."""
    return len(tree) > 1 and opener in (None, tree[0].word)


def inside(group: Tokens) -> Tokens:
    """Return what stands between a pair of brackets."""
    return group[1:-1]


def arguments(group: Tokens) -> list[Tokens]:
    """Return the parts, divided by commas, of what stands between a pair of brackets."""
    parts: list[list[Token]] = [[]]
    for tree in trees(inside(group)):
        if tree[0].word == ",":
            parts.append([])
        else:
            parts[-1] += tree
    return list(parts)


def unformatted(tokens: Tokens) -> Words:
    """Return the words in a form that rustfmt does not change.

    Trailing commas are dropped, as are a comma after `}` and the optional braces around a match arm or a closure.
    """
    words = _without_optional_braces(tokens)
    no_comma_before = (*CLOSERS, ",", ";", ">")
    words = [word for word, following in pairwise([*words, ""]) if word != "," or following not in no_comma_before]
    return tuple(word for previous, word in pairwise(["", *words]) if (previous, word) != ("}", ","))


def _without_optional_braces(tokens: Tokens) -> list[str]:
    """Return the words, with `=> { value }` spelled as `=> value ,`, and the same for a closure's body."""
    words = list(words_of(tokens))
    for index, (previous, token) in enumerate(pairwise(tokens), start=1):
        if token.word == "{" and previous.word in ("=>", "|"):
            body = tree_at(tokens, index)
            if is_group(body) and ";" not in words_of(body):
                words[index] = ""
                words[index + len(body) - 1] = ","
    return [word for word in words if word]
