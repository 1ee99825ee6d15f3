"""Reads how a Python project says that it is built: the `[build-system]` table of its pyproject.toml.

`build = "auto"` builds the project with the backend that is named there. An import root is a folder from which the
project's packages are imported, such as `src`.
"""

import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec

from upnotch.core.errors import UsageError

# PEP 517 has these defaults for a project that names no backend.
_DEFAULT_REQUIREMENT = "setuptools"
_DEFAULT_BACKEND = "setuptools.build_meta:__legacy__"


class BuildSystem(msgspec.Struct, frozen=True):
    """How to build one project. The script `probes/build.py` is given this as JSON."""

    # The folder with the project's pyproject.toml or setup.py.
    folder: str
    # The import roots, which is where the built modules may go.
    roots: list[str]
    # The table's `requires`: the packages that the build needs.
    requires: list[str]
    # The table's `build-backend`.
    backend: str
    # The table's `backend-path`: the folders from which a backend of the project's own is imported.
    path: list[str]


def read(checkout: Path, import_roots: Sequence[str]) -> BuildSystem | None:
    """Return the build system of the project that the import roots belong to, or None if there is no project."""
    roots = [checkout / root for root in import_roots or ["."]]
    folder = _project_folder(checkout, roots)
    if not folder:
        return None
    table = _build_system_table(folder / "pyproject.toml", checkout)
    return BuildSystem(
        folder=str(folder),
        roots=[str(root) for root in roots],
        requires=table.get("requires", [_DEFAULT_REQUIREMENT]),
        backend=table.get("build-backend", _DEFAULT_BACKEND),
        path=table.get("backend-path", []),
    )


def _project_folder(checkout: Path, roots: Sequence[Path]) -> Path | None:
    """Return the nearest folder with a pyproject.toml or setup.py, at or above a root. Roots are tried in order."""
    for root in roots:
        for folder in (root, *root.parents):
            if not folder.is_relative_to(checkout):
                continue
            if (folder / "pyproject.toml").is_file() or (folder / "setup.py").is_file():
                return folder
    return None


def _build_system_table(pyproject: Path, checkout: Path) -> Any:
    if not pyproject.is_file():
        return {}
    try:
        return tomllib.loads(pyproject.read_text("utf-8-sig")).get("build-system", {})
    except ValueError as error:
        name = pyproject.relative_to(checkout)
        raise UsageError(f"{name} cannot be read: {error}. Correct it, and commit.") from None
