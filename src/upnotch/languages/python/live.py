"""Benchmarks that live probes run, whichever runner they were written for. They are measured in lockstep."""

import contextlib
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from upnotch.core.errors import UsageError
from upnotch.core.text import quote, some
from upnotch.execution.side import Side
from upnotch.languages.python.toolchain import probe
from upnotch.measure import lockstep
from upnotch.measure.command import PEAK_MEMORY
from upnotch.measure.races import Races
from upnotch.measure.selection import by_name, fresh_seed, matching
from upnotch.measure.worker import PAIRS_PER_WORKER, BenchmarkError, Message, Worker, layout
from upnotch.repo.store import COMPILED
from upnotch.verdict.facts import Survey, error_texts
from upnotch.verdict.series import Pair

_LEAST_SHARE_SECONDS = 1.5


def _start(side: Side, seed: int, through: str = "") -> Worker:
    return Worker(side, probe(side, *through.split(), f"{side.config.measure.kind}_worker"), layout(seed))


def _fork(worker: Worker, files: Iterable[str], seed: int) -> None:
    side = worker.side
    worker.child.restart_clock()
    worker.send(
        args=side.config.measure.args,
        files=list(files),
        seed=seed,
        env={"UPNOTCH_SEED": str(seed)},
        watch=[str(side.path), str(side.context.source.root)],
    )


@dataclass
class Tour:
    """One process's way through the benchmarks."""

    # By name: the id of each that worked, and the seconds that its set-up took.
    ids: dict[str, str] = field(default_factory=dict)
    set_up: dict[str, float] = field(default_factory=dict)
    # By name: the id of each that was found.
    every: dict[str, str] = field(default_factory=dict)
    # By id, or by file where that could not be imported.
    problems: dict[str, Message] = field(default_factory=dict)
    # To start the runner, and then to load the benchmarks in a fork.
    starting: float = 0.0
    loading: float = 0.0
    # The longest that the probe was silent.
    longest: float = 0.0
    peak_mem_mb: float = 0.0


def tour(
    side: Side,
    files: Iterable[str],
    patterns: Sequence[str] | Callable[[dict[str, str]], Sequence[str]],
    visit: Callable[[str, Worker], None],
    limit: float = 0,
    through: str = "",
) -> Tour:
    """Call `visit` with the name of each benchmark that matches, while a probe waits at it for commands.

    With a `limit`, a benchmark is given up after its share of so many seconds, set-up included. `patterns` may be a
    function that picks from the ids by name. `through` names a probe that starts the runner's.
    """
    found, seed, names = Tour(), fresh_seed(), dict[str, str]()
    since = time.monotonic()

    def lap() -> float:
        nonlocal since
        seconds, since = time.monotonic() - since, time.monotonic()
        found.longest = max(found.longest, seconds)
        worker.child.restart_clock()
        return seconds

    with _start(side, seed, through) as worker:
        worker.expect("ready")
        found.starting = lap()
        _fork(worker, files, seed)
        while (message := worker.receive()).event != "done":
            if message.event == "collected":
                found.loading = lap()
                every = found.every = by_name(message.ids)
                picked = patterns(every) if callable(patterns) else matching(every, patterns)
                names = {every[name]: name for name in picked}
                if every and not names:
                    raise UsageError(f"`measure.benchmarks` matches none of {some(every)}. Correct it in upnotch.toml.")
                worker.send(ids=list(names), limit=limit and max(_LEAST_SHARE_SECONDS, limit / max(len(names), 1)))
            elif message.event == "at":
                name = names[message.id]
                found.set_up[name] = lap()
                side.transcript.step(f"benchmark {len(found.set_up)} of {len(names)}: {name}")
                try:
                    visit(name, worker)
                    worker.send(do="next")
                    found.ids[name] = message.id
                except BenchmarkError as error:
                    found.problems[message.id] = error.report
                lap()
            elif message.event in ("failed", "skipped"):
                found.problems[message.id] = message
                lap()
            else:
                raise worker.unexpected(message)
        _check_imports(side, message.files)
        found.peak_mem_mb = worker.expect("exit").peak_mem_mb
        for problem in found.problems.values():
            side.transcript.write(f"{problem.id} {problem.event}{quote(problem.text, 40)}")
        found.ids = {name: test for name, test in found.ids.items() if test not in found.problems}
        if found.problems and not found.ids:
            raise worker.unexpected(next(iter(found.problems.values())))
    return found


def survey(side: Side, files: Sequence[str], none_found: str) -> Survey:
    values: dict[str, float] = {}

    def time_it(name: str, worker: Worker) -> None:
        values[name] = lockstep.alone(worker)

    config = side.config
    if not files or not (seen := tour(side, files, config.measure.benchmarks, time_it)).ids:
        raise UsageError(none_found)
    # The clock starts afresh at each benchmark.
    side.transcript.took("measure", seen.longest)
    warnings = []
    if seen.problems:
        first = quote(next(iter(seen.problems.values())).text, 3)
        warnings.append(f"Left out, as they fail or are skipped at the baseline: {some(seen.problems)}.{first}")
    return Survey(
        unit="ns",
        values={name: values[name] for name in seen.ids},
        ids=seen.ids,
        metrics={PEAK_MEMORY: seen.peak_mem_mb} if PEAK_MEMORY in config.guards else {},
        warnings=warnings,
        errors=error_texts(problem.text for problem in seen.problems.values()),
    )


def _check_imports(side: Side, files: Sequence[str]) -> None:
    root = side.context.source.root
    theirs = [str(Path(file).relative_to(root)) for file in files if Path(file).is_relative_to(root)]
    theirs = [path for path in theirs if "site-packages" not in path]
    if stale := [path for path in theirs if path in COMPILED]:
        raise UsageError(
            f"The benchmarks load {some(stale)} from your working tree, since the checkout under test has none. "
            "Set `build` under [gates] to a command that builds it in place."
        )
    if leaked := [path for path in theirs if (side.path / path).exists()]:
        raise UsageError(
            f"The benchmarks import {some(leaked)} from your working tree, not from the checkout under test. "
            "Remove the absolute path that leads there, or set PYTHONPATH in `measure.env` to the right folder."
        )


class Sampler(contextlib.ExitStack):
    def __init__(self, parent: Side, candidate: Side) -> None:
        super().__init__()
        self._sides = (parent, candidate)
        self._ids = parent.facts.survey.ids
        self._workers: list[Worker] = []
        self._is_starting = False
        self._pairs_left = 0
        self._races = Races()

    def start(self) -> None:
        """Replace the workers, and do not wait for the new ones."""
        self.close()
        seed = fresh_seed()
        self._workers, self._is_starting = [self.enter_context(_start(side, seed)) for side in self._sides], True

    def _renew(self) -> None:
        if not self._is_starting:
            self.start()
        self._is_starting = False
        for worker in self._workers:
            worker.child.restart_clock()
        ready = [worker.expect("ready") for worker in self._workers]
        self._pairs_left = PAIRS_PER_WORKER if all(message.reusable for message in ready) else 1

    def __call__(self, names: Sequence[str], seed: int) -> Pair:
        if not self._pairs_left:
            self._renew()
        self._pairs_left -= 1
        workers = self._workers
        ids = {name: test for name, test in self._ids.items() if name in names}
        for worker in workers:
            worker.side.sweep()
            _fork(worker, dict.fromkeys(test.partition("::")[0] for test in ids.values()), seed)
        for worker in workers:
            if missing := set(ids.values()) - set(worker.expect("collected").ids):
                raise worker.side.failure("measurement_failed", f"Benchmarks are gone: {some(sorted(missing))}.")
            worker.send(ids=list(ids.values()), limit=0)
        pair = Pair({})
        for name, test in ids.items():
            for worker in workers:
                if (message := worker.expect("at")).id != test:
                    raise worker.unexpected(message)
                worker.child.restart_clock()
            self._races.run(workers, name, len(ids), seed, pair)
        before, now = (set(worker.expect("done").ids) for worker in workers)
        if patched := sorted(now - before):
            how = f"The candidate replaces or changes {some(patched)}, which the measurement relies on."
            raise workers[1].side.failure("measurement_tampered", how)
        parent, candidate = (worker.expect("exit").peak_mem_mb for worker in workers)
        pair.metrics = dict.fromkeys(self._sides[0].facts.survey.metrics, (parent, candidate))
        return pair


def started_early(parent: Side, candidate: Side) -> Sampler:
    """Return a sampler whose workers have begun to load the runner."""
    sampler = Sampler(parent, candidate)
    sampler.start()
    return sampler
