"""A child process with a deadline, bounded output, and no survivors."""

import contextlib
import hashlib
import os
import select
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Self

import psutil

from upnotch.execution import tree
from upnotch.execution.services import Relay, Service

_SUPERVISOR = Path(__file__).parent / "programs" / "supervisor.py"
KEPT_BYTES = 8 * 2**20
FLOOD_BYTES = 2**30
_MEMORY_FLOOR = 0.05


@dataclass(frozen=True)
class Finished:
    code: int
    stdout: str
    stderr: str
    seconds: float
    peak_mem_mb: float
    stdout_digest: str
    truncated: bool
    timed_out: bool
    # Why upnotch ended the process, if it did.
    killed: str
    cpu_seconds: float = 0.0
    # Whether some process that the command started was still running when it ended. Only Linux can tell.
    left_running: bool = False
    # The services of this machine that it reached through a relay.
    services: Sequence[Service] = ()
    # The shell command that ran, if it was one.
    command: str = ""

    @property
    def ok(self) -> bool:
        return self.code == 0 and not self.killed

    @property
    def output(self) -> str:
        return "\n".join(stream[-100_000:].rstrip() for stream in (self.stdout, self.stderr) if stream.strip())

    @property
    def ending(self) -> str:
        return self.killed or (f"was killed by signal {-self.code}" if self.code < 0 else f"exited with {self.code}")


class _Tail(threading.Thread):
    """Drains a pipe and keeps its end."""

    def __init__(self, pipe: IO[bytes] | None) -> None:
        super().__init__(daemon=True)
        self._pipe = pipe
        self._kept = bytearray()
        self._lock = threading.Lock()
        self._handed_out = 0
        self.total = 0
        self.digest = hashlib.sha256()
        self.start()

    def run(self) -> None:
        if not self._pipe:
            return
        with self._pipe:
            while chunk := os.read(self._pipe.fileno(), 2**18):
                self.digest.update(chunk)
                with self._lock:
                    self.total += len(chunk)
                    self._kept += chunk
                    del self._kept[:-KEPT_BYTES]

    def new_lines(self) -> list[str]:
        with self._lock:
            new = self._kept[max(0, len(self._kept) - (self.total - self._handed_out)) :]
            lines = new.split(b"\n")
            self._handed_out = self.total - (len(lines.pop()) if self.is_alive() else 0)
        return [line.decode(errors="replace") for line in lines if line]

    def text(self) -> str:
        self.join(1)
        return self._kept.decode("utf-8-sig", errors="replace")


class Child:
    def __init__(
        self,
        argv: Sequence[str],
        cwd: Path,
        env: Mapping[str, str],
        timeout: float,
        *,
        sandbox: Sequence[str] = (),
        relay: Relay | None = None,
        steady: bool = False,
        stdin: IO[bytes] | socket.socket | None = None,
        stdout: socket.socket | None = None,
    ) -> None:
        """`steady` turns address randomisation off. The `relay` is closed when the command has ended."""
        self._lifeline, theirs = socket.socketpair()
        supervisor = [sys.executable, "-I", "-S", str(_SUPERVISOR), str(theirs.fileno()), str(int(steady))]
        self._relay = relay
        with theirs, relay.inner if relay else contextlib.nullcontext():
            self._process = subprocess.Popen(
                [*sandbox, *(relay.words if relay else ()), *supervisor, *argv],
                cwd=cwd,
                env=env,
                stdin=stdin.fileno() if stdin else subprocess.DEVNULL,
                stdout=stdout.fileno() if stdout else subprocess.PIPE,
                stderr=subprocess.PIPE,
                pass_fds=[theirs.fileno(), *([relay.inner.fileno()] if relay else [])],
                start_new_session=True,
            )
        self._stdout, self._stderr = _Tail(self._process.stdout), _Tail(self._process.stderr)
        self._depth = 2 if sandbox else 1  # bubblewrap and the supervisor
        self._timeout = timeout
        self._killed = ""
        self._timed_out = False
        self._finished: Finished | None = None
        self.restart_clock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.end()

    def restart_clock(self, times: float = 1) -> None:
        self._deadline = time.monotonic() + self._timeout * times

    def tree(self) -> tree.Tree:
        return tree.Tree(self._process.pid, self._depth)

    def postpone(self, seconds: float) -> None:
        self._deadline += seconds

    @property
    def pid(self) -> int:
        return self._process.pid

    def descendants(self) -> list[psutil.Process]:
        try:
            return psutil.Process(self._process.pid).children(recursive=True)
        except psutil.Error:
            return []

    def crowd(self) -> list[int]:
        """The processes under a probe's supervisor, if there is more to them than a fork server and its one fork."""
        found = list(tree.walk(self._process.pid).items())[self._depth :] if tree.IS_VISIBLE else []
        return [pid for pid, _ in found] if sum(len(threads) for _, threads in found) > 2 else []

    def new_lines(self) -> tuple[list[str], list[str]]:
        """The whole lines of stdout and of stderr that have come since the last call."""
        return self._stdout.new_lines(), self._stderr.new_lines()

    def wait_for(self, channel: socket.socket, meanwhile: Callable[[], None] = lambda: None) -> bool:
        """Wait until `channel` can be read. False if the process has ended or gone past a limit."""
        while True:
            meanwhile()
            if self.is_past_a_limit(memory=False):
                return False
            if ready := select.select([channel, self._lifeline], [], [], 0.1)[0]:
                return channel in ready
            if self.is_past_a_limit():
                return False

    def is_past_a_limit(self, memory: bool = True) -> bool:
        if time.monotonic() > self._deadline:
            self._killed, self._timed_out = f"did not end within {self._timeout:g} s", True
        elif self._stdout.total + self._stderr.total > FLOOD_BYTES:
            self._killed = "printed more than 1 GB"
        elif memory and self._exhausts_memory():
            self._killed = "was about to use all the machine's memory"
        return bool(self._killed)

    def _exhausts_memory(self) -> bool:
        memory = psutil.virtual_memory()
        if memory.available > memory.total * _MEMORY_FLOOR:
            return False
        with contextlib.suppress(psutil.Error):
            return bool(sum(process.memory_info().rss for process in self.descendants()) > memory.total / 4)
        return False

    def wait(self, meanwhile: Callable[[], None] = lambda: None, grace: float = 0) -> Finished:
        """`meanwhile` is called ten times a second, and ends the process by raising.

        With `grace`, a process that has to be ended first gets Ctrl+C, and that many seconds to act on it.
        """
        if self._finished:
            return self._finished
        with self:
            try:
                self.wait_for(self._lifeline, meanwhile)
            finally:
                if grace:
                    self._interrupt(grace)
        return self.end()

    def _interrupt(self, grace: float) -> None:
        for process in self.descendants()[self._depth - 1 :]:
            with contextlib.suppress(psutil.Error):
                process.send_signal(signal.SIGINT)
        select.select([self._lifeline], [], [], grace)

    def end(self) -> Finished:
        if self._finished:
            return self._finished
        with contextlib.suppress(OSError):
            self._lifeline.shutdown(socket.SHUT_WR)
        if select.select([self._lifeline], [], [], 5)[0]:
            report = self._lifeline.recv(100).split()
        else:
            report = []
            for process in self.descendants():
                with contextlib.suppress(psutil.Error):
                    process.kill()
            self._process.kill()
        self._lifeline.close()
        status = self._process.wait()
        if self._relay:
            self._relay.close()
        code, nanoseconds, peak, cpu_ns, left_running = map(int, report) if report else (status or 1, 0, 0, 0, 0)
        self._finished = Finished(
            code=code,
            stdout=self._stdout.text(),
            stderr=self._stderr.text(),
            seconds=nanoseconds / 1e9,
            peak_mem_mb=peak / 2**20,
            stdout_digest=self._stdout.digest.hexdigest(),
            truncated=max(self._stdout.total, self._stderr.total) > KEPT_BYTES,
            timed_out=self._timed_out,
            killed=self._killed,
            cpu_seconds=cpu_ns / 1e9,
            left_running=bool(left_running),
            services=sorted(self._relay.used, key=str) if self._relay else (),
        )
        return self._finished
