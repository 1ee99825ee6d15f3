"""upnotch's end of a live probe."""

import select
import socket
from collections.abc import Mapping, Sequence
from typing import Any, Self

import msgspec

from upnotch.core.errors import ReasonError
from upnotch.core.text import quote
from upnotch.execution.side import Side

# Forks of one process share its hash seed, so a verdict must not rest on a single one.
PAIRS_PER_WORKER = 3
_MAX_MESSAGE_BYTES = 16 * 2**20

# Nanoseconds, and the project's lines from the innermost outwards.
Stacks = list[tuple[int, list[tuple[str, int]]]]


class Message(msgspec.Struct):
    """Project code shares the probe's process, so a message is data to be checked, like any other input."""

    event: str
    id: str = ""
    ids: list[str] = []
    files: list[str] = []
    text: str = ""
    reusable: bool = False
    code: int = 0
    peak_mem_mb: float = 0.0
    ns: float = 0.0
    own_ns: float = 0.0
    whole_ns: float = 0.0
    elsewhere_ns: float = 0.0
    read_ns: float = 0.0
    stacks: Stacks = []
    # For lines in `stacks`: the path, the line, and the name and first line of its function.
    functions: list[tuple[str, int, str, int]] = []
    calls: int = 0
    allocated: int | None = None


class BenchmarkError(Exception):
    """At the baseline, a benchmark that raises is only left out."""

    def __init__(self, report: Message) -> None:
        self.report = report


_decode = msgspec.json.Decoder(Message).decode


def layout_variables(seed: int) -> dict[str, str]:
    """An environment that gives both sides one memory layout, and another for each seed."""
    return {"UPNOTCH_SEED": str(seed), "PYTHONHASHSEED": str(seed), "UPNOTCH_PADDING": "x" * (seed % 4096)}


class Worker:
    def __init__(self, side: Side, argv: Sequence[str], env: Mapping[str, str], step: str = "measure") -> None:
        self.side = side
        self._socket, theirs = socket.socketpair()
        self._buffer = bytearray()
        with theirs:
            self.child = side.start(step, argv, env, theirs)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.child.end()
        self._socket.close()

    def send(self, **command: Any) -> None:
        try:
            self._socket.sendall(msgspec.json.encode(command) + b"\n")
        except OSError:
            raise self._ended() from None

    def pin(self, core: int) -> None:
        self.send(do="pin", core=core)
        self.expect("pinned")

    def crowd(self) -> list[int]:
        return self.child.crowd()

    def has_message(self) -> bool:
        return bool(self._buffer or select.select([self._socket], [], [], 0)[0])

    def receive(self) -> Message:
        while (end := self._buffer.find(b"\n")) < 0 and len(self._buffer) < _MAX_MESSAGE_BYTES:
            try:
                chunk = self._socket.recv(2**18) if self.child.wait_for(self._socket) else b""
            except OSError:
                chunk = b""
            if not chunk:
                raise self._ended()
            self._buffer += chunk
        line = self._buffer[: max(end, 0)]
        del self._buffer[: end + 1]
        try:
            return _decode(line)
        except msgspec.DecodeError:
            raise self.side.failure("measurement_tampered", "Something else wrote to the probe's channel.") from None

    def expect(self, event: str) -> Message:
        message = self.receive()
        if message.event in ("failed", "skipped") and not self.side.facts.survey.values:
            raise BenchmarkError(message)
        if message.event != event:
            raise self.unexpected(message)
        return message

    def unexpected(self, message: Message) -> ReasonError:
        done = self.child.end()
        self.side.transcript.finished(done)
        if message.event in ("failed", "skipped"):
            how = "failed" if message.event == "failed" else "was skipped"
            return self.side.failure(
                "measurement_failed",
                f"{message.id} {how} when measured.{quote(message.text)}",
                f"{message.text}\n{done.output}",
            )
        if message.event in ("exit", "done"):
            return self.side.failure(
                "measurement_failed",
                f"The measuring process ended early, with code {message.code}.{quote(done.output)}",
                done.output,
            )
        return self.side.failure("measurement_tampered", "The probe answered out of turn.")

    def _ended(self) -> ReasonError:
        done = self.child.end()
        self.side.transcript.finished(done)
        return self.side.failed("measurement_failed", "The measuring process", done)
