"""Tells whether a run is going, and otherwise how and when it has ended, and how to go on.

A night is one `upnotch run`. It notes its start and its end in the run's folder. A night with a start, no end and no
process was killed.
"""

import contextlib
import json
import shlex
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from upnotch.core import secrets
from upnotch.core.errors import ReasonError
from upnotch.core.home import replace_file
from upnotch.ledger.records import Run
from upnotch.runs.repository import Repository

State = Literal["running", "idle", "finished", "stopped", "killed", "out of budget", "agent refused", "failed"]

# This sorts the codes of `ended` in the JSON of `run`. Any other code is a failure.
_STATES: dict[str, State] = {
    **dict.fromkeys(("goal_reached", "plateau", "exhausted", "no_verdicts", "iterations"), "finished"),
    **dict.fromkeys(("stop_requested", "stop_forced"), "stopped"),
    **dict.fromkeys(("hours", "cost", "usage_limit"), "out of budget"),
    "agent_unusable": "agent refused",
    "killed": "killed",
}
_KILLED = "its process was killed, or the machine went down"
_FIRST_STEPS = {
    "out of budget": "With a new budget, ",
    "agent refused": "Once the agent's key or login works, ",
    "failed": "Once that is mended, ",
    "killed": "Nothing is lost: ",
}


class Life(NamedTuple):
    """Where a run stands. It is "idle" if no night has worked on it since its last experiment."""

    state: State
    # These are the code of its last night's end, that end in words, and its Unix time.
    ended: str | None = None
    why: str | None = None
    when: float | None = None
    # This sentence says how to go on.
    go_on: str | None = None


def _file(repo: Repository, run: Run) -> Path:
    return repo.folder(run) / "night.json"


def note_end(repo: Repository, run: Run, code: str, why: str, when: float | None = None) -> None:
    """Store how the night has ended. On a full disk the note of its start stays, and it reads as killed."""
    with contextlib.suppress(OSError):
        replace_file(_file(repo, run), json.dumps([code, secrets.hide(why), when or time.time()]).encode())


@contextlib.contextmanager
def night(repo: Repository, run: Run) -> Iterator[None]:
    """Note the start of a night, and any error that ends it. The caller notes an orderly end."""
    repo.announce("starting", tag=run.tag)
    note_end(repo, run, "killed", _KILLED)
    try:
        yield
    except KeyboardInterrupt:
        note_end(repo, run, "stop_forced", "it was interrupted")
        raise
    except ReasonError as error:
        note_end(repo, run, error.reason, error.message.rstrip("."))
        raise
    except Exception as error:
        note_end(repo, run, "internal_error", f"{type(error).__name__}: {error}")
        raise


def of(repo: Repository, run: Run) -> Life:
    """Return where the run stands. This takes no lock."""
    if (repo.running() or {}).get("tag") == run.tag:
        return Life("running")
    command = f"`upnotch run --tag {shlex.quote(run.tag)}`"
    idle = Life("idle", go_on=f"{command} goes on, as does `upnotch try` on {run.branch}.")
    try:
        code, why, when = json.loads(_file(repo, run).read_bytes())
    except (OSError, ValueError):
        return idle
    last_started = repo.ledger.last_started(run)
    if code == "killed":
        when = max(when, last_started)
    elif last_started > when:
        return idle
    state = _STATES.get(code, "failed")
    return Life(state, code, why, when, f"{_FIRST_STEPS.get(state, '')}{command} goes on.")
