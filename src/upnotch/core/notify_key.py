"""The `notify` key of upnotch.toml, which names the command that gets a run's notices.

It has no bearing on any verdict, and may hold the address of a webhook. So it is no part of a `Config`: the user can
change it in the middle of a run, and it is taken out of the file before others get to see that.
"""

import os
import re
import tomllib
from typing import Any

from upnotch.core import secrets

KEY = "notify"

# Whoever knows the path of a webhook can post to it. ntfy's addresses are often written with no scheme.
_ADDRESS = re.compile(r"""(?:[a-z][a-z\d+]*://[^\s"'/]+|(?<![\w./-])ntfy\.[\w.]+)[/?][^\s"'`;|)\\]+""")


def is_only_difference(old: str, new: str) -> bool:
    """Whether two config files have different commands, and all their other settings are the same."""
    (old_command, old_settings), (new_command, new_settings) = _split(old), _split(new)
    return old_command != new_command and old_settings == new_settings


def learn_secrets(command: str) -> None:
    """Have the addresses and the keys in this command hidden from all further output."""
    expanded = os.path.expandvars(command)
    secrets.learn({"command": expanded})
    for address in _ADDRESS.findall(expanded):
        secrets.learn({"WEBHOOK": address})


def _split(text: str) -> tuple[object, dict[str, Any] | None]:
    """Return the key's value and the file's other settings. Both are None for a text that is not TOML."""
    try:
        table = tomllib.loads(text.removeprefix("\ufeff"))
    except tomllib.TOMLDecodeError:
        return None, None
    command = next((value for key, value in table.items() if key.lower() == KEY), None)
    return command, {key: value for key, value in table.items() if key.lower() != KEY}
