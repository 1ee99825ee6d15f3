"""The driver for Gemini CLI, which gets its file tools and no shell.

`take` starts it for one turn, in which it reads its task and edits a clone of the project (the workspace). `take`,
`account`, `gives_cost` and `exec_usage` are what the loop asks of every agent.

The base class `AgentProgram` runs the program. It ends one that retries (`note_retry`) for too long without an answer
(`note_recovery`). Its `classify` turns an error's text into an exception, such as that for a usage limit.
"""

import dataclasses
import re
from collections.abc import Mapping
from http import HTTPStatus
from pathlib import Path

import tomlkit

from upnotch.core.text import one_line
from upnotch.execution.child import Finished
from upnotch.loop.agents import accounts, exec_tool, gemini_home
from upnotch.loop.agents.base import Account, AccountQuery, AgentError, Turn, UnusableError
from upnotch.loop.agents.program import AgentProgram, JsonObject, option

gives_cost = False
exec_usage = exec_tool.by_tool(f"mcp_{exec_tool.SERVER_NAME}_{exec_tool.TOOL_NAME}")

_KEY_VARIABLE = "GEMINI_API_KEY"
_EXIT_NO_LOGIN = 41
# Gemini CLI prints this when it refuses a personal Google login.
_NO_PERSONAL_LOGIN = "no longer supported for Gemini Code Assist for individuals"
# A rule of its policy engine wins over those with a lower number.
_DENIAL_PRIORITY = 998
_EXCEPTION_PRIORITY = 999
# Its settings are JSON with comments, so this finds `"selectedType": "vertex-ai"` in the text.
_SELECTED_LOGIN_METHOD = re.compile(r'"selectedType"\s*:\s*"([\w-]+)"')


def take(turn: Turn) -> str:
    """Have Gemini CLI edit the workspace, and return its description of the change."""
    policy_file = turn.scratch / "policy.toml"
    policy_file.write_text(tomlkit.dumps({"rule": _policy_rules(turn)}))
    approval_mode = "default" if turn.is_read_only else "auto_edit"
    argv = [
        *("gemini", "--output-format=stream-json", f"--approval-mode={approval_mode}", "--skip-trust"),
        # `--policy` would replace the user's own policies.
        f"--admin-policy={policy_file}",
        *option("--allowed-mcp-server-names", exec_tool.SERVER_NAME if turn.may_exec else None),
        *option("--model", turn.model),
    ]
    # It writes a report of each API error, with the whole conversation, to the temporary folder.
    env = {"TMPDIR": str(turn.scratch), gemini_home.HOME_VARIABLE: str(gemini_home.make(turn))}
    return _Gemini(turn).run(argv, env)


def _policy_rules(turn: Turn) -> list[JsonObject]:
    # Left alone, `auto_edit` allows the web; and in plan mode, which the model may enter, nothing can be edited.
    denied_tools = ["run_shell_command", "enter_plan_mode", "mcp_*"]
    if not turn.allow_web:
        denied_tools += ["google_web_search", "web_fetch"]
    if turn.is_read_only:
        denied_tools += ["write_file", "replace"]
    rules = [{"toolName": denied_tools, "decision": "deny", "priority": _DENIAL_PRIORITY}]
    if turn.may_exec:
        tool = {"mcpName": exec_tool.SERVER_NAME, "toolName": exec_tool.TOOL_NAME}
        rules.append({**tool, "decision": "allow", "priority": _EXCEPTION_PRIORITY})
    return rules


class _Gemini(AgentProgram):
    """Follows the JSON events that Gemini CLI prints, and the retries that it logs to stderr."""

    name = "Gemini CLI"
    login_advice = "Set GEMINI_API_KEY, or run `gemini` once to log in with a Gemini Code Assist licence."

    def on_event(self, event: JsonObject) -> None:
        match event:
            case {"type": "message", "role": "assistant", "content": str(text)}:
                self.note_recovery()
                self.answer += text
            case {"type": "tool_use"}:
                self.note_recovery()
                # The answer is only what comes after the last use of a tool.
                self.answer = ""
            case {"type": "result"}:
                self._on_result(event)

    def _on_result(self, result: JsonObject) -> None:
        if result["status"] != "success":
            self.failure = self.classify(result.get("error", {}).get("message", ""))
        stats = result["stats"]
        self.turn.usage.input_tokens = stats["input_tokens"]
        # Thoughts are billed as output, and show only in the total.
        self.turn.usage.output_tokens = stats["total_tokens"] - stats["input_tokens"]

    def on_stderr(self, line: str) -> None:
        if re.match(r"Attempt \d+ failed", line):
            self.note_retry(self.classify(line))

    def explain_exit(self, finished: Finished) -> AgentError:
        if _NO_PERSONAL_LOGIN in one_line(finished.stderr):
            return UnusableError(
                f"{self.name} no longer takes a personal Google login: Google has moved those to Antigravity CLI. "
                "Set GEMINI_API_KEY and choose the key with `/auth` in `gemini`, or pass another program with "
                "`--agent-command`."
            )
        if finished.code == _EXIT_NO_LOGIN:
            return self.classify(finished.stderr, HTTPStatus.UNAUTHORIZED)
        return super().explain_exit(finished)


def account(query: AccountQuery) -> Account:
    """Find who pays.

    Gemini CLI reads the nearest dotenv file, and the environment wins over that. The agent's clone lacks the file, so
    its variables are added to the environment.
    """
    dotenv = _nearest_dotenv(query)
    stored = accounts.from_dotenv(dotenv, ["GEMINI", "GOOGLE"]) if dotenv else {}
    added = {name: value for name, value in stored.items() if name not in query.env}
    env = {**query.env, **added}
    method = _login_method_in_settings(query) or _login_method_in_variables(env)
    if method == "oauth-personal":
        paying = Account("the Gemini Code Assist licence of your Google login. A personal login no longer works")
    elif method in ("vertex-ai", "compute-default-credentials"):
        paying = Account("your Google Cloud project, by the token", is_metered=True)
    elif env.get(_KEY_VARIABLE):
        source = dotenv if _KEY_VARIABLE in added else "the environment"
        paying = accounts.by_key(f"{_KEY_VARIABLE} (from {source})")
    else:
        paying = Account("the account that it is set up with")
    return dataclasses.replace(paying, added=added)


def _nearest_dotenv(query: AccountQuery) -> Path | None:
    for folder in (query.root, *query.root.parents, query.home):
        for file in (folder / ".gemini/.env", folder / ".env"):
            if file.is_file():
                return file
    return None


def _login_method_in_settings(query: AccountQuery) -> str | None:
    """Return the way to log in that the project's or the user's settings name. That wins over any key."""
    for folder in (query.root, query.home):
        settings = accounts.read_settings(folder / ".gemini/settings.json")
        if selected := _SELECTED_LOGIN_METHOD.search(settings):
            return selected[1]
    return None


def _login_method_in_variables(env: Mapping[str, str]) -> str | None:
    if env.get("GOOGLE_GENAI_USE_GCA") == "true":
        return "oauth-personal"
    if env.get("GOOGLE_GENAI_USE_VERTEXAI") == "true":
        return "vertex-ai"
    return None
