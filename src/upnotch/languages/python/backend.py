"""How a Python project says that it is built."""

import tomllib
from collections.abc import Sequence
from pathlib import Path

import msgspec

from upnotch.core.errors import UsageError


class BuildSystem(msgspec.Struct):
    folder: str
    # Where the built modules may go.
    roots: list[str]
    requires: list[str]
    backend: str
    path: list[str]


def read(checkout: Path, import_roots: Sequence[str]) -> BuildSystem | None:
    """That of the nearest project above the first import root that has one."""
    roots = [checkout / root for root in import_roots or ["."]]
    above = (folder for root in roots for folder in (root, *root.parents) if folder.is_relative_to(checkout))
    folder = next((f for f in above if (f / "pyproject.toml").is_file() or (f / "setup.py").is_file()), None)
    if not folder:
        return None
    file = folder / "pyproject.toml"
    try:
        table = tomllib.loads(file.read_text("utf-8-sig")).get("build-system", {}) if file.is_file() else {}
    except ValueError as error:
        raise UsageError(f"{file.relative_to(checkout)} cannot be read: {error}. Correct it, and commit.") from None
    return BuildSystem(
        str(folder),
        list(map(str, roots)),
        table.get("requires", ["setuptools"]),
        table.get("build-backend", "setuptools.build_meta:__legacy__"),
        table.get("backend-path", []),
    )
