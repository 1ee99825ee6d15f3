"""One agent's work for a night: it takes a turn, gets a verdict on its change, repairs it if need be, and starts again.

A night is one `upnotch run`, and may have several lanes. In a turn, the agent makes one change. An iteration is that
change with its repairs and its verdict. The budget may limit the iterations, so a lane claims one before it starts. A
keep is a change that was accepted, and the measure commit is the latest keep.

The proposer runs the lane's agent. The coordinator holds what all lanes share, such as the merge queue, which judges
their changes on this machine or on a cluster's nodes. An `Ending` is raised to stop the lane or the night.

A lane is a generator, so that several can share the main thread. A method that returns `Steps` may have to wait. It
then yields the condition that it waits for, and the scheduler runs other lanes until that holds.
"""

import dataclasses
import time
from collections import Counter
from typing import Any

from upnotch.core.text import duration
from upnotch.execution.errors import NoVerdictError
from upnotch.judge import control
from upnotch.ledger.records import Attempt
from upnotch.loop import brief, lost_turns
from upnotch.loop.agents.base import AgentError, UnusableError, UsageLimitError
from upnotch.loop.agents.configured import ConfiguredAgent
from upnotch.loop.cluster.pool import NodeError
from upnotch.loop.coordinator import Coordinator
from upnotch.loop.detours.guide import Guide
from upnotch.loop.ending import Ending
from upnotch.loop.gathering import STORE_TAMPERED
from upnotch.loop.merge_queue import QueueEntry, RebaseConflictError
from upnotch.loop.proposer import NoEditError, Proposer
from upnotch.loop.steps import Steps, after
from upnotch.runs.candidate import Candidate

# The agent gets this many turns to repair one change, by the status of its verdict.
_MOST_REPAIRS: dict[str | None, int] = {"CRASH": 3, "FAIL": 2}
# The night ends after this many experiments in a row in which the measure commit itself has failed.
_MOST_LOST_VERDICTS = 2
# During a wait, the night's limits are checked this often.
_WAIT_STEP_SECONDS = 0.2


class _DroppedError(AgentError):
    """The agent has given up a detour, or a change that a newer keep has overtaken. That is not its fault."""


class Lane:
    """One agent, with its workspace and the iteration that it is working on. Lanes are numbered from 1."""

    def __init__(self, coordinator: Coordinator, number: int, agent: ConfiguredAgent) -> None:
        self.number = number
        self.proposer = Proposer(coordinator, agent, number)
        # This is what the lane is doing, in words for the user.
        self.step = "starting"
        self._coordinator = coordinator
        self._agent = agent
        self._repo = coordinator.session.repo
        self._queue = coordinator.queue
        self._budget = coordinator.budget
        self._lost_turns = lost_turns.LostTurns(agent)
        self._lost_verdicts = 0
        # After a stall, the guide has the agent go on from a change that was not kept.
        self._guide = Guide(coordinator.session, coordinator.detours, number, self.proposer.workspace.agent_folder)
        if not agent.is_built_in:
            self._guide.enable()
        # These three belong to the current iteration. The entry is its place in the merge queue, and the entry's `row`
        # is its latest verdict.
        self._entry = QueueEntry()
        self._has_claimed = False
        self._queued_description: str | None = None

    @property
    def description(self) -> str | None:
        """The description of the change that the lane has in hand, if it has one."""
        return self.proposer.answer or self._queued_description

    @property
    def has_claim(self) -> bool:
        """Whether the lane holds one of the budget's iterations.

        A turn that hangs gives its iteration up to another lane, unless that iteration has a verdict already.
        """
        has_hung = self._coordinator.is_overdue(self.proposer.turn_seconds) and not self._entry.row
        return self._has_claimed and not has_hung

    @property
    def has_open_turn(self) -> bool:
        return self.proposer.has_open_turn

    def describe(self) -> dict[str, Any]:
        """Return the lane's entry in the JSON of `upnotch status`."""
        return {
            "lane": self.number,
            "agent": self._agent.name,
            "model": self._agent.model,
            "step": "waiting for its verdict" if self.proposer.answer else self.step,
            "iteration": self._entry.iteration,
            "description": self.description,
            "detour": step.describe() if (step := self._guide.step) else None,
        }

    def say(self, *lines: str) -> None:
        """Show these lines to the user, with the lane's number where there are several lanes."""
        if lines:
            prefix = f"Lane {self.number}: " if len(self._coordinator.lanes) > 1 else ""
            self._coordinator.say(prefix + "\n".join(lines))

    def run(self) -> Steps[None]:
        """Do one iteration after another. This never returns, and ends by raising an Ending."""
        # A lane that `upnotch stop` has ended is run again if the stop is withdrawn, and may have left unsaved edits.
        self.say(*self._save_unfinished())
        while True:
            try:
                self._coordinator.check_endings(self.number)
                yield from self._claim_iteration()
                yield from self._iterate()
            except Ending:
                self._guide.leave()
                raise
            finally:
                self._queue.leave(self._entry)
                self._entry = QueueEntry()
                self._has_claimed = False
                self._queued_description = None

    def _claim_iteration(self) -> Steps[None]:
        """Take one of the budget's iterations, and wait for one if other lanes hold all that are left."""
        if self.has_claim:
            return
        coordinator = self._coordinator
        self._has_claimed = False
        if not coordinator.has_unclaimed_iteration():
            self._repo.announce("waiting, as other lanes have the budget's last iterations")
            yield lambda: coordinator.has_unclaimed_iteration() or self._budget.done >= self._budget.iterations
            coordinator.check_endings(self.number)
        self._has_claimed = True

    def _iterate(self) -> Steps[None]:
        """Judge one change: commits made by hand, or else one that upnotch derives, or else the agent's own.

        It derives a detour's step without the loser beneath it, and combinations of near misses, which are earlier
        changes whose gains were real but too small to keep.
        """
        # The built-in agent only applies ruff's fixes, and cannot repair a change.
        may_repair = not self._agent.is_built_in
        rows = self._queue.rows
        try:
            if by_hand := self._queue.take_commits_made_by_hand():
                row = yield from self._judge(by_hand)
            elif derived := self._guide.step_alone() or self._coordinator.near_misses.next_combination(rows):
                row = yield from self._judge(derived)
                # Its parts have lost, and so have never met the project's linters.
                may_repair = may_repair and row.reason == "lint_failed"
            else:
                self.say(*self._guide.plan(rows, self._queue.tip()))
                row = yield from self._propose_and_judge(None)
        except (_DroppedError, RebaseConflictError) as error:
            self.say(str(error))
        except (AgentError, NodeError) as error:
            yield from self._on_lost_turn(error)
        except NoVerdictError as error:
            self._on_lost_verdict(error)
        else:
            yield from self._on_verdict(row, may_repair)

    def _on_verdict(self, row: Attempt, may_repair: bool) -> Steps[None]:
        """Have the change repaired if it needs that, and count the iteration whatever comes of the repair."""
        self._lost_turns.note_verdict()
        self._lost_verdicts = 0
        try:
            if may_repair:
                yield from self._repair(row)
        except (AgentError, NoVerdictError) as error:
            self.say(f"    No repair. {error}", *self._save_unfinished())
        finally:
            self.say(*self._guide.note_verdict(self._entry.row or row))
            self._coordinator.conclude_iteration(row.iteration)

    def _on_lost_turn(self, error: Exception) -> Steps[None]:
        """Go on after the agent or a node has failed, with a wait if it looks like an outage. Too many end the lane."""
        self.say(str(error), *self._save_unfinished())
        self._lost_turns.add(error, has_night_a_verdict=self._budget.done > 0)
        if self._lost_turns.is_outage(error):
            yield from self._wait(self._lost_turns.outage_wait_seconds, "before the next turn")

    def _on_lost_verdict(self, error: NoVerdictError) -> None:
        """Go on after the measure commit itself has failed, which leaves the change without a verdict.

        The agent is not told, since it did no wrong. If this keeps happening, the environment is taken to be broken.
        """
        self._lost_verdicts += 1
        if self._lost_verdicts >= _MOST_LOST_VERDICTS:
            raise control.environment_changed(error.message) from None
        self.say(f"No verdict. {error.message}")

    def _repair(self, row: Attempt) -> Steps[None]:
        """Give a change that has failed or crashed back to the agent, until it works or has had all its repairs."""
        repairs: Counter[str | None] = Counter()
        # There is no repair if the verdict says that upnotch's own stored files or checkouts were changed.
        while row.reason not in STORE_TAMPERED:
            most = _MOST_REPAIRS.get(row.status, 0)
            if repairs[row.status] >= most:
                return
            self._coordinator.check_limits(self.number)
            repairs[row.status] += 1
            row = yield from self._propose_and_judge(brief.Repair(row, repairs[row.status], most))

    def _propose_and_judge(self, follow_up: brief.FollowUp | None) -> Steps[Attempt]:
        """Get a change from the agent, and return its verdict. The agent redoes one that conflicts with a keep."""
        while True:
            try:
                candidate = yield from self._propose(follow_up)
                return (yield from self._judge(self._described(candidate)))
            except RebaseConflictError as conflict:
                self.say(f"{conflict.candidate.description}\n    {conflict}")
                self._coordinator.check_endings(self.number)
                follow_up = brief.Redo(conflict.candidate, conflict.paths)
            except NoEditError:
                if isinstance(follow_up, brief.Redo):
                    raise _DroppedError("The agent has dropped the change that conflicted.") from None
                if self._guide.step and not follow_up:
                    raise _DroppedError(self._guide.note_no_edit(self._queue.tip())) from None
                raise

    def _described(self, candidate: Candidate) -> Candidate:
        """Return the change under the description of its idea. The words on a repair often name only the slip."""
        if failed := self._entry.row:
            return dataclasses.replace(candidate, description=failed.description)
        return self._guide.marked(candidate)

    def _judge(self, candidate: Candidate) -> Steps[Attempt]:
        self._queued_description = candidate.description
        self._entry.workspace = self.proposer.workspace
        return (yield from self._queue.judge(candidate, self._entry))

    def _propose(self, follow_up: brief.FollowUp | None) -> Steps[Candidate]:
        """Return the agent's next change. After a usage limit, wait and give it another turn."""
        waits: list[float] = []
        while True:
            try:
                return (yield from self._take_turn(follow_up))
            # This is an error such as a refused key. It ends the lane, unless the model's service may just be down.
            except UnusableError as error:
                if self._lost_turns.is_outage(error):
                    raise
                raise lost_turns.ending_for_unusable(error) from None
            except UsageLimitError as limit:
                self.say(str(limit), *self._save_unfinished())
                seconds = lost_turns.usage_limit_wait_seconds(limit, waits)
                yield from self._wait(seconds, "for the usage limit to end")
                yield from self._claim_iteration()
                waits.append(seconds)

    def _take_turn(self, follow_up: brief.FollowUp | None) -> Steps[Candidate]:
        """Give the agent one turn, once there is money for it, and return its edits."""
        if not self._budget.can_spare_money():
            self._repo.announce("waiting, as other lanes have the rest of the money")
            yield self._budget.can_spare_money
            self._coordinator.check_limits(self.number)
        self._start_turn(follow_up)
        yield self.proposer.is_done
        self._guide.take_choice()
        # A turn that hung has lost its iteration for good, and its change has to wait for another iteration.
        self._has_claimed = self.has_claim
        candidate = self.proposer.finish(self._entry.iteration or self._queue.next_iteration)
        self._lost_turns.note_edit()
        yield from self._claim_iteration()
        return candidate

    def _start_turn(self, follow_up: brief.FollowUp | None) -> None:
        """Tell the agent how the run stands and what the other lanes are doing, and set it to work."""
        coordinator = self._coordinator
        tip = self._queue.tip()
        others = [lane for lane in coordinator.lanes if lane is not self]
        # `hot_code` is a profile that says where the time goes. The built-in agent does not start one.
        if not self._agent.is_built_in:
            coordinator.hot_code.refresh()
        hot = coordinator.hot_code.latest
        files = None if follow_up else self._guide.files(tip)
        situation = brief.Situation(
            rows=self._queue.rows,
            profile=hot.text,
            allow_web=self._agent.allow_web,
            follow_up=follow_up,
            why_last_turn_was_lost=self._lost_turns.latest_reason,
            other_lanes=coordinator.activities(self.number),
            detour=self._guide.task(),
        )
        iteration = self._entry.iteration
        # Only a single lane knows the number of an iteration before it is judged.
        if not iteration and not others:
            iteration = self._queue.next_iteration
        self._repo.announce("the agent is at work", iteration=iteration, description=None)
        in_hand = [lane.description for lane in others if lane.description]
        self.proposer.start(tip, situation, hot.files, in_hand, files)

    def _wait(self, seconds: float, why: str) -> Steps[None]:
        """Wait, and meanwhile leave the iteration to other lanes, unless it has a verdict already."""
        self.say(f"Waiting {duration(seconds)} {why}.")
        self._repo.announce(f"waiting {why}")
        self._has_claimed = self._entry.row is not None
        # This goes by the wall clock, which runs on while a machine sleeps.
        end = time.time() + seconds
        while time.time() < end:
            self._coordinator.check_limits(self.number)
            yield after(_WAIT_STEP_SECONDS)

    def _save_unfinished(self) -> list[str]:
        return self.proposer.workspace.save_unfinished(self._queue.next_iteration)
