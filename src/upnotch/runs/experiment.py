"""One experiment, from saving its candidate to moving the branch. The only writer of verdicts."""

import contextlib
import dataclasses
import functools
import itertools
import json
import time
from collections.abc import Iterator

import msgspec

from upnotch.core.errors import ReasonError, Refusal, UsageError
from upnotch.core.home import replace_file
from upnotch.core.text import count, some
from upnotch.execution.side import Sides
from upnotch.execution.transcript import Transcript
from upnotch.judge import control
from upnotch.judge.checkouts import holding
from upnotch.judge.job import Evidence, Job
from upnotch.languages import size
from upnotch.ledger.records import Attempt
from upnotch.repo import trees
from upnotch.repo.revision import Revision
from upnotch.runs import branch, jobs, lessons, publishing
from upnotch.runs.candidate import Candidate
from upnotch.runs.interrupts import uninterrupted
from upnotch.runs.session import RunSession
from upnotch.verdict.result import Verdict

_MANY_FILES, _MANY_LINES = 3, 50


class Experiment:
    def __init__(self, session: RunSession, candidate: Candidate, iteration: int | None = None) -> None:
        """Save the candidate under its ref and open its attempt, before anything can go wrong.

        `iteration` is by default the one after the last verdict.
        """
        self._session, self._candidate = session, candidate
        git, run, ledger = session.git, session.run, session.repo.ledger
        self.iteration = iteration or ledger.last_iteration(run, whole_series=True) + 1
        self._subject = f"autoresearch iter {self.iteration}: {candidate.description}"
        self._base = session.revision(run.measure_commit)
        self._unjudged = self._users_own_changes()
        # The candidate as the policy sees it, and as it runs.
        self._judged = trees.without_changes(git, run.measure_commit, candidate.tree, self._unjudged.__contains__)
        inherited = session.policy.out_of_bounds(self._judged) - git.changes(run.measure_commit, self._judged).keys()
        self._tree = session.policy.overlay(self._judged, inherited)
        # What was staged and then edited again exists nowhere else.
        parents = [candidate.head]
        if candidate.staged not in ("", candidate.tree, git.tree(candidate.head)):
            parents.append(git.commit(candidate.staged, f"Staged during iteration {self.iteration}", candidate.head))
        is_new = candidate.tree != git.tree(candidate.head) or len(parents) > 1
        self._saved = git.commit(candidate.tree, self._subject, *parents) if is_new else candidate.head
        earlier = ledger.attempts("run = ? AND iteration = ?", run.id, self.iteration)
        # A crash may have left a ref that the ledger does not know.
        numbers = itertools.count(max((attempt.attempt for attempt in earlier), default=0) + 1)
        number = next(n for n in numbers if not git.resolve(branch.ref_name(run, f"{self.iteration}.{n}")))
        self.ref = branch.ref_name(run, f"{self.iteration}.{number}")
        with uninterrupted(), ledger.writing():
            git("update-ref", self.ref, self._saved)
            self._attempt = ledger.add_attempt(
                run=run.id,
                iteration=self.iteration,
                attempt=number,
                lane=candidate.lane,
                base_commit=run.measure_commit,
                candidate_commit=self._saved,
                tree=self._tree,
                machine="",
                description=candidate.description,
            )
        self._log = session.repo.log_path(run, self._attempt)
        # The machine that judges, and the sides if that is this one.
        self.machine = ""
        self._sides: Sides | None = None
        # The verdict as it was recorded, with this experiment's own warnings.
        self.verdict: Verdict | None = None
        self._started = time.monotonic()

    def _users_own_changes(self) -> set[str]:
        """What the user has committed since the measure commit that is none of an experiment's business."""
        session, candidate = self._session, self._candidate
        committed = session.git.changes(session.run.measure_commit, candidate.head).keys()
        if not candidate.moves_branch:  # For `eval`, the commits are the candidate.
            return set(filter(session.policy.paths.is_personal, committed))
        edited = session.git.changes(session.git.tree(candidate.head), candidate.tree).keys()
        return {path for path in committed - edited if session.policy.is_out_of_bounds(path)}

    @functools.cached_property
    def transcript(self) -> Transcript:
        return self._sides.context.transcript if self._sides else Transcript(self._log, self._session.repo.announce)

    @property
    def row(self) -> Attempt:
        return self._session.repo.ledger.attempts("id = ?", self._attempt.id)[0]

    @property
    def is_stale(self) -> bool:
        """Whether another candidate has been kept since this one was saved."""
        return self._session.run.measure_commit != self._base.commit

    def conduct(self) -> Verdict:
        try:
            with self.abandoned_on_error():
                evidence = self.gather()
        except KeyboardInterrupt:
            return self.abort()
        # A stop that comes now is too late for this verdict. The agent sees the request before the next.
        try:
            self.conclude(evidence)
        except KeyboardInterrupt:
            self._session.repo.request_stop()
        return self.verdict or evidence.verdict

    @contextlib.contextmanager
    def abandoned_on_error(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self.abandon(error.reason if isinstance(error, ReasonError) else "internal_error")
            raise

    def gather(self) -> Evidence:
        """Judge on this machine."""
        self._sides = sides = self._session.sides(self._log)
        job = self.prepare(sides.context.machine)
        return control.judge(job, sides) if isinstance(job, Job) else job

    def conclude(self, evidence: Evidence) -> Verdict:
        with uninterrupted():
            verdict = evidence.verdict.with_warnings([*self._candidate.warnings, *self._warnings()])
            verdict = msgspec.structs.replace(verdict, seconds=round(time.monotonic() - self._started, 2))
            lines = [f"== {verdict.status} {verdict.reason}: {verdict.message}", *verdict.warnings]
            self.transcript.write("\n".join(lines))
            self.verdict = verdict = self._record(msgspec.structs.replace(evidence, verdict=verdict))
        if verdict.status == "KEEP" and self._sides:
            kept = Revision(self._session.run.measure_commit, self._tree)
            with contextlib.suppress(ReasonError), holding(self._sides.parent, kept):
                pass
        return verdict

    def abort(self) -> Verdict:
        message = f"Stopped before a verdict. The candidate is kept at {self.ref}."
        verdict = Verdict.of_error(ReasonError("stop_forced", message))
        return verdict.with_warnings(self.abandon("stop_forced", roll_back=True))

    def abandon(self, reason: str, roll_back: bool = False) -> list[str]:
        """End the attempt with no verdict and no row."""
        with uninterrupted():
            self._follow_branch()
            move = self._move(self._rollback() if roll_back else None)
            with self._session.repo.ledger.writing():
                self._session.repo.ledger.update(
                    "attempts", self._attempt.id, status="ABORTED", reason=reason, move=move
                )
            return self._settle(move)

    def prepare(self, machine: str) -> Job | Evidence:
        """The job for that machine's referee, or the verdict where none is needed."""
        session, candidate, run = self._session, self._candidate, self._session.run
        self.machine = machine
        session.repo.announce("checking", iteration=self.iteration, description=candidate.description)
        self.transcript.write(f"{self._subject}\ncandidate {self._saved}, measure commit {self._base.commit}")
        try:
            if self._sides:
                self._sides.verify()
            branch.check_descends(session.git, run, candidate.head)
            session.policy.check(run.measure_commit, self._judged, candidate.folder, session.facts.hard_links)
            if self._tree == self._base.tree:
                message = "Nothing to measure: the candidate has the measure commit's content."
                return Evidence(Verdict("DISCARD", "no_significant_improvement", 1.0, message))
            same = "run = ? AND status = 'DISCARD' AND tree = ? AND base_commit = ? AND machine = ?"
            earlier = session.repo.ledger.attempts(same, run.id, self._tree, run.measure_commit, machine)
            if earlier and not candidate.again:
                raise Refusal(
                    "repeat_experiment",
                    f"The same change was discarded in iteration {earlier[0].iteration} ({earlier[0].reason}). "
                    "Try a different idea.",
                )
        except Refusal as refusal:
            return Evidence(Verdict.of_error(refusal))
        return jobs.make(session, self._base, Revision(self._saved, self._tree), machine)

    def _warnings(self) -> list[str]:
        warnings = []
        if ignored := self._session.policy.ignored_edits(self._base.commit, self._judged):
            warnings.append(f"Edits to frozen files were ignored: {some(ignored)}. They are kept at {self.ref}.")
        if self._unjudged:
            warnings.append(
                f"Commits on the branch change {some(sorted(self._unjudged))}, which no experiment may. "
                "Those changes stay there, and are neither run nor exported."
            )
        files, lines = size.extent(self._session.git, self._base.tree, self._tree)
        if files > _MANY_FILES or lines > _MANY_LINES:
            warnings.append(
                f"The change touches {count(files, 'file')} and {count(lines, 'line')}. Smaller ones show what works."
            )
        return warnings

    def _record(self, evidence: Evidence) -> Verdict:
        session, verdict, ledger = self._session, evidence.verdict, self._session.repo.ledger
        assert verdict.status != "KEEP" or not self.is_stale
        self._follow_branch()
        kept = self._keep(verdict) if verdict.status == "KEEP" else None
        move = self._move(kept or self._rollback(verdict.reason))
        replace_file(self._log.with_suffix(".pairs.json"), msgspec.json.encode(evidence.pairs))
        with ledger.writing():
            ledger.update(
                "attempts",
                self._attempt.id,
                machine=self.machine,
                status=verdict.status,
                reason=verdict.reason,
                score=verdict.score,
                metric=evidence.metric,
                delta=evidence.delta,
                metrics=json.dumps({row.name: row.candidate for row in verdict.metrics}),
                kept_commit=kept,
                verdict=msgspec.json.encode(verdict).decode(),
                move=move,
            )
            if kept:
                ledger.update("runs", session.run.id, measure_commit=kept)
                session.run = session.run._replace(measure_commit=kept)
        verdict = verdict.with_warnings(self._settle(move))
        if kept:
            lessons.add(session, at_the_end=False)
        return verdict

    def _follow_branch(self) -> None:
        """Other lanes' rollbacks may have moved it, with no change to its files."""
        git, candidate = self._session.git, self._candidate
        if candidate.moves_branch and not candidate.staged:
            tip = git.resolve(f"refs/heads/{self._session.run.branch}") or candidate.head
            is_alike = tip != candidate.head and git.tree(tip) == git.tree(candidate.head)
            if is_alike and git.ok("merge-base", "--is-ancestor", self._base.commit, tip):
                self._candidate = dataclasses.replace(candidate, head=tip)

    def _settle(self, move: str | None) -> list[str]:
        notices = []
        try:
            notices += branch.finish(self._session.repo, self._session.run, self._attempt._replace(move=move))
            publishing.publish(self._session.repo, self._session.run, self._log)
        except UsageError as error:
            # The verdict is in the ledger and stands. The loop, though, cannot go on from a branch that has not moved.
            if not self._candidate.staged:
                raise
            notices.append(
                f"The next command will finish updating the branch and your files. {error.message.splitlines()[0]}"
            )
        return notices + self._session.repo.notices.take()

    def _commit(self, message: str) -> str:
        """The candidate as it goes on the branch: without its ignored edits."""
        git, head = self._session.git, self._candidate.head
        if not self._candidate.moves_branch:
            return head
        tree = self._with_users_changes(self._tree)
        return head if tree == git.tree(head) else git.commit(tree, message, head)

    def _with_users_changes(self, tree: str) -> str:
        """The tree, with all that no experiment may change as the branch has it."""
        session, head = self._session, self._candidate.head
        return trees.without_changes(session.git, session.git.tree(head), tree, session.policy.is_out_of_bounds)

    def _keep(self, verdict: Verdict) -> str:
        kept = self._commit(f"{self._subject} ({verdict.scored()})\n\n{verdict.reason}: {verdict.message}")
        if not self._session.git.resolve(f"{self._saved}^2") and self._session.git.tree(kept) == self._candidate.tree:
            self._session.git("update-ref", self.ref, kept)
        return kept

    def _rollback(self, reason: str = "stop_forced") -> str | None:
        """Where the branch goes when the candidate is not kept. No commit ever leaves it."""
        git, candidate = self._session.git, self._candidate
        if not candidate.moves_branch or self.is_stale:
            return None
        message = f'Revert "{self._subject}"\n\n{reason}'
        if candidate.is_committed:
            if reason == "stop_forced":
                return None
            return git.commit(self._with_users_changes(git.tree(self._base.commit)), message, candidate.head)
        if self._session.config.rollback == "reset" or (loser := self._commit(self._subject)) == candidate.head:
            return candidate.head
        return git.commit(git.tree(candidate.head), message, loser)

    def _move(self, commit: str | None) -> str | None:
        candidate = self._candidate
        if not commit or not candidate.moves_branch:
            return None
        move = branch.Move(candidate.head, commit)
        if candidate.staged:
            links = set(self._session.policy.hard_links(candidate.folder)) - set(self._session.facts.hard_links)
            move.files, move.index, move.unlink = candidate.tree, candidate.staged, sorted(links)
            if self._session.git.tree(commit) != candidate.tree:
                self._session.repo.notices.post_taken(
                    f"The edits of `try` ({candidate.description}) are kept at {self.ref}. "
                    f"`git cherry-pick -n -m 1 {self.ref}` brings them back."
                )
        return msgspec.json.encode(move).decode()
