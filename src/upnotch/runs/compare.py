"""Judges one revision against another, with no run and no log."""

import time

from upnotch import config as configs
from upnotch import proof, referee
from upnotch.errors import UsageError
from upnotch.job import Facts, Job, Revision
from upnotch.repo import manifest
from upnotch.repo.policy import Policy
from upnotch.rig import Rig, Transcript
from upnotch.runs.repository import Repository
from upnotch.verdict.result import Verdict


def _commit(repo: Repository, revision: str) -> str:
    if commit := repo.git.resolve(revision):
        return commit
    raise UsageError(
        f"git knows no commit {revision!r}. Pass a branch, a tag or a hash; `git log --oneline` lists them."
    )


def compare(repo: Repository, old: str, new: str, target: str | None) -> Verdict:
    started = time.monotonic()
    config = configs.load(repo.root, target)[1]
    a, b = _commit(repo, old), _commit(repo, new)
    base, folder = Revision(a, repo.git.tree(a)), repo.state / "compare"
    with repo.locked("compare"):
        manifest.remove_folder(folder)
        try:
            rig = Rig(folder, repo.git, config, Facts(), Transcript(repo.state / "compare.log", repo.announce))
            warnings = proof.prove(rig, base, [rig.base])
            candidate = Revision(b, Policy(repo.git, config, a, rig.facts.survey.files).overlay(b))
            verdict = referee.judge(Job(config, rig.facts, base, base, candidate), rig).verdict
        finally:
            manifest.remove_folder(folder)
    verdict.warnings = list(dict.fromkeys([*verdict.warnings, *warnings]))
    verdict.seconds = round(time.monotonic() - started, 2)
    return verdict
