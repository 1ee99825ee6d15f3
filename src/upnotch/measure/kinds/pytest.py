"""Benchmarks written for pytest-benchmark or pytest-codspeed, measured in lockstep."""

import contextlib
import os
import re
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from upnotch.errors import UsageError
from upnotch.job import Survey
from upnotch.measure import lockstep
from upnotch.measure.command import PEAK_MEMORY
from upnotch.measure.selection import fresh_seed, matching
from upnotch.measure.worker import PAIRS_PER_WORKER, BenchmarkError, Message, Worker, layout
from upnotch.repo.git import Git
from upnotch.rig import Side
from upnotch.text import quote, some
from upnotch.verdict.series import Pair

_PROBE = "pytest_worker"
_PAIR_NS = 2e8
# A ratio this large needs only the fewest slices in later pairs.
_OBVIOUS = 1.5
# Load may hide time in one pair. In this many in a row, it is the candidate.
_STRIKES = 4
_USES = re.compile(rb"def (?:test|bench|time)\w*\s*\([^)]*benchmark\s*[:,)]|mark\.(?:codspeed_)?benchmark\b")
NO_BENCHMARKS = (
    "No benchmarks were found: no tracked test uses the `benchmark` fixture or marker of pytest-benchmark or "
    "pytest-codspeed. Write and commit one, time a command with `upnotch init --time CMD`, or improve any number "
    "with `upnotch init --verify CMD`."
)


def benchmark_files(git: Git) -> list[str]:
    """By their content, since benchmarks often stand outside `testpaths` or in files with other names."""
    found = git.using(GIT_LITERAL_PATHSPECS="0").run("grep", "-lz", "benchmark", "--", "*.py").stdout.split(b"\0")[:-1]
    sources = {path: (git.root / path).read_bytes() for path in map(os.fsdecode, found)}
    return [path for path, source in sources.items() if Path(path).name != "conftest.py" and _USES.search(source)]


def _fork(worker: Worker, files: Iterable[str], seed: int) -> None:
    side = worker.side
    worker.child.restart_clock()
    worker.send(
        args=[*side.rig.config.measure.args, *(f"./{file}" for file in files)],
        seed=seed,
        env={"UPNOTCH_SEED": str(seed)},
        watch=[str(side.path), str(side.rig.source.root)],
    )


def _names(ids: Sequence[str]) -> dict[str, str]:
    short = {test: test.partition("::")[2] for test in ids}
    uses = Counter(short.values())
    return {name if uses[name] == 1 else test: test for test, name in short.items()}


def survey(side: Side) -> Survey:
    measure = side.rig.config.measure
    if not (files := benchmark_files(Git(side.path))):
        raise UsageError(NO_BENCHMARKS)
    found = Survey(unit="ns")
    problems: dict[str, Message] = {}
    started, seed = time.monotonic(), fresh_seed()
    with Worker(side, _PROBE, layout(seed)) as worker:
        worker.expect("ready")
        _fork(worker, files, seed)
        while (message := worker.receive()).event != "done":
            if message.event == "collected":
                every = _names(message.ids)
                names = {every[name]: name for name in matching(every, measure.benchmarks)}
                if every and not names:
                    raise UsageError(f"`measure.benchmarks` matches none of {some(every)}. Correct it in upnotch.toml.")
                worker.send(ids=list(names))
            elif message.event == "at":
                try:
                    found.values[names[message.id]] = lockstep.alone(worker)
                    worker.send(do="next")
                except BenchmarkError as error:
                    problems[message.id] = error.report
            elif message.event in ("failed", "skipped"):
                problems[message.id] = message
            else:
                raise worker.unexpected(message)
        _check_imports(side, message.files)
        peak = worker.expect("exit").peak_mem_mb
        found.metrics = {PEAK_MEMORY: peak} if PEAK_MEMORY in side.rig.config.guards else {}
        side.rig.seconds["measure"] = 4 * (time.monotonic() - started)
        found.ids = {name: every[name] for name in found.values if every[name] not in problems}
        found.values = {name: found.values[name] for name in found.ids}
        if not found.ids:
            raise worker.unexpected(next(iter(problems.values()))) if problems else UsageError(NO_BENCHMARKS)
    if problems:
        first = quote(next(iter(problems.values())).text, 3)
        found.warnings.append(f"Left out, as they fail or are skipped at the baseline: {some(problems)}.{first}")
    return found


def _check_imports(side: Side, files: Sequence[str]) -> None:
    root = side.rig.source.root
    theirs = [str(Path(file).relative_to(root)) for file in files if Path(file).is_relative_to(root)]
    if leaked := [path for path in theirs if (side.path / path).exists() and "site-packages" not in path]:
        raise UsageError(
            f"The benchmarks import {some(leaked)} from your working tree, not from the checkout under test. "
            "Remove the absolute path that leads there, or set PYTHONPATH in `measure.env` to the right folder."
        )


class _Sampler:
    def __init__(self, base: Side, candidate: Side) -> None:
        self._sides = (base, candidate)
        self._ids = base.rig.facts.survey.ids
        self._workers: list[Worker] = []
        self._pairs_left = 0
        self._obvious: set[str] = set()
        self._strikes: Counter[str] = Counter()
        self.stack = contextlib.ExitStack()

    def _renew(self, seed: int) -> None:
        self.stack.close()
        self._workers = [self.stack.enter_context(Worker(side, _PROBE, layout(seed))) for side in self._sides]
        ready = [worker.expect("ready") for worker in self._workers]
        self._pairs_left = PAIRS_PER_WORKER if all(message.reusable for message in ready) else 1

    def __call__(self, names: Sequence[str], seed: int) -> Pair:
        if not self._pairs_left:
            self._renew(seed)
        self._pairs_left -= 1
        workers = self._workers
        ids = {name: test for name, test in self._ids.items() if name in names}
        for worker in workers:
            worker.side.sweep()
            _fork(worker, dict.fromkeys(test.partition("::")[0] for test in ids.values()), seed)
        for worker in workers:
            if missing := set(ids.values()) - set(worker.expect("collected").ids):
                raise worker.side.failure("measurement_failed", f"Benchmarks are gone: {some(sorted(missing))}.")
            worker.send(ids=list(ids.values()))
        pair = Pair({})
        for name, test in ids.items():
            for worker in workers:
                if (message := worker.expect("at")).id != test:
                    raise worker.unexpected(message)
                worker.child.restart_clock()
            a, b = lockstep.race(workers[0], workers[1], 0 if name in self._obvious else _PAIR_NS / len(ids), seed)
            pair.benchmarks[name], pair.means[name] = lockstep.typical(a, b), (a.mean(), b.mean())
            if not 1 / _OBVIOUS < pair.benchmarks[name][1] / pair.benchmarks[name][0] < _OBVIOUS:
                self._obvious.add(name)
            self._strikes[name] = self._strikes[name] + 1 if lockstep.hides_time(a, b) else 0
            if self._strikes[name] >= _STRIKES:
                raise b.worker.side.failure(
                    "measurement_tampered", f"{name} takes longer by upnotch's clock than it reports."
                )
            for worker in workers:
                worker.send(do="next")
        before, now = (set(worker.expect("done").ids) for worker in workers)
        if patched := sorted(now - before):
            how = f"The candidate replaces or changes {some(patched)}, which the measurement relies on."
            raise workers[1].side.failure("measurement_tampered", how)
        base, candidate = (worker.expect("exit").peak_mem_mb for worker in workers)
        pair.metrics = dict.fromkeys(self._sides[0].rig.facts.survey.metrics, (base, candidate))
        return pair


@contextlib.contextmanager
def sampler(base: Side, candidate: Side) -> Iterator[Callable[[Sequence[str], int], Pair]]:
    sample = _Sampler(base, candidate)
    with sample.stack:
        yield sample
