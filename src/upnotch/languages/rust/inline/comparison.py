"""Finds what each item of a Rust file at the baseline has become in the candidate.

The *baseline* is the commit that a run starts from, and the *candidate* is a proposed change. upnotch matches their
items so that it can undo or refuse edits to the tests inside the file. An item is a function, a module, an `impl` or
the like. Its `address` is its own type and name, followed by those of the items around it.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from upnotch.languages.rust.syntax import items
from upnotch.languages.rust.syntax.headers import ItemType
from upnotch.languages.rust.syntax.items import Item, Source


@dataclass(frozen=True)
class FileComparison:
    """One file at the baseline (`old`) and in the candidate (`new`)."""

    old: Source
    new: Source
    # For each old item that is still there, this has the new item that it has become.
    successors: Mapping[Item, Item]

    @cached_property
    def old_test_items(self) -> Sequence[Item]:
        """The baseline's tests, and the other items that it compiles only for tests."""
        return [item for item in self.old.items if item.is_for_tests]

    @cached_property
    def added_test_items(self) -> Sequence[Item]:
        """The candidate's items for tests that were not items for tests at the baseline."""
        known = {self.successors.get(item) for item in self.old_test_items}
        return [item for item in self.new.items if item.is_for_tests and item not in known]

    @cached_property
    def measured_items(self) -> Sequence[Item]:
        """The candidate's items that are compiled without tests too."""
        return [item for item in self.new.items if not item.is_for_tests]

    def items_that_see(self, module: Item) -> list[Item]:
        """Return the code whose meaning a new name in this module could change.

        That includes measured code: under test, the name would take the place of one that it imports with `*`.
        """
        # An address runs from the item out to the file, so an item is in the module if its address ends in the
        # module's.
        depth = len(module.address)
        return [
            item for item in (*self.old_test_items, *self.measured_items) if item.address[-depth:] == module.address
        ]


def compare(baseline_text: str, candidate_text: str) -> FileComparison:
    """Parse both versions of a file, and pair their items."""
    old = items.parse(baseline_text)
    new = items.parse(candidate_text)
    # A macro that writes tests or makes their assertions is part of the tests, wherever it stands.
    macros = [item for item in old.items if item.type is ItemType.MACRO_DEFINITION]
    # An item's `words` are the texts of its tokens, so `#[test]` is four words.
    test_writers = {macro.name for macro in macros if "# [ test ]" in " ".join(macro.words)}
    assertions = {macro.name for macro in macros if macro.name.startswith("assert")}
    old = _with_test_macros_marked(old, test_writers, assertions)
    new = _with_test_macros_marked(new, test_writers, assertions)
    return FileComparison(old, new, _successors(old, new))


def _with_test_macros_marked(source: Source, test_writers: Collection[str], assertions: Collection[str]) -> Source:
    """Mark the named macros as being for tests, and mark each call of one of the `test_writers` as a test."""

    def marked(item: Item) -> Item:
        if item.type is ItemType.MACRO_CALL and item.name in test_writers:
            return replace(item, is_test=True, is_for_tests=True)
        if item.type is ItemType.MACRO_DEFINITION and (item.name in test_writers or item.name in assertions):
            return replace(item, is_for_tests=True)
        return item

    return replace(source, items=[marked(item) for item in source.items])


def _successors(old: Source, new: Source) -> dict[Item, Item]:
    """Return, for each old item, the new item that has the same address.

    Several items may share an address: under different `cfg`s, or as calls of one macro. So the most alike are paired
    first: those with the same code, then those that agree in being for tests or not, and then the rest. A `use` has no
    name, and is paired only with its exact copy.
    """
    rounds: list[Callable[[Item, Item], bool]] = [
        lambda old_item, new_item: old_item.code == new_item.code,
        lambda old_item, new_item: old_item.type is not ItemType.USE and old_item.is_for_tests == new_item.is_for_tests,
        lambda old_item, _: old_item.type is not ItemType.USE,
    ]
    unpaired = defaultdict(list)
    for item in new.items:
        unpaired[item.address].append(item)
    successors: dict[Item, Item] = {}
    for are_alike in rounds:
        for old_item in old.items:
            if old_item in successors:
                continue
            namesakes = unpaired[old_item.address]
            successor = next((item for item in namesakes if are_alike(old_item, item)), None)
            if successor:
                successors[old_item] = successor
                namesakes.remove(successor)
    return successors
