"""Judges one commit against another, with no run and no entry in the ledger.

This is `upnotch compare`. The old commit is first proved, that is built, tested and measured, as the baseline of a run
would be. All of it happens in temporary checkouts.
"""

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
    """Return the hash of a commit that the user has named, or tell them why there is none."""
    if commit := repo.git.resolve(revision):
        return commit
    message = f"git knows no commit {revision!r}. Pass a branch, a tag or a hash; `git log --oneline` lists them."
    if repo.git("rev-parse", "--is-shallow-repository") == "true":
        message += " This clone is shallow: fetch that commit first, or in CI raise `fetch-depth`."
    raise UsageError(message)


def compare(repo: Repository, old: str, new: str, target: str | None) -> Verdict:
    """Prove `old` as a baseline, and judge `new` against it, under the config in the working tree."""
    started = time.monotonic()
    # A target is one of the things that the config can measure. The default is that of the checked-out run, if any.
    _, config = config_file.load(repo.root, target, repo.current_target())
    old_commit, new_commit = commit_of(repo, old), commit_of(repo, new)
    # A revision is a commit with the tree that runs for it. It also has any uncommitted files of `upnotch init`.
    parent = scratch.revision(repo, old_commit, config)
    with repo.locked("compare"), scratch.sides(repo, config, "compare") as sides:
        # The sides are the checkouts. Only the parent's, that of the commit to beat, is needed for the proof. Its
        # `facts` say which tests pass, and in `judging_files` which files hold the benchmarks.
        proof = prove(sides, parent, [Role.PARENT])
        policy = languages.policy(repo.git, config, parent.tree, proof.facts.judging_files)
        # `overlay` lays the old commit's tests and benchmarks over the new commit, so that both face the same ones.
        candidate = Revision(new_commit, policy.overlay(scratch.revision(repo, new_commit, config).tree))
        job = Job(config, proof.facts, baseline=parent, parent=parent, candidate=candidate)
        verdict = referee.judge(job, sides.for_judging(proof.facts)).verdict
    # `dict.fromkeys` drops duplicates and keeps the order.
    distinct_warnings = list(dict.fromkeys([*verdict.warnings, *proof.warnings]))
    return replace(verdict, warnings=distinct_warnings, seconds=round(time.monotonic() - started, 2))
