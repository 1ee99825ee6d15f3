"""Any program as the agent: it reads the brief, edits files, and describes the change in its last line."""

import os
import re
import shlex
from dataclasses import dataclass
from pathlib import Path

from upnotch.core.text import plain, quote
from upnotch.execution.child import Child
from upnotch.loop.agents import accounts, failures
from upnotch.loop.agents.base import Account, AccountQuery, AgentError, Turn, UsageLimitError

_SCRIPT = re.compile(r"\s*(?:(?:python[\d.]*|sh|bash|node)\s+|(?=\S*/))([\w./-]+)(?!\S)")


def _located(command: str, workspace: Path) -> str:
    """The agent's clone lacks a script that git does not track."""
    found = _SCRIPT.match(command)
    if not found or (workspace / found[1]).exists() or not Path(found[1]).is_file():
        return command
    return command[: found.start(1)] + shlex.quote(os.path.abspath(found[1])) + command[found.end(1) :]


@dataclass
class CommandAgent:
    command: str
    gives_cost = False

    def account(self, setup: AccountQuery) -> Account:
        return accounts.unknown(setup)

    def take(self, turn: Turn) -> str:
        env = {**turn.env, "UPNOTCH_BRIEF": str(turn.brief)}
        with turn.brief.open("rb") as brief:
            argv = ["/bin/sh", "-c", _located(self.command, turn.workspace)]
            child = Child(argv, turn.workspace, env, turn.timeout, stdin=brief)
        done = child.wait(lambda: child.postpone(turn.watch(child.pid)))
        turn.log(done.output)
        if done.code == os.EX_TEMPFAIL:
            said = done.output[-2000:]
            raise UsageLimitError(f"The agent asks for a wait.{quote(said, 5)}", failures.reset_time(said))
        if done.code == 127:
            where = "It runs in a clone of its own, so name an untracked script by its absolute path."
            raise AgentError(f"The agent {done.ending}. {where}{quote(done.output, 5)}")
        if not done.ok:
            raise failures.of_exit("The agent", done, done.output, "Check the key or login that its command uses.")
        return plain(done.stdout[-20_000:]).strip().rpartition("\n")[2]
