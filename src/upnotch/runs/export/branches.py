"""Turns a run's keeps into clean branches, each gated and measured afresh."""

from collections.abc import Collection
from dataclasses import dataclass, field

import msgspec

from upnotch import languages
from upnotch.core.config import Config
from upnotch.core.errors import Refusal, UsageError
from upnotch.core.text import some
from upnotch.ledger.records import Run
from upnotch.runs import scratch
from upnotch.runs.compare import commit_of
from upnotch.runs.export import choice, refs
from upnotch.runs.export.history import Keep, Start, keeps_of, own_files, start_at
from upnotch.runs.export.judging import ExportJudge
from upnotch.runs.export.stack import Stack
from upnotch.runs.repository import Repository
from upnotch.runs.session import config_of
from upnotch.verdict.facts import Facts
from upnotch.verdict.result import Verdict


@dataclass
class Branch:
    name: str
    commit: str
    keeps: list[Keep]
    # Against the commit that it starts from.
    verdict: Verdict


@dataclass
class Export:
    run: Run
    config: Config
    start: Start
    keeps: list[Keep]
    branches: list[Branch] = field(default_factory=list)
    facts: Facts = field(default_factory=Facts)
    python_version: str = ""
    warnings: list[str] = field(default_factory=list)


def prepare(repo: Repository, run: Run, onto: str | None, split: bool, without: Collection[int]) -> Export:
    """The caller holds the lock. This makes commits, and no branch points at them until `refs.create`."""
    git, config = repo.git, config_of(repo, run)
    refs.check_room(git, run)
    own = own_files(git, run)
    start = start_at(git, run.baseline_commit if onto is None else commit_of(repo, onto), run, own)
    benchmark_files = msgspec.json.decode(repo.ledger.facts(run), type=Facts).survey.files
    keeps = keeps_of(repo, run, languages.policy(git, config, run.baseline_commit, benchmark_files), own)
    if unknown := sorted(set(without) - {keep.iteration for keep in keeps}):
        known = some((str(keep.iteration) for keep in keeps), 50) or "none"
        raise UsageError(f"Experiment {unknown[0]} is no keep of run {run.tag}. `--without` takes one of: {known}.")
    export = Export(run, config, start, keeps)
    stack = Stack(git, start.commit, languages.policy(git, config, start.commit, benchmark_files))
    if not (chosen := choice.applicable(stack, keeps, without, run, onto)):
        return export
    with scratch.sides(repo, config, "export") as sides:
        judge = ExportJudge(sides, start)
        export.facts, export.warnings = judge.prove()
        export.python_version = languages.version(sides.context, "Python").partition(" ")[0]
        choice.check_gates(stack, judge, chosen, onto)
        chosen = choice.prune(stack, judge, chosen)
        for group in choice.split(stack, judge, chosen) if split else [chosen] * bool(chosen):
            verdict = judge.verify(stack.tree(group))
            if not judge.passes(verdict):
                raise Refusal(
                    verdict.reason,
                    f"No branch was made. Measured afresh, {choice.named(group)} did not pass: {verdict.message}\n"
                    f"`--without N` leaves a keep out. The log is {judge.log}.",
                )
            commit = stack.commit(group)
            name = refs.free_name(git, run, refs.slug(group[0]) if split else "all", commit)
            export.branches.append(Branch(name, commit, group, verdict))
    return export
