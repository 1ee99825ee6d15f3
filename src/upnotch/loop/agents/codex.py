"""Codex, in its own sandbox."""

from upnotch.loop.agents.base import Turn
from upnotch.loop.agents.program import Event, Program, option

gives_cost = False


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
