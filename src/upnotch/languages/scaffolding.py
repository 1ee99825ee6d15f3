"""How a language supplies the files of a new kernel to `init --kernel`, and how templates are filled in.

A kernel is one hot function in one file, inside a harness that checks it against a reference and times it. The harness
is frozen, so no experiment may edit it. Each kernel is a target, which is a named config in upnotch.toml.
"""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from upnotch.core.config import Config
from upnotch.repo.git import Git


class ScaffoldRequest(NamedTuple):
    """The kernel that the user has asked for."""

    git: Git
    name: str
    # These are the values of --goal, and of --guard, which is a command that has to go on passing.
    goal: str | None
    guard: str | None
    # Tells whether a path is frozen in a project that has no settings of its own.
    is_frozen: Callable[[str], bool]


class Scaffold(NamedTuple):
    """A new kernel, of which nothing is written yet. Its functions are given the config of the finished target."""

    # These are the settings of its target in upnotch.toml.
    table: dict[str, Any]
    benchmark_file: str
    # Returns the text of each file, by its path from the repository's root.
    files: Callable[[Config], dict[str, str]]
    # This tells the user how to go on.
    note: str
    # Returns the warnings for the user. It is called once the files are written.
    warnings: Callable[[Config], list[str]]


class Scaffolding(NamedTuple):
    """What a language gives `init --kernel` to write a new kernel, and to recognise one later."""

    # Works out the kernel's files and settings, and writes nothing.
    plan: Callable[[ScaffoldRequest], Scaffold]
    # A kernel's folder is known by this file.
    marker_file: str
    # A kernel needs these files in its folder, though the project may well tell git to ignore them.
    often_ignored: Sequence[str]


def render(template: Path, **variables: Any) -> str:
    """Fill in a Jinja template. It may include the files beside it."""
    # Jinja is slow to import, and no verdict needs it.
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(template.parent),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    return environment.get_template(template.name).render(variables)
