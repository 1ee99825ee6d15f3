"""Reads a repository's Cargo.toml files, for their workspaces and local dependencies.

A *folder* here is a path from the repository's root with a final slash. It is empty for the root itself.
"""

import posixpath
import tomllib
from collections.abc import Collection
from pathlib import Path
from typing import Any

MANIFEST = "Cargo.toml"
# `cargo vendor` leaves this file in each package that it copies.
_VENDORED_MARK = ".cargo-checksum.json"
# The content of one Cargo.toml.
Manifest = dict[str, Any]


def manifests(root: Path, tracked: Collection[str]) -> dict[str, Manifest]:
    """Return the parsed Cargo.toml files by folder, without vendored packages and files that cannot be parsed."""
    by_folder = {}
    for path in tracked:
        folder = path.removesuffix(MANIFEST)
        if posixpath.basename(path) == MANIFEST and folder + _VENDORED_MARK not in tracked:
            try:
                by_folder[folder] = tomllib.loads((root / path).read_text(encoding="utf-8-sig"))
            except (OSError, ValueError):
                # The file may be a template, or a test's data that is broken on purpose.
                continue
    return by_folder


def workspace(folder: str, known: dict[str, Manifest]) -> str:
    """Return the folder of the workspace that the package in `folder` belongs to, or `folder` if there is none.

    `known` has the repository's manifests by folder.
    """
    nearest_first = sorted((outer for outer in known if folder.startswith(outer)), key=len, reverse=True)
    for outer in nearest_first:
        if "workspace" in known[outer]:
            excluded = tuple(joined(outer, path) for path in known[outer]["workspace"].get("exclude", []))
            return folder if folder.startswith(excluded) else outer
    return folder


def joined(folder: str, path: str) -> str:
    """Return the folder to which the relative `path` leads from `folder`."""
    return f"{posixpath.normpath(posixpath.join(folder, path))}/".removeprefix("./")


def local_dependencies(folder: str, known: dict[str, Manifest], section: str) -> set[str]:
    """Return the folders of the repository's own packages that the package in `folder` depends on.

    `section` is the part of its manifest to read, such as `dev-dependencies`. `known` has the manifests by folder.
    """
    workspace_folder = workspace(folder, known)
    shared_dependencies = known[workspace_folder].get("workspace", {}).get("dependencies", {})
    folders = set()
    # A manifest may have the section once more for each platform.
    for table in (known[folder], *known[folder].get("target", {}).values()):
        for name, dependency in table.get(section, {}).items():
            start = folder
            if isinstance(dependency, dict) and dependency.get("workspace"):
                start = workspace_folder
                dependency = shared_dependencies.get(name)
            if isinstance(dependency, dict) and "path" in dependency:
                folders.add(joined(start, dependency["path"]))
    return folders & known.keys()
