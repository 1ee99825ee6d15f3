"""What the drivers share to give an agent `upnotch exec`, which runs a command on its edits in upnotch's sandbox.

An agent with a shell calls the command. One without gets an MCP server whose only tool is `exec`.
"""

import sys

from upnotch.loop.agents.base import Turn

SERVER_NAME = "upnotch"
TOOL_NAME = "exec"
# An agent's program is told to wait this long for a call. upnotch itself ends a command, and a turn, much sooner.
WAIT_MILLISECONDS = 24 * 3600 * 1000
BY_SHELL = "Run `upnotch exec -- CMD` in your shell, or `upnotch exec --old -- CMD` for the code without your edits."


def by_tool(name: str) -> str:
    """Return the sentence that tells an agent to call the tool, which its program offers under this name."""
    return f"You have no shell. To run a command, call the tool `{name}`."


def upnotch_argv(*arguments: str) -> list[str]:
    """Return the command that starts this installation of upnotch."""
    # It runs outside the sandbox. So it must import nothing from the workspace, which is both its current folder (-P)
    # and on the agent's PYTHONPATH (-E).
    return [sys.executable, "-E", "-P", "-m", "upnotch", *arguments]


def server_argv(turn: Turn) -> list[str]:
    """Return the command that starts the MCP server for the turn's workspace."""
    return upnotch_argv("-C", str(turn.workspace), "mcp", "--exec-only")
