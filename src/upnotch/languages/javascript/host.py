"""upnotch's end of a running vitest. Each benchmark file gets a fresh process, which answers as a live probe does."""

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

# Node would make its stdin non-blocking.
_START = 'exec node "$@" 9<&0 </dev/null'


def _arguments(args: Sequence[str]) -> tuple[str, list[str]]:
    """The folder that `--root` names, where vitest is installed and runs, and the other arguments."""
    words = [part for word in args for part in (word.split("=", 1) if word.startswith("--root=") else [word])]
    at = next((n for n, word in enumerate(words[:-1]) if word in ("--root", "-r")), None)
    return (".", words) if at is None else (words[at + 1], words[:at] + words[at + 2 :])


class Host(Worker):
    def __init__(self, side: Side) -> None:
        folder, args = _arguments(side.config.measure.args)
        node.require_vitest(side.context.source.root, folder, side.config.carry)
        side.sweep()
        argv = ["/bin/sh", "-c", _START, "sh", str(PROBES / "vitest_host.mjs"), folder, *args]
        super().__init__(side, argv, layout_variables(fresh_seed()))
        self.file = ""
        self._cores = os.sched_getaffinity(0) if tree.IS_VISIBLE else set()
        self._is_pinned = False

    def open(self, file: str, seed: int) -> None:
        self.file = file
        self.send(file=file, seed=seed)

    def reach(self, is_wanted: Callable[[str], bool]) -> Message:
        """Pass over benchmarks, up to one that is wanted (`at`) or the end of the file (`done`)."""
        while (message := self.receive()).event == "at" and not is_wanted(message.id):
            self.send(do="next")
        return message

    def send(self, **command: Any) -> None:
        self.child.restart_clock()
        if command.get("do") == "next" and self._is_pinned:
            self._move(self._cores)
        super().send(**command)

    def pin(self, core: int) -> None:
        self._move({core})

    def _move(self, cores: set[int]) -> None:
        """Node cannot choose its own core."""
        self._is_pinned = cores != self._cores
        processes = self.child.tree()
        processes.look()
        processes.pin(cores)

    def crowd(self) -> list[int]:
        """Less vite's own esbuild, which would make every benchmark look like one that starts processes."""
        pids = super().crowd()
        with contextlib.suppress(OSError):
            pids = [pid for pid in pids if not _is_esbuild_of(pid, pids[0])]
        return pids

    def unexpected(self, message: Message) -> ReasonError:
        if message.event != "done":
            return super().unexpected(message)
        self.side.transcript.finished(done := self.child.end())
        shown = quote(message.text) + trouble(done.output, 6)
        return self.side.failure("measurement_failed", f"The process that measures {self.file} ended early.{shown}")


def _is_esbuild_of(pid: int, parent: int) -> bool:
    name, _, rest = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b") ")
    return name.endswith(b"(esbuild") and int(rest.split()[1]) == parent
