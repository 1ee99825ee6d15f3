"""Finds the library crates whose source an experiment may edit."""

import posixpath
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from upnotch.languages.rust import crates
from upnotch.languages.rust.calls.api import Api
from upnotch.languages.rust.calls.modules import Crate
from upnotch.languages.rust.crates import Manifest


class Library(NamedTuple):
    # This is the folder of its package, with a final slash. It is empty for the repository's root.
    folder: str
    package: str
    # These are all the features that the package declares.
    features: list[str]
    api: Api


def in_scope(root: Path, tracked: Collection[str], editable: Collection[str]) -> list[Library]:
    """Return the libraries with an editable file. One comes before those that it depends on."""

    def read(path: str) -> str | None:
        # Line ends stay as they are, since offsets in the text serve to edit it.
        return (root / path).read_bytes().decode("utf-8-sig", "replace") if (root / path).is_file() else None

    manifests = crates.manifests(root, tracked)
    found = []
    for folder, manifest in manifests.items():
        table = manifest.get("lib", {})
        root_file = posixpath.normpath(folder + table.get("path", "src/lib.rs"))
        sources = crates.joined("", posixpath.dirname(root_file))
        if "package" not in manifest or table.get("proc-macro") or not any(p.startswith(sources) for p in editable):
            continue
        package = manifest["package"].get("name", "")
        crate = Crate(table.get("name", package.replace("-", "_")), root_file, read)
        if crate.texts.keys() & editable:
            found.append(Library(folder, package, _features(manifest), Api(crate)))
    needed = [crates.local_dependencies(library.folder, manifests, "dependencies") for library in found]
    return sorted(found, key=lambda library: sum(library.folder in folders for folders in needed))


def _features(manifest: Manifest) -> list[str]:
    """An optional dependency is a feature too."""
    dependencies = manifest.get("dependencies", {}).items()
    optional = [name for name, table in dependencies if isinstance(table, dict) and table.get("optional")]
    return list(dict.fromkeys([*manifest.get("features", {}), *optional]))
