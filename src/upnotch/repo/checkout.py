"""A clone that upnotch owns. It is kept between experiments, so that builds stay incremental.

Its cycle is `update`, a build, `remember`, any use, and `seal`. `remember` notes every file as the build left it, in a
manifest. That shows later what a run has added or changed, and `purge` and `sweep` remove such files again.

`seal` ends a use, and notes which tree is built here, so that the next use can skip the build. The store is upnotch's
copy of the untracked files that a checkout needs, which are called carried. The conversion is the user's git filters
and line ends. `CACHES` matches what tools leave behind, such as `__pycache__`, which never counts as a change.
"""

import contextlib
import functools
import glob
import hashlib
import os
import shutil
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from upnotch.core import secrets
from upnotch.core.errors import UsageError
from upnotch.repo import conversion, manifest, packages, trees, withheld
from upnotch.repo.git import FilterError, Git
from upnotch.repo.patterns import CACHES, Patterns
from upnotch.repo.store import Store

# Python's bytecode is the one cache that may outlive a run, so these endings are handled apart from other files.
_BYTECODE_ENDINGS = (".pyc", "__pycache__/")


class Checkout:
    """The working files of one revision, with the store's files laid over them."""

    def __init__(
        self,
        path: Path,
        source: Git,
        store: Store,
        with_mounts: bool = False,
        with_secrets: bool = True,
        hidden: Patterns | None = None,
        spared: str = "",
    ) -> None:
        """`source` is the user's repository.

        `with_mounts` is for a checkout that is only used in a sandbox, which mounts large node_modules folders in it.
        `with_secrets` is false for a checkout that an agent works in, which gets no files such as `.env`.
        `hidden` matches the hold-out's files. With it, the clone has none of those, and no history.
        `spared` names a folder at the top that is no part of the revision. It is neither watched nor purged.
        """
        self.path = path
        # The git folder is named outright, or git would take a repository further up for a damaged one.
        self._git = Git(path, {"GIT_DIR": str(path / ".git")})
        self._source = source
        self._conversion = conversion.of(source)
        self._store = store
        self._with_mounts = with_mounts
        self._with_secrets = with_secrets
        self._hidden = hidden
        self._spared = spared
        # This file is there once the clone is whole. It holds a digest of the conversion that the files were made with.
        self._ready_file = path / ".git/upnotch-ready"
        # This file names the sealed tree. It is absent during use, so a crash never reads as tampering.
        self._seal_file = path.with_suffix(".seal")
        self._manifest_file = path.with_suffix(".files")
        self._remembered = manifest.load(self._manifest_file)
        # Whether this process has a revision built here, and is using it.
        self.is_held = False

    @property
    def sealed_tree(self) -> str | None:
        """The tree that is built here. It is None while the checkout is in use, and if its files were left changed."""
        if self._seal_file.exists() and self._remembered:
            return self._seal_file.read_text()
        return None

    @property
    def is_damaged(self) -> bool:
        """Whether git can no longer read the clone's config, HEAD or index."""
        return self.path.exists() and not (self._git.resolve("HEAD") and self._git.ok("ls-files"))

    @functools.cached_property
    def users_git(self) -> Git:
        """The user's git folder, acting on these files. It has the objects and filters, and no agent has changed it."""
        return self._conversion.git_in(self.path)

    def sibling(self, name: str) -> "Checkout":
        """Return a further checkout with the same settings, in a folder of this name beside this one."""
        path = self.path.with_name(name)
        return Checkout(path, self._source, self._store, self._with_mounts, self._with_secrets, self._hidden)

    def tracked(self) -> list[str]:
        return self._git.paths("ls-files")

    def touched(self) -> list[str]:
        """Return the paths that are not as `remember` found them."""
        return manifest.differences(self._remembered, self._scan())

    def tampered(self, excused: Collection[str] = (), new_files: bool = True) -> list[str]:
        """Return the touched paths, less tools' caches and `excused`. Added paths count only with `new_files`."""
        paths = [path for path in self.touched() if path not in CACHES and path not in excused]
        return paths if new_files else [path for path in paths if path in self._remembered]

    def holds(self, tree: str) -> bool:
        """Whether the tree is here and built. In either case, the checkout counts as in use until `seal`."""
        is_built = self.sealed_tree == tree and self._is_ready and self.purge()
        self._seal_file.unlink(missing_ok=True)
        return is_built

    def update(self, commit: str, tree: str) -> list[str]:
        """Put `tree` in the working files, with HEAD at `commit`. Return the paths that differ since the last build."""
        self._seal_file.unlink(missing_ok=True)
        try:
            self._check_out(commit, tree)
        except FilterError:
            raise
        except UsageError:
            # The clone may have been damaged, and has been removed. Any other cause shows again in a new one.
            self._check_out(commit, tree)
        present = self._scan()
        changed = manifest.differences(self._remembered, present)
        self._remove_stale_bytecode(changed)
        self._store.lay_over(self.path, present, self._with_mounts, but=self._hidden)
        if not self._with_secrets:
            self._remove_secrets()
        return changed

    @contextlib.contextmanager
    def revealing(self, tree: str) -> Iterator[list[str]]:
        """Have the hidden files here for the length of the block, and yield their paths. No `sweep` removes them."""
        hidden = self._hidden or ()
        tracked = [path for path in self._source.files(tree) if path in hidden]
        stored = [path for path in self._store.files() if path in hidden]
        as_built = self._remembered
        try:
            trees.export(self.users_git, tree, set(tracked) - set(stored), self.path)
            self._store.copy_to(self.path, stored)
            # This is not saved, so that after a kill the files count as strays, and are removed.
            self._remembered = self._scan()
            yield sorted({*tracked, *stored})
        finally:
            self._remembered = as_built
            self.purge()

    def remember(self) -> None:
        """Take the present files for the state after the build."""
        if self._hidden:
            # A build may make the hold-out's files, as by splitting a data set.
            files = [path for path, _ in manifest.walk(self.path) if not path.endswith("/")]
            self._remove_paths(path for path in files if path in self._hidden and path not in CACHES)
        # `is_scratch` matches the caches in node_modules. They are not remembered, so the next `purge` removes them.
        self._remembered = {path: state for path, state in self._scan().items() if not packages.is_scratch(path)}
        manifest.save(self._manifest_file, self._remembered)

    def remember_bytecode(self) -> None:
        """Keep what Python has compiled, so that later verdicts start warm. This is only for code that is trusted."""
        self._remembered |= {path: state for path, state in self._scan().items() if path.endswith(_BYTECODE_ENDINGS)}
        manifest.save(self._manifest_file, self._remembered)

    def sweep(self) -> None:
        """Remove new files, so that one measurement leaves nothing for the next. Bytecode may stay."""
        new_paths = [path for path, _ in manifest.walk(self.path) if path not in self._remembered]
        self._remove_paths(path for path in new_paths if not path.endswith(_BYTECODE_ENDINGS))

    def purge(self) -> bool:
        """Remove every added or changed file. Return whether all that the build left is still there, caches apart."""
        present = self._scan()
        changed = manifest.differences(self._remembered, present)
        # Only paths that the scan has seen are removed. If a link has replaced a folder, the old paths below it would
        # lead out of the checkout.
        self._remove_paths(path for path in changed if path in present)
        return not any(path in self._remembered and path not in CACHES for path in changed)

    def seal(self, tree: str) -> None:
        """End the use of the checkout. If its files are still whole, note that it holds this tree."""
        if self.purge():
            self._seal_file.write_text(tree)

    def remove(self) -> None:
        self._seal_file.unlink(missing_ok=True)
        self._manifest_file.unlink(missing_ok=True)
        self._remembered = {}
        manifest.remove_folder(self.path)

    def _scan(self) -> manifest.Manifest:
        # The second argument has the files that need not be read again while their size and ctime stay the same.
        # `shared` adds the store's large files, to which the checkout has hard links.
        return manifest.scan(self.path, self._remembered | self._store.shared, but=self._spared)

    @property
    def _conversion_digest(self) -> str:
        # The recipe is the user's git settings and attributes for filters and line ends, as bytes.
        recipe = self._conversion.recipe
        return hashlib.sha256(recipe).hexdigest() if recipe else ""

    @property
    def _is_ready(self) -> bool:
        """Whether the clone is whole, and was made with the filters and line ends that the user has set today."""
        return self._ready_file.is_file() and self._ready_file.read_bytes() == self._conversion_digest.encode()

    def _check_out(self, commit: str, tree: str) -> None:
        try:
            if not self._is_ready:
                self._clone()
            self.purge()
            (self.path / ".git/index.lock").unlink(missing_ok=True)
            with_own_index = self.users_git.using(GIT_INDEX_FILE=str(self.path / ".git/index"))
            if self._hidden:
                commit = withheld.copy_stand_in(self._source, self._git, commit, self._hidden)
                tree = withheld.without(self._source, tree, self._hidden)
                withheld.copy_objects(self._source, self._git, tree)
            with_own_index("read-tree", "--reset", "-u", tree)
            self._git("update-ref", "--no-deref", "HEAD", commit)
        except UsageError:
            # The clone cannot be trusted now. If a filter has failed, git would take the unfiltered file for current.
            self.remove()
            raise

    def _clone(self) -> None:
        """Make an empty repository that borrows the user's objects, unless some of those are hidden.

        A linked worktree could write the user's refs, and `git clone` would ask for objects that a partial clone lacks.
        """
        self.remove()
        self.path.mkdir(parents=True, exist_ok=True)
        self._git.init_like(self._source)
        if not self._hidden:
            self._borrow_history()
        self._conversion.configure(self._git)
        self._ready_file.write_text(self._conversion_digest)

    def _borrow_history(self) -> None:
        source = self._source
        (self.path / ".git/objects/info/alternates").write_bytes(os.fsencode(source.path("objects")) + b"\n")
        if source.path("shallow").exists():
            shutil.copyfile(source.path("shallow"), self.path / ".git/shallow")
        # Builds read their version from the tags.
        if create_tags := source("for-each-ref", "--format=create %(refname) %(objectname)", "refs/tags"):
            self._git("update-ref", "--stdin", stdin=create_tags + "\n")

    def _remove_stale_bytecode(self, changed: Iterable[str]) -> None:
        """Remove the bytecode of changed files. Python tells an edit by size and whole seconds, which is too coarse."""
        for source in (self.path / path for path in changed if path.endswith(".py")):
            for bytecode in source.parent.glob(f"__pycache__/{glob.escape(source.stem)}.*"):
                bytecode.unlink()

    def _remove_secrets(self) -> None:
        """Remove the secret files that an agent could not read in git's history anyway.

        Those are the untracked ones from the store, and the tracked ones that a git filter may have decrypted.
        """
        tracked_secrets = [path for path in self.tracked() if secrets.is_secret_file(path)]
        decrypted = trees.with_a_filter(self._git, tracked_secrets)
        if decrypted:
            # This keeps git from showing them as deleted.
            self._git("update-index", "--assume-unchanged", "--", *decrypted)
        carried = [path for path in self._store.files() if secrets.is_secret_file(path)]
        self._remove_paths([*decrypted, *carried])

    def _remove_paths(self, paths: Iterable[str]) -> None:
        """Remove these files and folders, even where a run has made them read-only."""
        for path in paths:
            file = self.path / path
            if not os.path.lexists(file):
                continue
            file.parent.chmod(0o755)
            if path.endswith("/"):
                file.chmod(0o700)
                manifest.remove_folder(file)
            else:
                file.unlink()
