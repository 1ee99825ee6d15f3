"""Decides what of the user's private files a project sees in the sandbox."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from upnotch.core.config import Config
from upnotch.core.secrets import names
from upnotch.execution import caches, needs, toolchains
from upnotch.execution.sandbox import Sandbox
from upnotch.execution.toolchains import Toolchain
from upnotch.repo import git
from upnotch.repo.store import Store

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


def _lines(source: git.Git, tree: str, pattern: str) -> str:
    """Return the lines of code in the tree that match."""
    found = (
        source.using(GIT_LITERAL_PATHSPECS="0").run("grep", "-I", "-h", "-E", "-e", pattern, tree, "--", *_CODE).stdout
    )
    return "\n".join(line for line in os.fsdecode(found).splitlines() if len(line) < _LONGEST_LINE)


def find_needs(config: Config, tools: Sequence[Toolchain], source: git.Git, tree: str, store: Store) -> list[str]:
    """Return the private files and folders that the user's own commit names, in its code or through a variable."""
    root = source.root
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
    text = f"{_settings(config)}\n{_lines(source, tree, '|'.join(signs))}"
    words = set(re.findall(r"\w+", text)) - {"PATH", "PWD", "OLDPWD", "_"}
    found = needs.plain_data(needs.named_in(text))
    found += [path for name, paths in variables.items() if name in words for path in paths]
    found += _link_targets(source, tree, store)
    found = [path for path in found if bare.hides(path) and not bare.is_too_wide(path)]
    installed = " ".join(name for toolchain in tools for name in toolchain.installed_packages())
    return sorted({str(path) for path in (*found, *caches.needed(f"{text}\n{installed}"))})


def _link_targets(source: git.Git, tree: str, store: Store) -> list[Path]:
    """Return where a checkout's links lead out of it, as to a data set or a virtual environment."""
    tracked = [source.text(entry) for entry in source.files(tree).values() if entry.mode == git.LINK]
    targets = (Path(os.path.normpath(target)) for target in (*tracked, *store.link_targets()))
    return [path for path in targets if path.is_absolute() and (path.is_dir() or path.is_file())]


def sandbox(config: Config, tools: Sequence[Toolchain], source: git.Git, needed: Iterable[str] | None) -> Sandbox:
    """With None for `needed`, the run began before there was a list, and keeps what it could read."""
    made = Sandbox(config, source.root)
    env = {**os.environ, **{name: str(value) for name, value in config.measure.env.items()}}
    made.allow(needs.of_toolchains(tools, env, toolchains.with_scripts(config, source.root)))
    objects = source.path("objects")
    made.allow([objects, *_borrowed_objects(objects)])
    made.allow_named(needs.named_in(_settings(config)))
    if needed is None:
        made.allow_named(path for paths in _variable_paths().values() for path in needs.plain_data(paths))
        made.allow_all()
    else:
        made.allow_named(map(Path, needed))
    made.complete(name for toolchain in tools for name in toolchain.installation.settings_files)
    return made


def _borrowed_objects(objects: Path) -> list[Path]:
    """A checkout borrows git's objects from the user's repository, which may borrow from another."""
    file = objects / "info/alternates"
    lenders = [objects / line for line in os.fsdecode(file.read_bytes()).splitlines()] if file.exists() else []
    return [*lenders, *(further for lender in lenders for further in _borrowed_objects(lender))]
