"""Starts the probe that runs Python benchmarks, and takes one such probe through the benchmarks, one at a time.

The probe is a script of upnotch's in the project's interpreter, and a `Worker` is a running probe. It runs in a side,
which is a checkout. A benchmark has an id, `file::name`, and a shorter name that users see.

The probe loads the runner (pytest or asv) and says "ready". For each request it forks. The fork says which benchmarks
it has "collected", and is told which to run. It says "at" when it has set one up, and then obeys commands until "next".
After the last it says "done", and the probe reports the fork's "exit".
"""

import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from msgspec import Struct

from upnotch.core.errors import UsageError
from upnotch.core.text import quote, some
from upnotch.execution.side import Side
from upnotch.languages.python.toolchain import probe
from upnotch.measure.selection import by_name, fresh_seed, matching
from upnotch.measure.worker import BenchmarkError, Message, Worker, layout_variables
from upnotch.repo.artifacts import COMPILED

# However many benchmarks share a time limit, each may take this long.
_LEAST_SHARE_SECONDS = 1.5
_LOGGED_LINES_PER_PROBLEM = 40

# A visitor is given a benchmark's name, and the worker that waits at that benchmark for commands.
Visitor = Callable[[str, Worker], None]
# Either patterns of names, or a function that is given the id of every benchmark by name, and returns some names.
Selection = Sequence[str] | Callable[[dict[str, str]], Sequence[str]]


class VisitReport(Struct, frozen=True):
    """What one process found as it went through the benchmarks."""

    # The id of each benchmark that was collected, by name.
    collected: dict[str, str]
    # The id of each benchmark that was selected and worked, by name.
    ids: dict[str, str]
    # The failures and skips, by id. Where a whole file could not be imported, its path is the key.
    problems: dict[str, Message]
    # The time to start the runner.
    start_seconds: float
    # The time to load the benchmarks in a fork.
    load_seconds: float
    # The time to set up each benchmark, by name.
    set_up_seconds: dict[str, float]
    # The longest single step: the start, the loading, or one benchmark's set-up or visit.
    longest_step_seconds: float
    peak_mem_mb: float

    def on_skips(self) -> str:
        """Say that all benchmarks are skipped, and why. It is for a report with no `ids`, and may be empty."""
        if not self.problems:
            return ""
        reason = quote(next(iter(self.problems.values())).text)
        return f"No benchmark runs here, as {some(self.problems)} was skipped.{reason}"


def start_worker(side: Side, seed: int, inside: str = "") -> Worker:
    """Start the probe for the config's kind, and do not wait until it is ready.

    The kind is "pytest" or "asv". `seed` fixes the process's hash seed and memory layout. `inside` may name another
    probe, which then starts this one. Inside "profiler", it also obeys the command "profile".
    """
    name = f"{side.config.measure.kind}_worker"
    argv = probe(side, inside, name) if inside else probe(side, name)
    return Worker(side, argv, layout_variables(seed))


def fork_worker(worker: Worker, files: Iterable[str], seed: int) -> None:
    """Ask a worker that is ready to fork, and to collect the benchmarks in these files.

    The fork gets a full timeout. Its message "done" will list the files that it has loaded from the folders under
    `watch`: the checkout and the user's working tree.
    """
    side = worker.side
    worker.child.restart_clock()
    worker.send(
        args=side.config.measure.args,
        files=list(files),
        seed=seed,
        env={"UPNOTCH_SEED": str(seed)},
        watch=[str(side.path), str(side.context.source.root)],
    )


def visit_benchmarks(
    side: Side,
    files: Iterable[str],
    selection: Selection,
    visit: Visitor,
    limit_seconds: float = 0,
    inside: str = "",
) -> VisitReport:
    """Call `visit` for each selected benchmark in the files, while a probe waits at it for commands.

    With `limit_seconds`, a benchmark is given up after its share of that time, set-up included.
    """
    seed = fresh_seed()
    started = time.monotonic()
    with start_worker(side, seed, inside) as worker:
        return _Visit(worker, selection, visit, limit_seconds, started).run(files, seed)


class _Visit:
    """Answers one worker's messages, from "ready" to "exit", and keeps what they tell."""

    def __init__(
        self, worker: Worker, selection: Selection, visit: Visitor, limit_seconds: float, started: float
    ) -> None:
        self._worker = worker
        self._selection = selection
        self._visit = visit
        self._limit_seconds = limit_seconds
        self._step_started = started
        self._longest_step_seconds = 0.0
        self._load_seconds = 0.0
        self._set_up_seconds: dict[str, float] = {}
        self._collected: dict[str, str] = {}
        self._selected_names_by_id: dict[str, str] = {}
        self._visited: dict[str, str] = {}
        self._problems: dict[str, Message] = {}

    def run(self, files: Iterable[str], seed: int) -> VisitReport:
        worker = self._worker
        worker.expect("ready")
        start_seconds = self._end_step()
        fork_worker(worker, files, seed)
        while (message := worker.receive()).event != "done":
            self._answer(message)
        _refuse_working_tree_imports(worker.side, message.files)
        peak_mem_mb = worker.expect("exit").peak_mem_mb

        for problem in self._problems.values():
            details = quote(problem.text, _LOGGED_LINES_PER_PROBLEM)
            worker.side.transcript.write(f"{problem.id} {problem.event}{details}")
        # A benchmark may still fail after its visit, in an assertion or in its tear-down.
        working = {name: test for name, test in self._visited.items() if test not in self._problems}
        failures = [problem for problem in self._problems.values() if problem.event == "failed"]
        if failures and not working:
            raise worker.unexpected(failures[0])
        return VisitReport(
            collected=self._collected,
            ids=working,
            problems=self._problems,
            start_seconds=start_seconds,
            load_seconds=self._load_seconds,
            set_up_seconds=self._set_up_seconds,
            longest_step_seconds=self._longest_step_seconds,
            peak_mem_mb=peak_mem_mb,
        )

    def _answer(self, message: Message) -> None:
        if message.event == "collected":
            self._load_seconds = self._end_step()
            self._select(message.ids)
        elif message.event == "at":
            self._visit_one(message.id)
        elif message.event in ("failed", "skipped"):
            self._problems[message.id] = message
            self._end_step()
        else:
            raise self._worker.unexpected(message)

    def _select(self, ids: list[str]) -> None:
        """Tell the worker which of the collected benchmarks to run, and how long each may take."""
        collected = self._collected = by_name(ids)
        names = self._selection(collected) if callable(self._selection) else matching(collected, self._selection)
        if collected and not names:
            raise UsageError(f"`measure.benchmarks` matches none of {some(collected)}. Correct it in upnotch.toml.")
        self._selected_names_by_id = {collected[name]: name for name in names}
        share = _share_of(self._limit_seconds, len(self._selected_names_by_id))
        self._worker.send(ids=list(self._selected_names_by_id), limit=share)

    def _visit_one(self, test: str) -> None:
        """Hand the benchmark that the worker waits at to the visitor, and note whether it worked."""
        name = self._selected_names_by_id[test]
        self._set_up_seconds[name] = self._end_step()
        progress = f"{len(self._set_up_seconds)} of {len(self._selected_names_by_id)}"
        self._worker.side.transcript.step(f"benchmark {progress}: {name}")
        try:
            self._visit(name, self._worker)
            self._worker.send(do="next")
            self._visited[name] = test
        except BenchmarkError as error:
            self._problems[test] = error.report
        self._end_step()

    def _end_step(self) -> float:
        """Return the seconds since the last step ended, and give the worker a full timeout for the next."""
        now = time.monotonic()
        seconds = now - self._step_started
        self._step_started = now
        self._longest_step_seconds = max(self._longest_step_seconds, seconds)
        self._worker.child.restart_clock()
        return seconds


def _share_of(limit_seconds: float, benchmarks: int) -> float:
    """Return the seconds that each benchmark may take. Zero stands for no limit."""
    if not limit_seconds:
        return 0
    return max(_LEAST_SHARE_SECONDS, limit_seconds / max(benchmarks, 1))


def _refuse_working_tree_imports(side: Side, loaded_files: Sequence[str]) -> None:
    """Raise if the benchmarks loaded the project from the user's working tree, where no candidate's change is."""
    root = side.context.source.root
    in_tree = [str(Path(file).relative_to(root)) for file in loaded_files if Path(file).is_relative_to(root)]
    project_files = [path for path in in_tree if "site-packages" not in path]
    # `in COMPILED` matches the path against patterns such as `*.so`.
    if compiled := [path for path in project_files if path in COMPILED]:
        raise UsageError(
            f"The benchmarks load {some(compiled)} from your working tree, since the checkout under test has none. "
            "Set `build` under [gates] to a command that builds it in place."
        )
    if also_in_checkout := [path for path in project_files if (side.path / path).exists()]:
        raise UsageError(
            f"The benchmarks import {some(also_in_checkout)} from your working tree, not from the checkout under test. "
            "Remove the absolute path that leads there, or set PYTHONPATH in `measure.env` to the right folder."
        )
