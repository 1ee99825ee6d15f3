"""A run, opened by the command that holds the lock."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import msgspec

from upnotch import languages
from upnotch.core import config_file
from upnotch.core.config import CONFIG_FILE, Config
from upnotch.core.errors import UsageError
from upnotch.execution.side import Sides
from upnotch.execution.transcript import Transcript
from upnotch.judge.checkouts import open_sides
from upnotch.ledger.records import Attempt, Run
from upnotch.repo.artifacts import stamp
from upnotch.repo.revision import Revision
from upnotch.repo.store import Store
from upnotch.runs import branch, publishing
from upnotch.runs.repository import Repository
from upnotch.verdict.facts import Facts
from upnotch.verdict.result import Verdict


def config_of(repo: Repository, run: Run) -> Config:
    if not repo.git.resolve(run.measure_commit):
        raise UsageError(f"The commits of run {run.tag} are gone. Start a new run with `upnotch baseline --tag NEW`.")
    content = repo.git.read("cat-file", "blob", f"{run.baseline_commit}:{CONFIG_FILE}")
    return config_file.parse(content, run.target)[1]


class RunSession:
    def __init__(self, repo: Repository, run: Run) -> None:
        self.repo = repo
        self.git = repo.git
        self.run = run
        self.config = config_of(repo, run)
        self.facts = msgspec.json.decode(repo.ledger.facts(run), type=Facts)
        self.policy = languages.policy(repo.git, self.config, run.baseline_commit, self.facts.survey.files)
        self.checkouts = repo.folder(run) / "checkouts"
        self.store = Store(self.checkouts / "carried")
        if not self.checkouts.exists():  # freed by `clean`
            self.store.fill(repo.git, self.config, self.facts.shares_data)
        self._carried = self.store.files()

    def takes(self, path: str) -> bool:
        # A new file in the place of a frozen folder is a link, as a rule, and a rollback has to remove it.
        return (self.policy.paths.taken(path) or path in self.policy.frozen_folders) and path not in self._carried

    def takes_from_user(self, path: str) -> bool:
        """What lay untracked in the user's tree before the run began, and has not changed, is no part of an edit."""
        return self.takes(path) and self.facts.untracked.get(path) != stamp(self.repo.root / path)

    def verdict(self, experiment: Attempt) -> Verdict:
        return Verdict.of_json(self.repo.ledger.verdict(experiment) or "")

    def revision(self, commit: str) -> Revision:
        return Revision(commit, self.policy.judged(commit))

    def sides(self, log: Path) -> Sides:
        return open_sides(
            self.checkouts, self.git, self.config, Transcript(log, self.repo.announce), self.repo.executor
        ).for_judging(self.facts)


@contextlib.contextmanager
def on_run_branch(repo: Repository, command: str, target: str | None) -> Iterator[tuple[RunSession, list[str]]]:
    """For `eval` and `try`: the run whose branch is checked out, and notices of what had to be recovered."""
    with repo.locked(command):
        notices = branch.recover(repo)
        run, current = repo.run(target=target), repo.git.branch()
        if current != run.branch:
            where = f"You are on {current}" if current else "HEAD is detached"
            raise UsageError(f"{where}, and `{command}` works on a run branch. Run `git switch {run.branch}` first.")
        publishing.check_writable(repo, run.results)
        yield RunSession(repo, run), notices
