"""A night is one `upnotch run`. This sets up its lanes, runs them to an ending, and leaves nothing unsaved.

A lane is one agent's loop, in which it makes a change (a turn), gets a verdict on it, and starts again. An `Ending` is
the reason to stop, such as a budget that is used up. The coordinator holds what the lanes share, and the scheduler runs
them in turn. Each agent edits a clone of its own, its workspace.
"""

import contextlib
from collections.abc import Callable, Sequence
from typing import Any

from upnotch.core.errors import EnvironmentChangedError, UsageError
from upnotch.core.text import duration
from upnotch.ledger.records import Attempt
from upnotch.loop import exec_service
from upnotch.loop.agents.configured import ConfiguredAgent
from upnotch.loop.budget import Budget
from upnotch.loop.cluster.pool import Pool
from upnotch.loop.coordinator import Coordinator
from upnotch.loop.ending import Ending
from upnotch.loop.lane import Lane
from upnotch.loop.review.reviewers import Reviewers, ReviewFlags
from upnotch.loop.scheduler import Scheduler
from upnotch.loop.workspace import Workspace
from upnotch.runs import branch, lessons
from upnotch.runs.interrupts import uninterrupted
from upnotch.runs.session import RunSession

# A verdict runs the tests once, and takes about this many pairs of measurements.
_USUAL_PAIRS = 5
# The user is warned of a budget that is shorter than `_FEWEST_VERDICTS` verdicts plus `_SPARE_SECONDS`.
_FEWEST_VERDICTS = 2
_SPARE_SECONDS = 10

# A function of this type shows a message to the user.
Say = Callable[[str], None]


class Night:
    """Owns the lanes, their coordinator and their scheduler. It is run once."""

    def __init__(
        self,
        session: RunSession,
        agents: Sequence[ConfiguredAgent],
        budget: Budget,
        say: Say,
        stop_on_plateau: bool = False,
        pool: Pool | None = None,
        review: ReviewFlags | None = None,
    ) -> None:
        """There is a lane for each of the `agents`. With a `pool`, a cluster's machines judge in place of this one.

        With `stop_on_plateau`, the night also ends after a long stretch of experiments with next to no gain.
        """
        self._session = session
        self._repo = session.repo
        self._budget = budget
        self._say = say
        self._pool = pool
        self._has_named_agent = any(agent.has_model_service for agent in agents)
        reviewers = Reviewers(agents, review or ReviewFlags())
        self._coordinator = Coordinator(session, budget, say, len(agents), stop_on_plateau, pool, reviewers)
        self._lanes = [Lane(self._coordinator, number, agent) for number, agent in enumerate(agents, start=1)]
        self._coordinator.lanes.extend(self._lanes)
        self._scheduler = Scheduler(self._repo, self._lanes, self._coordinator.wake, pool)

    def after_each_iteration(self, listener: Callable[[Sequence[Attempt]], None]) -> None:
        """Have the listener called with the run's experiments, whenever one has had its last verdict."""
        self._coordinator.listeners.append(listener)

    def run(self) -> Ending:
        """Run the whole night, and return why it has ended."""
        if self._repo.stop_holds_up_run:
            return Ending("stop_requested", "a stop is requested; `upnotch stop --clear` withdraws it")
        # The repository calls this function whenever a step is announced, and stores the result for `upnotch status`.
        self._repo.lanes = self._describe_lanes
        try:
            ending = self._run_to_ending()
            self._wrap_up()
        except (OSError, UsageError):
            # A full disk explains such an error better than its own message does.
            try:
                self._coordinator.check_disks()
            except Ending as disk_full:
                return disk_full
            raise
        return ending

    def _run_to_ending(self) -> Ending:
        try:
            self._coordinator.check_disks()
            self._warn_of_little_time()
            if self._has_named_agent and (warning := exec_service.warning(self._session.config)):
                self._say(f"warning: {warning}")
            # An earlier night may have been killed, and may have had lanes that this one has not.
            for notice in Workspace.save_all_unfinished(self._session):
                self._say(notice)
            return self._run_lanes()
        except KeyboardInterrupt:
            # The budget's timer interrupts in the same way as Ctrl+C.
            if self._budget.seconds_left <= 0 and not self._repo.stop_requested:
                return Ending("hours", "the time is up")
            return Ending("stop_forced", "it was interrupted", failed=True)
        except EnvironmentChangedError as error:
            return Ending("environment_changed", error.message.rstrip("."), failed=True)
        except Ending as ending:
            return ending

    def _run_lanes(self) -> Ending:
        """Run the scheduler under the budget's timer. However that ends, no agent or verdict is left running."""
        with contextlib.ExitStack() as stack:
            stack.callback(self._cut_off_lanes)
            stack.enter_context(self._budget.deadline_enforced())
            # With several lanes, the pauser suspends busy agents while a change is timed.
            if pauser := self._coordinator.pauser:
                stack.enter_context(pauser.running())
            if self._pool:
                self._pool.start(self._coordinator.wake.set)
            return self._scheduler.run()

    def _cut_off_lanes(self) -> None:
        """End every turn and verdict that is still under way. The edits stay in the workspaces."""
        # All turns are cancelled before any is waited for. The stack runs each callback even if another has raised.
        # A lane's proposer runs its agent, and `close_turn` waits for that and records what the turn has cost.
        with uninterrupted(), contextlib.ExitStack() as stack:
            for lane in self._lanes:
                lane.proposer.cancel()
                stack.callback(lane.proposer.exec_service.close)
                stack.callback(lane.proposer.close_turn, self._coordinator.queue.next_iteration)
                stack.callback(self._scheduler.close, lane)

    def _wrap_up(self) -> None:
        """Finish an interrupted move of the branch, save unfinished edits, and write the lessons.

        The lessons are a file that sums up the experiments for later agents.
        """
        with uninterrupted():
            notices = [
                *branch.recover(self._repo),
                *Workspace.save_all_unfinished(self._session),
                *lessons.add(self._session, at_the_end=True),
            ]
            for notice in notices:
                self._say(notice)

    def _describe_lanes(self, step: str) -> list[dict[str, Any]]:
        """Note a step that has just been announced as the running lane's, and return what `status` shows of each."""
        if lane := self._scheduler.running_lane:
            lane.step = step
        return [lane.describe() for lane in self._lanes]

    def _warn_of_little_time(self) -> None:
        # These are the durations of the tests and of one measurement, as they were at the start of the run.
        seconds = self._session.facts.seconds
        gate_seconds = seconds.get("quick_test", seconds.get("test", 0))
        # A pair measures both the old and the new code.
        pair_seconds = 2 * seconds.get("measure", 0)
        verdict_seconds = gate_seconds + _USUAL_PAIRS * pair_seconds
        left = self._budget.seconds_left
        if left < _FEWEST_VERDICTS * verdict_seconds + _SPARE_SECONDS:
            self._say(
                f"warning: {duration(max(left, 0))} of the budget is left; a verdict takes about "
                f"{duration(verdict_seconds)}. "
                "An experiment that it cuts short is saved, and gets no verdict. Raise --hours."
            )
