"""upnotch's copy of the files that checkouts need and git does not have.

These are the *carried* files, which the config's `carry` names, the files of submodules, and links to virtual
environments. They are stored when a run starts, so that all its checkouts get the same. Most are copied into
each checkout. Large data is *shared* through hard links, and a large node_modules folder is *mounted* by the sandbox.

A manifest maps each path to a digest, a size and a ctime. A file is read again only if its size or ctime has changed.
"""

import fcntl
import functools
import io
import os
import stat
import tempfile
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from upnotch.core.config import Config
from upnotch.core.errors import Refusal
from upnotch.core.text import some
from upnotch.repo import bulk, manifest, packages, trees, withheld
from upnotch.repo.artifacts import COMPILED, environments
from upnotch.repo.git import SUBMODULE, Git
from upnotch.repo.manifest import FileState, Manifest
from upnotch.repo.patterns import CACHES, Patterns

_WRITE_BITS = stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH


class _Carried(NamedTuple):
    """The untracked files that the config's `carry` selects."""

    paths: list[str]
    # The node_modules folders that it names as a whole. Their files are among the paths.
    package_folders: tuple[str, ...]


class Store:
    """The stored files of one run, with a manifest by which any change to them shows."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._manifest_file = folder.with_suffix(".files")
        self._shared_manifest_file = folder.with_suffix(".shared")
        self._is_unpacked = False

    def fill(self, git: Git, config: Config, share_data: bool, share_packages: bool = True) -> None:
        """Fill the store afresh from the user's working tree.

        With `share_data`, large data is made read-only, and checkouts get hard links to it in place of copies.
        With `share_packages`, large node_modules folders are marked for a sandbox to mount.
        """
        if self._is_unpacked:  # This is another machine of a cluster, with no working tree to copy from.
            return
        self._empty()
        # Virtual and conda environments are not copied. The store gets a link to each.
        linked = environments(git.root)
        for environment in linked:
            (self._folder / environment.name).symlink_to(environment)
        carried = _find_carried(git, config, tuple(f"{environment.name}/" for environment in linked))
        # The hold-out's untracked files are stored too, and never shared, since most checkouts must not get them.
        held_out = set(withheld.untracked(git, config))
        others = [path for path in carried.paths if path not in held_out]
        # `choose` picks the large files, and the small files of large folders.
        shared = bulk.choose(git.root, others) if share_data else []
        paths = [*others, *sorted(held_out), *_files_of_submodules(git)]
        for path in paths:
            self._add(git.root, path)
        # A node_modules folder with tracked files is not mounted, since the mount would hide them. `packages.top` gives
        # the node_modules folder that a path is in.
        with_tracked_files = {packages.top(path) for path in git.paths("ls-files")}
        large = packages.large(paths) if share_packages else []
        for folder in set(large).intersection(carried.package_folders) - with_tracked_files:
            self._mark_as_mount(folder)
        for file in (self._folder / path for path in shared):
            file.chmod(file.stat().st_mode & ~_WRITE_BITS)
        self._save_manifests(shared)

    def _empty(self) -> None:
        manifest.remove_folder(self._folder)
        self._folder.mkdir(parents=True)

    def _add(self, root: Path, path: str) -> None:
        """Copy one file into the store, unless it is scratch: in a tool's cache such as node_modules/.vite."""
        source = root / path
        is_folder = source.is_dir() and not source.is_symlink()
        if is_folder or packages.is_scratch(path):
            return
        _copy(source, self._folder / path)
        if packages.top(path):
            # A link or a launcher in node_modules may point into the user's tree. This makes its path relative.
            packages.relocate(root, path, self._folder / path)

    def _mark_as_mount(self, package_folder: str) -> None:
        """Make empty cache folders, such as `.vite`, in a node_modules folder, for a sandbox to mount over.

        `_add` stores no such folder, so they also tell `mounts` which node_modules folders are to be mounted.
        """
        for name in packages.SCRATCH:
            (self._folder / package_folder / name).mkdir(exist_ok=True)

    def _save_manifests(self, shared: Collection[str]) -> None:
        stored = manifest.scan(self._folder, {})
        manifest.save(self._shared_manifest_file, {path: stored[path] for path in shared})
        manifest.save(self._manifest_file, stored)
        # This makes both properties read the new manifests.
        for cached_property in ("mounts", "shared_places"):
            vars(self).pop(cached_property, None)

    @property
    def shared(self) -> Manifest:
        """The shared files as they were last seen. A new link changes a file's ctime, so this is kept up to date."""
        return manifest.load(self._shared_manifest_file)

    @functools.cached_property
    def shared_places(self) -> list[str]:
        """The paths that a sandbox mounts read-only in a checkout: the shared files, or if they are many, folders.

        Their mode alone would not protect them, since the project's code could `chmod` them.
        """
        return bulk.places(self.shared)

    @functools.cached_property
    def mounts(self) -> dict[str, Path]:
        """The folders of packages that a sandbox shows in place of a copy, by their path in a checkout."""
        stored = manifest.load(self._manifest_file)
        cache_folders = (path for path in stored if path.endswith("/") and packages.is_scratch(path))
        return {folder: self._folder / folder for folder in map(packages.top, cache_folders)}

    @property
    def is_filled(self) -> bool:
        return self._manifest_file.exists()

    def files(self) -> set[str]:
        return {path for path in manifest.load(self._manifest_file) if not path.endswith("/")}

    def link_targets(self) -> list[str]:
        """Return what each of the stored links points to."""
        return [os.readlink(entry) for _, entry in manifest.walk(self._folder) if entry.is_symlink()]

    def verify(self) -> None:
        """Refuse a store that has changed since it was filled."""
        stored = manifest.load(self._manifest_file)
        shared = self.shared
        present = manifest.scan(self._folder, stored | shared)
        if changed := manifest.differences(stored, present):
            raise Refusal(
                "frozen_store_tampered",
                f"upnotch's copy of carried files was changed: {some(changed)}. Run `upnotch repair`.",
            )
        shared_at_present = {path: present[path] for path in shared}
        if shared_at_present != shared:
            self._update_shared(shared_at_present)

    def _update_shared(self, shared: Manifest) -> None:
        """Note the shared files' new states. Verdicts on several GPUs may do so at once, and any of theirs will do."""
        with self._folder.with_suffix(".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            manifest.save(self._shared_manifest_file, shared)

    def pack(self, git: Git, tree: str, fixed: Collection[str]) -> bytes:
        """Return the store as an archive for another machine.

        That machine has none of the user's git filters, so it also gets the filtered form of the files in `fixed`,
        which no experiment can change.
        """
        import tarfile  # Only `--ray` needs it.

        packed = io.BytesIO()
        with tarfile.open(fileobj=packed, mode="w") as archive:
            archive.add(self._folder, ".")
            with tempfile.TemporaryDirectory(prefix="upnotch-", ignore_cleanup_errors=True) as folder:
                filtered = trees.with_a_filter(git, fixed)
                trees.export(git, tree, filtered, Path(folder))
                for path in filtered:
                    archive.add(Path(folder, path), path)
        return packed.getvalue()

    def unpack(self, packed: bytes) -> None:
        """Fill the store from what `pack` has made. After this, `fill` does nothing."""
        import tarfile

        self._empty()
        with tarfile.open(fileobj=io.BytesIO(packed)) as archive:
            archive.extraction_filter = getattr(tarfile, "tar_filter", None)  # Debian 12's Python has none.
            archive.extractall(self._folder)
        manifest.save(self._manifest_file, manifest.scan(self._folder, {}))
        self._is_unpacked = True

    def lay_over(
        self, checkout: Path, present: Manifest, with_mounts: bool = False, but: Patterns | None = None
    ) -> None:
        """Put the stored files in a checkout, but for those that it has already, going by its manifest `present`.

        `with_mounts` makes only an empty folder for each of the `mounts`. The paths that `but` matches are left out.
        """
        mounted = tuple(self.mounts) if with_mounts else ()
        for folder in mounted:
            _clear_way(checkout, Path(folder))
            (checkout / folder).mkdir(parents=True, exist_ok=True)
        shared = self.shared
        for path, stored in manifest.load(self._manifest_file).items():
            if path.endswith("/") or path.startswith(mounted) or path in shared or (but and path in but):
                continue
            if path not in present or present[path].digest != stored.digest:
                _clear_way(checkout, Path(path).parent)
                _copy(self._folder / path, checkout / path)
        if unlinked := [path for path in shared if not _is_same_file(self._folder / path, checkout / path)]:
            linked = {path: self._link(path, checkout, shared[path]) for path in unlinked}
            self._update_shared(shared | linked)

    def copy_to(self, checkout: Path, paths: Collection[str]) -> None:
        """Put these stored files in a checkout."""
        for path in paths:
            _clear_way(checkout, Path(path).parent)
            _copy(self._folder / path, checkout / path)

    def _link(self, path: str, checkout: Path, last_seen: FileState) -> FileState:
        """Link a shared file into a checkout, and return its state with the new ctime, so no scan reads it again.

        If something else has touched the file since `last_seen`, the old state is returned, so that a scan does.
        """
        _clear_way(checkout, Path(path).parent)
        source = self._folder / path
        was_unchanged = source.stat().st_ctime_ns == last_seen.changed_ns
        _make_room(checkout / path)
        try:
            os.link(source, checkout / path)
        except OSError:  # Some file systems have no hard links.
            bulk.copy(source, checkout / path)
        if not was_unchanged:
            return last_seen
        return FileState(last_seen.digest, last_seen.size, source.stat().st_ctime_ns)


def _find_carried(git: Git, config: Config, linked_folders: tuple[str, ...]) -> _Carried:
    """Select from the untracked files. Those in `linked_folders` are reached through a link, and need no copy."""
    # For these, `in` asks whether the gitignore patterns match a path.
    carry = Patterns(config.carry)
    scope = Patterns(config.scope)
    untracked = git.paths("ls-files", "--others") if config.carry else []
    # Patterns are slow, so a package folder that is named as a whole is taken as a whole, unless `!` makes exceptions.
    has_exceptions = any("!" in pattern for pattern in config.carry)
    package_folders = set() if has_exceptions else {packages.top(path) for path in untracked} - {""}
    whole = tuple(folder for folder in package_folders if folder in carry and not folder.startswith(linked_folders))

    def is_carried(path: str) -> bool:
        if path not in carry or path in CACHES or path in config.own_files or path.startswith(linked_folders):
            return False
        # The scope is what experiments may edit. A compiled file there, such as a `.so`, was built from the old source,
        # and would run in place of the edited one.
        return not (path in COMPILED and path in scope)

    # git lists a nested repository as a folder.
    files = [path for path in untracked if not path.endswith("/")]
    installed = [path for path in files if path.startswith(whole)]
    others = [path for path in files if not path.startswith(whole) and is_carried(path)]
    return _Carried([*installed, *others], whole)


def _files_of_submodules(git: Git) -> list[str]:
    submodules = [path for path, entry in git.files("HEAD").items() if entry.mode == SUBMODULE]
    return git.paths("ls-files", "--recurse-submodules", "--", *submodules) if submodules else []


def _is_same_file(stored: Path, in_checkout: Path) -> bool:
    return os.path.lexists(in_checkout) and os.path.samestat(stored.lstat(), in_checkout.lstat())


def _clear_way(checkout: Path, folder: Path) -> None:
    """Remove a link or a file that a candidate has committed in the place of this folder, or of one above it."""
    place = checkout
    for name in folder.parts:
        place /= name
        if place.is_symlink() or place.is_file():
            place.unlink()


def _make_room(destination: Path) -> None:
    """Make the destination's folder, and remove whatever is at the destination."""
    destination.parent.mkdir(parents=True, exist_ok=True)
    if destination.is_dir() and not destination.is_symlink():
        manifest.remove_folder(destination)
    destination.unlink(missing_ok=True)


def _copy(source: Path, destination: Path) -> None:
    _make_room(destination)
    bulk.copy(source, destination)
