"""What a repository's Cargo.toml files say."""

import posixpath
import tomllib
from collections.abc import Collection
from pathlib import Path
from typing import Any, NamedTuple

MANIFEST = "Cargo.toml"
Manifest = dict[str, Any]


class Bench(NamedTuple):
    # Its package's, with a final slash. Empty for the root.
    folder: str
    name: str
    features: list[str]


def manifests(root: Path, tracked: Collection[str]) -> dict[str, Manifest]:
    """By folder. Templates and the broken manifests among test data are left out, as is vendored code."""
    found = {}
    for path in tracked:
        folder = path.removesuffix(MANIFEST)
        if posixpath.basename(path) == MANIFEST and f"{folder}.cargo-checksum.json" not in tracked:
            try:
                found[folder] = tomllib.loads((root / path).read_text(encoding="utf-8-sig"))
            except (OSError, ValueError):
                continue
    return found


def criterion_benches(root: Path, tracked: Collection[str]) -> dict[str, Bench]:
    """By file. Each has a `[[bench]]` table, since criterion needs `harness = false`."""
    found = {}
    for folder, manifest in manifests(root, tracked).items():
        for table in manifest.get("bench", []) if "criterion" in str(manifest) else []:
            name = table.get("name", "")
            places = [table["path"]] if "path" in table else [f"benches/{name}.rs", f"benches/{name}/main.rs"]
            for file in (posixpath.normpath(folder + place) for place in places):
                is_there = file in tracked and (root / file).is_file()
                if is_there and table.get("harness") is False and b"criterion" in (root / file).read_bytes().lower():
                    found[file] = Bench(folder, name, table.get("required-features", []))
    return found


def workspace(folder: str, known: dict[str, Manifest]) -> str:
    """The folder of a package's workspace, or else its own."""
    for above in sorted(filter(folder.startswith, known), key=len, reverse=True):
        if "workspace" in known[above]:
            excluded = (joined(above, path) for path in known[above]["workspace"].get("exclude", []))
            return folder if folder.startswith(tuple(excluded)) else above
    return folder


def joined(folder: str, path: str) -> str:
    return f"{posixpath.normpath(posixpath.join(folder, path))}/".removeprefix("./")


def local_dependencies(folder: str, known: dict[str, Manifest], section: str) -> set[str]:
    """The folders of those that are in the repository."""
    root = workspace(folder, known)
    shared = known[root].get("workspace", {}).get("dependencies", {})
    found = set()
    for table in (known[folder], *known[folder].get("target", {}).values()):
        for name, written in table.get(section, {}).items():
            is_shared = isinstance(written, dict) and written.get("workspace")
            start, source = (root, shared.get(name)) if is_shared else (folder, written)
            if isinstance(source, dict) and "path" in source:
                found.add(joined(start, source["path"]))
    return found & known.keys()
