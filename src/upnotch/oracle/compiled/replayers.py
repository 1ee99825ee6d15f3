"""upnotch's end of the generated program that plays and times cases. The package's text has the protocol.

A side is a checkout, and a case is a list of calls into the project. Each batch of cases gets a fresh process.
"""

import abc
import contextlib
import json
import math
import os
import socket
import threading
import time
import uuid
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any, Self

import psutil

from upnotch.core.home import replace_file
from upnotch.execution.child import Finished
from upnotch.execution.side import Side
from upnotch.measure.worker import Worker
from upnotch.oracle.cases import Case, parse_answer, read_whole_lines
from upnotch.oracle.portable.schema import Step
from upnotch.oracle.recorder import TimingJob

# JSON has no infinity, so this stands for no budget at all.
_UNLIMITED_SECONDS = 1e9
# A derived number may be taken for a size. The program then fails at this much memory, and the machine does not.
_MOST_MEMORY_KB = 4 * 2**20
# After this many cases of one batch have hung or crashed, the rest are skipped.
_MOST_RESTARTS = 12
_HUNG = '{"hang": true}'
_SKIPPED = '{"skipped": true}'

# This builds the program, if that is still to do, and returns its path.
Build = Callable[[], Path]


class _StoppedError(Exception):
    """Nobody waits for the batch any more."""


def on_wire(case: Case, repeats: int = 0) -> dict[str, Any]:
    """Return a case as the program takes it."""
    return {"steps": _bare(case.steps), "limit": case.limit, "repeats": repeats}


def _bare(steps: list[Step]) -> list[Step]:
    return [{key: value for key, value in step.items() if key not in ("types", "kwargs")} for step in steps]


def write_request(side: Side, request: Mapping[str, Any]) -> Path:
    side.make_folders()
    file = side.tmp / f"request-{uuid.uuid4().hex}"
    replace_file(file, json.dumps(request).encode())
    return file


def run_once(
    side: Side,
    command: Sequence[str],
    request: Mapping[str, Any],
    env: Mapping[str, str] | None = None,
    meanwhile: Callable[[], None] = lambda: None,
) -> tuple[list[str], Finished]:
    """Run the program on one request. Return the lines that it has written, and how it has ended."""
    out = side.tmp / f"answers-{uuid.uuid4().hex}"
    file = write_request(side, {"budget": _UNLIMITED_SECONDS, **request, "out": str(out)})
    ours, theirs = socket.socketpair()
    # Project code that reads its standard input finds the end at once.
    ours.close()
    with theirs:
        done = side.start("replay", [*command, str(file)], env or {}, theirs).wait(meanwhile)
    lines = read_whole_lines(out).split("\n")
    out.unlink(missing_ok=True)
    return [line for line in lines if line], done


def play(
    side: Side,
    program: Path | Sequence[str],
    cases: Sequence[Mapping[str, Any]],
    seed: int,
    budget_seconds: float = math.inf,
    meanwhile: Callable[[], None] = lambda: None,
    starts: int = _MOST_RESTARTS,
    **options: object,
) -> list[str]:
    """Return a line for each case, but for the last ones if time ran out. A case that ends the program has hung."""
    words = [str(program)] if isinstance(program, Path) else program
    command = ["/bin/sh", "-c", f'ulimit -d {_MOST_MEMORY_KB} 2>/dev/null; exec "$0" "$@"', *words]
    deadline = time.monotonic() + min(budget_seconds, _UNLIMITED_SECONDS)
    lines: list[str] = []
    for _ in range(starts):
        budget = deadline - time.monotonic()
        rest = cases[len(lines) :]
        if not rest or budget <= 0:
            break
        request = {"mode": "answers", "seed": seed, "budget": budget, "cases": rest, "costs": False, "recheck": False}
        answered, done = run_once(side, command, request | options, meanwhile=meanwhile)
        lines += answered[: len(rest)]
        if len(answered) < len(rest) and (not done.ok or time.monotonic() < deadline):
            lines.append(_HUNG)
        # Only CPU time counts. On a busy machine, one hang would otherwise leave all later cases unasked.
        deadline += max(0, done.seconds - done.cpu_seconds)
    return lines


class ThreadedReplayer(abc.ABC):
    """The oracle's `Replayer`. It gets each batch's answers in a thread, so that both sides work at once."""

    def __init__(self) -> None:
        self._pool = ThreadPoolExecutor(1)
        self._is_stopped = threading.Event()
        self._batch: Future[list[str]] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._is_stopped.set()
        self._pool.shutdown(cancel_futures=True)

    def begin_answers(
        self, cases: Sequence[Case], seed: int, budget_seconds: float = math.inf, in_background: bool = False
    ) -> None:
        self._batch = self._pool.submit(self._answers, cases, seed, budget_seconds)

    def is_finished(self) -> bool:
        return self._batch is None or self._batch.done()

    def lines(self) -> list[str]:
        return self._batch.result() if self._batch else []

    @abc.abstractmethod
    def _answers(self, cases: Sequence[Case], seed: int, budget_seconds: float) -> list[str]:
        """Return a line for each case. Call `_check` while waiting."""

    def _check(self) -> None:
        if self._is_stopped.is_set():
            raise _StoppedError


class AnswerReplayer(ThreadedReplayer):
    """Builds the program, and runs it on each batch."""

    def __init__(self, side: Side, build: Build, build_traced: Build) -> None:
        super().__init__()
        self._side = side
        self._build = build
        self._build_traced = build_traced

    def _answers(self, cases: Sequence[Case], seed: int, budget_seconds: float) -> list[str]:
        batch = [on_wire(case) for case in cases]
        if any(case.steps[-1].get("traced") for case in cases):
            lines = play(self._side, self._build_traced(), batch, seed, budget_seconds, self._check, costs=True)
            return [as_trace(line) for line in lines]
        # Only a suspect is played several times in a row.
        recheck = len(cases) > 1 and cases[-1] == cases[-2]
        # A hang costs a new process, so the cases that may well hang go last, where they use up no other's time.
        order = sorted(range(len(cases)), key=lambda place: cases[place].risky and budget_seconds < math.inf)
        batch = [batch[place] for place in order]
        lines = play(self._side, self._build(), batch, seed, budget_seconds, self._check, recheck=recheck)
        by_place = dict(zip(order, lines, strict=False))
        return [by_place.get(place, _SKIPPED) for place in range(len(cases))]


def as_trace(line: str) -> str:
    """Give an answer the keys by which `validity` tells whether the baseline commit deals with an input."""
    answer = parse_answer(line)
    if "outcomes" not in answer:
        return line
    blocks = answer.get("lines", [])
    branches = {str(block): 0 for block in blocks}
    return json.dumps({**answer, "lines": blocks, "branches": branches, "catches_all": False, "library_calls": 0})


class _UnpinnedWorker(Worker):
    def pin(self, core: int) -> None:
        """Leave the program on all cores, since nothing says whether it works in parallel."""


class _PinnedWorker(Worker):
    """Holds all of a program's threads to one core while a job is timed, since two cores may differ in speed."""

    def __init__(self, side: Side, argv: Sequence[str], env: Mapping[str, str]) -> None:
        super().__init__(side, argv, env)
        self._all_cores: set[int] = set()

    def pin(self, core: int) -> None:
        self._all_cores = os.sched_getaffinity(0)
        self._hold_to({core})

    def send(self, **command: Any) -> None:
        if command["do"] == "next" and self._all_cores:
            self._hold_to(self._all_cores)
        super().send(**command)

    def _hold_to(self, cores: set[int]) -> None:
        for process in self.child.descendants():
            with contextlib.suppress(psutil.Error, OSError):
                for thread in process.threads():
                    os.sched_setaffinity(thread.id, cores)


class ProcessTimer:
    """The base of a `TimingReplayer` in which each timing has a process of its own, which `begin_timing` starts."""

    _worker: Worker | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._worker:
            self._worker.__exit__()

    @property
    def worker(self) -> Worker:
        assert self._worker, "`begin_timing` comes first."
        return self._worker


class ProgramTimer(ProcessTimer):
    """Times cases in the generated program."""

    def __init__(self, side: Side, program: Path, reports_threads: bool) -> None:
        self._side = side
        self._program = program
        self._worker_type = _PinnedWorker if reports_threads else _UnpinnedWorker

    def begin_timing(self, jobs: Sequence[TimingJob], seed: int, libraries: Sequence[str]) -> None:
        self.__exit__()
        bare = [{**vars(job), "steps": _bare(job.steps), "cases": list(map(_bare, job.cases))} for job in jobs]
        file = write_request(self._side, {"mode": "time", "seed": seed, "jobs": bare})
        self._worker = self._worker_type(self._side, [str(self._program), str(file)], {})

    def wait_until_ready(self) -> None:
        """The program's first event is "loaded", so there is nothing to wait for."""
