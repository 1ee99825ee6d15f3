"""What the lanes of a night share, and the checks that depend on all of them together.

A night is one `upnotch run`, and a lane is one of its agents. In a turn, the agent makes one change. The budget allows
a number of iterations, each a change with its verdict, and a lane claims one before it starts a turn. The merge
queue judges the changes of all lanes, and its `rows` are the verdicts so far. Raising an `Ending` stops the night.

A warning sign is a pattern in those verdicts that the user should hear of. One is a plateau: a long stretch of
experiments with next to no gain.
"""

import threading
from collections.abc import Callable, Sequence
from typing import Protocol

from upnotch.core.text import clip, one_line
from upnotch.ledger.records import Attempt
from upnotch.loop import progress
from upnotch.loop.budget import Budget, check_disks
from upnotch.loop.cluster.pool import Pool
from upnotch.loop.detours.guide import Detours
from upnotch.loop.ending import Ending
from upnotch.loop.hot_code import HotCodeCache
from upnotch.loop.merge_queue import MergeQueue
from upnotch.loop.near_misses import NearMisses
from upnotch.loop.pausing import AgentPauser
from upnotch.loop.review.desk import ReviewDesk
from upnotch.loop.review.reviewers import Reviewers
from upnotch.loop.review.turn import ReviewTurns
from upnotch.report import warning_signs
from upnotch.runs.session import RunSession

# The progress block is shown after this many iterations, together with the warning signs that still hold.
_REPORT_EVERY_ITERATIONS = 10
# A turn may have hung once it has taken this many times the night's longest, and this many seconds more.
_OVERDUE_FACTOR = 3
_OVERDUE_EXTRA_SECONDS = 10
# Another lane's description is cut short at this length.
_ACTIVITY_CHARACTERS = 200


class LaneState(Protocol):
    """What a lane shows of itself to the others."""

    number: int

    @property
    def description(self) -> str | None:
        """The description of the change that it has in hand, if it has one."""

    @property
    def has_claim(self) -> bool:
        """Whether it is at work on one of the budget's iterations."""

    @property
    def has_open_turn(self) -> bool: ...


class Coordinator:
    """A lane's only way to the budget, the merge queue and the other lanes."""

    def __init__(
        self,
        session: RunSession,
        budget: Budget,
        say: Callable[[str], None],
        lane_count: int,
        stop_on_plateau: bool,
        pool: Pool | None,
        reviewers: Reviewers,
    ) -> None:
        self.session = session
        self.budget = budget
        self.say = say
        # The pauser suspends busy agents while a change is timed. A single lane's agent never works at that time.
        self.pauser = AgentPauser() if lane_count > 1 else None
        # Another thread sets this when a lane may be able to go on.
        self.wake = threading.Event()
        reviews = ReviewDesk(reviewers, ReviewTurns(budget, self.pauser, self.wake, lane_count), budget, say)
        self.queue = MergeQueue(session, say, self.pauser, pool, lane_count, reviews)
        # These two combine gains that were each too small to keep, and profile the code.
        self.near_misses = NearMisses(session)
        self.hot_code = HotCodeCache(session)
        self.detours = Detours(lane_count)
        # The night adds its lanes once they are made, since each of them needs the coordinator.
        self.lanes: list[LaneState] = []
        # Each of these is called with the queue's rows, whenever an iteration has had its last verdict.
        self.listeners: list[Callable[[Sequence[Attempt]], None]] = []
        self._stop_on_plateau = stop_on_plateau
        self._longest_turn_seconds = 0.0
        self._shown_signs: set[str] = set()

    @property
    def idle_lanes(self) -> int:
        """The number of lanes whose agent is not in a turn."""
        return len([lane for lane in self.lanes if not lane.has_open_turn])

    def activities(self, asking_lane: int) -> list[str]:
        """Return a line for each other lane that has a change in hand."""
        return [
            f"Lane {lane.number}: {clip(one_line(lane.description), _ACTIVITY_CHARACTERS)}"
            for lane in self.lanes
            if lane.number != asking_lane and lane.description
        ]

    def has_unclaimed_iteration(self) -> bool:
        """Whether the budget has room for one more iteration, beside those under way."""
        under_way = len([lane for lane in self.lanes if lane.has_claim])
        return self.budget.done + under_way < self.budget.iterations

    def note_turn_seconds(self, seconds: float) -> None:
        """Note how long a turn that made an edit has taken."""
        self._longest_turn_seconds = max(self._longest_turn_seconds, seconds)

    def is_overdue(self, turn_seconds: float) -> bool:
        """Whether a turn of this length may have hung. No turn is overdue until one has ended to compare it with."""
        if not self._longest_turn_seconds:
            return False
        return turn_seconds > _OVERDUE_FACTOR * self._longest_turn_seconds + _OVERDUE_EXTRA_SECONDS

    def check_disks(self) -> None:
        check_disks([self.session.repo.state, self.session.repo.root])

    def check_limits(self, lane: int) -> None:
        """Raise an Ending if the user has asked for a stop, or if the budget or the disk is used up."""
        if self.session.repo.stop_requested:
            raise Ending("stop_requested", "a stop was requested")
        self.budget.check(lane)
        self.check_disks()

    def check_endings(self, lane: int) -> None:
        """Raise an Ending at a limit, and also where the results say that the night is over."""
        if self._has_reached_goal():
            raise Ending("goal_reached", "the metric has reached goal_value")
        self.check_limits(lane)
        plateau = warning_signs.PLATEAU_EXPERIMENTS
        # The plateau has to be tonight's, or a run that has ended on one could never be resumed with the same command.
        if self._stop_on_plateau and self.budget.done >= plateau and warning_signs.is_plateau(self.queue.rows):
            raise Ending("plateau", f"{plateau} iterations in a row each gained under 0.1%")

    def conclude_iteration(self, iteration: int) -> None:
        """Count an iteration that has its last verdict. Show new warning signs, and the progress when it is due."""
        self.budget.done += 1
        is_report_due = iteration % _REPORT_EVERY_ITERATIONS == 0
        signs = warning_signs.find(self.queue.rows)
        for sign in signs:
            if is_report_due or sign.code not in self._shown_signs:
                self.say(f"    warning sign: {sign.finding} {sign.remedy}")
        self._shown_signs = {sign.code for sign in signs}
        if is_report_due:
            # The series also has the earlier runs that share this run's results file.
            rows = self.session.repo.ledger.rows(self.session.run, whole_series=True)
            # Other lanes may have verdicts for later iterations already.
            rows = [row for row in rows if row.iteration <= iteration]
            self.say(progress.block(self.session.config, rows))
        for listener in self.listeners:
            listener(self.queue.rows)

    def _has_reached_goal(self) -> bool:
        config = self.session.config
        if config.goal_value is None:
            return False
        return progress.left_to_goal(config, self.session.repo.ledger.rows(self.session.run)) <= 0
