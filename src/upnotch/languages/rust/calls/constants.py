"""Finds a crate's public constants, such as `BASE64` or `Alphabet::DEFAULT`, whose methods are often its whole API."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from upnotch.languages.rust.calls import signatures, types
from upnotch.languages.rust.calls.modules import Crate, Definition, Module, is_exported
from upnotch.languages.rust.calls.signatures import SELF, ImplHead
from upnotch.languages.rust.calls.types import Type
from upnotch.languages.rust.syntax.headers import ItemType
from upnotch.languages.rust.syntax.items import Item
from upnotch.languages.rust.syntax.tokens import words_of


class Constant(NamedTuple):
    # This is the name that people read.
    name: str
    # This gives its value, also where the constant is a reference to one.
    expression: str
    type: Type
    # Whether every build has it, whatever its features and its platform.
    is_certain: bool


def find(
    crate: Crate, impls: Sequence[tuple[Definition, ImplHead]], resolve: Callable[[Module, Type], Type]
) -> Iterator[Constant]:
    """Yield the constants of the modules, and those of the types that have no generic parameters."""
    conditional = _conditional_names(crate)

    def constant(definition: Definition, name: str, path: str, owner: Type) -> Constant:
        module, item = definition.module, definition.item
        declared = resolve(module, signatures.type_of_constant(item)).substituted({SELF.name: owner})
        names = {*name.split("::"), *owner.name.split("::"), *_enclosing_names(module)}
        is_certain = conditional.isdisjoint(names) and not any(map(_has_cfg, (item, *item.ancestors)))
        if declared.name == types.SHARED:
            return Constant(name, f"*{path}", declared.arguments[0], is_certain)
        return Constant(name, path, declared, is_certain)

    for definition, path in crate.public_paths.items():
        if definition.item.type is ItemType.CONSTANT:
            yield constant(definition, path.partition("::")[2], path, types.UNIT)
    for impl, head in impls:
        for item in crate.members(impl.item) if not (head.trait or head.generics) else ():
            if item.type is ItemType.CONSTANT and is_exported(item):
                name, path = f"{head.type.last_name}::{item.name}", f"<{head.type}>::{item.name}"
                yield constant(Definition(impl.module, item), name, path, head.type)


def _has_cfg(item: Item) -> bool:
    return any(words_of(attribute[2:3]) == ("cfg",) for attribute in item.attributes)


def _conditional_names(crate: Crate) -> set[str]:
    """Return the names of the modules and of the exports that only some builds have."""
    names: set[str] = set()
    for module in crate.modules:
        for item in module.items:
            if item.type is ItemType.INNER_ATTRIBUTE and "cfg" in item.words:
                names.add(module.name)
            elif _has_cfg(item) and (item.type is ItemType.MODULE or (item.type is ItemType.USE and item.is_public)):
                names.update(item.words)
    return names


def _enclosing_names(module: Module) -> list[str]:
    return [module.name, *_enclosing_names(module.parent)] if module.parent else []
