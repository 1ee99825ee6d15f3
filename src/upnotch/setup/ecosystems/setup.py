"""What `init` finds in a project that is measured by its language's own tool."""

import posixpath
import shlex
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from upnotch.core.config import Config


@dataclass
class Setup:
    # With its kind, gates, scope, frozen and carried files.
    config: Config
    # Names an idea bank in templates/ideas.
    language: str
    benchmark_files: list[str]
    # What to try in turn where the test gate is red as a whole.
    other_test_commands: list[str] = field(default_factory=list)
    # And as `quick_test`, where it is slow.
    quick_test_commands: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def nearest(path: str, manifest: str, tracked: Collection[str]) -> str | None:
    """The closest folder above a file that holds this manifest, with a final slash. Empty for the root."""
    folders = (f"{parent}/".removeprefix("./") for parent in PurePosixPath(path).parents)
    return next((folder for folder in folders if folder + manifest in tracked), None)


def inside(folder: str, command: str) -> str:
    return f"cd {shlex.quote(posixpath.normpath(folder))} && {command}" if folder and command else command
