"""Reads a repository's Cargo.toml files, for their benchmarks, workspaces and local dependencies.

A *folder* here is a path from the repository's root with a final slash. It is empty for the root itself.
"""

import posixpath
import tomllib
from collections.abc import Collection
from pathlib import Path
from typing import Any, NamedTuple

MANIFEST = "Cargo.toml"
# `cargo vendor` leaves this file in each package that it copies.
_VENDORED_MARK = ".cargo-checksum.json"
# The content of one Cargo.toml.
Manifest = dict[str, Any]


class BenchTarget(NamedTuple):
    """One `[[bench]]` table of a manifest."""

    # This is the folder of its package.
    folder: str
    name: str
    required_features: list[str]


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


def criterion_benches(root: Path, tracked: Collection[str]) -> dict[str, BenchTarget]:
    """Return criterion's targets by source file. Each has a `[[bench]]` table, since it needs `harness = false`."""
    by_file = {}
    for folder, manifest in manifests(root, tracked).items():
        if "criterion" not in str(manifest):
            continue
        for table in manifest.get("bench", []):
            if table.get("harness") is not False:
                continue
            for file in _possible_sources(folder, table):
                if file in tracked and (root / file).is_file() and b"criterion" in (root / file).read_bytes().lower():
                    by_file[file] = BenchTarget(folder, table.get("name", ""), table.get("required-features", []))
    return by_file


def _possible_sources(folder: str, bench_table: dict[str, Any]) -> list[str]:
    """Return the paths at which cargo looks for a bench target's source."""
    name = bench_table.get("name", "")
    paths = [bench_table["path"]] if "path" in bench_table else [f"benches/{name}.rs", f"benches/{name}/main.rs"]
    return [posixpath.normpath(folder + path) for path in paths]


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
