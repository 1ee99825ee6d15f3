"""upnotch's side of the Agent Client Protocol: it hears what the agent says, and grants or refuses permissions.

upnotch starts a coding agent for one turn, in which it edits a clone of the project (the workspace). Nobody is there to
answer the agent's requests. So this client allows file tools inside the workspace, allows fetches from the web only
with `turn.allow_web` and upnotch's tool `exec` only with `turn.may_exec`, and refuses all else. `acp`
is the protocol's Python package.
"""

import contextlib
import re
from typing import Any

import msgspec
from acp import schema
from acp.connection import StreamEvent

from upnotch.loop.agents import exec_tool
from upnotch.loop.agents.base import Turn

# These kinds of tool call are allowed, as long as they stay inside the workspace.
_READING_KINDS = ("read", "search", "think")
_EDITING_KINDS = ("edit", "delete", "move")
# The protocol has no field for a tool's name, so the title has to tell: "upnotch_exec", "mcp__upnotch__exec",
# "Tool: upnotch/exec" or "exec (upnotch MCP Server)". A shell's call may have any title, and is told by its kind.
_EXEC_TITLE = re.compile(
    rf"(?:Tool: )?(?:mcp[_.]+)?{exec_tool.SERVER_NAME}[_./]+{exec_tool.TOOL_NAME}"
    rf"|{exec_tool.TOOL_NAME} \({exec_tool.SERVER_NAME} MCP Server\)"
)

# This is what is known of a tool call: its "kind", "title" and "locations", and the paths that it "edits".
_ToolCall = dict[str, Any]


class _TokenCounts(msgspec.Struct, rename="camel"):
    """The counts of tokens that some agents add to the message that ends a turn.

    They are no part of the stable protocol, so the `acp` package may leave them out of the message that it has parsed.
    That is why `count_tokens` reads them from the raw message.
    """

    input_tokens: int
    output_tokens: int
    thought_tokens: int | None = None
    cached_read_tokens: int | None = None
    cached_write_tokens: int | None = None


class AcpClient:
    """The client for one turn. The `acp` package calls its public methods as the agent's messages come in."""

    def __init__(self, turn: Turn) -> None:
        self._turn = turn
        self._calls_by_id: dict[str, _ToolCall] = {}
        # This is what the agent has said since its last tool call.
        self.answer = ""

    def count_tokens(self, event: StreamEvent) -> None:
        """Fill in the turn's tokens if this raw message ends the turn and has counts."""
        match event.message:
            case {"result": {"stopReason": _, "usage": reported}}:
                with contextlib.suppress(msgspec.ValidationError):
                    counts = msgspec.convert(reported, _TokenCounts)
                    cached = (counts.cached_read_tokens or 0) + (counts.cached_write_tokens or 0)
                    self._turn.usage.input_tokens = counts.input_tokens + cached
                    self._turn.usage.output_tokens = counts.output_tokens + (counts.thought_tokens or 0)

    async def session_update(self, session_id: str, update: Any, **_: Any) -> None:
        """Take note of the agent's text, its tool calls and its cost."""
        match update:
            case schema.AgentMessageChunk(content=schema.TextContentBlock(text=text)):
                self.answer += text
            case schema.ToolCallStart():
                call = self._merge_call(update)
                self._turn.log(f"{self.answer}\ntool: {call['title']}".lstrip())
                self.answer = ""
            case schema.ToolCallProgress():
                self._merge_call(update)
            case schema.UsageUpdate(cost=schema.Cost(amount=amount, currency="USD")):
                self._turn.usage.cost = amount

    async def request_permission(
        self, session_id: str, tool_call: schema.ToolCallUpdate, options: list[schema.PermissionOption], **_: Any
    ) -> schema.RequestPermissionResponse:
        """Allow or reject one tool call. The request is cancelled if `options` lacks the wanted answer."""
        call = self._merge_call(tool_call)
        # The answer is never "always", which an agent would save in the user's settings.
        wanted = "allow_once" if self._is_allowed(call) else "reject_once"
        self._turn.log(f"{wanted}: {call.get('title', tool_call.tool_call_id)}")
        for option in options:
            if option.kind == wanted:
                chosen = schema.AllowedOutcome(outcome="selected", option_id=option.option_id)
                return schema.RequestPermissionResponse(outcome=chosen)
        return schema.RequestPermissionResponse(outcome=schema.DeniedOutcome(outcome="cancelled"))

    def _merge_call(self, update: Any) -> _ToolCall:
        """Add an update to what is known of its tool call, and return it all.

        A request for permission may leave out what earlier updates of the call have said.
        """
        call = self._calls_by_id.setdefault(update.tool_call_id, {})
        call |= update.model_dump(include={"kind", "title", "locations"}, exclude_none=True)
        edited_paths = [part.path for part in update.content or [] if part.type == "diff"]
        if edited_paths:
            call["edits"] = edited_paths
        return call

    def _is_allowed(self, call: _ToolCall) -> bool:
        if call.get("kind", "other") == "other":
            return self._turn.may_exec and bool(_EXEC_TITLE.fullmatch(call.get("title", "")))
        if call.get("kind") == "fetch":
            return self._turn.allow_web
        paths = [location["path"] for location in call.get("locations", [])] + call.get("edits", [])
        stays_inside = all(self._is_working_file(path) for path in paths)
        allowed_kinds = _READING_KINDS if self._turn.is_read_only else _READING_KINDS + _EDITING_KINDS
        return call.get("kind") in allowed_kinds and stays_inside

    def _is_working_file(self, path: str) -> bool:
        """Whether the path, with links followed, is in the workspace and not in its `.git`."""
        root = self._turn.workspace.resolve()
        resolved = (root / path).resolve()
        return resolved.is_relative_to(root) and not resolved.is_relative_to(root / ".git")
