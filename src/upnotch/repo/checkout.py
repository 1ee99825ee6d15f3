"""A clone that upnotch owns. It is kept between experiments, so that builds stay incremental."""

import functools
import glob
import hashlib
import os
import shutil
from collections.abc import Collection, Iterable
from pathlib import Path

from upnotch.core import secrets
from upnotch.core.errors import UsageError
from upnotch.repo import conversion, manifest, packages, trees
from upnotch.repo.git import FilterError, Git
from upnotch.repo.patterns import CACHES
from upnotch.repo.store import Store

_BYTECODE = (".pyc", "__pycache__/")


class Checkout:
    def __init__(
        self, path: Path, source: Git, store: Store, with_mounts: bool = False, with_secrets: bool = True
    ) -> None:
        """`with_mounts` is for one that is only used in a sandbox, which shows the store's `mounts` in it.

        One that an agent works in is not `with_secrets`.
        """
        self.path = path
        # Named outright, or git would take a repository further up for a damaged one.
        self._git = Git(path, {"GIT_DIR": str(path / ".git")})
        self._conversion = conversion.of(source)
        self._with_secrets = with_secrets
        # Is there once the clone is whole, and holds a digest of the conversion that its files were made with.
        self._ready = path / ".git/upnotch-ready"
        self._source = source
        self._store = store
        self._with_mounts = with_mounts
        self._manifest = path.with_suffix(".files")
        # Names the sealed tree. It is absent while the checkout is in use, so a crash never reads as tampering.
        self._seal = path.with_suffix(".seal")
        self._files = manifest.load(self._manifest)
        # Whether this process has a revision built here, and is using it.
        self.is_held = False

    @property
    def sealed_tree(self) -> str | None:
        return self._seal.read_text() if self._seal.exists() and self._files else None

    def tampered(self, excused: Collection[str] = (), new_files: bool = True) -> list[str]:
        """Files that differ from the state after the build."""
        changed = self.touched()
        return [p for p in changed if p not in CACHES and p not in excused and (new_files or p in self._files)]

    def holds(self, tree: str) -> bool:
        """Whether the tree is here and built. If so, the checkout counts as in use until `seal`."""
        held = self.sealed_tree == tree and self._is_ready and self.purge()
        self._seal.unlink(missing_ok=True)
        return held

    def purge(self) -> bool:
        """Remove all that is not as the build left it, and say whether the rest is whole."""
        present = self._take()
        changed = manifest.differences(self._files, present)
        # A path that is gone may now lead, through a link in its folder's place, to a file outside the checkout.
        self._remove(path for path in changed if path in present)
        return not any(path in self._files and path not in CACHES for path in changed)

    def sweep(self) -> None:
        """Remove new files, so that one measurement leaves nothing for the next. Bytecode may stay."""
        self._remove([p for p, _ in manifest.walk(self.path) if p not in self._files and not p.endswith(_BYTECODE)])

    def _remove(self, paths: Iterable[str]) -> None:
        for path in paths:
            file = self.path / path
            if os.path.lexists(file):
                file.parent.chmod(0o755)
                if path.endswith("/"):
                    file.chmod(0o700)
                    manifest.remove_folder(file)
                else:
                    file.unlink()

    def update(self, commit: str, tree: str) -> list[str]:
        """Put `tree` in the working files, with HEAD at `commit`, and return what differs since the last build.

        A build and `remember` come next.
        """
        self._seal.unlink(missing_ok=True)
        try:
            self._check_out(commit, tree)
        except FilterError:
            raise
        except UsageError:
            # The clone may have been damaged. Any other cause shows again in a new one.
            self._check_out(commit, tree)
        present = self._take()
        # Python tells an edit by size and whole seconds, which is not enough here.
        for path in (changed := manifest.differences(self._files, present)):
            if path.endswith(".py"):
                for stale in Path(self.path, path).parent.glob(f"__pycache__/{glob.escape(Path(path).stem)}.*"):
                    stale.unlink()
        self._store.lay_over(self.path, present, self._with_mounts)
        if not self._with_secrets:
            self._remove_secrets()
        return changed

    def _check_out(self, commit: str, tree: str) -> None:
        try:
            if not self._is_ready:
                self._clone()
            self.purge()
            (self.path / ".git/index.lock").unlink(missing_ok=True)
            self.users_git.using(GIT_INDEX_FILE=str(self.path / ".git/index"))("read-tree", "--reset", "-u", tree)
            self._git("update-ref", "--no-deref", "HEAD", commit)
        except UsageError:
            # After a filter has failed, for one, git would take the unfiltered file for current.
            self.remove()
            raise

    def _remove_secrets(self) -> None:
        """Remove the secret files that git's history does not give away: carried ones, and decrypted ones."""
        if decrypted := trees.with_a_filter(self._git, list(filter(secrets.is_secret_file, self.tracked()))):
            self._git("update-index", "--assume-unchanged", "--", *decrypted)
        self._remove([*decrypted, *filter(secrets.is_secret_file, self._store.files())])

    @functools.cached_property
    def users_git(self) -> Git:
        """The user's git on these files. It has the objects and the filters, and no agent has been at it."""
        return self._conversion.git_in(self.path)

    def _take(self) -> manifest.Manifest:
        return manifest.take(self.path, self._files | self._store.shared)

    def touched(self) -> list[str]:
        """The paths that are not as `remember` found them."""
        return manifest.differences(self._files, self._take())

    @property
    def _digest(self) -> str:
        recipe = self._conversion.recipe
        return hashlib.sha256(recipe).hexdigest() if recipe else ""

    @property
    def _is_ready(self) -> bool:
        return self._ready.is_file() and self._ready.read_bytes() == self._digest.encode()

    @property
    def is_damaged(self) -> bool:
        """Whether git can no longer read the clone's config, HEAD or index."""
        return self.path.exists() and not (self._git.resolve("HEAD") and self._git.ok("ls-files"))

    def tracked(self) -> list[str]:
        return self._git.paths("ls-files")

    def _clone(self) -> None:
        self.remove()
        self.path.mkdir(parents=True, exist_ok=True)
        # A repository of its own, since a linked worktree could write the user's refs. It borrows their objects.
        # `git clone` would ask for objects that a partial clone does not have.
        source = self._source
        self._git("init", "--quiet", "--template=", f"--object-format={source('rev-parse', '--show-object-format')}")
        (self.path / ".git/objects/info/alternates").write_bytes(os.fsencode(source.path("objects")) + b"\n")
        if source.path("shallow").exists():
            shutil.copyfile(source.path("shallow"), self.path / ".git/shallow")
        # Builds read their version from the tags.
        if tags := source("for-each-ref", "--format=create %(refname) %(objectname)", "refs/tags"):
            self._git("update-ref", "--stdin", stdin=tags + "\n")
        self._conversion.configure(self._git)
        self._ready.write_text(self._digest)

    def remember(self) -> None:
        """Take the files as they are now for the state after the build."""
        found = self._take()
        self._files = {path: seen for path, seen in found.items() if not packages.is_scratch(path)}
        manifest.save(self._manifest, self._files)

    def remember_bytecode(self) -> None:
        """Keep what Python compiled, so that later verdicts start warm. Only for code that is trusted."""
        self._files |= {p: seen for p, seen in self._take().items() if p.endswith(_BYTECODE)}
        manifest.save(self._manifest, self._files)

    def seal(self, tree: str) -> None:
        if self.purge():
            self._seal.write_text(tree)

    def remove(self) -> None:
        self._seal.unlink(missing_ok=True)
        self._manifest.unlink(missing_ok=True)
        self._files = {}
        manifest.remove_folder(self.path)
