"""Parses one Rust item with tree-sitter, to learn what sort of item it is, its name, and what it imports.

`items.py` calls this for each item of a file. A token's *word* is its text. A *tree* is a single token, or a pair of
brackets with all between them, which is also called a *group*.
"""

import enum
from collections.abc import Iterator
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

from upnotch.languages.rust.syntax import grammar
from upnotch.languages.rust.syntax.tokens import Tokens, is_group, tokenize, trees, words_of

if TYPE_CHECKING:
    from tree_sitter import Node


class ItemType(enum.Enum):
    """The sorts of Rust item. Where a sort has a keyword, that is the value."""

    FUNCTION = "fn"
    MODULE = "mod"
    STRUCT = "struct"
    ENUM = "enum"
    UNION = "union"
    TRAIT = "trait"
    TYPE_ALIAS = "type"
    CONSTANT = "const"
    STATIC = "static"
    IMPL = "impl"
    USE = "use"
    EXTERN_CRATE = "crate"
    MACRO_DEFINITION = "macro"
    MACRO_CALL = "a call of a macro"
    INNER_ATTRIBUTE = "an inner attribute"
    # An `extern` block, or text that is no item at all.
    OTHER = "something else"


_TYPE_BY_NODE = {
    "function_item": ItemType.FUNCTION,
    "function_signature_item": ItemType.FUNCTION,
    "mod_item": ItemType.MODULE,
    "struct_item": ItemType.STRUCT,
    "enum_item": ItemType.ENUM,
    "union_item": ItemType.UNION,
    "trait_item": ItemType.TRAIT,
    "type_item": ItemType.TYPE_ALIAS,
    "associated_type": ItemType.TYPE_ALIAS,
    "const_item": ItemType.CONSTANT,
    "static_item": ItemType.STATIC,
    "impl_item": ItemType.IMPL,
    "use_declaration": ItemType.USE,
    "extern_crate_declaration": ItemType.EXTERN_CRATE,
    "macro_definition": ItemType.MACRO_DEFINITION,
    "macro_invocation": ItemType.MACRO_CALL,
}
_TYPE_BY_KEYWORD = {sort.value: sort for sort in ItemType if sort.value.isidentifier()}
# These may stand between a keyword and a name, as in `static mut X` and `const unsafe extern "C" fn f`.
_QUALIFIERS = ("mut", "unsafe", "async", "extern")
# The name of a type leaves these nodes out.
_NOT_PART_OF_NAME = ("type_arguments", "lifetime", *grammar.COMMENT_TYPES)


class Import(NamedTuple):
    """One name that a `use` binds, such as `Import("std::fmt::Result as Shown", "Shown")`. A glob's name is `*`."""

    path: str
    name: str


class Header(NamedTuple):
    """What an item is, apart from its attributes and its body."""

    type: ItemType
    # For an `impl` the name is `Type` or `Trait for Type`, without paths and generic arguments. For a call of a macro
    # it is the macro's name.
    name: str = ""
    imports: frozenset[Import] = frozenset()


def read_header(tokens: Tokens, file_text: str) -> Header:
    """Parse the tokens of one item, which start after its attributes."""
    *_, last_tree = trees(tokens)
    if is_group(last_tree, "{"):
        # The body is left out, so that no error in it can change what the item is taken for.
        text = file_text[tokens[0].start : last_tree[0].end] + "}"
    else:
        text = file_text[tokens[0].start : tokens[-1].end]
    root = grammar.parse(text + "\n")
    if root.has_error or not root.child_count:
        return _guess_header(tokens)
    node = root.children[0]
    if node.type == "expression_statement":
        node = node.children[0]
    item_type = _TYPE_BY_NODE.get(node.type, ItemType.OTHER)
    if item_type is ItemType.USE:
        return Header(item_type, imports=frozenset(_imports(node, text)))
    if item_type is ItemType.IMPL:
        parts = (node.child_by_field_name(field) for field in ("trait", "type"))
        return Header(item_type, " for ".join(_last_name(part, text) for part in parts if part))
    name = node.child_by_field_name("macro" if item_type is ItemType.MACRO_CALL else "name")
    return Header(item_type, _last_name(name, text) if name else "")


def _guess_header(tokens: Tokens) -> Header:
    """Return the header of an item that the grammar rejects, going by its first keyword.

    The item may be broken, or its syntax may be newer than the grammar.
    """
    outermost = (tree[0].word for tree in trees(tokens))
    words = [word for word in outermost if word not in _QUALIFIERS and not word.startswith('"')]
    for index, (word, following) in enumerate(pairwise(words)):
        rest = words[index + 1 :]
        if word == "macro_rules" and len(rest) > 1:
            return Header(ItemType.MACRO_DEFINITION, rest[1])
        if word == "use":
            # A `use` that cannot be parsed may bind any name, so it counts as a glob.
            return Header(ItemType.USE, imports=frozenset([Import(" ".join(words_of(tokens)), "*")]))
        if word == "impl":
            return Header(ItemType.IMPL, " ".join(rest).partition(" where ")[0].removesuffix(" {"))
        # In `const fn` and `crate::path`, the keyword does not say what sort of item this is.
        if word in _TYPE_BY_KEYWORD and following not in ("fn", "::"):
            return Header(_TYPE_BY_KEYWORD[word], following)
        if following == "!":
            return Header(ItemType.MACRO_CALL, word)
    return Header(ItemType.OTHER)


def _last_name(node: "Node", text: str) -> str:
    """Return the last name in a path or a type, such as `Map` in `&'a ordered::Map<K, V>`."""
    name = ""
    for part in grammar.walk(node, _NOT_PART_OF_NAME):
        word = grammar.text_of(part, text).removeprefix("r#")
        if not part.child_count and word.isidentifier():
            name = word
    return name


def _imports(declaration: "Node", text: str) -> Iterator[Import]:
    """Yield what a `use` binds, with each list such as `a::{b, c}` multiplied out."""
    # Each entry is a clause that is still to be read, with the text of the path that leads to it.
    pending = [("", clause) for clause in declaration.children_by_field_name("argument")]
    while pending:
        prefix, clause = pending.pop()
        if clause.type == "scoped_use_list":
            members = clause.children[-1]
            pending.append((prefix + text[clause.start_byte : members.start_byte], members))
        elif clause.type == "use_list":
            pending += ((prefix, member) for member in clause.named_children if not member.is_extra)
        else:
            words = words_of(tokenize(prefix + grammar.text_of(clause, text)).tokens)
            # In a list, `self` stands for the path that leads to the list.
            spaced = " ".join(words).replace(" :: self", "")
            yield Import(spaced.replace(":: ", "::").replace(" ::", "::"), spaced.rpartition(" ")[2])
