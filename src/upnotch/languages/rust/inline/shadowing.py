"""Finds the items that a change has added for tests and that would alter what the existing tests mean.

A new `#[cfg(test)] fn total()` hides the real `total` from the tests, say, though no old test was edited. Such an item
*shadows*, and `overlay.py` deletes it. The *baseline* is the file before the change. *Measured* items are those that
are compiled without tests too. An item's `words` are the texts of its tokens. `comparison.successors` maps each old
item to the new item that it has become.
"""

from collections.abc import Iterable, Iterator
from itertools import pairwise

from upnotch.languages.rust.inline.comparison import FileComparison
from upnotch.languages.rust.syntax.headers import ItemType, read_header
from upnotch.languages.rust.syntax.items import Item, attribute_content, names_after
from upnotch.languages.rust.syntax.tokens import Tokens, Words, tree_at, words_of

_TYPE_KEYWORDS = ("struct", "enum", "union")
_DEFINING_KEYWORDS = (*_TYPE_KEYWORDS, "fn", "const", "static", "type", "trait", "mod")
# The compiler calls the methods of these traits where no code names them.
_IMPLICIT_TRAITS = ("Drop", "Deref", "DerefMut")
# These make an item reach beyond its file. `unsafe` stands for `#[unsafe(no_mangle)]`.
_EXPORTING_ATTRIBUTES = ("macro_use", "macro_export", "no_mangle", "unsafe")
# After any other word, `impl` starts a type such as `impl Iterator`, and not an item.
_WORDS_BEFORE_AN_ITEM = ("{", "}", ";", "]")


def shadowing_items(comparison: FileComparison) -> list[Item]:
    """Return the added items that have to go. Imports are not among them, since those are compared path by path."""
    if not comparison.added_test_items:
        return []
    finder = _ShadowFinder(comparison)
    return [item for item in comparison.added_test_items if finder.is_shadowing(item)]


class _ShadowFinder:
    """Holds what has to be known of a whole file to judge each added item."""

    def __init__(self, comparison: FileComparison) -> None:
        self._comparison = comparison
        self._added = set(comparison.added_test_items)
        # No old code can depend on a type whose name the baseline does not have.
        defined_types = {name for item in self._added for name in names_after(_TYPE_KEYWORDS, item.words)}
        self._new_types = defined_types - {word for item in comparison.old.items for word in item.words}
        users = (*comparison.old_test_items, *comparison.measured_items)
        self._called_methods = {name for item in users for name in names_after((".", "::"), item.words)}
        self._unchanged_private_items = {
            new for old, new in comparison.successors.items() if old.words == new.words and not new.is_public
        }

    def is_shadowing(self, item: Item) -> bool:
        """Whether this added item could change what existing code does under test."""
        parent = item.parent
        if parent is None or item.type in (ItemType.USE, ItemType.INNER_ATTRIBUTE):
            return False
        if parent.type is not ItemType.MODULE:
            return self._is_shadowing_member(item, parent)
        if item.type is ItemType.IMPL:
            return _implements_implicit_trait(item.words) and not self._is_for_new_type(item.name)
        if self._holds_shadowing_impl(item):
            return True
        if parent in self._added:
            # The module is new too, so no existing code sees the names in it.
            return False
        return is_exported(item) or self._takes_used_name(item, parent)

    def _is_for_new_type(self, impl_name: str) -> bool:
        """Whether an `impl` named `Type` or `Trait for Type` is for a type that came with the new tests."""
        return impl_name.rpartition(" ")[2] in self._new_types

    def _is_shadowing_member(self, member: Item, parent: Item) -> bool:
        """Whether a new member of an `impl` or a trait takes the place of a method that is called."""
        if _is_trait_impl(parent.name):
            # A method that is added to an old `impl` of a trait replaces the trait's default.
            return parent not in self._added
        return member.name in self._called_methods and not self._is_for_new_type(parent.name)

    def _holds_shadowing_impl(self, item: Item) -> bool:
        """Whether an `impl` inside the item hides a called method, or has one of `_IMPLICIT_TRAITS`, for an old type.

        An `impl` takes effect everywhere, even from inside a function.
        """
        for header, body in _nested_impls(item.tokens):
            name = read_header([*header, *body], self._comparison.new.text).name
            methods = names_after(("fn",), words_of(body))
            hides_method = not _is_trait_impl(name) and bool(methods & self._called_methods)
            if (hides_method or _implements_implicit_trait(words_of(header))) and not self._is_for_new_type(name):
                return True
        return False

    def _takes_used_name(self, item: Item, module: Item) -> bool:
        """Whether the item defines a name that old tests or measured code in its module use."""
        if item in self._unchanged_private_items:
            # A helper that the measured code no longer needs may stay for its tests.
            users = self._comparison.measured_items
        else:
            # These are the old test items and the measured items inside the module, at any depth.
            users = self._comparison.items_that_see(module)
        # A new test is a function, so it is taken to hide a name only where that name is called.
        used = used_names(users, only_called=item.is_test)
        if item.type is not ItemType.MACRO_CALL:
            return item.name != "_" and item.name in used
        if item.is_test:
            return bool(names_after(_DEFINING_KEYWORDS, item.words) & used)
        # There is no telling what such a macro writes, so it is trusted only if the baseline's tests call it too.
        old_calls = (old.name for old in self._comparison.old_test_items if old.type is ItemType.MACRO_CALL)
        return bool(used) and item.name not in old_calls


def used_names(items: Iterable[Item], only_called: bool = False) -> set[str]:
    """Return the words that the items use, apart from the names of fields, methods and the functions they define.

    With `only_called`, a word counts only where `(` follows it.
    """
    names = set()
    for item in items:
        words = ["", *words_of(item.tokens_with_attributes), ""]
        for previous, word, following in zip(words, words[1:], words[2:], strict=False):
            if previous not in (".", "fn") and (following == "(" or not only_called):
                names.add(word)
    return names


def is_exported(item: Item) -> bool:
    """Whether other files may see the item, so that it could shadow a name that they use."""
    for attribute in item.attributes:
        content = attribute_content(attribute)
        if content and content[0].word in _EXPORTING_ATTRIBUTES:
            return True
    is_inside_tests = item.parent is not None and item.parent.is_for_tests
    return item.is_public and item.type is not ItemType.MODULE and not item.is_test and not is_inside_tests


def _is_trait_impl(impl_name: str) -> bool:
    return " for " in impl_name


def _implements_implicit_trait(header: Words) -> bool:
    return any(word in _IMPLICIT_TRAITS and following == "for" for word, following in pairwise(header))


def _nested_impls(tokens: Tokens) -> Iterator[tuple[Tokens, Tokens]]:
    """Yield the header and the body of each `impl` at any depth in a function or a macro."""
    words = words_of(tokens)
    for index, (previous, word) in enumerate(pairwise(words), start=1):
        if word == "impl" and previous in _WORDS_BEFORE_AN_ITEM and "{" in words[index:]:
            brace = words.index("{", index)
            yield tokens[index:brace], tree_at(tokens, brace)
