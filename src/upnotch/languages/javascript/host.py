"""Starts a *host* in one checkout (a *side*), and sends commands to the probe that times its benchmarks.

A host runs benchmark files: `probes/vitest_host.mjs` under vitest, and `probes/script_host.mjs` as plain scripts.
Commands and events are lines of JSON, which the base class `Worker` sends and receives. Each benchmark file gets a
fresh process. That process stops at each benchmark with the event `at`, and takes commands for the benchmark until it
is told `next`. The event `done` ends the file.
"""

import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from upnotch.core.errors import ReasonError
from upnotch.core.text import quote, trouble
from upnotch.execution.side import Side
from upnotch.languages.javascript import PROBES, START_NODE, arguments, node
from upnotch.measure.selection import fresh_seed
from upnotch.measure.worker import Message, PinnedWorker, layout_variables

# Where a warm-up is for a time alone, this stands for any number of calls.
_UNLIMITED_CALLS = 2**40
# A warm-up by calls ends early once it has taken this many times as long as was planned.
_WARM_UP_OVERRUN_FACTOR = 3
_QUOTED_OUTPUT_LINES = 6


class Host(PinnedWorker):
    """A host that runs on one side. Its first event is `ready`, with the benchmark files."""

    def __init__(self, side: Side, env: Mapping[str, str] | None = None) -> None:
        """Start the host with these further variables, after removing what earlier measurements have left."""
        argv = [*START_NODE, *_host_arguments(side)]
        side.sweep()
        # `layout_variables` sets UPNOTCH_SEED, and pads the environment so that the memory layout varies with the seed.
        super().__init__(side, argv, {**layout_variables(fresh_seed()), **(env or {})})
        # This is the benchmark file that was opened last.
        self.file = ""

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
        fill `ns` at that speed, so that both sides make the same number. A side that is clearly faster makes more.
        """
        if baseline_call_ns:
            self.send(do="warm", calls=round(ns / baseline_call_ns), usual_ns=ns, ns=_WARM_UP_OVERRUN_FACTOR * ns)
        else:
            self.send(do="warm", calls=_UNLIMITED_CALLS, usual_ns=ns, ns=ns)

    def send(self, **command: Any) -> None:
        """Send a command, and start the time limit afresh."""
        self.child.restart_clock()
        super().send(**command)

    def crowd(self) -> list[int]:
        """Return the ids of the host's processes if it has helper threads or processes, and else nothing.

        The esbuild of vite or tsx is left out, since every benchmark would otherwise seem to start a helper. The
        caller suspends these processes while the other side is timed.
        """
        return [pid for pid in super().crowd() if not _is_esbuild(pid)]

    def unexpected(self, message: Message) -> ReasonError:
        """Return the error for an event that came out of turn. `done` means that the file's process has died."""
        if message.event != "done":
            return super().unexpected(message)
        done = self.child.end()
        self.side.transcript.finished(done)
        details = quote(message.text) + trouble(done.output, _QUOTED_OUTPUT_LINES)
        return self.side.failure("measurement_failed", f"The process that measures {self.file} ended early.{details}")


def _host_arguments(side: Side) -> list[str]:
    """Return the host's script and its arguments."""
    measure = side.config.measure
    if measure.kind == "vitest":
        folder, args = arguments.split_off_root(measure.args, ("--root", "-r"))
        # vitest has to be installed in the user's working tree, from which `carry` brings it into the checkout.
        node.require_vitest(side.context.source.root, folder, side.config.carry)
        return [str(PROBES / "vitest_host.mjs"), folder, *args]
    folder, args = arguments.split_off_root(measure.args)
    scripts = arguments.read_scripts(args)
    return [str(PROBES / "script_host.mjs"), folder, json.dumps(scripts._asdict())]


def _is_esbuild(pid: int) -> bool:
    """Whether the process runs the program of an installed esbuild."""
    try:
        program = Path(f"/proc/{pid}/exe").readlink()
    except OSError:
        return False
    return program.name == "esbuild" and "node_modules" in program.parts
