"""Runs a command on both sides at once, suspending and resuming them in turns of about a millisecond.

A *side* is one of the two checkouts that are compared, and turns make load hit both alike. At `Pace.CORE` they share
one core, at `Pace.SHARED` all cores, and at `Pace.APART` one runs after the other. A side that has finished still gets
its turns, so that the other has the same half of the machine from start to end.

Each side has a `SideShell` that runs its commands. The shell's `tree` is its processes, which SIGSTOP suspends and
SIGCONT resumes. Its `ran` records the present command: `code` is None until that ends, `wall` is empty until its first
turn, and `seconds` is the time that it has had.
"""

import contextlib
import os
import random
import signal
import time
from collections.abc import Iterator, Mapping, Sequence

from upnotch.execution import tree
from upnotch.execution.side import Side
from upnotch.measure.command_run import CommandRun
from upnotch.measure.pace import Pace, ThreadActivity
from upnotch.measure.side_shell import TURN_SECONDS, SideShell

# Turns are of uneven length, between these shares of the usual one, so that nothing periodic keeps step with them.
_SHORTEST_TURN_SHARE = 0.5
_LONGEST_TURN_SHARE = 1.5
# A command that runs freely is looked at ever less often, since a long command does not need many looks. The time
# between two looks grows by the time that the command has run, divided by this.
_LOOK_INTERVAL_PART = 100
# The time between two looks is never longer than this.
_LONGEST_LOOK_SECONDS = 0.1
# A command that shares the wall clock with the other side's turns gets this many times its timeout.
_TIMEOUTS_IN_TURNS = 2


@contextlib.contextmanager
def start_shells(
    commands: Mapping[Side, Sequence[str]], env: Mapping[str, str], listen: bool = True
) -> Iterator[list[SideShell]]:
    """Start a shell on each side, ready to run that side's commands. `run_next` then runs them, one at a time.

    Files that earlier runs have left are removed first. With `listen`, each command's output goes into its record.
    """
    with contextlib.ExitStack() as stack:
        for side in commands:
            side.sweep()
        shells = [stack.enter_context(SideShell(side, lines, env, listen)) for side, lines in commands.items()]
        for shell in shells:
            shell.await_start()
        yield shells
        for shell in shells:
            shell.finish()


def run_next(
    shells: Sequence[SideShell], pace: Pace, activities: Sequence[ThreadActivity], seed: int, by_yields: bool = False
) -> list[CommandRun]:
    """Run each shell's next command to its end, and add what its threads do to that side's activity.

    With `by_yields`, a turn lasts until the command itself offers it to the other side.
    """
    generator = random.Random(seed)
    order = generator.sample(shells, len(shells))
    timeouts = 1 if pace is Pace.APART and not by_yields else _TIMEOUTS_IN_TURNS
    with _on_cores(pace, seed) as cores:
        for shell, activity in zip(shells, activities, strict=True):
            shell.prepare(cores, activity, timeouts)
        if by_yields or pace is Pace.APART:
            _run_until_yields(order, pace, by_yields, timeouts)
        else:
            _run_in_forced_turns(order, pace, generator)
    return [shell.ran for shell in shells]


@contextlib.contextmanager
def _on_cores(pace: Pace, seed: int) -> Iterator[set[int] | None]:
    """Yield the cores for this pace, or None on a system where they cannot be chosen, and hold upnotch to them.

    At `Pace.CORE` that is one core. upnotch shares it, so that a side is never running while its clock is read.
    """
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


def _run_until_yields(order: list[SideShell], pace: Pace, by_yields: bool, timeouts: float) -> None:
    """Let each side run until it yields or ends, in ABBA order. Without yields, that is one side after the other."""
    # Each round reverses the order, and drops the sides whose command has an exit code.
    while order := [shell for shell in reversed(order) if shell.ran.code is None]:
        for shell in order:
            is_first_turn = not shell.ran.wall
            if is_first_turn:
                # The time limit counts from here, and not while this side was waiting for the other.
                shell.child.restart_clock(timeouts)
            shell.tree.signal(signal.SIGCONT)
            resumed_at = time.perf_counter()
            is_over = False
            while not is_over:
                seconds = TURN_SECONDS + (time.perf_counter() - resumed_at) / _LOOK_INTERVAL_PART
                is_over = shell.take_turn(pace, min(_LONGEST_LOOK_SECONDS, seconds), by_yields)
            shell.tree.signal(signal.SIGSTOP)


def _run_in_forced_turns(order: Sequence[SideShell], pace: Pace, generator: random.Random) -> None:
    """Always give the next turn to the side that has had less time, and suspend the other, until both have ended."""
    seconds_had = dict.fromkeys(order, 0.0)
    running: SideShell | None = None
    last_turn_seconds = TURN_SECONDS
    while any(shell.ran.code is None for shell in order):
        shell = min(order, key=seconds_had.__getitem__)
        if shell is not running:
            if running:
                running.tree.signal(signal.SIGSTOP)
            if shell.ran.code is None:
                shell.tree.signal(signal.SIGCONT)
            running = shell
        seconds = TURN_SECONDS * generator.uniform(_SHORTEST_TURN_SHARE, _LONGEST_TURN_SHARE)
        if shell.ran.code is None:
            shell.take_turn(pace, seconds, by_yields=False)
            seconds_had[shell] = shell.ran.seconds
            last_turn_seconds = seconds
        else:
            _stand_in(pace, last_turn_seconds)
            seconds_had[shell] += last_turn_seconds
    if running:
        running.tree.signal(signal.SIGSTOP)


def _stand_in(pace: Pace, seconds: float) -> None:
    """Keep busy through the turn of a side that has finished. Load slows this as it would have slowed that side."""
    clock = time.thread_time if pace is Pace.CORE else time.perf_counter
    until = clock() + seconds
    while clock() < until:
        pass
