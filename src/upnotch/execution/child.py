"""A child process with a deadline, bounded output, and no survivors.

Every command of the project's, and every agent, runs as a `Child`. It may hang, flood its output or leave processes
behind, and none of that may stall a run or disturb the next measurement. A probe is a program of upnotch's own that
runs the project's benchmarks and is talked to over a socket.
"""

import contextlib
import select
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, NamedTuple, Self

import psutil

from upnotch.execution import tree
from upnotch.execution.relay import Relay
from upnotch.execution.services import Service
from upnotch.execution.tail import KEPT_BYTES, Tail

_SUPERVISOR = Path(__file__).parent / "programs" / "supervisor.py"
# A command that prints more than this is ended.
FLOOD_BYTES = 2**30
# The machine is short of memory when less than this share of it is free.
_LEAST_FREE_MEMORY_SHARE = 0.05
# A command is then ended if it holds more than this share.
_GREEDY_MEMORY_SHARE = 0.25
_POLL_SECONDS = 0.1
# The supervisor has this long to end the command and report, before it is killed too.
_SUPERVISOR_SECONDS = 5
_REPORT_BYTES = 100
# `Finished.output` has this much of the end of each stream.
_QUOTABLE_CHARACTERS = 100_000
# A probe loads the project once, and forks to do the work. So if the project starts nothing, there are two threads:
# that of the first process, and that of the fork.
_THREADS_OF_A_PLAIN_PROBE = 2


class _Report(NamedTuple):
    """What the supervisor says of a command that has ended."""

    code: int
    wall_ns: int = 0
    peak_bytes: int = 0
    cpu_ns: int = 0
    left_running: int = 0


@dataclass(frozen=True)
class Finished:
    """A command that has ended."""

    code: int
    stdout: str
    stderr: str
    seconds: float
    peak_mem_mb: float
    # The digest covers all of stdout. Where the output is `truncated`, the texts above are only its end.
    stdout_digest: str
    truncated: bool
    timed_out: bool
    # This says why upnotch ended the process. It is empty if the process ended by itself.
    killed: str
    cpu_seconds: float = 0.0
    # Whether some process that the command started was still running when it ended. Only Linux can tell.
    left_running: bool = False
    # The services of this machine that it reached through a relay.
    services: Sequence[Service] = ()
    # The shell command that ran, if it was one.
    command: str = ""
    # What a probe inside its processes has reported, if it was watched.
    events: Sequence[Mapping[str, object]] = ()

    @property
    def ok(self) -> bool:
        return self.code == 0 and not self.killed

    @property
    def output(self) -> str:
        """The end of stdout, and then the end of stderr."""
        streams = (stream for stream in (self.stdout, self.stderr) if stream.strip())
        return "\n".join(stream[-_QUOTABLE_CHARACTERS:].rstrip() for stream in streams)

    @property
    def ending(self) -> str:
        """How the command ended, in words that follow its name, such as "exited with 1"."""
        if self.killed:
            return self.killed
        return f"was killed by signal {-self.code}" if self.code < 0 else f"exited with {self.code}"


class Child:
    """A running command. It is started through programs/supervisor.py, which times it and ends all that it starts."""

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
        """Start the command. `sandbox` is the start of a command line that confines it, or is empty.

        `steady` turns address randomisation off, so that timings repeat. The `relay` passes connections out of the
        sandbox, and is closed when the command has ended.
        """
        # The supervisor ends the command when this socket closes, as it does if upnotch is killed. The socket becomes
        # readable when the command has ended, since the supervisor writes its report to it.
        self._lifeline, supervisors_end = socket.socketpair()
        self._relay = relay
        descriptors = [supervisors_end.fileno()]
        words = [sys.executable, "-I", "-S", str(_SUPERVISOR), str(supervisors_end.fileno()), str(int(steady)), *argv]
        if relay:
            descriptors.append(relay.inner.fileno())
            words = [*relay.words, *words]
        # This process closes its copies of the child's ends as soon as the child has them.
        with supervisors_end, relay.inner if relay else contextlib.nullcontext():
            self._process = subprocess.Popen(
                [*sandbox, *words],
                cwd=cwd,
                env=env,
                stdin=stdin.fileno() if stdin else subprocess.DEVNULL,
                stdout=stdout.fileno() if stdout else subprocess.PIPE,
                stderr=subprocess.PIPE,
                pass_fds=descriptors,
                start_new_session=True,
            )
        self._stdout = Tail(self._process.stdout)
        self._stderr = Tail(self._process.stderr)
        # The first processes are upnotch's own: bubblewrap if there is a sandbox, and the supervisor.
        self._own_processes = 2 if sandbox else 1
        self._timeout = timeout
        self._late_ending = f"did not end within {timeout:g} s"
        self._killed = ""
        self._timed_out = False
        self._finished: Finished | None = None
        self.restart_clock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.end()

    def restart_clock(self, times: float = 1) -> None:
        """Set the deadline to the command's timeout from now, multiplied by `times`."""
        self._deadline = time.monotonic() + self._timeout * times

    def tree(self) -> tree.Tree:
        """Return a handle by which to watch, suspend and resume the command's processes."""
        return tree.Tree(self._process.pid, self._own_processes)

    def postpone(self, seconds: float) -> None:
        """Move the deadline, as for time in which the command was suspended."""
        self._deadline += seconds

    def time_out(self, ending: str) -> None:
        """Have the command ended as if its time were up. `ending` says why, in words that follow its name."""
        self._deadline = 0
        self._late_ending = ending

    @property
    def printed_bytes(self) -> int:
        return self._stdout.total + self._stderr.total

    @property
    def pid(self) -> int:
        return self._process.pid

    def descendants(self) -> list[psutil.Process]:
        try:
            return psutil.Process(self._process.pid).children(recursive=True)
        except psutil.Error:
            return []

    def crowd(self) -> list[int]:
        """Return the ids of a probe's processes if it has started threads or processes of its own, and else nothing.

        The caller suspends them while the other checkout is being timed, so that they cannot slow it down.
        """
        # Only Linux's /proc shows the threads.
        if not tree.IS_VISIBLE:
            return []
        processes = list(tree.walk(self._process.pid).items())[self._own_processes :]
        if sum(len(threads) for _, threads in processes) <= _THREADS_OF_A_PLAIN_PROBE:
            return []
        return [pid for pid, _ in processes]

    def new_lines(self) -> tuple[list[str], list[str]]:
        """Return the whole lines of stdout and of stderr that have come since the last call."""
        return self._stdout.new_lines(), self._stderr.new_lines()

    def first_output(self) -> tuple[str, str]:
        """Return the start of stdout and of stderr, which `Finished` lacks where they are very long."""
        return self._stdout.first.decode(errors="replace"), self._stderr.first.decode(errors="replace")

    def wait_for(self, channel: socket.socket, meanwhile: Callable[[], None] = lambda: None) -> bool:
        """Wait until `channel` can be read. Return False if the process has ended or gone past a limit first.

        `meanwhile` is called before each short wait. Memory is checked only when a wait has brought nothing.
        """
        while True:
            meanwhile()
            if self.is_past_a_limit(memory=False):
                return False
            if ready := _readable([channel, self._lifeline], _POLL_SECONDS):
                return channel in ready
            if self.is_past_a_limit():
                return False

    def is_past_a_limit(self, memory: bool = True) -> bool:
        """Whether the command has to be ended, for its time, its output or its memory. The cause is noted for `end`.

        The check of memory is slow, and `memory=False` skips it.
        """
        if time.monotonic() > self._deadline:
            self._killed = self._late_ending
            self._timed_out = True
        elif self.printed_bytes > FLOOD_BYTES:
            self._killed = "printed more than 1 GB"
        elif memory and self._exhausts_memory():
            self._killed = "was about to use all the machine's memory"
        return bool(self._killed)

    def _exhausts_memory(self) -> bool:
        memory = psutil.virtual_memory()
        if memory.available > memory.total * _LEAST_FREE_MEMORY_SHARE:
            return False
        with contextlib.suppress(psutil.Error):
            return bool(
                sum(process.memory_info().rss for process in self.descendants()) > memory.total * _GREEDY_MEMORY_SHARE
            )
        return False

    def wait(self, meanwhile: Callable[[], None] = lambda: None, grace: float = 0) -> Finished:
        """Wait for the command to end.

        `meanwhile` is called ten times a second, and ends the process by raising. With `grace`, a process that has to
        be ended first gets Ctrl+C, and that many seconds to act on it.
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
        """Send Ctrl+C to the command's processes, and wait up to `grace` seconds for it to end."""
        # The first of upnotch's own processes is the root, which is not among its descendants.
        for process in self.descendants()[self._own_processes - 1 :]:
            with contextlib.suppress(psutil.Error):
                process.send_signal(signal.SIGINT)
        _readable([self._lifeline], grace)

    def end(self) -> Finished:
        """End the command if it still runs, with all that it has started, and return how it went."""
        if self._finished:
            return self._finished
        numbers = self._stop_supervisor()
        status = self._process.wait()
        if self._relay:
            self._relay.close()
        # A supervisor that made no report has failed or was killed, which never counts as success.
        report = _Report(*numbers) if numbers else _Report(code=status or 1)
        self._finished = Finished(
            code=report.code,
            stdout=self._stdout.text(),
            stderr=self._stderr.text(),
            seconds=report.wall_ns / 1e9,
            peak_mem_mb=report.peak_bytes / 2**20,
            stdout_digest=self._stdout.digest.hexdigest(),
            truncated=max(self._stdout.total, self._stderr.total) > KEPT_BYTES,
            timed_out=self._timed_out,
            killed=self._killed,
            cpu_seconds=report.cpu_ns / 1e9,
            left_running=bool(report.left_running),
            services=sorted(self._relay.used, key=str) if self._relay else (),
        )
        return self._finished

    def _stop_supervisor(self) -> list[int]:
        """Tell the supervisor to end the command, and return the numbers of its report. If it hangs, kill them all."""
        with self._lifeline:
            with contextlib.suppress(OSError):
                self._lifeline.shutdown(socket.SHUT_WR)
            if _readable([self._lifeline], _SUPERVISOR_SECONDS):
                return [int(word) for word in self._lifeline.recv(_REPORT_BYTES).split()]
            for process in self.descendants():
                with contextlib.suppress(psutil.Error):
                    process.kill()
            self._process.kill()
            return []


def _readable(channels: list[socket.socket], seconds: float) -> list[socket.socket]:
    """Wait up to `seconds` for any of the channels to become readable, and return the readable ones."""
    readable, _, _ = select.select(channels, [], [], seconds)
    return readable
