"""Splits the exported keeps into groups that can be merged in any order, one for each branch of `export --split`.

A keep is a change that the run has accepted, and is known by its iteration. Keeps share a group where one builds on
another's lines, or fails the gates (the build and the tests) without it.

`stack` applies any choice of keeps to the tree that the export starts from, `stack.bottom`. Its `tree_if_any` gives
None where they conflict.
"""

from collections.abc import Collection, Iterable, Sequence

from upnotch.repo.merge import ConflictError, merge
from upnotch.runs.export.history import Keep
from upnotch.runs.export.judging import ExportJudge, passes
from upnotch.runs.export.stack import Stack


def split(stack: Stack, judge: ExportJudge, keeps: Sequence[Keep]) -> list[list[Keep]]:
    """Return the groups, each in the keeps' order, and sorted by their first keep.

    Each keep in turn joins the earlier groups that it cannot do without, and the earlier groups that still fail the
    gates.
    """
    groups: list[list[Keep]] = []
    for index in range(len(keeps)):
        so_far = keeps[: index + 1]
        joined = _group_of_latest(stack, judge, so_far, groups)
        groups = [group for group in groups if group[0].iteration not in joined]
        groups.append([keep for keep in so_far if keep.iteration in joined])
    return sorted(groups, key=lambda group: keeps.index(group[0]))


def _group_of_latest(stack: Stack, judge: ExportJudge, keeps: Sequence[Keep], groups: list[list[Keep]]) -> set[int]:
    """Return the iterations that share a branch with the last of the keeps. The others are in `groups` already."""
    passing = [group for group in groups if passes(judge.gate(stack.tree(group)))]
    # First try the last keep together with only the groups that fail.
    members = _iterations(keeps).difference(*map(_iterations, passing))
    if _stands_alone(stack, judge, members, keeps):
        return members
    # The last keep needs some of the passing groups. Start with all of them, and let go of each that can be spared.
    members = _iterations(keeps)
    for group in passing:
        if _stands_alone(stack, judge, members - _iterations(group), keeps):
            members -= _iterations(group)
    return members


def _stands_alone(stack: Stack, judge: ExportJudge, members: Collection[int], keeps: Sequence[Keep]) -> bool:
    """Whether the keeps whose iterations are in `members` can be a branch of their own.

    They have to pass the gates, and merging them with the other keeps has to give the same tree as all `keeps` do.
    """
    ours = stack.tree_if_any([keep for keep in keeps if keep.iteration in members])
    theirs = stack.tree_if_any([keep for keep in keeps if keep.iteration not in members])
    if not ours or not theirs:
        return False
    try:
        merges_cleanly = merge(stack.git, stack.bottom, ours, theirs) == stack.tree(keeps)
    except ConflictError:
        return False
    return merges_cleanly and passes(judge.gate(ours))


def _iterations(keeps: Iterable[Keep]) -> set[int]:
    return {keep.iteration for keep in keeps}
