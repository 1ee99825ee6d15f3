"""Lays any choice of keeps on the commit that the export starts from.

A keep is a change that the run has accepted, from tree `keep.old` to tree `keep.new`. The export tries many choices of
keeps, to see which it can do without. Frozen files, such as tests, always stay as the start has them.
"""

from collections.abc import Sequence

from upnotch.repo.git import Git
from upnotch.repo.merge import ConflictError, merge
from upnotch.repo.policy import Policy
from upnotch.runs.export.history import Keep


class Stack:
    """Applies keeps one on top of another, as cherry-picks would. Each merge is made only once."""

    def __init__(self, git: Git, start: str, policy: Policy) -> None:
        self.git = git
        self.start = start
        # This is the tree with no keep applied.
        self.bottom = git.tree(start)
        self._policy = policy
        # The keys are a tree and the iteration of the keep that was applied to it.
        self._applied: dict[tuple[str, int], str] = {}

    def apply(self, tree: str, keep: Keep) -> str:
        """Return the tree with the keep's change, and with the start's frozen files. This may raise `ConflictError`."""
        key = (tree, keep.iteration)
        if key not in self._applied:
            # `merge` adds the change from `keep.old` to `keep.new` to the tree, and `overlay` resets the frozen files.
            self._applied[key] = self._policy.overlay(merge(self.git, keep.old, tree, keep.new))
        return self._applied[key]

    def tree(self, keeps: Sequence[Keep]) -> str:
        """Return the tree with all these keeps applied, in order."""
        tree = self.bottom
        for keep in keeps:
            tree = self.apply(tree, keep)
        return tree

    def tree_if_any(self, keeps: Sequence[Keep]) -> str | None:
        """Return the tree with `keeps` applied, or None where one conflicts, as when it needs a missing keep."""
        try:
            return self.tree(keeps)
        except ConflictError:
            return None
