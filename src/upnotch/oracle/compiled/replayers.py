"""upnotch's end of the generated program that plays and times cases. The package's text has the protocol.

A side is a checkout, and a case is a list of calls into the project. Each batch of cases gets a fresh process.
"""

import abc
import json
import math
import socket
import threading
import time
import uuid
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any, Self

from upnotch.core.home import replace_file
from upnotch.execution.child import Finished
from upnotch.execution.side import Side
from upnotch.measure.worker import PinnedWorker, Worker
from upnotch.oracle.cases import SHORTEST_LIMIT_SECONDS, Case, parse_answer, read_whole_lines
from upnotch.oracle.portable.schema import Step
from upnotch.oracle.recorder import TimingJob

# JSON has no infinity, so this stands for no budget at all.
_UNLIMITED_SECONDS = 1e9
# A derived number may be taken for a size. The program then fails at this much memory, and the machine does not.
_MOST_MEMORY_KB = 4 * 2**20
# After this many cases of one batch have hung or crashed, the rest are skipped.
_MOST_RESTARTS = 30
# After this many cases of one "group" have, only the rest of that group are.
_MOST_HANGS_OF_A_GROUP = 5
# The cases that are unlikely to hang get this many times the budget, since the sweeps add so many.
_SAFE_BUDGET_FACTOR = 2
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
    lines: dict[int, str] = {}
    waiting = list(range(len(cases)))
    hangs: Counter[str | None] = Counter()
    for _ in range(starts):
        budget = deadline - time.monotonic()
        if not waiting or budget <= 0:
            break
        rest = [cases[place] for place in waiting]
        request = {"mode": "answers", "seed": seed, "budget": budget, "cases": rest, "costs": False, "recheck": False}
        answered, done = run_once(side, command, request | options, meanwhile=meanwhile)
        lines.update(zip(waiting, answered, strict=False))
        waiting = waiting[len(answered) :]
        if waiting and (not done.ok or time.monotonic() < deadline):
            hung, *waiting = waiting
            lines[hung] = _HUNG
            # The other cases are not to pay for a short hang.
            deadline += SHORTEST_LIMIT_SECONDS
            group = cases[hung].get("group")
            hangs[group] += 1
            if group and hangs[group] == _MOST_HANGS_OF_A_GROUP:
                waiting = [place for place in waiting if cases[place].get("group") != group]
        # Only CPU time counts. On a busy machine, one hang would otherwise leave all later cases unasked.
        deadline += max(0, done.seconds - done.cpu_seconds)
    return [lines.get(place, _SKIPPED) for place in range(max(lines, default=-1) + 1)]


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
        program = self._build()
        if budget_seconds == math.inf:
            # Only a suspect is played several times in a row.
            recheck = len(cases) > 1 and cases[-1] == cases[-2]
            return play(self._side, program, batch, seed, meanwhile=self._check, recheck=recheck)
        answers: dict[int, str] = {}
        # The cases that may well hang have a budget of their own, and no function's hangs use up another's time.
        for may_hang in (False, True):
            places = [place for place, case in enumerate(cases) if (case.risky or case.is_doubtful) == may_hang]
            places.sort(key=lambda place: cases[place].is_doubtful)
            grouped = [batch[place] | {"group": cases[place].name} for place in places]
            seconds = budget_seconds * (1 if may_hang else _SAFE_BUDGET_FACTOR)
            answers.update(zip(places, play(self._side, program, grouped, seed, seconds, self._check), strict=False))
        return [answers.get(place, _SKIPPED) for place in range(len(cases))]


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
        self._worker_type = PinnedWorker if reports_threads else _UnpinnedWorker

    def begin_timing(self, jobs: Sequence[TimingJob], seed: int, libraries: Sequence[str]) -> None:
        self.__exit__()
        bare = [{**vars(job), "steps": _bare(job.steps), "cases": list(map(_bare, job.cases))} for job in jobs]
        file = write_request(self._side, {"mode": "time", "seed": seed, "jobs": bare})
        self._worker = self._worker_type(self._side, [str(self._program), str(file)], {})

    def wait_until_ready(self) -> None:
        """The program's first event is "loaded", so there is nothing to wait for."""
