"""opencode, with its file tools and no shell."""

import json
import re
from pathlib import Path

from upnotch.core.text import some
from upnotch.loop.agents import accounts
from upnotch.loop.agents.base import Account, AccountQuery, Turn
from upnotch.loop.agents.program import Event, Program, decode, option

gives_cost = True


class _Opencode(Program):
    name = "opencode"
    login = "Run `opencode auth login`, or set the key of the model's provider."

    def on_event(self, event: Event) -> None:
        match event:
            case {"type": "step_start"}:
                self.recovered()
            case {"type": "text", "part": {"text": str(text)}}:
                self.answer = text
            case {"type": "step_finish", "part": {"tokens": tokens, "cost": cost}}:
                usage = self.turn.usage
                usage.cost = (usage.cost or 0) + cost
                usage.input_tokens += tokens["input"] + tokens["cache"]["read"] + tokens["cache"]["write"]
                usage.output_tokens += tokens["output"] + tokens["reasoning"]
            case {"type": "error", "error": {"name": name, "data": data}}:
                self.failure = self.error(f"{name}: {data.get('message', '')}", data.get("statusCode"))

    def on_stderr(self, line: str) -> None:
        # A retry shows in the log alone. `small` marks a side job, which the turn can do without.
        if found := re.search(r'message="stream error".* small=false .* error\.error="(.*)"', line):
            self.retrying(self.error(found[1]))

    def on_tick(self) -> None:
        # It sleeps in silence for as long as the provider asks, which may be days.
        self.check_patience()


def account(setup: AccountQuery) -> Account:
    """What `opencode auth login` has stored for a provider wins over a key in the environment."""
    data = Path(setup.env.get("XDG_DATA_HOME") or setup.home / ".local/share")
    stored = decode(accounts.read(data / "opencode/auth.json"))
    provider = (setup.model or "").partition("/")[0]
    match stored.get(provider):
        case {"type": "oauth"}:
            return Account(f"your `{provider}` login in opencode", is_login=True)
        case {"type": "api"}:
            return accounts.by_key(f"opencode's login for `{provider}`")
    if stored and not provider:
        return Account(
            f"the provider of its default model, which `--model` would show. It has logins for {some(stored)}"
        )
    return accounts.by_provider_key(setup.model, {"the environment": setup.env})


def take(turn: Turn) -> str:
    allowed = ["read", "edit", "glob", "grep", "list", *(["webfetch", "websearch"] if turn.allow_web else [])]
    # An agent's rules come after all of the user's, and the last match wins.
    agent = {"mode": "primary", "permission": {"*": "deny"} | dict.fromkeys(allowed, "allow")}
    config = decode(turn.env.get("OPENCODE_CONFIG_CONTENT", ""))
    config |= {"agent": config.get("agent", {}) | {"upnotch": agent}}
    config |= {"share": "disabled", "snapshot": False, "autoupdate": False}
    argv = [
        *("opencode", "run", "--format=json", "--print-logs", "--log-level=ERROR", "--agent=upnotch"),
        # With no title it would pay a model for one.
        "--title=upnotch",
        *option("--model", turn.model),
    ]
    return _Opencode(turn).run(argv, {"OPENCODE_CONFIG_CONTENT": json.dumps(config)})
