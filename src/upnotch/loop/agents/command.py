"""Any program as the agent: it reads the brief, edits files, and describes the change in its last line."""

import os
from dataclasses import dataclass

from upnotch.loop.agents import failures
from upnotch.loop.agents.base import AgentError, Turn, UsageLimitError
from upnotch.process.child import Child
from upnotch.text import plain, quote


@dataclass
class CommandAgent:
    command: str
    gives_cost = False

    def take(self, turn: Turn) -> str:
        env = {**turn.env, "UPNOTCH_BRIEF": str(turn.brief)}
        with turn.brief.open("rb") as brief:
            child = Child(["/bin/sh", "-c", self.command], turn.workspace, env, turn.timeout, stdin=brief)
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
