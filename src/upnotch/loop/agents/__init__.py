"""One module for each agent."""

import shutil

from upnotch.core.errors import UsageError
from upnotch.loop.agents import aider, claude, codex, gemini, mini, opencode, rules
from upnotch.loop.agents.base import Agent
from upnotch.loop.agents.command import CommandAgent

# Each by the name of its program, with the command that installs it.
_PROGRAMS: dict[str, tuple[Agent, str]] = {
    "claude": (claude, "npm install -g @anthropic-ai/claude-code"),
    "codex": (codex, "npm install -g @openai/codex"),
    "gemini": (gemini, "npm install -g @google/gemini-cli"),
    "opencode": (opencode, "npm install -g opencode-ai"),
    "aider": (aider, "uv tool install --python 3.12 aider-chat"),
    "mini": (mini, "uv tool install mini-swe-agent"),
}
_ALIASES = {"claude-code": "claude", "gemini-cli": "gemini", "mini-swe-agent": "mini"}


def choose(name: str | None, command: str | None) -> Agent:
    if name and name.partition(":")[0] == "acp":
        if not (command := name.partition(":")[2].strip() or command):
            raise UsageError("Name the command that starts the agent, as in `--agent 'acp:gemini --acp'`.")
        # The protocol's package takes longer to import than all of upnotch.
        from upnotch.loop.agents.acp import AcpAgent

        return AcpAgent(command)
    if command:
        if name:
            raise UsageError("Pass `--agent` or `--agent-command`. Only `--agent acp` takes a command.")
        return CommandAgent(command)
    if not name:
        raise _no_agent("No agent was chosen")
    if name == "rules":
        return rules
    program = _ALIASES.get(name, name)
    if program not in _PROGRAMS:
        raise _no_agent(f"There is no agent {name!r}")
    if not shutil.which(program):
        raise _no_agent(f"`{program}` is not on the PATH")
    return _PROGRAMS[program][0]


def _no_agent(problem: str) -> UsageError:
    here = [name for name in _PROGRAMS if shutil.which(name)]
    choices = {
        **{f"--agent {name}": "installed here" for name in here},
        "--agent rules": "built in; needs no model",
        **{f"--agent {name}": f"after `{install}`" for name, (_, install) in _PROGRAMS.items() if name not in here},
        "--agent acp:CMD": "any program that speaks the Agent Client Protocol",
        "--agent-command CMD": "any program that reads a brief on stdin and edits files",
    }
    return UsageError(f"{problem}. Pass one of:" + "".join(f"\n  {flag:21}{note}" for flag, note in choices.items()))
