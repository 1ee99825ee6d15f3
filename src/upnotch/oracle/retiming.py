"""Times recorded benchmarks in lockstep, outside the test runner, on inputs that are new to each process."""

import contextlib
import itertools
import json
import math
import time
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median
from typing import Any

from upnotch.execution.side import Sides
from upnotch.languages.python.calls.replayer import ReplayProbe
from upnotch.measure import lockstep
from upnotch.measure.selection import fresh_seed
from upnotch.measure.worker import PAIRS_PER_WORKER
from upnotch.oracle import compare
from upnotch.oracle.answers import Answers
from upnotch.oracle.cases import Case
from upnotch.oracle.portable import schema, variation
from upnotch.oracle.portable.schema import Step
from upnotch.oracle.recording import Benchmark, Recording
from upnotch.verdict.change import Change
from upnotch.verdict.series import Values

_TINY_SECONDS, _QUICK_SECONDS, _LONG_SECONDS = 0.0005, 0.01, 0.25
_MOST_CASES, _MOST_NODES = 600, 250_000
_CHUNKS = 12
_MOST_CONFIRMATIONS = 3


@dataclass
class Retimed:
    """One pair."""

    # Each side's nanoseconds to import, and to import and make its first calls.
    importing: Values
    starting: Values
    # For each benchmark: the log score.
    effects: dict[str, float]
    # The same with the time to read the results, where that suggests that they are lazy.
    lazy: dict[str, float]


class _Inputs:
    """Deriving an input can cost far more than the call. One that an ended process saw is still new to the next."""

    def __init__(self, benchmark: Benchmark, vocabulary: set[str], nodes: int) -> None:
        self._benchmark = benchmark
        self._pool: deque[list[Step]] = deque(maxlen=min(_MOST_CASES, max(2, nodes // schema.size(benchmark.steps))))
        self._source = (
            itertools.repeat(benchmark.steps)
            if not benchmark.way
            else variation.unseen(
                variation.Shape(benchmark.steps, vocabulary), benchmark.way, benchmark.only, fresh_seed()
            )
        )

    def take(self, seconds: float) -> list[list[Step]]:
        found = self._benchmark
        each = found.seconds - found.view_seconds * (1 - 1 / found.stride)
        wanted = max(int(seconds / each), 8 if each < _QUICK_SECONDS else 2 if each < _LONG_SECONDS else 1)
        deadline = time.monotonic() + seconds
        for number, case in enumerate(itertools.islice(self._source, min(wanted, _MOST_CASES))):
            self._pool.append(case)
            if number and time.monotonic() > deadline:
                break
        return list(self._pool)[-wanted:]


class Retimer(contextlib.ExitStack):
    def __init__(self, sides: Sides, recording: Recording, names: Sequence[str], answers: Answers) -> None:
        super().__init__()
        self._sides, self._recording, self._answers = sides, recording, answers
        vocabulary = set(recording.vocabulary)
        self._inputs = {n: _Inputs(recording.benchmarks[n], vocabulary, _MOST_NODES // len(names)) for n in names}
        self._replayers: list[ReplayProbe] = []
        self._libraries: list[list[str]] = [[], []]
        self._taken = 0
        self._confirmations = 0

    def pair(self, seconds: float, repeated: bool) -> Retimed:
        """With `repeated`, each input has been through the process before it is timed, so a cache counts."""
        transcript, seed = self._sides.context.transcript, fresh_seed()
        if self._taken % PAIRS_PER_WORKER == 0:
            self.close()
            sides = (self._sides.parent, self._sides.candidate)
            self._replayers = [self.enter_context(ReplayProbe(s, self._recording.path, seed, "measure")) for s in sides]
        self._taken += 1
        transcript.step(f"unseen inputs, {'each repeated, ' * repeated}pair {self._taken}")
        cases = {name: inputs.take(seconds / len(self._inputs)) for name, inputs in self._inputs.items()}
        jobs = [
            {
                "name": name,
                "steps": found.steps,
                "cases": cases[name],
                "repeats": 2 * (repeated or found.caches),
                "stride": found.stride,
                "warm_ups": 2 * (found.seconds < _TINY_SECONDS),
            }
            for name, found in self._recording.benchmarks.items()
            if cases.get(name)
        ]
        for replayer, libraries in zip(self._replayers, self._libraries, strict=True):
            replayer.side.sweep()
            replayer.submit("time", jobs, seed, preload=libraries)
        for replayer in self._replayers:
            replayer.started()
        old, new = loaded = [replayer.expect("loaded") for replayer in self._replayers]
        for libraries, message in zip(self._libraries, loaded, strict=True):
            libraries += message.ids
        raced = {name: self._race(name, len(cases[name]), seed) for name in (str(job["name"]) for job in jobs)}
        for replayer in self._replayers:
            replayer.expect("exit")
        effects = {name: _effect(*timers) for name, timers in raced.items()}
        changes = (f"{name}: {Change.of_time(math.exp(effect))}" for name, effect in effects.items())
        transcript.write(", ".join(changes))
        for name, timers in raced.items():
            self._check_answers(name, cases[name], timers)
        lazy = {name: effect for name, timers in raced.items() if (effect := _lazy_effect(*timers)) is not None}
        return Retimed((old.ns, new.ns), (old.whole_ns, new.whole_ns), effects, lazy)

    def _race(self, name: str, count: int, seed: int) -> list[lockstep.SliceTimer]:
        seconds = self._recording.benchmarks[name].seconds
        timers = [lockstep.SliceTimer(replayer, calls=0) for replayer in self._replayers]
        for timer in timers:
            timer.worker.expect("at")
        # No calls means the recorded input. It warms the interpreter, and shows who uses threads.
        for timer in timers * (2 if seconds < _QUICK_SECONDS else 1 if seconds < _LONG_SECONDS else 0):
            timer.take()
        for timer in timers:
            timer.restart(max(1, count // _CHUNKS))
            timer.parallel |= seconds >= _LONG_SECONDS
        lockstep.alternate(timers, count // timers[0].calls, seed, warm=False)
        for timer in timers:
            timer.worker.send(do="next")
        return timers

    def _check_answers(self, name: str, cases: list[list[Step]], timers: Sequence[lockstep.SliceTimer]) -> None:
        """A candidate could be wrong only while it is being timed."""
        old, new = ([timed.text for timed in timer.slices] for timer in timers)
        if name in self._recording.unchecked or old == new or self._confirmations >= _MOST_CONFIRMATIONS:
            return
        expected, got = ([{"outcomes": case} for text in side for case in _outcomes(text)] for side in (old, new))
        rows = enumerate(zip(cases, expected, [*got, *[{}] * len(expected)], strict=False), start=1)
        settings, found = self._sides.context.config.oracle, self._recording.benchmarks[name]
        if suspects := [(n, d) for n, row in rows if (d := compare.difference(*row, settings)) and d.is_wrong]:
            self._confirmations += 1
            self._answers.confirm([Case(name, steps, 2 * found.seconds) for steps in (found.steps, *cases)], suspects)


def _outcomes(text: str) -> list[Any]:
    try:
        return list(json.loads(text))
    except (ValueError, TypeError, RecursionError):
        return []


def _effect(base: lockstep.SliceTimer, candidate: lockstep.SliceTimer) -> float:
    return lockstep.interquartile_mean(
        [math.log(new / old) for old, new in zip(base.times(), candidate.times(), strict=True)]
    )


def _lazy_effect(base: lockstep.SliceTimer, candidate: lockstep.SliceTimer) -> float | None:
    """Where the candidate's results take much longer to read, the effect with that time charged to it."""
    both = [(old, new) for old, new in zip(base.slices, candidate.slices, strict=True) if new.read_ns]
    if not both or median(new.read_ns - 1.3 * old.read_ns - abs(old.ns - new.ns) / 4 for old, new in both) <= 0:
        return None
    return lockstep.interquartile_mean(
        [math.log(max(new.ns + new.read_ns - old.read_ns, new.ns, 1) / max(old.ns, 1)) for old, new in both]
    )
