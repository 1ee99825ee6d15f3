"""The process that runs one lane's commands of `upnotch exec`. `exec_service.py` starts it, and gives it its orders.

It is a process of its own, since a lease on a GPU belongs to a whole process, and since only a signal can end a wait
for a lock. It stays for the night, so that only the first command pays for its start.
"""

import contextlib
import signal
import sys
from multiprocessing.connection import Connection
from pathlib import Path

from msgspec import Struct

from upnotch.core import secrets
from upnotch.core.errors import ReasonError
from upnotch.loop.cluster.task import take_channel_from_stdin
from upnotch.loop.workspace import Workspace
from upnotch.runs.exec import messages, stdin
from upnotch.runs.exec.mailbox import STDIN, Mailbox
from upnotch.runs.exec.messages import Answer, Request
from upnotch.runs.exec.runner import Runner
from upnotch.runs.repository import Repository
from upnotch.runs.session import RunSession

# The worker sends this once it has stopped waiting for the machine, and then the answer.
STARTED = b"started"


class Order(Struct, frozen=True):
    request: Request
    # The name of the call in the mailbox, where its input is.
    call: str
    measure_commit: str
    # This is what is left of the turn's time.
    most_seconds: float


def _carry_out(order: Order, runner: Runner, workspace: Workspace, channel: Connection) -> Answer:
    try:
        with Mailbox(workspace.path) as mailbox:
            chunks = stdin.of_growing_file(mailbox.open(order.call + STDIN))
        result = runner.run(
            order.request,
            workspace.edits,
            order.measure_commit,
            chunks,
            lambda: channel.send_bytes(STARTED),
            order.most_seconds,
        )
    except ReasonError as error:
        return Answer(reason=error.reason, message=secrets.hide(error.message))
    except OSError as error:
        return Answer(message=secrets.hide(f"The command could not be run: {error}."))
    return Answer(result)


def _main(root: str, run_id: str, lane: str) -> None:
    signal.signal(signal.SIGINT, signal.default_int_handler)
    channel = take_channel_from_stdin()
    repo = Repository(Path(root), lambda _: None)
    session = RunSession(repo, next(run for run in repo.ledger.runs() if str(run.id) == run_id))
    runner = Runner(session, int(lane), lambda _: None)
    with contextlib.suppress(EOFError, KeyboardInterrupt):
        while True:
            order = messages.decode(channel.recv_bytes(), Order)
            # The workspace is opened afresh, since each turn begins with other files.
            channel.send_bytes(messages.encode(_carry_out(order, runner, Workspace(session, int(lane)), channel)))


if __name__ == "__main__":
    _main(*sys.argv[1:])
