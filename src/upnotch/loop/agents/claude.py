"""Claude Code, with its file tools and no shell."""

import time

from upnotch.loop.agents.base import AgentError, Turn, UsageLimitError
from upnotch.loop.agents.program import Event, Program, dollars, option

gives_cost = True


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
