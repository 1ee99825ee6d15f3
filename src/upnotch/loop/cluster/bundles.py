"""Sends commits to a node as git bundles, so that no disk has to be shared.

A node is a machine of the Ray cluster that judges changes. A `Revision` is a commit together with the tree of files
that is run for it.
"""

from collections.abc import Sequence

from upnotch.core.home import replace_file
from upnotch.repo.git import Git
from upnotch.repo.revision import Revision

# A bundle holds only what a ref leads to, so this ref exists while one is made.
_TEMPORARY_REF = "refs/upnotch-bundle"


def pack(git: Git, revisions: Sequence[Revision], known: str | None) -> bytes:
    """Return a bundle of these revisions, for a node that already has the commit `known`.

    A node that has nothing gets the tags too, which builds may ask for.
    """
    tip = _commit_that_reaches(git, revisions)
    # git reads the refs to pack from stdin, where "^COMMIT" leaves out that commit's history.
    more = f"^{known}" if known else git("for-each-ref", "--format=%(refname)", f"--merged={tip}", "refs/tags")
    wanted = f"{_TEMPORARY_REF}\n{more}".strip() + "\n"
    git("update-ref", _TEMPORARY_REF, tip)
    try:
        return git.read("bundle", "create", "--quiet", "-", "--stdin", stdin=wanted)
    finally:
        git("update-ref", "-d", _TEMPORARY_REF)


def _commit_that_reaches(git: Git, revisions: Sequence[Revision]) -> str:
    """Return a new commit whose history has each revision's commit and its tree.

    The tree that runs need not be that of any commit, so each gets a commit of its own.
    """
    first, *others = revisions
    tip = git.commit(first.tree, "For a node", first.commit)
    for revision in others:
        tip = git.commit(revision.tree, "For a node", revision.commit, tip)
    return tip


def unpack(git: Git, bundle: bytes) -> None:
    """Fetch all of a bundle's commits and refs into the repository."""
    file = git.path("upnotch.bundle")
    replace_file(file, bundle)
    git("fetch", "--quiet", "--no-recurse-submodules", str(file), "+refs/*:refs/*")
    file.unlink()
