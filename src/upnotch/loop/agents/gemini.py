"""Gemini CLI, with its file tools and no shell."""

import dataclasses
import re
from collections.abc import Mapping

import tomlkit

from upnotch.core.text import one_line
from upnotch.execution.child import Finished
from upnotch.loop.agents import accounts
from upnotch.loop.agents.base import Account, AccountQuery, AgentError, Turn, UnusableError
from upnotch.loop.agents.program import Event, Program, option

gives_cost = False

_EXIT_NO_LOGIN = 41
_NO_PERSONAL_LOGIN = "no longer supported for Gemini Code Assist for individuals"


class _Gemini(Program):
    name = "Gemini CLI"
    login = "Set GEMINI_API_KEY, or run `gemini` once to log in with a Gemini Code Assist licence."

    def on_event(self, event: Event) -> None:
        match event:
            case {"type": "message", "role": "assistant", "content": str(text)}:
                self.recovered()
                self.answer += text
            case {"type": "tool_use"}:
                self.recovered()
                self.answer = ""
            case {"type": "result"}:
                if event["status"] != "success":
                    self.failure = self.error(event.get("error", {}).get("message", ""))
                usage, stats = self.turn.usage, event["stats"]
                usage.input_tokens = stats["input_tokens"]
                # Thoughts are billed as output, and show only in the total.
                usage.output_tokens = stats["total_tokens"] - stats["input_tokens"]

    def on_stderr(self, line: str) -> None:
        if re.match(r"Attempt \d+ failed", line):
            self.retrying(self.error(line))

    def explain(self, done: Finished) -> AgentError:
        if _NO_PERSONAL_LOGIN in one_line(done.stderr):
            return UnusableError(
                f"{self.name} no longer takes a personal Google login: Google has moved those to Antigravity CLI. "
                "Set GEMINI_API_KEY and choose the key with `/auth` in `gemini`, or pass another program with "
                "`--agent-command`."
            )
        return self.error(done.stderr, 401) if done.code == _EXIT_NO_LOGIN else super().explain(done)


def account(setup: AccountQuery) -> Account:
    """It reads the nearest dotenv file, which the clone lacks. The environment wins over that file."""
    folders = [setup.root, *setup.root.parents, setup.home]
    files = (folder / name for folder in folders for name in (".gemini/.env", ".env"))
    file = next((file for file in files if file.is_file()), None)
    stored = accounts.from_dotenv(file, ["GEMINI", "GOOGLE"]) if file else {}
    added = {name: value for name, value in stored.items() if name not in setup.env}
    env = {**setup.env, **added}
    method = _chosen_method(setup) or _implied_method(env)
    if method == "oauth-personal":
        found = Account("the Gemini Code Assist licence of your Google login. A personal login no longer works")
    elif method in ("vertex-ai", "compute-default-credentials"):
        found = Account("your Google Cloud project, by the token", is_metered=True)
    elif env.get("GEMINI_API_KEY"):
        found = accounts.by_key(f"GEMINI_API_KEY (from {file if 'GEMINI_API_KEY' in added else 'the environment'})")
    else:
        found = Account("the account that it is set up with")
    return dataclasses.replace(found, added=added)


def _chosen_method(setup: AccountQuery) -> str | None:
    """The way to log in that its settings name wins over any key. Those are JSON with comments."""
    for folder in (setup.root, setup.home):
        if found := re.search(r'"selectedType"\s*:\s*"([\w-]+)"', accounts.read(folder / ".gemini/settings.json")):
            return found[1]
    return None


def _implied_method(env: Mapping[str, str]) -> str | None:
    if env.get("GOOGLE_GENAI_USE_GCA") == "true":
        return "oauth-personal"
    return "vertex-ai" if env.get("GOOGLE_GENAI_USE_VERTEXAI") == "true" else None


def take(turn: Turn) -> str:
    # Left alone, `auto_edit` allows the web; and in plan mode, which the model may enter, nothing can be edited.
    denied = ["run_shell_command", "enter_plan_mode", "mcp_*"]
    if not turn.allow_web:
        denied += ["google_web_search", "web_fetch"]
    policy = turn.scratch / "policy.toml"
    policy.write_text(tomlkit.dumps({"rule": [{"toolName": denied, "decision": "deny", "priority": 999}]}))
    argv = [
        *("gemini", "--output-format=stream-json", "--approval-mode=auto_edit", "--skip-trust"),
        # `--policy` would replace the user's own policies.
        f"--admin-policy={policy}",
        *option("--model", turn.model),
    ]
    # It writes a report of each API error, with the whole conversation, to the temporary folder.
    return _Gemini(turn).run(argv, {"TMPDIR": str(turn.scratch)})
