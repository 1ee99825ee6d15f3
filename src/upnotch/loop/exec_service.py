"""The night's end of `upnotch exec`: during a turn, it runs the commands that the agent leaves in its mailbox.

A lane is one agent's loop, and each has a service. The main thread may be busy with another lane's verdict, so a thread
of the service watches the mailbox. It hands each request to the lane's process of `exec_worker.py`.
"""

import contextlib
import dataclasses
import os
import shlex
import socket
import sys
import threading
import time
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path

from upnotch.core import secrets
from upnotch.core.config import Config
from upnotch.core.home import AGENT_FOLDER, replace_file
from upnotch.core.text import clip, one_line, quote
from upnotch.execution import sandbox
from upnotch.execution.child import Child
from upnotch.loop import exec_worker
from upnotch.loop.agents.base import Agent, Turn
from upnotch.loop.exec_worker import Order
from upnotch.repo import manifest
from upnotch.runs.exec import messages
from upnotch.runs.exec.mailbox import ANSWER, FOLDER, OPEN, POLL_SECONDS, REQUEST, STDIN, WORKSPACE_VARIABLE, Mailbox
from upnotch.runs.exec.messages import Answer, Request
from upnotch.runs.exec.runner import between_verdicts
from upnotch.runs.session import RunSession

_MOST_REQUEST_BYTES = 2**20
# A command may take this share of the turn's remaining time, so that the agent can still act on how it went.
_SHARE_OF_THE_TURN = 0.9
# A worker that is interrupted has this long to tidy its checkout.
_GRACE_SECONDS = 3
_LOGGED_CHARACTERS = 500


def is_offered(config: Config) -> bool:
    """Whether agents get `upnotch exec`. Without a sandbox, one command would be enough to read a hold-out."""
    return sandbox.is_used(config) or not config.holdout.files


def warning(config: Config) -> str | None:
    """Return what the user has to know of `upnotch exec` before an agent that has no shell of its own gets it."""
    if sandbox.is_used(config):
        return None
    if not is_offered(config):
        return "There is no sandbox, so the agent gets no `upnotch exec`, with which it could read the hold-out."
    return "There is no sandbox, so the agent's `upnotch exec` commands run with your rights, as its changes do."


class ExecService:
    """Serves one lane. `offer` prepares a turn, `take` plays it, and `close` ends the night."""

    def __init__(self, session: RunSession, lane: int, workspace: Path) -> None:
        self._session = session
        self._workspace = workspace
        self._worker = _Worker(session, lane)
        # This is outside the workspace, since the agent must not change a program that runs outside the sandbox.
        self._program = session.checkouts / f"bin{lane}" / "upnotch"
        self.is_offered = is_offered(session.config)
        # These belong to the open turn. Its deadline is in monotonic time, and moves while a command waits.
        self._measure_commit = ""
        self._is_over = threading.Event()
        self._deadline = 0.0
        self._is_waiting = False

    def offer(self, turn: Turn) -> Turn:
        """Return the turn with `upnotch` on its PATH, and with a clock that stops while a command waits."""
        if not self.is_offered:
            return turn
        self._write_program()
        _remove(self._workspace / AGENT_FOLDER / FOLDER)
        self._measure_commit = self._session.run.measure_commit
        last_watched = time.monotonic()

        def watch(pid: int) -> float:
            nonlocal last_watched
            elapsed = time.monotonic() - last_watched
            last_watched += elapsed
            uncounted = max(turn.watch(pid), elapsed if self._is_waiting else 0)
            self._deadline += uncounted
            return uncounted

        path = os.pathsep.join([str(self._program.parent), turn.env.get("PATH", os.defpath)])
        env = {**turn.env, "PATH": path, WORKSPACE_VARIABLE: str(self._workspace)}
        return dataclasses.replace(turn, env=env, may_exec=True, watch=watch)

    def take(self, agent: Agent, turn: Turn) -> str | None:
        """Let the agent take its turn, and serve it meanwhile. No command outlives the turn."""
        if not turn.may_exec:
            return agent.take(turn)
        self._is_over.clear()
        self._deadline = time.monotonic() + turn.timeout
        thread = threading.Thread(target=self._serve, args=[turn.log], daemon=True)
        thread.start()
        try:
            return agent.take(turn)
        finally:
            self._is_over.set()
            thread.join()

    def close(self) -> None:
        self._worker.end()

    def _write_program(self) -> None:
        """Write the script that starts this installation, with none of the workspace's modules in its way."""
        import_path = os.pathsep.join(
            map(os.path.abspath, filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep)))
        )
        variables = f"{WORKSPACE_VARIABLE}={shlex.quote(str(self._workspace))} PYTHONPATH={shlex.quote(import_path)}"
        script = f'#!/bin/sh\n{variables} exec {shlex.quote(sys.executable)} -P -m upnotch "$@"\n'
        replace_file(self._program, os.fsencode(script))
        self._program.chmod(0o700)

    def _serve(self, log: Callable[[str], None]) -> None:
        """Answer calls until the turn is over. A mailbox that the agent has removed or blocked is opened again."""
        while not self._is_over.is_set():
            with contextlib.suppress(OSError), Mailbox(self._workspace) as mailbox, mailbox.create(OPEN):
                while not self._is_over.wait(POLL_SECONDS) and mailbox.is_held(OPEN):
                    for call in mailbox.calls():
                        self._answer(mailbox, call, log)
            self._is_over.wait(POLL_SECONDS)

    def _answer(self, mailbox: Mailbox, call: str, log: Callable[[str], None]) -> None:
        def is_wanted() -> bool:
            return not self._is_over.is_set() and mailbox.is_held(call + REQUEST)

        answer = None
        if is_wanted():
            try:
                request = _read_request(mailbox, call)
            except ValueError as error:
                answer = Answer(message=f"The request cannot be read: {clip(str(error), _LOGGED_CHARACTERS)}.")
            else:
                log(f"exec{' --old' if request.is_old else ''}: {_in_short(request)}")
                answer = self._run(request, call, is_wanted)
        mailbox.remove(call + REQUEST, call + STDIN)
        if answer:
            with contextlib.suppress(OSError):
                mailbox.create(call + ANSWER, messages.encode(answer)).close()

    def _run(self, request: Request, call: str, is_wanted: Callable[[], bool]) -> Answer | None:
        """Have the worker run the command. If the caller or the turn ends first, end the command, and return None."""
        self._is_waiting = True
        try:
            # The worker is started and ended in this block too, since either could disturb a verdict.
            with between_verdicts(self._session, lambda _: None):
                return self._order(request, call, is_wanted) if is_wanted() else None
        except (EOFError, OSError) as error:
            last_words = quote(secrets.hide(self._worker.end() or str(error)))
            return Answer(reason="internal_error", message=f"The process that runs commands has failed.{last_words}")
        finally:
            self._is_waiting = False

    def _order(self, request: Request, call: str, is_wanted: Callable[[], bool]) -> Answer | None:
        most_seconds = max(1, round(_SHARE_OF_THE_TURN * (self._deadline - time.monotonic())))
        channel = self._worker.channel()
        channel.send_bytes(messages.encode(Order(request, call, self._measure_commit, most_seconds)))
        while is_wanted():
            message = channel.recv_bytes() if channel.poll(POLL_SECONDS) else b""
            if message == exec_worker.STARTED:
                self._is_waiting = False
            elif message:
                return messages.decode(message, Answer)
        self._worker.end()
        return None


def _remove(mailbox: Path) -> None:
    """Remove the last turn's mailbox, or whatever the agent has put in its place."""
    if mailbox.is_dir() and not mailbox.is_symlink():
        manifest.remove_folder(mailbox)
    else:
        mailbox.unlink(missing_ok=True)


def _read_request(mailbox: Mailbox, call: str) -> Request:
    file = mailbox.open(call + REQUEST)
    if not file:
        raise ValueError("it is gone")
    with file:
        content = file.read(_MOST_REQUEST_BYTES + 1)
    if len(content) > _MOST_REQUEST_BYTES:
        raise ValueError("it is over 1 MB. Put a long script in a file")
    return messages.decode(content, Request)


def _in_short(request: Request) -> str:
    return clip(secrets.hide(one_line(" ".join(request.words))), _LOGGED_CHARACTERS)


class _Worker:
    """The lane's process of `exec_worker.py`. It starts when it is needed, and ends with the night at the latest."""

    def __init__(self, session: RunSession, lane: int) -> None:
        self._argv = [
            sys.executable,
            "-P",
            "-m",
            exec_worker.__name__,
            str(session.repo.root),
            str(session.run.id),
            str(lane),
        ]
        self._running: tuple[Child, Connection] | None = None

    def channel(self) -> Connection:
        if not self._running:
            ours, theirs = socket.socketpair()
            with theirs:
                # With no time, `child.wait` ends the process at once. It is called only for that.
                child = Child(self._argv, Path.cwd(), os.environ, timeout=0, stdin=theirs)
            self._running = child, Connection(ours.detach())
        return self._running[1]

    def end(self) -> str:
        """End the process with all that it has started, and return its last words."""
        if not self._running:
            return ""
        (child, channel), self._running = self._running, None
        with channel:
            return child.wait(grace=_GRACE_SECONDS).stderr
