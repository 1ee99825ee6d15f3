"""Adds a target to upnotch.toml, keeping the user's comments and what the file meant.

A target is a named config, in a table [targets.NAME]. It inherits the keys at the top of the file. So a file that has
no targets yet first gets its settings moved into a target of their own. `init --kernel` is the caller.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tomlkit
from msgspec.structs import replace
from tomlkit.items import Table

from upnotch.core import config_file
from upnotch.core.config import CONFIG_FILE, DEFAULT_TARGET, Config
from upnotch.core.errors import UsageError


def read(root: Path) -> tuple[str, dict[str, Config]]:
    """Return the text of upnotch.toml, and its configs by target. A file that is missing or has no keys has none."""
    file = root / CONFIG_FILE
    if file.is_symlink():
        raise UsageError(f"{CONFIG_FILE} is a link. Put a copy in its place.")
    if not file.exists():
        return "", {}
    content = file.read_bytes()
    configs = config_file.parse_all(content)
    text = content.decode("utf-8-sig")
    return text, configs if tomlkit.parse(text) else {}


def with_target(text: str, name: str, table: dict[str, Any], not_inherited: Mapping[str, Any]) -> str:
    """Return the file's text with a new target that has the settings in `table`.

    Where the top of the file sets a key of `not_inherited`, the target gets the value from `not_inherited` instead.
    """
    line_ending = "\r\n" if "\r\n" in text else "\n"
    text = text.replace("\r\n", "\n")
    earlier = config_file.parse_all(text.encode())
    # A file without targets has one config, which has no name.
    sole_config = earlier.pop("", None)
    if sole_config and tomlkit.parse(text):
        text = _as_default_target(text, sole_config)
        earlier = {DEFAULT_TARGET: sole_config}
    shared = tomlkit.parse(text).unwrap()
    # The user's spelling of the key is kept, since TOML would take another spelling for a second table.
    targets_key = next((key for key in shared if key.lower() == "targets"), "targets")
    addition = tomlkit.dumps({targets_key: {name: _overriding(table, shared, not_inherited)}})
    text = f"{text.rstrip()}\n\n{addition}".lstrip()
    if not _only_adds(text, name, earlier):
        raise UsageError(f"No target can be added to {CONFIG_FILE} as it is. Write each of its own as [targets.NAME].")
    return text.replace("\n", line_ending)


def _only_adds(text: str, name: str, earlier: Mapping[str, Config]) -> bool:
    """Whether the text is valid, has the new target, and means for each earlier one what the file meant before."""
    try:
        configs = config_file.parse_all(text.encode())
    except UsageError:
        return False
    # Each config lists all the targets of its file, and that list is bound to differ.
    return name in configs and all(
        target in configs and replace(configs[target], targets={}) == replace(config, targets={})
        for target, config in earlier.items()
    )


def _as_default_target(text: str, config: Config) -> str:
    """Move all that the file says into one target, so that no other inherits it."""
    document = tomlkit.parse(text)
    # This wraps the whole document, with its comments, as a plain table.
    target = Table(document, tomlkit.table().trivia, is_aot_element=False, is_super_table=False)
    # A target's results file would otherwise get the target's name.
    if "results" not in map(str.lower, document):
        target["results"] = config.results
    _forget_headers(target)
    return tomlkit.dumps({"targets": {DEFAULT_TARGET: target}})


def _forget_headers(table: Table) -> None:
    """Have tomlkit write the headers of this table and its subtables afresh, and not as they were first written."""
    table.display_name = None
    for _, item in table.value.body:
        if isinstance(item, Table):
            _forget_headers(item)


def _overriding(table: dict[str, Any], shared: Mapping[str, Any], not_inherited: Mapping[str, Any]) -> dict[str, Any]:
    """Return `table` with the value from `not_inherited` for each key there that `shared` sets and `table` lacks.

    `shared` is the top of the file, which every target inherits. Subtables are treated in the same way.
    """
    table = dict(table)
    for written_key, value in shared.items():
        key = written_key.lower()
        if key not in not_inherited:
            continue
        if isinstance(value, dict):
            table[key] = _overriding(table.get(key, {}), value, not_inherited[key])
        else:
            table.setdefault(key, not_inherited[key])
    return table
