"""Finds the folders that hold another tool's layout."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from upnotch.languages import layout
from upnotch.languages.detection import Project
from upnotch.repo.patterns import Patterns
from upnotch.setup.layouts import karpathy, openevolve, pi
from upnotch.setup.layouts.base import Folder, Tool

# In a folder with several layouts the first counts. A script for pi-autoresearch may well wrap one of the others.
_TOOLS: Sequence[Tool] = (pi, karpathy, openevolve)
# A layout in such a folder is a copy or a sample, unless `init` is started there.
_NOT_IN_USE = Patterns(
    [".*/", "test/", "tests/", "fixtures/", "templates/", "vendor/", "third_party/", "node_modules/", "*_output/"]
)


class Found(NamedTuple):
    tool: Tool
    folder: Folder


def around(project: Project) -> list[Found]:
    """Return the layouts in the folder where `init` was started, and in those above it, the nearest first."""
    return _in_folders(project, layout.folders_above(f"{project.start}any"))


def below(project: Project) -> list[Found]:
    """Return the layouts in the folders below the one where `init` was started."""
    marked = re.compile(rf"(.+?/)(?:{'|'.join(tool.MARKS for tool in _TOOLS)})")
    paths = [path for path in (*project.tracked, *_untracked(project)) if path.startswith(project.start)]
    prefixes = {match[1] for path in paths if (match := marked.fullmatch(path))} - {project.start}
    in_use = [prefix for prefix in prefixes if f"{prefix.removeprefix(project.start)}any" not in _NOT_IN_USE]
    # Experiments need something committed to work on.
    with_work = [prefix for prefix in in_use if any(path.startswith(prefix) for path in project.tracked)]
    return _in_folders(project, sorted(with_work))


def _untracked(project: Project) -> list[str]:
    """Return the untracked files, ignored or not. Of a folder with no tracked file, only its top level is listed."""
    entries = project.git.paths("ls-files", "--others", "--directory")
    folders = [entry for entry in entries if entry.endswith("/")]
    return [*entries, *(folder + file.name for folder in folders for file in (project.root / folder).glob("*"))]


def _in_folders(project: Project, prefixes: Sequence[str]) -> list[Found]:
    root = Folder(project.root, "", project.tracked, project.options)
    folders = [replace(root, prefix=prefix) for prefix in prefixes]
    return [Found(tool, folder) for folder in folders for tool in _TOOLS if tool.is_in(folder)]
