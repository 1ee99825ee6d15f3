"""Writes upnotch.toml and program.md."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec
import tomlkit
from tomlkit.items import Array

from upnotch import languages
from upnotch.core import config_file
from upnotch.core.config import CONFIG_FILE, Config, Measure
from upnotch.core.errors import UsageError
from upnotch.core.text import some
from upnotch.repo.git import Git
from upnotch.repo.patterns import Patterns
from upnotch.repo.user_tree import UserTree
from upnotch.setup import dotenv, drafts, trial
from upnotch.setup.detect import Found, Wishes, detect

_WIDTH = 100


def _differing(chosen: dict[str, Any], defaults: dict[str, Any]) -> dict[str, Any]:
    return {
        key: _differing(value, defaults[key]) if isinstance(value, dict) else value
        for key, value in chosen.items()
        if value != defaults.get(key)
    }


def _toml(config: Config) -> str:
    # The scope and the kind are written even where they are the defaults: a reader looks for them first.
    defaults = msgspec.to_builtins(Config(scope=[], measure=Measure(kind="")))
    document = tomlkit.parse(tomlkit.dumps(_differing(msgspec.to_builtins(config), defaults)))
    tables: list[Any] = [document, document["measure"]]
    for value in (value for table in tables for value in table.values()):
        if isinstance(value, Array) and len(value.as_string()) > _WIDTH:
            value.multiline(True)
    return document.as_string()


def render(template: str, **names: Any) -> str:
    import jinja2

    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("upnotch.setup"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    return templates.get_template(template).render(names)


def _ideas(language: str) -> str:
    names = {"C++": "cpp/ideas.md", "native": "native_ideas.md", "other": "general_ideas.md"}
    return (Path(languages.__file__).parent / names.get(language, f"{language.lower()}/ideas.md")).read_text()


def write_files(git: Git, files: dict[str, str], found: Found) -> None:
    """What the user had in their places is kept, and `found` gets a warning that says where."""
    tree = UserTree(git)
    for name, text in files.items():
        tree.write(name, text.encode())
    found.warnings += tree.notices.take()


def init(git: Git, wishes: Wishes, force: bool, announce: Callable[[str], None] | None) -> tuple[Found, list[str]]:
    """Return what was found, and the files written. With no `announce` to hear of its steps, there is no trial."""
    if os.path.lexists(git.root / CONFIG_FILE) and not force:
        raise UsageError(f"{CONFIG_FILE} exists already. Edit it, or pass --force to write it again.")
    if wishes.new_file:
        drafts.check_place(git.root, wishes.new_file, force)
    found = detect(git, wishes)
    found.secret_files = dotenv.secret_files(git)
    found.dotenv_files = dotenv.loaded(git, found.config, found.secret_files)
    used = [path for path in found.dotenv_files if dotenv.is_used(git, found.config, path)]
    found.config.carry = dotenv.carry(found.config.carry, found.secret_files, used)
    found.config = config_file.parse(_toml(found.config).encode())[1]
    if announce:
        trial.try_out(git, found, wishes.author, announce)
    if carried := [path for path in found.dotenv_files if path in Patterns(found.config.carry)]:
        found.notes.append(
            f"The project loads {some(carried)}, so `carry` gives that to the tests and the measure. "
            "The agent's clone does not get it."
        )
    files = {CONFIG_FILE: _toml(found.config)}
    if force or not os.path.lexists(git.root / found.config.program):
        files[found.config.program] = render(
            "program.md.jinja", **vars(found), ideas=_ideas(found.language), kind=languages.kind_of(found.config)
        )
    if found.draft:
        files[wishes.new_file] = found.draft
        if git.using(GIT_LITERAL_PATHSPECS="0").ok("check-ignore", "--quiet", wishes.new_file):
            found.notes.append(f"git ignores {wishes.new_file}. `baseline` commits it all the same.")
    write_files(git, files, found)
    return found, list(files)
