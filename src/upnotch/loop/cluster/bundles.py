"""Commits travel as git bundles, so no disk has to be shared."""

from collections.abc import Sequence

from upnotch.core.home import replace_file
from upnotch.repo.git import Git
from upnotch.repo.revision import Revision

# A bundle holds only what a ref leads to.
_REF = "refs/upnotch-bundle"


def pack(git: Git, revisions: Sequence[Revision], known: str | None) -> bytes:
    """For a node that has the commit `known`. One that has nothing gets the tags too, which builds may ask for."""
    tip: list[str] = []
    for revision in revisions:
        # The tree that runs need not be that of any commit.
        tip = [git.commit(revision.tree, "For a node", revision.commit, *tip)]
    more = f"^{known}" if known else git("for-each-ref", "--format=%(refname)", f"--merged={tip[0]}", "refs/tags")
    git("update-ref", _REF, tip[0])
    try:
        return git.read("bundle", "create", "--quiet", "-", "--stdin", stdin=f"{_REF}\n{more}".strip() + "\n")
    finally:
        git("update-ref", "-d", _REF)


def unpack(git: Git, bundle: bytes) -> None:
    replace_file(file := git.path("upnotch.bundle"), bundle)
    git("fetch", "--quiet", "--no-recurse-submodules", str(file), "+refs/*:refs/*")
    file.unlink()
