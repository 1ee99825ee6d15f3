"""One agent's night: brief, edit, verdict, repair or rollback, again."""

import time
from collections import Counter
from typing import TYPE_CHECKING, Any

from upnotch.core.text import clip, duration, one_line
from upnotch.execution.errors import NoVerdictError
from upnotch.judge import control
from upnotch.ledger.records import Attempt
from upnotch.loop import brief
from upnotch.loop.agents.base import AgentError, UnusableError, UsageLimitError
from upnotch.loop.agents.configured import ConfiguredAgent
from upnotch.loop.budget import Ending
from upnotch.loop.cluster.pool import NodeError
from upnotch.loop.merge_queue import TAMPERED, ConflictError, Ticket
from upnotch.loop.proposer import NoEditError, Proposer
from upnotch.loop.steering import Focus
from upnotch.loop.steps import Condition, Steps
from upnotch.runs.candidate import Candidate

if TYPE_CHECKING:
    from upnotch.loop.night import Night

_REPAIRS = {"CRASH": 3, "FAIL": 2}
_WASTED_TURNS = 5
_LOST_VERDICTS = 2
# A model's service that has worked tonight is given so many more turns, with longer and longer waits, to come back.
_OUTAGE_TURNS = 5
# Lanes that start together may get in each other's way as they refresh one login, before any of them has worked.
_TRANSIENT_TURNS = 3
_FIRST_WAIT, _LONGEST_WAIT, _LIMIT_PATIENCE = 5, 900, 24 * 3600
# A turn may have hung once it has taken so many times the night's longest, and so many seconds more.
_OVERDUE_TIMES, _OVERDUE_SECONDS = 3, 10


class _DroppedError(AgentError):
    """A change that a newer keep has overtaken. It is not the agent's fault."""


class Lane:
    def __init__(self, night: "Night", number: int, hire: ConfiguredAgent) -> None:
        self._night, self.number, self._hire = night, number, hire
        self._repo, self._queue, self._budget = night.session.repo, night.queue, night.budget
        self.proposer = Proposer(night.session, hire, number, night.budget, night.hush, night.wake.set)
        self._ticket = Ticket()
        self._has_claim = self._has_worked = False
        # Why each of the latest turns in a row led to no verdict.
        self._wasted: list[str] = []
        # The latest verdicts in a row in which the measure commit failed.
        self._lost_verdicts = 0
        self.step = "starting"
        self.focus: Focus | None = None
        self._description: str | None = None

    @property
    def description(self) -> str | None:
        """Of the change that it has in hand."""
        return self.proposer.answer or self._description

    @property
    def has_claim(self) -> bool:
        """On one of the iterations in the budget. A turn that hangs gives its iteration up to another lane."""
        longest = self._budget.longest_turn
        is_overdue = longest and self.proposer.seconds > _OVERDUE_TIMES * longest + _OVERDUE_SECONDS
        return self._has_claim and not (is_overdue and not self._ticket.row)

    def describe(self) -> dict[str, Any]:
        return {
            "lane": self.number,
            "agent": self._hire.name,
            "model": self._hire.model,
            "step": "waiting for its verdict" if self.proposer.answer else self.step,
            "iteration": self._ticket.iteration,
            "description": self.description,
        }

    def live(self) -> Steps[None]:
        # A stop that is withdrawn starts the lane afresh.
        self.say(*self.unfinished())
        while True:
            self._night.check_endings(self.number)
            try:
                yield from self._claim()
                yield from self._iterate()
            finally:
                self._queue.leave(self._ticket)
                self._ticket, self._has_claim, self._description, self.focus = Ticket(), False, None, None

    def say(self, *lines: str) -> None:
        if lines:
            self._night.say(f"Lane {self.number}: " * (len(self._night.lanes) > 1) + "\n".join(lines))

    def unfinished(self) -> list[str]:
        return self.proposer.workspace.save_unfinished(self._queue.next_iteration)

    def _claim(self) -> Steps[None]:
        if not self.has_claim:
            self._has_claim = False
            if not self._night.has_room():
                self._repo.announce("waiting, as other lanes have the budget's last iterations")
                yield lambda: self._night.has_room() or self._budget.done >= self._budget.iterations
                self._night.check_endings(self.number)
            self._has_claim = True

    def _iterate(self) -> Steps[None]:
        queue, may_repair = self._queue, not self._hire.is_built_in
        try:
            if by_hand := queue.left_on_branch():
                row = yield from self._judge(by_hand)
            elif combination := self._night.near_misses.combination(queue.rows):
                row, may_repair = (yield from self._judge(combination)), False
            else:
                row = yield from self._attempt(None)
        except (_DroppedError, ConflictError) as error:
            self.say(str(error))
            return
        except (AgentError, NodeError) as error:
            yield from self._waste(error)
            return
        except NoVerdictError as error:
            self._lose_verdict(error)
            return
        self._wasted.clear()
        self._lost_verdicts = 0
        try:
            if may_repair:
                yield from self._repair(row)
        except (AgentError, NoVerdictError) as error:
            self.say(f"    No repair. {error}", *self.unfinished())
        finally:
            self._night.conclude(row.iteration)

    def _judge(self, candidate: Candidate) -> Steps[Attempt]:
        self._description, self._ticket.workspace = candidate.description, self.proposer.workspace
        return (yield from self._queue.judge(candidate, self._ticket))

    def _attempt(self, mend: brief.Repair | brief.Redo | None) -> Steps[Attempt]:
        """A change that conflicts with a newer keep goes back to its agent."""
        while True:
            try:
                return (yield from self._judge((yield from self._ask(mend))))
            except ConflictError as conflict:
                self.say(f"{conflict.candidate.description}\n    {conflict}")
                self._night.check_endings(self.number)
                mend = brief.Redo(conflict.candidate, conflict.paths)
            except NoEditError:
                if isinstance(mend, brief.Redo):
                    raise _DroppedError("The agent has dropped the change that conflicted.") from None
                raise

    def _repair(self, row: Attempt) -> Steps[None]:
        made: Counter[str | None] = Counter()
        while made[row.status] < (most := _REPAIRS.get(row.status or "", 0)) and row.reason not in TAMPERED:
            self._night.check_limits(self.number)
            made[row.status] += 1
            row = yield from self._attempt(brief.Repair(row, made[row.status], most))

    def _lose_verdict(self, error: NoVerdictError) -> None:
        """Unchanged code works now and then, but not for a whole verdict. The agent is not told: it did no wrong."""
        self._lost_verdicts += 1
        if self._lost_verdicts >= _LOST_VERDICTS:
            raise control.environment_changed(error.message) from None
        self.say(f"No verdict. {error.message}")

    def _waste(self, error: Exception) -> Steps[None]:
        self.say(str(error), *self.unfinished())
        self._wasted.append(str(error).partition("\n")[0])
        is_outage = self._is_outage(error)
        most = _WASTED_TURNS + _OUTAGE_TURNS if is_outage else _WASTED_TURNS
        if isinstance(error, UnusableError) and len(self._wasted) >= (most if self._has_worked else _TRANSIENT_TURNS):
            raise _unusable(error) from None
        if len(self._wasted) >= most:
            why = f"{len(self._wasted)} turns in a row led to no verdict"
            raise Ending("no_verdicts", why, failed=not self._budget.done) from None
        if is_outage:
            yield from self._wait(
                min(_LONGEST_WAIT, _FIRST_WAIT * 3 ** (len(self._wasted) - 1)), "before the next turn"
            )

    def _is_outage(self, error: Exception) -> bool:
        """Whether the model's service may be down for a while, so that a wait could mend the error."""
        if isinstance(error, UnusableError):
            return error.is_transient or (error.may_pass and self._has_worked)
        has_service = self._hire.name not in ("command", "rules")
        return has_service and self._has_worked and isinstance(error, AgentError) and not isinstance(error, NoEditError)

    def _ask(self, mend: brief.Repair | brief.Redo | None) -> Steps[Candidate]:
        """A usage limit is waited out."""
        waited, wait = 0.0, float(_FIRST_WAIT)
        while True:
            try:
                return (yield from self._turn(mend))
            except UnusableError as error:
                if self._is_outage(error):
                    raise
                raise _unusable(error) from None
            except UsageLimitError as limit:
                self.say(str(limit), *self.unfinished())
                seconds = max(wait, (limit.resets_at or 0) - time.time() + _FIRST_WAIT)
                if waited + seconds > _LIMIT_PATIENCE:
                    raise Ending("usage_limit", "the agent's usage limit lasts for over a day") from None
                yield from self._wait(seconds, "for the usage limit to end")
                yield from self._claim()
                waited, wait = waited + seconds, min(_LONGEST_WAIT, 3 * wait)

    def _turn(self, mend: brief.Repair | brief.Redo | None) -> Steps[Candidate]:
        night, proposer = self._night, self.proposer
        if not self._budget.can_spare_money():
            self._repo.announce("waiting, as other lanes have the rest of the money")
            yield self._budget.can_spare_money
            night.check_limits(self.number)
        tip, others = self._queue.tip(), [lane for lane in night.lanes if lane is not self]
        hot = night.profile.current(wanted=not self._hire.is_built_in)
        now = brief.Situation(self._queue.rows, hot.text, self._hire.allow_web, mend, "".join(self._wasted[-1:]))
        if others and not mend:
            places = hot.places or proposer.editable(tip, hot.files)
            self.focus = night.steering.focus(places, [lane.focus for lane in others if lane.focus])
            now.focus = str(self.focus)
        now.others = [
            f"Lane {lane.number}: {clip(one_line(doing), 200)}"
            for lane in others
            if (doing := lane.description or (lane.focus and f"still at work on {lane.focus}"))
        ]
        iteration = self._ticket.iteration or (None if others else self._queue.next_iteration)
        self._repo.announce("the agent is at work", iteration=iteration, description=None)
        idle = sum(not lane.proposer.seconds for lane in night.lanes)
        proposer.start(tip, now, hot.files, [lane.description for lane in others if lane.description], idle)
        yield proposer.is_done
        self._has_claim = self.has_claim
        candidate = proposer.finish(self._ticket.iteration or self._queue.next_iteration)
        self._has_worked = True
        yield from self._claim()
        return candidate

    def _wait(self, seconds: float, why: str) -> Steps[None]:
        self.say(f"Waiting {duration(seconds)} {why}.")
        self._repo.announce(f"waiting {why}")
        self._has_claim = bool(self._ticket.row)
        # By the wall clock, which goes on while a machine sleeps.
        end = time.time() + seconds
        while time.time() < end:
            self._night.check_limits(self.number)
            yield _after(0.2)


def _unusable(error: UnusableError) -> Ending:
    return Ending("agent_unusable", f"the agent cannot work. {error}".rstrip("."), failed=True)


def _after(seconds: float) -> Condition:
    end = time.monotonic() + seconds
    return lambda: time.monotonic() >= end
