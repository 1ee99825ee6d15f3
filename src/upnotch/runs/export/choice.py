"""Decides which keeps go into the export, and gives each an outcome that says why.

A keep is a change that the run has accepted, from tree `keep.old` to tree `keep.new`. Later keeps may have made it
needless. The `Stack` applies any choice of keeps to the commit that the export starts from. With `--onto`, that is a
newer commit of the user's, called upstream here.

The gates are the build and the tests. `works(verdict)` is true if a tree has passed them and could be measured.
`merge(git, base, ours, theirs)` returns tree `ours` with what `theirs` has changed since `base`.
"""

import bisect
import contextlib
import math
from collections.abc import Collection, Sequence

from upnotch.core.errors import Refusal, UsageError
from upnotch.core.text import some
from upnotch.ledger.records import Run
from upnotch.repo.git import Git
from upnotch.repo.merge import ConflictError, merge
from upnotch.runs.export.history import Keep
from upnotch.runs.export.judging import ExportJudge, works
from upnotch.runs.export.stack import Stack
from upnotch.verdict.result import Verdict

# These are the outcomes of a keep that is exported, each with the words that a user reads.
STAYS = {
    "earns_its_place": "the measure is worse without it",
    "simpler": "the code is simpler with it",
    "built_on": "a later change builds on its lines",
    "gates_need_it": "the gates fail without it",
    "inconclusive": "leaving it out was inconclusive",
}
# These are the outcomes of a keep that is left out.
DROPPED = {
    "no_longer_gains": "it no longer earns its place",
    "no_gain_shown": "measured afresh, its branch shows no gain that holds",
    "no_change": "the files are the same without it",
    "upstream": "the newer commit has it already",
    "excluded": "left out by --without",
}
OUTCOMES = STAYS | DROPPED
_UPSTREAM_COMMITS_SEARCHED = 100
_KEEPS_NAMED = 20


def named(keeps: Sequence[Keep]) -> str:
    """Name the keeps for a message."""
    if len(keeps) == 1:
        return f'keep {keeps[0].iteration} ("{keeps[0].subject}")'
    return f"keeps {some((str(keep.iteration) for keep in keeps), _KEEPS_NAMED)}"


def screen(stack: Stack, keeps: Sequence[Keep], without: Collection[int], run: Run, onto: str | None) -> list[Keep]:
    """Return all the keeps, with an outcome for those that are excluded or change nothing where the export starts.

    A conflict ends the export here, before anything is run.
    """
    screened: list[Keep] = []
    # This is the tree of the start, with no keep applied.
    tree = stack.bottom
    for index, keep in enumerate(keeps):
        if keep.iteration in without:
            screened.append(keep._replace(outcome="excluded"))
            continue
        before = tree
        try:
            tree = stack.apply(tree, keep)
        except ConflictError as conflict:
            if not (onto and _was_merged(stack, tree, keep, keeps[index + 1 :], run)):
                raise UsageError(_conflict_message(keep, conflict.paths, screened, onto)) from None
        if tree != before:
            screened.append(keep)
        elif onto and keep.old != keep.new:
            # The keep is a real change, yet it adds nothing here, so upstream has it already.
            screened.append(keep._replace(outcome="upstream"))
        else:
            screened.append(keep._replace(outcome="no_change"))
    return screened


def _was_merged(stack: Stack, tree: str, keep: Keep, later: Sequence[Keep], run: Run) -> bool:
    """Whether upstream has this keep, though it conflicts.

    Upstream may have squashed it with later keeps, and then `tree` has their joint change. Or it has merged the keep
    and edited its lines since, and then one of its commits since the run began has the keep's change.
    """
    git = stack.git
    paths = git.changes(keep.old, keep.new).keys()
    since_baseline = f"{run.baseline_commit}..{stack.start}"
    upstream_commits = git("rev-list", f"-{_UPSTREAM_COMMITS_SEARCHED}", since_baseline, "--", *paths).split()
    if any(_contains(git, tree, keep, up_to=other.new) for other in later):
        return True
    return any(_contains(git, git.tree(commit), keep, up_to=keep.new) for commit in upstream_commits)


def _contains(git: Git, tree: str, keep: Keep, up_to: str) -> bool:
    """Whether the tree has all that happened to the keep's files, from just before the keep to the tree `up_to`."""
    with contextlib.suppress(ConflictError):
        # Merging those changes in must add nothing to `tree`, except in files that the keep did not touch.
        lacking = git.changes(tree, merge(git, keep.old, tree, up_to)).keys()
        other_paths = git.changes(keep.old, up_to).keys() - git.changes(keep.old, keep.new).keys()
        return lacking <= other_paths
    return False


def _conflict_message(keep: Keep, paths: list[str], earlier: Sequence[Keep], onto: str | None) -> str:
    excluded = [other for other in earlier if other.outcome == "excluded"]
    causes = []
    if onto:
        causes.append(f"on {onto}")
    if excluded:
        causes.append(f"without {named(excluded)}")
    flags = " ".join(f"--without {other.iteration}" for other in (*excluded, keep))
    message = (
        f"No branch was made: {' '.join(causes)}, {named([keep])} has a conflict in {some(paths)}. "
        f"Pass `{flags}` to leave it out."
    )
    if onto:
        message += f" Or export without `--onto`, and resolve it in `git rebase {onto}` on that branch."
    return message


def check_gates(stack: Stack, judge: ExportJudge, keeps: Sequence[Keep], onto: str | None) -> None:
    """Refuse keeps that together fail the build or the tests. A bisection finds the first keep that breaks them."""

    def fails_up_to(index: int) -> bool:
        return not works(judge.gate(stack.tree(keeps[: index + 1])))

    last = len(keeps) - 1
    if not fails_up_to(last):
        return
    first_failing = bisect.bisect_left(range(last), True, key=fails_up_to)
    culprit = keeps[first_failing]
    verdict = judge.gate(stack.tree(keeps[: first_failing + 1]))
    where = f"on {onto}, " if onto else ""
    raise Refusal(
        verdict.reason,
        f"No branch was made: {where}{named([culprit])} fails. {verdict.message}\n"
        f"Add `--without {culprit.iteration}` to leave it out. The log is {judge.log}.",
    )


def prune(stack: Stack, judge: ExportJudge, keeps: Sequence[Keep]) -> list[Keep]:
    """Return all the keeps, each with the outcome of leaving it out.

    Each keep is left out of the keeps that remain by then, so that one stays of two that do the same job. The latest
    keep goes first, since dropping it may free the keeps that it builds on.
    """
    decided: dict[int, Keep] = {}
    remaining = list(keeps)
    for keep in reversed(keeps):
        decided[keep.iteration] = _try_without(stack, judge, keep, remaining)
        if decided[keep.iteration].outcome in DROPPED:
            remaining.remove(keep)
    # A keep that only took back a dropped keep has nothing left to do.
    for index, keep in enumerate(remaining):
        if stack.tree(remaining[:index]) == stack.tree(remaining[: index + 1]):
            decided[keep.iteration] = decided[keep.iteration]._replace(outcome="no_change")
    return [decided[keep.iteration] for keep in keeps]


def _try_without(stack: Stack, judge: ExportJudge, keep: Keep, keeps: Sequence[Keep]) -> Keep:
    """Apply and judge the other keeps without this one, and return the keep with the outcome that follows."""
    whole = stack.tree(keeps)
    rest = stack.tree_if_any([other for other in keeps if other.iteration != keep.iteration])
    if rest is None:
        # Another keep has a conflict without this one.
        return keep._replace(outcome="built_on")
    if rest == whole:
        return keep._replace(outcome="no_change")
    # The tree without the keep is the candidate here, so KEEP means that the keep can be spared.
    verdict = judge.leave_out(keep.iteration, whole, rest)
    if verdict.status == "KEEP":
        outcome = "no_longer_gains"
    elif not works(verdict):
        outcome = "gates_need_it"
    elif judge.is_simpler(rest, whole):
        # There is less code with the keep than without it.
        outcome = "simpler"
    elif verdict.reason == "guard_regression":
        # A benchmark or another metric was shown to be worse without the keep.
        outcome = "earns_its_place"
    else:
        outcome = "no_longer_gains" if _has_faded(keep, verdict) else "inconclusive"
    return keep._replace(outcome=outcome, left_out=verdict)


def _has_faded(keep: Keep, without: Verdict) -> bool:
    """For a keep that shows no gain any more: whether more than half of the gain that it had is shown to be gone."""
    _, most_lost = without.interval
    had = keep.verdict.score if keep.verdict else 1.0
    return most_lost is not None and 0 < had < 1 and most_lost < 1 / math.sqrt(had)
