"""Passes connections from inside a sandbox on to chosen services of this machine.

A project's tests may need a local database, while the sandbox cuts them off from every network. A service is a port on
the loopback address (a number) or a Unix socket (a path).
"""

import contextlib
import os
import selectors
import socket
import sys
import threading
from collections.abc import Sequence
from pathlib import Path

from upnotch.execution.services import Service

_PORTS_PROGRAM = Path(__file__).parent / "programs" / "ports.py"
_CHUNK_BYTES = 2**16


class Relay:
    """Serves one command, and notes in `used` which services it has reached.

    A sandbox has a network of its own. So programs/ports.py opens the listening sockets inside it, and hands them out
    to be served here.
    """

    def __init__(self, services: Sequence[Service], stand_ins: Path) -> None:
        """Start to serve. For each Unix socket among `services`, the relay listens in the folder `stand_ins`.

        The bubblewrap options in `mounts` put that listener at the socket's own path, so that its use is seen.
        """
        self.used: set[Service] = set()
        self._ports = [service for service in services if isinstance(service, int)]
        # The program in the sandbox gets `inner`, and sends its listeners through it.
        self._channel, self.inner = socket.socketpair()
        # Closing `_wake` makes `_woken` readable, and the serving thread then ends.
        self._wake, self._woken = socket.socketpair()
        self._selector = selectors.DefaultSelector()
        self._selector.register(self._channel, selectors.EVENT_READ)
        self._selector.register(self._woken, selectors.EVENT_READ)
        self.mounts: list[str] = []
        for number, path in enumerate(service for service in services if isinstance(service, str)):
            stand_in = stand_ins / f"service-{number}"
            stand_in.unlink(missing_ok=True)
            listener = socket.create_server(str(stand_in), family=socket.AF_UNIX)
            self._selector.register(listener, selectors.EVENT_READ, path)
            self.mounts += ["--ro-bind", str(stand_in), os.path.realpath(path)]
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    @property
    def words(self) -> list[str]:
        """The words to put before the command, inside the sandbox."""
        ports = ",".join(map(str, self._ports))
        return [sys.executable, "-I", "-S", str(_PORTS_PROGRAM), str(self.inner.fileno()), ports]

    def close(self) -> None:
        self._wake.close()
        self._thread.join()
        for key in list(self._selector.get_map().values()):
            assert isinstance(key.fileobj, socket.socket)
            key.fileobj.close()
        self._selector.close()

    def _serve(self) -> None:
        """Accept connections until the relay is closed. Each listener is registered with the service it stands for."""
        while True:
            for key, _ in self._selector.select():
                assert isinstance(key.fileobj, socket.socket)
                if key.fileobj is self._woken:
                    return
                if key.fileobj is self._channel:
                    self._receive_listener()
                else:
                    self.used.add(key.data)
                    client, _address = key.fileobj.accept()
                    threading.Thread(target=_join, args=(client, key.data), daemon=True).start()

    def _receive_listener(self) -> None:
        """Take one listening socket from the sandbox. When the channel has closed, there are no more."""
        _data, descriptors, _flags, _address = socket.recv_fds(self._channel, bufsize=1, maxfds=1)
        if descriptors:
            listener = socket.socket(fileno=descriptors[0])
            _host, port, *_ = listener.getsockname()
            self._selector.register(listener, selectors.EVENT_READ, port)
        else:
            self._selector.unregister(self._channel)
            self._channel.close()


def _connect(service: Service) -> socket.socket:
    if isinstance(service, str):
        connection = socket.socket(socket.AF_UNIX)
        connection.connect(service)
        return connection
    try:
        return socket.create_connection(("127.0.0.1", service))
    except ConnectionRefusedError:
        return socket.create_connection(("::1", service))


def _join(client: socket.socket, service: Service) -> None:
    """Connect to the service, and copy bytes both ways until both ends have finished."""
    with contextlib.suppress(OSError), client, _connect(service) as server:
        if isinstance(service, int):
            # Otherwise a request that comes in two pieces would wait 40 ms, and that would be measured.
            for end in (client, server):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        answers = threading.Thread(target=_copy, args=(server, client), daemon=True)
        answers.start()
        _copy(client, server)
        answers.join()


def _copy(source: socket.socket, destination: socket.socket) -> None:
    with contextlib.suppress(OSError):
        while chunk := source.recv(_CHUNK_BYTES):
            destination.sendall(chunk)
    with contextlib.suppress(OSError):
        destination.shutdown(socket.SHUT_WR)
