"""Times one benchmark in two live processes, in short slices that take turns. Load then hits both alike."""

import contextlib
import gc
import math
import os
import signal
import sys
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from statistics import fmean, median

from upnotch.measure.worker import Message, Worker
from upnotch.verdict.series import Values

_SLICE_NS = 500_000
_FEWEST_ROUNDS, _MOST_ROUNDS = 16, 200
# A call this long has warmed itself up, and a second one would double the wait.
_LONG_CALL_NS = 1e9
_SLOW_BENCHMARK_NS = 2e8


@dataclass
class SliceTimer:
    """Takes one side's slices."""

    worker: Worker
    calls: int = 1
    # With any set-up that the benchmark leaves out of its timing.
    call_ns: float = math.inf
    parallel: bool = False
    crowd: list[int] = field(default_factory=list)
    slices: list[Message] = field(default_factory=list)
    unaccounted: list[float] = field(default_factory=list)

    def take(self) -> Message:
        started = time.perf_counter_ns()
        self.worker.send(do="time", calls=self.calls)
        timed = self.worker.expect("timed")
        elapsed = time.perf_counter_ns() - started
        if not 0 <= timed.own_ns <= timed.ns <= timed.whole_ns <= elapsed * 1.01:
            raise self.worker.side.failure("measurement_tampered", "The probe's clock disagrees with upnotch's.")
        self.slices.append(timed)
        self.unaccounted.append(elapsed - timed.whole_ns)
        # The best so far. Going by one stalled slice would leave this side with slices far too short.
        self.call_ns = min(self.call_ns, max(timed.whole_ns, elapsed / 20) / max(self.calls, 1))
        self.parallel |= timed.elsewhere_ns > max(20_000, timed.whole_ns / 10)
        return timed

    def warm_up(self) -> None:
        if self.take().ns > _LONG_CALL_NS:
            return
        for _ in range(8):
            self.take()
            fitting = max(1, round(_SLICE_NS / self.call_ns))
            if fitting < self.calls * 1.5:
                break
            self.calls = min(fitting, self.calls * 30)
        self.restart(fitting)

    def restart(self, calls: int) -> None:
        self.calls = calls
        self.slices.clear()
        self.unaccounted.clear()

    def times(self) -> list[float]:
        """Of each slice. A lone thread is not charged for time in which the machine ran something else."""
        return [max(timed.ns if self.parallel else timed.own_ns, 1) for timed in self.slices]

    def per_call(self) -> list[float]:
        return [ns / self.calls for ns in self.times()]

    def mean(self) -> float:
        return fmean(self.per_call())


@contextlib.contextmanager
def _pinned(timers: Sequence[SliceTimer], seed: int) -> Iterator[None]:
    """Put both sides and upnotch on one core, unless a side works on several."""
    if sys.platform != "linux" or any(timer.parallel for timer in timers):
        yield
        return
    cores = os.sched_getaffinity(0)
    core = sorted(cores)[seed % len(cores)]
    for timer in timers:
        timer.worker.pin(core)
    os.sched_setaffinity(0, {core})
    gc.disable()
    try:
        yield
    finally:
        gc.enable()
        os.sched_setaffinity(0, cores)


def interquartile_mean(values: Sequence[float]) -> float:
    """The mean of the middle half."""
    quarter = len(values) // 4
    return fmean(sorted(values)[quarter : len(values) - quarter])


def time_alone(worker: Worker) -> float:
    """Nanoseconds per call, roughly."""
    timer = SliceTimer(worker)
    timer.warm_up()
    for _ in range(0 if timer.slices else 5 if timer.call_ns < _SLOW_BENCHMARK_NS / 10 else 1):
        timer.take()
    return median(timer.per_call())


def alternate(timers: Sequence[SliceTimer], rounds: int, seed: int, warm: bool) -> None:
    """Take so many slices on each side, in ABBA order."""
    order = timers if seed & 1024 else timers[::-1]
    # A side's helpers, be they threads or processes, may not run during the other side's turn.
    for timer in order:
        timer.crowd = timer.worker.crowd()
    with _pinned(timers, seed), contextlib.ExitStack() as stack:
        for timer in order:
            if warm:
                timer.take()
                timer.restart(timer.calls)
            stack.callback(_signal, timer.crowd, signal.SIGCONT)
            _signal(timer.crowd, signal.SIGSTOP)
        for number in range(rounds):
            for timer in order[::-1] if number % 2 else order:
                _signal(timer.crowd, signal.SIGCONT)
                timer.take()
                _signal(timer.crowd, signal.SIGSTOP)
    # Both sides go by one clock. The probe cannot see the CPU time of other processes than the fork.
    if any(timer.parallel or len(timer.crowd) > 2 for timer in timers):
        for timer in timers:
            timer.parallel = True


def _signal(pids: Sequence[int], number: int) -> None:
    for pid in pids:
        with contextlib.suppress(OSError):
            os.kill(pid, number)


def race(base: Worker, candidate: Worker, budget_ns: float, seed: int) -> tuple[SliceTimer, SliceTimer]:
    timers = a, b = SliceTimer(base), SliceTimer(candidate)
    for timer in timers if seed & 1024 else timers[::-1]:
        timer.warm_up()
    if not (a.slices and b.slices):
        # A stall may have cut one side's warm-up short, and a slice of very few calls is slow for each.
        if not _are_alike(a, b):
            min(timers, key=lambda timer: timer.calls).warm_up()
        alike = _are_alike(a, b)
        for timer in timers:
            timer.restart(min(a.calls, b.calls) if alike else timer.calls)
        round_ns = sum(timer.calls * timer.call_ns for timer in timers)
        alternate(timers, _rounds(round_ns, budget_ns), seed, warm=round_ns < 8 * _SLICE_NS)
    return timers


def _are_alike(a: SliceTimer, b: SliceTimer) -> bool:
    return 0.5 < a.calls / b.calls < 2


def _rounds(round_ns: float, budget_ns: float) -> int:
    fewest = min(_FEWEST_ROUNDS, max(2, _SLOW_BENCHMARK_NS / round_ns))
    return 2 * math.ceil(min(_MOST_ROUNDS, max(fewest, budget_ns / round_ns)) / 2)


def race_seconds(call_ns: float) -> float:
    """Roughly the least that `race` takes."""
    round_ns = 2 * max(call_ns, _SLICE_NS) + 300_000
    return round_ns * (1 if call_ns > _LONG_CALL_NS else 3 + _rounds(round_ns, 0)) / 1e9


def typical(base: SliceTimer, candidate: SliceTimer) -> Values:
    """Nanoseconds per call on each side, in the typical slice."""
    ratio = interquartile_mean(
        [math.log(new / old) for old, new in zip(base.per_call(), candidate.per_call(), strict=True)]
    )
    usual = interquartile_mean(base.per_call())
    return usual, usual * math.exp(ratio)


def hides_time(base: SliceTimer, candidate: SliceTimer) -> bool:
    """Whether the candidate's slices, even the luckiest, took much longer by upnotch's clock than by the probe's."""
    hidden = min(candidate.unaccounted) - min(base.unaccounted)
    # Few slices may all be unlucky, and helpers take a while to wake.
    allowance = 20e6 if len(candidate.slices) < 8 else 1e6 if candidate.crowd else 1e5
    return hidden > allowance + 0.1 * median(timed.whole_ns for timed in candidate.slices)
