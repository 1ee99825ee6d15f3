"""Claude Code, with its file tools and no shell."""

import sys
import time
from pathlib import Path
from urllib.parse import urlsplit

from upnotch.loop.agents import accounts
from upnotch.loop.agents.base import Account, AccountQuery, AgentError, Turn, UnusableError, UsageLimitError
from upnotch.loop.agents.program import Event, Program, decode, dollars, option

gives_cost = True

_KEY = "ANTHROPIC_API_KEY"
_CLOUDS = {
    "CLAUDE_CODE_USE_BEDROCK": "Amazon Bedrock",
    "CLAUDE_CODE_USE_VERTEX": "Google Vertex AI",
    "CLAUDE_CODE_USE_FOUNDRY": "Microsoft Foundry",
}
# A subscription's token may go to Anthropic, also through a proxy on this machine, and to no other host.
_LOGIN_HOSTS = (None, "api.anthropic.com", "localhost", "127.0.0.1", "::1")


class _Claude(Program):
    name = "Claude Code"
    login = "Run `claude auth login`, or set ANTHROPIC_API_KEY."
    grace = 3.0

    def __init__(self, turn: Turn) -> None:
        super().__init__(turn)
        self._counted: set[str] = set()
        self._resets_at: float | None = None
        self._error_kind = ""

    def on_event(self, event: Event) -> None:
        match event:
            case {"type": "system", "subtype": "init", "apiKeySource": str(source)}:
                self._check_payer(source)
            case {"type": "assistant", "error": str(kind)}:
                self._error_kind = kind
            case {"type": "assistant", "message": message}:
                self.recovered()
                self._resets_at = None
                self._count(message)
            case {"type": "rate_limit_event", "rate_limit_info": {"status": "rejected"} as limit}:
                # No failure yet: the account may go on with paid extra usage.
                self._resets_at = limit.get("resetsAt")
            case {"type": "system", "subtype": "api_retry"}:
                self._resets_at = (event.get("usage_limit") or {}).get("resets_at") or self._resets_at
                error = self._dated(self.error(str(event["error"]), event.get("error_status")))
                if isinstance(error, UsageLimitError) and not error.resets_at:
                    error.resets_at = time.time() + event["retry_delay_ms"] / 1000
                self.retrying(error)
            case {"type": "result"}:
                self._finish(event)

    def _check_payer(self, key_source: str) -> None:
        """A key may come from a place that `account` does not know, such as an administrator's settings."""
        if self.turn.is_on_login and key_source not in ("none", "oauth"):
            self.forbid(
                UnusableError(
                    f"{self.name} would bill an API key (from {key_source}), and not your subscription. "
                    "Take the key out of its settings, or pass `--use-api-key`."
                )
            )

    def _count(self, message: Event) -> None:
        """For a turn that is cut off before its totals. A message comes once for each of its blocks."""
        if message["id"] not in self._counted:
            self._counted.add(message["id"])
            inputs = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
            self.turn.usage.input_tokens += sum(message["usage"].get(key) or 0 for key in inputs)
            self.turn.usage.output_tokens += message["usage"]["output_tokens"]

    def _finish(self, result: Event) -> None:
        self.answer = result.get("result") or ""
        if result.get("is_error"):
            text = "\n".join([self._error_kind, self.answer, *(result.get("errors") or [])]).strip()
            self.failure = self._dated(self.error(text or result["subtype"], result.get("api_error_status")))
        usage = self.turn.usage
        usage.cost = result["total_cost_usd"]
        if models := result["modelUsage"].values():
            inputs = ("inputTokens", "cacheReadInputTokens", "cacheCreationInputTokens")
            usage.input_tokens = sum(model[key] for model in models for key in inputs)
            usage.output_tokens = sum(model["outputTokens"] for model in models)

    def _dated(self, error: AgentError) -> AgentError:
        if isinstance(error, UsageLimitError):
            error.resets_at = self._resets_at or error.resets_at
        return error


def account(setup: AccountQuery) -> Account:
    """Follow Claude Code's own order: a cloud, a gateway's token, a key, a helper that prints one, and the login."""
    folder = Path(setup.env.get("CLAUDE_CONFIG_DIR") or setup.home / ".claude")
    settings = [decode(accounts.read(place / "settings.json")) for place in (folder, setup.root / ".claude")]
    configured = {name: str(value) for found in settings for name, value in _variables(found).items()}
    env = {**setup.env, **configured}
    for variable, cloud in _CLOUDS.items():
        if env.get(variable, "").lower() in ("1", "true", "yes", "on"):
            return Account(f"your {cloud} account, by the token", is_metered=True)
    if env.get("ANTHROPIC_AUTH_TOKEN"):
        return accounts.by_key("ANTHROPIC_AUTH_TOKEN")
    if configured.get(_KEY) or any(found.get("apiKeyHelper") for found in settings):
        return accounts.by_key("Claude Code's settings")
    is_elsewhere = _host(env.get("ANTHROPIC_BASE_URL", "")) not in _LOGIN_HOSTS
    if env.get(_KEY) and is_elsewhere:
        return accounts.by_key(_KEY)
    if env.get("CLAUDE_CODE_OAUTH_TOKEN") or _has_subscription(folder, setup):
        return accounts.login_over_key("your Claude subscription", _KEY, setup)
    if env.get(_KEY):
        return accounts.by_key(_KEY)
    return Account("the account that it is set up with. No subscription was found, so expect a bill by the token")


def _variables(settings: Event) -> Event:
    variables = settings.get("env")
    return variables if isinstance(variables, dict) else {}


def _host(url: str) -> str | None:
    try:
        return urlsplit(url).hostname
    except ValueError:
        return url


def _has_subscription(folder: Path, setup: AccountQuery) -> bool:
    if "claudeAiOauth" in decode(accounts.read(folder / ".credentials.json")):
        return True
    # On macOS the login is in the keychain. Elsewhere the program is asked only where a key is at stake.
    if sys.platform != "darwin" and not setup.env.get(_KEY):
        return False
    status = accounts.ask(["claude", "auth", "status"], Account(withheld=[_KEY]).environment(setup.env))
    return decode(status.stdout).get("authMethod") == "claude.ai"


def take(turn: Turn) -> str:
    web = "WebSearch,WebFetch" if turn.allow_web else None
    argv = [
        *("claude", "--print", "--output-format=stream-json", "--verbose", "--no-session-persistence"),
        # This mode allows reads and edits under the working directory only. Naming a tool as allowed would lift that.
        "--permission-mode=acceptEdits",
        "--tools=Read,Edit,Write,Glob,Grep" + (f",{web}" if web else ""),
        *option("--allowedTools", web),
        *("--strict-mcp-config", "--no-chrome"),
        *option("--model", turn.model),
        *option("--max-budget-usd", dollars(turn)),
    ]
    return _Claude(turn).run(argv, {"CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1", "DISABLE_AUTOUPDATER": "1"})
