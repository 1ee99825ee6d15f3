"""Finds the services of this machine, such as a database, and words advice about them.

The sandbox cuts project code off from them, unless the config's `sandbox_connect` names them. When tests fail for that,
upnotch uses this list to find out which services they need.
"""

import contextlib
import json
import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

# A service is a port on the loopback address, or the path of a Unix socket.
Service = int | str

# This matches the line of /proc/net/tcp or tcp6 for a listener on 127.0.0.1, on ::1, or on every address.
_LOCAL_LISTENER = re.compile(r"(?m)^ *\d+: (?:0+|0*(?:FFFF0000)?0100007F|0{24}01000000):(\w{4}) \S+ 0A ")
# This matches the line of /proc/net/unix for a socket that has a path and is not one end of a connection.
_BOUND_SOCKET = re.compile(r"(?m)^\S+ \S+ \S+ \S+ (?:\S+ 01|0002 03) +\d+ (/.*)$")
# The C library connects to these sockets by itself, and works without them, so no project needs them.
_OF_THE_SYSTEM = re.compile(r"(/var)?/run/(nscd|systemd|dbus|udev)/|/var/lib/sss/|/dev/")
# To listen on a lower port takes a privilege that nothing in the sandbox has.
FIRST_FREE_PORT = 1024


def _table(name: str) -> str:
    """Return one of the kernel's tables of sockets."""
    with contextlib.suppress(FileNotFoundError):  # There is no table for IPv6 where that is switched off.
        return os.fsdecode(Path("/proc/net", name).read_bytes())
    return ""


def ports() -> set[int]:
    """Return the ports at which something listens on this machine."""
    return {int(port, 16) for name in ("tcp", "tcp6") for port in _LOCAL_LISTENER.findall(_table(name))}


def sockets() -> list[str]:
    """Return the paths of the Unix sockets that this user could connect to."""
    return [path for path in dict.fromkeys(_BOUND_SOCKET.findall(_table("unix"))) if os.access(path, os.W_OK)]


def running() -> list[Service]:
    """Return the services that a project may depend on. A proxy is the way to other machines, and so is left out."""
    proxies = " ".join(value for name, value in os.environ.items() if name.lower().endswith("_proxy"))
    usable = [port for port in sorted(ports()) if port >= FIRST_FREE_PORT and f":{port}" not in proxies]
    return [*usable, *(path for path in sockets() if not _OF_THE_SYSTEM.match(path))]


def down(services: Sequence[Service]) -> list[Service]:
    """Return those of the services at which nothing listens."""
    # This is asked before every command, so the kernel's tables are read once, and only where a port is named.
    listening = ports() if any(isinstance(service, int) for service in services) else set()
    return [service for service in services if not _is_up(service, listening)]


def _is_up(service: Service, listening_ports: set[int]) -> bool:
    if isinstance(service, int):
        return service in listening_ports
    return os.path.exists(os.path.expanduser(service))


def describe(services: Iterable[Service]) -> str:
    return ", ".join(f"port {service}" if isinstance(service, int) else f"the socket {service}" for service in services)


def advice(services: Iterable[Service]) -> str:
    """Say which setting lets these services into the sandbox."""
    return (
        f"Put `sandbox_connect = {json.dumps(list(dict.fromkeys(services)))}` at the top of upnotch.toml. "
        "Candidates can then use it as your tests do, so it should hold no data that you need."
    )
