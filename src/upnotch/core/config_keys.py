"""Checks the keys of upnotch.toml, and brings what people write into the form that the structs expect.

Letter case is forgiven, and so is one item in place of a list. An unknown key is refused, with the nearest known one.
"""

import sys
from typing import Any, TypeGuard, get_args, get_origin

import msgspec
from msgspec import Struct

from upnotch.core import notify_key
from upnotch.core.config import (
    Config,
    Decide,
    Direction,
    Gates,
    Guard,
    Holdout,
    Measure,
    Nature,
    Oracle,
    Rollback,
    Sandbox,
    config_error,
)

# The keys that take one of a few words, with those words. `kind` has none here, since only the languages know its
# values, and this package may not import them.
CHOICES = {
    "rollback": get_args(Rollback),
    "sandbox": get_args(Sandbox),
    "direction": get_args(Direction),
    "case_direction": get_args(Direction),
    "nature": get_args(Nature),
    "kind": (),
}

_TABLES: dict[str, type[Struct]] = {
    "gates": Gates,
    "measure": Measure,
    "decide": Decide,
    "oracle": Oracle,
    "holdout": Holdout,
}
# Every key by its full name, such as "scope" or "gates.test".
_KEYS = [
    *Config.__struct_fields__,
    notify_key.KEY,
    *(f"{table}.{key}" for table, struct in _TABLES.items() for key in struct.__struct_fields__),
]


def normalise(table: dict[str, Any], struct: type[Struct] = Config, prefix: str = "") -> dict[str, Any]:
    """Return a copy of a table that is ready to become `struct`. The prefix of an inner table is like "gates."."""
    list_keys = {field.name for field in msgspec.structs.fields(struct) if get_origin(field.type) is list}
    normalised: dict[str, Any] = {}
    for written, value in table.items():
        key = written.lower()
        if prefix + key not in _KEYS or "." in key:
            nearest = _nearest_key(prefix, key)
            raise config_error(f"unknown key `{prefix}{written}`. Did you mean `{nearest}`? Correct or remove it")
        if key in normalised:
            raise config_error(f"`{prefix}{key}` is set twice. Remove one")
        if isinstance(value, str) and "\0" in value:
            raise config_error(f"`{prefix}{key}` holds a NUL character. Remove it")
        normalised[key] = _normalise_value(key, value, takes_list=key in list_keys)
    return normalised


def _normalise_value(key: str, value: Any, takes_list: bool) -> Any:
    if isinstance(value, dict) and key in _TABLES:
        return normalise(value, _TABLES[key], f"{key}.")
    if isinstance(value, dict) and key == "guards":
        return {name: _normalise_guard(name, limits) for name, limits in value.items()}
    # This key takes a list of ports and sockets, so a lone port becomes a list of one.
    if isinstance(value, int) and key == "sandbox_connect":
        return [value]
    if isinstance(value, str) and takes_list:
        return [value]
    if isinstance(value, str) and key in CHOICES:
        return value.lower()
    return value


def _nearest_key(prefix: str, key: str) -> str:
    """Return the known key that is spelled most like `key`. In a tie, a key of the table `prefix` wins."""
    import difflib

    def likeness(known: str) -> tuple[float, bool]:
        table, _, name = known.rpartition(".")
        return difflib.SequenceMatcher(None, key, name).ratio(), table == prefix.rstrip(".")

    return max(_KEYS, key=likeness)


def _normalise_guard(name: str, limits: Any) -> Any:
    """Check a guard, which limits how much worse the number `name` may get, as a percentage or as a table of limits.

    Its values are checked here so that an error can name it.
    """
    if not isinstance(limits, dict):
        if not _is_percent(limits):
            raise config_error(
                f"`guards.{name}` is {limits!r}. Give the percent by which a keep may make it worse, as a plain number "
                "from 0 up, or a table such as { max = 500 }"
            )
        return limits
    normalised = {key.lower(): value.lower() if isinstance(value, str) else value for key, value in limits.items()}
    if len(normalised) < len(limits):
        raise config_error(f"`guards.{name}` has a key twice. Remove one")
    for key in normalised:
        if key not in Guard.__struct_fields__:
            raise config_error(f"unknown key `guards.{name}.{key}`. Use {', '.join(Guard.__struct_fields__)}")
    for key, value in normalised.items():
        _check_guard_value(name, key, value)
    return normalised


def _check_guard_value(name: str, key: str, value: object) -> None:
    if key == "direction":
        is_valid = value in get_args(Direction)
        wanted = '"lower" or "higher", for whichever is better'
    elif key in ("max", "min"):
        is_valid = _is_finite(value)
        wanted = "a finite number, in the unit that the measure prints"
    else:
        is_valid = _is_percent(value)
        wanted = "a percentage as a plain number from 0 up, such as 10"
    if not is_valid:
        raise config_error(f"`guards.{name}.{key}` is {value!r}. Give it {wanted}")


def _is_finite(value: object) -> TypeGuard[float]:
    """Whether a value is a number that a float can hold. TOML's integers may be larger."""
    return isinstance(value, int | float) and not isinstance(value, bool) and abs(value) <= sys.float_info.max


def _is_percent(value: object) -> bool:
    return _is_finite(value) and value >= 0
