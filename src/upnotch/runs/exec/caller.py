"""The agent's end of `upnotch exec` during `upnotch run`: it leaves a request in the mailbox, and waits for the answer.

This may run inside the agent's own sandbox, so it writes nowhere but in the workspace.
"""

import os
import threading
import time
from pathlib import Path

from upnotch.core.errors import UsageError
from upnotch.runs.exec import messages, stdin
from upnotch.runs.exec.mailbox import ANSWER, OPEN, POLL_SECONDS, REQUEST, STDIN, WORKSPACE_VARIABLE, Mailbox
from upnotch.runs.exec.messages import Answer, Request, Result

# If the agent has deleted the mailbox, as `git clean` does, the night opens it again well within this time.
_PATIENCE_SECONDS = 2
_NOBODY_LISTENS = (
    "`upnotch run` takes no commands from this workspace now: the turn or the night has ended, or this turn may run "
    "nothing. Go on without `upnotch exec`."
)


def workspace_of(folder: Path) -> Path | None:
    """Return the agent's workspace that a call from this folder belongs to, or None for one in the user's checkout."""
    # This comes first, so that an agent cannot name another repository with `-C`.
    if named := os.environ.get(WORKSPACE_VARIABLE):
        return Path(named)
    # `Checkout` leaves this file in each clone that upnotch owns.
    return next((place for place in (folder, *folder.parents) if (place / ".git/upnotch-ready").is_file()), None)


def ask(workspace: Path, request: Request, chunks: stdin.Chunks) -> Result:
    """Have the night run the command. It ends the command if this process ends first."""
    call = f"{time.time_ns()}-{os.urandom(4).hex()}"
    try:
        with Mailbox(workspace) as mailbox, mailbox.tidied(call):
            _wait_until_open(mailbox)
            threading.Thread(target=stdin.pour, args=(chunks, mailbox.create(call + STDIN)), daemon=True).start()
            with mailbox.create(call + REQUEST, messages.encode(request)):
                return _wait_for_answer(mailbox, call).unpack()
    except OSError as error:
        raise UsageError(
            f"`upnotch exec` cannot write to {workspace}/.upnotch/exec: {error.strerror}. Remove what is in its way."
        ) from None


def _wait_until_open(mailbox: Mailbox) -> None:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while not mailbox.is_held(OPEN):
        if time.monotonic() > deadline:
            raise UsageError(_NOBODY_LISTENS)
        time.sleep(POLL_SECONDS)


def _wait_for_answer(mailbox: Mailbox, call: str) -> Answer:
    while True:
        # This is asked first, since the night may answer and then go.
        is_open = mailbox.is_held(OPEN)
        if file := mailbox.open(call + ANSWER):
            with file:
                return messages.decode(file.read(), Answer)
        if not is_open:
            raise UsageError(_NOBODY_LISTENS)
        time.sleep(POLL_SECONDS)
