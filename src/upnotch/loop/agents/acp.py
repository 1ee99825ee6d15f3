"""Any agent that speaks the Agent Client Protocol on stdio."""

import asyncio
import contextlib
import json
import logging
import socket
import time
from collections.abc import Coroutine
from dataclasses import dataclass
from typing import Any, cast

import acp
import msgspec
from acp import schema
from acp.connection import StreamEvent

from upnotch.core.text import quote
from upnotch.execution.child import Child
from upnotch.execution.tail import KEPT_BYTES
from upnotch.loop.agents import accounts, failures
from upnotch.loop.agents.answer import describe
from upnotch.loop.agents.base import Account, AccountQuery, AgentError, Turn, UnusableError
from upnotch.loop.agents.program import environment, read

_NAME = "The ACP agent"
_LOGIN = "Log in with the agent's own program, or set its key."
_FILE_TOOLS = ("read", "search", "edit", "delete", "move", "think")

# Or Python would print the package's tracebacks. What went wrong is raised as well.
logging.getLogger("acp").addHandler(logging.NullHandler())


class _Tokens(msgspec.Struct, rename="camel"):
    """What some agents add to the end of a turn. It is no part of the stable protocol, so the package may drop it."""

    input_tokens: int
    output_tokens: int
    thought_tokens: int | None = None
    cached_read_tokens: int | None = None
    cached_write_tokens: int | None = None


class _Client:
    """Hears what the agent says, and decides what it may do where it asks."""

    def __init__(self, turn: Turn) -> None:
        self._turn = turn
        # A request for permission may leave out what earlier updates of the call have said.
        self._calls: dict[str, dict[str, Any]] = {}
        self.answer = ""

    def _remember(self, call: Any) -> dict[str, Any]:
        known = self._calls.setdefault(call.tool_call_id, {})
        known |= call.model_dump(include={"kind", "title", "locations"}, exclude_none=True)
        if paths := [part.path for part in call.content or [] if part.type == "diff"]:
            known["edits"] = paths
        return known

    def count_tokens(self, event: StreamEvent) -> None:
        match event.message:
            case {"result": {"stopReason": _, "usage": sent}}:
                with contextlib.suppress(msgspec.ValidationError):
                    used, usage = msgspec.convert(sent, _Tokens), self._turn.usage
                    cached = (used.cached_read_tokens or 0) + (used.cached_write_tokens or 0)
                    usage.input_tokens = used.input_tokens + cached
                    usage.output_tokens = used.output_tokens + (used.thought_tokens or 0)

    async def session_update(self, session_id: str, update: Any, **_: Any) -> None:
        match update:
            case schema.AgentMessageChunk(content=schema.TextContentBlock(text=text)):
                self.answer += text
            case schema.ToolCallStart():
                self._turn.log(f"{self.answer}\ntool: {self._remember(update)['title']}".lstrip())
                self.answer = ""
            case schema.ToolCallProgress():
                self._remember(update)
            case schema.UsageUpdate(cost=schema.Cost(amount=amount, currency="USD")):
                self._turn.usage.cost = amount

    async def request_permission(
        self, session_id: str, tool_call: schema.ToolCallUpdate, options: list[schema.PermissionOption], **_: Any
    ) -> schema.RequestPermissionResponse:
        call = self._remember(tool_call)
        # Never "always", which an agent would save in the user's settings.
        wanted = "allow_once" if self._allows(call) else "reject_once"
        self._turn.log(f"{wanted}: {call.get('title', tool_call.tool_call_id)}")
        for option in options:
            if option.kind == wanted:
                chosen = schema.AllowedOutcome(outcome="selected", option_id=option.option_id)
                return schema.RequestPermissionResponse(outcome=chosen)
        return schema.RequestPermissionResponse(outcome=schema.DeniedOutcome(outcome="cancelled"))

    def _allows(self, call: dict[str, Any]) -> bool:
        if call.get("kind") == "fetch":
            return self._turn.allow_web
        root = self._turn.workspace.resolve()
        names = [place["path"] for place in call.get("locations", [])] + call.get("edits", [])
        paths = [(root / name).resolve() for name in names]
        inside = all(path.is_relative_to(root) and not path.is_relative_to(root / ".git") for path in paths)
        return call.get("kind") in _FILE_TOOLS and inside


@dataclass
class AcpAgent:
    command: str
    # The protocol lets an agent give a cost, and does not make it.
    gives_cost = False

    def account(self, setup: AccountQuery) -> Account:
        return accounts.unknown(setup)

    def take(self, turn: Turn) -> str:
        client = _Client(turn)
        ours, theirs = socket.socketpair()
        with theirs:
            # One socket is both its stdin and its stdout.
            argv = ["/bin/sh", "-c", f"exec >&0\n{self.command}"]
            child = Child(argv, turn.workspace, environment(turn), turn.timeout, stdin=theirs)
        try:
            with ours, child:
                asyncio.run(_watched(turn, child, _converse(turn, client, ours)))
        except acp.RequestError as error:
            text = f"{error} {json.dumps(error.data) if error.data else ''}"
            # -32000 is the protocol's "log in first". Some agents pass on an HTTP status instead.
            raise failures.classify(_NAME, text, _LOGIN, 401 if error.code == -32000 else error.code) from None
        except TimeoutError:
            raise AgentError(f"{_NAME} did not end within {turn.timeout:g} s.{quote(child.end().stderr, 5)}") from None
        except ConnectionError:
            done = child.end()
            if done.code == 127:
                raise UnusableError(f"{_NAME} was not found. Check its command.{quote(done.stderr, 5)}") from None
            raise failures.of_exit(_NAME, done, done.stderr, _LOGIN) from None
        except ValueError as error:
            raise AgentError(f"{_NAME} broke the protocol.{quote(str(error), 5)}") from None
        finally:
            turn.log(f"{client.answer}\n{child.end().output}")
        return describe(client.answer)


async def _watched(turn: Turn, child: Child, conversation: Coroutine[None, None, None]) -> None:
    task, deadline = asyncio.create_task(conversation), time.monotonic() + turn.timeout
    while not task.done():
        deadline += turn.watch(child.pid)
        if time.monotonic() > deadline:
            raise TimeoutError
        await asyncio.wait([task], timeout=0.1)
    await task


async def _converse(turn: Turn, client: _Client, channel: socket.socket) -> None:
    reader, writer = await asyncio.open_connection(sock=channel, limit=KEPT_BYTES)
    # The package wants every method of a client, though an agent may call only those that were offered to it.
    agent = acp.connect_to_agent(cast(acp.Client, client), writer, reader, observers=[client.count_tokens])
    try:
        await agent.initialize(protocol_version=acp.PROTOCOL_VERSION)
        session = await agent.new_session(cwd=str(turn.workspace), mcp_servers=[])
        if turn.model:
            setting = next((item for item in session.config_options or [] if item.category == "model"), None)
            if not setting:
                raise UnusableError(f"{_NAME} offers no choice of model. Drop `--model`, and name it in the command.")
            await agent.set_config_option(config_id=setting.id, session_id=session.session_id, value=turn.model)
        brief = schema.TextContentBlock(type="text", text=read(turn.brief))
        reply = await agent.prompt(session_id=session.session_id, prompt=[brief])
    finally:
        await agent.close()
        writer.close()
    if reply.stop_reason != "end_turn":
        raise AgentError(f"{_NAME} stopped before it was done, with {reply.stop_reason}.")
