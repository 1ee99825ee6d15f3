"""Pauses busy agents while this machine measures. One that waits for its model goes on, since it disturbs nothing."""

import contextlib
import fcntl
import signal
import threading
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence

import psutil

from upnotch.core.home import measure_lock
from upnotch.loop.agents.base import AgentError

_TICK_SECONDS = 0.05
# During a measurement all agents together get this share of a core, which keeps their connections alive.
_SHARE = 0.1
# The CPU seconds that an agent can save up, and the share of a core under which it saves between measurements.
_BURST, _IDLE = 0.1, 0.5


class Leash:
    """The hold that other threads have on one turn."""

    def __init__(self) -> None:
        # Of the agent's supervisor.
        self.pid: int | None = None
        self.is_cancelled = False
        self.paused: list[psutil.Process] = []
        self.used, self.credit = 0.0, _BURST
        self._watched = time.monotonic()

    def watch(self, pid: int) -> float:
        """See `Turn.watch`."""
        if self.is_cancelled:
            raise AgentError("The turn was cut off.")
        self.pid, before, self._watched = pid, self._watched, time.monotonic()
        return self._watched - before if self.paused else 0

    def pause(self, processes: Sequence[psutil.Process]) -> None:
        """Exactly these. Parents stop first and go on last, so that no shell sees its child stopped."""
        going = [process for process in reversed(self.paused) if process not in processes]
        for number, some in ((signal.SIGCONT, going), (signal.SIGSTOP, processes)):
            for process in some:
                with contextlib.suppress(psutil.Error):
                    process.send_signal(number)
        self.paused = list(processes)


class Hush:
    def __init__(self) -> None:
        self.leashes: set[Leash] = set()
        # The CPU seconds of all agents so far.
        self.used = 0.0
        self._silenced = 0
        self._lock = threading.Lock()
        self._ticked = time.monotonic()
        # Each process and its parent. Asking the system for them all at every tick would itself be a disturbance.
        self._known: dict[int, tuple[psutil.Process, int]] = {}

    @contextlib.contextmanager
    def keeping(self) -> Iterator[None]:
        over = threading.Event()

        def keep() -> None:
            while not over.wait(_TICK_SECONDS):
                self._tick()
            for leash in list(self.leashes):
                leash.pause([])

        keeper = threading.Thread(target=keep, daemon=True)
        keeper.start()
        try:
            yield
        finally:
            over.set()
            keeper.join()

    @contextlib.contextmanager
    def silence(self) -> Iterator[None]:
        """Every agent is paused, busy or not."""
        self._silenced += 1
        try:
            self._tick()
            yield
        finally:
            self._silenced -= 1

    def _tick(self) -> None:
        with self._lock:
            before, self._ticked = self._ticked, time.monotonic()
            leashes, children, measuring = list(self.leashes), self._children(), _is_measuring()
            for leash in leashes:
                crew = [leash.pid] if leash.pid and leash.pid in self._known else []
                for pid in crew:
                    crew += children[pid]
                processes = [self._known[pid][0] for pid in crew]
                used = max(0.0, sum(map(_cpu_seconds, processes)) - leash.used)
                leash.used, self.used = leash.used + used, self.used + used
                earned = (self._ticked - before) * (_SHARE / len(leashes) if measuring else _IDLE)
                leash.credit = min(_BURST, leash.credit + earned - used)
                if not measuring:
                    leash.credit = max(0.0, leash.credit)
                # Never the supervisor, which has to end the others if upnotch is killed.
                leash.pause(processes[1:] if self._silenced or leash.credit < 0 else [])

    def _children(self) -> defaultdict[int, list[int]]:
        pids, children = set(psutil.pids()), defaultdict(list)
        living = pids | {0}
        self._known = {pid: seen for pid, seen in self._known.items() if pid in pids and seen[1] in living}
        for pid in pids:
            with contextlib.suppress(psutil.Error, OSError):
                if pid not in self._known:
                    process = psutil.Process(pid)
                    self._known[pid] = process, process.ppid()
                children[self._known[pid][1]].append(pid)
        return children


def _cpu_seconds(process: psutil.Process) -> float:
    """With those of its children that have ended."""
    try:
        return float(sum(process.cpu_times()[:4]))
    except psutil.Error:
        return 0


def _is_measuring() -> bool:
    """By the machine's lock, so that a Ray node on this machine counts too."""
    with contextlib.suppress(FileNotFoundError), measure_lock().open() as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False
