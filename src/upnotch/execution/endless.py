"""Recognises a command that will never end: a server, a watcher, or a loop that only repeats itself.

A training run may be quiet for long, and may sleep, so neither is enough. Each rule needs a sign of what the command
is waiting for.
"""

import contextlib
import os
import re
import time
from collections.abc import Callable
from pathlib import Path

import psutil

from upnotch.core.text import plain
from upnotch.execution.child import Child

_LOOK_EVERY_SECONDS = 1
# A command is ended once one rule has held for this long.
_PATIENCE_SECONDS = 10
# Processes that use less than the first share of a core only wait. Below the second, they do little but print.
_IDLE_SHARE = 0.03
_LIGHT_SHARE = 0.3
# It takes this many equal lines in a row to make a loop. For a metric's line, which should be the last, fewer do.
_REPEATS = 50
_REPEATS_OF_METRIC = 8
# A loop at the end of its input reads nothing at least this often in a second.
_EMPTY_READS = 1000
_WAITS = re.compile(r"(?i)(?:watching|waiting) for (?:file )?changes|ctrl.?c to (?:quit|stop|exit)|press \w+ to")
# These are of the table in /proc/net/tcp.
_STATE_COLUMN, _INODE_COLUMN = 3, 9
_ESTABLISHED, _LISTENING = "01", "0A"


def watcher(child: Child, most_bytes: int) -> Callable[[], None]:
    """Return a function for `Child.wait`, which ends the command once it has shown itself to be endless."""
    return _Watcher(child, most_bytes).look


class _Watcher:
    def __init__(self, child: Child, most_bytes: int) -> None:
        self._child = child
        self._most_bytes = most_bytes
        self._last_look = self._since = time.monotonic()
        # These are the totals at the last look.
        self._cpu = 0.0
        self._printed = self._reads = self._bytes_read = 0
        self._last_line = ""
        self._repeats = 0

    def look(self) -> None:
        now = time.monotonic()
        if now - self._last_look < _LOOK_EVERY_SECONDS:
            return
        if self._child.printed_bytes > self._most_bytes:
            self._child.time_out(f"did not end, and has printed more than {self._most_bytes // 2**20} MB")
            return
        cause = self._cause(now - self._last_look)
        self._last_look = now
        if not cause:
            self._since = now
        elif now - self._since >= _PATIENCE_SECONDS:
            self._child.time_out(f"did not end: it {cause}")

    def _cause(self, seconds: float) -> str:
        """Return what the command has done in these last seconds, if that is what an endless one does."""
        processes = self._child.descendants()
        cpu, reads, bytes_read = _totals(processes)
        share = abs(cpu - self._cpu) / seconds
        reads_nothing = reads - self._reads > _EMPTY_READS * seconds and bytes_read == self._bytes_read
        is_quiet = self._child.printed_bytes == self._printed
        self._cpu, self._reads, self._bytes_read, self._printed = cpu, reads, bytes_read, self._child.printed_bytes
        if self._is_repeating() and share < _LIGHT_SHARE:
            return "prints the same line again and again"
        if is_quiet and reads_nothing:
            return "keeps reading from stdin, and gets no input here"
        if not is_quiet or share > _IDLE_SHARE:
            return ""
        return "says that it waits for you" if _WAITS.search(self._last_line) else _waits_for(processes)

    def _is_repeating(self) -> bool:
        stdout, stderr = self._child.new_lines()
        for line in (*stderr, *stdout):
            self._repeats = self._repeats + 1 if line == self._last_line else 1
            self._last_line = line
        return self._repeats >= (_REPEATS_OF_METRIC if plain(self._last_line).startswith("METRIC ") else _REPEATS)


def _totals(processes: list[psutil.Process]) -> tuple[float, int, int]:
    """Return the processes' CPU seconds, their calls to read, and the bytes that those have given."""
    cpu, reads, bytes_read = 0.0, 0, 0
    for process in processes:
        # Only Linux counts the reads.
        with contextlib.suppress(psutil.Error, AttributeError, ValueError):
            times = process.cpu_times()
            cpu += times.user + times.system + times.children_user + times.children_system
            counters = process.io_counters()
            reads, bytes_read = reads + counters.read_count, bytes_read + counters.read_chars
    return cpu, reads, bytes_read


def _waits_for(processes: list[psutil.Process]) -> str:
    """Say what idle processes wait for, if only someone else could bring it. A sleep and an answer both come."""
    cause = ""
    for process in processes:
        with contextlib.suppress(psutil.Error, OSError):
            if process.cmdline()[-2:] in (["sleep", "infinity"], ["sleep", "inf"]):
                return "sleeps for ever"
            if "nanosleep" in Path(f"/proc/{process.pid}/wchan").read_text():
                return ""
            descriptors = {os.readlink(link) for link in Path(f"/proc/{process.pid}/fd").iterdir()}
            states = _socket_states(process.pid, descriptors)
            if _ESTABLISHED in states:
                return ""
            if _LISTENING in states:
                cause = "serves at a port, and nobody calls"
            elif "anon_inode:inotify" in descriptors:
                cause = cause or "watches for files to change"
    return cause


def _socket_states(pid: int, descriptors: set[str]) -> set[str]:
    """Return the states of a process's TCP sockets. psutil would not look in the sandbox's network."""
    tables = [table for name in ("tcp", "tcp6") if (table := Path(f"/proc/{pid}/net/{name}")).exists()]
    rows = [line.split() for table in tables for line in table.read_text().splitlines()[1:]]
    return {row[_STATE_COLUMN] for row in rows if f"socket:[{row[_INODE_COLUMN]}]" in descriptors}
