"""Benchmarks that live probes run, whichever runner they were written for. They are measured in lockstep."""

import contextlib
from collections.abc import Sequence

from upnotch.core.errors import UsageError
from upnotch.core.text import quote, some
from upnotch.execution.side import Side
from upnotch.languages.python import visits
from upnotch.measure import lockstep
from upnotch.measure.command import PEAK_MEMORY
from upnotch.measure.races import LockstepRaces
from upnotch.measure.selection import fresh_seed
from upnotch.measure.worker import PAIRS_PER_WORKER, Worker
from upnotch.verdict.facts import Survey, error_texts
from upnotch.verdict.series import Pair


def survey(side: Side, files: Sequence[str], none_found: str) -> Survey:
    values: dict[str, float] = {}

    def time_it(name: str, worker: Worker) -> None:
        values[name] = lockstep.time_alone(worker)

    config = side.config
    if not files or not (seen := visits.visit_benchmarks(side, files, config.measure.benchmarks, time_it)).ids:
        raise UsageError(none_found)
    # The clock starts afresh at each benchmark.
    side.transcript.took("measure", seen.longest_step_seconds)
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


class LiveSampler(contextlib.ExitStack):
    def __init__(self, parent: Side, candidate: Side) -> None:
        super().__init__()
        self._sides = (parent, candidate)
        self._ids = parent.facts.survey.ids
        self._workers: list[Worker] = []
        self._is_starting = False
        self._pairs_left = 0
        self._races = LockstepRaces()

    def start(self) -> None:
        """Replace the workers, and do not wait for the new ones."""
        self.close()
        seed = fresh_seed()
        self._workers, self._is_starting = (
            [self.enter_context(visits.start_worker(side, seed)) for side in self._sides],
            True,
        )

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
            visits.fork_worker(worker, dict.fromkeys(test.partition("::")[0] for test in ids.values()), seed)
        for worker in workers:
            if missing := set(ids.values()) - set(worker.expect("collected").ids):
                raise worker.side.failure("measurement_failed", f"Benchmarks are gone: {some(sorted(missing))}.")
            worker.send(ids=list(ids.values()), limit=0)
        typical, means = {}, {}
        for name, test in ids.items():
            for worker in workers:
                if (message := worker.expect("at")).id != test:
                    raise worker.unexpected(message)
                worker.child.restart_clock()
            typical[name], means[name] = self._races.run(workers, name, len(ids), seed)
        before, now = (set(worker.expect("done").ids) for worker in workers)
        if patched := sorted(now - before):
            how = f"The candidate replaces or changes {some(patched)}, which the measurement relies on."
            raise workers[1].side.failure("measurement_tampered", how)
        parent, candidate = (worker.expect("exit").peak_mem_mb for worker in workers)
        return Pair(typical, means, dict.fromkeys(self._sides[0].facts.survey.metrics, (parent, candidate)))


def started_early(parent: Side, candidate: Side) -> LiveSampler:
    """Return a sampler whose workers have begun to load the runner."""
    sampler = LiveSampler(parent, candidate)
    sampler.start()
    return sampler
