"""Lockstep for any program: both sides run at once, and are suspended and resumed in turns of about a millisecond.

A side that has finished still gets its turns, so that the other has the same half of the machine from start to end.
"""

import bisect
import contextlib
import os
import random
import select
import signal
import socket
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

from upnotch.core.errors import ReasonError
from upnotch.core.text import quote
from upnotch.execution import shell, tree
from upnotch.execution.side import Side
from upnotch.execution.tail import KEPT_BYTES
from upnotch.measure.pace import Pace, ThreadActivity

_SLICE = 0.001
_LOOK_EVERY = 16
# The shell's channel to upnotch is its stdin, which no command gets. Descriptor 3 is for `UPNOTCH_TURN`.
_SHELL = """
echo 0 >&0
for step; do read -r _; /bin/sh -c "$step" </dev/null 3>&1; code=$?; echo $code >&0; done
read -r _; exit $code
"""
_YIELD = b"\0"


@dataclass
class CommandRun:
    """One command on one side."""

    code: int | None = None
    printed: bytearray = field(default_factory=bytearray)
    # The wall clock, and the time that the command had had by then, at the start and the end of each turn.
    wall: list[float] = field(default_factory=list)
    own: list[float] = field(default_factory=list)
    # How many bytes it had printed by which time of the wall clock.
    marks: list[tuple[int, float]] = field(default_factory=list)
    # The CPU time that was seen, which misses a process's last moment; and the time with no thread at work.
    used: float = 0.0
    waited: float = 0.0

    @property
    def output(self) -> str:
        # One character for each byte, so that a place in it is a place in `marks`.
        return self.printed.decode("ascii", errors="replace")

    @property
    def text(self) -> str:
        return self.printed.decode(errors="replace")

    @property
    def seconds(self) -> float:
        return self.own[-1]

    def share(self, timed: float = float("inf"), until: int | None = None) -> float:
        """The part of a runner's own timing that was the command's: the factor for what it reports.

        That timing took `timed` seconds by its clock, and ended when it printed the character at `until`.
        """
        end = self.wall[-1] if until is None else self.marks[bisect.bisect(self.marks, (until + 1,))][1]
        start = max(self.wall[0], end - timed)
        return (self._own_at(end) - self._own_at(start)) / (end - start) if end > start else 1.0

    def _own_at(self, moment: float) -> float:
        n = min(max(bisect.bisect(self.wall, moment), 1), len(self.wall) - 1)
        part = (moment - self.wall[n - 1]) / (self.wall[n] - self.wall[n - 1] or 1)
        return self.own[n - 1] + min(part, 1) * (self.own[n] - self.own[n - 1])


class SideShell:
    """A shell on one side, which runs its commands one at a time."""

    def __init__(self, side: Side, commands: Sequence[str], env: Mapping[str, str], listens: bool = True) -> None:
        """Unless it `listens`, the output is in the finished child, and not in each `CommandRun`."""
        self.side, self.ran, self.habits = side, CommandRun(), ThreadActivity()
        self._control, stdin = socket.socketpair()
        self._output, stdout = socket.socketpair()
        self._channels = [self._control, *[self._output] * listens]
        self._has_yielded = False
        self._checked = 0.0
        with stdin, stdout:
            argv = ["/bin/sh", "-c", _SHELL, "sh", *map(shell.for_sh, commands)]
            self.child = side.start("measure", argv, env, stdin, stdout if listens else None)
        self.tree = self.child.tree()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.child.end()
        self._control.close()
        self._output.close()

    def await_start(self) -> None:
        if not (self.child.wait_for(self._control) and self._control.recv(10)):
            raise self._ended()

    def begin(self, cores: set[int] | None, habits: ThreadActivity, patience: float) -> None:
        self.ran, self.habits = CommandRun(), habits
        self.tree.look()
        self.tree.used()
        self.tree.signal(signal.SIGSTOP)
        if cores:
            self.tree.pin(cores)
        self.child.restart_clock(patience)

    def play(self, pace: Pace, seconds: float, by_yields: bool) -> bool:
        """Let it run for so long, and say whether it has offered its turn or ended."""
        ran, started, is_resumed = self.ran, time.perf_counter(), self._has_yielded
        try:
            if not ran.wall or self._has_yielded:
                (self._output if ran.wall else self._control).send(b"\n")
        except OSError:
            raise self._ended() from None
        self._has_yielded = False
        while ran.code is None and not self._has_yielded and (left := started + seconds - time.perf_counter()) > 0:
            self._listen(left, by_yields)
        ended = time.perf_counter()
        if pace is Pace.APART and ran.wall and not is_resumed:
            started = ran.wall[-1]  # it ran on while upnotch looked at it
        charge = self._charge(pace, ended - started) if tree.IS_VISIBLE else ended - started
        before = ran.own[-1] if ran.own else 0.0
        ran.wall += started, ended
        ran.own += before, before + charge
        if ended > self._checked + 0.1:
            self._checked = ended
            if self.child.is_past_a_limit():
                raise self._ended()
        return ran.code is not None or self._has_yielded

    def _listen(self, seconds: float, by_yields: bool) -> None:
        ran, ready = self.ran, select.select(self._channels, [], [], seconds)[0]
        if self._output in ready:
            now, chunk = time.perf_counter(), self._output.recv(2**18)
            if not chunk:
                raise self._ended()
            self._has_yielded = by_yields and chunk.endswith(_YIELD)
            ran.printed += chunk[: len(chunk) - self._has_yielded]
            ran.marks.append((len(ran.printed), now))
            if len(ran.printed) > KEPT_BYTES:
                raise self.side.failure("measurement_failed", f"It printed over 8 MB when measured.{quote(ran.text)}")
        elif ready:
            if not (code := self._control.recv(10).strip()).isdigit():
                raise self._ended()
            ran.code = int(code)

    def _charge(self, pace: Pace, wall: float) -> float:
        """Look at its threads, and return the time that the turn counts for."""
        habits, used = self.habits, self.tree.used()
        is_busy, has_changed = self.tree.is_busy(), False
        if not is_busy or used < wall / 2 or pace is Pace.APART or not habits.looks % _LOOK_EVERY:
            has_changed = self.tree.look()
            is_busy, used = is_busy or self.tree.is_busy(), used + self.tree.used()
        is_over = self.ran.code is not None or self._has_yielded
        is_waiting = not (is_busy or has_changed or is_over)
        habits.looks += 1
        habits.waiting += is_waiting
        if pace is Pace.APART:
            habits.wall += wall
            habits.used += used
            habits.crowded += wall * self.tree.is_crowded()
        self.ran.used += used
        self.ran.waited += wall * is_waiting
        if pace is not Pace.CORE:
            return wall
        # What a process used just before its end cannot be read any more.
        return max(used, min(wall, 2 * _SLICE)) if has_changed or is_over else used + wall * is_waiting

    def _ended(self) -> ReasonError:
        done = self.child.end()
        self.side.transcript.finished(done)
        shown = quote(f"{self.ran.text}\n{done.output}")
        return self.side.failed("measurement_failed", "The measured command", done, shown)

    def leave(self) -> None:
        """After its last command."""
        self.tree.signal(signal.SIGCONT)
        self._control.shutdown(socket.SHUT_WR)
        self.child.wait()


@contextlib.contextmanager
def start_shells(
    commands: Mapping[Side, Sequence[str]], env: Mapping[str, str], listen: bool = True
) -> Iterator[list[SideShell]]:
    with contextlib.ExitStack() as stack:
        for side in commands:
            side.sweep()
        found = [stack.enter_context(SideShell(side, own, env, listen)) for side, own in commands.items()]
        for player in found:
            player.await_start()
        yield found
        for player in found:
            player.leave()


@contextlib.contextmanager
def _on_cores(pace: Pace, seed: int) -> Iterator[set[int] | None]:
    """upnotch shares the one core, so that a side is never running while its clock is read."""
    if not tree.IS_VISIBLE:
        yield None
        return
    cores = os.sched_getaffinity(0)
    chosen = {sorted(cores)[seed % len(cores)]} if pace is Pace.CORE else cores
    os.sched_setaffinity(0, chosen)
    try:
        yield chosen
    finally:
        os.sched_setaffinity(0, cores)


def run_next(
    sides: Sequence[SideShell], pace: Pace, habits: Sequence[ThreadActivity], seed: int, by_yields: bool = False
) -> list[CommandRun]:
    """Run each side's next command. With `by_yields`, a turn lasts until the command itself offers it."""
    dice = random.Random(seed)
    order = dice.sample(sides, len(sides))
    with _on_cores(pace, seed) as cores:
        for player, own in zip(sides, habits, strict=True):
            player.begin(cores, own, patience=1 if pace is Pace.APART and not by_yields else 2)
        if by_yields or pace is Pace.APART:
            _by_offers(order, pace, by_yields)
        else:
            _by_force(order, pace, dice)
    return [player.ran for player in sides]


def _by_offers(order: list[SideShell], pace: Pace, by_yields: bool) -> None:
    while order := [player for player in reversed(order) if player.ran.code is None]:
        for player in order:
            if not player.ran.wall:
                player.child.restart_clock(2 if by_yields else 1)
            player.tree.signal(signal.SIGCONT)
            since = time.perf_counter()
            # Ever fewer looks, since a long command does not need many.
            while not player.play(pace, min(0.1, _SLICE + (time.perf_counter() - since) / 100), by_yields):
                pass
            player.tree.signal(signal.SIGSTOP)


def _by_force(order: Sequence[SideShell], pace: Pace, dice: random.Random) -> None:
    had, running, latest = dict.fromkeys(order, 0.0), None, _SLICE
    while any(player.ran.code is None for player in order):
        player = min(order, key=had.__getitem__)
        if player is not running:
            if running:
                running.tree.signal(signal.SIGSTOP)
            if player.ran.code is None:
                player.tree.signal(signal.SIGCONT)
            running = player
        # Of uneven length, so that nothing periodic keeps step with them.
        seconds = _SLICE * dice.uniform(0.5, 1.5)
        if player.ran.code is None:
            player.play(pace, seconds, by_yields=False)
            had[player], latest = player.ran.seconds, seconds
        else:
            had[player] += _stand_in(pace, latest)
    if running:
        running.tree.signal(signal.SIGSTOP)


def _stand_in(pace: Pace, seconds: float) -> float:
    """Work through the turn of a side that has finished. Load slows this as it would have slowed that side."""
    clock = time.thread_time if pace is Pace.CORE else time.perf_counter
    until = clock() + seconds
    while clock() < until:
        pass
    return seconds
