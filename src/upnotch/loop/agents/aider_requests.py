"""Gives aider's model, which has no tools, a way to run `upnotch exec` and to read the history of experiments.

The model writes a request on a line of its reply. The driver carries it out, and starts aider again with the result.
No shell reads such a line, so it can start nothing but `upnotch exec`.
"""

import re
import shlex
from collections.abc import Iterable

from upnotch.core import secrets
from upnotch.core.home import AGENT_FOLDER
from upnotch.core.text import plain
from upnotch.execution.child import Child
from upnotch.loop.agents import exec_tool
from upnotch.loop.agents.base import Turn

# In one turn the model gets results this many times, and each time for this many requests.
MOST_ROUNDS = 6
MOST_REQUESTS = 4
USAGE = (
    "You have no shell. To run a command, put `upnotch exec -- CMD` on a line of its own in your reply, or "
    "`upnotch exec --old -- CMD` for the code without your edits. For a pipe, make CMD `sh -c '...'`. "
    f"To see a file or folder under {AGENT_FOLDER}/, write the line `upnotch read PATH`. "
    f"Your edits are applied first, and then you get the results of up to {MOST_REQUESTS} such lines, up to "
    f"{MOST_ROUNDS} times. If the answer is only that files were added to the chat, send your edits again. "
    "A reply with no such line ends your turn."
)
_RESULT_CHARACTERS = 8000
# A model may set the line as a list item, as code, or after a shell's prompt.
_REQUEST = re.compile(r"^ *(?:[-*$] )?(`?)(?P<request>upnotch (?:exec|read) .*?)\1 *$", re.MULTILINE)
_EDIT_BLOCK = re.compile(r"^<{5,9} SEARCH.*?^>{5,9} REPLACE", re.MULTILINE | re.DOTALL)


def find(replies: Iterable[str]) -> list[str]:
    """Return the requests in the replies, each once. A line that the model writes into a file is none."""
    prose = "\n".join(_EDIT_BLOCK.sub("", reply) for reply in replies)
    return list(dict.fromkeys(match["request"] for match in _REQUEST.finditer(prose)))


def without_requests(reply: str) -> str:
    return _REQUEST.sub("", reply)


def carry_out(request: str, turn: Turn) -> str:
    """Return the result of a request, as text for the model."""
    try:
        _, verb, *arguments = shlex.split(request)
    except ValueError as error:
        return f"The line cannot be split into words: {error}."
    result = _read(" ".join(arguments), turn) if verb == "read" else _exec(arguments, turn)
    return _shortened(secrets.hide(plain(result)))


def _exec(arguments: list[str], turn: Turn) -> str:
    if not turn.may_exec:
        return "No command can be run in this turn."
    child = Child(exec_tool.upnotch_argv("exec", *arguments), turn.workspace, turn.env, turn.timeout)
    finished = child.wait(lambda: child.postpone(turn.watch(child.pid)))
    turn.log(finished.output)
    return f"{finished.output}\nIt {finished.ending}."


def _read(name: str, turn: Turn) -> str:
    path = (turn.workspace / name).resolve()
    if not path.is_relative_to(turn.workspace.resolve() / AGENT_FOLDER):
        return f"Only what is under {AGENT_FOLDER}/ can be read in this way."
    if path.is_dir():
        return "\n".join(sorted(entry.name for entry in path.iterdir()))
    if not path.is_file():
        return "There is no such file."
    return path.read_text(encoding="utf-8", errors="replace")


def _shortened(text: str) -> str:
    if len(text) <= _RESULT_CHARACTERS:
        return text
    half = _RESULT_CHARACTERS // 2
    return f"{text[:half]}\n[{len(text) - 2 * half} characters are left out.]\n{text[-half:]}"
