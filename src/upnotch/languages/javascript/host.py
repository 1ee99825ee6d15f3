"""Starts vitest in one checkout (a *side*), and sends commands to the script that times its benchmarks.

`probes/vitest_host.mjs` is the other end. Commands and events are lines of JSON, which the base class `Worker` sends
and receives. Each benchmark file gets a fresh process. That process stops at each benchmark with the event `at`, and
takes commands for the benchmark until it is told `next`. The event `done` ends the file.
"""

import contextlib
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from upnotch.core.errors import ReasonError
from upnotch.core.text import quote, trouble
from upnotch.execution import tree
from upnotch.execution.side import Side
from upnotch.languages.javascript import PROBES, node
from upnotch.measure.selection import fresh_seed
from upnotch.measure.worker import Message, Worker, layout_variables

# The channel to upnotch moves from stdin to descriptor 9, since Node would make its stdin non-blocking.
_START_NODE = 'exec node "$@" 9<&0 </dev/null'
# Where a warm-up is for a time alone, this stands for any number of calls.
_UNLIMITED_CALLS = 2**40
# A warm-up by calls ends early once it has taken this many times as long as was planned.
_WARM_UP_OVERRUN_FACTOR = 3
_QUOTED_OUTPUT_LINES = 6


class VitestHost(Worker):
    """A vitest that runs on one side. Its first event is `ready`, with the benchmark files."""

    def __init__(self, side: Side) -> None:
        """Start vitest, after removing what earlier measurements have left in the checkout."""
        folder, args = _split_off_root(side.config.measure.args)
        # vitest has to be installed in the user's working tree, from which `carry` brings it into the checkout.
        node.require_vitest(side.context.source.root, folder, side.config.carry)
        side.sweep()
        argv = ["/bin/sh", "-c", _START_NODE, "sh", str(PROBES / "vitest_host.mjs"), folder, *args]
        # `layout_variables` sets UPNOTCH_SEED, and pads the environment so that the memory layout varies with the seed.
        super().__init__(side, argv, layout_variables(fresh_seed()))
        # This is the benchmark file that was opened last.
        self.file = ""
        # `IS_VISIBLE` is true on a system that shows a command's processes and threads in /proc, as Linux does.
        self._all_cores = os.sched_getaffinity(0) if tree.IS_VISIBLE else set()
        self._is_pinned = False

    def open(self, file: str, seed: int) -> None:
        """Start a process that runs this benchmark file. Its code finds `seed` in UPNOTCH_SEED."""
        self.file = file
        self.send(file=file, seed=seed)

    def advance_to(self, is_wanted: Callable[[str], bool]) -> Message:
        """Skip the benchmarks whose names are not wanted. Return the `at` of a wanted one, or any other event."""
        while True:
            message = self.receive()
            if message.event != "at" or is_wanted(message.id):
                return message
            self.send(do="next")

    def start_warm_up(self, ns: float, baseline_call_ns: float | None = None) -> None:
        """Start to warm up the benchmark for about `ns` nanoseconds. The event `warmed` follows.

        `baseline_call_ns` is the time of one call of the unchanged code. With it, the warm-up makes as many calls as
        fill `ns` at that speed, so that both sides make the same number.
        """
        if baseline_call_ns:
            self.send(do="warm", calls=round(ns / baseline_call_ns), ns=_WARM_UP_OVERRUN_FACTOR * ns)
        else:
            self.send(do="warm", calls=_UNLIMITED_CALLS, ns=ns)

    def send(self, **command: Any) -> None:
        """Send a command, and start the time limit afresh. `next` also gives a pinned vitest all its cores back."""
        self.child.restart_clock()
        if command.get("do") == "next" and self._is_pinned:
            self._move_to(self._all_cores)
        super().send(**command)

    def pin(self, core: int) -> None:
        """Hold vitest to one core, which both sides share while timed, until it goes on to the next benchmark."""
        self._move_to({core})

    def _move_to(self, cores: set[int]) -> None:
        """Hold all of vitest's processes to these cores. That is done from here, since Node cannot choose its own."""
        self._is_pinned = cores != self._all_cores
        processes = self.child.tree()
        # `look` finds the processes and threads that are there now.
        processes.look()
        processes.pin(cores)

    def crowd(self) -> list[int]:
        """Return the ids of vitest's processes if it has helper threads or processes, and else nothing.

        vite's esbuild is left out, since every benchmark would otherwise seem to start a helper. The caller suspends
        these processes while the other side is timed.
        """
        pids = super().crowd()
        with contextlib.suppress(OSError):
            pids = [pid for pid in pids if not _is_esbuild(pid, parent_pid=pids[0])]
        return pids

    def unexpected(self, message: Message) -> ReasonError:
        """Return the error for an event that came out of turn. `done` means that the file's process has died."""
        if message.event != "done":
            return super().unexpected(message)
        done = self.child.end()
        self.side.transcript.finished(done)
        details = quote(message.text) + trouble(done.output, _QUOTED_OUTPUT_LINES)
        return self.side.failure("measurement_failed", f"The process that measures {self.file} ended early.{details}")


def _split_off_root(args: Sequence[str]) -> tuple[str, list[str]]:
    """Return the folder that `--root` names, where vitest is installed and runs, and the other arguments."""
    words = []
    for arg in args:
        words += arg.split("=", 1) if arg.startswith("--root=") else [arg]
    for index, word in enumerate(words[:-1]):
        if word in ("--root", "-r"):
            folder, *later_words = words[index + 1 :]
            return folder, words[:index] + later_words
    return ".", words


def _is_esbuild(pid: int, parent_pid: int) -> bool:
    """Whether the process is an esbuild that this parent has started."""
    # The file reads `pid (program) state parent_pid ...`.
    pid_and_program, _, fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b") ")
    return pid_and_program.endswith(b"(esbuild") and int(fields.split()[1]) == parent_pid
