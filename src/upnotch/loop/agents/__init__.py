"""One module for each agent."""

from upnotch.errors import UsageError
from upnotch.loop.agents import rules
from upnotch.loop.agents.base import Agent
from upnotch.loop.agents.command import CommandAgent

_AGENTS: dict[str, Agent] = {"rules": rules}


def choose(name: str | None, command: str | None) -> Agent:
    if command:
        return CommandAgent(command)
    if name not in _AGENTS:
        problem = f"There is no agent {name!r} in this release" if name else "No agent was chosen"
        raise UsageError(
            f"{problem}. Pass `--agent-command CMD` for a program that reads a brief on stdin and edits files, "
            "or `--agent rules` for the built-in one, which needs no model."
        )
    return _AGENTS[name]
