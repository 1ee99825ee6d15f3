"""Finds the commit that exported branches start from. It has none of upnotch's set-up in its history.

A run begins with a set-up commit, which adds upnotch's config and benchmarks. An export is meant to be merged, so it
begins before that commit. In this module, `own` holds the paths that are upnotch's and not the project's.

upnotch's commits are known by their subjects. That of a set-up commit is `SET_UP` followed by the run's name, its tag.
That of an experiment has `EXPERIMENT_PREFIX`. A commit has lasted if it changes something and was not rolled back.
"""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from upnotch.core.config import CONFIG_FILE
from upnotch.ledger.records import Run
from upnotch.repo import trees
from upnotch.repo.commits import copied
from upnotch.repo.git import Entry, Git
from upnotch.repo.revision import Revision
from upnotch.runs.baseline import SET_UP
from upnotch.runs.export import commits
from upnotch.runs.export.commits import EXPERIMENT_PREFIX, LoggedCommit

# These arguments of `git log` name all branches, remote branches and tags but upnotch's.
_USERS_REFS = ("--exclude=upnotch/*", "--branches", "--exclude=*/upnotch/*", "--remotes", "--tags")


class Start(NamedTuple):
    """Where the exported branches begin."""

    commit: str
    # The number of commits up to `commit` that are copies of an earlier run's, and so are on none of the user's
    # branches.
    copied: int
    # These are upnotch's files, such as its benchmarks. The export's checkouts get them, and its commits do not.
    laid_over: Mapping[str, Entry]

    def revision(self, git: Git, tree: str) -> Revision:
        """Return a tree as it is run, with upnotch's files added to it."""
        return Revision(self.commit, trees.with_entries(git, tree, self.laid_over))


def start_at(git: Git, commit: str, run: Run, own: Collection[str]) -> Start:
    """Return the start for this commit, with no set-up commit of upnotch's in the history that is exported.

    A run may have begun on the branch of an earlier one. Then the commits that have lasted there are copied, without
    the paths in `own`, onto the last commit before upnotch's first.
    """
    to_copy: list[LoggedCommit] = []
    rewritten = _since_first_of_upnotch(git, commit, run)
    if rewritten and (parent := git.resolve(f"{rewritten[0].oid}^")):
        commit = parent
        to_copy = _without_set_up(git, parent, rewritten, own)
    for original in to_copy:
        message = commits.clean_subject(original.subject) if EXPERIMENT_PREFIX.match(original.subject) else ""
        commit = copied(git, original.oid, original.tree, commit, message)
    return Start(commit, len(to_copy), _files_to_lay_over(git, commit, run, own))


def _since_first_of_upnotch(git: Git, commit: str, run: Run) -> list[LoggedCommit]:
    """Return the commits up to `commit` that no ref of the user's has, from the first that upnotch made."""
    unshared = commits.log(git, commit, "--not", *_USERS_REFS)
    # The run's own set-up is dropped even if the user has put a ref on it.
    if not unshared and git.subject(commit) == SET_UP + run.tag:
        unshared = commits.log(git, "-1", commit)
    for index, logged in enumerate(unshared):
        if logged.subject.startswith(SET_UP) or EXPERIMENT_PREFIX.match(logged.subject):
            return unshared[index:]
    return []


def _without_set_up(git: Git, parent: str, originals: list[LoggedCommit], own: Collection[str]) -> list[LoggedCommit]:
    """Return the commits that have lasted, with upnotch's files taken out of their trees."""
    set_up_paths = set(own)
    for original in originals:
        if original.subject.startswith(SET_UP):
            set_up_paths.update(git.changes(f"{original.oid}^", original.oid))
    stripped = [
        original._replace(tree=trees.without_changes(git, parent, original.tree, lambda path: path in set_up_paths))
        for original in commits.lasting(originals, git.tree(parent))
    ]
    # Some of them change nothing once they are stripped.
    return commits.lasting(stripped, git.tree(parent))


def _files_to_lay_over(git: Git, commit: str, run: Run, own: Collection[str]) -> dict[str, Entry]:
    """Return upnotch's files as they were when the run began, to be added to the export's checkouts.

    A file is left out if `commit` has a version that changed after its history parted from the run's, such as a
    benchmark that the user has updated. The config is always the run's.
    """
    merge_base = git.merge_base(commit, run.baseline_commit)
    changed_since = git.changes(merge_base or commit, commit).keys() - {CONFIG_FILE}
    newer = git.files(commit).keys() & changed_since
    return {path: entry for path, entry in git.files(run.baseline_commit).items() if path in own and path not in newer}
