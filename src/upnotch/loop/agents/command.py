"""Any program as the agent: it reads the brief, edits files, and describes the change in its last line."""

from dataclasses import dataclass

from upnotch.loop.agents.base import AgentError, Turn
from upnotch.process.child import Child
from upnotch.text import plain, quote


@dataclass
class CommandAgent:
    command: str
    gives_cost = False

    def take(self, turn: Turn) -> str:
        env = {**turn.env, "UPNOTCH_BRIEF": str(turn.brief)}
        with turn.brief.open("rb") as brief:
            done = Child(["/bin/sh", "-c", self.command], turn.workspace, env, turn.timeout, stdin=brief).wait()
        turn.log(done.output)
        if not done.ok:
            where = " It runs in a clone of its own, so name an untracked script by its absolute path."
            raise AgentError(f"The agent {done.ending}.{where * (done.code == 127)}{quote(done.output, 5)}")
        return plain(done.stdout[-20_000:]).strip().rpartition("\n")[2]
