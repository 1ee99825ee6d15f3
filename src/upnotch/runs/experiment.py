"""Saves a candidate, and has it judged against a parent.

A candidate is a proposed change. Its parent is the commit that it has to beat, as a rule the measure commit, which is
the last that the run has kept. Frozen files, such as tests, always run as the run's first commit has them.
That commit is the baseline, and the run's policy says which files a candidate may change. The ledger is the database of
all runs, and an iteration is an experiment's number in it. One iteration may be judged in several attempts.

Nothing here records a verdict or moves the run's branch. `promotion` does that, with the evidence from here.
"""

import functools
import time
from typing import NamedTuple, Self

from upnotch.core.errors import Refusal
from upnotch.core.text import some
from upnotch.execution.side import Sides
from upnotch.execution.transcript import Transcript
from upnotch.judge import control
from upnotch.judge.job import Evidence, Job
from upnotch.ledger.records import Attempt, NewAttempt
from upnotch.measure.lock import verdict_lock
from upnotch.repo import merge, trees
from upnotch.repo.git import Git
from upnotch.repo.revision import Revision
from upnotch.runs import branch, jobs, stored_runs
from upnotch.runs.candidate import Candidate
from upnotch.runs.interrupts import uninterrupted
from upnotch.runs.session import RunSession
from upnotch.verdict.result import Verdict

# The subject of every commit that upnotch makes of a candidate starts with this.
SUBJECT_PREFIX = "autoresearch iter "


def default_parent(session: RunSession) -> Revision:
    """Return what a candidate is compared with unless its caller chooses otherwise: the measure commit."""
    return session.revision(session.run.measure_commit)


class _Content(NamedTuple):
    """A candidate's files, sorted into what is judged and what is not."""

    # The paths that the user's own commits have changed, and that are none of an experiment's business.
    users_paths: set[str]
    # The candidate without the changes to those paths. The policy checks this tree.
    checked_tree: str
    # The checked tree with the frozen files laid over it. This is what runs.
    run_tree: str


class Experiment:
    """One attempt to judge a saved candidate. `Experiment.save` makes it."""

    def __init__(
        self, session: RunSession, candidate: Candidate, parent: Revision, content: _Content, attempt: Attempt
    ) -> None:
        self.session = session
        self.candidate = candidate
        self.parent = parent
        self._content = content
        # This is the ledger's row as it was opened. `row` reads its present state.
        self.attempt = attempt
        self.iteration = attempt.iteration
        self.subject = subject_of(attempt.iteration, candidate.description)
        self.ref = branch.ref_name(session.run, attempt.name)
        self.log = session.repo.log_path(session.run, attempt)
        # The name of the machine that judges. It is known from `prepare` on.
        self.machine = ""
        # The checkouts in which the code runs. They are None where another machine judges.
        self.sides: Sides | None = None
        self._started = time.monotonic()

    @classmethod
    def save(
        cls, session: RunSession, candidate: Candidate, iteration: int | None = None, parent: Revision | None = None
    ) -> Self:
        """Save the candidate under a ref and open its attempt in the ledger, before anything can go wrong.

        The iteration is by default the one after the last verdict in the series, the runs that share a results file.
        """
        ledger = session.repo.ledger
        iteration = iteration or ledger.last_iteration(session.run, whole_series=True) + 1
        parent = parent or default_parent(session)
        content = _content_of(session, candidate, parent)
        commit = _commit_everything(session.git, candidate, iteration)
        number = free_attempt_number(session, iteration)
        new_attempt = NewAttempt(
            run=session.run.id,
            iteration=iteration,
            attempt=number,
            base_commit=parent.commit,
            candidate_commit=commit,
            tree=content.run_tree,
            description=candidate.description,
            lane=candidate.lane,
        )
        with uninterrupted(), ledger.writing():
            session.git("update-ref", branch.ref_name(session.run, f"{iteration}.{number}"), commit)
            attempt = ledger.add_attempt(new_attempt)
        return cls(session, candidate, parent, content, attempt)

    @property
    def revision(self) -> Revision:
        """The saved commit, with the files that are run for it."""
        return Revision(self.attempt.candidate_commit, self._content.run_tree)

    @property
    def row(self) -> Attempt:
        return self.session.repo.ledger.attempt(self.attempt.id)

    @property
    def seconds(self) -> float:
        """The time since the candidate was saved."""
        return time.monotonic() - self._started

    @functools.cached_property
    def transcript(self) -> Transcript:
        """The writer of this attempt's log."""
        if self.sides:
            return self.sides.context.transcript
        return Transcript(self.log, self.session.repo.announce)

    def judge(self) -> Evidence:
        """Judge the candidate on this machine."""
        self.sides = self.session.sides(self.log)
        job = self.prepare(self.sides.context.machine)
        # `control.judge` builds, tests and measures. After a crash it tries unchanged code, to see who is to blame.
        with verdict_lock(self.session.repo.state, self.transcript, is_verdict=True):
            return control.judge(job, self.sides) if isinstance(job, Job) else job

    def prepare(self, machine: str) -> Job | Evidence:
        """Check the candidate against the run's rules, and return the job for the judge on `machine`.

        Where the verdict is clear without running any code, return that verdict as `Evidence` instead.
        """
        session, candidate, parent = self.session, self.candidate, self.parent
        self.machine = machine
        session.repo.announce("checking", iteration=self.iteration, description=candidate.description)
        self.transcript.write(f"{self.subject}\ncandidate {self.revision.commit}, measure commit {parent.commit}")
        try:
            # These refuse, in turn: checkouts that were changed from outside, a branch that has lost the measure
            # commit, and a change to files that the candidate may not touch.
            if self.sides:
                self.sides.verify()
            branch.check_descends(session.git, session.run, candidate.head)
            session.policy.check(parent.commit, self._content.checked_tree, candidate.folder, session.facts.hard_links)
            if self.revision.tree == parent.tree:
                message = self._why_nothing_to_measure()
                # The 1.0 is the score, which is the candidate's cost divided by the parent's.
                return Evidence(Verdict("DISCARD", "no_significant_improvement", 1.0, message))
            self._refuse_dropped()
            self._refuse_repeat()
        except Refusal as refusal:
            return Evidence(Verdict.of_error(refusal))
        return jobs.make(session, parent, self.revision, machine)

    def _why_nothing_to_measure(self) -> str:
        ignored = self.session.policy.ignored_edits(self.parent.commit, self._content.checked_tree)
        if not ignored:
            return "Nothing to measure: the candidate has the measure commit's content."
        return (
            f"Nothing to measure: the change only edits the judge ({some(ignored)}), which is frozen. "
            f"Improve the work instead: {some(self.session.config.scope)}."
        )

    def _refuse_dropped(self) -> None:
        """Refuse a change that brings back a keep which the user has dropped."""
        git = self.session.git
        for row in self.session.repo.ledger.dropped(self.session.run):
            had, has = (
                merge.has_change(git, each.tree, row.base_commit, row.tree) for each in (self.parent, self.revision)
            )
            if has and not had:
                why = (
                    f"This brings back keep {row.iteration}, which the user has dropped for good. Try a different idea."
                )
                raise Refusal("repeat_experiment", why)

    def _refuse_repeat(self) -> None:
        """Refuse a change that this machine has discarded against the same parent, unless `candidate.again` is set."""
        ledger = self.session.repo.ledger
        discards = ledger.discards_of(self.session.run, self.revision.tree, self.parent.commit, self.machine)
        if discards and (history := stored_runs.history_of(self.session, self.parent.commit, self.machine)):
            # A change that lost only to stored runs from before the machine drifted has not had a fair trial.
            discards = [attempt for attempt in discards if attempt.id not in history.misjudged]
        if discards and not self.candidate.again:
            raise Refusal(
                "repeat_experiment",
                f"The same change was discarded in iteration {discards[0].iteration} ({discards[0].reason}). "
                "Try a different idea.",
            )

    def warnings(self) -> list[str]:
        """Return what the user should know about the candidate, whatever its verdict."""
        warnings = list(self.candidate.warnings)
        if ignored := self.session.policy.ignored_edits(self.parent.commit, self._content.checked_tree):
            warnings.append(
                f"Edits to frozen files were ignored: {some(ignored)}. They are part of the judge, and always run as "
                f"they were at the baseline. The edits are kept at {self.ref}."
            )
        if self._content.users_paths:
            warnings.append(
                f"Commits on the branch change {some(sorted(self._content.users_paths))}, which no experiment may. "
                "Those changes stay there, and are neither run nor exported."
            )
        return warnings


def subject_of(iteration: int, description: str) -> str:
    """Return the first line of a commit that upnotch makes of a candidate."""
    return f"{SUBJECT_PREFIX}{iteration}: {description}"


def _content_of(session: RunSession, candidate: Candidate, parent: Revision) -> _Content:
    """Work out which of the candidate's files are checked against the policy, and which are run."""
    git, policy = session.git, session.policy
    users_paths = _users_own_paths(session, candidate, parent)
    checked_tree = trees.without_changes(git, parent.commit, candidate.tree, lambda path: path in users_paths)
    # `out_of_bounds` gives the paths that differ from the baseline, though no experiment may change them. Where the
    # parent had them so already, the candidate is not to blame, and `overlay` puts the baseline's version back.
    inherited = policy.out_of_bounds(checked_tree) - git.changes(parent.commit, checked_tree).keys()
    return _Content(users_paths, checked_tree, policy.overlay(checked_tree, inherited))


def _users_own_paths(session: RunSession, candidate: Candidate, parent: Revision) -> set[str]:
    """Return the paths that the user has committed since the parent, and that are none of an experiment's business."""
    git, policy = session.git, session.policy
    committed = git.changes(parent.commit, candidate.head).keys()
    # This is `upnotch eval`, whose candidate is those very commits. Only personal files are left out of it, which are
    # the instructions to agents and the files that may hold secrets.
    if not candidate.moves_branch:
        return {path for path in committed if policy.is_personal(path, candidate.head)}
    edited = git.changes(git.tree(candidate.head), candidate.tree).keys()
    return {path for path in committed - edited if policy.is_out_of_bounds(path, candidate.head)}


def _commit_everything(git: Git, candidate: Candidate, iteration: int) -> str:
    """Return a commit from which all of the candidate can be recovered, ignored edits included."""
    # The candidate was made on the commit `head`. `staged` is the tree of the user's index, and is set only by `try`.
    head_tree = git.tree(candidate.head)
    subject = subject_of(iteration, candidate.description)
    if candidate.staged not in ("", candidate.tree, head_tree):
        # What was staged and then edited again exists nowhere else, so it becomes a second parent.
        staged = git.commit(candidate.staged, f"Staged during iteration {iteration}", candidate.head)
        return git.commit(candidate.tree, subject, candidate.head, staged)
    if candidate.tree == head_tree:
        return candidate.head
    return git.commit(candidate.tree, subject, candidate.head)


def free_attempt_number(session: RunSession, iteration: int) -> int:
    """Return the next number for an attempt of this iteration, as the 2 in "7.2". It starts at 1."""
    earlier = session.repo.ledger.attempts_of(session.run, iteration)
    number = max((attempt.attempt for attempt in earlier), default=0) + 1
    # A crash may have left a ref that the ledger does not know.
    while session.git.resolve(branch.ref_name(session.run, f"{iteration}.{number}")):
        number += 1
    return number
