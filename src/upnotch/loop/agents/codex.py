"""Codex, in its own sandbox."""

import tomllib
from pathlib import Path

from upnotch.loop.agents import accounts
from upnotch.loop.agents.base import Account, AccountQuery, Turn
from upnotch.loop.agents.program import Event, Program, decode, option

gives_cost = False

_KEY = "CODEX_API_KEY"


class _Codex(Program):
    name = "Codex"
    login = "Run `codex login`, or set CODEX_API_KEY."

    def on_event(self, event: Event) -> None:
        match event:
            case {"type": "item.completed", "item": item} if item["type"] != "error":
                self.recovered()
                if item["type"] == "agent_message":
                    self.answer = item["text"]
            case {"type": "error", "message": str(message)}:
                self.retrying(self.error(message))
            case {"type": "turn.failed", "error": {"message": str(message)}}:
                self.failure = self.error(message, 404 if "status 404" in message else None)
            case {"type": "turn.completed", "usage": usage}:
                self.turn.usage.input_tokens += usage["input_tokens"]
                self.turn.usage.output_tokens += usage["output_tokens"]


def account(setup: AccountQuery) -> Account:
    """`codex exec` prefers CODEX_API_KEY to a login. It does not read OPENAI_API_KEY, unless its config says so."""
    folder = Path(setup.env.get("CODEX_HOME") or setup.home / ".codex")
    try:
        config = tomllib.loads(accounts.read(folder / "config.toml"))
    except tomllib.TOMLDecodeError:
        config = {}
    if (provider := config.get("model_provider", "openai")) != "openai":
        return Account(f"your account at `{provider}`, the provider that Codex's config names")
    stored = decode(accounts.read(folder / "auth.json"))
    is_in_keychain = config.get("cli_auth_credentials_store", "file") != "file"
    has_plan = bool(stored.get("tokens")) and stored.get("auth_mode") != "apikey"
    if not stored and (is_in_keychain or setup.env.get(_KEY)):
        has_plan = "using ChatGPT" in accounts.ask(["codex", "login", "status"], setup.env).output
    if has_plan:
        return accounts.login_over_key("your ChatGPT plan", _KEY, setup)
    if setup.env.get(_KEY):
        return accounts.by_key(_KEY)
    if stored.get("OPENAI_API_KEY"):
        return accounts.by_key("Codex's own login")
    return Account("the account that it is set up with. No ChatGPT plan was found, so expect a bill by the token")


def take(turn: Turn) -> str:
    argv = [
        *("codex", "exec", "--json", "--ephemeral", "--sandbox=workspace-write"),
        '--config=approval_policy="never"',
        "--config=sandbox_workspace_write.network_access=false",
        "--config=sandbox_workspace_write.exclude_slash_tmp=true",
        f'--config=web_search="{"live" if turn.allow_web else "disabled"}"',
        *option("--model", turn.model),
        "-",
    ]
    # Its commands may write to the temporary folder as well.
    return _Codex(turn).run(argv, {"TMPDIR": str(turn.scratch)})
