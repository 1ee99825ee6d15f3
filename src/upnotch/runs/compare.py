"""Judges one revision against another, with no run and no log."""

import time

from upnotch import config as configs
from upnotch import proof, referee
from upnotch.errors import UsageError
from upnotch.job import Job, Revision
from upnotch.repo.policy import Policy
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
    config = configs.load(repo.root, target, repo.current_target())[1]
    a, b = commit_of(repo, old), commit_of(repo, new)
    base = scratch.revision(repo, a, config)
    with repo.locked("compare"), scratch.rig(repo, config, "compare") as rig:
        warnings = proof.prove(rig, base, [rig.base])
        policy = Policy(repo.git, config, base.tree, rig.facts.survey.files)
        candidate = Revision(b, policy.overlay(scratch.revision(repo, b, config).tree))
        verdict = referee.judge(Job(config, rig.facts, base, base, candidate), rig).verdict
    verdict.warnings = list(dict.fromkeys([*verdict.warnings, *warnings]))
    verdict.seconds = round(time.monotonic() - started, 2)
    return verdict
