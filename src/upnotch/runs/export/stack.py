"""Any choice of keeps, laid on the commit that the export starts from."""

import functools
from collections.abc import Sequence

from upnotch.repo.git import Git
from upnotch.repo.merge import ConflictError, merge
from upnotch.repo.policy import Policy
from upnotch.runs.export.history import Keep, commit_on


class Stack:
    def __init__(self, git: Git, start: str, policy: Policy) -> None:
        self.git = git
        self.start = start
        self.bottom = git.tree(start)
        self._policy = policy
        self._applied: dict[tuple[str, Keep], str] = {}

    def apply(self, tree: str, keep: Keep) -> str:
        if (tree, keep) not in self._applied:
            self._applied[tree, keep] = self._policy.overlay(merge(self.git, keep.old, tree, keep.new))
        return self._applied[tree, keep]

    def tree(self, keeps: Sequence[Keep]) -> str:
        return functools.reduce(self.apply, keeps, self.bottom)

    def tree_if_any(self, keeps: Sequence[Keep]) -> str | None:
        """None where one of them builds on lines of a keep that is not among them."""
        try:
            return self.tree(keeps)
        except ConflictError:
            return None

    def commit(self, keeps: Sequence[Keep]) -> str:
        commit = self.start
        for number, keep in enumerate(keeps, 1):
            commit = commit_on(self.git, commit, self.tree(keeps[:number]), keep.message, keep.time)
        return commit
