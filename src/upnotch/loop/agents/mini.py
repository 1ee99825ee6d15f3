"""mini-swe-agent. Its one tool is a shell, and its trajectory file tells how the turn went."""

import json
import os
import sys
from pathlib import Path

from upnotch.core.text import plain, quote
from upnotch.loop.agents import accounts
from upnotch.loop.agents.base import Account, AccountQuery, AgentError, Turn, UnusableError
from upnotch.loop.agents.program import Program, decode, dollars, option, read

gives_cost = True


class _Mini(Program):
    name = "mini-swe-agent"
    login = "Run `mini-extra config setup`, or set the key of the model's provider."

    def on_stdout(self, line: str) -> None:
        """That is the model's text and its commands' output."""

    def on_end(self) -> None:
        trajectory = decode(read(self.turn.scratch / "trajectory.json"))
        if not trajectory:
            return
        usage, info = self.turn.usage, trajectory["info"]
        # 0 stands for a model whose price it does not know.
        usage.cost = info["model_stats"]["instance_cost"] or None
        for message in trajectory["messages"]:
            match message.get("extra"):
                case {"response": {"usage": {"prompt_tokens": int(sent), "completion_tokens": int(received)}}}:
                    usage.input_tokens += sent
                    usage.output_tokens += received
            match message:
                case {"role": "assistant", "content": str(text)} if text.strip():
                    self.answer = text
                case {"role": "exit", "extra": {"exception_str": str(text)}}:
                    self.failure = self.error(text)
                    if text.startswith("Error calculating cost"):
                        advice = "Drop `--max-cost`, or use another model."
                        self.failure = UnusableError(f"{self.name} cannot work out its cost. {advice}{quote(text)}")
                case {"role": "exit", "extra": {"exit_status": status}} if status != "Submitted":
                    self.failure = AgentError(f"{self.name} stopped before it was done, with {status}.")
        self.answer = info["submission"].strip() or self.answer


def account(setup: AccountQuery) -> Account:
    """It has a dotenv file of its own, and the environment wins over that."""
    usual = "Library/Application Support" if sys.platform == "darwin" else setup.env.get("XDG_CONFIG_HOME") or ".config"
    file = Path(setup.env.get("MSWEA_GLOBAL_CONFIG_DIR") or setup.home / usual / "mini-swe-agent", ".env")
    stored = accounts.from_dotenv(file, ["MSWEA", *accounts.PROVIDERS])
    model = setup.model or {**stored, **setup.env}.get("MSWEA_MODEL_NAME")
    return accounts.by_provider_key(model, {str(file): stored, "the environment": setup.env})


def _cost_limit(turn: Turn) -> str | None:
    """Its stock config ends a turn at $3, with all that the turn has done unjudged. 0 lifts that limit."""
    has_own_config = "MSWEA_MINI_CONFIG_PATH" in turn.env
    return dollars(turn) or (None if has_own_config else "0")


def take(turn: Turn) -> str:
    # Its own prompt asks for scripts in the working directory, and nothing but words can keep its shell off the web.
    rules = f"Do not commit. Put throwaway files in {turn.scratch}."
    if not turn.allow_web:
        rules += " Do not use the network."
    task = turn.scratch / "task.yaml"
    # JSON is YAML, as long as it has no control characters and no escaped surrogate pairs.
    config = {"run": {"task": plain(f"{read(turn.brief)}\n\n{rules}")}}
    task.write_text(json.dumps(config, ensure_ascii=False), encoding="utf-8")
    argv = [
        *("mini", "--yolo", "--exit-immediately", f"--output={turn.scratch / 'trajectory.json'}"),
        # Any `--config` drops the default one. A path with "=" in it would be read as a setting, so this is relative.
        f"--config={turn.env.get('MSWEA_MINI_CONFIG_PATH', 'mini.yaml')}",
        f"--config={os.path.relpath(task.resolve(), turn.workspace.resolve())}",
        *option("--model", turn.model),
        *option("--cost-limit", _cost_limit(turn)),
    ]
    defaults = {
        # About a minute of retries. Its own ten take four.
        "MSWEA_MODEL_RETRY_STOP_AFTER_ATTEMPT": "6",
        "MSWEA_COST_TRACKING": "ignore_errors" if turn.money is None else "default",
    }
    unset = {name: value for name, value in defaults.items() if name not in turn.env}
    # Unless it counts as configured, it starts a setup dialogue.
    return _Mini(turn).run(argv, unset | {"MSWEA_CONFIGURED": "1"})
