"""Watches, suspends and resumes all the processes of one child. It needs Linux's /proc.

Two commands that are compared can take short turns, so that load on the machine hits both alike. For that, all the
processes of one are suspended while the other runs, and upnotch has to know whether they are at work.
"""

import contextlib
import itertools
import os
import time
from pathlib import Path

# Whether this system lists each thread's children. Nothing here works without that.
IS_VISIBLE = os.path.exists("/proc/thread-self/children")
# A thread that runs for less than this each time that it wakes is a timer or the like, and no worker.
_WORKERS_RUN_NS = 500_000
# A thread's state is among the first bytes of its `stat` file.
_STAT_BYTES = 200


def walk(root: int) -> dict[int, list[str]]:
    """Return each process from `root` down, parents first, with the /proc folders of its threads."""
    pids = [root]
    processes = {}
    # The list grows as the loop finds children.
    for pid in pids:
        with contextlib.suppress(OSError):
            processes[pid] = [f"/proc/{pid}/task/{task}" for task in os.listdir(f"/proc/{pid}/task")]
            for thread in processes[pid]:
                pids += map(int, Path(thread, "children").read_bytes().split())
    return processes


def _is_runnable(thread: str) -> bool:
    try:
        with open(f"{thread}/stat", "rb", buffering=0) as file:
            # The state follows the name, which is in brackets and may hold any character.
            return file.read(_STAT_BYTES).rpartition(b")")[2].startswith(b" R")
    except OSError:
        return False


def _works_long(thread: str) -> bool:
    """Whether the thread runs long, on average, each time that it gets a core."""
    try:
        used_ns, _waited_ns, wakings = map(int, Path(thread, "schedstat").read_bytes().split())
    except OSError:
        return False
    return used_ns > wakings * _WORKERS_RUN_NS


def _cpu_clock(pid: int) -> int:
    """Return the id of a process's CPU clock, as C's `clock_getcpuclockid` encodes it on Linux."""
    return ~pid << 3 | 2


class Tree:
    """The processes of one command, as they were at the last `look`."""

    def __init__(self, root: int, depth: int) -> None:
        """`root` is a process id. The first `depth` processes from there down are upnotch's own, and are left out."""
        self._root = root
        self._depth = depth
        self._threads: list[str] = []
        # This holds the CPU seconds of each process when it was last asked.
        self._cpu: dict[int, float] = {}
        # These are ids as `kill` takes them. A group, which is negative, also covers what starts before the next look.
        self._targets: set[int] = set()

    def look(self) -> bool:
        """Find the processes and threads afresh, and say whether a process has come or gone."""
        processes = dict(list(walk(self._root).items())[self._depth :])
        has_changed = processes.keys() != self._cpu.keys()
        # `is_busy` asks the threads in this order, which has the deepest processes first.
        self._threads = [thread for threads in reversed(processes.values()) for thread in threads]
        self._cpu = {pid: self._cpu.get(pid, 0.0) for pid in processes}
        self._targets = set()
        for pid in processes:
            with contextlib.suppress(OSError):
                group = os.getpgid(pid)
                # The root's own group has the supervisor in it, which has to stay awake.
                self._targets.add(pid if group == self._root else -group)
        return has_changed

    def is_busy(self) -> bool:
        """Whether some thread is running, or waiting for a core."""
        for place, thread in enumerate(self._threads):
            if _is_runnable(thread):
                # This thread is likely to be at work next time too, so it is then asked first.
                self._threads.insert(0, self._threads.pop(place))
                return True
        return False

    def is_crowded(self) -> bool:
        """Whether several threads want a core, leaving out those that only ever wake for a moment."""
        workers = (thread for thread in self._threads if _is_runnable(thread) and _works_long(thread))
        return len(list(itertools.islice(workers, 2))) == 2

    def used(self) -> float:
        """Return the CPU seconds that the processes have used since the last call. Those that have ended are missed."""
        seconds = 0.0
        for pid, before in self._cpu.items():
            with contextlib.suppress(OSError):
                self._cpu[pid] = time.clock_gettime(_cpu_clock(pid))
                seconds += self._cpu[pid] - before
        return seconds

    def pin(self, cores: set[int]) -> None:
        """Hold every thread to these cores."""
        for thread in self._threads:
            with contextlib.suppress(OSError):
                os.sched_setaffinity(int(thread.rpartition("/")[2]), cores)

    def signal(self, number: int) -> None:
        """Send the signal to all the command's processes, as SIGSTOP suspends them and SIGCONT resumes them."""
        for target in self._targets:
            with contextlib.suppress(OSError):
                os.kill(target, number)
