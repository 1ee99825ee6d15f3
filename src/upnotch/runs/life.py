"""Tells whether a run is going, and otherwise how and when it has ended, and how to go on.

A night is one `upnotch run`. It notes its start and its end in the run's folder. A night with a start, no end and no
process was killed.

`status` imports this module, so it has to stay quick to import.
"""

import contextlib
import json
import shlex
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

from upnotch.core import secrets
from upnotch.core.errors import ReasonError
from upnotch.core.home import replace_file
from upnotch.core.text import date
from upnotch.ledger.records import Run
from upnotch.runs.repository import Repository

State = Literal[
    "running", "idle", "finished", "stopped", "killed", "out of budget", "agent refused", "gave up", "failed"
]

FILE_NAME = "night.json"
# Until a night has opened its run, which may take a whole baseline, its note is this file of the repository's state.
_START_FILE_NAME = "start.json"

_KILLED = "its process was killed, or the machine went down"
# These are the flags of the command to go on with, where no night has had an agent that could do more.
_USUAL_FLAGS = ("--agent", "claude", "--hours", "8")
# For each code of `ended` in the JSON of `run`, this has the state, and the words that lead up to the command to go on.
_ENDINGS: dict[str, tuple[State, str]] = {
    "iterations": ("finished", "For more experiments, run"),
    "goal_reached": ("finished", "To go further, change `goal_value`, run `upnotch amend`, and then"),
    "plateau": ("finished", "With new ideas in the instructions, go on with"),
    "exhausted": ("finished", "A coding agent can go further, as in"),
    "stop_requested": ("stopped", "Go on with"),
    "stop_forced": ("stopped", "Go on with"),
    "hours": ("out of budget", "For as long again, run"),
    "cost": ("out of budget", "To spend as much again, run"),
    "usage_limit": ("out of budget", "Once the limit has ended, go on with"),
    "agent_unusable": ("agent refused", "Once that is mended, go on with"),
    "no_verdicts": ("gave up", "Check the agent and its instructions, and go on with"),
    "killed": ("killed", "Nothing is lost. Go on with"),
}
_ANY_OTHER_ENDING: tuple[State, str] = ("failed", "Once that is mended, go on with")


class Life(NamedTuple):
    """Where a run stands. It is "idle" if no night has worked on it since its last experiment."""

    state: State
    # These are the code of its last night's end, that end in words, and its Unix time. Of a killed night, only the
    # time at which it was last seen at work is known.
    ended: str | None = None
    why: str | None = None
    when: float | None = None
    # The shell line to go on with, and the words that lead up to it.
    command: str | None = None
    advice: str | None = None

    @property
    def go_on(self) -> str | None:
        return f"{self.advice} `{self.command}`." if self.command else None

    @property
    def time_in_words(self) -> str:
        """When it has ended, as in "at 2026-03-06 07:00 CET"."""
        moment = date(self.when or 0)
        return f"some time after {moment}" if self.ended == "killed" else f"at {moment}"

    def text(self) -> str:
        """Return the state, any ending, and how to go on, for a terminal."""
        ending = f" {self.time_in_words}: {self.why}" if self.ended else ""
        return "\n".join(filter(None, [f"{self.state.capitalize()}{ending}.", self.go_on]))

    def data(self) -> dict[str, Any]:
        return {"state": self.state, "ended": self.ended, "why": self.why, "when": self.when, "go_on": self.go_on}


def path(repo: Repository, run: Run) -> Path:
    return repo.folder(run) / FILE_NAME


class NightNote(NamedTuple):
    """The note that a night leaves. `flags` are those of its command, less the tag."""

    file: Path
    flags: Sequence[str] = ()

    def write(self, code: str, why: str) -> None:
        """Store how the night has ended. On a full disk the note of its start stays, and it reads as killed."""
        content = [code, secrets.hide(why), time.time(), *map(secrets.hide, self.flags)]
        with contextlib.suppress(OSError):
            replace_file(self.file, json.dumps(content).encode())

    @contextlib.contextmanager
    def of_errors(self) -> Iterator[None]:
        """Note any error that ends the block. Until then, and after an orderly end, the note reads as killed."""
        self.write("killed", _KILLED)
        try:
            yield
        except KeyboardInterrupt:
            self.write("stop_forced", "it was interrupted")
            raise
        except ReasonError as error:
            self.write(error.reason, error.message.rstrip("."))
            raise
        except Exception as error:
            self.write("internal_error", f"{type(error).__name__}: {error}")
            raise


@contextlib.contextmanager
def starting(repo: Repository) -> Iterator[None]:
    """Note what ends a night before it has opened its run. The user may have left by then."""
    note = NightNote(repo.state / _START_FILE_NAME)
    with note.of_errors():
        yield
    note.file.unlink(missing_ok=True)


@contextlib.contextmanager
def night(repo: Repository, run: Run, flags: Sequence[str]) -> Iterator[NightNote]:
    """Note the start of a night on this run, and any error that ends it. The caller notes an orderly end."""
    repo.announce("starting", tag=run.tag)
    note = NightNote(path(repo, run), flags)
    with note.of_errors():
        yield note


def failed_start(repo: Repository) -> str:
    """Say why the last night never opened its run. This is empty if it did, or if anything was recorded since."""
    file = repo.state / _START_FILE_NAME
    try:
        code, why, when = json.loads(file.read_bytes())
        is_outdated = file.stat().st_mtime_ns < (repo.ledger.stamp or 0)
    except (OSError, ValueError):
        return ""
    if is_outdated or (repo.running() or {}).get("command") == "run":
        return ""
    moment = Life("failed", code, why, when).time_in_words
    return f"The last `upnotch run` ended {moment}, before any experiment:\n{why}."


def forget_night(repo: Repository, run: Run) -> None:
    """Note that the run has gone on without a night, so that the last one's end is not the run's."""
    path(repo, run).unlink(missing_ok=True)


def of(repo: Repository, run: Run) -> Life:
    """Return where the run stands. This takes no lock."""
    if repo.running_tag() == run.tag:
        return Life("running")
    try:
        code, why, when, *flags = json.loads(path(repo, run).read_bytes())
    except (OSError, ValueError):
        advice = f"An agent can go on with `upnotch try` on {run.branch}, or unattended with"
        return Life("idle", command=_command(repo, run, []), advice=advice)
    if code == "killed":
        when = max(when, repo.ledger.last_started(run))
    state, advice = _ENDINGS.get(code, _ANY_OTHER_ENDING)
    return Life(state, code, why, when, _command(repo, run, [] if code == "exhausted" else flags), advice)


def _command(repo: Repository, run: Run, flags: list[str]) -> str:
    command = shlex.join(["upnotch", "run", "--tag", run.tag, *(flags or _USUAL_FLAGS)])
    return f"upnotch stop --clear && {command}" if repo.stop_holds_up_run else command


def followed(repo: Repository, tag: str | None, target: str | None) -> Run:
    """Return the run to show: the one that is going, or else the one that was last worked on or checked out."""
    runs = [run for run in repo.ledger.runs() if tag in (None, run.tag) and target in (None, run.target)]
    if len(runs) <= 1:
        return repo.run(tag, target)
    running_tag, current_branch = repo.running_tag(), repo.git.branch()

    def rank(run: Run) -> tuple[bool, float]:
        # git writes the file HEAD when it switches to a branch.
        files = [path(repo, run), repo.git.path("HEAD")] if run.branch == current_branch else [path(repo, run)]
        written = [file.stat().st_mtime for file in files if file.exists()]
        return run.tag == running_tag, max(run.started, repo.ledger.last_started(run), *written)

    return max(runs, key=rank)


def of_others(repo: Repository, run: Run | None) -> list[tuple[Run, Life]]:
    """Return the repository's other runs, each with where it stands. Any that is going comes first, then the newest."""
    others = [(other, of(repo, other)) for other in reversed(repo.ledger.runs()) if not run or other.id != run.id]
    return sorted(others, key=lambda pair: pair[1].state != "running")
