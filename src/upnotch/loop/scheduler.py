"""Runs the lanes in turn on the main thread, until they have all ended.

A lane is one agent's loop in `upnotch run`, and an `Ending` is its reason to stop. The night is the whole command.

Each lane is a generator that yields the condition that it waits for. The scheduler goes round the lanes, and resumes
each whose condition holds. That lane then runs until it yields its next condition, or raises an Ending.
"""

import threading
from collections.abc import Sequence

from upnotch.loop.cluster.pool import Pool
from upnotch.loop.ending import Ending
from upnotch.loop.lane import Lane
from upnotch.loop.steps import Condition
from upnotch.runs.repository import Repository

# Some conditions come true with nothing to wake the scheduler, so it also looks this often.
_POLL_SECONDS = 0.1


def _at_once() -> bool:
    return True


class Scheduler:
    """Holds each lane's generator, and the condition that it waits for or the ending that it has reached."""

    def __init__(self, repo: Repository, lanes: Sequence[Lane], wake: threading.Event, pool: Pool | None) -> None:
        """Other threads set `wake` when a lane may be able to go on. A `pool` has the cluster's nodes that judge."""
        self._repo = repo
        self._wake = wake
        self._pool = pool
        self._generators = {lane: lane.run() for lane in lanes}
        # A lane that is not running is either in `_waiting` or in `_endings`. The lane that has waited longest comes
        # first.
        self._waiting: dict[Lane, Condition] = dict.fromkeys(lanes, _at_once)
        self._endings: dict[Lane, Ending] = {}
        self.running_lane: Lane | None = None

    def run(self) -> Ending:
        """Run until all lanes have ended, and return the night's ending.

        An ending that cuts off the other lanes is raised instead.
        """
        while self._waiting:
            self._wake.clear()
            self._poll_cluster()
            self._restart_after_withdrawn_stop()
            for lane, condition in list(self._waiting.items()):
                if condition():
                    # What this lane does may let another go on, so the next round starts without a pause.
                    self._wake.set()
                    self._resume(lane)
            self.running_lane = None
            self._wake.wait(_POLL_SECONDS)
        # An ending of the whole night is preferred to that of a single lane, then an ending that is no failure, and
        # then the latest. `min` does that, since False sorts first and the first of equals wins.
        latest_first = reversed(self._endings.values())
        return min(latest_first, key=lambda ending: (ending.is_of_one_lane, ending.failed))

    def close(self, lane: Lane) -> None:
        """End the lane's generator where it waits, which runs its clean-up."""
        self._generators[lane].close()

    def _resume(self, lane: Lane) -> None:
        """Run the lane until it has to wait again, and then put it at the back of the line."""
        self.running_lane = lane
        del self._waiting[lane]
        try:
            self._waiting[lane] = next(self._generators[lane])
        except Ending as ending:
            if ending.cuts_off_other_lanes:
                raise
            self._endings[lane] = ending
            self._repo.announce(f"ended: {ending.code}")
            if self._waiting and ending.is_of_one_lane:
                lane.say(f"It has ended, and the other lanes go on: {ending.why}.")

    def _poll_cluster(self) -> None:
        """Take in the answers of the cluster's nodes, which lanes may be waiting for."""
        if not self._pool:
            return
        self._pool.poll()
        if self._pool.is_lost:
            raise Ending("no_nodes", "the Ray cluster has no node left that can judge", failed=True)

    def _restart_after_withdrawn_stop(self) -> None:
        """Restart the lanes that `upnotch stop` has ended, if it was withdrawn while others were finishing."""
        for lane, ending in list(self._endings.items()):
            if ending.code == "stop_requested" and not self._repo.stop_requested:
                del self._endings[lane]
                self._generators[lane] = lane.run()
                self._waiting[lane] = _at_once
