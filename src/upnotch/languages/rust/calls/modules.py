"""Reads a library crate's tree of modules, and finds the path by which a user of the crate reaches each item.

No macro is expanded and no `cfg` is evaluated. An item that does not exist is dropped when the harness is built.
"""

import posixpath
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from upnotch.languages.rust.syntax.headers import ItemType
from upnotch.languages.rust.syntax.items import Item, attribute_content, parse
from upnotch.languages.rust.syntax.tokens import Token, words_of

_NAMED_TYPES = (
    *(ItemType.FUNCTION, ItemType.STRUCT, ItemType.ENUM, ItemType.TRAIT),
    *(ItemType.TYPE_ALIAS, ItemType.CONSTANT, ItemType.STATIC),
)


@dataclass(eq=False)
class Module:
    name: str
    parent: "Module | None"
    # This is the path of the file that has its items, from the repository's root.
    file: str
    items: list[Item] = field(default_factory=list)
    # These are the modules that it declares, each with whether it is public.
    children: list[tuple["Module", bool]] = field(default_factory=list)


@dataclass(frozen=True)
class Definition:
    """An item, with the module in which its text stands."""

    module: Module
    item: Item


# A name may stand for a module and a function at once, so each has a list.
Names = dict[str, list[Module | Definition]]


def is_exported(item: Item) -> bool:
    """Whether the item is `pub`, and not merely `pub(crate)` or the like."""
    return item.is_public and item.words[1:2] != ("(",)


def is_hidden(attributes: Sequence[Token]) -> bool:
    """Whether these tokens have `#[doc(hidden)]`, which marks what is public only for the crate's own use."""
    return "doc ( hidden )" in " ".join(words_of(attributes))


class Crate:
    """One library. `read` returns the text of a file of the repository, or None if there is no such file."""

    def __init__(self, name: str, root_file: str, read: Callable[[str], str | None]) -> None:
        self.name = name
        self._read = read
        self.texts: dict[str, str] = {}
        self.modules: list[Module] = []
        self._members: dict[Item | None, list[Item]] = {}
        self.root = Module(name, None, root_file)
        self._load(self.root, posixpath.dirname(root_file))
        self._names: dict[Module, Names] = {module: self._declared(module, False) for module in self.modules}
        self._exports: dict[Module, Names] = {module: self._declared(module, True) for module in self.modules}
        # One `use` may lead through another, so they are followed until nothing new comes of it.
        while self._follow_imports():
            pass

    def members(self, item: Item) -> list[Item]:
        """Return the items inside an `impl`, a trait or a module, without those for tests."""
        return self._members.get(item, [])

    def definitions(self, item_type: ItemType) -> Iterator[Definition]:
        for module in self.modules:
            yield from (Definition(module, item) for item in module.items if item.type is item_type)

    def functions(self) -> Iterator[Definition]:
        """Yield every function and method, public or not."""
        yield from self.definitions(ItemType.FUNCTION)
        for holder in (*self.definitions(ItemType.IMPL), *self.definitions(ItemType.TRAIT)):
            methods = (item for item in self.members(holder.item) if item.type is ItemType.FUNCTION)
            yield from (Definition(holder.module, item) for item in methods)

    @cached_property
    def public_paths(self) -> dict[Definition, str]:
        """The shortest path to each item that a user can name, as in `strsim::jaro`."""
        paths: dict[Definition, str] = {}
        queue = [(self.root, self.name)]
        seen = {self.root}
        for module, prefix in queue:
            for name, targets in self._exports[module].items():
                for target in targets:
                    if isinstance(target, Definition):
                        paths.setdefault(target, f"{prefix}::{name}")
                    elif target not in seen:
                        seen.add(target)
                        queue.append((target, f"{prefix}::{name}"))
        return paths

    def find_type(self, module: Module, path: str) -> Definition | None:
        """Return the type or trait of this crate's that a path stands for in this module."""
        segments = path.split("::")
        # A name that the module imports from another crate hides one of the same spelling at the root.
        resolve = self._walk if self.imported_path(module, segments[0]) else self._resolve
        found = (target for target in resolve(module, segments) if isinstance(target, Definition))
        return next((each for each in found if each.item.type is not ItemType.FUNCTION), None)

    def imported_path(self, module: Module, name: str) -> str:
        """Return the path to which a `use` in this module binds the name, or ""."""
        paths = (each.path for item in module.items for each in item.imports if each.name == name)
        return next(paths, "").partition(" as ")[0]

    def _load(self, module: Module, folder: str) -> None:
        """Read a module's file. `folder` is where the files of its own modules are."""
        text = self._read(module.file)
        if text is None or module.file in self.texts:
            return
        self.texts[module.file] = text
        file, *items = parse(text).items
        for item in items:
            if not item.is_for_tests:
                self._members.setdefault(item.parent, []).append(item)
        self._add_items(module, file, folder)

    def _add_items(self, module: Module, body: Item, folder: str) -> None:
        self.modules.append(module)
        module.items = self.members(body)
        for item in module.items:
            if item.type is not ItemType.MODULE:
                continue
            child = Module(item.name, module, module.file)
            inner_folder = posixpath.join(folder, item.name)
            if item.body_start is not None:
                self._add_items(child, item, inner_folder)
            elif path := _path_attribute(item):
                start = folder if body.parent else posixpath.dirname(module.file)
                child.file = posixpath.normpath(posixpath.join(start, path))
                self._load(child, posixpath.dirname(child.file))
            else:
                is_flat = self._read(f"{inner_folder}.rs") is not None
                child.file = f"{inner_folder}.rs" if is_flat else f"{inner_folder}/mod.rs"
                self._load(child, inner_folder)
            if child in self.modules:
                module.children.append((child, is_exported(item)))

    def _declared(self, module: Module, only_public: bool) -> Names:
        names: Names = {}
        for child, is_public in module.children:
            if is_public or not only_public:
                names.setdefault(child.name, []).append(child)
        for item in module.items:
            if item.type in _NAMED_TYPES and (is_exported(item) or not only_public):
                names.setdefault(item.name, []).append(Definition(module, item))
        return names

    def _follow_imports(self) -> bool:
        """Add what each `use` binds to its module's names. Return whether any of it was new."""
        has_grown = False
        for use in self.definitions(ItemType.USE):
            for path, name in sorted(use.item.imports):
                segments = path.partition(" as ")[0].removesuffix("*").strip(":").split("::")
                targets = self._resolve(use.module, segments)
                has_grown |= _bind(self._names[use.module], name, targets, self._names)
                if is_exported(use.item):
                    has_grown |= _bind(self._exports[use.module], name, targets, self._exports)
        return has_grown

    def _resolve(self, module: Module, segments: Sequence[str]) -> list[Module | Definition]:
        """Return what a path stands for. In the 2015 edition, that of a `use` starts at the crate's root."""
        return self._walk(module, segments) or self._walk(self.root, segments)

    def _walk(self, start: Module, segments: Sequence[str]) -> list[Module | Definition]:
        found: list[Module | Definition] = [start]
        for segment in segments:
            modules = [each for each in found if isinstance(each, Module)]
            if segment == "crate":
                found = [self.root]
            elif segment == "super":
                found = [each.parent for each in modules if each.parent]
            elif segment != "self":
                found = [target for each in modules for target in self._names[each].get(segment, [])]
        return found


def _bind(names: Names, name: str, targets: list[Module | Definition], tables: dict[Module, Names]) -> bool:
    """Bind a name, or for `*` all that `tables` has for the target modules. Return whether anything was new."""
    if name == "*":
        modules = [target for target in targets if isinstance(target, Module)]
        # A module's own names come before those of a glob.
        new = {key: list(value) for each in modules for key, value in tables[each].items() if key not in names}
        names.update(new)
        return bool(new)
    unbound = [target for target in targets if target not in names.get(name, [])]
    if unbound and name != "_":
        names.setdefault(name, []).extend(unbound)
        return True
    return False


def _path_attribute(item: Item) -> str:
    """Return the file that `#[path = "..."]` names, or ""."""
    contents = (words_of(attribute_content(attribute)) for attribute in item.attributes)
    return next((words[-1].strip('"') for words in contents if words[:2] == ("path", "=")), "")
