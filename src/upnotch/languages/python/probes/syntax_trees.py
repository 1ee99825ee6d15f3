"""Remembers the source of each tree that `ast.parse` returns, so that a tree is recorded as that source.

Linters and other tools take such trees. A pickled tree could be neither written in a benchmark nor varied. A spec
describes a value as JSON, and that of a tree is `["syntax", [source], options of ast.parse]`.
"""

from __future__ import annotations

import ast
import functools
import weakref
from typing import Any

from ....oracle.portable.schema import Spec

_parse = ast.parse
_specs: weakref.WeakKeyDictionary[ast.AST, Spec] = weakref.WeakKeyDictionary()


def watch_parsing() -> None:
    """Have `ast.parse` note its sources from now on."""

    @functools.wraps(_parse)
    def parse(source: Any, filename: Any = "<unknown>", mode: str = "exec", **options: Any) -> Any:
        tree = _parse(source, filename, mode, **options)
        if type(source) is str:
            _specs[tree] = ["syntax", [source], options if mode == "exec" else {"mode": mode, **options}]
        return tree

    ast.parse = parse


def spec_of(value: Any) -> Spec:
    """Return the spec of a tree that is still as it was parsed, and None for any other value."""
    if not issubclass(type(value), ast.mod) or value not in _specs:
        return None
    _tag, (source,), options = _specs[value]
    is_plain = all(type(option) in (str, bool, int) for option in options.values())
    return _specs[value] if is_plain and _content(value) == _content(_parse(source, **options)) else None


def _content(tree: ast.AST) -> tuple[str, list[int]]:
    """Return what differs once a tree has been edited, or its nodes have got further fields, such as their parents."""
    return ast.dump(tree, include_attributes=True), [len(vars(node)) for node in ast.walk(tree)]
