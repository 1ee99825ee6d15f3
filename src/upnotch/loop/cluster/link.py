"""upnotch's end of the relay."""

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
from upnotch.loop.cluster.messages import Members, Reply
from upnotch.repo import git

_CONNECT_SECONDS, _CLOSE_SECONDS = 10, 8
_ALWAYS = {"RAY_AUTH_MODE": "token", "RAY_USAGE_STATS_ENABLED": "0"}
# Despite its name, the first keeps Ray on loopback on every system.
_LOCAL = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_worker_niceness": "0"}


def check(address: str) -> None:
    """Ahead of all else. Ray itself would try an address for minutes."""
    if not importlib.util.find_spec("ray"):
        raise UsageError("--ray needs the `ray` extra. Install `upnotch[ray]`: in a clone, `pip install '.[ray]'`.")
    if address in ("local", "auto"):
        return
    try:
        parts = urlsplit(address if "://" in address else f"//{address}")
        if not (parts.hostname and parts.port) or parts.scheme not in ("", "ray"):
            raise ValueError
        socket.create_connection((parts.hostname, parts.port), _CONNECT_SECONDS).close()
    except ValueError:
        raise UsageError(f"--ray takes `local`, `auto`, HOST:PORT or ray://HOST:PORT, not {address!r}.") from None
    except OSError as error:
        raise UsageError(
            f"No Ray cluster can be reached at {address}: {error}. Check the address, and that `ray status` works "
            "there, or pass `--ray local`."
        ) from None


def _environment(address: str, passed: Collection[str]) -> dict[str, str]:
    """A local node inherits it, so it has no key but those that the config passes on."""
    wanted = passed if address == "local" else ["RAY_AUTH_TOKEN"]
    env = {name: value for name, value in git.environment().items() if name in wanted or not secrets.is_key(name)}
    # A token for this night only, which is in no file.
    return env | _ALWAYS | (_LOCAL | {"RAY_AUTH_TOKEN": token_hex(32)} if address == "local" else {})


class Link:
    def __init__(self, child: Child, channel: Connection) -> None:
        self._child, self._channel = child, channel
        # None says that the relay has ended.
        self.inbox: queue.SimpleQueue[Reply | Members | None] = queue.SimpleQueue()
        self.wake: Callable[[], None] = lambda: None
        self._outbox: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        for work in (self._listen, self._speak):
            threading.Thread(target=work, daemon=True).start()

    def _listen(self) -> None:
        with contextlib.suppress(EOFError, OSError):
            while True:
                self.inbox.put(msgpack.decode(self._channel.recv_bytes(), type=Reply | Members))
                self.wake()
        self.inbox.put(None)

    def _speak(self) -> None:
        with contextlib.suppress(OSError):
            while True:
                self._channel.send_bytes(self._outbox.get())

    def send(self, message: object) -> None:
        """Never waits, even for a relay that hangs."""
        self._outbox.put(msgpack.encode(message))

    def last_words(self) -> str:
        return quote(self._child.end().stderr, 4)


@contextlib.contextmanager
def opened(address: str, passed: Collection[str]) -> Iterator[Link]:
    ours, theirs = socket.socketpair()
    # Ray's sockets go there, and their paths have to be short.
    with ours, tempfile.TemporaryDirectory(prefix="upnotch-", dir="/tmp", ignore_cleanup_errors=True) as folder:
        with theirs:
            argv = [sys.executable, "-m", "upnotch.loop.cluster.relay", address]
            child = Child(argv, Path(folder), _environment(address, passed), _CLOSE_SECONDS, stdin=theirs)
        with child:
            try:
                yield Link(child, Connection(os.dup(ours.fileno())))
            finally:
                # The relay then cancels its tasks, and leaves.
                with contextlib.suppress(OSError, ValueError):
                    ours.shutdown(socket.SHUT_RDWR)
                    child.restart_clock()
                    child.wait()
