"""Puts the tests inside one Rust file back as they were at the baseline, and leaves the rest of it alone.

The *baseline* (`old`) is the commit that a run starts from, and the *candidate* (`new`) is a proposed change, which
must be judged by the baseline's tests. An item is a function, a module, a `use` or the like. `comparison.successors`
maps each old item to the new item that it has become. A new name *shadows* if it takes the place of a name that
existing code uses. An item's `code` is its tokens whatever their formatting, and its `body_start` is the offset after
the `{` of a module, a trait or an `impl`. *Measured* items are those that are compiled without tests too.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from upnotch.languages.rust.inline.comparison import FileComparison
from upnotch.languages.rust.inline.shadowing import is_exported, shadowing_items, used_names
from upnotch.languages.rust.syntax.headers import Import, ItemType
from upnotch.languages.rust.syntax.items import Item, Source

_STANDARD_LIBRARY = ("std::", "core::", "alloc::")
_ALL_OF_SUPER = Import("super::*", "*")
_REST_OF_LINE_IS_BLANK = re.compile(r"[ \t\r]*(\n|$)")


class _TextEdit(NamedTuple):
    """Replaces the candidate's text between two offsets."""

    start: int
    end: int
    replacement: str


def restored(comparison: FileComparison) -> str:
    """Return the candidate's text with the baseline's tests in it. New tests stay, unless they disturb the old ones."""
    edits = [
        *_restorations(comparison),
        *(_removal(comparison.new, item) for item in shadowing_items(comparison)),
        *_import_edits(comparison),
    ]
    return _edited(comparison.new.text, edits)


def _edited(text: str, edits: Iterable[_TextEdit]) -> str:
    """Apply the edits to the text. An edit that starts inside an earlier edit is dropped."""
    parts = []
    position = 0
    for edit in sorted(edits, key=lambda edit: (edit.start, edit.end)):
        if edit.start >= position:
            parts += [text[position : edit.start], edit.replacement]
            position = edit.end
    return "".join([*parts, text[position:]])


def _restorations(comparison: FileComparison) -> Iterator[_TextEdit]:
    """Yield the edits that bring back each item for tests that the candidate has changed or deleted."""
    old_text = comparison.old.text
    for old in comparison.old_test_items:
        new = comparison.successors.get(old)
        if new is None:
            # A deleted test is not put back, since a test that was only moved would then be there twice: `refusals.py`
            # refuses that change. Imports are left to `_import_edits`.
            if old.type is not ItemType.USE and not _is_or_holds_test(old, comparison):
                yield from _insertion(comparison, old)
        elif old.body_start is not None and new.body_start is not None:
            # Both are a module, a trait or an `impl` with a body. Only the header is put back here, since this loop
            # comes to each item of the body by itself.
            if new.code != old.code:
                yield _TextEdit(new.start, new.body_start, old_text[old.start : old.body_start])
        elif new.code != old.code or old.body_start is not None or new.body_start is not None:
            yield _TextEdit(new.start, new.end, old_text[old.start : old.end])


def _is_or_holds_test(old: Item, comparison: FileComparison) -> bool:
    return any(item.is_test and old in (item, *item.ancestors) for item in comparison.old_test_items)


def _insertion(comparison: FileComparison, old: Item) -> Iterator[_TextEdit]:
    """Yield the edit that puts a deleted item back, if the module or `impl` that held it is still there."""
    offset = _place_for(comparison, old)
    if offset is not None:
        text = comparison.old.text
        space = text[_start_of_space_before(text, old.start) : old.start]
        yield _TextEdit(offset, offset, (space if "\n" in space else "\n") + text[old.start : old.end])


def _place_for(comparison: FileComparison, old: Item) -> int | None:
    """Return the offset in the candidate's text where the deleted item `old` belongs, or None if its parent is gone.

    That is after the nearest earlier sibling that is still there, or else at the start of the parent's body.
    """
    parent = comparison.successors.get(old.parent) if old.parent else None
    if parent is None or parent.body_start is None:
        return None
    if old.type is ItemType.INNER_ATTRIBUTE:
        return parent.body_start
    for sibling in reversed(_children(comparison.old, old.parent)):
        if sibling.end <= old.start and sibling in comparison.successors:
            return comparison.successors[sibling].end
    # Inner attributes and inner doc comments have to stay first.
    for sibling in _children(comparison.new, parent):
        if sibling.type is not ItemType.INNER_ATTRIBUTE:
            return _start_of_space_before(comparison.new.text, sibling.start)
    is_file = parent.parent is None
    return parent.end if is_file else parent.end - len("}")


def _removal(source: Source, item: Item) -> _TextEdit:
    """Return the edit that deletes an item. If nothing follows it on its line, the space before it goes too."""
    if _REST_OF_LINE_IS_BLANK.match(source.text, item.end):
        return _TextEdit(_start_of_space_before(source.text, item.start), item.end, "")
    return _TextEdit(item.start, item.end, "")


def _import_edits(comparison: FileComparison) -> Iterator[_TextEdit]:
    """Yield the edits that bring back the tests' imports, in each module where one is lost or a new one does harm.

    Imports are compared path by path, since rustfmt merges and sorts them, and a new test may need one more.
    """
    movable = _movable_imports(comparison)
    for old_module, module in comparison.successors.items():
        if module.type is not ItemType.MODULE or module.body_start is None:
            continue
        present = _imports_of(_children(comparison.new, module))
        old_uses = _uses_for_tests(comparison.old, old_module)
        new_uses = _uses_for_tests(comparison.new, module)
        old_imports = _imports_of(old_uses)
        harmless = old_imports | movable
        if _ALL_OF_SUPER in old_imports:
            # `use super::*` bound all of the outer module's names already, so importing one by name changes nothing.
            harmless |= {Import(f"super::{name}", name) for _, name in present}
        shadowing = _shadowing_imports(comparison, module, new_uses, harmless)
        if shadowing or old_imports - present:
            additions = _imports_of(new_uses) - old_imports - shadowing
            yield from _use_replacements(comparison, old_uses, new_uses, additions)


def _movable_imports(comparison: FileComparison) -> set[Import]:
    """Return the baseline's private imports that a candidate may move or copy into its tests.

    An import qualifies if it is from the standard library, or if it is no glob and the code outside the tests no longer
    uses its name.
    """
    private = _imports_of(item for item in comparison.old.items if not item.is_public)
    taken = used_names(comparison.measured_items) | {"*"}
    return {each for each in private if each.name not in taken or each.path.startswith(_STANDARD_LIBRARY)}


def _shadowing_imports(
    comparison: FileComparison, module: Item, new_uses: Sequence[Item], harmless: set[Import]
) -> set[Import]:
    """Return the imports in `new_uses` that are not `harmless`, and that bind a used name or reach other files."""
    doubtful = _imports_of(new_uses) - harmless
    if not doubtful:
        return set()
    # A glob may bind any name, and `as _` binds none.
    used = (used_names(comparison.items_that_see(module)) | {"*"}) - {"_"}
    # An exported `use`, such as a `pub` one outside a module of tests, could shadow a name in another file.
    exported = _imports_of(use for use in new_uses if is_exported(use))
    return {each for each in doubtful if each.name in used or each in exported}


def _use_replacements(
    comparison: FileComparison, old_uses: Sequence[Item], new_uses: Sequence[Item], additions: set[Import]
) -> Iterator[_TextEdit]:
    """Yield the edits that replace `new_uses` with the baseline's `old_uses`, and with a `use` for each addition."""
    if not new_uses:
        for use in old_uses:
            yield from _insertion(comparison, use)
        return
    lines = [comparison.old.text[use.start : use.end] for use in old_uses]
    lines += [f"#[cfg(test)] use {addition.path};" for addition in sorted(additions)]
    first, *others = new_uses
    if lines:
        text_before = comparison.new.text[: first.start]
        indentation = text_before[len(text_before.rstrip(" \t")) :]
        yield _TextEdit(first.start, first.end, f"\n{indentation}".join(lines))
    else:
        yield _removal(comparison.new, first)
    for use in others:
        yield _removal(comparison.new, use)


def _children(source: Source, parent: Item | None) -> list[Item]:
    return [item for item in source.items if item.parent is parent]


def _uses_for_tests(source: Source, module: Item) -> list[Item]:
    return [item for item in _children(source, module) if item.type is ItemType.USE and item.is_for_tests]


def _imports_of(items: Iterable[Item]) -> set[Import]:
    return {each for item in items for each in item.imports}


def _start_of_space_before(text: str, offset: int) -> int:
    """Return the offset at which the white space before `offset` begins."""
    return len(text[:offset].rstrip())
