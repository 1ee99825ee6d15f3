"""Runs tree-sitter's Rust grammar, for the modules of this package that split source into tokens and items.

tree-sitter is imported on first use, so a project with no Rust never loads it.
"""

import functools
import re
from collections.abc import Collection, Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tree_sitter import Language, Node

COMMENT_TYPES = ("line_comment", "block_comment")

# Rust passes over these characters as it does over a space. The last is the byte order mark.
_UNICODE_SPACE = re.compile("[\x85\u200e\u200f\u2028\u2029\ufeff]")
_NUL_OR_NOT_ASCII = re.compile(r"[^\x01-\x7f]")
# Such as `\u{1_F600}`.
_UNICODE_ESCAPE = re.compile(r"\\u\{[0-9a-fA-F_]+\}")


@functools.cache
def _language() -> "Language":
    import tree_sitter
    import tree_sitter_rust

    return tree_sitter.Language(tree_sitter_rust.language())


def parse(text: str) -> "Node":
    """Return the root of the text's syntax tree. A node's byte offsets are also its character offsets in `text`."""
    import tree_sitter

    return tree_sitter.Parser(_language()).parse(_in_plain_ascii(text)).root_node


def _in_plain_ascii(text: str) -> bytes:
    """Return the text with one byte for each character, and with stand-ins for valid Rust that the grammar rejects.

    After an error in a literal, the grammar may take code for a string or a comment, and so hide it.
    """
    text = _UNICODE_SPACE.sub(" ", text)
    # A letter is valid in a name, a string and a comment alike.
    text = _NUL_OR_NOT_ASCII.sub("z", text)
    text = _UNICODE_ESCAPE.sub(lambda escape: escape[0].replace("_", "0"), text)
    return text.replace("~", "?").encode("ascii")


def walk(root: "Node", opaque_types: Collection[str]) -> Iterator["Node"]:
    """Yield `root` and all nodes below it, in the order of the text, but none inside a node of `opaque_types`."""
    # Source may be nested more deeply than Python can recurse.
    pending = [root]
    while pending:
        node = pending.pop()
        yield node
        if node.child_count and node.type not in opaque_types:
            pending += reversed(node.children)


def text_of(node: "Node", text: str) -> str:
    """Return the part of the parsed text that a node covers."""
    return text[node.start_byte : node.end_byte]
