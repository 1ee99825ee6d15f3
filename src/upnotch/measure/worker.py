"""Starts a probe in the project's process, and talks to it in lines of JSON over one socket.

A *probe* is code of upnotch's that times or profiles the project from inside. It runs on a *side*, which is one of the
checkouts that are compared. It times a *slice* of a few calls whenever it is asked to.

`side.failure` makes the error for a fault on a side. On the candidate's side it refuses the change, with the reason
code given. On any other it is for the user to mend.
"""

import os
import select
import socket
from collections.abc import Mapping, Sequence
from typing import Any, Self

import msgspec

from upnotch.core.errors import ReasonError
from upnotch.core.text import quote, quote_failure
from upnotch.execution.child import Finished
from upnotch.execution.side import Side

# A worker serves this many pairs, which are measurements of both sides, and is then replaced. Forks of one process
# share its hash seed, and a verdict must not rest on a single seed.
PAIRS_PER_WORKER = 3
_MAX_MESSAGE_BYTES = 16 * 2**20
_CHUNK_BYTES = 2**18
# The environment is padded by up to one page of memory.
_PAGE_BYTES = 4096

# A profiler's samples. Each has its nanoseconds, and the path and number of the project's lines, innermost first.
Stacks = list[tuple[int, list[tuple[str, int]]]]


class Message(msgspec.Struct, frozen=True):
    """One line from a probe. `event` says what has happened, and so which of the other fields are set.

    Project code shares the probe's process, so a message is data to be checked, like any other input.
    """

    event: str
    # The benchmark that the event is about, or several.
    id: str = ""
    ids: list[str] = []
    files: list[str] = []
    text: str = ""
    # Whether the probe has loaded none of the project, so that it can be forked for several pairs.
    reusable: bool = False
    # The exit code and the memory of a fork that has ended.
    code: int = 0
    peak_mem_mb: float = 0.0
    # The wall time of a slice's calls.
    ns: float = 0.0
    # That time, less any in which the machine ran something else.
    own_ns: float = 0.0
    # The wall time of the whole slice, with any set-up between the calls.
    whole_ns: float = 0.0
    # The CPU time that other threads used meanwhile.
    elsewhere_ns: float = 0.0
    # The time that it took to read the calls' results, which is long where they are computed lazily.
    read_ns: float = 0.0
    stacks: Stacks = []
    # For lines in `stacks`, each item has the path, the line, and the name and first line of its function.
    functions: list[tuple[str, int, str, int]] = []
    calls: int = 0
    allocated: int | None = None


class BenchmarkError(Exception):
    """A benchmark has failed or was skipped while the baseline commit is first measured. It is then only left out."""

    def __init__(self, report: Message) -> None:
        self.report = report


_decode = msgspec.json.Decoder(Message).decode


def layout_variables(seed: int) -> dict[str, str]:
    """Return the variables that give both sides one seed and one memory layout, and another for each seed.

    Nothing reads the padding. The environment lies on the stack, so its length shifts the addresses there, and those
    affect speed. With another length for each seed, no one lucky layout can decide a verdict.
    """
    return {"UPNOTCH_SEED": str(seed), "PYTHONHASHSEED": str(seed), "UPNOTCH_PADDING": "x" * (seed % _PAGE_BYTES)}


class Worker:
    """A running probe on one side. Leaving its `with` block ends the process."""

    def __init__(self, side: Side, argv: Sequence[str], env: Mapping[str, str], step: str = "measure") -> None:
        self.side = side
        self._socket, probes_end = socket.socketpair()
        self._buffer = bytearray()
        with probes_end:
            self.child = side.start(step, argv, env, probes_end)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.child.end()
        self._socket.close()

    def send(self, **command: Any) -> None:
        """Send the probe these fields, as one line."""
        try:
            self._socket.sendall(msgspec.json.encode(command) + b"\n")
        except OSError:
            raise self._ended() from None

    def pin(self, core: int) -> None:
        """Have the probe hold itself to this core."""
        self.send(do="pin", core=core)
        self.expect("pinned")

    def crowd(self) -> list[int]:
        """Return the ids of the probe's processes if it has started helper threads or processes, and else nothing."""
        return self.child.crowd()

    def has_message(self) -> bool:
        """Whether the probe has sent something that is not yet received. This does not wait."""
        if self._buffer:
            return True
        readable, _, _ = select.select([self._socket], [], [], 0)
        return bool(readable)

    def receive(self) -> Message:
        """Wait for the next message. It is a failure if the process ends or passes a limit first."""
        while (end := self._buffer.find(b"\n")) < 0 and len(self._buffer) < _MAX_MESSAGE_BYTES:
            try:
                chunk = self._socket.recv(_CHUNK_BYTES) if self.child.wait_for(self._socket) else b""
            except OSError:
                chunk = b""
            if not chunk:
                raise self._ended()
            self._buffer += chunk
        # A line that is too long has no end, and so is read as an empty one, which cannot be decoded.
        line = self._buffer[: max(end, 0)]
        del self._buffer[: end + 1]
        try:
            return _decode(line)
        except msgspec.DecodeError:
            raise self.side.failure("measurement_tampered", "Something else wrote to the probe's channel.") from None

    def expect(self, event: str) -> Message:
        """Return the next message, which has to be of this event."""
        message = self.receive()
        # The survey holds the baseline commit's values, so it has none while that commit is first measured.
        if message.event in ("failed", "skipped") and not self.side.facts.survey.values:
            raise BenchmarkError(message)
        if message.event != event:
            raise self.unexpected(message)
        return message

    def unexpected(self, message: Message) -> ReasonError:
        """End the probe, and return the error for a message that should not have come."""
        output = self._end().output
        if message.event in ("failed", "skipped"):
            outcome = "failed" if message.event == "failed" else "was skipped"
            text = f"{message.id} {outcome} when measured.{quote(message.text)}"
            return self.side.failure("measurement_failed", text, f"{message.text}\n{output}")
        if message.event in ("exit", "done"):
            text = f"The measuring process ended early, with code {message.code}.{quote_failure(output)}"
            return self.side.failure("measurement_failed", text, output)
        return self.side.failure("measurement_tampered", "The probe answered out of turn.")

    def _ended(self) -> ReasonError:
        """Return the error for a probe that no longer answers."""
        return self.side.failed("measurement_failed", "The measuring process", self._end())

    def _end(self) -> Finished:
        done = self.child.end()
        self.side.transcript.finished(done)
        return done


class PinnedWorker(Worker):
    """A probe that cannot choose its own core, as in Node and Go. upnotch holds all of its threads there instead."""

    # These are the cores to give back when it goes on to the next benchmark. It is empty while the probe has them.
    _all_cores: frozenset[int] = frozenset()

    def pin(self, core: int) -> None:
        self._all_cores = self._all_cores or frozenset(os.sched_getaffinity(0))
        self._hold_to({core})

    def send(self, **command: Any) -> None:
        if command.get("do") == "next" and self._all_cores:
            self._hold_to(set(self._all_cores))
            self._all_cores = frozenset()
        super().send(**command)

    def _hold_to(self, cores: set[int]) -> None:
        processes = self.child.tree()
        # `look` finds the processes and threads that are there now.
        processes.look()
        processes.pin(cores)
