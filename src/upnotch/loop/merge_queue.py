"""Keeps one branch of wins for all lanes.

A lane is one agent's loop, and a candidate is a change that it proposes. A keep is a candidate that was accepted, and
the measure commit is the latest keep. Each judging of a candidate is an attempt, with its own row in the ledger.

While an agent works, another lane's change may be kept. So each candidate is rebased on the branch's tip before it is
judged, and is judged again if the branch has gained a keep by the time its own would be made.

To abandon an attempt is to end it with no verdict. Its candidate stays saved under a git ref. A node is a machine of
the cluster that judges, if there is one, and an `Ending` stops the run.

A method that returns `Steps` is a generator, which yields to other lanes while it waits.
"""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass, field

from upnotch.core.errors import EnvironmentChangedError, Refusal
from upnotch.core.text import some
from upnotch.execution.errors import NoVerdictError
from upnotch.judge.job import Evidence
from upnotch.ledger.records import Attempt
from upnotch.loop.cluster.pool import ClusterNode, NodeError, Pool
from upnotch.loop.ending import Ending
from upnotch.loop.gathering import STORE_TAMPERED, EvidenceGatherer, Gathered
from upnotch.loop.gpu_judges import GpuJudges
from upnotch.loop.pausing import AgentPauser
from upnotch.loop.review.desk import ReviewDesk
from upnotch.loop.steps import Steps
from upnotch.loop.workspace import Workspace
from upnotch.repo import merge
from upnotch.report import summary, terminal
from upnotch.runs import branch, promotion
from upnotch.runs.candidate import Candidate
from upnotch.runs.experiment import SUBJECT_PREFIX, Experiment
from upnotch.runs.interrupts import uninterrupted
from upnotch.runs.repair import repair_run
from upnotch.runs.session import RunSession

# A candidate gets no verdict once nodes have failed on it this many times.
_MOST_NODE_FAILURES = 3


@dataclass(eq=False)
class QueueEntry:
    """One experiment's place in the queue, through all its attempts and repairs. The queue keeps it up to date."""

    # The edits are in this workspace until they are saved.
    workspace: Workspace | None = None
    # This is given at the first attempt that may get a verdict, so that the results file has no gaps.
    iteration: int | None = None
    # This is its latest verdict.
    row: Attempt | None = None
    failed_nodes: list[ClusterNode] = field(default_factory=list)


class RebaseConflictError(Exception):
    """The candidate does not fit on the measure commit. It is saved, and has no verdict."""

    def __init__(self, candidate: Candidate, paths: list[str], ref: str) -> None:
        super().__init__(f"It conflicts with a newer keep in {some(paths)}, and is saved at {ref}.")
        self.candidate = candidate
        self.paths = paths


class MergeQueue:
    """Numbers the experiments of all lanes, and takes each from its candidate to a recorded verdict."""

    def __init__(
        self,
        session: RunSession,
        say: Callable[[str], None],
        pauser: AgentPauser | None,
        pool: Pool | None,
        lanes: int,
        reviews: ReviewDesk,
    ) -> None:
        """With several lanes, a `pauser` suspends busy agents during timings. With a `pool`, a cluster judges."""
        self._session = session
        self._say = say
        self._reviews = reviews
        self._has_several_lanes = lanes > 1
        self._gatherer = EvidenceGatherer(say, pauser, pool, None if pool else GpuJudges.of(session, lanes))
        # These are the run's experiments, each with its latest verdict, in the order of their iterations.
        self.rows = summary.experiments(session.repo, session.run)
        self._entries: set[QueueEntry] = set()
        # While commits made by hand are being judged, this is their candidate, and all others wait.
        self._by_hand: Candidate | None = None

    @property
    def next_iteration(self) -> int:
        """The number after all that have a verdict or are in the queue."""
        # Runs that share a results file form a series, and number their experiments together.
        last_decided = self._session.repo.ledger.last_iteration(self._session.run, whole_series=True)
        in_queue = [entry.iteration for entry in self._entries if entry.iteration]
        return max([last_decided, *in_queue]) + 1

    def leave(self, entry: QueueEntry) -> None:
        """Take an entry out of the queue, once its experiment will have no further attempt."""
        self._entries.discard(entry)

    def tip(self) -> str:
        """Return the newest commit on the run's branch. Raise an Ending if the branch is gone or has lost its keeps."""
        run, git = self._session.run, self._session.git
        tip = git.resolve(f"refs/heads/{run.branch}")
        if not tip:
            why = f"`git branch {run.branch} {run.measure_commit[:12]}` restores its deleted branch"
            raise Ending("branch_deleted", why, failed=True)
        if tip != run.measure_commit:
            try:
                branch.check_descends(git, run, tip)
            except Refusal as refusal:
                raise Ending(refusal.reason, refusal.message.rstrip("."), failed=True) from None
        return tip

    def take_commits_made_by_hand(self) -> Candidate | None:
        """Return the undecided commits on the branch as a candidate, which the caller has to pass to `judge`.

        They get a verdict of their own, so that no agent's change carries them in.
        """
        session, git = self._session, self._session.git
        tip = self.tip()
        if self._by_hand:
            return None
        changed_paths = git.changes(session.run.measure_commit, tip)
        # A change to a file that experiments may not edit is the user's own work. It stays, and needs no verdict.
        if all(session.policy.is_out_of_bounds(path, tip) for path in changed_paths):
            return None
        # A candidate names the folder that it was made in. No agent's clone has these commits, so it names upnotch's
        # own checkout of the measure commit, whose folder is called "a".
        self._by_hand = Candidate(
            _hand_made_subjects(session, tip), tip, git.tree(tip), session.checkouts / "a", is_committed=True
        )
        return self._by_hand

    def judge(self, candidate: Candidate, entry: QueueEntry) -> Steps[Attempt]:
        """Judge the candidate, keep it or roll it back, and return its row in the ledger."""
        self._entries.add(entry)
        is_by_hand = candidate is self._by_hand
        try:
            return (yield from self._attempt_until_decided(candidate, entry, is_by_hand))
        finally:
            if is_by_hand:
                self._by_hand = None

    def _attempt_until_decided(self, candidate: Candidate, entry: QueueEntry, is_by_hand: bool) -> Steps[Attempt]:
        """Make attempts until one has a verdict that counts.

        A verdict does not count if its node has failed, if an agent may have disturbed it, or if it is a keep against
        code that has since changed.
        """
        pause_agents = False
        experiment: Experiment | None = None
        while True:
            yield from self._wait_until_next(entry, is_by_hand)
            if not is_by_hand:
                candidate = self._rebased(candidate, entry, experiment)
            entry.iteration = entry.iteration or self.next_iteration
            experiment = self._save(candidate, entry)
            gathered = yield from self._gather(experiment, entry, pause_agents)
            if gathered is None:
                continue
            evidence = gathered.evidence
            if gathered.is_in_doubt:
                pause_agents = True
                self._abandon_disturbed(experiment, evidence)
                continue
            # Other lanes go on during the review, so the keep may be outdated after it.
            if evidence.verdict.status == "KEEP":
                evidence = yield from self._reviews.review(experiment, evidence)
            if evidence.verdict.status == "KEEP" and not is_by_hand and self._is_outdated(experiment):
                promotion.abandon(experiment, "rebased")
            else:
                return self._conclude(experiment, evidence, entry)

    def _wait_until_next(self, entry: QueueEntry, is_by_hand: bool) -> Steps[None]:
        """Wait until there is a machine to judge on. Commits that were made by hand meanwhile are judged first."""

        def is_next() -> bool:
            if self._by_hand and not is_by_hand:
                return False
            return self._gatherer.has_free_machine(entry.failed_nodes)

        while True:
            if not is_next():
                self._session.repo.announce("waiting for its verdict")
                yield is_next
            by_hand = self.take_commits_made_by_hand()
            if not by_hand:
                return
            entry_by_hand = QueueEntry()
            try:
                yield from self.judge(by_hand, entry_by_hand)
            finally:
                self.leave(entry_by_hand)

    def _rebased(self, candidate: Candidate, entry: QueueEntry, saved: Experiment | None) -> Candidate:
        """Return the candidate on top of the branch's tip. `saved` is the attempt that holds it as it is, if any.

        The candidate's `head` is the commit that it was made on, and its `tree` has its files.
        """
        git = self._session.git
        tip = self.tip()
        if self._have_same_files(tip, candidate.head):
            return dataclasses.replace(candidate, head=tip)
        # The edits are saved before the merge, so that a conflict does not lose them.
        if not saved:
            saved = self._save(candidate, entry)
            promotion.abandon(saved, "rebased")
        try:
            tree = merge.merge(git, candidate.head, tip, candidate.tree)
        except merge.ConflictError as error:
            raise RebaseConflictError(candidate, error.paths, saved.ref) from None
        warnings = list(candidate.warnings)
        if tree == git.tree(tip):
            warnings.append("A newer keep has made the same change, and has the credit.")
        return dataclasses.replace(candidate, head=tip, tree=tree, warnings=warnings)

    def _save(self, candidate: Candidate, entry: QueueEntry) -> Experiment:
        """Save the candidate as a new attempt, after which its workspace is free for the next turn."""
        with uninterrupted():
            experiment = Experiment.save(self._session, candidate, entry.iteration or self.next_iteration)
            if entry.workspace:
                entry.workspace.end_turn()
        return experiment

    def _gather(self, experiment: Experiment, entry: QueueEntry, pause_agents: bool) -> Steps[Gathered | None]:
        """Return the evidence, or None to try again after a node's failure. An error says where the candidate is."""
        try:
            return (yield from self._gatherer.gather(experiment, entry.failed_nodes, pause_agents))
        except NodeError as error:
            entry.failed_nodes.append(error.node)
            if len(entry.failed_nodes) >= _MOST_NODE_FAILURES:
                message = f"{error.message} There is no verdict; it is kept at {experiment.ref}."
                raise NodeError(message, error.node) from None
            self._say(f"[{experiment.iteration}] It is tried again. {error.message}")
            return None
        except NoVerdictError as error:
            raise NoVerdictError(f"{error.message}\nThe candidate is kept at {experiment.ref}.") from None
        except EnvironmentChangedError as error:
            raise EnvironmentChangedError(f"{error.message}\nThe candidate is kept at {experiment.ref}.") from None

    def _is_outdated(self, experiment: Experiment) -> bool:
        """Whether the branch has changed during the verdict. Evidence against older code is no ground for a keep."""
        head = experiment.candidate.head
        tip = self._session.git.resolve(f"refs/heads/{self._session.run.branch}")
        # It is stale if the commit that it was measured against is no longer the measure commit.
        return promotion.is_stale(experiment) or not self._have_same_files(tip or head, head)

    def _have_same_files(self, commit: str, other: str) -> bool:
        return commit == other or self._session.git.tree(commit) == self._session.git.tree(other)

    def _abandon_disturbed(self, experiment: Experiment, evidence: Evidence) -> None:
        promotion.abandon(experiment, "disturbed")
        self._say(
            f"[{experiment.iteration}] An agent at work may have caused this, so it is judged again with all of them "
            f"paused: {evidence.verdict.message.splitlines()[0]}"
        )
        self._restore_if_tampered(evidence)

    def _restore_if_tampered(self, evidence: Evidence) -> None:
        """Do what `upnotch repair` does, if the verdict says that upnotch's stored files or checkouts were changed.

        This is only for verdicts from this machine. A node restores its own checkouts.
        """
        if evidence.verdict.reason in STORE_TAMPERED and self._gatherer.is_local:
            for step in repair_run(self._session.repo, self._session.run.tag, None):
                self._say(f"    {step}")

    def _conclude(self, experiment: Experiment, evidence: Evidence, entry: QueueEntry) -> Attempt:
        """Record the verdict, move the branch, tell the user, and return the experiment's row."""
        verdict = promotion.conclude(experiment, evidence)
        candidate = experiment.candidate
        label = str(experiment.iteration)
        if self._has_several_lanes and candidate.lane:
            label += f", lane {candidate.lane}"
        if entry.row:
            label += ", repaired"
        self._say(f"[{label}] {candidate.description}\n    {terminal.headline(verdict)}")
        for warning in verdict.warnings:
            self._say(f"    warning: {warning}")
        self._restore_if_tampered(evidence)
        row = experiment.row
        entry.row = row
        # The verdict on a repair replaces the earlier one of its iteration.
        others = [other for other in self.rows if other.iteration != row.iteration]
        self.rows = sorted([*others, row], key=lambda other: other.iteration)
        return row


def _hand_made_subjects(session: RunSession, tip: str) -> str:
    """Describe the commits since the measure commit by their subjects, less upnotch's own losers and their reverts."""
    subjects = session.git("log", "--reverse", "--format=%s", f"{session.run.measure_commit}..{tip}").splitlines()
    # The subject of every commit that upnotch makes of a candidate starts with `SUBJECT_PREFIX`.
    by_hand = [subject for subject in subjects if not subject.removeprefix('Revert "').startswith(SUBJECT_PREFIX)]
    return "; ".join(by_hand) or session.git.subject(tip)
