"""upnotch's copy of the files that checkouts need and git does not have."""

import functools
import io
import os
import stat
import tempfile
from collections.abc import Collection
from pathlib import Path

from upnotch.core.config import Config
from upnotch.core.errors import Refusal
from upnotch.core.text import some
from upnotch.repo import bulk, manifest, packages, trees
from upnotch.repo.artifacts import COMPILED, environments
from upnotch.repo.git import SUBMODULE, Git
from upnotch.repo.patterns import CACHES, Patterns

_WRITABLE = stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH


def stamp(path: Path) -> tuple[int, int]:
    info = path.lstat()
    return info.st_size, info.st_mtime_ns


class Store:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._manifest = folder.with_suffix(".files")
        self._shared_manifest = folder.with_suffix(".shared")
        self._is_unpacked = False

    def fill(self, git: Git, config: Config, share_data: bool) -> None:
        """Copy what `carry` names and the files of submodules, and link to virtual environments.

        With `share_data`, large data is made read-only, and checkouts get hard links to it in place of copies.
        """
        if self._is_unpacked:  # on a node, which has no working tree to copy from
            return
        manifest.remove_folder(self._folder)
        self._folder.mkdir(parents=True)
        links = environments(git.root)
        for link in links:
            (self._folder / link.name).symlink_to(link)
        linked = tuple(f"{link.name}/" for link in links)
        carry, scope = Patterns(config.carry), Patterns(config.scope)
        others = git.paths("ls-files", "--others") if config.carry else []
        # Patterns are slow, so a folder of packages that is named as a whole is taken as a whole.
        folders = set() if "!" in "".join(config.carry) else set(filter(None, map(packages.top, others)))
        whole = tuple(folder for folder in folders if folder in carry and not folder.startswith(linked))
        paths = [path for path in others if path.startswith(whole) and not path.endswith("/")]
        paths += [
            path
            for path in others
            if not path.startswith(whole)
            if path in carry and path not in CACHES and not (path in COMPILED and path in scope)
            if not path.startswith(linked) and not path.endswith("/") and path not in config.own_files
        ]
        shared = bulk.choose(git.root, paths) if share_data else []
        if submodules := [path for path, entry in git.files("HEAD").items() if entry.mode == SUBMODULE]:
            paths += git.paths("ls-files", "--recurse-submodules", "--", *submodules)
        for path in paths:
            if (not (git.root / path).is_dir() or (git.root / path).is_symlink()) and not packages.is_scratch(path):
                _copy(git.root / path, self._folder / path)
                if packages.top(path):
                    packages.relocate(git.root, path, self._folder / path)
        # A mount would hide files that git has there.
        for folder in {*packages.large(paths)} & {*whole} - {*map(packages.top, git.paths("ls-files"))}:
            for name in packages.SCRATCH:
                (self._folder / folder / name).mkdir(exist_ok=True)
        for path in shared:
            (self._folder / path).chmod((self._folder / path).stat().st_mode & ~_WRITABLE)
        sealed = manifest.take(self._folder, {})
        manifest.save(self._shared_manifest, {path: sealed[path] for path in shared})
        manifest.save(self._manifest, sealed)
        for remembered in ("mounts", "shared_places"):
            vars(self).pop(remembered, None)

    @property
    def shared(self) -> manifest.Manifest:
        """The shared files as they were last seen. A new link changes a file's ctime, so this is kept up to date."""
        return manifest.load(self._shared_manifest)

    @functools.cached_property
    def shared_places(self) -> list[str]:
        """The files and folders of a checkout that a sandbox makes read-only, since their owner could `chmod` them."""
        return bulk.places(self.shared)

    @functools.cached_property
    def mounts(self) -> dict[str, Path]:
        """The folders of packages that a sandbox shows in place of a copy, by their path in a checkout."""
        marks = (path for path in manifest.load(self._manifest) if path.endswith("/") and packages.is_scratch(path))
        return {folder: self._folder / folder for folder in map(packages.top, marks)}

    def pack(self, git: Git, tree: str, fixed: Collection[str]) -> bytes:
        """A node has none of the user's filters, so it also gets what they make of the tree's `fixed` files."""
        import tarfile  # only `--ray` needs it

        with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w") as archive:
            archive.add(self._folder, ".")
            with tempfile.TemporaryDirectory(prefix="upnotch-") as folder:
                trees.export(git, tree, filtered := trees.with_a_filter(git, fixed), Path(folder))
                for path in filtered:
                    archive.add(Path(folder, path), path)
        return packed.getvalue()

    def unpack(self, packed: bytes) -> None:
        import tarfile

        manifest.remove_folder(self._folder)
        self._folder.mkdir(parents=True)
        with tarfile.open(fileobj=io.BytesIO(packed)) as archive:
            archive.extraction_filter = getattr(tarfile, "tar_filter", None)  # not in Debian 12's Python
            archive.extractall(self._folder)
        manifest.save(self._manifest, manifest.take(self._folder, {}))
        self._is_unpacked = True

    def files(self) -> set[str]:
        return {path for path in manifest.load(self._manifest) if not path.endswith("/")}

    def link_targets(self) -> list[str]:
        """Return what each of the stored links points to."""
        return [os.readlink(entry) for _, entry in manifest.walk(self._folder) if entry.is_symlink()]

    def verify(self) -> None:
        sealed, shared = manifest.load(self._manifest), self.shared
        present = manifest.take(self._folder, sealed | shared)
        if changed := manifest.differences(sealed, present):
            raise Refusal(
                "frozen_store_tampered",
                f"upnotch's copy of carried files was changed: {some(changed)}. Run `upnotch repair`.",
            )
        if shared != (seen := {path: present[path] for path in shared}):
            manifest.save(self._shared_manifest, seen)

    def lay_over(self, checkout: Path, present: manifest.Manifest, with_mounts: bool = False) -> None:
        mounted = tuple(self.mounts) if with_mounts else ()
        for folder in mounted:
            _clear_way(checkout, f"{folder}x")
            (checkout / folder).mkdir(parents=True, exist_ok=True)
        shared = self.shared
        for path, stored in manifest.load(self._manifest).items():
            if path.endswith("/") or path.startswith(mounted) or path in shared:
                continue
            if path not in present or present[path].digest != stored.digest:
                _clear_way(checkout, path)
                _copy(self._folder / path, checkout / path)
        if unlinked := [path for path in shared if not _is_same_file(self._folder / path, checkout / path)]:
            for path in unlinked:
                _clear_way(checkout, path)
                shared[path] = self._link(path, checkout, shared[path])
            manifest.save(self._shared_manifest, shared)

    def _link(self, path: str, checkout: Path, seen: manifest.Print) -> manifest.Print:
        """Return the file's print with its new ctime, which spares every manifest reading all of it again."""
        source = self._folder / path
        was_current = source.stat().st_ctime_ns == seen.changed_ns
        _make_room(checkout / path)
        try:
            os.link(source, checkout / path)
        except OSError:  # Some file systems have no hard links.
            bulk.copy(source, checkout / path)
        return manifest.Print(seen.digest, seen.size, source.stat().st_ctime_ns) if was_current else seen


def _is_same_file(one: Path, other: Path) -> bool:
    return os.path.lexists(other) and os.path.samestat(one.lstat(), other.lstat())


def _clear_way(checkout: Path, path: str) -> None:
    """A candidate may have committed a link where a carried file's folder was."""
    for parent in reversed(Path(path).parents[:-1]):
        if (checkout / parent).is_symlink() or (checkout / parent).is_file():
            (checkout / parent).unlink()


def _make_room(destination: Path) -> None:
    destination.parent.mkdir(parents=True, exist_ok=True)
    if destination.is_dir() and not destination.is_symlink():
        manifest.remove_folder(destination)
    destination.unlink(missing_ok=True)


def _copy(source: Path, destination: Path) -> None:
    _make_room(destination)
    bulk.copy(source, destination)
