"""Judges one revision against another, with no run and no log."""

import time

from msgspec.structs import replace

from upnotch import languages
from upnotch.core import config_file
from upnotch.core.errors import UsageError
from upnotch.execution.side import Role
from upnotch.judge import referee
from upnotch.judge.job import Job
from upnotch.judge.proof.baseline import prove
from upnotch.repo.revision import Revision
from upnotch.runs import scratch
from upnotch.runs.repository import Repository
from upnotch.verdict.result import Verdict


def commit_of(repo: Repository, revision: str) -> str:
    if commit := repo.git.resolve(revision):
        return commit
    is_shallow = repo.git("rev-parse", "--is-shallow-repository") == "true"
    raise UsageError(
        f"git knows no commit {revision!r}. Pass a branch, a tag or a hash; `git log --oneline` lists them."
        + " This clone is shallow: fetch that commit first, or in CI raise `fetch-depth`." * is_shallow
    )


def compare(repo: Repository, old: str, new: str, target: str | None) -> Verdict:
    started = time.monotonic()
    config = config_file.load(repo.root, target, repo.current_target())[1]
    a, b = commit_of(repo, old), commit_of(repo, new)
    base = scratch.revision(repo, a, config)
    with repo.locked("compare"), scratch.sides(repo, config, "compare") as sides:
        facts, warnings = prove(sides, base, [Role.PARENT])
        policy = languages.policy(repo.git, config, base.tree, facts.survey.files)
        candidate = Revision(b, policy.overlay(scratch.revision(repo, b, config).tree))
        verdict = referee.judge(Job(config, facts, base, base, candidate), sides.for_judging(facts)).verdict
    warnings = list(dict.fromkeys([*verdict.warnings, *warnings]))
    return replace(verdict, warnings=warnings, seconds=round(time.monotonic() - started, 2))
