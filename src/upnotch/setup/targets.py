"""Adds a target to upnotch.toml, keeping the user's comments and what the file meant."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.items import Table

from upnotch.core import config_file
from upnotch.core.config import CONFIG_FILE, DEFAULT_TARGET, Config
from upnotch.core.errors import UsageError


def read(root: Path) -> tuple[str, dict[str, Config]]:
    """The file's text and its configs, if there is one."""
    if (file := root / CONFIG_FILE).is_symlink():
        raise UsageError(f"{CONFIG_FILE} is a link. Put a copy in its place.")
    if not file.exists():
        return "", {}
    content = file.read_bytes()
    found = config_file.parse_all(content)
    text = content.decode("utf-8-sig")
    return text, found if tomlkit.parse(text) else {}


def with_target(text: str, name: str, table: dict[str, Any], unset: Mapping[str, Any]) -> str:
    """`unset` has the values for keys that the new target must not inherit."""
    ending = "\r\n" if "\r\n" in text else "\n"
    text = text.replace("\r\n", "\n")
    before = config_file.parse_all(text.encode())
    if "" in before and tomlkit.parse(text):
        text, before = _as_target(text, before[""]), {DEFAULT_TARGET: before[""]}
    shared = tomlkit.parse(text).unwrap()
    key = next((key for key in shared if key.lower() == "targets"), "targets")
    text = f"{text.rstrip()}\n\n{tomlkit.dumps({key: {name: _overriding(table, shared, unset)}})}".lstrip()
    try:
        after = config_file.parse_all(text.encode())
    except UsageError:
        after = {}
    for config in (*before.values(), *after.values()):
        config.targets = {}
    if name not in after or any(after.get(known) != config for known, config in before.items() if known):
        raise UsageError(f"No target can be added to {CONFIG_FILE} as it is. Write each of its own as [targets.NAME].")
    return text.replace("\n", ending)


def _as_target(text: str, config: Config) -> str:
    """All that the file says, moved into one target, so that no other inherits it."""
    document = tomlkit.parse(text)
    own = Table(document, tomlkit.table().trivia, is_aot_element=False, is_super_table=False)
    if "results" not in map(str.lower, document):
        own["results"] = config.results
    _forget_headers(own)
    return tomlkit.dumps({"targets": {DEFAULT_TARGET: own}})


def _forget_headers(table: Table) -> None:
    """tomlkit would print each as it was written."""
    table.display_name = None
    for _, item in table.value.body:
        if isinstance(item, Table):
            _forget_headers(item)


def _overriding(table: dict[str, Any], shared: Mapping[str, Any], unset: Mapping[str, Any]) -> dict[str, Any]:
    table = dict(table)
    for key, value in ((key.lower(), value) for key, value in shared.items() if key.lower() in unset):
        if isinstance(value, dict):
            table[key] = _overriding(table.get(key, {}), value, unset[key])
        else:
            table.setdefault(key, unset[key])
    return table
