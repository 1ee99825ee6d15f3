"""One branch of wins for all lanes: each candidate is judged against the measure commit as it is now."""

import bisect
import contextlib
import dataclasses
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from upnotch.core.errors import EnvironmentChangedError, Refusal
from upnotch.core.text import some
from upnotch.execution.errors import NoVerdictError
from upnotch.judge.job import Evidence
from upnotch.ledger.records import Attempt
from upnotch.loop.budget import Ending
from upnotch.loop.cluster.pool import Node, NodeError, Pool
from upnotch.loop.hush import Hush
from upnotch.loop.steps import Steps
from upnotch.loop.workspace import Workspace
from upnotch.repo import merge
from upnotch.report import summary, terminal
from upnotch.runs import branch, promotion
from upnotch.runs.candidate import Candidate
from upnotch.runs.experiment import Experiment
from upnotch.runs.interrupts import uninterrupted
from upnotch.runs.repair import repair_run
from upnotch.runs.session import RunSession

TAMPERED = ("frozen_store_tampered", "baseline_tampered")
# A timeout may be the fault of agents that have used this share of a core meanwhile.
_BUSY = 0.5
_NODE_FAILURES = 3


@dataclass(eq=False)
class Ticket:
    """One experiment's place in the queue, through all its attempts."""

    workspace: Workspace | None = None
    # Given at the first attempt that may get a verdict, so that the results file has no gaps.
    iteration: int | None = None
    # Its last verdict.
    row: Attempt | None = None
    # The nodes that have failed on it.
    failed_on: list[Node] = field(default_factory=list)


class ConflictError(Exception):
    """The candidate does not fit on the measure commit. It is saved, and has no verdict."""

    def __init__(self, candidate: Candidate, paths: list[str], ref: str) -> None:
        super().__init__(f"It conflicts with a newer keep in {some(paths)}, and is saved at {ref}.")
        self.candidate, self.paths = candidate, paths


class MergeQueue:
    def __init__(self, session: RunSession, say: Callable[[str], None], hush: Hush | None, pool: Pool | None) -> None:
        """There is a `hush` where agents work during verdicts."""
        self._session, self._say, self._hush, self._pool = session, say, hush, pool
        self.rows = summary.experiments(session.repo, session.run)
        self._tickets: set[Ticket] = set()
        # The commit made by hand that is being judged.
        self._by_hand: Candidate | None = None

    @property
    def next_iteration(self) -> int:
        last = self._session.repo.ledger.last_iteration(self._session.run, whole_series=True)
        return max([last, *(ticket.iteration or 0 for ticket in self._tickets)]) + 1

    def leave(self, ticket: Ticket) -> None:
        self._tickets.discard(ticket)

    def tip(self) -> str:
        run, git = self._session.run, self._session.git
        tip = git.resolve(f"refs/heads/{run.branch}")
        if not tip:
            why = f"`git branch {run.branch} {run.measure_commit[:12]}` restores its deleted branch"
            raise Ending("branch_deleted", why, failed=True)
        try:
            if tip != run.measure_commit:
                branch.check_descends(git, run, tip)
        except Refusal as refusal:
            raise Ending(refusal.reason, refusal.message.rstrip("."), failed=True) from None
        return tip

    def _same(self, one: str, other: str) -> bool:
        return one == other or self._session.git.tree(one) == self._session.git.tree(other)

    def left_on_branch(self) -> Candidate | None:
        """Commits made by hand get a verdict of their own, so that no agent's change carries them in."""
        session, tip = self._session, self.tip()
        git, base = session.git, session.run.measure_commit
        if self._by_hand or all(map(session.policy.is_out_of_bounds, git.changes(base, tip))):
            return None
        self._by_hand = Candidate(git.subject(tip), tip, git.tree(tip), session.checkouts / "a", is_committed=True)
        return self._by_hand

    def judge(self, candidate: Candidate, ticket: Ticket) -> Steps[Attempt]:
        self._tickets.add(ticket)
        is_by_hand, alone = candidate is self._by_hand, False
        # The attempt that holds the candidate as it is now, if there is one.
        saved: Experiment | None = None
        try:
            while True:
                yield from self._wait(ticket, is_by_hand)
                if not is_by_hand:
                    candidate = self._rebased(candidate, ticket, saved)
                ticket.iteration = ticket.iteration or self.next_iteration
                saved = self._save(candidate, ticket)
                try:
                    evidence, is_in_doubt = yield from self._gather(saved, ticket, alone)
                except NodeError as error:
                    if len(ticket.failed_on) >= _NODE_FAILURES:
                        raise NodeError(f"{error.message} There is no verdict; it is kept at {saved.ref}.") from None
                    self._say(f"[{saved.iteration}] It is tried again. {error.message}")
                    continue
                except (EnvironmentChangedError, NoVerdictError) as error:
                    same_sort = NoVerdictError if isinstance(error, NoVerdictError) else EnvironmentChangedError
                    raise same_sort(f"{error.message}\nThe candidate is kept at {saved.ref}.") from None
                if is_in_doubt:
                    alone = True
                    self._start_afresh(saved, evidence)
                elif evidence.verdict.status == "KEEP" and not is_by_hand and self._is_outdated(saved, candidate):
                    promotion.abandon(saved, "rebased")
                else:
                    return self._record(saved, evidence, candidate, ticket)
        finally:
            if is_by_hand:
                self._by_hand = None

    def _wait(self, ticket: Ticket, is_by_hand: bool) -> Steps[None]:
        """Until there is a machine to judge on, and the branch holds nothing undecided."""

        def is_next() -> bool:
            return (is_by_hand or not self._by_hand) and (
                not self._pool or bool(self._pool.free_node(ticket.failed_on))
            )

        while True:
            if not is_next():
                self._session.repo.announce("waiting for its verdict")
                yield is_next
            if not (by_hand := self.left_on_branch()):
                return
            first = Ticket()
            try:
                yield from self.judge(by_hand, first)
            finally:
                self.leave(first)

    def _save(self, candidate: Candidate, ticket: Ticket) -> Experiment:
        with uninterrupted():
            experiment = Experiment.save(self._session, candidate, ticket.iteration or self.next_iteration)
            if ticket.workspace:
                ticket.workspace.end()
        return experiment

    def _rebased(self, candidate: Candidate, ticket: Ticket, saved: Experiment | None) -> Candidate:
        git, tip = self._session.git, self.tip()
        if self._same(tip, candidate.head):
            return dataclasses.replace(candidate, head=tip)
        if not saved:
            saved = self._save(candidate, ticket)
            promotion.abandon(saved, "rebased")
        try:
            tree = merge.merge(git, candidate.head, tip, candidate.tree)
        except merge.ConflictError as error:
            raise ConflictError(candidate, error.paths, saved.ref) from None
        twice = ["A newer keep has made the same change, and has the credit."] * (tree == git.tree(tip))
        return dataclasses.replace(candidate, head=tip, tree=tree, warnings=candidate.warnings + twice)

    def _is_outdated(self, experiment: Experiment, candidate: Candidate) -> bool:
        """Evidence against another commit than the branch has now is no ground for a keep."""
        tip = self._session.git.resolve(f"refs/heads/{self._session.run.branch}")
        return promotion.is_stale(experiment) or not self._same(tip or candidate.head, candidate.head)

    def _gather(self, experiment: Experiment, ticket: Ticket, alone: bool) -> Steps[tuple[Evidence, bool]]:
        """And whether an agent at work may be to blame for it. `alone` pauses them all."""
        hush, started = self._hush, time.monotonic()
        used = hush.used if hush else 0
        try:
            with (
                hush.silence() if hush and alone else contextlib.nullcontext(),
                promotion.abandoned_on_error(experiment),
            ):
                if self._pool:
                    evidence = yield from self._on_node(self._pool, experiment, ticket)
                else:
                    evidence = experiment.judge()
        except (KeyboardInterrupt, GeneratorExit):
            verdict = promotion.abort(experiment)
            self._say("\n    ".join([f"[{experiment.iteration}] {terminal.headline(verdict)}", *verdict.warnings]))
            raise
        if not hush or alone:
            return evidence, False
        was_busy, reason = hush.used - used > _BUSY * (time.monotonic() - started), evidence.verdict.reason
        return evidence, reason in (*TAMPERED, "measurement_tampered") or (reason == "timeout" and was_busy)

    def _on_node(self, pool: Pool, experiment: Experiment, ticket: Ticket) -> Steps[Evidence]:
        node = pool.free_node(ticket.failed_on)
        assert node and node.baseline
        if isinstance(job := experiment.prepare(node.baseline.machine), Evidence):
            return job
        task = pool.submit(node, job)
        experiment.transcript.step(f"on node {node}")
        yield lambda: task.is_done
        try:
            judged = pool.collect(task)
        except NodeError:
            ticket.failed_on.append(node)
            raise
        experiment.transcript.write(judged.log.rstrip("\n"))
        return judged.evidence

    def _start_afresh(self, experiment: Experiment, evidence: Evidence) -> None:
        promotion.abandon(experiment, "disturbed")
        self._say(
            f"[{experiment.iteration}] An agent at work may have caused this, so it is judged again with all of them "
            f"paused: {evidence.verdict.message.splitlines()[0]}"
        )
        self._repair(evidence)

    def _repair(self, evidence: Evidence) -> None:
        # A node restores its own checkouts.
        if evidence.verdict.reason in TAMPERED and not self._pool:
            for step in repair_run(self._session.repo, self._session.run.tag, None):
                self._say(f"    {step}")

    def _record(self, experiment: Experiment, evidence: Evidence, candidate: Candidate, ticket: Ticket) -> Attempt:
        verdict = promotion.conclude(experiment, evidence)
        lane = f", lane {candidate.lane}" * bool(self._hush and candidate.lane)
        label = f"{experiment.iteration}{lane}{', repaired' * bool(ticket.row)}"
        self._say(f"[{label}] {candidate.description}\n    {terminal.headline(verdict)}")
        for warning in verdict.warnings:
            self._say(f"    warning: {warning}")
        self._repair(evidence)
        row = experiment.row
        place = bisect.bisect_left(self.rows, row.iteration, key=lambda other: other.iteration)
        self.rows[place : place + bool(ticket.row)] = [row]
        ticket.row = row
        return row
