"""Finds the targets of cargo that hold benchmarks, by reading manifests and source. Nothing is run.

A target is known by its *file*, which is the path of its root source. A library or a program with `#[bench]` functions
inside has ` (inline)` after that path, since the file of a benchmark is frozen and this one has to stay editable.
"""

import posixpath
import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from upnotch.languages.rust import crates
from upnotch.languages.rust.crates import Manifest
from upnotch.languages.rust.syntax.headers import ItemType
from upnotch.languages.rust.syntax.items import parse

# This is the harness of `#[bench]`, which comes with the compiler.
LIBTEST = "libtest"
# A target that uses one of these crates has `harness = false`. bencher is a port of libtest to the stable compiler.
_HARNESS_BY_CRATE = {"criterion": "criterion", "divan": "divan", "bencher": LIBTEST}
_INLINE = " (inline)"
# These match in an attribute that has been written without spaces.
_UNSTABLE_FEATURES = re.compile(r"\bfeature\(([\w,]+)\)")
_CARGO_FEATURE = re.compile(r'feature="([^"]+)"')
_NEGATION = re.compile(r"\bnot\([^()]*\)")


class BenchTarget(NamedTuple):
    """One program that `cargo bench` builds."""

    # This is the folder of its package.
    folder: str
    harness: str
    # These are cargo's options that choose it, such as `--bench parse` or `--lib`.
    selection: list[str]
    # These are the features of its package without which it has no benchmarks.
    features: list[str]
    # If it needs the compiler's unstable feature `test`, these are all that it or its package's library asks for.
    unstable: list[str]


class _Root(NamedTuple):
    """A target as the manifest declares it, or as cargo finds it by its place."""

    path: str
    selection: list[str]
    table: dict[str, Any]


class Sources:
    """The tracked files of a repository, read as cargo would."""

    def __init__(self, root: Path, tracked: Collection[str]) -> None:
        self._root = root
        self._rust_files = dict.fromkeys(sorted(path for path in tracked if path.endswith(".rs")))
        self.manifests = crates.manifests(root, tracked)

    def targets(self, harness: str = "") -> dict[str, BenchTarget]:
        """Return the targets of this harness, or of all, by file."""
        by_file = {}
        for folder, manifest in self.manifests.items():
            if "package" not in manifest:
                continue
            for root in self._bench_roots(folder, manifest):
                if found := self._harness_of(root, manifest):
                    by_file[root.path] = self._target(folder, root, found)
            for root in self._source_roots(folder, manifest):
                if self._has_inline_benchmarks(root):
                    by_file[root.path + _INLINE] = self._target(folder, root, LIBTEST)
        return {file: target for file, target in by_file.items() if harness in ("", target.harness)}

    def undeclared(self) -> list[str]:
        """Say how to mend each target whose benchmarks cargo never runs, for lack of `harness = false`."""
        return [
            f'cargo does not run the benchmarks in {root.path}. Add `[[bench]]` with `name = "{root.selection[-1]}"` '
            f"and `harness = false` to {folder}{crates.MANIFEST}."
            for folder, manifest in self.manifests.items()
            for root in self._bench_roots(folder, manifest)
            if not self._harness_of(root, manifest) and self._crate_harness(root, manifest)
        ]

    def needs_nightly(self, folder: str) -> bool:
        """Whether the package's own source asks for unstable features in every build."""
        return any(attribute.startswith("#![feature(") for attribute in self._source_attributes(folder))

    def tests_need_nightly(self, folder: str) -> bool:
        """Whether the package's own source asks for the feature of `#[bench]`, which its tests are then built with."""
        return any("test" in _unstable_in(attribute) for attribute in self._source_attributes(folder))

    def _source_attributes(self, folder: str) -> list[str]:
        roots = self._source_roots(folder, self.manifests[folder])
        return [attribute for root in roots for attribute in self._crate_attributes(root.path)]

    def _bench_roots(self, folder: str, manifest: Manifest) -> Iterator[_Root]:
        """Yield the package's `[[bench]]` targets, and those that cargo finds in `benches/` by itself."""
        by_place = re.compile(re.escape(folder) + r"benches/([^/]+)(?:\.rs|/main\.rs)")
        paths = {match[1]: path for path in self._rust_files if (match := by_place.fullmatch(path))}
        tables = {table.get("name", ""): table for table in manifest.get("bench", [])}
        for name, table in tables.items():
            path = posixpath.normpath(folder + table["path"]) if "path" in table else paths.get(name, "")
            paths = {other: other_path for other, other_path in paths.items() if other != name and other_path != path}
            if path in self._rust_files:
                yield _Root(path, ["--bench", name], table)
        if manifest.get("package", {}).get("autobenches", True):
            yield from (_Root(path, ["--bench", name], {}) for name, path in paths.items())

    def _source_roots(self, folder: str, manifest: Manifest) -> list[_Root]:
        """Return the package's library and its main program, as far as it has them."""
        library = manifest.get("lib", {})
        mains = (table for table in manifest.get("bin", []) if table.get("path") == "src/main.rs")
        main: dict[str, Any] = next(mains, {})
        main_name = main.get("name") or manifest.get("package", {}).get("name", "")
        roots = [
            _Root(posixpath.normpath(folder + library.get("path", "src/lib.rs")), ["--lib"], library),
            _Root(f"{folder}src/main.rs", ["--bin", main_name], main),
        ]
        return [root for root in roots if root.path in self._rust_files]

    def _harness_of(self, root: _Root, manifest: Manifest) -> str:
        """Return the harness of a bench target, or an empty string if it has none that upnotch can run."""
        if root.table.get("harness") is False:
            return self._crate_harness(root, manifest)
        return LIBTEST if "test" in self._unstable(root.path) else ""

    def _crate_harness(self, root: _Root, manifest: Manifest) -> str:
        """Return the harness that both the manifest and the target's code name. Comments may name any other."""
        words = " ".join(parse(self._read(root.path)).words).lower()
        used = (harness for crate, harness in _HARNESS_BY_CRATE.items() if crate in words and crate in str(manifest))
        return next(used, "")

    def _has_inline_benchmarks(self, root: _Root) -> bool:
        if "test" not in self._unstable(root.path):
            return False
        folder = crates.joined("", posixpath.dirname(root.path))
        modules = (path for path in self._rust_files if path.startswith(folder) and "benches/" not in path)
        return any("#[bench]" in self._read(path) for path in modules)

    def _target(self, folder: str, root: _Root, harness: str) -> BenchTarget:
        manifest = self.manifests[folder]
        # An attribute such as `#![cfg_attr(feature = "bench", feature(test))]` shows which feature turns them on.
        conditions = [
            _NEGATION.sub("", attribute)
            for attribute in self._crate_attributes(root.path)
            if attribute.startswith("#![cfg(") or "test" in _unstable_in(attribute)
        ]
        named = [name for name in _CARGO_FEATURE.findall("".join(conditions)) if name in manifest.get("features", {})]
        features = list(dict.fromkeys([*root.table.get("required-features", []), *named]))
        attributes = [*self._crate_attributes(root.path), *self._source_attributes(folder)]
        unstable = sorted({name for attribute in attributes for name in _unstable_in(attribute)})
        # A crate that only names a feature for its documentation, say, has no need of an unlocked compiler.
        unstable = unstable if "test" in unstable else []
        return BenchTarget(folder, harness, root.selection, features, unstable)

    def _unstable(self, path: str) -> list[str]:
        """Return the unstable features that a root source asks for, under whatever condition."""
        return [name for attribute in self._crate_attributes(path) for name in _unstable_in(attribute)]

    def _crate_attributes(self, path: str) -> list[str]:
        """Return each `#![...]` at the top level of a file, without spaces."""
        text = self._read(path)
        # Parsing is slow, and only these attributes are of interest.
        if "feature" not in text:
            return []
        file, *items = parse(text).items
        return ["".join(item.words) for item in items if item.type is ItemType.INNER_ATTRIBUTE and item.parent is file]

    def _read(self, path: str) -> str:
        file = self._root / path
        return file.read_text("utf-8-sig", "replace") if file.is_file() else ""


def _unstable_in(attribute: str) -> list[str]:
    return [name for names in _UNSTABLE_FEATURES.findall(attribute) for name in names.split(",") if name]
