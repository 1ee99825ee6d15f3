"""The driver for Claude Code, which gets its file tools and no shell.

`take` starts it for one turn, in which it reads its task and edits a clone of the project (the workspace). `take`,
`account`, `gives_cost` and `exec_usage` are what the loop asks of every agent.

The base class `AgentProgram` runs the program. It ends one that retries (`note_retry`) for too long without an answer
(`note_recovery`). Its `classify` turns an error's text into an exception, such as that for a usage limit.
"""

import json
import sys
import time
from pathlib import Path
from urllib.parse import urlsplit

from upnotch.loop.agents import accounts, exec_tool
from upnotch.loop.agents.base import Account, AccountQuery, AgentError, Turn, UnusableError, UsageLimitError
from upnotch.loop.agents.program import AgentProgram, JsonObject, dollar_limit, option, parse_object

_EXEC_TOOL = f"mcp__{exec_tool.SERVER_NAME}__{exec_tool.TOOL_NAME}"

gives_cost = True
exec_usage = exec_tool.by_tool(_EXEC_TOOL)

_KEY_VARIABLE = "ANTHROPIC_API_KEY"
_CLOUD_OF_VARIABLE = {
    "CLAUDE_CODE_USE_BEDROCK": "Amazon Bedrock",
    "CLAUDE_CODE_USE_VERTEX": "Google Vertex AI",
    "CLAUDE_CODE_USE_FOUNDRY": "Microsoft Foundry",
}
# A subscription's token may go to Anthropic, also through a proxy on this machine, and to no other host.
# None is the host where no URL is set.
_LOGIN_HOSTS = (None, "api.anthropic.com", "localhost", "127.0.0.1", "::1")
# A message and the final result name the same three counts of input tokens differently.
_MESSAGE_INPUT_FIELDS = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
_RESULT_INPUT_FIELDS = ("inputTokens", "cacheReadInputTokens", "cacheCreationInputTokens")


def take(turn: Turn) -> str:
    """Have Claude Code edit the workspace, and return its description of the change."""
    file_tools = ["Read", "Glob", "Grep"] if turn.is_read_only else ["Read", "Edit", "Write", "Glob", "Grep"]
    web_tools = ["WebSearch", "WebFetch"] if turn.allow_web else []
    allowed_tools = [*web_tools, _EXEC_TOOL] if turn.may_exec else web_tools
    argv = [
        *("claude", "--print", "--output-format=stream-json", "--verbose", "--no-session-persistence"),
        # This mode allows reads and edits under the working directory only. Naming a tool as allowed would lift that.
        "--permission-mode=acceptEdits",
        f"--tools={','.join(file_tools + web_tools)}",
        *option("--allowedTools", ",".join(allowed_tools) or None),
        *option("--mcp-config", _exec_server(turn) if turn.may_exec else None),
        *("--strict-mcp-config", "--no-chrome"),
        *option("--model", turn.model),
        *option("--max-budget-usd", dollar_limit(turn)),
    ]
    env = {
        "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",
        "DISABLE_AUTOUPDATER": "1",
        # It must wait for a long command, and neither give it up nor go on without its result.
        "MCP_TOOL_TIMEOUT": str(exec_tool.WAIT_MILLISECONDS),
        "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1",
    }
    return _Claude(turn).run(argv, env)


def _exec_server(turn: Turn) -> str:
    """Return the MCP config. With `alwaysLoad`, the tool is there from the first request on."""
    command, *args = exec_tool.server_argv(turn)
    server = {"command": command, "args": args, "alwaysLoad": True, "timeout": exec_tool.WAIT_MILLISECONDS}
    return json.dumps({"mcpServers": {exec_tool.SERVER_NAME: server}})


class _Claude(AgentProgram):
    """Follows the JSON events that Claude Code prints."""

    name = "Claude Code"
    login_advice = "Run `claude auth login`, or set ANTHROPIC_API_KEY."
    # It gets this long between Ctrl+C and the kill, to tell what it has spent.
    grace_seconds = 3.0

    def __init__(self, turn: Turn) -> None:
        super().__init__(turn)
        self._counted_message_ids: set[str] = set()
        self._limit_resets_at: float | None = None
        # An earlier event may name the error that the result only describes, as in "authentication_failed".
        self._error_name = ""

    def on_event(self, event: JsonObject) -> None:
        match event:
            case {"type": "system", "subtype": "init", "apiKeySource": str(source)}:
                self._check_payer(source)
            case {"type": "assistant", "error": str(error_name)}:
                self._error_name = error_name
            case {"type": "assistant", "message": message}:
                self.note_recovery()
                self._limit_resets_at = None
                self._count_tokens(message)
            case {"type": "rate_limit_event", "rate_limit_info": {"status": "rejected"} as limit}:
                # This is no failure yet, since the account may go on with paid extra usage.
                self._limit_resets_at = limit.get("resetsAt")
            case {"type": "system", "subtype": "api_retry"}:
                self._on_retry(event)
            case {"type": "result"}:
                self._on_result(event)

    def _check_payer(self, key_source: str) -> None:
        """End the turn if a key would be billed although the user was told that their subscription pays.

        A key may come from a place that `account` does not know, such as an administrator's settings.
        """
        if self.turn.is_on_login and key_source not in ("none", "oauth"):
            message = (
                f"{self.name} would bill an API key (from {key_source}), and not your subscription. "
                "Take the key out of its settings, or pass `--use-api-key`."
            )
            self.forbid(UnusableError(message))

    def _count_tokens(self, message: JsonObject) -> None:
        """Keep a running count of tokens, for a turn that is cut off before its totals come."""
        # A message comes once for each of its blocks.
        if message["id"] in self._counted_message_ids:
            return
        self._counted_message_ids.add(message["id"])
        self.turn.usage.input_tokens += sum(message["usage"].get(name) or 0 for name in _MESSAGE_INPUT_FIELDS)
        self.turn.usage.output_tokens += message["usage"]["output_tokens"]

    def _on_retry(self, event: JsonObject) -> None:
        limit = event.get("usage_limit") or {}
        self._limit_resets_at = limit.get("resets_at") or self._limit_resets_at
        error = self.classify(str(event["error"]), event.get("error_status"))
        if isinstance(error, UsageLimitError) and not error.resets_at:
            next_try = time.time() + event["retry_delay_ms"] / 1000
            error = UsageLimitError(str(error), next_try)
        self.note_retry(error)

    def _on_result(self, result: JsonObject) -> None:
        """Take the answer or the failure from the last event, whose totals replace the running count of tokens."""
        self.answer = result.get("result") or ""
        if result.get("is_error"):
            text = "\n".join([self._error_name, self.answer, *(result.get("errors") or [])]).strip()
            self.failure = self.classify(text or result["subtype"], result.get("api_error_status"))
        usage = self.turn.usage
        usage.cost = result["total_cost_usd"]
        if models := result["modelUsage"].values():
            usage.input_tokens = sum(model[name] for model in models for name in _RESULT_INPUT_FIELDS)
            usage.output_tokens = sum(model["outputTokens"] for model in models)

    def classify(self, text: str, status: int | None = None) -> AgentError:
        """Return the error for this text. For the end of a usage limit, an event's time wins over the text's."""
        error = super().classify(text, status)
        if isinstance(error, UsageLimitError) and self._limit_resets_at:
            return UsageLimitError(str(error), self._limit_resets_at)
        return error


def account(query: AccountQuery) -> Account:
    """Find who pays, in Claude Code's own order: a cloud, a gateway's token, a key, a key helper, and the login."""
    config_folder = Path(query.env.get("CLAUDE_CONFIG_DIR") or query.home / ".claude")
    all_settings = [_read_json(folder / "settings.json") for folder in (config_folder, query.root / ".claude")]
    configured = _configured_variables(all_settings)
    env = {**query.env, **configured}
    for variable, cloud in _CLOUD_OF_VARIABLE.items():
        if env.get(variable, "").lower() in ("1", "true", "yes", "on"):
            return Account(f"your {cloud} account, by the token", is_metered=True)
    if env.get("ANTHROPIC_AUTH_TOKEN"):
        return accounts.by_key("ANTHROPIC_AUTH_TOKEN")
    if configured.get(_KEY_VARIABLE) or any(settings.get("apiKeyHelper") for settings in all_settings):
        return accounts.by_key("Claude Code's settings")
    calls_another_host = _host(env.get("ANTHROPIC_BASE_URL", "")) not in _LOGIN_HOSTS
    if env.get(_KEY_VARIABLE) and calls_another_host:
        return accounts.by_key(_KEY_VARIABLE)
    if env.get("CLAUDE_CODE_OAUTH_TOKEN") or _has_subscription(config_folder, query):
        return accounts.login_over_key("your Claude subscription", _KEY_VARIABLE, query)
    if env.get(_KEY_VARIABLE):
        return accounts.by_key(_KEY_VARIABLE)
    return Account("the account that it is set up with. No subscription was found, so expect a bill by the token")


def _read_json(path: Path) -> JsonObject:
    return parse_object(accounts.read_settings(path))


def _configured_variables(all_settings: list[JsonObject]) -> dict[str, str]:
    """Return the variables that these settings files set. A later file wins."""
    configured: dict[str, str] = {}
    for settings in all_settings:
        variables = settings.get("env")
        if isinstance(variables, dict):
            configured |= {name: str(value) for name, value in variables.items()}
    return configured


def _host(url: str) -> str | None:
    """Return the URL's host. A URL that cannot be parsed is returned whole, and so is no host that is trusted."""
    try:
        return urlsplit(url).hostname
    except ValueError:
        return url


def _has_subscription(config_folder: Path, query: AccountQuery) -> bool:
    if "claudeAiOauth" in _read_json(config_folder / ".credentials.json"):
        return True
    # On macOS the login is in the keychain. Elsewhere the program is asked only if a key is set, which it would bill.
    if sys.platform != "darwin" and not query.env.get(_KEY_VARIABLE):
        return False
    without_key = {name: value for name, value in query.env.items() if name != _KEY_VARIABLE}
    status = accounts.ask_login_status(["claude", "auth", "status"], without_key)
    return parse_object(status.stdout).get("authMethod") == "claude.ai"
