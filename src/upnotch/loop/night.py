"""Runs the lanes until one of the night's endings."""

import contextlib
import itertools
import threading
from collections.abc import Callable, Sequence
from typing import Any

from upnotch.core.errors import EnvironmentChangedError, UsageError
from upnotch.core.text import duration
from upnotch.loop import progress
from upnotch.loop.agents.configured import ConfiguredAgent
from upnotch.loop.budget import Budget, Ending, check_disks
from upnotch.loop.cluster.pool import Pool
from upnotch.loop.hush import Hush
from upnotch.loop.lane import Lane
from upnotch.loop.merge_queue import MergeQueue
from upnotch.loop.near_misses import NearMisses
from upnotch.loop.proposer import Profile
from upnotch.loop.steering import Steering
from upnotch.loop.steps import Condition
from upnotch.loop.workspace import Workspace
from upnotch.report import warning_signs
from upnotch.runs import branch, lessons
from upnotch.runs.interrupts import uninterrupted
from upnotch.runs.session import RunSession

# These end one lane, and the night only if it was the last.
_OF_A_LANE = ("exhausted", "agent_unusable", "usage_limit", "no_verdicts")
# At these, other lanes still finish their turn and get its verdict. Any other ending cuts them off.
_PATIENT = ("stop_requested", "hours", "cost", "plateau")
_POLL_SECONDS = 0.1
# A verdict runs the gates once and each side's measure about so many times.
_USUAL_PAIRS = 5

Say = Callable[[str], None]


class Night:
    def __init__(
        self,
        session: RunSession,
        hires: Sequence[ConfiguredAgent],
        budget: Budget,
        say: Say,
        stop_on_plateau: bool = False,
        pool: Pool | None = None,
    ) -> None:
        """There is a lane for each of `hires`. With a `pool`, its nodes judge."""
        self.session, self.budget, self.say = session, budget, say
        self._stop_on_plateau, self._pool = stop_on_plateau, pool
        self._repo = session.repo
        self.hush = Hush() if len(hires) > 1 else None
        # Set by another thread when a lane may be able to go on.
        self.wake = threading.Event()
        self.queue = MergeQueue(session, say, self.hush, pool)
        self.near_misses, self.profile, self.steering = NearMisses(session), Profile(session), Steering(len(hires))
        self.lanes = [Lane(self, number, hire) for number, hire in enumerate(hires, 1)]
        self._current: Lane | None = None
        self._lives = {lane: lane.live() for lane in self.lanes}
        self._signs: set[str] = set()

    def run(self) -> Ending:
        self._repo.clear_stop(only_honoured=True)
        if self._repo.stop_requested:
            return Ending("stop_requested", "a stop is requested; `upnotch stop --clear` withdraws it")
        self._repo.lanes = self._describe_lanes
        try:
            ending = self._loop()
            with uninterrupted():
                for notice in [*branch.recover(self._repo), *self._unfinished(), *lessons.add(self.session, True)]:
                    self.say(notice)
                if self._repo.stop_requested:
                    self._repo.request_stop(honoured=True)
        except (OSError, UsageError):
            try:
                self._check_disks()
            except Ending as full:
                return full
            raise
        return ending

    def _loop(self) -> Ending:
        try:
            self._check_disks()
            self._warn_of_little_time()
            for notice in self._unfinished():
                self.say(notice)
            with contextlib.ExitStack() as stack:
                stack.callback(self._cut_off)
                stack.enter_context(self.budget.enforced())
                if self.hush:
                    stack.enter_context(self.hush.keeping())
                if self._pool:
                    self._pool.start(self.wake.set)
                return self._take_turns()
        except KeyboardInterrupt:
            if self.budget.seconds_left <= 0 and not self._repo.stop_requested:
                return Ending("hours", "the time is up")
            return Ending("stop_forced", "it was interrupted", failed=True)
        except EnvironmentChangedError as error:
            return Ending("environment_changed", error.message.rstrip("."), failed=True)
        except Ending as reached:
            return reached

    def _take_turns(self) -> Ending:
        waiting: dict[Lane, Condition] = dict.fromkeys(self.lanes, lambda: True)
        endings: dict[Lane, Ending] = {}
        while waiting:
            self.wake.clear()
            if self._pool:
                self._pool.poll()
                if self._pool.is_lost:
                    raise Ending("no_nodes", "the Ray cluster has no node left that can judge", failed=True)
            for lane in [lane for lane in endings if endings[lane].code == "stop_requested"]:
                if not self._repo.stop_requested:  # withdrawn while other lanes were finishing
                    del endings[lane]
                    self._lives[lane], waiting[lane] = lane.live(), lambda: True
            for lane in list(waiting):
                if waiting[lane]():
                    self.wake.set()
                    self._current = lane
                    # It goes to the back, so the lane that has waited longest comes first.
                    del waiting[lane]
                    try:
                        waiting[lane] = next(self._lives[lane])
                    except Ending as ending:
                        if ending.code not in (*_OF_A_LANE, *_PATIENT):
                            raise
                        endings[lane] = ending
                        self._repo.announce(f"ended: {ending.code}")
                        if waiting and ending.code in _OF_A_LANE:
                            lane.say(f"It has ended, and the other lanes go on: {ending.why}.")
            self._current = None
            self.wake.wait(_POLL_SECONDS)
        return min(reversed(endings.values()), key=lambda ending: (ending.code in _OF_A_LANE, ending.failed))

    def _cut_off(self) -> None:
        """End every turn and verdict that is still under way. The edits stay in the workspaces."""
        with uninterrupted(), contextlib.ExitStack() as stack:
            for lane in self.lanes:
                lane.proposer.cancel()
                stack.callback(lane.proposer.settle, self.queue.next_iteration)
                stack.callback(self._lives[lane].close)

    def _describe_lanes(self, step: str) -> list[dict[str, Any]]:
        if self._current:
            self._current.step = step
        return [lane.describe() for lane in self.lanes]

    def _warn_of_little_time(self) -> None:
        seconds, left = self.session.facts.seconds, self.budget.seconds_left
        verdict = seconds.get("quick_test", seconds.get("test", 0)) + 2 * _USUAL_PAIRS * seconds.get("measure", 0)
        if left < 2 * verdict + 10:
            self.say(
                f"warning: {duration(max(left, 0))} of the budget is left; a verdict takes about {duration(verdict)}. "
                "An experiment that it cuts short is saved, and gets no verdict. Raise --hours."
            )

    def _check_disks(self) -> None:
        check_disks([self._repo.state, self._repo.root])

    def has_room(self) -> bool:
        """For one more iteration, beside those under way."""
        return self.budget.done + sum(lane.has_claim for lane in self.lanes) < self.budget.iterations

    def check_limits(self, lane: int) -> None:
        if self._repo.stop_requested:
            raise Ending("stop_requested", "a stop was requested")
        self.budget.check(lane)
        self._check_disks()

    def check_endings(self, lane: int) -> None:
        config, ledger = self.session.config, self._repo.ledger
        if config.goal_value is not None and progress.left_to_goal(config, ledger.rows(self.session.run)) <= 0:
            raise Ending("goal_reached", "the metric has reached goal_value")
        self.check_limits(lane)
        # Tonight's only, or a run that has ended on a plateau could never be resumed with the same command.
        if (
            self._stop_on_plateau
            and self.budget.done >= warning_signs.PLATEAU_EXPERIMENTS
            and warning_signs.is_plateau(self.queue.rows)
        ):
            raise Ending("plateau", f"{warning_signs.PLATEAU_EXPERIMENTS} iterations in a row each gained under 0.1%")

    def conclude(self, iteration: int) -> None:
        self.budget.done += 1
        found = warning_signs.find(self.queue.rows)
        for sign in found:
            if sign.code not in self._signs or iteration % 10 == 0:
                self.say(f"    warning sign: {sign.finding} {sign.remedy}")
        self._signs = {sign.code for sign in found}
        if iteration % 10 == 0:
            rows = self._repo.ledger.rows(self.session.run, True)
            upto = list(itertools.takewhile(lambda row: row.iteration <= iteration, rows))
            self.say(progress.block(self.session.config, upto))

    def _unfinished(self) -> list[str]:
        """Also of lanes that an earlier night had, and this one has not."""
        return Workspace.save_all_unfinished(self.session)
