"""Which keeps go into the export, and which of them belong on one branch."""

import bisect
import contextlib
from collections.abc import Collection, Sequence

from upnotch.core.errors import Refusal, UsageError
from upnotch.core.text import some
from upnotch.ledger.records import Run
from upnotch.repo.merge import ConflictError, merge
from upnotch.runs.export.history import Keep
from upnotch.runs.export.judging import ExportJudge
from upnotch.runs.export.stack import Stack

STAYS = {
    "earns_its_place": "the measure is worse without it",
    "simpler": "the code is simpler with it",
    "built_on": "a later change builds on its lines",
    "gates_need_it": "the gates fail without it",
    "inconclusive": "leaving it out was inconclusive",
}
DROPPED = {
    "no_longer_gains": "it no longer earns its place",
    "no_change": "the files are the same without it",
    "upstream": "the newer commit has it already",
    "excluded": "left out by --without",
}
OUTCOMES = STAYS | DROPPED
_UPSTREAM_COMMITS = 100


def named(keeps: Sequence[Keep]) -> str:
    if len(keeps) == 1:
        return f'keep {keeps[0].iteration} ("{keeps[0].subject}")'
    return f"keeps {some((str(keep.iteration) for keep in keeps), 20)}"


def _was_merged(stack: Stack, tree: str, keep: Keep, later: Sequence[Keep], run: Run) -> bool:
    """For a keep in conflict: upstream may have squashed it with later ones, or have edited its lines since."""
    git = stack.git
    paths = git.changes(keep.old, keep.new).keys()
    since = git("rev-list", f"-{_UPSTREAM_COMMITS}", f"{run.baseline_commit}..{stack.start}", "--", *paths).split()
    for ours, theirs in [*((tree, other.new) for other in later), *((git.tree(oid), keep.new) for oid in since)]:
        with contextlib.suppress(ConflictError):
            lacking = git.changes(ours, merge(git, keep.old, ours, theirs)).keys()
            if lacking <= git.changes(keep.old, theirs).keys() - paths:
                return True
    return False


def applicable(stack: Stack, keeps: list[Keep], without: Collection[int], run: Run, onto: str | None) -> list[Keep]:
    """Those that change something where the export starts. A conflict ends the export, before anything is run."""
    tree = stack.bottom
    for number, keep in enumerate(keeps, 1):
        if keep.iteration in without:
            keep.outcome = "excluded"
            continue
        try:
            before, tree = tree, stack.apply(tree, keep)
        except ConflictError as conflict:
            if not (onto and _was_merged(stack, tree, keep, keeps[number:], run)):
                raise UsageError(_conflict(keep, conflict.paths, keeps[:number], onto)) from None
            before = tree
        if tree == before:
            keep.outcome = "no_change" if keep.old == keep.new or not onto else "upstream"
    return [keep for keep in keeps if not keep.outcome]


def _conflict(keep: Keep, paths: list[str], so_far: list[Keep], onto: str | None) -> str:
    excluded = [other for other in so_far if other.outcome == "excluded"]
    causes = [f"on {onto}"] * bool(onto) + [f"without {named(excluded)}"] * bool(excluded)
    flags = " ".join(f"--without {other.iteration}" for other in (*excluded, keep))
    by_hand = f" Or export without `--onto`, and resolve it in `git rebase {onto}` on that branch." * bool(onto)
    return (
        f"No branch was made: {' '.join(causes)}, {named([keep])} has a conflict in {some(paths)}. "
        f"Pass `{flags}` to leave it out.{by_hand}"
    )


def check_gates(stack: Stack, judge: ExportJudge, keeps: list[Keep], onto: str | None) -> None:
    """Refuse keeps that fail together, naming the one with which they begin to."""

    def fails(last: int) -> bool:
        return not judge.works(judge.gate(stack.tree(keeps[: last + 1])))

    if fails(len(keeps) - 1):
        first = bisect.bisect_left(range(len(keeps) - 1), True, key=fails)
        verdict = judge.gate(stack.tree(keeps[: first + 1]))
        raise Refusal(
            verdict.reason,
            f"No branch was made: {f'on {onto}, ' * bool(onto)}{named([keeps[first]])} fails. {verdict.message}\n"
            f"Add `--without {keeps[first].iteration}` to leave it out. The log is {judge.log}.",
        )


def prune(stack: Stack, judge: ExportJudge, keeps: list[Keep]) -> list[Keep]:
    """Leave out each in turn, from what is left by then, so that of two that do the same job one stays.

    The latest goes first, since dropping it may free those that it builds on.
    """
    for keep in reversed(keeps):
        others = [other for other in keeps if other is not keep]
        whole, rest = stack.tree(keeps), stack.tree_if_any(others)
        if rest is None or rest == whole:
            keep.outcome = "no_change" if rest else "built_on"
        else:
            keep.left_out = verdict = judge.leave_out(keep.iteration, whole, rest)
            if verdict.status == "KEEP":
                keep.outcome = "no_longer_gains"
            elif not judge.works(verdict):
                keep.outcome = "gates_need_it"
            elif judge.is_simpler(rest, whole):
                keep.outcome = "simpler"
            else:
                keep.outcome = "earns_its_place" if verdict.reason == "guard_regression" else "inconclusive"
        if keep.outcome in DROPPED:
            keeps = others
    # One that only took back a dropped keep has nothing left to do.
    for number, keep in enumerate(keeps):
        if stack.tree(keeps[:number]) == stack.tree(keeps[: number + 1]):
            keep.outcome = "no_change"
    return [keep for keep in keeps if keep.outcome in STAYS]


def _stands_alone(stack: Stack, judge: ExportJudge, part: Collection[Keep], keeps: list[Keep]) -> bool:
    """Whether the part passes the gates, and merging it with the others gives just what all of them give."""
    ours = stack.tree_if_any([keep for keep in keeps if keep in part])
    theirs = stack.tree_if_any([keep for keep in keeps if keep not in part])
    with contextlib.suppress(ConflictError):
        if ours and theirs and merge(stack.git, stack.bottom, ours, theirs) == stack.tree(keeps):
            return judge.passes(judge.gate(ours))
    return False


def split(stack: Stack, judge: ExportJudge, keeps: list[Keep]) -> list[list[Keep]]:
    """Each keep joins the earlier groups that it cannot do without, and those that still fail the gates."""
    groups: list[list[Keep]] = []
    for number, keep in enumerate(keeps, 1):
        so_far = keeps[:number]
        sound = [group for group in groups if judge.passes(judge.gate(stack.tree(group)))]
        part = {keep, *(other for group in groups if group not in sound for other in group)}
        if not _stands_alone(stack, judge, part, so_far):
            part = set(so_far)
            for group in sound:
                if _stands_alone(stack, judge, part.difference(group), so_far):
                    part.difference_update(group)
        groups = [group for group in groups if group[0] not in part] + [[other for other in so_far if other in part]]
    return sorted(groups, key=lambda group: keeps.index(group[0]))
