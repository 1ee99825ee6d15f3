"""Runs a function of the module `node` in a process of its own, which ends when the Ray worker does.

This runs on a node of the Ray cluster, where `node` builds, tests and measures the project's code. A supervisor is the
helper process under which upnotch starts any command, and which ends all of the command's descendants.

Ray cancels a task by killing its worker and the worker's children. Were the worker to start project code itself, those
children would be the supervisors, and what they watch would live on. From here they are out of Ray's reach: this
process notices that the worker has gone and exits, and each supervisor then ends all that it started.
"""

import os
import socket
import sys
import threading
from multiprocessing.connection import Connection
from pathlib import Path

from msgspec import msgpack

from upnotch.core import secrets
from upnotch.core.errors import ReasonError
from upnotch.core.text import quote
from upnotch.execution.child import Child

_QUOTED_LINES = 3


def run(function: str, *payloads: bytes) -> tuple[bytes, str]:
    """Call the function in a new process. Return its result and an error message, of which one is empty."""
    # Ray's variables would lead project code to the cluster.
    env = {name: value for name, value in os.environ.items() if not name.startswith("RAY_")}
    ours, theirs = socket.socketpair()
    with theirs:
        # The user's machine cancels a task that takes too long. This timeout is unused, as `child.wait` is not called.
        child = Child([sys.executable, "-P", "-m", __name__], Path.cwd(), env, timeout=0, stdin=theirs)
    with child, Connection(ours.detach()) as channel:
        try:
            channel.send_bytes(msgpack.encode((function, payloads)))
            return msgpack.decode(channel.recv_bytes(), type=tuple[bytes, str])
        except (EOFError, OSError):
            finished = child.end()
            return b"", secrets.hide(f"upnotch {finished.ending} there.{quote(finished.stderr, _QUOTED_LINES)}")


def take_channel_from_stdin() -> Connection:
    """Return the socket that this process got as its stdin, and leave /dev/null there for its children to inherit."""
    stdin = sys.stdin.fileno()
    channel = Connection(os.dup(stdin))
    os.dup2(os.open(os.devnull, os.O_RDONLY), stdin)
    return channel


def _main() -> None:
    """Answer the one request that `run` sends. This runs in the new process."""
    # The worker imports this module too, and has no need of the whole judge.
    from upnotch.loop.cluster import node

    channel = take_channel_from_stdin()
    function, payloads = msgpack.decode(channel.recv_bytes(), type=tuple[str, list[bytes]])
    threading.Thread(target=_exit_with_worker, args=[channel], daemon=True).start()
    result = b""
    message = ""
    try:
        result = getattr(node, function)(*payloads)
    except ReasonError as error:
        message = secrets.hide(error.message)
    except Exception as error:
        message = secrets.hide(f"{type(error).__name__}: {error}")
    channel.send_bytes(msgpack.encode((result, message)))


def _exit_with_worker(channel: Connection) -> None:
    # The worker sends nothing after its request, so the channel becomes readable only when it closes.
    channel.poll(None)
    os._exit(1)


if __name__ == "__main__":
    _main()
