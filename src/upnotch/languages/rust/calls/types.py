"""Parses Rust's types, bounds and generic parameters from tokens. Lifetimes are dropped, since a caller infers them."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from upnotch.languages.rust.syntax.tokens import Token, Tokens, inside, is_group, tree_at, trees, words_of

# These are the names of the types that have a syntax of their own. Any other name is a path, such as `std::vec::Vec`.
SHARED = "&"
MUTABLE = "&mut"
SLICE = "[]"
# The second argument of an array is a type whose name is the length.
ARRAY = "[;]"
TUPLE = "()"
# The arguments of `impl Trait` are its bounds.
IMPL = "impl"
# This is `Item = u8` in `Iterator<Item = u8>`. Its only argument is the type on the right.
BINDING = "="


class Type(NamedTuple):
    """A type or a bound, such as `Type("Vec", (Type("u8"),))`."""

    name: str
    arguments: tuple["Type", ...] = ()

    @property
    def last_name(self) -> str:
        return self.name.rpartition("::")[2]

    @property
    def referent(self) -> "Type":
        """The type behind any references."""
        return self.arguments[0].referent if self.name in (SHARED, MUTABLE) else self

    @property
    def short(self) -> "Type":
        """The type without the paths in it, as people name it."""
        return Type(self.last_name.removeprefix("private "), tuple(argument.short for argument in self.arguments))

    def parts(self) -> Iterator["Type"]:
        """Yield the type and every type inside it."""
        yield self
        for argument in self.arguments:
            yield from argument.parts()

    def substituted(self, types: Mapping[str, "Type"]) -> "Type":
        """Return the type with these in place of the generic parameters that they are named for."""
        if self.name in types and not self.arguments:
            return types[self.name]
        return Type(self.name, tuple(argument.substituted(types) for argument in self.arguments))

    def __str__(self) -> str:
        """Write the type as Rust."""
        arguments = [str(argument) for argument in self.arguments]
        if self.name in (SHARED, MUTABLE):
            return f"&mut {arguments[0]}" if self.name == MUTABLE else f"&{arguments[0]}"
        if self.name in (SLICE, ARRAY):
            return f"[{'; '.join(arguments)}]"
        if self.name == TUPLE:
            return f"({arguments[0]},)" if len(arguments) == 1 else f"({', '.join(arguments)})"
        if self.name == IMPL:
            return f"impl {' + '.join(arguments)}"
        if self.name == BINDING:
            return f"Item = {arguments[0]}"
        return f"{self.name}<{', '.join(arguments)}>" if arguments else self.name


UNIT = Type(TUPLE)
# These are the bounds of each generic parameter, in the order of the parameters.
Generics = dict[str, list[Type]]


def of(name: str, *arguments: Type) -> Type:
    return Type(name, arguments)


def split(tokens: Tokens, separator: str) -> list[Tokens]:
    """Divide the tokens at a word that is outside all brackets, angle brackets included. Empty parts are dropped."""
    parts: list[list[Token]] = [[]]
    depth = 0
    for tree in trees(tokens):
        word = tree[0].word
        depth += (word == "<") - (word == ">")
        if word == separator and depth == 0:
            parts.append([])
        else:
            parts[-1] += tree
    return [part for part in parts if part]


def angled(tokens: Tokens) -> tuple[Tokens, Tokens]:
    """Return what is inside the angle brackets that the tokens start with, if they do, and the tokens that follow."""
    if words_of(tokens[:1]) != ("<",):
        return [], tokens
    depth = index = 0
    for tree in trees(tokens):
        depth += (tree[0].word == "<") - (tree[0].word == ">")
        index += len(tree)
        if depth == 0:
            break
    return tokens[1 : index - 1], tokens[index:]


def parse_type(tokens: Tokens) -> Type:
    """Parse one type. One that upnotch has no use for, such as a pointer, has its whole text for a name."""
    words = words_of(tokens)
    if not words:
        return UNIT
    if words[0] == "&":
        rest = tokens[2:] if len(words) > 1 and _is_lifetime(words[1]) else tokens[1:]
        if words_of(rest[:1]) == ("mut",):
            return of(MUTABLE, parse_type(rest[1:]))
        return of(SHARED, parse_type(rest))
    if words[0] == IMPL:
        return of(IMPL, *parse_bounds(tokens[1:]))
    first = tree_at(tokens, 0)
    if is_group(first, "["):
        parts = [parse_type(part) for part in split(inside(first), ";")]
        return of(SLICE if len(parts) == 1 else ARRAY, *parts or [UNIT])
    if is_group(first, "("):
        return of(TUPLE, *map(parse_type, split(inside(first), ",")))
    if words[1:2] == (BINDING,):
        return of(BINDING, parse_type(tokens[2:]))
    path_end = words.index("<") if "<" in words else len(words)
    arguments, rest = angled(tokens[path_end:])
    if (
        rest
        or words[0] == "dyn"
        or not all(word.isalnum() or word.isidentifier() or word == "::" for word in words[:path_end])
    ):
        return Type(" ".join(words))
    kept = (part for part in split(arguments, ",") if not _is_lifetime(part[0].word))
    return of("".join(words[:path_end]).strip(":"), *map(parse_type, kept))


def parse_bounds(tokens: Tokens) -> list[Type]:
    """Parse `AsRef<str> + ?Sized + 'a`. `?Sized` keeps its mark."""
    parts = (part for part in split(tokens, "+") if not _is_lifetime(part[0].word))
    return [Type("?Sized") if part[0].word == "?" else parse_type(part) for part in parts]


def parse_generics(parameters: Tokens, where_clause: Tokens) -> Generics:
    """Return the bounds of each parameter in `<...>`. A constant's only bound is named `const`."""
    generics: Generics = {}
    for parameter in split(parameters, ","):
        # A default, as in `T = u8`, says nothing about what a caller may choose.
        declared = split(parameter, "=")[0]
        if declared[0].word == "const":
            generics[declared[-1 if len(declared) < 2 else 1].word] = [Type("const")]
        elif not _is_lifetime(declared[0].word):
            generics[declared[0].word] = parse_bounds(declared[2:])
    for predicate in split(where_clause, ","):
        subject, *bounds = split(predicate, ":") or [[]]
        # A bound on `&T`, such as `IntoIterator`, says what T has to be as well as one on T does.
        name = parse_type(subject).referent.name
        if bounds and name in generics:
            generics[name] += parse_bounds(bounds[0])
    return generics


def _is_lifetime(word: str) -> bool:
    return word.startswith("'")
