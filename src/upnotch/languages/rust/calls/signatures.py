"""Parses the heads of Rust's items: a function's signature, an `impl`'s trait and type, a struct's fields."""

from typing import NamedTuple

from upnotch.languages.rust.calls import types
from upnotch.languages.rust.calls.modules import is_hidden
from upnotch.languages.rust.calls.types import Generics, Type, parse_type, split
from upnotch.languages.rust.syntax.items import Item, attribute_content
from upnotch.languages.rust.syntax.tokens import Tokens, Words, arguments, inside, is_group, tree_at, trees, words_of

SELF = Type("Self")


class Parameter(NamedTuple):
    # This is "self" for the receiver, and empty for a pattern such as `(x, y)`.
    name: str
    type: Type


class Signature(NamedTuple):
    # These are the words before `fn`, such as "pub" and "unsafe".
    qualifiers: Words
    generics: Generics
    parameters: list[Parameter]
    result: Type
    # This is empty for a trait's method that has no default.
    body: Tokens


class ImplHead(NamedTuple):
    generics: Generics
    trait: Type | None
    type: Type


class Field(NamedTuple):
    """A field of a struct or of a variant. In a tuple, its name is its position."""

    name: str
    type: Type
    is_public: bool


def signature(function: Item) -> Signature:
    keyword = function.words.index("fn")
    parameters, rest = types.angled(function.tokens[keyword + 2 :])
    brackets = tree_at(rest, 0)
    rest = rest[len(brackets) :]
    *_, last = list(trees(rest)) or [[]]
    result, where_clause = _before_and_after(rest[: len(rest) - len(last)], "where")
    return Signature(
        function.words[:keyword],
        types.parse_generics(parameters, where_clause),
        [_parameter(_without_attributes(part)) for part in split(inside(brackets), ",")],
        parse_type(result[1:]),
        last if is_group(last, "{") else [],
    )


def impl_head(impl: Item) -> ImplHead:
    parameters, rest = types.angled(impl.tokens[impl.words.index("impl") + 1 :])
    head, where_clause = _before_and_after(rest, "where")
    *trait, implementor = split(head, "for") or [[]]
    generics = types.parse_generics(parameters, where_clause)
    return ImplHead(generics, parse_type(trait[0]) if trait else None, parse_type(implementor))


def declared_generics(item: Item) -> Generics:
    """Return the generic parameters of a struct, an enum, a trait or an alias."""
    return types.parse_generics(types.angled(_after_name(item))[0], [])


def lifetimes(item: Item) -> int:
    """Count the lifetime parameters of a struct or an enum."""
    return sum(part[0].word.startswith("'") for part in split(types.angled(_after_name(item))[0], ","))


def aliased(alias: Item) -> Type:
    """Return the type on the right of `type Name = ...;`."""
    return parse_type(types.angled(_after_name(alias))[1][1:-1])


def type_of_constant(constant: Item) -> Type:
    return parse_type(next(iter(split(_after_name(constant)[1:], "=")), []))


def fields(struct: Item) -> list[Field]:
    groups = (tree for tree in trees(types.angled(_after_name(struct))[1]) if is_group(tree))
    return _fields(next(groups, []))


def variants(enum: Item) -> dict[str, list[Field]]:
    """Return each variant's fields. One that only some builds have is left out."""
    *_, body = trees(enum.tokens)
    parts = (_without_attributes(part) for part in arguments(body) if "cfg" not in words_of(part))
    return {part[0].word: _fields(tree_at(part, 1)) for part in parts if part}


def derived_traits(item: Item) -> set[str]:
    contents = (words_of(attribute_content(attribute)) for attribute in item.attributes)
    return {word for words in contents if words[:1] == ("derive",) for word in words[1:]}


def _fields(group: Tokens) -> list[Field]:
    found = []
    for position, part in enumerate(split(inside(group), ",")):
        tokens = _without_attributes(part)
        is_public = words_of(tokens[:1]) == ("pub",)
        if is_public:
            is_public = words_of(tokens[1:3]) not in (("(", "crate"), ("(", "super"), ("(", "in"))
            tokens = tokens[1 if is_public else 1 + tokens[1].tree_size :]
            is_public &= not is_hidden(part)
        if is_group(group, "{") and tokens:
            found.append(Field(tokens[0].word, parse_type(tokens[2:]), is_public))
        else:
            found.append(Field(str(position), parse_type(tokens), is_public))
    return found


def _parameter(tokens: Tokens) -> Parameter:
    pattern, *annotation = split(tokens, ":") or [[]]
    words = [word for word in words_of(pattern) if not word.startswith("'")]
    if annotation:
        names = [word for word in words if word not in ("mut", "ref")]
        return Parameter(names[0] if len(names) == 1 and names != ["_"] else "", parse_type(annotation[0]))
    if words[-1:] != ["self"]:
        # A trait of the 2015 edition may give a type alone.
        return Parameter("", parse_type(pattern))
    if words[0] == "&":
        return Parameter("self", types.of(types.MUTABLE if "mut" in words else types.SHARED, SELF))
    return Parameter("self", SELF)


def _after_name(item: Item) -> Tokens:
    return item.tokens[item.words.index(item.name) + 1 :] if item.name in item.words else []


def _before_and_after(tokens: Tokens, keyword: str) -> tuple[Tokens, Tokens]:
    words = words_of(tokens)
    index = words.index(keyword) if keyword in words else len(words)
    return tokens[:index], tokens[index + 1 :]


def _without_attributes(tokens: Tokens) -> Tokens:
    while words_of(tokens[:2]) == ("#", "["):
        tokens = tokens[1 + tokens[1].tree_size :]
    return tokens
