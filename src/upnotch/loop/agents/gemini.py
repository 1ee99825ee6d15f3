"""Gemini CLI, with its file tools and no shell."""

import re

import tomlkit

from upnotch.loop.agents.base import AgentError, Turn, UnusableError
from upnotch.loop.agents.program import Event, Program, option
from upnotch.process.child import Finished
from upnotch.text import one_line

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
