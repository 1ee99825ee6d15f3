"""Finds the files into which a change writes one of the user's secrets, so that it gets onto no branch for review."""

import os

from upnotch.core import secrets
from upnotch.repo.git import Git, split_nul


def files_with_new_secrets(git: Git, old_tree: str, new_tree: str) -> set[str]:
    """Return the files of `new_tree` that spell out a secret. A value that `old_tree` holds already is no secret."""
    values = secrets.values()
    if not values or old_tree == new_tree:
        return set()
    diff = os.fsdecode(git.read("diff-tree", "-p", "--text", "--unified=0", old_tree, new_tree))
    files: set[str] = set()
    for value in values:
        if value in diff and not _files_holding(git, value, old_tree):
            files |= _files_holding(git, value, new_tree)
    return files


def _files_holding(git: Git, text: str, tree: str) -> set[str]:
    output = git.run("grep", "-z", "-l", "-F", "-f", "-", tree, stdin=text).stdout
    # git names each file as TREE:PATH.
    return {name.partition(":")[2] for name in split_nul(os.fsdecode(output))}
