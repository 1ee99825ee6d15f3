"""Lists what a user of a crate can call: functions, methods, and the methods of its traits on each implementor.

In the types that come out, one of the crate's own has its public path for a name, as in `semver::Version`. One of the
standard library's that the harness can make has its bare name.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from upnotch.languages.rust.calls import constants, effects, generics, signatures
from upnotch.languages.rust.calls.modules import Crate, Definition, Module, is_exported, is_hidden
from upnotch.languages.rust.calls.signatures import SELF, Field, ImplHead, Signature
from upnotch.languages.rust.calls.sites import Site, Sites
from upnotch.languages.rust.calls.types import ARRAY, SLICE, TUPLE, Generics, Type
from upnotch.languages.rust.syntax.headers import ItemType

_OPERATORS = ["Add", "Sub", "Mul", "Div", "Rem", "Neg", "Not", "BitAnd", "BitOr", "BitXor", "Shl", "Shr"]
# The methods of these traits of the standard library are called too, where the crate implements them.
_STANDARD_TRAITS = {
    "FromStr": "std::str",
    "Default": "std::default",
    "Hasher": "std::hash",
    "Display": "std::fmt",
    **dict.fromkeys(("From", "TryFrom"), "std::convert"),
    **dict.fromkeys(("PartialEq", "PartialOrd", "Ord"), "std::cmp"),
    **dict.fromkeys((*_OPERATORS, *(f"{operator}Assign" for operator in _OPERATORS)), "std::ops"),
}
_STANDARD_NAMES = (
    *("String", "Vec", "VecDeque", "Option", "Result", "Cow", "Box"),
    *("HashMap", "BTreeMap", "HashSet", "BTreeSet", "Duration", "SystemTime"),
)
# An alias that goes deeper than this refers to itself.
_DEEPEST_ALIAS = 8
_MOST_IMPLEMENTORS = 20
_OUTSIDE = "it may use files, programs or the network"
_ABOUT_ORDER = re.compile(r"sorted|ascending|increasing|monoton|binary.search|partition_point", re.IGNORECASE)


@dataclass(frozen=True)
class Function:
    """One thing to call, with a concrete type for each generic parameter."""

    # This is the name that people read, such as `Version::parse`.
    name: str
    # This is the expression to call, such as `<semver::Version as std::str::FromStr>::from_str`.
    callee: str
    parameters: tuple[Type, ...]
    result: Type
    site: Site | None = None
    is_method: bool = False
    # This says why it cannot be called, whatever its arguments are.
    obstacle: str = ""
    # Whether its text speaks of order, so that it may count on sorted input.
    speaks_of_order: bool = False
    # Whether it is a constant or a variant, which is named and not called.
    is_constant: bool = False
    # Whether the docs hide it, so that it may well trust its arguments.
    is_hidden: bool = False


class _Owner(NamedTuple):
    """The `impl` that a function is called through."""

    type: Type
    trait: Type | None
    generics: Generics
    # These are the types that its generic parameters and associated types stand for, where the `impl` fixes them.
    fixed: Mapping[str, Type]

    @property
    def name(self) -> str:
        """This is the same for all instances of a generic `impl`. A blanket one goes by its trait."""
        if not self.generics or self.type.name in (ARRAY, SLICE, TUPLE):
            return str(self.type.short)
        is_blanket = self.trait and self.type.referent.name in self.generics
        return self.trait.last_name if self.trait and is_blanket else self.type.referent.last_name


class Api:
    """The public functions and types of one crate."""

    def __init__(self, crate: Crate) -> None:
        self.crate = crate
        self._sites = Sites(crate)
        self._reaching_outside = effects.reaching_outside(crate)

    @cached_property
    def own_types(self) -> dict[str, Definition]:
        """The public structs and enums, by path."""
        paths = self.crate.public_paths.items()
        return {path: each for each, path in paths if each.item.type in (ItemType.STRUCT, ItemType.ENUM)}

    @cached_property
    def impls(self) -> list[tuple[Definition, ImplHead]]:
        """Every `impl`, with the types in its head resolved."""
        found = []
        for impl in self.crate.definitions(ItemType.IMPL):
            head = signatures.impl_head(impl.item)
            trait = self.resolved(impl.module, head.trait) if head.trait else None
            bounds = self._resolved_bounds(impl.module, head.generics)
            found.append((impl, ImplHead(bounds, trait, self.resolved(impl.module, head.type))))
        return found

    @cached_property
    def functions(self) -> list[Function]:
        """All functions. One with a free generic parameter comes once for each of `generics.ELEMENTS`."""
        found: list[Function] = []
        for definition, path in self.crate.public_paths.items():
            if definition.item.type is ItemType.FUNCTION:
                found += self._instances(definition, path, None)
        for impl, head in self.impls:
            found += self._methods(impl, head)
        return list(dict.fromkeys([*found, *self._constants()]))

    def iterator_sites(self) -> Iterator[Site]:
        """Yield the sites of the methods that drive the crate's iterators, which are drained and never called."""
        for impl, head in self.impls:
            if head.trait and head.trait.last_name in generics.ITERATOR_TRAITS:
                methods = (item for item in self.crate.members(impl.item) if item.type is ItemType.FUNCTION)
                sites = (self._sites.of(Definition(impl.module, item), signatures.signature(item)) for item in methods)
                yield from filter(None, sites)

    @cached_property
    def own_constants(self) -> list[constants.Constant]:
        """The constants that are of the crate's own types."""
        return [each for each in constants.find(self.crate, self.impls, self.resolved) if self._can_have(each)]

    def _can_have(self, constant: constants.Constant) -> bool:
        is_reference = constant.expression.startswith("*")
        return constant.type.name in self.own_types and (not is_reference or self.implements(constant.type, "Copy"))

    def _constants(self) -> Iterator[Function]:
        """Yield the other ways to a value of the crate's types: constants, and the variants of enums with fields."""
        yield from (
            Function(each.name, each.expression, (), each.type, is_constant=True) for each in self.own_constants
        )
        for definition, path in self.crate.public_paths.items():
            name = path.partition("::")[2]
            if path in self.own_types and not signatures.declared_generics(definition.item):
                variants = self.variants(Type(path))
                for variant, fields in variants.items() if any(variants.values()) else ():
                    if all(field.name.isdigit() for field in fields):
                        parameters = tuple(field.type for field in fields)
                        callee = f"{path}::{variant}"
                        yield Function(f"{name}::{variant}", callee, parameters, Type(path), is_constant=not fields)

    def implements(self, concrete: Type, trait: str) -> bool:
        """Whether one of the crate's types derives or implements the trait of this name."""
        definition = self.own_types.get(concrete.name)
        if definition and trait in signatures.derived_traits(definition.item):
            return True
        heads = (head for _, head in self.impls if head.type.name == concrete.name)
        return bool(definition) and any(head.trait and head.trait.last_name == trait for head in heads)

    def variants(self, own: Type) -> dict[str, list[Field]]:
        """Return an enum's variants. A struct has none."""
        item = self.own_types[own.name].item
        written = signatures.variants(item) if item.type is ItemType.ENUM else {}
        return {name: self.resolved_fields(own, fields) for name, fields in written.items()}

    def resolved_fields(self, own: Type, fields: Sequence[Field]) -> list[Field]:
        definition = self.own_types[own.name]
        chosen = dict(zip(signatures.declared_generics(definition.item), own.arguments, strict=False))
        return [each._replace(type=self.resolved(definition.module, each.type).substituted(chosen)) for each in fields]

    def resolved(self, module: Module, written: Type, depth: int = 0) -> Type:
        """Return a type that is written in this module, with aliases expanded and the crate's types by their paths."""
        arguments = tuple(self.resolved(module, argument, depth) for argument in written.arguments)
        definition = self.crate.find_type(module, written.name)
        if definition is None:
            last_name = Type(self.crate.imported_path(module, written.name) or written.name).last_name
            return Type(last_name if last_name in _STANDARD_NAMES else written.name, arguments)
        # A constant may give the length of an array.
        if definition.item.type is ItemType.CONSTANT and definition.item.words[-3:-2] == ("=",):
            return Type(definition.item.words[-2].replace("_", ""))
        if definition.item.type is ItemType.TYPE_ALIAS and depth < _DEEPEST_ALIAS:
            target = self.resolved(definition.module, signatures.aliased(definition.item), depth + 1)
            return target.substituted(dict(zip(signatures.declared_generics(definition.item), arguments, strict=False)))
        return Type(self.crate.public_paths.get(definition, f"private {written.last_name}"), arguments)

    def _resolved_bounds(self, module: Module, declared: Generics) -> Generics:
        return {name: [self.resolved(module, bound) for bound in bounds] for name, bounds in declared.items()}

    def _methods(self, impl: Definition, head: ImplHead) -> Iterator[Function]:
        members = self.crate.members(impl.item)
        methods = {item.name: Definition(impl.module, item) for item in members if item.type is ItemType.FUNCTION}
        aliases = (item for item in members if item.type is ItemType.TYPE_ALIAS)
        fixed = {f"Self::{alias.name}": self.resolved(impl.module, signatures.aliased(alias)) for alias in aliases}
        trait = head.trait
        if head.type.referent.name.startswith("private "):
            return
        if trait is None:
            methods = {name: each for name, each in methods.items() if is_exported(each.item)}
        elif declaration := self._own_trait(trait):
            provided = (item for item in self.crate.members(declaration.item) if item.type is ItemType.FUNCTION)
            methods = {item.name: Definition(declaration.module, item) for item in provided} | methods
            fixed |= dict(zip(signatures.declared_generics(declaration.item), trait.arguments, strict=False))
        elif trait.last_name in _STANDARD_TRAITS:
            trait = Type(f"{_STANDARD_TRAITS[trait.last_name]}::{trait.last_name}", trait.arguments)
        else:
            return
        for name, method in methods.items():
            yield from self._instances(method, name, _Owner(head.type, trait, head.generics, fixed))

    def _own_trait(self, bound: Type) -> Definition | None:
        return next((each for each, path in self.crate.public_paths.items() if path == bound.name), None)

    def _implementors(self, bound: Type) -> list[Type]:
        """Return the types that implement a trait of the crate's own. Those for which a macro does are guessed."""
        if self._own_trait(bound) is None:
            return []
        heads = (head for _, head in self.impls if head.trait and head.trait.name == bound.name and not head.generics)
        is_in_macro = any(
            bound.last_name in each.item.words for each in self.crate.definitions(ItemType.MACRO_DEFINITION)
        )
        guessed = (*generics.ELEMENTS, *generics.NUMBERS) if is_in_macro else ()
        return list(dict.fromkeys([*(head.type for head in heads), *guessed]))[:_MOST_IMPLEMENTORS]

    def _implementor(self, bound: Type, element: Type) -> Type | None:
        """Return a type that implements this trait, if it is the crate's own. That is `element`, if it may be."""
        if self._own_trait(bound) is None:
            return None
        known = self._implementors(bound)
        return element if element in known or not known else known[0]

    def _instances(self, definition: Definition, path: str, owner: _Owner | None) -> Iterator[Function]:
        """Yield a function once for each of the element types. `path` is a method's bare name."""
        signature = signatures.signature(definition.item)
        written = [self.resolved(definition.module, parameter.type) for parameter in signature.parameters]
        parameters, anonymous = generics.without_impl(written)
        own_bounds = self._resolved_bounds(definition.module, signature.generics)
        bounds = (owner.generics if owner else {}) | own_bounds
        inferred = generics.inferred(bounds, parameters)
        text = self.crate.texts[definition.module.file][definition.item.start : definition.item.end]
        template = Function(
            name=f"{owner.name}::{path}" if owner else path.partition("::")[2],
            callee=path,
            parameters=tuple(parameters),
            result=self.resolved(definition.module, signature.result),
            site=self._sites.of(definition, signature),
            is_method=any(parameter.name == "self" for parameter in signature.parameters),
            obstacle=_OUTSIDE if definition.item in self._reaching_outside else _obstacle(signature),
            speaks_of_order=bool(_ABOUT_ORDER.search(text)),
            is_hidden=any(map(is_hidden, definition.item.attributes)),
        )
        # Each implementor of a trait has code of its own, so it counts as a function of its own.
        lists = (self._implementors(bound) for each in (own_bounds | anonymous).values() for bound in each)
        implementors = next((known for known in lists if len(known) > 1), [])
        for element in implementors or generics.ELEMENTS:
            chosen = generics.choose(bounds | anonymous, element, self._implementor)
            if chosen is None:
                yield replace(template, obstacle="no plain type meets its bounds")
                return
            named = ", ".join("_" if name in inferred else str(chosen[name]) for name in signature.generics)
            name = f"{template.name}<{element.short}>" if implementors else template.name
            yield _instance(replace(template, name=name, callee=f"{path}::<{named}>" if named else path), chosen, owner)


def _instance(template: Function, chosen: dict[str, Type], owner: _Owner | None) -> Function:
    """Return a function with the chosen types in place of its generic parameters."""
    callee = template.callee
    if owner:
        chosen = chosen | {
            key: each.substituted(chosen) for key, each in {SELF.name: owner.type, **owner.fixed}.items()
        }
        through = f" as {owner.trait.substituted(chosen)}" if owner.trait else ""
        callee = f"<{chosen[SELF.name]}{through}>::{callee}"
    parameters = tuple(parameter.substituted(chosen) for parameter in template.parameters)
    function = replace(template, callee=callee, parameters=parameters, result=template.result.substituted(chosen))
    return _to_string(function) if owner and owner.trait and owner.trait.last_name == "Display" else function


def _to_string(fmt: Function) -> Function:
    """Return the call by which a user reaches `Display::fmt`."""
    site = fmt.site and fmt.site._replace(names=fmt.site.names[:1])
    name = fmt.name.removesuffix("fmt") + "to_string"
    return Function(name, "ToString::to_string", fmt.parameters[:1], Type("String"), site, True, fmt.obstacle)


def _obstacle(signature: Signature) -> str:
    if "unsafe" in signature.qualifiers:
        return "it is an `unsafe fn`"
    return "it is an `async fn`" if "async" in signature.qualifiers else ""
