"""Starts the relay, which is the process that talks to Ray, and exchanges messages with it over a socket.

With `upnotch run --ray`, the nodes of a Ray cluster judge the changes. upnotch's own process never imports Ray.
A key is an environment variable with a credential, such as ANTHROPIC_API_KEY. Agents need those, and the project's
code, which the nodes run, must not see them.
"""

import contextlib
import importlib.util
import os
import queue
import socket
import sys
import tempfile
import threading
from collections.abc import Callable, Collection, Iterator
from multiprocessing.connection import Connection
from pathlib import Path
from secrets import token_hex
from urllib.parse import urlsplit

from msgspec import msgpack

from upnotch.core import secrets
from upnotch.core.errors import UsageError
from upnotch.core.text import quote
from upnotch.execution.child import Child
from upnotch.loop.cluster.messages import Members, TaskReply
from upnotch.repo import git

_CONNECT_SECONDS = 10
# Once its socket is closed, the relay has this long to cancel its tasks and leave.
_CLOSE_SECONDS = 8
_TOKEN_BYTES = 32
_QUOTED_LINES = 4
_RAY_VARIABLES = {"RAY_AUTH_MODE": "token", "RAY_USAGE_STATS_ENABLED": "0"}
# These are for a cluster that the relay starts itself. Despite its name, the first keeps Ray on loopback on every
# system. The second stops Ray from lowering the CPU priority of its workers, which run the measurements.
_LOCAL_CLUSTER_VARIABLES = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_worker_niceness": "0"}


def check(address: str) -> None:
    """Raise a UsageError unless Ray is installed and the value of `--ray` can be reached.

    This comes ahead of all else, since Ray itself would try an address for minutes.
    """
    if not importlib.util.find_spec("ray"):
        raise UsageError("--ray needs the `ray` extra. Install `upnotch[ray]`: in a clone, `pip install '.[ray]'`.")
    # With these, Ray starts a cluster on this machine or finds a running one, so there is no address to try.
    if address in ("local", "auto"):
        return
    try:
        socket.create_connection(_host_and_port(address), _CONNECT_SECONDS).close()
    except ValueError:
        raise UsageError(f"--ray takes `local`, `auto`, HOST:PORT or ray://HOST:PORT, not {address!r}.") from None
    except OSError as error:
        raise UsageError(
            f"No Ray cluster can be reached at {address}: {error}. Check the address, and that `ray status` works "
            "there, or pass `--ray local`."
        ) from None


def _host_and_port(address: str) -> tuple[str, int]:
    """Parse HOST:PORT or ray://HOST:PORT. Anything else raises a ValueError."""
    parts = urlsplit(address if "://" in address else f"//{address}")
    if not parts.hostname or not parts.port or parts.scheme not in ("", "ray"):
        raise ValueError(address)
    return parts.hostname, parts.port


class Link:
    """The connection to a running relay. One thread receives and another sends, so the caller never waits for it."""

    def __init__(self, relay: Child, channel: Connection) -> None:
        self._relay = relay
        self._channel = channel
        # None in the inbox says that the relay has ended.
        self.inbox: queue.SimpleQueue[TaskReply | Members | None] = queue.SimpleQueue()
        # The receiving thread calls this after each message.
        self.wake: Callable[[], None] = lambda: None
        self._outbox: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        threading.Thread(target=self._receive_all, daemon=True).start()
        threading.Thread(target=self._send_all, daemon=True).start()

    def send(self, message: object) -> None:
        """Queue a message. This never waits, even for a relay that hangs."""
        self._outbox.put(msgpack.encode(message))

    def end_and_quote_errors(self) -> str:
        """End the relay, and return the last lines of its stderr, for the end of an error message."""
        return quote(self._relay.end().stderr, _QUOTED_LINES)

    def _receive_all(self) -> None:
        with contextlib.suppress(EOFError, OSError):
            while True:
                self.inbox.put(msgpack.decode(self._channel.recv_bytes(), type=TaskReply | Members))
                self.wake()
        self.inbox.put(None)

    def _send_all(self) -> None:
        with contextlib.suppress(OSError):
            while True:
                self._channel.send_bytes(self._outbox.get())


@contextlib.contextmanager
def opened(address: str, passed: Collection[str]) -> Iterator[Link]:
    """Run a relay to the cluster at `address` during the block.

    `passed` names the variables that the config's `pass_env` hands on to the project's code.
    """
    ours, theirs = socket.socketpair()
    # Ray's sockets go in this folder, and their paths have to be short.
    with ours, tempfile.TemporaryDirectory(prefix="upnotch-", dir="/tmp", ignore_cleanup_errors=True) as folder:
        with theirs:
            argv = [sys.executable, "-m", "upnotch.loop.cluster.relay", address]
            relay = Child(argv, Path(folder), _relay_environment(address, passed), _CLOSE_SECONDS, stdin=theirs)
        with relay:
            try:
                yield Link(relay, Connection(os.dup(ours.fileno())))
            finally:
                # When its socket closes, the relay cancels its tasks and leaves. Its timeout, `_CLOSE_SECONDS`, has
                # been running since it started, so `restart_clock` makes it count from now.
                with contextlib.suppress(OSError, ValueError):
                    ours.shutdown(socket.SHUT_RDWR)
                    relay.restart_clock()
                    relay.wait()


def _relay_environment(address: str, passed: Collection[str]) -> dict[str, str]:
    """Return the user's variables without their keys, and with Ray's settings."""
    is_local = address == "local"
    # A local node inherits the relay's variables, so it needs the keys that the config passes on to project code.
    allowed_keys = passed if is_local else ["RAY_AUTH_TOKEN"]
    # `git.environment()` is this process's variables, less those that point git at a repository.
    env = {name: value for name, value in git.environment().items() if name in allowed_keys or not secrets.is_key(name)}
    env |= _RAY_VARIABLES
    if is_local:
        env |= _LOCAL_CLUSTER_VARIABLES
        # This password of the cluster is for this one `upnotch run`, and is in no file.
        env["RAY_AUTH_TOKEN"] = token_hex(_TOKEN_BYTES)
    return env
