"""Decides which of the user's secret files go into checkouts: only the dotenv files that the project loads.

upnotch runs an agent's code in checkouts of its own. They get an untracked file only if it matches a pattern under
`carry` in the config, so `init` keeps that list as free of secrets as the project allows.
"""

import os
import re
from collections.abc import Collection
from pathlib import PurePosixPath
from typing import NamedTuple

from upnotch import languages
from upnotch.core import secrets
from upnotch.core.config import Config
from upnotch.execution import toolchains
from upnotch.languages import layout
from upnotch.repo.git import Git
from upnotch.repo.patterns import Patterns

# Besides the source, files with these endings may load a dotenv file or read its variables.
# "akefile" matches both Makefile and makefile.
_SETTINGS_ENDINGS = ("akefile", "package.json", "pyproject.toml", ".ini", ".cfg")
# These libraries and options load `.env` without being told its name.
_LOADERS = "dotenv|decouple|read_env|loadEnv"
_ASSIGNED_VARIABLE = re.compile(r"^\s*(?:export\s+)?([A-Za-z_]\w*)\s*=", re.MULTILINE)
_IN_INSTALLED_PACKAGE = re.compile("(node_modules|site-packages)/")
_COMMENT_STARTS = ("#", "//", "*")


class SecretFiles(NamedTuple):
    """The user's untracked files that hold secrets as a rule."""

    # These are all such files, by their paths from the repository's root.
    paths: list[str]
    # These are the dotenv files among `paths` that the project's code or commands load.
    loaded: list[str]
    # These are the files among `loaded` that set a variable which the project names.
    used: list[str]


def find(git: Git, config: Config) -> SecretFiles:
    """Return the user's untracked secret files, and which of them the project loads and uses."""
    untracked = git.paths("ls-files", "--others")
    paths = [path for path in untracked if secrets.is_secret_file(path) and not _IN_INSTALLED_PACKAGE.search(path)]
    loaded = [path for path in paths if _is_loaded(git, config, path)]
    return SecretFiles(paths, loaded, [path for path in loaded if _is_used(git, config, path)])


def _is_loaded(git: Git, config: Config, path: str) -> bool:
    """Whether this is a dotenv file that the project names, or `.env` in a project that uses a loader for it."""
    name = PurePosixPath(path).name
    if ".env" not in name:
        return False
    as_a_word = rf"""(^|[ "'/=]){re.escape(name)}($|[ "';)])"""
    return _mentions(git, config, f"{as_a_word}|{_LOADERS}" if name == ".env" else as_a_word)


def _is_used(git: Git, config: Config, path: str) -> bool:
    """Whether the project names any variable that this dotenv file sets."""
    names = _ASSIGNED_VARIABLE.findall((git.root / path).read_text("utf-8-sig", "replace"))
    return bool(names) and _mentions(git, config, rf"(^|[^A-Za-z0-9_])({'|'.join(names)})($|[^A-Za-z0-9_])")


def _mentions(git: Git, config: Config, pattern: str) -> bool:
    """Whether the tracked code, outside its comments, or one of the config's commands matches the pattern.

    Letter case does not count, since settings classes spell variables in small letters.
    """
    globs = [f"*{ending}" for ending in (*languages.suffixes(), *_SETTINGS_ENDINGS)]
    # upnotch has git take paths literally as a rule, and here they are globs.
    grep = git.using(GIT_LITERAL_PATHSPECS="0").run("grep", "-IhiE", "-e", pattern, "--", *globs)
    if any(not line.lstrip().startswith(_COMMENT_STARTS) for line in os.fsdecode(grep.stdout).splitlines()):
        return True
    return bool(re.search(pattern, toolchains.commands(config), re.IGNORECASE | re.MULTILINE))


def carry(patterns: list[str], secret_paths: Collection[str], needed: Collection[str]) -> list[str]:
    """Return the `patterns` for `carry`, changed to match the `needed` files and no other of the `secret_paths`.

    A secret file that lies in a carried folder is taken out by a pattern that starts with `!`.
    """
    # `layout.pattern` makes the pattern for one path. `path in Patterns(...)` tests whether the path matches.
    secret_patterns = {layout.pattern(path) for path in secret_paths}
    other_patterns = [pattern for pattern in patterns if pattern.removeprefix("!") not in secret_patterns]
    carried = Patterns(other_patterns)
    left_out = [f"!{layout.pattern(path)}" for path in secret_paths if path in carried and path not in needed]
    return [*other_patterns, *left_out, *map(layout.pattern, needed)]
