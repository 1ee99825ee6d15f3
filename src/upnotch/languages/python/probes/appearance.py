"""Reads texts and the names of public attributes, alike for the views of values and for their digests."""

from __future__ import annotations

import os
import re
from typing import Any

from .float_sums import checksum

_MOST_ATTRIBUTES = 60
# A longer text is shown by its beginning, its length and a checksum.
_MOST_CHARACTERS = 2_000
_LEADING_CHARACTERS = 200
_CHECKOUT = os.getcwd()
_TMP = os.environ.get("TMPDIR", "/tmp")
# This matches an object's address in a text, such as 0x7f3a2c1d9e80 or 139887264521856.
_ADDRESS = re.compile(r"\b0x[0-9a-fA-F]{6,}\b|\b\d{14,15}\b")
# The objects of these modules are viewed without their attributes.
_VALUE_MODULES = ("datetime", "decimal", "fractions", "pathlib", "uuid", "re")
# The objects of these modules are a database's machinery. They lead to the whole application, and two queries that look
# different may well give the same rows.
_MACHINERY_MODULES = (
    *("sqlalchemy.sql.", "sqlalchemy.orm.", "sqlalchemy.engine.base", "sqlalchemy.ext.asyncio."),
    *("flask_sqlalchemy.extension", "flask_sqlalchemy.query", "flask_sqlalchemy.session", "sqlmodel.sql."),
)

# This remembers, for each class, the names of its methods and of its private members.
_unviewed_names: dict[type, set[str]] = {}


def is_simple(value: Any) -> bool:
    """Whether this is a built-in object, or a value such as a date or a path, whose attributes say nothing new."""
    module = type(value).__module__
    return module == "builtins" or module.partition(".")[0] in _VALUE_MODULES


def is_machinery(value: Any) -> bool:
    """Whether this is a query, a session, a table or the like. A list of related rows is none."""
    return type(value).__module__.startswith(_MACHINERY_MODULES) and not isinstance(value, (list, set, dict, str))


def has_own_text(value: Any) -> bool:
    value_type: Any = type(value)
    return value_type.__str__ is not object.__str__


def without_paths(text: str) -> str:
    """Return a text without the paths that differ from checkout to checkout."""
    return text.replace(_TMP, "$TMPDIR").replace(_CHECKOUT, ".") if "/" in text else text


def text_view(text: str) -> str:
    text = without_paths(text)
    if len(text) <= _MOST_CHARACTERS:
        return text
    return f"{text[:_LEADING_CHARACTERS]}… ({len(text)} characters, checksum {checksum(text)})"


def public_attributes(value: Any) -> list[str]:
    value_type = type(value)
    if value_type not in _unviewed_names:
        _unviewed_names[value_type] = {name for name in dir(value_type) if _is_unviewed(value_type, name)}
    names = set(dir(value)) - _unviewed_names[value_type]
    return sorted(name for name in names if not name.startswith("_"))[:_MOST_ATTRIBUTES]


def _is_unviewed(value_type: type, name: str) -> bool:
    try:
        return name.startswith("_") or callable(getattr(value_type, name, None))
    except Exception:
        # This is a property of the class, such as a model's `query`, which fails outside an application.
        return True


def without_addresses(text: str) -> str:
    return _ADDRESS.sub("0x", text)
