"""Decides what of the user's private files a project sees in the sandbox."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from upnotch.config import Config
from upnotch.keys import names
from upnotch.process import caches, needs, toolchains
from upnotch.process.python import Python
from upnotch.process.sandbox import Sandbox
from upnotch.repo import git, manifest

# Prose names all sorts of places that the code never opens.
_CODE = (".", ":!*.md", ":!*.rst", ":!*.txt", ":!*.lock", ":!docs/", ":!.github/")
_LONGEST_LINE = 1000


def _settings(config: Config) -> str:
    """All that the config gives to a command."""
    measure = config.measure
    return "\n".join([toolchains.commands(config), *measure.args, *map(str, measure.env.values())])


def _variable_paths() -> dict[str, list[Path]]:
    values = {name: value for name, value in os.environ.items() if "/" in value and not names.is_secret(name)}
    return {name: [Path(value), *needs.named_in(value)] for name, value in values.items() if name.isidentifier()}


def _lines(checkout: Path, pattern: str) -> str:
    repository = git.Git(checkout, {"GIT_LITERAL_PATHSPECS": "0"})
    found = repository.run("grep", "-I", "-h", "-E", "-e", pattern, "--", *_CODE).stdout
    return "\n".join(line for line in os.fsdecode(found).splitlines() if len(line) < _LONGEST_LINE)


def find_needs(config: Config, python: Python | None, root: Path, checkout: Path) -> list[str]:
    """Return the private files and folders that the user's own commit names, in its code or through a variable."""
    bare = Sandbox(config, root)
    variables = {
        name: hidden
        for name, paths in _variable_paths().items()
        if (hidden := [path for path in needs.plain_data(filter(Path.is_absolute, paths)) if bare.hides(path)])
    }
    signs = [
        needs.MAY_NAME_A_PATH,
        caches.SIGNS,
        *variables,
        *(re.escape(str(path)) for path in (*needs.homes(), root)),
    ]
    text = f"{_settings(config)}\n{_lines(checkout, '|'.join(signs))}"
    words = set(re.findall(r"\w+", text)) - {"PATH", "PWD", "OLDPWD", "_"}
    found = needs.plain_data(needs.named_in(text))
    found += [path for name, paths in variables.items() if name in words for path in paths]
    found += _link_targets(checkout)
    found = [path for path in found if bare.hides(path) and not bare.is_too_wide(path)]
    installed = " ".join(name for folder in (python.site_folders if python else ()) for name in os.listdir(folder))
    return sorted({str(path) for path in (*found, *caches.needed(f"{text}\n{installed}"))})


def _link_targets(checkout: Path) -> list[Path]:
    """Where the checkout's links lead out of it, as to a data set or a virtual environment."""
    links = (Path(entry.path) for _, entry in manifest.walk(checkout) if entry.is_symlink())
    targets = (Path(os.path.normpath(link.parent / os.readlink(link))) for link in links)
    return [path for path in targets if not path.is_relative_to(checkout.parent) and (path.is_dir() or path.is_file())]


def sandbox(config: Config, python: Python | None, root: Path, checkout: Path, needed: Iterable[str] | None) -> Sandbox:
    """With None for `needed`, the run began before there was a list, and keeps what it could read."""
    made = Sandbox(config, root)
    env = {**os.environ, **{name: str(value) for name, value in config.measure.env.items()}}
    made.allow(needs.of_toolchain(python, env, toolchains.with_scripts(config, root)))
    made.allow(_borrowed_objects(checkout / ".git/objects"))
    made.allow_named(needs.named_in(_settings(config)))
    if needed is None:
        made.allow_named(path for paths in _variable_paths().values() for path in needs.plain_data(paths))
        made.allow_all()
    else:
        made.allow_named(map(Path, needed))
    made.complete()
    return made


def _borrowed_objects(objects: Path) -> list[Path]:
    """A checkout borrows git's objects from the user's repository, which may borrow from another."""
    file = objects / "info/alternates"
    lenders = [objects / line for line in os.fsdecode(file.read_bytes()).splitlines()] if file.exists() else []
    return [*lenders, *(further for lender in lenders for further in _borrowed_objects(lender))]
