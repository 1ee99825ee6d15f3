"""Works out what the dashboard's panel says of the command that is running, and whether it offers to stop.

A night is one `upnotch run`. Without one, an agent may still be at work: it calls `upnotch try`, and thinks in between.
"""

import time
from typing import Any, NamedTuple

from upnotch.runs.life import Life
from upnotch.runs.repository import Repository

# These commands heed a request to stop, or pass it on to the agent.
_STOPPABLE = ("run", "try", "eval")


class Activity(NamedTuple):
    # This is what the command that holds the repository's lock has last announced, or None.
    running: dict[str, Any] | None
    seconds: float
    # This is the tag of the run that the command works on, if that is not the run on the page.
    other_tag: str | None
    can_stop: bool
    is_stopping: bool
    # Whether the request to stop would keep a night from starting.
    holds_up_run: bool


def night_id(running: dict[str, Any] | None) -> str:
    """Return a text that tells the night under way from every other. It is empty while there is none."""
    return str(running["started"]) if running and running["command"] == "run" else ""


def beside(repo: Repository, shown_tag: str | None, stands: Life | None) -> Activity:
    """Return the activity as seen from the page of one run. `stands` is None until that run has a baseline."""
    running = repo.running()
    running_tag = running.get("tag") if running else None
    other_tag = running_tag if running_tag != shown_tag else None
    if running and running_tag:
        can_stop = not other_tag and running["command"] in _STOPPABLE
    else:
        can_stop = stands is not None and not stands.ended
    return Activity(
        running,
        seconds=time.time() - running["started"] if running else 0,
        other_tag=other_tag,
        can_stop=can_stop,
        # A request that has ended a night is still there afterwards, and is no news.
        is_stopping=repo.stop_holds_up_run or (can_stop and repo.stop_requested),
        holds_up_run=repo.stop_holds_up_run,
    )
