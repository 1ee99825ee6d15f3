"""Watches, suspends and resumes all the processes of one child. It needs Linux's /proc."""

import contextlib
import itertools
import os
import time
from pathlib import Path

IS_VISIBLE = os.path.exists("/proc/thread-self/children")
_LONG_NS = 500_000


def walk(root: int) -> dict[int, list[str]]:
    """Each process from `root` down, parents first, with the folders of its threads."""
    pids, found = [root], {}
    for pid in pids:
        with contextlib.suppress(OSError):
            found[pid] = [f"/proc/{pid}/task/{task}" for task in os.listdir(f"/proc/{pid}/task")]
            for thread in found[pid]:
                pids += map(int, Path(thread, "children").read_bytes().split())
    return found


def _is_runnable(thread: str) -> bool:
    try:
        with open(f"{thread}/stat", "rb", buffering=0) as file:
            return file.read(200).rpartition(b")")[2][1:2] == b"R"
    except OSError:
        return False


def _works_long(thread: str) -> bool:
    try:
        used_ns, _, times = map(int, Path(thread, "schedstat").read_bytes().split())
    except OSError:
        return False
    return used_ns > times * _LONG_NS


class Tree:
    def __init__(self, root: int, depth: int) -> None:
        """The first `depth` processes from `root` down are upnotch's own."""
        self._root, self._depth = root, depth
        self._threads: list[str] = []
        self._cpu: dict[int, float] = {}
        # As `kill` takes them. A group also covers the processes that it starts before the next look.
        self._targets: set[int] = set()

    def look(self) -> bool:
        """Find the processes and threads afresh, and say whether a process has come or gone."""
        found = dict(list(walk(self._root).items())[self._depth :])
        has_changed = found.keys() != self._cpu.keys()
        self._threads = [thread for threads in reversed(found.values()) for thread in threads]
        self._cpu = {pid: self._cpu.get(pid, 0.0) for pid in found}
        self._targets = set()
        for pid in found:
            with contextlib.suppress(OSError):
                self._targets.add(pid if (group := os.getpgid(pid)) == self._root else -group)
        return has_changed

    def is_busy(self) -> bool:
        """Whether some thread is running, or waiting for a core."""
        for place, thread in enumerate(self._threads):
            if _is_runnable(thread):
                # The same one is likely to be at work next time.
                self._threads.insert(0, self._threads.pop(place))
                return True
        return False

    def is_crowded(self) -> bool:
        """Whether several threads want a core, leaving out those that only ever wake for a moment."""
        workers = (thread for thread in self._threads if _is_runnable(thread) and _works_long(thread))
        return len(list(itertools.islice(workers, 2))) == 2

    def used(self) -> float:
        """The CPU seconds since the last call, of the processes that are still there."""
        seconds = 0.0
        for pid, before in self._cpu.items():
            with contextlib.suppress(OSError):
                self._cpu[pid] = time.clock_gettime(~pid << 3 | 2)  # as clock_getcpuclockid gives it
                seconds += self._cpu[pid] - before
        return seconds

    def pin(self, cores: set[int]) -> None:
        for thread in self._threads:
            with contextlib.suppress(OSError):
                os.sched_setaffinity(int(thread.rpartition("/")[2]), cores)

    def signal(self, number: int) -> None:
        for target in self._targets:
            with contextlib.suppress(OSError):
                os.kill(target, number)
