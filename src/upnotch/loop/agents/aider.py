"""aider. It has no events and exits 0 after an error, so its history files tell how the turn went."""

import dataclasses
import re
import shutil

from upnotch.core.text import quote
from upnotch.loop.agents import accounts
from upnotch.loop.agents.base import Account, AccountQuery, AgentError, Turn
from upnotch.loop.agents.program import Program, decode, option, read

gives_cost = True

# aider cannot open a file by itself. It gets this much at the start, and asks for others by name.
_FILE_BYTES = 60_000
_OFF = (
    *("auto-commits", "dirty-commits", "gitignore", "suggest-shell-commands", "restore-chat-history", "watch-files"),
    *("pretty", "stream", "fancy-input", "gui", "notifications"),
    *("check-update", "analytics", "show-model-warnings", "show-release-notes"),
)


class _Aider(Program):
    name = "aider"
    login = "Set the key of the model's provider, such as ANTHROPIC_API_KEY or OPENAI_API_KEY."

    def on_stdout(self, line: str) -> None:
        # It would now wait five minutes for a login in the browser.
        if line.startswith("No LLM model was specified") and not (self.turn.scratch / "llm.txt").exists():
            self.give_up(self.error("No API key is set, and no model is named."))

    def on_end(self) -> None:
        turn = self.turn
        for cache in turn.workspace.glob(".aider.tags.cache.*"):
            shutil.rmtree(cache, ignore_errors=True)
        for event in map(decode, read(turn.scratch / "events.jsonl").splitlines()):
            if event.get("event") == "message_send":
                sent = event["properties"]
                turn.usage.input_tokens += sent["prompt_tokens"]
                turn.usage.output_tokens += sent["completion_tokens"]
                # 0 stands for a model whose price it does not know.
                turn.usage.cost = sent["total_cost"] or None
        # Every line of content there starts with its role, so no text can pass for a heading.
        last = re.split(r"^(?:LLM RESPONSE|TO LLM) .*", read(turn.scratch / "llm.txt"), flags=re.MULTILINE)[-1]
        if not last.lstrip().startswith("-------"):
            self.answer = "\n".join(re.findall(r"^ASSISTANT (.*)", last, re.MULTILINE))
        if not self.answer and (errors := re.findall(r"^> (litellm\..*)", read(turn.scratch / "chat.md"), re.M)):
            self.failure = self.error(errors[-1])


def account(setup: AccountQuery) -> Account:
    """It reads the repository's `.env`, which the clone lacks. That file wins over the environment."""
    ours, at_home = setup.root / ".env", setup.home / ".env"
    named = accounts.from_dotenv(ours, ["AIDER"]).get("AIDER_MODEL")
    model = setup.model or named or setup.env.get("AIDER_MODEL")
    prefixes = ["AIDER", *accounts.PROVIDERS, *filter(None, [accounts.provider_of(model)])]
    added = accounts.from_dotenv(ours, prefixes)
    # It loads the home folder's file by itself, over the variables that it is given.
    sources = {"the environment": setup.env, str(ours): added, str(at_home): accounts.from_dotenv(at_home, prefixes)}
    return dataclasses.replace(accounts.by_provider_key(model, sources), added=added)


def _first_files(turn: Turn) -> list[str]:
    files, room = [], _FILE_BYTES
    for name in turn.editable:
        path = turn.workspace / name
        if path.is_file() and 0 < (size := path.stat().st_size) <= room:
            files.append(name)
            room -= size
    return files


def take(turn: Turn) -> str:
    argv = [
        *("aider", f"--message-file={turn.brief}", "--yes-always", "--disable-playwright"),
        *(f"--no-{feature}" for feature in _OFF),
        "--detect-urls" if turn.allow_web else "--no-detect-urls",
        f"--chat-history-file={turn.scratch / 'chat.md'}",
        f"--input-history-file={turn.scratch / 'input.txt'}",
        f"--llm-history-file={turn.scratch / 'llm.txt'}",
        f"--analytics-log={turn.scratch / 'events.jsonl'}",
        *option("--model", turn.model),
        *(f"--file={name}" for name in _first_files(turn)),
    ]
    aider = _Aider(turn)
    description = aider.run(argv, {"PYTHONUNBUFFERED": "1"})
    if not aider.answer:
        raise AgentError(f"aider got no answer from its model.{quote(read(turn.scratch / 'chat.md'), 5)}")
    return description
