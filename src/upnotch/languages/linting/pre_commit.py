"""Reads the hooks of pre-commit, so that their tools can be run without it.

pre-commit itself would want the network, and write to its cache. So each hook's tool is run directly, with the hook's
arguments and on the hook's files. Where pre-commit has installed the hook, that very copy of the tool is used.
"""

import contextlib
import os
import re
import shlex
import sqlite3
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from upnotch.languages.linting.tools import FILES, Linter

CONFIG = ".pre-commit-config.yaml"
INSTALL = "pre-commit install-hooks"

_COMMIT_STAGES = {"commit", "pre-commit", "manual"}
# These lines do the work of two common hooks, where pre-commit has not installed them.
_STAND_INS = {
    "trailing-whitespace": r"perl -pi -e 's/[ \t]+(?=\r?$)//'",
    "end-of-file-fixer": r"perl -0777 -pi -e 's/(?<=[^\r\n])(\r?\n)?[\r\n]*\z/$1 || qq(\n)/e'",
}
# Hooks that have not been installed are named as unchecked, but for these, which are about no source file's content.
_OF_NO_CONCERN = re.compile(
    r"check-.*|no-commit-to-branch|validate-.*|.*(yaml|toml|json|notebook|nbstrip|actionlint).*"
    r"|.*(requirements|pyproject|setup-cfg|tox-ini|submodules|zizmor|hadolint).*"
)


class Hook(NamedTuple):
    """One hook, with the fields of the project's config laid over those of its installed manifest."""

    id: str
    fields: dict[str, Any]
    # This is the version that the config asks for, if its `rev` is one.
    version: str
    # This is the folder in which pre-commit has installed it, if it has.
    environment: str
    # The config as a whole may also choose and exclude files.
    only: str
    excluded: str

    @property
    def entry(self) -> str:
        return str(self.fields.get("entry", ""))

    @property
    def takes_files(self) -> bool:
        return self.fields.get("pass_filenames") is not False

    def arguments(self, by_default: str = "") -> str:
        listed = self.fields.get("args")
        return shlex.join(map(str, listed)) if isinstance(listed, list) else by_default

    def applied_to(self, linter: Linter) -> Linter:
        """Return the linter with this hook's choice of files, its version and its installation."""
        only = [pattern for pattern in (self.only, self.fields.get("files")) if pattern]
        excluded = [pattern for pattern in (self.excluded, self.fields.get("exclude")) if pattern]
        return linter._replace(
            only="^" + "".join(f"(?=.*?{_as_group(pattern)})" for pattern in only),
            excluded="|".join(map(_as_group, excluded)) or "^$",
            hook=self.id,
            pinned=self.version,
            environment=self.environment,
        )


def yaml_of(text: str) -> Any:
    """Return what a YAML text holds, or None if it is empty or broken."""
    if not text:
        return None
    import yaml

    try:
        return yaml.load(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader))
    except (yaml.YAMLError, ValueError):
        return None


def hooks(config_text: str) -> list[Hook]:
    """Return the hooks that run on a commit."""
    config = yaml_of(config_text)
    if not isinstance(config, dict):
        return []
    found = []
    for repo in _tables(config.get("repos")):
        revision = str(repo.get("rev", ""))
        version = re.fullmatch(r"v?(\d+(?:\.\d+)+)", revision)
        for fields in _tables(repo.get("hooks")):
            folder = _installation(str(repo.get("repo")), revision, fields.get("additional_dependencies") or [])
            fields = _in_manifest(folder, fields.get("id")) | fields
            if repo.get("repo") != "meta" and _COMMIT_STAGES.intersection(fields.get("stages") or _COMMIT_STAGES):
                chosen = (str(config.get("files") or ""), str(config.get("exclude") or ""))
                found.append(Hook(str(fields.get("id")), fields, version[1] if version else "", folder, *chosen))
    return found


def linters_of(others: Iterable[Hook], paths: Iterable[str]) -> list[Linter]:
    """Return a linter for each of these hooks, whose tools no language knows. A hook may rewrite files, or fail."""
    linters = []
    for hook in others:
        is_local = hook.fields.get("language") in ("system", "script", "unsupported", "unsupported_script")
        if not hook.takes_files or hook.fields.get("stages") == ["manual"]:
            continue
        if hook.entry and (hook.environment or is_local) and hook.fields.get("language") not in ("pygrep", "fail"):
            entry = f"./{hook.entry}" if "script" in hook.fields.get("language", "") else hook.entry
            command = " ".join(filter(None, [entry, hook.arguments(), FILES]))
            linter = Linter(hook.id, "", command, probe=f"command -v {entry.split()[0]}", install=INSTALL)
        elif hook.id in _STAND_INS:
            linter = Linter(hook.id, "", f"{_STAND_INS[hook.id]} {FILES}", probe="command -v perl", install=INSTALL)
        elif not (hook.environment or _OF_NO_CONCERN.fullmatch(hook.id)):
            linter = Linter(hook.id, hook.id, "", probe="false", install=INSTALL)
        else:
            continue
        suffixes = {Path(path).suffix for path in paths if _has_types(hook, path)}
        linters.append(hook.applied_to(linter)._replace(suffixes=tuple(filter(None, suffixes)), pinned=""))
    return linters


def _as_group(pattern: object) -> str:
    """Return a regular expression as a part of a larger one. One that is broken matches nothing."""
    flags, rest = re.findall(r"(?s)\A\s*(?:\(\?([a-z]+)\))?(.*)", str(pattern))[0]
    # Under the flag x, the pattern may end with a comment.
    group = f"(?{flags}:{rest}\n)" if "x" in flags else f"(?{flags}:{rest})"
    try:
        return re.compile(group).pattern
    except re.error:
        return "(?!)"


def _tables(value: object) -> list[dict[str, Any]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def _installation(repo: str, revision: str, dependencies: Iterable[object]) -> str:
    """Return the folder in which pre-commit has installed this repository with these further packages, if it has."""
    usual = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "pre-commit")
    index = Path(os.environ.get("PRE_COMMIT_HOME") or usual, "db.db").absolute()
    if not index.is_file():
        return ""
    # pre-commit's index names an installation by the repository, and then by the packages, in an order that has varied.
    packages = list(map(str, dependencies))
    names = [f"{repo}:{','.join(order)}" if packages else repo for order in (packages, sorted(packages))]
    with (
        contextlib.suppress(sqlite3.Error),
        contextlib.closing(sqlite3.connect(f"{index.as_uri()}?mode=ro", uri=True)) as database,
    ):
        for (folder,) in database.execute(
            "SELECT path FROM repos WHERE repo IN (?, ?) AND ref = ?", (*names, revision)
        ):
            if program_folders(folder):
                return str(folder)
    return ""


def program_folders(environment: str) -> list[str]:
    """Return the folders with the programs of an installed hook, such as `py_env-python3/bin`."""
    return sorted(map(str, Path(environment).glob("*env-*/bin"))) if environment else []


def _in_manifest(folder: str, hook_id: object) -> dict[str, Any]:
    """Return the fields that a hook's own repository gives it."""
    manifest = Path(folder, ".pre-commit-hooks.yaml")
    listed = yaml_of(manifest.read_text(errors="replace")) if folder and manifest.is_file() else None
    return next((fields for fields in _tables(listed) if fields.get("id") == hook_id), {})


def _has_types(hook: Hook, path: str) -> bool:
    """Whether the file is of the hook's types. Those have the names that Pygments has for the languages."""
    from pygments.lexers import find_lexer_class_for_filename

    lexer = find_lexer_class_for_filename(path)
    tags = {"file", "text", "non-executable", *(lexer.aliases if lexer else ())}
    all_of, any_of, none_of = (set(hook.fields.get(key) or ()) for key in ("types", "types_or", "exclude_types"))
    return all_of <= tags and bool(not any_of or any_of & tags) and not none_of & tags
