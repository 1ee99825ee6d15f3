"""Finds the conditions, such as `cfg!(test)`, under which a Rust file's tests run other code than is measured.

With such a condition, a change could give the tests correct code and the benchmarks fast but wrong code. `refusals.py`
refuses each new one. The *measured* code is all that is compiled without tests too.
"""

from collections.abc import Iterator
from typing import NamedTuple

from upnotch.languages.rust.syntax.headers import ItemType
from upnotch.languages.rust.syntax.items import Source, attribute_content
from upnotch.languages.rust.syntax.tokens import Tokens, arguments, is_group, tree_at, unformatted, words_of

_CONDITION_NAMES = ("cfg", "cfg_attr", "cfg_select", "cfg_match")
# These settings differ between the build that is tested or linted and the build that is measured. `$` starts a macro's
# argument, which may stand for any setting.
_DIFFERING_SETTINGS = {"test", "doctest", "debug_assertions", "overflow_checks", "ub_checks", "clippy", "$"}
# `cfg_attr` may set these under any condition, since they do not change what code does.
_HARMLESS_ATTRIBUTES = (
    *("inline", "cold", "derive", "allow", "expect", "warn", "deny", "doc", "track_caller", "must_use"),
)
_WORDS_BEFORE_AN_IMPORTED_NAME = ("::", "{", ",", "use")


class BuildCondition(NamedTuple):
    """One condition, as a message shows it."""

    # This is the name of the item where it stands. It is empty if the item has none.
    item_name: str
    text: str


def conditions(source: Source) -> Iterator[BuildCondition]:
    """Yield the conditions in measured code and in inner attributes. Any `#![cfg]` counts: it can drop a whole file."""
    for item in source.items:
        is_inner_attribute = item.type is ItemType.INNER_ATTRIBUTE
        if is_inner_attribute and words_of(attribute_content(item.tokens))[:1] == ("cfg",):
            yield BuildCondition("", compact(item.tokens_with_attributes))
        elif is_inner_attribute or not item.is_for_tests:
            for text in _conditions_in(item.tokens_with_attributes):
                yield BuildCondition(item.name, text)


def compact(tokens: Tokens) -> str:
    """Return a condition or an attribute as one line, such as `cfg(any(test, unix))`, however it was formatted."""
    return "".join(unformatted(tokens)).replace(",", ", ")


def _conditions_in(tokens: Tokens) -> Iterator[str]:
    """Yield each condition on one of `_DIFFERING_SETTINGS`, at any depth in the tokens.

    An import such as `use std::cfg as other` counts too, since the new name would hide a condition.
    """
    words = words_of(tokens)
    for index, word in enumerate(words):
        if word not in _CONDITION_NAMES:
            continue
        if words[index : index + 2] == ("cfg", "as") and words[index - 1] in _WORDS_BEFORE_AN_IMPORTED_NAME:
            yield "name for cfg!"
        is_macro = words[index + 1 : index + 2] == ("!",)
        name = tokens[index : index + 2] if is_macro else [tokens[index]]
        # These are the brackets after the name, with all that they hold.
        group = tree_at(tokens, index + len(name))
        if not is_group(group) or (word == "cfg_attr" and _sets_only_harmless_attributes(group)):
            continue
        if _DIFFERING_SETTINGS.intersection(words_of(group)):
            yield compact([*name, *group])


def _sets_only_harmless_attributes(cfg_attr_arguments: Tokens) -> bool:
    _condition, *attributes = arguments(cfg_attr_arguments)
    return all(attribute[0].word in _HARMLESS_ATTRIBUTES for attribute in attributes if attribute)
