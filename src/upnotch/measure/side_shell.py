"""A shell on one side that runs a list of commands, each when it is told to, and accounts for the time of each turn.

A *side* is one of the two checkouts that are compared. `turns.py` lets their commands run in *turns* of about a
millisecond, so that load hits both alike. The *pace* says how they share the machine:

- `Pace.APART`: one side runs after the other. A turn is then only the time between two looks at its threads.
- `Pace.SHARED`: the sides take turns on all cores, and a turn counts for its wall time.
- `Pace.CORE`: the sides take turns on one core, and a turn counts for its CPU time, so other load drops out.

The code that runs during a turn or between two is part of every measurement, so it does as little as it can.
"""

import select
import signal
import socket
import time
from collections.abc import Mapping, Sequence
from typing import Self

from upnotch.core.errors import ReasonError
from upnotch.core.text import quote, quote_failure
from upnotch.execution import shell, tree
from upnotch.execution.side import Side
from upnotch.execution.tail import KEPT_BYTES
from upnotch.measure.command_run import CommandRun
from upnotch.measure.pace import Pace, ThreadActivity

# The usual length of a turn.
TURN_SECONDS = 0.001
# Finding a side's processes and threads afresh is slow, so for a busy side it is done only once in this many turns.
_LOOK_EVERY = 16
# The command's limits on time, output and memory are checked at most this often.
_LIMITS_CHECK_SECONDS = 0.1
# The shell says that it has started, runs each argument when a line arrives, and answers with its exit code. Its
# channel to upnotch is its stdin, which no command gets. Descriptor 3 is a copy of stdout. A command that yields uses
# it, and finds its number in `UPNOTCH_TURN`.
_SHELL_SCRIPT = """
echo 0 >&0
for step; do read -r _; /bin/sh -c "$step" </dev/null 3>&1; code=$?; echo $code >&0; done
read -r _; exit $code
"""
_CODE_BYTES = 10
_CHUNK_BYTES = 2**18
# A command may end its turn itself. It yields by printing this byte, and then waits for one to come back.
_YIELD = b"\0"


class SideShell:
    """The shell of one side. Leaving its `with` block ends it, with all that it has started.

    If it `listens`, each command's output goes into its `CommandRun`. Otherwise `child.end()` returns it all.
    """

    def __init__(self, side: Side, commands: Sequence[str], env: Mapping[str, str], listens: bool = True) -> None:
        self.side = side
        # The record of the present command.
        self.ran = CommandRun()
        self._activity = ThreadActivity()
        self._control, stdin = socket.socketpair()
        self._output, stdout = socket.socketpair()
        self._channels = [self._control, self._output] if listens else [self._control]
        self._has_yielded = False
        self._limits_checked_at = 0.0
        with stdin, stdout:
            argv = ["/bin/sh", "-c", _SHELL_SCRIPT, "sh", *map(shell.for_sh, commands)]
            self.child = side.start("measure", argv, env, stdin, stdout if listens else None)
        # The shell's processes. `look` finds them afresh, and `used` returns their CPU seconds since its last call.
        self.tree = self.child.tree()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.child.end()
        self._control.close()
        self._output.close()

    def await_start(self) -> None:
        """Wait until the shell is ready for its first command."""
        if not (self.child.wait_for(self._control) and self._control.recv(_CODE_BYTES)):
            raise self._ended()

    def prepare(self, cores: set[int] | None, activity: ThreadActivity, timeouts: float) -> None:
        """Suspend the shell ahead of its next command, which gets `cores` and `timeouts` times the usual timeout.

        What the command's threads do is added to `activity`.
        """
        self.ran = CommandRun()
        self._activity = activity
        self.tree.look()
        # This reading is dropped, so that the next one counts from here.
        self.tree.used()
        self.tree.signal(signal.SIGSTOP)
        if cores:
            self.tree.pin(cores)
        self.child.restart_clock(timeouts)

    def take_turn(self, pace: Pace, seconds: float, by_yields: bool) -> bool:
        """Watch the command for up to `seconds`, and return whether it has yielded or ended.

        The caller resumes the side before, and suspends it after. The first turn starts the command. With `by_yields`,
        the command may end the turn itself, by printing `_YIELD`.
        """
        ran = self.ran
        started = time.perf_counter()
        had_yielded = self._has_yielded
        try:
            # A line to the shell starts the command, if it has had no turn yet. A line to a command that has yielded
            # lets it go on.
            if not ran.wall:
                self._control.send(b"\n")
            elif had_yielded:
                self._output.send(b"\n")
        except OSError:
            raise self._ended() from None
        self._has_yielded = False
        while ran.code is None and not self._has_yielded:
            seconds_left = started + seconds - time.perf_counter()
            if seconds_left <= 0:
                break
            self._listen(seconds_left, by_yields)
        ended = time.perf_counter()
        if pace is Pace.APART and ran.wall and not had_yielded:
            # The command ran on while upnotch looked at it, so this turn began where the last one ended.
            started = ran.wall[-1]
        # `tree.IS_VISIBLE` says that this system lets upnotch watch processes, which takes Linux's /proc.
        charged = self._charge(pace, ended - started) if tree.IS_VISIBLE else ended - started
        charged_before = ran.own[-1] if ran.own else 0.0
        # Each list gets two items, for the turn's start and its end. `wall` has the wall clock, and `own` the total
        # time that was charged to the command by then.
        ran.wall += started, ended
        ran.own += charged_before, charged_before + charged
        if ended > self._limits_checked_at + _LIMITS_CHECK_SECONDS:
            self._limits_checked_at = ended
            if self.child.is_past_a_limit():
                raise self._ended()
        return ran.code is not None or self._has_yielded

    def _listen(self, seconds: float, by_yields: bool) -> None:
        """Wait for up to `seconds`, and take in one piece of output or else the exit code."""
        ran = self.ran
        ready, _, _ = select.select(self._channels, [], [], seconds)
        if self._output in ready:
            now = time.perf_counter()
            chunk = self._output.recv(_CHUNK_BYTES)
            if not chunk:
                raise self._ended()
            self._has_yielded = by_yields and chunk.endswith(_YIELD)
            ran.printed += chunk.removesuffix(_YIELD) if self._has_yielded else chunk
            ran.marks.append((len(ran.printed), now))
            if len(ran.printed) > KEPT_BYTES:
                raise self.side.failure("measurement_failed", f"It printed over 8 MB when measured.{quote(ran.text)}")
        elif ready:
            code = self._control.recv(_CODE_BYTES).strip()
            if not code.isdigit():
                raise self._ended()
            ran.code = int(code)

    def _charge(self, pace: Pace, wall: float) -> float:
        """Return the seconds that a turn of `wall` seconds counts for, and note what the side's threads did in it.

        At `Pace.CORE` a turn counts for its CPU time and any waiting. At the other paces it counts for `wall`. The
        notes go into the `ThreadActivity` from which later paces are chosen.
        """
        activity = self._activity
        used = self.tree.used()
        # A side is busy if some thread of it runs or waits for a core, and crowded if several working threads do.
        is_busy = self.tree.is_busy()
        has_process_come_or_gone = False
        # A side that seems idle may be at work in a process that is not known yet.
        if not is_busy or used < wall / 2 or pace is Pace.APART or activity.looks % _LOOK_EVERY == 0:
            has_process_come_or_gone = self.tree.look()
            is_busy = is_busy or self.tree.is_busy()
            used += self.tree.used()
        is_over = self.ran.code is not None or self._has_yielded
        is_waiting = not (is_busy or has_process_come_or_gone or is_over)

        activity.looks += 1
        self.ran.used += used
        if is_waiting:
            activity.waiting += 1
            self.ran.waited += wall
        if pace is Pace.APART:
            # Resuming a side wakes every thread, so parallel work is judged only where the side runs freely.
            activity.wall += wall
            activity.used += used
            if self.tree.is_crowded():
                activity.crowded += wall

        if pace is not Pace.CORE:
            return wall
        if has_process_come_or_gone or is_over:
            # The CPU time that a process used just before its end cannot be read any more, so the wall time stands in
            # for it. The wall time may include other load, so it counts for at most two usual turns.
            return max(used, min(wall, 2 * TURN_SECONDS))
        # A side that sleeps or waits for input uses no CPU time, and is charged the wall time for that.
        return used + wall if is_waiting else used

    def _ended(self) -> ReasonError:
        """End the shell, and return the error to raise when it has died or passed a limit."""
        done = self.child.end()
        self.side.transcript.finished(done)
        shown = quote_failure(f"{self.ran.text}\n{done.output}")
        return self.side.failed("measurement_failed", "The measured command", done, shown)

    def finish(self) -> None:
        """Let the shell exit by itself after its last command, and wait for that."""
        self.tree.signal(signal.SIGCONT)
        self._control.shutdown(socket.SHUT_WR)
        self.child.wait()
