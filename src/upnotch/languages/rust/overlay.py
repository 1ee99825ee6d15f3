"""Puts the tests inside one Rust file back as they were at the baseline, and leaves the rest of it alone. No I/O."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise

from upnotch.languages.rust import syntax
from upnotch.languages.rust.syntax import Item, Source

_TYPES = ("struct", "enum", "union")
_DEFINES = (*_TYPES, "fn", "const", "static", "type", "trait", "mod")
_STANDARD = ("std::", "core::", "alloc::")
# Replace the text between two places.
Edit = tuple[int, int, str]


class Comparison:
    def __init__(self, baseline: str, candidate: str) -> None:
        self.old, self.new = Source(baseline), Source(candidate)
        # Macros that write tests or make their assertions are part of them, wherever they stand.
        macros = [item for item in self.old.items if item.kind == "macro"]
        writers = {macro.name for macro in macros if "# [ test ]" in " ".join(macro.words)}
        helpers = writers | {macro.name for macro in macros if macro.name.startswith("assert")}
        for item in (*self.old.items, *self.new.items):
            item.runs |= item.kind == "!" and item.name in writers
            item.is_for_tests |= item.runs or (item.kind == "macro" and item.name in helpers)
        # What each item of the baseline has become.
        self.became = self._match()
        self._tests = [item for item in self.old.items if item.is_for_tests]
        self._measured = [item for item in self.new.items if not item.is_for_tests]
        known = set(map(self.became.get, self._tests))
        self.added = [item for item in self.new.items if item.is_for_tests and item not in known]

    def _match(self) -> dict[Item, Item]:
        found: dict[Item, Item] = {}
        free = defaultdict(list)
        for item in self.new.items:
            free[item.key].append(item)
        # Several may have one name: under different `cfg`s, or as calls of one macro.
        likenesses: list[Callable[[Item], object]] = [
            lambda item: item.code,
            lambda item: item if item.kind == "use" else item.is_for_tests,
            lambda item: item if item.kind == "use" else None,
        ]
        for likeness in likenesses:
            for old in (item for item in self.old.items if item not in found):
                if new := next((item for item in free[old.key] if likeness(item) == likeness(old)), None):
                    free[old.key].remove(found.setdefault(old, new))
        return found

    def restored(self) -> str:
        text = self.new.text
        edits = [*self._restorations(), *map(self._removal, self._intruders()), *self._imports()]
        parts: list[str] = []
        at = 0
        for start, end, replacement in sorted(edits, key=lambda edit: edit[:2]):
            if start >= at:
                parts += text[at:start], replacement
                at = end
        return "".join([*parts, text[at:]])

    def _restorations(self) -> Iterator[Edit]:
        for old in self._tests:
            if new := self.became.get(old):
                if new.code != old.code or (new.body is None) != (old.body is None):
                    has_bodies = old.body is not None and new.body is not None
                    old_end, new_end = (old.body or 0, new.body or 0) if has_bodies else (old.end, new.end)
                    yield new.start, new_end, self.old.text[old.start : old_end]
            # A test that is gone is refused instead. Putting it back might give two of it.
            elif old.kind != "use" and not any(i.runs and old in (i, *i.ancestors) for i in self._tests):
                yield from self._insertion(old)

    def _insertion(self, old: Item) -> Iterator[Edit]:
        """After what came before it."""
        if old.parent and (parent := self.became.get(old.parent)) and parent.body is not None:
            before = [i for i in self.old.items if i.parent is old.parent and i.end <= old.start and i in self.became]
            # Inner attributes and inner doc comments have to stay first.
            first = next((i for i in self.new.items if i.parent is parent and i.kind != "#!"), None)
            ahead = _without_space(self.new.text, first.start) if first else parent.end - bool(parent.parent)
            at = parent.body if old.kind == "#!" else self.became[before[-1]].end if before else ahead
            space = self.old.text[_without_space(self.old.text, old.start) : old.start]
            yield at, at, (space if "\n" in space else "\n") + self.old.text[old.start : old.end]

    def _removal(self, item: Item) -> Edit:
        ends_line = re.compile(r"[ \t\r]*(\n|$)").match(self.new.text, item.end)
        return _without_space(self.new.text, item.start) if ends_line else item.start, item.end, ""

    def _seen_by(self, place: Item) -> list[Item]:
        """The code whose meaning a new name in this module could change.

        That includes measured code: under test, the name would take the place of one that it imports with `*`.
        """
        key = place.key
        return [item for item in (*self._tests, *self._measured) if item.key[-len(key) :] == key]

    def _intruders(self) -> Iterator[Item]:
        """New items for tests that would change what the baseline's tests mean."""
        added = set(self.added)
        new_types = {name for item in added for word, name in pairwise(item.words) if word in _TYPES}
        new_types -= {word for item in self.old.items for word in item.words}
        users = (*self._tests, *self._measured)
        methods = {name for item in users for word, name in pairwise(item.words) if word in (".", "::")}
        # A helper that the measured code no longer needs may stay for its tests.
        retired = {new for old, new in self.became.items() if old.words == new.words and new.words[:1] != ("pub",)}
        for item in self.added:
            if not (parent := item.parent) or item.kind in ("use", "#!"):
                continue
            if parent.kind != "mod":
                is_own = parent.name.rpartition(" ")[2] in new_types
                # A method that is added to an old `impl` of a trait replaces the trait's default.
                is_amiss = parent not in added if " for " in parent.name else item.name in methods and not is_own
            elif item.kind == "impl":
                is_amiss = _acts_unasked(item.name) and item.name.rpartition(" ")[2] not in new_types
            elif _adds_methods(item, new_types, methods):
                is_amiss = True
            elif parent in added:
                is_amiss = False
            else:
                used = _names(self._measured if item in retired else self._seen_by(parent), only_called=item.runs)
                is_amiss = _is_exported(item) or bool(self._defined(item, used) & used)
            if is_amiss:
                yield item

    def _defined(self, item: Item, used: set[str]) -> set[str]:
        if item.kind != "!":
            return {item.name} - {"_"}
        # There is no telling what a macro writes, unless its call shows it.
        if not item.runs:
            return set() if any(test.kind == "!" and test.name == item.name for test in self._tests) else used
        return {name for word, name in pairwise(item.words) if word in _DEFINES}

    def _imports(self) -> Iterator[Edit]:
        """Compared path by path, since rustfmt merges and sorts them, and a new test may need one more."""
        # What only the tests still need, they may now import themselves.
        private = _paths(item for item in self.old.items if item.kind == "use" and item.words[0] != "pub")
        taken = _names(self._measured) | {"*"}
        movable = {(path, name) for path, name in private if name not in taken or path.startswith(_STANDARD)}
        for old_place, place in self.became.items():
            if place.kind != "mod" or place.body is None:
                continue
            old, new = (
                [item for item in source.items if item.parent is parent and item.kind == "use"]
                for source, parent in ((self.old, old_place), (self.new, place))
            )
            old, present, new = _for_tests(old), _paths(new), _for_tests(new)
            harmless = _paths(old) | movable
            harmless |= {(f"super::{name}", name) for _, name in present if ("super::*", "*") in _paths(old)}
            fresh = _paths(new) - harmless
            used = _names(self._seen_by(place)) | {"*"} if fresh else set()
            intruding = {path for path in fresh if path[1] in used and path[1] != "_"}
            intruding |= fresh & _paths(filter(_is_exported, new))
            if intruding or _paths(old) - present:
                yield from self._old_imports(old, new, _paths(new) - _paths(old) - intruding)

    def _old_imports(self, old: list[Item], new: list[Item], more: set[tuple[str, str]]) -> Iterator[Edit]:
        texts = [self.old.text[item.start : item.end] for item in old]
        texts += [f"#[cfg(test)] use {path};" for path, _ in sorted(more)]
        if not new:
            yield from (edit for item in old for edit in self._insertion(item))
        elif texts:
            space = "\n" + re.split(r"[^ \t]", self.new.text[: new[0].start])[-1]
            yield new[0].start, new[0].end, space.join(texts)
        yield from map(self._removal, new[bool(texts) :])


def _names(items: Iterable[Item], only_called: bool = False) -> set[str]:
    """Those that they use, less fields and methods."""
    found = set()
    for item in items:
        words = ["", *item.all_words, ""]
        for before, word, after in zip(words, words[1:], words[2:], strict=False):
            if before not in (".", "fn") and (after == "(" or not only_called):
                found.add(word)
    return found


def _for_tests(items: Iterable[Item]) -> list[Item]:
    return [item for item in items if item.is_for_tests]


def _paths(uses: Iterable[Item]) -> set[tuple[str, str]]:
    return {path for item in uses for path in syntax.imports(item)}


def _without_space(text: str, at: int) -> int:
    return len(text[:at].rstrip())


def _is_exported(item: Item) -> bool:
    """Whether other files may see it, and so have a name of theirs shadowed."""
    names = {name for attribute in item.attributes for name in attribute[2:3]}  # an unclosed `#[` has none
    if names & {"macro_use", "macro_export", "no_mangle", "unsafe"}:
        return True
    is_in_tests = bool(item.parent and item.parent.is_for_tests)
    return item.words[:1] == ("pub",) and item.kind != "mod" and not item.runs and not is_in_tests


def _acts_unasked(implementation: str) -> bool:
    return implementation.startswith(("Drop for ", "Deref for ", "DerefMut for "))


def _adds_methods(item: Item, new_types: set[str], methods: set[str]) -> bool:
    """An `impl` counts everywhere, even from inside a function."""
    words, closings = item.words, syntax.partners(item.words)
    for n, word in enumerate(words):
        if word == "impl" and words[n - 1] in ("{", "}", ";", "]") and "{" in words[n:]:
            opening = words.index("{", n)
            name, body = syntax.implemented(words[n:opening]), words[opening : closings.get(opening)]
            shadows = " for " not in name and any(a == "fn" and b in methods for a, b in pairwise(body))
            if (shadows or _acts_unasked(name)) and name.rpartition(" ")[2] not in new_types:
                return True
    return False
