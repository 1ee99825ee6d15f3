"""Three-way merges of trees, away from the user's files, index and refs."""

import tempfile
from pathlib import Path

from upnotch.core.errors import UsageError
from upnotch.repo.git import Git


class ConflictError(Exception):
    def __init__(self, paths: list[str]) -> None:
        self.paths = paths


def merge(git: Git, base: str, ours: str, theirs: str) -> str:
    """The tree of `ours`, with what `theirs` has changed since `base`. Renames are followed."""
    base, ours, theirs = map(git.tree, (base, ours, theirs))
    if base in (ours, theirs):
        return theirs if base == ours else ours
    # `git merge-tree` could do this without a repository of its own, but only from git 2.40.
    with tempfile.TemporaryDirectory(prefix="upnotch-") as folder:
        kind = git("rev-parse", "--show-object-format")
        Git(Path(folder))("init", "--quiet", "--template=", f"--object-format={kind}")
        # This makes a partial clone fetch the files to be merged, which the scratch repository cannot.
        for side in (ours, theirs):
            git("diff-tree", "-r", "--shortstat", base, side)
        scratch = Git(Path(folder), {"GIT_OBJECT_DIRECTORY": str(git.path("objects")), "GIT_LFS_SKIP_SMUDGE": "1"})
        scratch("read-tree", ours)
        done = scratch.run("-c", "merge.directoryRenames=true", "merge-recursive", base, "--", ours, theirs)
        if done.returncode == 1:
            raise ConflictError(sorted({row.partition("\t")[2] for row in scratch.paths("ls-files", "--unmerged")}))
        if done.returncode:
            raise UsageError(f"git could not merge: {done.stderr.decode(errors='replace').strip()}")
        return scratch("write-tree", "--missing-ok")
