"""Surveys and measures Python benchmarks, whether they were written for pytest or for asv.

The survey lists and times the benchmarks at the baseline. A pair is one measurement of two sides, which are the
checkouts of a candidate and of the parent that it has to beat. Each side has a worker, a running probe of upnotch's in
the project's interpreter. The two time the same benchmark in lockstep: in short slices that take turns, so that load
hits both alike. `visits` describes the messages that pass between upnotch and a worker.
"""

import contextlib
from collections.abc import Mapping, Sequence

from upnotch.core.config import PEAK_MEMORY
from upnotch.core.errors import UsageError
from upnotch.core.text import quote, some
from upnotch.execution.side import Side
from upnotch.languages.python import visits
from upnotch.measure import lockstep, races
from upnotch.measure.races import LockstepRaces, TimedSide
from upnotch.measure.selection import fresh_seed
from upnotch.measure.worker import PAIRS_PER_WORKER, Message, Worker
from upnotch.verdict.facts import Survey, error_texts
from upnotch.verdict.series import Pair, TakePair


def survey(side: Side, files: Sequence[str], none_found: str) -> Survey:
    """Time each benchmark in these files once, at the baseline. `none_found` is the error for a project with none."""
    if not files:
        raise UsageError(none_found)
    ns_per_call: dict[str, float] = {}

    def time_benchmark(name: str, worker: Worker) -> None:
        ns_per_call[name] = lockstep.time_alone(worker)

    report = visits.visit_benchmarks(side, files, side.config.measure.benchmarks, time_benchmark)
    if not report.ids:
        raise UsageError(report.on_skips() or none_found)
    # The timeout's clock starts afresh at each benchmark, so the longest step sets the limit for later runs.
    side.transcript.took("measure", report.longest_step_seconds)
    return Survey(
        unit="ns",
        values={name: ns_per_call[name] for name in report.ids},
        ids=report.ids,
        # `guards` are the further numbers that the config holds a change to.
        metrics={PEAK_MEMORY: report.peak_mem_mb} if PEAK_MEMORY in side.config.guards else {},
        warnings=_left_out_warnings(report.problems),
        errors=error_texts(problem.text for problem in report.problems.values()),
    )


def _left_out_warnings(problems: Mapping[str, Message]) -> list[str]:
    if not problems:
        return []
    first = next(iter(problems.values()))
    return [f"Left out, as they fail or are skipped at the baseline: {some(problems)}.{quote(first.text, 3)}"]


class LiveSampler(contextlib.ExitStack):
    """Takes the pairs of one verdict, one pair each time it is called. Leaving its `with` block ends the workers.

    Starting pytest is slow, so a worker forks for each pair, and serves a few pairs before it is replaced.
    """

    def __init__(self, parent: Side, candidate: Side) -> None:
        super().__init__()
        self._sides = (parent, candidate)
        self._survey = parent.facts.survey
        # The parent's worker comes first, and then the candidate's.
        self._workers: list[Worker] = []
        self._are_workers_starting = False
        self._pairs_left = 0
        self._races = LockstepRaces()

    def start(self) -> None:
        """Replace the workers, and do not wait until the new workers are ready."""
        self.close()
        seed = fresh_seed()
        self._workers = [self.enter_context(visits.start_worker(side, seed)) for side in self._sides]
        self._are_workers_starting = True

    def __call__(self, names: Sequence[str], seed: int) -> Pair:
        """Measure the named benchmarks on both sides, in a fresh fork of each worker.

        The result has three mappings, each to the parent's and the candidate's value: typical times, mean times, and
        peak memory.
        """
        if not self._pairs_left:
            self._renew_workers()
        self._pairs_left -= 1
        ids = {name: test for name, test in self._survey.ids.items() if name in names}
        _load_benchmarks(self._workers, list(ids.values()), seed)

        # For each benchmark, `typical` gets both sides' times in the typical slice, and `means` their plain means.
        typical = {}
        means = {}
        for name, test in ids.items():
            _wait_at(self._workers, test)
            typical[name], means[name] = self._races.run(self._workers, name, len(ids), seed)

        # In the message "done", `ids` has the names of what was patched.
        by_parent, by_candidate = (worker.expect("done").ids for worker in self._workers)
        _refuse_patches(self._sides[1], by_parent, by_candidate)
        parent_mb, candidate_mb = (worker.expect("exit").peak_mem_mb for worker in self._workers)
        # Peak memory is the only metric that a survey of benchmarks can have.
        return Pair(typical, means, dict.fromkeys(self._survey.metrics, (parent_mb, candidate_mb)))

    def _renew_workers(self) -> None:
        """Start new workers unless some have had a head start, and wait until they are ready."""
        if not self._are_workers_starting:
            self.start()
        self._are_workers_starting = False
        for worker in self._workers:
            worker.child.restart_clock()
        greetings = [worker.expect("ready") for worker in self._workers]
        # A worker that has imported some of the project before it forks is not `reusable`. All its forks would share
        # that part's layout in memory, so it serves only one pair.
        self._pairs_left = PAIRS_PER_WORKER if all(greeting.reusable for greeting in greetings) else 1


def _load_benchmarks(workers: Sequence[Worker], ids: list[str], seed: int) -> None:
    """Have each worker fork and collect these benchmarks, and tell it to run them without a time limit."""
    # An id has the form `file::name`. `dict.fromkeys` drops repeated files and keeps the order.
    files = dict.fromkeys(test.partition("::")[0] for test in ids)
    for worker in workers:
        # This removes the files that the last measurement has left.
        worker.side.sweep()
        visits.fork_worker(worker, files, seed)
    for worker in workers:
        if missing := set(ids) - set(worker.expect("collected").ids):
            raise worker.side.failure("measurement_failed", f"Benchmarks are gone: {some(sorted(missing))}.")
        worker.send(ids=ids, limit=0)


def _wait_at(workers: Sequence[Worker], test: str) -> None:
    """Wait until the workers have set up this benchmark. Each then gets its full timeout afresh."""
    for worker in workers:
        message = worker.expect("at")
        if message.id != test:
            raise worker.unexpected(message)
        worker.child.restart_clock()


def _refuse_patches(candidate: Side, by_parent: Sequence[str], by_candidate: Sequence[str]) -> None:
    """Refuse a candidate that has patched the clock, the runner or the like, unless the parent does so too."""
    if patched := sorted(set(by_candidate) - set(by_parent)):
        message = f"The candidate replaces or changes {some(patched)}, which the measurement relies on."
        raise candidate.failure("measurement_tampered", message)


def sampler(parent: Side, candidate: Side) -> contextlib.AbstractContextManager[TakePair]:
    """Return the sampler for one verdict. On a GPU, one side's worker has ended before the other's starts."""
    if not parent.context.gpu_use.is_measured:
        return LiveSampler(parent, candidate)
    patched: dict[Side, list[str]] = {}

    def time_side(side: Side, names: Sequence[str], seed: int) -> TimedSide:
        ids = {name: test for name, test in side.facts.survey.ids.items() if name in names}
        timers = {}
        with visits.start_worker(side, seed) as worker:
            worker.expect("ready")
            _load_benchmarks([worker], list(ids.values()), seed)
            for name, test in ids.items():
                _wait_at([worker], test)
                timers[name] = races.time_apart(worker, len(ids))
            patched[side] = worker.expect("done").ids
            if parent in patched and candidate in patched:
                _refuse_patches(candidate, patched.pop(parent), patched.pop(candidate))
            return TimedSide(timers, worker.expect("exit").peak_mem_mb)

    return contextlib.nullcontext(races.pairs_apart(parent, candidate, time_side))


def started_early(parent: Side, candidate: Side) -> LiveSampler:
    """Return a sampler whose workers have begun to load the runner."""
    early = LiveSampler(parent, candidate)
    early.start()
    return early


def unmeasured(parent: Side, parent_tree: str, candidate_tree: str) -> list[str]:
    """Return the changed functions, if the change is all inside them and no benchmark enters any."""
    # Only a candidate that has shown no gain needs this code.
    from upnotch.languages.python import unmeasured

    return unmeasured.functions(parent, parent_tree, candidate_tree)
