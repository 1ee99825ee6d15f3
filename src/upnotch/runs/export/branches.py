"""Prepares an export: chooses among a run's keeps, commits them afresh, and measures each branch that results.

A keep is a change that the run has accepted. The export gives each keep an outcome, which says why it stays or is
dropped. The start is the commit that the exported branches begin at, and the baseline is the one that the run
began with. Facts are what upnotch finds when it proves a commit, that is, builds, tests and measures it.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import msgspec

from upnotch import languages
from upnotch.core.config import Config
from upnotch.core.errors import Refusal, UsageError
from upnotch.core.text import some
from upnotch.ledger.records import Run
from upnotch.repo.git import Git
from upnotch.repo.leaks import files_with_new_secrets
from upnotch.runs import scratch
from upnotch.runs.compare import commit_of
from upnotch.runs.export import choice, grouping, refs
from upnotch.runs.export.history import Keep, keeps_of, own_files
from upnotch.runs.export.judging import ExportJudge, passes, prove_start
from upnotch.runs.export.stack import Stack
from upnotch.runs.export.start import Start, start_at
from upnotch.runs.repository import Repository
from upnotch.runs.run_config import config_of
from upnotch.verdict.facts import Facts
from upnotch.verdict.holdout import HoldoutResult
from upnotch.verdict.result import Verdict

# An error message lists at most this many keeps.
_KEEPS_LISTED = 50


@dataclass(frozen=True)
class Branch:
    """A branch that is ready to be made, with one commit for each of its keeps."""

    name: str
    commit: str
    keeps: list[Keep]
    # This is the verdict on the branch against the commit that it starts from.
    verdict: Verdict
    # This is the same comparison on the hold-out, if the run has one.
    holdout: HoldoutResult | None = None


@dataclass(frozen=True)
class Export:
    """All that an export has found. Where no keep changes anything, nothing is run, and the defaults stand."""

    run: Run
    config: Config
    start: Start
    # These are all of the run's keeps, each with its outcome.
    keeps: list[Keep]
    branches: list[Branch] = field(default_factory=list)
    # These were proved at the start, which may be a newer commit than the run's baseline.
    facts: Facts = field(default_factory=Facts)
    python_version: str = ""
    warnings: list[str] = field(default_factory=list)


def prepare(repo: Repository, run: Run, onto: str | None, split: bool, without: Collection[int]) -> Export:
    """Make the commits of an export. No branch points at them until `refs.create`.

    The commits start from `onto`, by default from where the run did, and leave out the iterations in `without`. With
    `split`, keeps that do not need each other go on different branches. The caller holds `repo.locked`, so that no
    other upnotch process uses the same temporary checkouts (`sides`).
    """
    git = repo.git
    config = config_of(repo, run)
    refs.check_room(git, run)
    # These paths, such as the config, are upnotch's and are not exported.
    own = own_files(git, run)
    start = start_at(git, run.baseline_commit if onto is None else commit_of(repo, onto), run, own)
    # A policy says which files no change may touch, such as the tests and the benchmark files that the baseline found.
    # The keeps are read with those files as the baseline has them, and applied with them as the start has them.
    facts = msgspec.json.decode(repo.ledger.facts(run), type=Facts)
    keeps = keeps_of(
        repo, run, languages.policy(git, config, run.baseline_commit, facts.judging_files, facts.settled), own
    )
    _check_are_keeps(without, keeps, run)
    stack = Stack(git, start.commit, languages.policy(git, config, start.commit, facts.judging_files, facts.settled))
    # This settles the keeps that need no measuring, as they are excluded or change nothing.
    keeps = choice.screen(stack, keeps, without, run, onto)
    undecided = [keep for keep in keeps if not keep.outcome]
    if not undecided:
        return Export(run, config, start, keeps)
    _check_no_secrets(git, undecided)
    with scratch.sides(repo, config, "export") as sides:
        proof = prove_start(sides, start)
        judge = ExportJudge(sides.for_judging(proof.facts), start)
        python_version = languages.version(sides.context, "Python").partition(" ")[0]
        choice.check_gates(stack, judge, undecided, onto)
        # `prune` leaves out each keep in turn, to see whether it is still needed.
        decided = {keep.iteration: keep for keep in choice.prune(stack, judge, undecided)}
        keeps = [decided.get(keep.iteration, keep) for keep in keeps]
        staying = [keep for keep in keeps if keep.outcome in choice.STAYS]
        branches = _branches(stack, judge, run, staying, split)
    return Export(run, config, start, keeps, branches, proof.facts, python_version, proof.warnings)


def _check_are_keeps(iterations: Collection[int], keeps: Sequence[Keep], run: Run) -> None:
    if unknown := set(iterations) - {keep.iteration for keep in keeps}:
        known = some((str(keep.iteration) for keep in keeps), _KEEPS_LISTED) or "none"
        raise UsageError(f"Experiment {min(unknown)} is no keep of run {run.tag}. `--without` takes one of: {known}.")


def _check_no_secrets(git: Git, keeps: Sequence[Keep]) -> None:
    """Refuse to export a keep that writes one of the user's secrets, such as an API key, into a file."""
    for keep in keeps:
        if files := files_with_new_secrets(git, keep.old, keep.new):
            raise UsageError(
                f"No branch was made, as keep {keep.iteration} writes one of your secrets into {some(sorted(files))}. "
                f"Leave it out with `--without {keep.iteration}`, and do not push the run's branch."
            )


def _branches(stack: Stack, judge: ExportJudge, run: Run, keeps: list[Keep], split: bool) -> list[Branch]:
    """Return one branch with all the keeps, or with `split` one for each group, named after its first keep."""
    if not keeps:
        return []
    if not split:
        return [_measured_branch(stack, judge, run, keeps, "all")]
    groups = grouping.split(stack, judge, keeps)
    return [_measured_branch(stack, judge, run, group, refs.slug(group[0])) for group in groups]


def _measured_branch(stack: Stack, judge: ExportJudge, run: Run, keeps: list[Keep], short_name: str) -> Branch:
    """Measure the keeps together and commit them, or refuse the whole export if they do not pass."""
    verdict = judge.verify(stack.tree(keeps))
    if not passes(verdict):
        raise Refusal(
            verdict.reason,
            f"No branch was made. Measured afresh, {choice.named(keeps)} did not pass: {verdict.message}\n"
            f"`--without N` leaves a keep out. The log is {judge.log}.",
        )
    commit = stack.commit(keeps)
    return Branch(
        refs.free_name(stack.git, run, short_name, commit), commit, keeps, verdict, judge.on_holdout(stack.tree(keeps))
    )
