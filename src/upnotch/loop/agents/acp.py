"""The driver for any agent that speaks the Agent Client Protocol (ACP) on stdio.

In a turn, the agent gets its task (the brief) as one prompt, and edits a clone of the project (the workspace). `acp` is
the protocol's Python package, and `acp_client` answers what the agent sends meanwhile.
"""

import asyncio
import json
import logging
import socket
import time
from collections.abc import Coroutine
from dataclasses import dataclass
from http import HTTPStatus
from typing import cast

import acp
from acp import schema

from upnotch.core.text import quote
from upnotch.execution.child import Child, Finished
from upnotch.execution.tail import KEPT_BYTES
from upnotch.loop.agents import accounts, exec_tool, failures
from upnotch.loop.agents.acp_client import AcpClient
from upnotch.loop.agents.answer import result_of
from upnotch.loop.agents.base import QUOTED_LINES, Account, AccountQuery, AgentError, Turn, UnusableError
from upnotch.loop.agents.program import read_if_there, read_only_prefix, unattended_environment

_NAME = "The ACP agent"
_LOGIN_ADVICE = "Log in with the agent's own program, or set its key."
# This is the protocol's error code for "log in first".
_AUTH_REQUIRED = -32000
_TICK_SECONDS = 0.1

# Without a handler, Python would print the tracebacks of `acp`. What went wrong is raised as well.
logging.getLogger("acp").addHandler(logging.NullHandler())


@dataclass(frozen=True)
class AcpAgent:
    """An agent that is started anew for each turn, and gets one session with one prompt."""

    # This shell command starts the agent.
    command: str
    # The protocol lets an agent give a cost, but does not require one.
    gives_cost = False
    # Each program has its own way to name a server's tool.
    exec_usage = f"To run a command, call the tool `{exec_tool.TOOL_NAME}` of the MCP server `{exec_tool.SERVER_NAME}`."

    def account(self, query: AccountQuery) -> Account:
        """Return who pays, which upnotch cannot tell for a program that it does not know."""
        return accounts.unknown(query)

    def take(self, turn: Turn) -> str:
        """Start the agent, give it the brief as one prompt, and return its description of the change."""
        client = AcpClient(turn)
        ours, theirs = socket.socketpair()
        with theirs:
            # One socket is both its stdin and its stdout.
            argv = [*read_only_prefix(turn), "/bin/sh", "-c", f"exec >&0\n{self.command}"]
            child = Child(argv, turn.workspace, unattended_environment(turn), turn.timeout, stdin=theirs)
        try:
            with ours, child:
                asyncio.run(_within_timeout(turn, child, _converse(turn, client, ours)))
        except acp.RequestError as error:
            raise _error_of_request(error) from None
        except TimeoutError:
            quoted = quote(child.end().stderr, QUOTED_LINES)
            raise AgentError(f"{_NAME} did not end within {turn.timeout:g} s.{quoted}") from None
        except ConnectionError:
            raise _error_of_exit(child.end()) from None
        except ValueError as error:
            raise AgentError(f"{_NAME} broke the protocol.{quote(str(error), QUOTED_LINES)}") from None
        finally:
            turn.log(f"{client.answer}\n{child.end().output}")
        return result_of(turn, client.answer)


def _error_of_request(error: acp.RequestError) -> AgentError:
    """Return the error for a request that the agent has answered with an error."""
    details = json.dumps(error.data) if error.data else ""
    # Some agents pass on an HTTP status as the code.
    status = HTTPStatus.UNAUTHORIZED if error.code == _AUTH_REQUIRED else error.code
    return failures.classify(_NAME, f"{error} {details}", _LOGIN_ADVICE, status)


def _error_of_exit(finished: Finished) -> AgentError:
    """Return the error for an agent that has closed the connection in the middle of the turn."""
    if finished.code == failures.EXIT_NOT_FOUND:
        return UnusableError(f"{_NAME} was not found. Check its command.{quote(finished.stderr, QUOTED_LINES)}")
    return failures.of_exit(_NAME, finished, finished.stderr, _LOGIN_ADVICE)


async def _within_timeout(turn: Turn, child: Child, conversation: Coroutine[None, None, None]) -> None:
    """Await the conversation, or raise TimeoutError. Time for which upnotch keeps the agent paused does not count."""
    task = asyncio.create_task(conversation)
    deadline = time.monotonic() + turn.timeout
    while not task.done():
        # `watch` returns the seconds for which the agent was paused, and raises if the turn is cancelled.
        deadline += turn.watch(child.pid)
        if time.monotonic() > deadline:
            raise TimeoutError
        await asyncio.wait([task], timeout=_TICK_SECONDS)
    await task


async def _converse(turn: Turn, client: AcpClient, channel: socket.socket) -> None:
    """Open a session, choose the model, send the brief, and wait until the agent has ended its turn."""
    reader, writer = await asyncio.open_connection(sock=channel, limit=KEPT_BYTES)
    # The type `acp.Client` has every method of a client, though an agent may call only those that were offered to it.
    agent = acp.connect_to_agent(cast(acp.Client, client), writer, reader, observers=[client.count_tokens])
    try:
        await agent.initialize(protocol_version=acp.PROTOCOL_VERSION)
        session = await agent.new_session(
            cwd=str(turn.workspace), mcp_servers=[_exec_server(turn)] if turn.may_exec else []
        )
        if turn.model:
            option_id = _model_option_id(session)
            await agent.set_config_option(config_id=option_id, session_id=session.session_id, value=turn.model)
        brief = schema.TextContentBlock(type="text", text=read_if_there(turn.brief))
        reply = await agent.prompt(session_id=session.session_id, prompt=[brief])
    finally:
        await agent.close()
        writer.close()
    if reply.stop_reason != "end_turn":
        raise AgentError(f"{_NAME} stopped before it was done, with {reply.stop_reason}.")


def _exec_server(turn: Turn) -> schema.McpServerStdio:
    command, *args = exec_tool.server_argv(turn)
    return schema.McpServerStdio(name=exec_tool.SERVER_NAME, command=command, args=args, env=[])


def _model_option_id(session: schema.NewSessionResponse) -> str:
    """Return the id of the session's option that chooses the model."""
    for option in session.config_options or []:
        if option.category == "model":
            return option.id
    raise UnusableError(f"{_NAME} offers no choice of model. Drop `--model`, and name it in the command.")
