"""Runs an agent's program for one turn, and reads its output as it comes. The drivers build on this.

A driver is the module for one coding agent, such as `claude`. In a turn, the agent reads its task (the brief) and makes
one change in a clone of the project (the workspace).
"""

import contextlib
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from upnotch.execution import sandbox
from upnotch.execution.child import Child, Finished
from upnotch.loop.agents import failures
from upnotch.loop.agents.answer import result_of
from upnotch.loop.agents.base import AgentError, Turn, UnusableError, UsageLimitError

# An agent may retry a usage limit for this long. A limit by the minute passes in that time, and the turn can go on.
LIMIT_PATIENCE_SECONDS = 90.0
# An agent may retry a refused key for this long, which gives it time to refresh a login.
KEY_PATIENCE_SECONDS = 5.0
# A limit of 0 means no limit to one agent, and is an error to another.
_LOWEST_LIMIT_DOLLARS = 0.0001
# A driver raises these where a program's JSON does not have the form that it expects.
_UNEXPECTED_FORM = (KeyError, TypeError, AttributeError)

JsonObject = dict[str, Any]


def parse_object(text: str | bytes) -> JsonObject:
    """Return the JSON object in the text. Anything else, such as a warning between events, gives an empty one."""
    try:
        return msgspec.json.decode(text, type=JsonObject)
    except (msgspec.DecodeError, ValueError):
        return {}


def read_if_there(path: Path) -> str:
    """Return a file's text, or nothing if it is missing, since an agent may fail before it writes its files."""
    return path.read_text(encoding="utf-8", errors="replace") if path.exists() else ""


def unattended_environment(turn: Turn) -> dict[str, str]:
    """Return the turn's variables, with those that keep a program from opening a browser or printing colours."""
    # `true` stands in for the browser, which some agents open to log in or to explain an error.
    return {**turn.env, "PWD": str(turn.workspace), "BROWSER": "true", "NO_BROWSER": "true", "NO_COLOR": "1"}


def read_only_prefix(turn: Turn) -> list[str]:
    """Return the words to put before a program that has no read-only mode, so that it cannot change the workspace.

    There are none for a turn that edits, or on a machine with no sandbox.
    """
    if not turn.is_read_only or sandbox.problem():
        return []
    workspace = str(turn.workspace.resolve())
    return sandbox.unconfined(turn.workspace, ["--ro-bind", workspace, workspace])


def option(flag: str, value: object) -> list[str]:
    """Return the argument `flag=value` in a list, or no argument where the value is None."""
    return [] if value is None else [f"{flag}={value}"]


def dollar_limit(turn: Turn) -> str | None:
    """Return what the turn may spend, as the value for a program's flag, or None where there is no limit."""
    if turn.money is None:
        return None
    return f"{max(turn.money, _LOWEST_LIMIT_DOLLARS):.4f}"


class _Retry(NamedTuple):
    """The latest error that the program is retrying, and the monotonic time of the first in that series."""

    error: AgentError
    since: float


class AgentProgram:
    """One run of an agent's program.

    A driver overrides the `on_` hooks. They set `answer` and `failure`, fill in the turn's usage, and report the
    program's retries, so that one that would retry for hours is ended early.
    """

    # The program's name in messages.
    name: str
    # A sentence that tells the user how to log the program in.
    login_advice: str
    # A program may get some time between Ctrl+C and the kill, if it uses that to tell what it has spent.
    grace_seconds = 0.0

    def __init__(self, turn: Turn) -> None:
        self.turn = turn
        # This is what the model said last.
        self.answer = ""
        # This is the failure that the program has reported as its result.
        self.failure: AgentError | None = None
        self._retry: _Retry | None = None
        # This error ends the program at the next tick, unless the program recovers first.
        self._given_up_on: AgentError | None = None
        # This error ends the program at the next tick in any case.
        self._forbidden: AgentError | None = None

    def run(self, argv: Sequence[str], env: Mapping[str, str] | None = None) -> str:
        """Run the program with the brief on stdin. Return what `Agent.take` returns, or raise an AgentError."""
        turn = self.turn
        variables = {**unattended_environment(turn), **(env or {})}
        with turn.brief.open("rb") as brief:
            child = Child(argv, turn.workspace, variables, turn.timeout, stdin=brief)
        try:
            finished = child.wait(lambda: self._tick(child), self.grace_seconds)
        finally:
            turn.log(child.end().output)
            self._read_new_lines(child)
            with contextlib.suppress(*_UNEXPECTED_FORM):
                self.on_end()
        if self._forbidden:
            raise self._forbidden
        if self.failure and not finished.killed:
            raise self.failure
        if not finished.ok:
            raise self.explain_exit(finished)
        return result_of(turn, self.answer)

    def on_event(self, event: JsonObject) -> None:
        """Handle a line of stdout that is a JSON object."""

    def on_stdout(self, line: str) -> None:
        """Handle a line of stdout. Unless this is overridden, JSON objects go to `on_event`."""
        if event := parse_object(line):
            # One event in a form that is new should not cost the turn.
            with contextlib.suppress(*_UNEXPECTED_FORM):
                self.on_event(event)

    def on_stderr(self, line: str) -> None:
        """Handle a line of stderr."""

    def on_tick(self) -> None:
        """Do what has to be done ten times a second while the program runs."""

    def on_end(self) -> None:
        """Collect what the program has left behind, however it came to end."""

    def explain_exit(self, finished: Finished) -> AgentError:
        """Return the error for a program that has failed without reporting why."""
        if self._retry and failures.has_known_cause(self._retry.error):
            return self._retry.error
        return failures.of_exit(self.name, finished, finished.stderr, self.login_advice)

    def classify(self, text: str, status: int | None = None) -> AgentError:
        """Return the error that the program's error text, or else the HTTP status, stands for."""
        return failures.classify(self.name, text, self.login_advice, status)

    def note_retry(self, error: AgentError) -> None:
        """Note that the program is trying a request again after this error."""
        since = self._retry.since if self._retry else time.monotonic()
        self._retry = _Retry(error, since)
        self.check_patience()

    def note_recovery(self) -> None:
        """Note that the model has answered, so that earlier retries no longer count."""
        self._retry = None
        self._given_up_on = None

    def give_up(self, error: AgentError) -> None:
        """End the turn with this error, unless the program recovers first."""
        self._given_up_on = error

    def forbid(self, error: AgentError) -> None:
        """End the turn with this error, however well it goes from here."""
        self._forbidden = error

    def check_patience(self) -> None:
        """Give up on a program that has retried for too long, or whose usage limit will last too long."""
        if not self._retry:
            return
        error = self._retry.error
        waited = time.monotonic() - self._retry.since
        if isinstance(error, UnusableError) and waited > KEY_PATIENCE_SECONDS:
            self.give_up(error)
        if isinstance(error, UsageLimitError):
            still_to_wait = (error.resets_at or 0) - time.time()
            if max(waited, still_to_wait) > LIMIT_PATIENCE_SECONDS:
                self.give_up(error)

    def _tick(self, child: Child) -> None:
        """Extend the deadline by any pause, read the new output, and raise the error that ends the turn, if any."""
        # upnotch may pause the program while it times another agent's change.
        paused_seconds = self.turn.watch(child.pid)
        child.postpone(paused_seconds)
        self._read_new_lines(child)
        self.on_tick()
        if error := self._forbidden or self._given_up_on:
            raise error

    def _read_new_lines(self, child: Child) -> None:
        stdout, stderr = child.new_lines()
        for line in stderr:
            self.on_stderr(line)
        for line in stdout:
            self.on_stdout(line)
