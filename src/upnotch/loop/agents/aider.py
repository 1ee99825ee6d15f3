"""The driver for aider. It prints no events and exits 0 after an error, so its history files tell how the turn went.

aider is a coding agent. `take` starts it for one turn, in which it reads its task (the brief) and edits a clone of the
project (the workspace). `take`, `account` and `gives_cost` are what the loop asks of every agent.

The base class `AgentProgram` runs the program, and calls the `on_` methods. They set `answer`, the model's last words,
or `failure`, the error to raise. Its `classify` turns an error's text into such an exception.
"""

import dataclasses
import re
import shutil

from upnotch.core.text import quote
from upnotch.loop.agents import accounts
from upnotch.loop.agents.base import QUOTED_LINES, Account, AccountQuery, AgentError, Turn
from upnotch.loop.agents.program import AgentProgram, option, parse_object, read_if_there

gives_cost = True

# aider cannot open a file by itself. It gets this many bytes of files at the start, and asks for other files by name.
_FIRST_FILES_BYTES = 60_000
_DISABLED_FEATURES = (
    *("auto-commits", "dirty-commits", "gitignore", "suggest-shell-commands", "restore-chat-history", "watch-files"),
    *("pretty", "stream", "fancy-input", "gui", "notifications"),
    *("check-update", "analytics", "show-model-warnings", "show-release-notes"),
)
# In this mode it applies no edit that the model writes, and so runs no linter and no test.
_READ_ONLY_FLAGS = ("--chat-mode=ask", "--dry-run")
# aider writes these files to the turn's scratch folder.
_CHAT_HISTORY = "chat.md"
_LLM_HISTORY = "llm.txt"
_ANALYTICS_LOG = "events.jsonl"
# In the LLM history, each request and each response starts with such a heading, as in "TO LLM 2031-01-02T15:45:00".
# Every line of content there starts with its role, so no text can pass for a heading.
_LLM_HEADING = re.compile(r"^(?:LLM RESPONSE|TO LLM) .*", re.MULTILINE)
_ASSISTANT_LINE = re.compile(r"^ASSISTANT (.*)", re.MULTILINE)
# In the chat history, a failed request reads like "> litellm.RateLimitError: ...".
_REQUEST_ERROR = re.compile(r"^> (litellm\..*)", re.MULTILINE)


def take(turn: Turn) -> str:
    """Have aider edit the workspace, and return its description of the change."""
    argv = [
        *("aider", f"--message-file={turn.brief}", "--yes-always", "--disable-playwright"),
        *(f"--no-{feature}" for feature in _DISABLED_FEATURES),
        "--detect-urls" if turn.allow_web else "--no-detect-urls",
        f"--chat-history-file={turn.scratch / _CHAT_HISTORY}",
        f"--input-history-file={turn.scratch / 'input.txt'}",
        f"--llm-history-file={turn.scratch / _LLM_HISTORY}",
        f"--analytics-log={turn.scratch / _ANALYTICS_LOG}",
        *option("--model", turn.model),
        *(_READ_ONLY_FLAGS if turn.is_read_only else ()),
        *(f"--file={name}" for name in _first_files(turn)),
    ]
    aider = _Aider(turn)
    description = aider.run(argv, {"PYTHONUNBUFFERED": "1"})
    if not aider.answer:
        chat = read_if_there(turn.scratch / _CHAT_HISTORY)
        raise AgentError(f"aider got no answer from its model.{quote(chat, QUOTED_LINES)}")
    return description


def _first_files(turn: Turn) -> list[str]:
    """Return as many of the editable files as fit into the first request, in their order. Empty ones are left out."""
    files = []
    bytes_left = _FIRST_FILES_BYTES
    for name in turn.editable:
        path = turn.workspace / name
        size = path.stat().st_size if path.is_file() else 0
        if size and size <= bytes_left:
            files.append(name)
            bytes_left -= size
    return files


class _Aider(AgentProgram):
    """Reads aider's history files once it has ended."""

    name = "aider"
    login_advice = "Set the key of the model's provider, such as ANTHROPIC_API_KEY or OPENAI_API_KEY."

    def on_stdout(self, line: str) -> None:
        # After this line it would wait five minutes for a login in the browser.
        if line.startswith("No LLM model was specified") and not (self.turn.scratch / _LLM_HISTORY).exists():
            self.give_up(self.classify("No API key is set, and no model is named."))

    def on_end(self) -> None:
        for cache in self.turn.workspace.glob(".aider.tags.cache.*"):
            shutil.rmtree(cache, ignore_errors=True)
        self._count_usage()
        self.answer = _last_response(self._read(_LLM_HISTORY))
        if not self.answer:
            errors = _REQUEST_ERROR.findall(self._read(_CHAT_HISTORY))
            if errors:
                self.failure = self.classify(errors[-1])

    def _count_usage(self) -> None:
        usage = self.turn.usage
        for line in self._read(_ANALYTICS_LOG).splitlines():
            event = parse_object(line)
            if event.get("event") == "message_send":
                request = event["properties"]
                usage.input_tokens += request["prompt_tokens"]
                usage.output_tokens += request["completion_tokens"]
                # 0 stands for a model whose price it does not know.
                usage.cost = request["total_cost"] or None

    def _read(self, name: str) -> str:
        return read_if_there(self.turn.scratch / name)


def _last_response(llm_history: str) -> str:
    """Return the text of the model's last response, or nothing where the history ends with a request."""
    last_entry = _LLM_HEADING.split(llm_history)[-1]
    # In a request, a line of dashes comes before each message.
    is_request = last_entry.lstrip().startswith("-------")
    return "" if is_request else "\n".join(_ASSISTANT_LINE.findall(last_entry))


def account(query: AccountQuery) -> Account:
    """Find who pays.

    aider reads the repository's `.env`, which wins over the environment. The agent's clone lacks that file, so its
    variables are added to the environment.
    """
    project_dotenv = query.root / ".env"
    home_dotenv = query.home / ".env"
    model_in_dotenv = accounts.from_dotenv(project_dotenv, ["AIDER"]).get("AIDER_MODEL")
    model = query.model or model_in_dotenv or query.env.get("AIDER_MODEL")
    prefixes = ["AIDER", *accounts.PROVIDERS]
    if provider := accounts.provider_of(model):
        prefixes.append(provider)
    added = accounts.from_dotenv(project_dotenv, prefixes)
    sources = {
        "the environment": query.env,
        str(project_dotenv): added,
        # It loads the home folder's file by itself, over the variables that it is given.
        str(home_dotenv): accounts.from_dotenv(home_dotenv, prefixes),
    }
    return dataclasses.replace(accounts.by_provider_key(model, sources), added=added)
