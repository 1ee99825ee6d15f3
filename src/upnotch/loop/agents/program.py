"""Runs an agent's program for one turn, and reads its output as it comes."""

import contextlib
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec

from upnotch.execution.child import Child, Finished
from upnotch.loop.agents import failures
from upnotch.loop.agents.answer import describe
from upnotch.loop.agents.base import AgentError, Turn, UnusableError, UsageLimitError

# The seconds for which an agent may retry. A limit by the minute passes in that time, and the turn can go on.
LIMIT_PATIENCE = 90.0
# Time to refresh a login.
KEY_PATIENCE = 5.0

Event = dict[str, Any]


def decode(text: str | bytes) -> Event:
    """A JSON object. Anything else, such as a warning between the events, gives an empty one."""
    try:
        return msgspec.json.decode(text, type=Event)
    except (msgspec.DecodeError, ValueError):
        return {}


def read(path: Path) -> str:
    """A file that the agent writes, unless it fails first."""
    return path.read_text(encoding="utf-8", errors="replace") if path.exists() else ""


def environment(turn: Turn) -> dict[str, str]:
    # `true` stands in for the browser, which some agents open to log in or to explain an error.
    return {**turn.env, "PWD": str(turn.workspace), "BROWSER": "true", "NO_BROWSER": "true", "NO_COLOR": "1"}


def option(flag: str, value: object) -> list[str]:
    return [] if value is None else [f"{flag}={value}"]


def dollars(turn: Turn) -> str | None:
    # Never 0, which means no limit to one agent and is an error to another.
    return None if turn.money is None else f"{max(turn.money, 0.0001):.4f}"


class Program:
    """A driver overrides the hooks, which set `answer` and `failure` and fill in the turn's usage."""

    name: str
    login: str
    # Seconds between Ctrl+C and the kill, for a program that uses them to tell what it has spent.
    grace = 0.0

    def __init__(self, turn: Turn) -> None:
        self.turn = turn
        self.answer = ""
        self.failure: AgentError | None = None
        # The error that the agent is retrying, and since when.
        self._setback: tuple[AgentError, float] | None = None
        self._hopeless: AgentError | None = None
        self._forbidden: AgentError | None = None

    def on_event(self, event: Event) -> None:
        """A JSON object on stdout."""

    def on_stdout(self, line: str) -> None:
        if event := decode(line):
            # One event in a form that is new should not cost the turn.
            with contextlib.suppress(KeyError, TypeError, AttributeError):
                self.on_event(event)

    def on_stderr(self, line: str) -> None:
        pass

    def on_tick(self) -> None:
        pass

    def on_end(self) -> None:
        """The program is gone, however that came about."""

    def error(self, text: str, status: int | None = None) -> AgentError:
        return failures.classify(self.name, text, self.login, status)

    def retrying(self, error: AgentError) -> None:
        self._setback = error, self._setback[1] if self._setback else time.monotonic()
        self.check_patience()

    def recovered(self) -> None:
        self._setback = self._hopeless = None

    def give_up(self, error: AgentError) -> None:
        self._hopeless = error

    def forbid(self, error: AgentError) -> None:
        """End the turn with this error, however well it goes from here."""
        self._forbidden = error

    def check_patience(self) -> None:
        if not self._setback:
            return
        error, since = self._setback
        waited = time.monotonic() - since
        if isinstance(error, UnusableError) and waited > KEY_PATIENCE:
            self.give_up(error)
        if isinstance(error, UsageLimitError) and max(waited, (error.resets_at or 0) - time.time()) > LIMIT_PATIENCE:
            self.give_up(error)

    def run(self, argv: Sequence[str], env: Mapping[str, str] | None = None) -> str:
        """Run with the brief on stdin, and describe the change."""
        turn = self.turn
        with turn.brief.open("rb") as brief:
            child = Child(argv, turn.workspace, {**environment(turn), **(env or {})}, turn.timeout, stdin=brief)
        try:
            done = child.wait(lambda: self._watch(child), self.grace)
        finally:
            turn.log(child.end().output)
            self._hear(child)
            with contextlib.suppress(KeyError, TypeError, AttributeError):
                self.on_end()
        if self._forbidden:
            raise self._forbidden
        if self.failure and not done.killed:
            raise self.failure
        if not done.ok:
            raise self.explain(done)
        return describe(self.answer)

    def _watch(self, child: Child) -> None:
        child.postpone(self.turn.watch(child.pid))
        self._hear(child)
        self.on_tick()
        if error := self._forbidden or self._hopeless:
            raise error

    def _hear(self, child: Child) -> None:
        stdout, stderr = child.new_lines()
        for line in stderr:
            self.on_stderr(line)
        for line in stdout:
            self.on_stdout(line)

    def explain(self, done: Finished) -> AgentError:
        """Why the program failed, where no event has said."""
        if self._setback and type(self._setback[0]) is not AgentError:
            return self._setback[0]
        return failures.of_exit(self.name, done, done.stderr, self.login)
