"""The services of this machine, such as a database, and the relay that lets a sandbox reach chosen ones."""

import contextlib
import json
import os
import re
import selectors
import socket
import sys
import threading
from collections.abc import Iterable, Sequence
from pathlib import Path

# A port on the loopback address, or the path of a Unix socket.
Service = int | str

_PROBE = Path(__file__).parent / "programs" / "ports.py"
# As /proc/net/tcp and tcp6 write a listener on 127.0.0.1, on ::1, or on every address.
_LOCAL_LISTENER = re.compile(r"(?m)^ *\d+: (?:0+|0*(?:FFFF0000)?0100007F|0{24}01000000):(\w{4}) \S+ 0A ")
# A socket that has a path and is not one end of a connection.
_BOUND_SOCKET = re.compile(r"(?m)^\S+ \S+ \S+ \S+ (?:\S+ 01|0002 03) +\d+ (/.*)$")
# The C library asks these by itself, and does without them.
_OF_THE_SYSTEM = re.compile(r"(/var)?/run/(nscd|systemd|dbus|udev)/|/var/lib/sss/|/dev/")
# Lower ports take a privilege that nothing in the sandbox has.
FIRST_FREE_PORT = 1024


def _table(name: str) -> str:
    with contextlib.suppress(FileNotFoundError):  # There is no table for IPv6 where that is switched off.
        return os.fsdecode(Path("/proc/net", name).read_bytes())
    return ""


def ports() -> set[int]:
    return {int(port, 16) for name in ("tcp", "tcp6") for port in _LOCAL_LISTENER.findall(_table(name))}


def sockets() -> list[str]:
    return [path for path in dict.fromkeys(_BOUND_SOCKET.findall(_table("unix"))) if os.access(path, os.W_OK)]


def running() -> list[Service]:
    """Return those that a project may depend on. A proxy is the way to other machines, and so is left out."""
    proxies = " ".join(value for name, value in os.environ.items() if name.lower().endswith("_proxy"))
    usable = [port for port in sorted(ports()) if port >= FIRST_FREE_PORT and f":{port}" not in proxies]
    return [*usable, *(path for path in sockets() if not _OF_THE_SYSTEM.match(path))]


def down(services: Sequence[Service]) -> list[Service]:
    listening = ports() if any(isinstance(service, int) for service in services) else set()
    return [
        service
        for service in services
        if not (service in listening if isinstance(service, int) else os.path.exists(os.path.expanduser(service)))
    ]


def describe(services: Iterable[Service]) -> str:
    return ", ".join(f"port {one}" if isinstance(one, int) else f"the socket {one}" for one in services)


def advice(services: Iterable[Service]) -> str:
    return (
        f"Put `sandbox_connect = {json.dumps(list(dict.fromkeys(services)))}` at the top of upnotch.toml. "
        "Candidates can then use it as your tests do, so it should hold no data that you need."
    )


class Relay:
    """Serves one command. A probe opens the listening sockets inside its sandbox, and hands them out to be served."""

    def __init__(self, services: Sequence[Service], stand_ins: Path) -> None:
        """A Unix socket among `services` is shown through a stand-in in that folder, so that its use is seen."""
        self.used: set[Service] = set()
        self._ports = [service for service in services if isinstance(service, int)]
        self._channel, self.inner = socket.socketpair()
        self._wake, self._woken = socket.socketpair()
        self._selector = selectors.DefaultSelector()
        self._selector.register(self._channel, selectors.EVENT_READ)
        self._selector.register(self._woken, selectors.EVENT_READ)
        self.mounts: list[str] = []
        for number, path in enumerate(service for service in services if isinstance(service, str)):
            (stand_in := stand_ins / f"service-{number}").unlink(missing_ok=True)
            listener = socket.create_server(str(stand_in), family=socket.AF_UNIX)
            self._selector.register(listener, selectors.EVENT_READ, path)
            self.mounts += ["--ro-bind", str(stand_in), os.path.realpath(path)]
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    @property
    def words(self) -> list[str]:
        """The words to put before the command, inside the sandbox."""
        return [sys.executable, "-I", "-S", str(_PROBE), str(self.inner.fileno()), ",".join(map(str, self._ports))]

    def close(self) -> None:
        self._wake.close()
        self._thread.join()
        for key in list(self._selector.get_map().values()):
            assert isinstance(key.fileobj, socket.socket)
            key.fileobj.close()
        self._selector.close()

    def _serve(self) -> None:
        while True:
            for key, _ in self._selector.select():
                assert isinstance(key.fileobj, socket.socket)
                if key.fileobj is self._woken:
                    return
                if key.fileobj is self._channel:
                    self._receive_listener()
                else:
                    self.used.add(key.data)
                    threading.Thread(target=_join, args=(key.fileobj.accept()[0], key.data), daemon=True).start()

    def _receive_listener(self) -> None:
        if descriptors := socket.recv_fds(self._channel, 1, 1)[1]:
            listener = socket.socket(fileno=descriptors[0])
            self._selector.register(listener, selectors.EVENT_READ, listener.getsockname()[1])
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
        while chunk := source.recv(2**16):
            destination.sendall(chunk)
    with contextlib.suppress(OSError):
        destination.shutdown(socket.SHUT_WR)
