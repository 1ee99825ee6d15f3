"""The driver for opencode, which gets its file tools and no shell.

`take` starts it for one turn, in which it reads its task and edits a clone of the project (the workspace). `take`,
`account`, `gives_cost` and `exec_usage` are what the loop asks of every agent.

The base class `AgentProgram` runs the program. It ends one that retries (`note_retry`) for too long without an answer
(`note_recovery`). Its `classify` turns an error's text into an exception, such as that for a usage limit.
"""

import json
import re
from pathlib import Path

from upnotch.core.text import some
from upnotch.loop.agents import accounts, exec_tool
from upnotch.loop.agents.base import Account, AccountQuery, Turn
from upnotch.loop.agents.program import AgentProgram, JsonObject, option, parse_object

_EXEC_TOOL = f"{exec_tool.SERVER_NAME}_{exec_tool.TOOL_NAME}"

gives_cost = True
exec_usage = exec_tool.by_tool(_EXEC_TOOL)

_CONFIG_VARIABLE = "OPENCODE_CONFIG_CONTENT"
# This matches a line of the log such as `message="stream error" small=false agent=x error.error="Rate limit"`.
# `small=true` would mark a side job, which the turn can do without.
_FAILED_REQUEST = re.compile(r'message="stream error".* small=false .* error\.error="(.*)"')


def take(turn: Turn) -> str:
    """Have opencode edit the workspace, and return its description of the change."""
    argv = [
        *("opencode", "run", "--format=json", "--print-logs", "--log-level=ERROR", "--agent=upnotch"),
        # With no title it would pay a model for one.
        "--title=upnotch",
        *option("--model", turn.model),
    ]
    return _Opencode(turn).run(argv, {_CONFIG_VARIABLE: json.dumps(_config(turn))})


def _config(turn: Turn) -> JsonObject:
    """Return the user's inline config, with an opencode agent named "upnotch" that has only the allowed tools."""
    allowed_tools = ["read", "glob", "grep", "list"]
    if not turn.is_read_only:
        allowed_tools.append("edit")
    if turn.allow_web:
        allowed_tools += ["webfetch", "websearch"]
    config = parse_object(turn.env.get(_CONFIG_VARIABLE, ""))
    if turn.may_exec:
        allowed_tools.append(_EXEC_TOOL)
        server = {"type": "local", "command": exec_tool.server_argv(turn), "timeout": exec_tool.WAIT_MILLISECONDS}
        # The user may have a server of this name that is switched off.
        config["mcp"] = config.get("mcp", {}) | {exec_tool.SERVER_NAME: server | {"enabled": True}}
    # An agent's rules come after all of the user's, and the last match wins.
    permissions = {"*": "deny"} | dict.fromkeys(allowed_tools, "allow")
    agents = config.get("agent", {}) | {"upnotch": {"mode": "primary", "permission": permissions}}
    return config | {"agent": agents, "share": "disabled", "snapshot": False, "autoupdate": False}


class _Opencode(AgentProgram):
    """Follows the JSON events that opencode prints, and the log that it writes to stderr."""

    name = "opencode"
    login_advice = "Run `opencode auth login`, or set the key of the model's provider."

    def on_event(self, event: JsonObject) -> None:
        match event:
            case {"type": "step_start"}:
                self.note_recovery()
            case {"type": "text", "part": {"text": str(text)}}:
                self.answer = text
            case {"type": "step_finish", "part": {"tokens": tokens, "cost": cost}}:
                usage = self.turn.usage
                usage.cost = (usage.cost or 0) + cost
                usage.input_tokens += tokens["input"] + tokens["cache"]["read"] + tokens["cache"]["write"]
                usage.output_tokens += tokens["output"] + tokens["reasoning"]
            case {"type": "error", "error": {"name": name, "data": data}}:
                self.failure = self.classify(f"{name}: {data.get('message', '')}", data.get("statusCode"))

    def on_stderr(self, line: str) -> None:
        # A retry shows in the log alone.
        if failed_request := _FAILED_REQUEST.search(line):
            self.note_retry(self.classify(failed_request[1]))

    def on_tick(self) -> None:
        # After a usage limit it sleeps in silence for as long as the provider asks, which may be days. So no retry is
        # logged that would prompt this check of how long it has waited.
        self.check_patience()


def account(query: AccountQuery) -> Account:
    """Find who pays. What `opencode auth login` has stored for a provider wins over a key in the environment."""
    data_folder = Path(query.env.get("XDG_DATA_HOME") or query.home / ".local/share")
    logins = parse_object(accounts.read_settings(data_folder / "opencode/auth.json"))
    provider = (query.model or "").partition("/")[0]
    match logins.get(provider):
        case {"type": "oauth"}:
            return Account(f"your `{provider}` login in opencode", is_login=True)
        case {"type": "api"}:
            return accounts.by_key(f"opencode's login for `{provider}`")
    if logins and not provider:
        return Account(
            f"the provider of its default model, which `--model` would show. It has logins for {some(logins)}"
        )
    return accounts.by_provider_key(query.model, {"the environment": query.env})
