"""Refuses the changes to a Rust file's tests that cannot be undone: lost tests, and code that hides from the tests.

A proposed change has to pass the tests of the *baseline*, the commit that the run starts from. `overlay.py` undoes most
edits to those tests, and this module refuses the rest. A `FileComparison` has a file at the baseline (`old`) and after
the change (`new`), and `successors` maps each old item to the new item that it has become.
"""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import chain, pairwise

from upnotch.core.errors import Refusal
from upnotch.core.text import quote, some
from upnotch.languages.rust.inline.comparison import FileComparison
from upnotch.languages.rust.inline.conditions import compact, conditions
from upnotch.languages.rust.inline.doc_tests import doc_tests
from upnotch.languages.rust.syntax.items import Item, Source
from upnotch.languages.rust.syntax.tokens import words_of

_STANDARD_MACRO = re.compile(r"(debug_)?assert(_eq|_ne|_matches)?|panic|unreachable|matches|vec|format|test|cfg")
# `macro_rules ! name`, `macro name` or `as name`, in words with spaces between them.
_NAMES_A_MACRO = re.compile(r"\b(?:macro_rules !|macro|as) (\w+)")
# An attribute with one of these words can keep a test from running.
_SWITCHING_WORDS = {"ignore", "cfg"}
_QUOTED_DOC_TEST_LINES = 6


def refuse(comparisons: Mapping[str, FileComparison]) -> None:
    """Raise a refusal for the first fault in these changed files, which are given by path."""
    for path, comparison in comparisons.items():
        for fault in chain(_lost_tests(comparison), _lost_doc_tests(comparison), _redefined_macros(comparison)):
            raise Refusal("tests_failed", f"{path}: {fault}")
    _refuse_new_conditions(comparisons)


def _refuse_new_conditions(comparisons: Mapping[str, FileComparison]) -> None:
    """Refuse a condition such as `cfg!(test)` that the baseline does not have.

    Under such a condition the tests could get correct code, and the benchmarks fast but wrong code.
    """
    # The baseline's conditions are counted over all files together, so that code may move.
    allowed = Counter(condition for comparison in comparisons.values() for condition in conditions(comparison.old))
    for path, comparison in comparisons.items():
        for condition in conditions(comparison.new):
            if not allowed[condition]:
                place = f" at {some([condition.item_name])}" if condition.item_name else ""
                raise Refusal(
                    "tests_failed",
                    f"{path}: a new {some([condition.text])}{place} would let the tests "
                    "run other code than is measured. Take it out. `debug_assert!` is fine.",
                )
            allowed[condition] -= 1


def _lost_tests(comparison: FileComparison) -> Iterator[str]:
    """Describe each test of the baseline that is gone, or that a new attribute on it or around it switches off."""
    for test in comparison.old.items:
        if not test.is_test:
            continue
        name = some(["::".join([*test.enclosing_names, test.name])])
        if test not in comparison.successors:
            yield f"the test {name} was deleted, renamed or moved. Bring it back."
        for old in (test, *test.ancestors):
            if old in comparison.successors:
                for switch in _new_switches(old, comparison.successors[old]):
                    yield f"the test {name} is switched off by a new {some([switch])}. Take that out."


def _new_switches(old: Item, new: Item) -> Iterator[str]:
    """Yield the attributes that the item has gained and that can keep a test from running."""
    for attribute in new.attributes:
        if _SWITCHING_WORDS.intersection(words_of(attribute)) and compact(attribute) not in map(
            compact, old.attributes
        ):
            yield compact(attribute)


def _lost_doc_tests(comparison: FileComparison) -> Iterator[str]:
    """Describe each doc test of the baseline that the changed file no longer has, formatting aside."""
    remaining = Counter(test.identity for test in doc_tests(comparison.new))
    for test in doc_tests(comparison.old):
        if remaining[test.identity]:
            remaining[test.identity] -= 1
        else:
            yield f"a doc test was changed, moved or removed. Bring it back:{quote(test.text, _QUOTED_DOC_TEST_LINES)}"


def _redefined_macros(comparison: FileComparison) -> Iterator[str]:
    """Describe each new macro that has the name of a standard one, or of an assertion that the baseline calls."""
    called = {name for name, following in pairwise(comparison.old.words) if following == "!"}
    for name in _macro_names(comparison.new) - _macro_names(comparison.old):
        if _STANDARD_MACRO.fullmatch(name) or ("assert" in name and name in called):
            yield f"the macro {some([name])}! is redefined, which changes what the tests check. Give it another name."


def _macro_names(source: Source) -> Counter[str]:
    """Count the names that the file gives to macros, or may give by renaming an import."""
    # A word is the text of a token. String literals are left out, since their text might read like a definition.
    without_strings = " ".join(word for word in source.words if '"' not in word)
    return Counter(_NAMES_A_MACRO.findall(without_strings))
