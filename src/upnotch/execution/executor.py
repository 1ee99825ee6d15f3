"""The one interface through which project code is started, and its implementation on this machine.

The caller describes a command as a `Launch`. `LocalExecutor` puts it in the sandbox and starts it, and the tests put a
fake with exact timings in its place. A service is a port or a Unix socket of this machine. The sandbox has a network of
its own, so a relay passes connections to the allowed services.

The config's `sandbox_connect` lists the allowed services, and `sandbox_network` opens the whole network.
"""

import enum
import socket
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO, Protocol

from msgspec import Struct

from upnotch.core.config import Config
from upnotch.core.errors import EnvironmentChangedError, UsageError
from upnotch.execution import endless, sandbox, services, stalls
from upnotch.execution.child import Child, Finished
from upnotch.execution.relay import Relay
from upnotch.execution.sandbox import Sandbox


class Access(enum.Enum):
    """What a sandboxed command can get at."""

    # It gets only what the config allows.
    CONFIGURED = enum.auto()
    # It also gets every service of this machine, through a relay that notes which ones are used.
    SERVICES = enum.auto()
    # It sees the machine as it is. This is only for the user's own code.
    EVERYTHING = enum.auto()


class Confinement(Struct, frozen=True):
    """The sandbox of a project, and what one command is given besides."""

    sandbox: Sandbox
    access: Access
    readable: Sequence[Path]
    writable: Sequence[Path]
    # These are further options of bubblewrap.
    mounts: Sequence[str]
    # The command's temporary folder, where a relay can put its sockets.
    tmp: Path


class Launch(Struct, frozen=True):
    """All that is needed to start one command."""

    # The step that the command belongs to, such as "build", "test" or "measure".
    step: str
    argv: Sequence[str]
    folder: Path
    env: Mapping[str, str]
    timeout: float
    # This is None where no sandbox is used.
    confinement: Confinement | None
    # A steady command runs with address randomisation off, so that its timings repeat.
    steady: bool = False
    # The command is ended if it neither prints nor computes for this long.
    stall_seconds: float | None = None
    # If this is set, the command is ended once it shows itself to be endless, or has printed more bytes than this.
    endless_after_bytes: int | None = None


class Executor(Protocol):
    def run(self, launch: Launch) -> Finished:
        """Run a command to its end."""

    def start(self, launch: Launch, stdin: IO[bytes] | socket.socket | None, stdout: socket.socket | None) -> Child:
        """Start a command that the caller talks to while it runs."""


class LocalExecutor:
    """Starts real processes."""

    def run(self, launch: Launch) -> Finished:
        child = self.start(launch, None, None)
        watchers = [stalls.watcher(child, launch.stall_seconds)] if launch.stall_seconds else []
        if launch.endless_after_bytes:
            watchers.append(endless.watcher(child, launch.endless_after_bytes))

        def look() -> None:
            for watcher in watchers:
                watcher()

        return child.wait(look)

    def start(self, launch: Launch, stdin: IO[bytes] | socket.socket | None, stdout: socket.socket | None) -> Child:
        prefix, relay = _confine(launch.folder, launch.confinement)
        return Child(
            launch.argv,
            launch.folder,
            launch.env,
            launch.timeout,
            sandbox=prefix,
            relay=relay,
            steady=launch.steady,
            stdin=stdin,
            stdout=stdout,
        )


def _confine(folder: Path, confinement: Confinement | None) -> tuple[list[str], Relay | None]:
    """Return the words to put before the command, and the relay that lets services in."""
    if confinement is None:
        return [], None
    if confinement.access is Access.EVERYTHING:
        return sandbox.unconfined(folder, confinement.mounts), None
    relayed = _relayed_services(confinement.sandbox.config, confinement.access)
    relay = Relay(relayed, confinement.tmp) if relayed else None
    mounts = [*confinement.mounts, *(relay.mounts if relay else [])]
    return confinement.sandbox.command(folder, confinement.writable, confinement.readable, mounts), relay


def _relayed_services(config: Config, access: Access) -> list[services.Service]:
    """Return the ports and sockets that have to be passed into the sandbox."""
    if down := services.down(config.sandbox_connect):
        raise EnvironmentChangedError(
            f"Nothing listens at {services.describe(down)}, which `sandbox_connect` names. "
            "Start that service, and run the command again."
        )
    # A number is a port, and a text is a socket's path. A socket that the config names is mounted, and needs no relay.
    relayed: list[services.Service] = [entry for entry in config.sandbox_connect if isinstance(entry, int)]
    if access is Access.SERVICES:
        relayed = services.running()
    # With the network, every port is in reach already.
    if config.sandbox_network:
        relayed = [service for service in relayed if isinstance(service, str)]
    for port in relayed:
        if isinstance(port, int) and port < services.FIRST_FREE_PORT:
            raise UsageError(
                f"`sandbox_connect` names port {port}, but the sandbox can pass on ports from "
                f"{services.FIRST_FREE_PORT} only. Move the service to one of those, or set `sandbox_network = true`."
            )
    return relayed
