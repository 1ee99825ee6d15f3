"""Decides which of the user's secret files go into checkouts: only the dotenv files that the project loads."""

import os
import re
from collections.abc import Collection
from pathlib import PurePosixPath

from upnotch.core import secrets
from upnotch.core.config import Config
from upnotch.execution import toolchains
from upnotch.repo.git import Git
from upnotch.repo.patterns import Patterns
from upnotch.setup import layout

_CODE = [f"*{ending}" for ending in (*layout.SOURCE, "akefile", "package.json", "pyproject.toml", ".ini", ".cfg")]
# Libraries and options that load `.env` without being told its name.
_LOADERS = "dotenv|decouple|read_env|loadEnv"
_VARIABLE = re.compile(r"^\s*(?:export\s+)?([A-Za-z_]\w*)\s*=", re.MULTILINE)


def secret_files(git: Git) -> list[str]:
    """Return the untracked files that hold secrets as a rule, less those of installed packages."""
    found = filter(secrets.is_secret_file, git.paths("ls-files", "--others"))
    return [path for path in found if not re.search("(node_modules|site-packages)/", path)]


def loaded(git: Git, config: Config, secret_paths: Collection[str]) -> list[str]:
    """Return the dotenv files among `secret_paths` that the project's code or commands load."""
    found = []
    for path in secret_paths:
        name = PurePosixPath(path).name
        named = rf"""(^|[ "'/=]){re.escape(name)}($|[ "';)])"""
        if ".env" in name and _mentions(git, config, f"{named}|{_LOADERS}" if name == ".env" else named):
            found.append(path)
    return found


def is_used(git: Git, config: Config, path: str) -> bool:
    """Whether the project names one of the file's variables. Settings classes spell them in small letters."""
    names = _VARIABLE.findall((git.root / path).read_text("utf-8-sig", "replace"))
    return bool(names) and _mentions(git, config, rf"(^|[^A-Za-z0-9_])({'|'.join(names)})($|[^A-Za-z0-9_])")


def _mentions(git: Git, config: Config, pattern: str) -> bool:
    """Comments do not count."""
    found = git.using(GIT_LITERAL_PATHSPECS="0").run("grep", "-IhiE", "-e", pattern, "--", *_CODE).stdout
    lines = [line for line in os.fsdecode(found).splitlines() if not line.lstrip().startswith(("#", "//", "*"))]
    return bool(lines or re.search(pattern, toolchains.commands(config), re.IGNORECASE | re.MULTILINE))


def carry(patterns: list[str], secret_paths: Collection[str], needed: Collection[str]) -> list[str]:
    """Return `carry` with the needed secret files, and with none of the others, whatever folder they are in."""
    own = {layout.pattern(path) for path in secret_paths}
    others = [pattern for pattern in patterns if pattern.removeprefix("!") not in own]
    carried = Patterns(others)
    left_out = [f"!{layout.pattern(path)}" for path in secret_paths if path in carried and path not in needed]
    return [*others, *left_out, *map(layout.pattern, needed)]
