"""A clone that upnotch owns. It is kept between experiments, so that builds stay incremental."""

import glob
import os
from collections.abc import Collection, Iterable
from pathlib import Path

from upnotch.repo import manifest, packages
from upnotch.repo.git import Git
from upnotch.repo.patterns import CACHES
from upnotch.repo.store import Store

_BYTECODE = (".pyc", "__pycache__/")


class Checkout:
    def __init__(self, path: Path, source: Git, store: Store, with_mounts: bool = False) -> None:
        """`with_mounts` is for one that is only used in a sandbox, which shows the store's `mounts` in it."""
        self.path = path
        self._git = Git(path)
        self._source = source
        self._store = store
        self._with_mounts = with_mounts
        self._manifest = path.with_suffix(".files")
        # Names the sealed tree. It is absent while the checkout is in use, so a crash never reads as tampering.
        self._seal = path.with_suffix(".seal")
        self._files = manifest.load(self._manifest)

    @property
    def sealed_tree(self) -> str | None:
        return self._seal.read_text() if self._seal.exists() and self._files else None

    def tampered(self, excused: Collection[str] = (), new_files: bool = True) -> list[str]:
        """Files that differ from the state after the build."""
        changed = manifest.differences(self._files, manifest.take(self.path, self._files))
        return [p for p in changed if p not in CACHES and p not in excused and (new_files or p in self._files)]

    def holds(self, tree: str) -> bool:
        """Whether the tree is here and built. If so, the checkout counts as in use until `seal`."""
        held = self.sealed_tree == tree and self.path.is_dir() and self.purge()
        self._seal.unlink(missing_ok=True)
        return held

    def purge(self) -> bool:
        """Remove all that is not as the build left it, and say whether the rest is whole."""
        present = manifest.take(self.path, self._files)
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
        if not (self.path / ".git/upnotch-ready").exists():
            self._clone()
        self.purge()
        (self.path / ".git/index.lock").unlink(missing_ok=True)
        self._git("read-tree", "--reset", "-u", tree)
        self._git("update-ref", "--no-deref", "HEAD", commit)
        present = manifest.take(self.path, self._files)
        # Python tells an edit by size and whole seconds, which is not enough here.
        for path in (changed := manifest.differences(self._files, present)):
            if path.endswith(".py"):
                for stale in Path(self.path, path).parent.glob(f"__pycache__/{glob.escape(Path(path).stem)}.*"):
                    stale.unlink()
        self._store.lay_over(self.path, present, self._with_mounts)
        return changed

    def tracked(self) -> list[str]:
        return self._git.paths("ls-files")

    def _clone(self) -> None:
        self.remove()
        self.path.parent.mkdir(parents=True, exist_ok=True)
        # A clone, since a linked worktree could write the user's refs. It borrows their objects.
        self._source("clone", "--quiet", "--shared", "--no-checkout", "--template=", "--", ".", str(self.path))
        (self.path / ".git/objects/info/alternates").write_bytes(os.fsencode(self._source.path("objects")) + b"\n")
        self._git("remote", "remove", self._git("remote"))
        (self.path / ".git/upnotch-ready").touch()

    def remember(self) -> None:
        """Take the files as they are now for the state after the build."""
        found = manifest.take(self.path, self._files)
        self._files = {path: seen for path, seen in found.items() if not packages.is_scratch(path)}
        manifest.save(self._manifest, self._files)

    def remember_bytecode(self) -> None:
        """Keep what Python compiled, so that later verdicts start warm. Only for code that is trusted."""
        self._files |= {p: seen for p, seen in manifest.take(self.path, self._files).items() if p.endswith(_BYTECODE)}
        manifest.save(self._manifest, self._files)

    def seal(self, tree: str) -> None:
        if self.purge():
            self._seal.write_text(tree)

    def remove(self) -> None:
        self._seal.unlink(missing_ok=True)
        self._manifest.unlink(missing_ok=True)
        self._files = {}
        manifest.remove_folder(self.path)
