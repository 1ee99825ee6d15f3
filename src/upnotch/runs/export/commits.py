"""Reads the commits of a run's branch.

A run's branch has a commit for each keep, which is a change that was accepted, and may have rolled-back experiments
too. An export copies what has lasted to a clean branch, with subjects that do not mention upnotch.
"""

import re
from collections.abc import Iterable
from typing import NamedTuple

from upnotch.core.text import one_line
from upnotch.repo.git import Git

# The subject of an experiment's commit starts like "autoresearch iter 12: ".
EXPERIMENT_PREFIX = re.compile(r"\bautoresearch iter(?:ation)? \d+: *", re.IGNORECASE)
# The subject of a keep ends with a percentage or a plain difference, such as " (-4.2%)" or " (+1,200 ops)".
_GAIN_SUFFIX = re.compile(r" \([+-]\d[\d.,]*(?:e[+-]\d+)?(?:%| [^\s()]+)?\)$")


class LoggedCommit(NamedTuple):
    oid: str
    tree: str
    subject: str


def log(git: Git, *revisions: str) -> list[LoggedCommit]:
    """Return the commits that these arguments of `git log` select, oldest first, along first parents."""
    rows = git.paths("log", "--first-parent", "--reverse", "--no-show-signature", "--format=%H %T %s", *revisions, "--")
    return [LoggedCommit(*row.split(" ", 2)) for row in rows]


def lasting(commits: Iterable[LoggedCommit], first_tree: str) -> list[LoggedCommit]:
    """Drop the commits that change nothing, those that were rolled back, and their rollbacks."""
    remaining: list[LoggedCommit] = []
    for commit in commits:
        earlier_trees = [first_tree, *(earlier.tree for earlier in remaining)]
        if commit.tree in earlier_trees:
            # The files are back at an earlier state, so nothing that came after that state has lasted.
            del remaining[earlier_trees.index(commit.tree) :]
        else:
            remaining.append(commit)
    return remaining


def clean_subject(description: str) -> str:
    """Remove upnotch's prefix and gain from a subject. An agent that commits by itself may have copied them."""
    subject, prefixes = EXPERIMENT_PREFIX.subn("", one_line(description))
    if prefixes:
        subject = _GAIN_SUFFIX.sub("", subject)
    return subject.strip() or "no description"
