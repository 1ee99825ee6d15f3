"""The driver for mini-swe-agent. Its one tool is a shell, and its trajectory file tells how the turn went.

`take` starts it for one turn, in which it reads its task (the brief) and edits a clone of the project (the workspace).
`take`, `account`, `gives_cost` and `exec_usage` are what the loop asks of every agent.

The base class `AgentProgram` runs the program, and calls the `on_` methods. They set `answer`, the model's last words,
or `failure`, the error to raise. Its `classify` turns an error's text into such an exception.
"""

import json
import math
import os
import sys
from pathlib import Path

from upnotch.core.text import plain, quote
from upnotch.loop.agents import accounts, exec_tool
from upnotch.loop.agents.base import Account, AccountQuery, AgentError, Turn, UnusableError
from upnotch.loop.agents.program import (
    AgentProgram,
    JsonObject,
    dollar_limit,
    option,
    parse_object,
    read_if_there,
    read_only_prefix,
)

gives_cost = True
exec_usage = exec_tool.BY_SHELL

_TRAJECTORY_FILE = "trajectory.json"
_OWN_CONFIG_VARIABLE = "MSWEA_MINI_CONFIG_PATH"
# It tries a failing request this many times, which takes about a minute. Its default of ten takes four minutes.
_MODEL_ATTEMPTS = 6


def take(turn: Turn) -> str:
    """Have mini-swe-agent edit the workspace, and return its description of the change."""
    task_file = _write_task(turn)
    argv = [
        *read_only_prefix(turn),
        *("mini", "--yolo", "--exit-immediately", f"--output={turn.scratch / _TRAJECTORY_FILE}"),
        # Any `--config` drops the default one, so that is named again.
        f"--config={turn.env.get(_OWN_CONFIG_VARIABLE, 'mini.yaml')}",
        # A path with "=" in it would be read as a setting, so this one is relative.
        f"--config={os.path.relpath(task_file.resolve(), turn.workspace.resolve())}",
        *option("--model", turn.model),
        *option("--cost-limit", _cost_limit(turn)),
    ]
    # A model without a known price is an error only where the turn has a limit on dollars (`turn.money`) to keep.
    defaults = {
        "MSWEA_MODEL_RETRY_STOP_AFTER_ATTEMPT": str(_MODEL_ATTEMPTS),
        "MSWEA_COST_TRACKING": "ignore_errors" if turn.money is None else "default",
    }
    env = {name: value for name, value in defaults.items() if name not in turn.env}
    # Unless it counts as configured, it starts a setup dialogue.
    env["MSWEA_CONFIGURED"] = "1"
    return _Mini(turn).run(argv, env)


def _write_task(turn: Turn) -> Path:
    """Write a config file that has the brief as its task, and return its path."""
    # mini's stock prompt has it write scripts into the clone, and no setting keeps it off the web. So it is told both.
    rules = f"Do not commit. Put throwaway files in {turn.scratch}."
    if turn.is_read_only:
        rules += " Change no file. Give your whole answer as text, in the message in which you submit."
    if not turn.allow_web:
        rules += " Do not use the network."
    # JSON is YAML, as long as it has no control characters and no escaped surrogate pairs.
    config: JsonObject = {"run": {"task": plain(f"{read_if_there(turn.brief)}\n\n{rules}")}}
    if turn.may_exec:
        # By itself it ends every command after 30 s.
        config["environment"] = {"timeout": math.ceil(turn.timeout)}
    file = turn.scratch / "task.yaml"
    file.write_text(json.dumps(config, ensure_ascii=False), encoding="utf-8")
    return file


def _cost_limit(turn: Turn) -> str | None:
    """Return the value for `--cost-limit`, or None to leave the limit to the user's own config."""
    if limit := dollar_limit(turn):
        return limit
    # Its stock config ends a turn at $3, with all that the turn has done unjudged. 0 lifts that limit.
    return None if _OWN_CONFIG_VARIABLE in turn.env else "0"


class _Mini(AgentProgram):
    """Reads the trajectory file once the program has ended."""

    name = "mini-swe-agent"
    login_advice = "Run `mini-extra config setup`, or set the key of the model's provider."

    def on_stdout(self, line: str) -> None:
        """Ignore the line. It is the model's text or the output of its commands, and no event."""

    def on_end(self) -> None:
        trajectory = parse_object(read_if_there(self.turn.scratch / _TRAJECTORY_FILE))
        if not trajectory:
            return
        info = trajectory["info"]
        # 0 stands for a model whose price it does not know.
        self.turn.usage.cost = info["model_stats"]["instance_cost"] or None
        for message in trajectory["messages"]:
            self._count_tokens(message)
            self._note_outcome(message)
        self.answer = info["submission"].strip() or self.answer

    def _count_tokens(self, message: JsonObject) -> None:
        match message.get("extra"):
            case {"response": {"usage": {"prompt_tokens": int(sent), "completion_tokens": int(received)}}}:
                self.turn.usage.input_tokens += sent
                self.turn.usage.output_tokens += received

    def _note_outcome(self, message: JsonObject) -> None:
        """Take the model's answer, or the reason for an early end, from a message that has one."""
        match message:
            case {"role": "assistant", "content": str(text)} if text.strip():
                self.answer = text
            case {"role": "exit", "extra": {"exception_str": str(text)}} if text.startswith("Error calculating cost"):
                advice = "Drop `--max-cost`, or use another model."
                self.failure = UnusableError(f"{self.name} cannot work out its cost. {advice}{quote(text)}")
            case {"role": "exit", "extra": {"exception_str": str(text)}}:
                self.failure = self.classify(text)
            case {"role": "exit", "extra": {"exit_status": status}} if status != "Submitted":
                self.failure = AgentError(f"{self.name} stopped before it was done, with {status}.")


def account(query: AccountQuery) -> Account:
    """Find who pays. The program has a dotenv file of its own, and the environment wins over that."""
    dotenv = _config_folder(query) / ".env"
    stored = accounts.from_dotenv(dotenv, ["MSWEA", *accounts.PROVIDERS])
    model = query.model or {**stored, **query.env}.get("MSWEA_MODEL_NAME")
    return accounts.by_provider_key(model, {str(dotenv): stored, "the environment": query.env})


def _config_folder(query: AccountQuery) -> Path:
    if chosen := query.env.get("MSWEA_GLOBAL_CONFIG_DIR"):
        return Path(chosen)
    usual = query.env.get("XDG_CONFIG_HOME") or ".config"
    return query.home / ("Library/Application Support" if sys.platform == "darwin" else usual) / "mini-swe-agent"
