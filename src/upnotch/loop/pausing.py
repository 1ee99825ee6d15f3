"""Pauses busy agents while this machine measures. An agent that only waits for its model is left running.

With several agents, some make their next change (a turn) while another's change is timed, and their use of the CPU
would disturb that timing.

Each agent has a credit of CPU seconds, which grows at a fixed rate and shrinks by what the agent uses. During a
measurement the rate is low, and an agent whose credit is below zero is stopped until it has earned that back.
"""

import contextlib
import fcntl
import signal
import threading
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import psutil

from upnotch.core.home import measure_lock
from upnotch.loop.agents.base import AgentError

_TICK_SECONDS = 0.05
# During a measurement all agents together get this share of a core, which keeps their connections alive.
_CORE_SHARE_WHILE_MEASURING = 0.1
# Between measurements, an agent saves up credit while it uses less than this share of a core.
_CORE_SHARE_BETWEEN_MEASUREMENTS = 0.5
_MOST_CREDIT_SECONDS = 0.1
# The system gives this as the parent of a process that has none.
_NO_PARENT = 0


class TurnControl:
    """Lets other threads pause or cancel the turn that an agent is taking in its own thread."""

    def __init__(self) -> None:
        # This is the supervisor, upnotch's helper process that starts the agent's program and so is the root of all its
        # processes. It is known from the first call of `watch`.
        self.pid: int | None = None
        self.is_cancelled = False
        self.cpu_seconds = 0.0
        self.credit_seconds = _MOST_CREDIT_SECONDS
        self._paused: list[psutil.Process] = []
        self._last_watched = time.monotonic()

    def watch(self, pid: int) -> float:
        """Return the seconds since the last call if the agent is paused, or else 0. Raise if the turn is cancelled.

        The agent's thread calls this ten times a second, and adds the result to its deadline.
        """
        if self.is_cancelled:
            raise AgentError("The turn was cut off.")
        self.pid = pid
        now = time.monotonic()
        elapsed = now - self._last_watched
        self._last_watched = now
        return elapsed if self._paused else 0

    def set_paused(self, processes: Sequence[psutil.Process]) -> None:
        """Stop these processes, which are listed parents first, and let all others of the turn go on."""
        # Parents stop first and go on last, so that no shell sees its child stopped.
        resumed = [process for process in reversed(self._paused) if process not in processes]
        _signal_each(resumed, signal.SIGCONT)
        _signal_each(processes, signal.SIGSTOP)
        self._paused = list(processes)


class AgentPauser:
    """Watches the CPU time of all open turns from a thread of its own, and pauses those that use too much."""

    def __init__(self) -> None:
        self.turns: set[TurnControl] = set()
        # This is the CPU time of all agents so far.
        self.cpu_seconds = 0.0
        self._requests_to_pause_all = 0
        self._lock = threading.Lock()
        self._last_tick = time.monotonic()
        self._processes = _ProcessTable()

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        """Run the watching thread during the block. At its end, every agent goes on."""
        is_over = threading.Event()

        def tick_until_over() -> None:
            while not is_over.wait(_TICK_SECONDS):
                self._tick()
            for turn in list(self.turns):
                turn.set_paused([])

        thread = threading.Thread(target=tick_until_over, daemon=True)
        thread.start()
        try:
            yield
        finally:
            is_over.set()
            thread.join()

    @contextlib.contextmanager
    def all_paused(self) -> Iterator[None]:
        """Keep every agent paused during the block, busy or not."""
        self._requests_to_pause_all += 1
        try:
            self._tick()
            yield
        finally:
            self._requests_to_pause_all -= 1

    def _tick(self) -> None:
        """Bring each turn's credit up to date, and pause or resume its processes."""
        with self._lock:
            now = time.monotonic()
            elapsed = now - self._last_tick
            self._last_tick = now
            turns = list(self.turns)
            self._processes.refresh()
            is_measuring = _is_machine_measuring()
            for turn in turns:
                processes = self._processes.tree(turn.pid)
                share = _CORE_SHARE_WHILE_MEASURING / len(turns) if is_measuring else _CORE_SHARE_BETWEEN_MEASUREMENTS
                self._update_credit(turn, processes, elapsed * share, may_owe=is_measuring)
                must_pause = self._requests_to_pause_all or turn.credit_seconds < 0
                # The first is the supervisor. It is never paused, since it has to end the others if upnotch is killed.
                turn.set_paused(processes[1:] if must_pause else [])

    def _update_credit(
        self, turn: TurnControl, processes: Sequence[psutil.Process], earned_seconds: float, may_owe: bool
    ) -> None:
        """Add what the turn has earned since the last tick to its credit, and take off what it has used.

        The credit can fall below zero, which pauses the agent, only with `may_owe`.
        """
        total_seconds = sum(_cpu_seconds(process) for process in processes)
        used_seconds = max(0.0, total_seconds - turn.cpu_seconds)
        turn.cpu_seconds += used_seconds
        self.cpu_seconds += used_seconds
        credit = min(_MOST_CREDIT_SECONDS, turn.credit_seconds + earned_seconds - used_seconds)
        turn.credit_seconds = credit if may_owe else max(0.0, credit)


class _KnownProcess(NamedTuple):
    process: psutil.Process
    parent_pid: int


class _ProcessTable:
    """The machine's processes and their parents.

    Asking the system for every parent at every tick would itself be a disturbance, so the answers are remembered.
    """

    def __init__(self) -> None:
        self._known: dict[int, _KnownProcess] = {}
        self._children: defaultdict[int, list[int]] = defaultdict(list)

    def refresh(self) -> None:
        """Forget the processes that have ended, and look up those that are new or have lost their parent."""
        pids = set(psutil.pids())
        valid_parents = pids | {_NO_PARENT}
        self._known = {
            pid: known for pid, known in self._known.items() if pid in pids and known.parent_pid in valid_parents
        }
        self._children = defaultdict(list)
        for pid in pids:
            with contextlib.suppress(psutil.Error, OSError):
                if pid not in self._known:
                    process = psutil.Process(pid)
                    self._known[pid] = _KnownProcess(process, process.ppid())
                self._children[self._known[pid].parent_pid].append(pid)

    def tree(self, root: int | None) -> list[psutil.Process]:
        """Return the process and all its descendants, parents first. There are none for an unknown process."""
        if not root or root not in self._known:
            return []
        pids = [root]
        # The list grows during the loop, so the loop visits every generation.
        for pid in pids:
            pids.extend(self._children[pid])
        return [self._known[pid].process for pid in pids]


def _signal_each(processes: Iterable[psutil.Process], number: signal.Signals) -> None:
    for process in processes:
        with contextlib.suppress(psutil.Error):
            process.send_signal(number)


def _cpu_seconds(process: psutil.Process) -> float:
    """Return the CPU time of the process and of those of its children that have ended."""
    try:
        times = process.cpu_times()
    except psutil.Error:
        return 0
    return float(times.user + times.system + times.children_user + times.children_system)


def _is_machine_measuring() -> bool:
    """Whether any process holds the lock file that upnotch takes for each measurement on this machine.

    That need not be this process: a node of a Ray cluster may be measuring here too.
    """
    with contextlib.suppress(FileNotFoundError), measure_lock().open() as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False
