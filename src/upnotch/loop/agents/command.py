"""Any shell command as the agent: it reads the brief, edits files, and describes the change in its last line.

The brief is the text of the agent's task. The command is started once for each change (a turn), in a clone of the
project (the workspace).
"""

import os
import re
import shlex
from dataclasses import dataclass
from pathlib import Path

from upnotch.core.text import plain, quote
from upnotch.execution.child import Child, Finished
from upnotch.loop.agents import accounts, answer, exec_tool, failures
from upnotch.loop.agents.base import (
    QUOTED_LINES,
    TAIL_CHARACTERS,
    Account,
    AccountQuery,
    AgentError,
    Turn,
    UsageLimitError,
)

# This finds the script that a command starts with: "agent.py" in "python3 agent.py", or "./agent" in "./agent -v".
_SCRIPT = re.compile(r"\s*(?:(?:python[\d.]*|sh|bash|node)\s+|(?=\S*/))(?P<path>[\w./-]+)(?!\S)")
# A command that asks for a wait may say how long in this many characters at the end of its output.
_WAIT_REQUEST_CHARACTERS = 2000


@dataclass(frozen=True)
class CommandAgent:
    """The agent of `--agent-command`."""

    command: str
    # A command has no way to report the dollars that a turn has cost.
    gives_cost = False
    exec_usage = exec_tool.BY_SHELL

    def account(self, query: AccountQuery) -> Account:
        """Return who pays, which upnotch cannot tell for a program that it does not know."""
        return accounts.unknown(query)

    def take(self, turn: Turn) -> str:
        """Run the command in the workspace with the brief on stdin, and return the last line of its stdout.

        After a read-only turn, this returns the end of its stdout. Nothing keeps a command from editing in such a turn.
        """
        argv = ["/bin/sh", "-c", _with_script_located(self.command, turn.workspace)]
        env = {**turn.env, "UPNOTCH_BRIEF": str(turn.brief)}
        with turn.brief.open("rb") as brief:
            child = Child(argv, turn.workspace, env, turn.timeout, stdin=brief)
        # upnotch may pause the command while it times another agent's change. `watch` returns the seconds of such a
        # pause, which are added to the deadline.
        finished = child.wait(lambda: child.postpone(turn.watch(child.pid)))
        turn.log(finished.output)
        if not finished.ok:
            raise _error_of(finished)
        turn.last_message = plain(finished.stdout[-TAIL_CHARACTERS:]).strip()
        return turn.last_message if turn.is_read_only else answer.up_to_description(turn.last_message)[-1]


def _with_script_located(command: str, workspace: Path) -> str:
    """Return the command, with an absolute path for a script that is in the current folder and not in the workspace.

    The agent's clone lacks a script that git does not track.
    """
    match = _SCRIPT.match(command)
    if not match:
        return command
    script = match["path"]
    if (workspace / script).exists() or not Path(script).is_file():
        return command
    start, end = match.span("path")
    return command[:start] + shlex.quote(os.path.abspath(script)) + command[end:]


def _error_of(finished: Finished) -> AgentError:
    """Return the error for a command that has failed. With exit code 75, it asks to be run again after a wait."""
    if finished.code == os.EX_TEMPFAIL:
        request = finished.output[-_WAIT_REQUEST_CHARACTERS:]
        message = f"The agent asks for a wait.{quote(request, QUOTED_LINES)}"
        return UsageLimitError(message, failures.reset_time(request))
    if finished.code == failures.EXIT_NOT_FOUND:
        advice = "It runs in a clone of its own, so name an untracked script by its absolute path."
        return AgentError(f"The agent {finished.ending}. {advice}{quote(finished.output, QUOTED_LINES)}")
    return failures.of_exit("The agent", finished, finished.output, "Check the key or login that its command uses.")
