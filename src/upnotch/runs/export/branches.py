"""Prepares an export: chooses among a run's keeps, commits them afresh, and measures each branch that results.

A keep is a change that the run has accepted. The export gives each keep an outcome, which says why it stays or is
dropped. The start is the commit that the exported branches begin at, and the baseline is the one that the run
began with. Facts are what upnotch finds when it proves a commit, that is, builds, tests and measures it.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import msgspec

from upnotch import languages
from upnotch.core.config import Config
from upnotch.core.errors import Refusal, UsageError
from upnotch.core.text import some
from upnotch.execution.context import Context
from upnotch.ledger.records import Run
from upnotch.repo.commits import dated
from upnotch.repo.git import Git
from upnotch.repo.leaks import files_with_new_secrets
from upnotch.runs import scratch
from upnotch.runs.compare import commit_of
from upnotch.runs.export import choice, finishing, grouping, messages, refs
from upnotch.runs.export.finishing import Finished
from upnotch.runs.export.history import Keep, keeps_of, own_files
from upnotch.runs.export.judging import ExportJudge, passes, prove_start
from upnotch.runs.export.prose import Style
from upnotch.runs.export.stack import Stack
from upnotch.runs.export.start import Start, start_at
from upnotch.runs.repository import Repository
from upnotch.runs.run_config import config_of
from upnotch.verdict.facts import Facts
from upnotch.verdict.holdout import HoldoutResult
from upnotch.verdict.result import Verdict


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
    # This says what was added to the keeps, and what the project's linters make of the branch.
    finished: Finished = field(default_factory=Finished)
    title: str = ""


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
    # This names the interpreter or the compiler that the project has run on.
    toolchain: str = ""
    warnings: list[str] = field(default_factory=list)


class Choices(NamedTuple):
    """The flags of `upnotch export`."""

    # The commits start from this revision, and by default from where the run did.
    onto: str | None
    # Whether keeps that do not need each other go on different branches.
    split: bool
    # These are the iterations to leave out.
    without: Collection[int]
    # Whether a branch may fail the project's linters.
    allow_findings: bool


def prepare(repo: Repository, run: Run, choices: Choices) -> Export:
    """Make the commits of an export. No branch points at them until `refs.create`.

    The caller holds `repo.locked`, so that no other upnotch process uses the same temporary checkouts (`sides`).
    """
    git, onto = repo.git, choices.onto
    repo.check_are_keeps(run, choices.without)
    config = config_of(repo, run)
    refs.check_room(git, run)
    # These paths, such as the config, are upnotch's and are not exported.
    own = own_files(git, run)
    start = start_at(git, run.baseline_commit if onto is None else commit_of(repo, onto), run, own)
    # A policy says which files no change may touch, such as the tests and the benchmark files that the baseline found.
    # The keeps are read with those files as the baseline has them, and applied with them as the start has them.
    facts = msgspec.json.decode(repo.ledger.facts(run), type=Facts)
    policy = languages.policy(git, config, run.baseline_commit, facts.judging_files, facts.settled)
    keeps = keeps_of(repo, run, policy, own, Style.of(git, start.commit, languages.nature_of(config, facts.survey)))
    stack = Stack(git, start.commit, languages.policy(git, config, start.commit, facts.judging_files, facts.settled))
    # This settles the keeps that need no measuring, as they are excluded or change nothing.
    keeps = choice.screen(stack, keeps, choices.without, run, onto)
    undecided = [keep for keep in keeps if not keep.outcome]
    if not undecided:
        return Export(run, config, start, keeps)
    _check_no_secrets(git, undecided)
    with scratch.sides(repo, config, "export") as sides:
        proof = prove_start(sides, start)
        judge = ExportJudge(sides.for_judging(proof.facts), start)
        toolchain = _toolchain(sides.context)
        choice.check_gates(stack, judge, undecided, onto)
        # `prune` leaves out each keep in turn, to see whether it is still needed.
        decided = {keep.iteration: keep for keep in choice.prune(stack, judge, undecided)}
        keeps = [decided.get(keep.iteration, keep) for keep in keeps]
        staying = [keep for keep in keeps if keep.outcome in choice.STAYS]
        groups = grouping.split(stack, judge, staying) if choices.split else [staying]
        made = [_measured_branch(stack, judge, run, group, choices) for group in groups if group]
    branches, warnings = [], list(proof.warnings)
    for branch in made:
        if branch.verdict.status == "KEEP":
            branches.append(branch)
        else:
            keeps = [keep._replace(outcome="no_gain_shown") if keep in branch.keeps else keep for keep in keeps]
            why = branch.verdict.message.removesuffix(".")
            warnings.append(f"No branch has {choice.named(branch.keeps)}. Measured afresh: {why}.")
    return Export(run, config, start, keeps, branches, proof.facts, toolchain, warnings)


def _toolchain(context: Context) -> str:
    """Name the compilers that the project uses, or else its Python."""
    python = languages.version(context, "Python").partition(" ")[0]
    # Some programs, such as node, state their version without their name.
    versions = "; ".join(
        f"{each.program.name} {each.version}" if " " not in each.version else each.version
        for each in context.toolchains
        if each.program
    )
    return versions or (f"Python {python}" if python and context.scope_has((".py", ".pyx")) else "")


def _check_no_secrets(git: Git, keeps: Sequence[Keep]) -> None:
    """Refuse to export a keep that writes one of the user's secrets, such as an API key, into a file."""
    for keep in keeps:
        if files := files_with_new_secrets(git, keep.old, keep.new):
            raise UsageError(
                f"No branch was made, as keep {keep.iteration} writes one of your secrets into {some(sorted(files))}. "
                f"Leave it out with `--without {keep.iteration}`, and do not push the run's branch."
            )


def _measured_branch(stack: Stack, judge: ExportJudge, run: Run, keeps: list[Keep], choices: Choices) -> Branch:
    """Finish the keeps, measure the result and commit it. Refuse the whole export if it does not pass."""
    git, context = stack.git, judge.sides.context
    finished = finishing.finish(stack, judge, keeps, choices.allow_findings)
    verdict = judge.verify(finished.tree)
    if not passes(verdict):
        raise Refusal(
            verdict.reason,
            f"No branch was made. Measured afresh, {choice.named(keeps)} did not pass: {verdict.message}\n"
            f"`--without N` leaves a keep out. The log is {judge.log}.",
        )
    commit = _commit(stack, context, keeps, finished)
    # With `split`, a branch is named after its first keep.
    name = refs.free_name(git, run, refs.slug(keeps[0]) if choices.split else "all", commit)
    holdout = judge.on_holdout(finished.tree) if verdict.status == "KEEP" else None
    return Branch(
        name, commit, keeps, verdict, holdout, finished, messages.title(git, context.config, context.facts, keeps)
    )


def _commit(stack: Stack, context: Context, keeps: Sequence[Keep], finished: Finished) -> str:
    """Make a commit for each keep, and return the last, which also has the changelog's entry."""
    git, commit = stack.git, stack.start
    for keep, tree in zip(keeps, [*finished.trees[:-1], finished.tree], strict=True):
        commit = dated(git, tree, messages.of_keep(git, context.config, context.facts, keep), commit, keep.time)
    return commit
