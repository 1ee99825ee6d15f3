"""The driver for Codex, which runs commands in its own sandbox.

`take` starts it for one turn, in which it reads its task and edits a clone of the project (the workspace). `take`,
`account`, `gives_cost` and `exec_usage` are what the loop asks of every agent.

The base class `AgentProgram` runs the program. It ends one that retries (`note_retry`) for too long without an answer
(`note_recovery`). Its `classify` turns an error's text into an exception, such as that for a usage limit.
"""

import tomllib
from collections.abc import Mapping
from http import HTTPStatus
from pathlib import Path
from typing import Any

from upnotch.loop.agents import accounts, exec_tool
from upnotch.loop.agents.base import Account, AccountQuery, Turn
from upnotch.loop.agents.program import AgentProgram, JsonObject, option, parse_object

gives_cost = False
# Its shell has no setting for a time limit. The model chooses one for each call.
exec_usage = f"{exec_tool.BY_SHELL} It may take minutes: give it a long timeout, and wait until it has ended."

_KEY_VARIABLE = "CODEX_API_KEY"


def take(turn: Turn) -> str:
    """Have Codex edit the workspace, and return its description of the change."""
    web_search = "live" if turn.allow_web else "disabled"
    # Its only way to read a file is its shell, so a read-only turn has one too.
    sandbox = "read-only" if turn.is_read_only else "workspace-write"
    argv = [
        *("codex", "exec", "--json", "--ephemeral", f"--sandbox={sandbox}"),
        '--config=approval_policy="never"',
        "--config=sandbox_workspace_write.network_access=false",
        "--config=sandbox_workspace_write.exclude_slash_tmp=true",
        f'--config=web_search="{web_search}"',
        # A login shell may set the PATH anew, and so lose `upnotch` and the project's interpreter.
        "--config=allow_login_shell=false",
        *(_without_mcp_servers(turn) if turn.is_read_only else ()),
        *option("--model", turn.model),
        # The prompt comes on stdin.
        "-",
    ]
    # Its commands may write to the temporary folder as well.
    return _Codex(turn).run(argv, {"TMPDIR": str(turn.scratch)})


def _without_mcp_servers(turn: Turn) -> list[str]:
    """Return the arguments that switch off the user's MCP servers, which work outside the sandbox."""
    servers = _read_toml(_config_folder(turn.env) / "config.toml").get("mcp_servers", {})
    return [f"--config=mcp_servers.{name}.enabled=false" for name in servers]


def _config_folder(env: Mapping[str, str]) -> Path:
    return Path(env.get("CODEX_HOME") or Path(env.get("HOME") or Path.home()) / ".codex")


class _Codex(AgentProgram):
    """Follows the JSON events that `codex exec` prints."""

    name = "Codex"
    login_advice = "Run `codex login`, or set CODEX_API_KEY."

    def on_event(self, event: JsonObject) -> None:
        match event:
            case {"type": "item.completed", "item": item} if item["type"] != "error":
                self.note_recovery()
                if item["type"] == "agent_message":
                    self.answer = item["text"]
            case {"type": "error", "message": str(message)}:
                self.note_retry(self.classify(message))
            case {"type": "turn.failed", "error": {"message": str(message)}}:
                status = HTTPStatus.NOT_FOUND if "status 404" in message else None
                self.failure = self.classify(message, status)
            case {"type": "turn.completed", "usage": usage}:
                self.turn.usage.input_tokens += usage["input_tokens"]
                self.turn.usage.output_tokens += usage["output_tokens"]


def account(query: AccountQuery) -> Account:
    """Find who pays.

    `codex exec` prefers CODEX_API_KEY to a login. It does not read OPENAI_API_KEY, unless its config says so.
    """
    folder = _config_folder(query.env)
    config = _read_toml(folder / "config.toml")
    provider = config.get("model_provider", "openai")
    if provider != "openai":
        return Account(f"your account at `{provider}`, the provider that Codex's config names")
    login = parse_object(accounts.read_settings(folder / "auth.json"))
    if _has_chatgpt_plan(login, config, query):
        return accounts.login_over_key("your ChatGPT plan", _KEY_VARIABLE, query)
    if query.env.get(_KEY_VARIABLE):
        return accounts.by_key(_KEY_VARIABLE)
    if login.get("OPENAI_API_KEY"):
        return accounts.by_key("Codex's own login")
    return Account("the account that it is set up with. No ChatGPT plan was found, so expect a bill by the token")


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(accounts.read_settings(path))
    except tomllib.TOMLDecodeError:
        return {}


def _has_chatgpt_plan(login: JsonObject, config: dict[str, Any], query: AccountQuery) -> bool:
    """Whether Codex is logged in with a subscription. `login` is the content of its auth.json."""
    if login:
        return bool(login.get("tokens")) and login.get("auth_mode") != "apikey"
    is_in_keychain = config.get("cli_auth_credentials_store", "file") != "file"
    if is_in_keychain or query.env.get(_KEY_VARIABLE):
        return "using ChatGPT" in accounts.ask_login_status(["codex", "login", "status"], query.env).output
    return False
