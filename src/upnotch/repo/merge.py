"""Merges trees three ways, away from the user's files, index and refs.

upnotch needs this to lay an experiment's edits over another commit, as when the run's branch has moved on meanwhile.
"""

import tempfile
from pathlib import Path

from upnotch.core.errors import UsageError
from upnotch.repo.git import Git

_EXIT_CODE_FOR_CONFLICTS = 1


class ConflictError(Exception):
    """Both sides of a merge have changed the same lines of these paths."""

    def __init__(self, paths: list[str]) -> None:
        self.paths = paths


def merge(git: Git, base: str, ours: str, theirs: str) -> str:
    """Return the tree of `ours`, with what `theirs` has changed since `base`. Renames are followed."""
    base, ours, theirs = map(git.tree, (base, ours, theirs))
    if ours == base:
        return theirs
    if theirs == base:
        return ours
    # `git merge-tree` could do this without a scratch repository, but only from git 2.40.
    with tempfile.TemporaryDirectory(prefix="upnotch-", ignore_cleanup_errors=True) as folder:
        Git(Path(folder)).init_like(git)
        # This makes a partial clone fetch the files to be merged, which the scratch repository cannot.
        for side in (ours, theirs):
            git("diff-tree", "-r", "--shortstat", base, side)
        scratch = Git(Path(folder), {"GIT_OBJECT_DIRECTORY": str(git.path("objects")), "GIT_LFS_SKIP_SMUDGE": "1"})
        scratch("read-tree", ours)
        process = scratch.run("-c", "merge.directoryRenames=true", "merge-recursive", base, "--", ours, theirs)
        if process.returncode == _EXIT_CODE_FOR_CONFLICTS:
            raise ConflictError(_unmerged_paths(scratch))
        if process.returncode:
            raise UsageError(f"git could not merge: {process.stderr.decode(errors='replace').strip()}")
        return scratch("write-tree", "--missing-ok")


def _unmerged_paths(git: Git) -> list[str]:
    # git has a row for each version of a file, with the path after a tab.
    return sorted({row.partition("\t")[2] for row in git.paths("ls-files", "--unmerged")})


def has_change(git: Git, tree: str, old: str, new: str) -> bool:
    """Whether the tree has all that has changed from `old` to `new` already."""
    try:
        return merge(git, old, tree, new) == git.tree(tree)
    except ConflictError:
        return False
