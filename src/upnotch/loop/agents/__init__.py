"""The agents that the loop can drive, one module for each, and the table that finds one by its name.

`base` says what the loop asks of an agent. A driver is the module for one agent's program.
"""

import shutil
from typing import NamedTuple

from upnotch.core.errors import UsageError
from upnotch.loop.agents import aider, claude, codex, gemini, mini, opencode, rules
from upnotch.loop.agents.base import Agent
from upnotch.loop.agents.command import CommandAgent


class _Driver(NamedTuple):
    agent: Agent
    install_command: str


# Each key is the name of the program on the PATH.
_DRIVERS = {
    "claude": _Driver(claude, "npm install -g @anthropic-ai/claude-code"),
    "codex": _Driver(codex, "npm install -g @openai/codex"),
    "gemini": _Driver(gemini, "npm install -g @google/gemini-cli"),
    "opencode": _Driver(opencode, "npm install -g opencode-ai"),
    "aider": _Driver(aider, "uv tool install --python 3.12 aider-chat"),
    "mini": _Driver(mini, "uv tool install mini-swe-agent"),
}
_ALIASES = {"claude-code": "claude", "gemini-cli": "gemini", "mini-swe-agent": "mini"}
_FLAG_COLUMN_WIDTH = 21


def choose(name: str | None, command: str | None) -> Agent:
    """Return the agent for the values of `--agent` and `--agent-command`, or raise a UsageError."""
    protocol, _, acp_command = (name or "").partition(":")
    if protocol == "acp":
        return _acp_agent(acp_command.strip() or command)
    if command and name:
        raise UsageError("Pass `--agent` or `--agent-command`. Only `--agent acp` takes a command.")
    if command:
        return CommandAgent(command)
    if not name:
        raise _error_with_choices("No agent was chosen")
    # This is the built-in agent, which applies ruff's fixes and needs no model.
    if name == "rules":
        return rules
    program = _ALIASES.get(name, name)
    if program not in _DRIVERS:
        raise _error_with_choices(f"There is no agent {name!r}")
    if not shutil.which(program):
        raise _error_with_choices(f"`{program}` is not on the PATH")
    return _DRIVERS[program].agent


def _acp_agent(command: str | None) -> Agent:
    if not command:
        raise UsageError("Name the command that starts the agent, as in `--agent 'acp:gemini --acp'`.")
    # The protocol's package takes longer to import than all of upnotch.
    from upnotch.loop.agents.acp import AcpAgent

    return AcpAgent(command)


def _error_with_choices(problem: str) -> UsageError:
    """Return an error that lists every way to name an agent, with those that work on this machine first."""
    installed = [name for name in _DRIVERS if shutil.which(name)]
    choices = {f"--agent {name}": "installed here" for name in installed}
    choices["--agent rules"] = "built in; needs no model"
    for name, driver in _DRIVERS.items():
        if name not in installed:
            choices[f"--agent {name}"] = f"after `{driver.install_command}`"
    choices["--agent acp:CMD"] = "any program that speaks the Agent Client Protocol"
    choices["--agent-command CMD"] = "any program that reads a brief on stdin and edits files"
    lines = [f"  {flag:{_FLAG_COLUMN_WIDTH}}{note}" for flag, note in choices.items()]
    return UsageError("\n".join([f"{problem}. Pass one of:", *lines]))
