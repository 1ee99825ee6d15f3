"""Opens a run for the command that holds the repository's lock.

A run is a sequence of experiments on one branch. Its facts are what was found out about its first commit, the baseline,
such as which tests pass. Its policy says which files an experiment may change. Frozen files, such as tests, may not be
changed. Carried files are those that every checkout needs and git does not have, and the store holds copies.

A candidate is the change that one experiment proposes. It has to beat its parent, which as a rule is the measure
commit: the last commit that the run has kept. The ledger is the database of all runs.
"""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import msgspec

from upnotch import languages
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
from upnotch.runs.run_config import config_of
from upnotch.verdict.facts import Facts
from upnotch.verdict.result import Verdict


class RunSession:
    """A run with all that it takes to judge in it: its config, its facts, its policy and its checkouts."""

    def __init__(self, repo: Repository, run: Run, facts: Facts | None = None) -> None:
        """`facts` are those of a new baseline that the ledger does not have yet."""
        self.repo = repo
        self.git = repo.git
        # Whoever changes the run's row in the ledger has to replace `self.run` too.
        self.run = run
        self.config = config_of(repo, run)
        self.facts = facts or msgspec.json.decode(repo.ledger.facts(run), type=Facts)
        # `judging_files` are such files as hold the benchmarks, which the policy freezes too.
        self.policy = languages.policy(
            repo.git, self.config, run.baseline_commit, self.facts.judging_files, self.facts.settled
        )
        self.checkouts = repo.folder(run) / "checkouts"
        self.store = Store(self.checkouts / "carried")
        if not self.store.is_filled:  # `upnotch clean` has removed the checkouts, and the store with them.
            self.fill_store()
        self._carried = self.store.files()

    def fill_store(self) -> None:
        """Copy the carried files from the user's working tree afresh.

        `shares_data` is true if the baseline did not write to them. Checkouts then share one read-only copy of the
        large files, where otherwise each would get its own. `shares_packages` says the same of node_modules.
        """
        self.store.fill(self.git, self.config, self.facts.shares_data, self.facts.shares_packages)

    def takes(self, path: str) -> bool:
        """Whether an untracked file at this path becomes a part of the candidate's commit."""
        # `taken` accepts paths in the config's scope and frozen ones, but no cache, secret or file of upnotch's.
        # `frozen_folders` hold frozen files. If an agent replaces the folder `tests` with a link, git sees a new file
        # named `tests`. It is taken too, because undoing a candidate removes only the files that are in its commit.
        is_wanted = self.policy.paths.taken(path) or path in self.policy.frozen_folders
        return is_wanted and path not in self._carried

    def takes_from_user(self, path: str) -> bool:
        """Whether a new file in the user's tree is taken into a candidate.

        A file whose size and time are still those of the baseline is not taken, since no experiment has made it.
        """
        return self.takes(path) and self.facts.untracked.get(path) != stamp(self.repo.root / path)

    def verdict(self, attempt: Attempt) -> Verdict:
        """Return the verdict that the ledger has for an attempt, which is one judging of a candidate."""
        return Verdict.of_json(self.repo.ledger.verdict(attempt) or "")

    def revision(self, commit: str) -> Revision:
        """Return a commit of the run branch, paired with the git tree that is built and measured for it.

        `policy.judged` makes that tree. It is the commit's own, except that frozen files and all others that no
        experiment may change are as the baseline has them.
        """
        return Revision(commit, self.policy.judged(commit))

    def sides(self, log: Path) -> Sides:
        """Return the checkouts of the baseline, the parent and the candidate, ready for judging. They log to `log`."""
        transcript = Transcript(log, self.repo.announce)
        return open_sides(self.checkouts, self.git, self.config, transcript).for_judging(self.facts)


@contextlib.contextmanager
def on_run_branch(repo: Repository, command: str, target: str | None) -> Iterator[tuple[RunSession, list[str]]]:
    """Hold the lock, and yield the run whose branch is checked out, with notices of what had to be recovered."""
    with repo.locked(command):
        # This finishes whatever a killed command has left half done.
        notices = branch.recover(repo)
        run = repo.run(target=target)
        current_branch = repo.git.branch()
        if current_branch != run.branch:
            where = f"You are on {current_branch}" if current_branch else "HEAD is detached"
            raise UsageError(f"{where}, and `{command}` works on a run branch. Run `git switch {run.branch}` first.")
        repo.announce("starting", tag=run.tag)
        session = RunSession(repo, run)
        publishing.check_writable(repo, session.config)
        yield session, notices
