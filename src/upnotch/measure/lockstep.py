"""Times one benchmark in two live processes, in short slices that take turns. Load then hits both alike.

The two *sides* are a candidate change and its parent commit. On each, a *probe* of upnotch's runs inside the project's
process, and a `Worker` talks to it. A *slice* is a number of calls that a probe times at one go. A *round* is one slice
on each side, and a *race* is all the rounds of one benchmark in those two processes.
"""

import contextlib
import gc
import math
import os
import signal
import sys
import time
from collections.abc import Iterator, Sequence
from statistics import fmean, median

from msgspec import Struct, field

from upnotch.measure.worker import Message, Worker
from upnotch.verdict.series import Values

_SLICE_NS = 500_000
_FEWEST_ROUNDS = 16
_MOST_ROUNDS = 200
# A benchmark whose fewest rounds would take longer than this gets fewer still.
_SLOW_RACE_NS = 2e8
# The messages of one round take about this long.
_ROUND_OVERHEAD_NS = 300_000
# A call this long has warmed itself up, and a second one would double the wait.
_LONG_CALL_NS = 1e9
# A warm-up makes its slices longer in up to this many steps.
_WARM_UP_STEPS = 8
# It ends once a step would multiply the calls by less than this.
_LEAST_GROWTH = 1.5
# No step multiplies them by more than this.
_MOST_GROWTH = 30
# A warm-up takes at least as long as this many rounds.
_WARM_UP_ROUNDS = 3
# Where a round is shorter than this, each side gets one more untimed slice on the core that they will share.
_REWARM_UNDER_NS = 8 * _SLICE_NS
# Sides whose slices hold numbers of calls within this factor get the same number.
_ALIKE_FACTOR = 2
# A benchmark that is timed alone gets this many slices if its calls are quick, and otherwise one.
_SLICES_ALONE = 5
# A call is quick if it takes under this time.
_QUICK_CALL_NS = 2e7
# The probe's clock may be this many times upnotch's.
_CLOCK_TOLERANCE = 1.01
# Whatever the probe says, a slice counts as at least one part in this many of the time that upnotch waited for it.
_LEAST_PART_OF_WAIT = 20
# A side works in parallel if its other threads use more than this much CPU time in a slice.
_PARALLEL_NS = 20_000
# That CPU time also has to be over one part in this many of the slice.
_PARALLEL_PART = 10
# A probe with no helper processes has this many: the one that loaded the runner, and its fork.
_PROCESSES_OF_A_PLAIN_PROBE = 2
# In a slice, a candidate may spend this much more time outside its probe's clock than the parent does.
_HIDDEN_NS = 1e5
# The allowance is larger with helper threads or processes, which take a while to wake.
_HIDDEN_NS_WITH_HELPERS = 1e6
# It is larger still with under `_FEW_SLICES` slices, which may all be unlucky.
_HIDDEN_NS_IN_FEW_SLICES = 20e6
_FEW_SLICES = 8
# This share of the slice's own time is allowed on top.
_HIDDEN_SHARE = 0.1
# This bit of the seed says which side goes first.
_ORDER_BIT = 1 << 10


class SliceTimer(Struct):
    """Asks one side's probe for slices, and keeps their times."""

    worker: Worker
    # The calls in each slice.
    calls: int = 1
    # The best time of one call so far, with any set-up that the benchmark leaves out of its timing.
    call_ns: float = math.inf
    # Whether the work uses several threads or processes. It then goes by the wall clock, and is not held to one core.
    parallel: bool = False
    # The processes to suspend during the other side's turn. It is empty for a side that has no helpers.
    crowd: list[int] = field(default_factory=list)
    slices: list[Message] = field(default_factory=list)
    # For each slice, the nanoseconds that passed by upnotch's clock and not by the probe's.
    unaccounted: list[float] = field(default_factory=list)

    def take(self) -> Message:
        """Time one slice, and check the probe's clock against upnotch's."""
        started = time.perf_counter_ns()
        self.worker.send(do="time", calls=self.calls)
        timed = self.worker.expect("timed")
        elapsed = time.perf_counter_ns() - started
        # Each of these times is a part of the next. `ns` is the wall time of the calls, `own_ns` is that less any time
        # in which the machine ran something else, and `whole_ns` includes the set-up between the calls.
        if not 0 <= timed.own_ns <= timed.ns <= timed.whole_ns <= elapsed * _CLOCK_TOLERANCE:
            raise self.worker.side.failure("measurement_tampered", "The probe's clock disagrees with upnotch's.")
        self.slices.append(timed)
        self.unaccounted.append(elapsed - timed.whole_ns)
        # `call_ns` keeps the best slice. A stalled one would make calls look slow, and so leave too few in each slice.
        slice_ns = max(timed.whole_ns, elapsed / _LEAST_PART_OF_WAIT)
        self.call_ns = min(self.call_ns, slice_ns / max(self.calls, 1))
        # `elsewhere_ns` is the CPU time that the process's other threads have used during the slice.
        self.parallel |= timed.elsewhere_ns > max(_PARALLEL_NS, timed.whole_ns / _PARALLEL_PART)
        return timed

    def warm_up(self) -> None:
        """Find how many calls fill a slice, and drop the slices that this took. A long call keeps its one slice."""
        if self.take().ns > _LONG_CALL_NS:
            return
        for _ in range(_WARM_UP_STEPS):
            self.take()
            fitting = max(1, round(_SLICE_NS / self.call_ns))
            if fitting < self.calls * _LEAST_GROWTH:
                break
            self.calls = min(fitting, self.calls * _MOST_GROWTH)
        self.restart(fitting)

    def restart(self, calls: int) -> None:
        """Forget the slices so far, and go on with `calls` calls in each slice."""
        self.calls = calls
        self.slices.clear()
        self.unaccounted.clear()

    def times(self) -> list[float]:
        """Return each slice's nanoseconds. A lone thread is not charged for time in which the machine ran others."""
        return [max(timed.ns if self.parallel else timed.own_ns, 1) for timed in self.slices]

    def per_call(self) -> list[float]:
        """Return the nanoseconds of one call in each slice."""
        return [ns / self.calls for ns in self.times()]

    def mean(self) -> float:
        """Return the mean nanoseconds of one call, stalls included."""
        return fmean(self.per_call())


def time_alone(worker: Worker) -> float:
    """Return the rough nanoseconds of one call of the benchmark that this worker is at."""
    timer = SliceTimer(worker)
    timer.warm_up()
    if not timer.slices:
        for _ in range(_SLICES_ALONE if timer.call_ns < _QUICK_CALL_NS else 1):
            timer.take()
    return median(timer.per_call())


def race(parent: Worker, candidate: Worker, budget_ns: float, seed: int) -> tuple[SliceTimer, SliceTimer]:
    """Warm both sides up, and alternate their slices for about `budget_ns`. Return the parent's timer first."""
    old, new = SliceTimer(parent), SliceTimer(candidate)
    timers = (old, new)
    for timer in _in_starting_order(timers, seed):
        timer.warm_up()
    # Where both sides' calls are long, the first slice of each is the whole race.
    if old.slices and new.slices:
        return timers
    # A stall may have cut one side's warm-up short, and a slice of very few calls is slow for each.
    if not _are_alike(old, new):
        min(timers, key=lambda timer: timer.calls).warm_up()
    shared_calls = min(old.calls, new.calls) if _are_alike(old, new) else None
    for timer in timers:
        timer.restart(shared_calls or timer.calls)
    round_ns = sum(timer.calls * timer.call_ns for timer in timers)
    alternate(timers, _rounds(round_ns, budget_ns), seed, warm=round_ns < _REWARM_UNDER_NS)
    return timers


def run_apart(worker: Worker, budget_ns: float) -> SliceTimer:
    """Warm one side up, and take its slices for about `budget_ns` by the wall clock, which counts a GPU's work."""
    timer = SliceTimer(worker, parallel=True)
    timer.warm_up()
    # A long call has kept its first slice, which may have set the GPU up. So that one is dropped here too.
    timer.restart(timer.calls)
    for _ in range(_rounds(timer.calls * timer.call_ns, budget_ns)):
        timer.take()
    timer.crowd = worker.crowd()
    return timer


def race_seconds(call_ns: float) -> float:
    """Return roughly the least that a race takes, if one call takes `call_ns`."""
    round_ns = 2 * max(call_ns, _SLICE_NS) + _ROUND_OVERHEAD_NS
    rounds = 1 if call_ns > _LONG_CALL_NS else _WARM_UP_ROUNDS + _rounds(round_ns, budget_ns=0)
    return round_ns * rounds / 1e9


def _in_starting_order(timers: Sequence[SliceTimer], seed: int) -> Sequence[SliceTimer]:
    parent_goes_first = (seed & _ORDER_BIT) != 0
    return timers if parent_goes_first else timers[::-1]


def _are_alike(old: SliceTimer, new: SliceTimer) -> bool:
    """Whether the warm-ups have fitted about as many calls into a slice on both sides."""
    return 1 / _ALIKE_FACTOR < old.calls / new.calls < _ALIKE_FACTOR


def _rounds(round_ns: float, budget_ns: float) -> int:
    """Return how many rounds to take. The number is even, so that each side goes first equally often."""
    fewest = min(_FEWEST_ROUNDS, max(2, _SLOW_RACE_NS / round_ns))
    rounds = min(_MOST_ROUNDS, max(fewest, budget_ns / round_ns))
    return 2 * math.ceil(rounds / 2)


def alternate(timers: Sequence[SliceTimer], rounds: int, seed: int, warm: bool) -> None:
    """Take `rounds` slices on each side, in the order AB, BA, AB and so on.

    With `warm`, each side first takes a slice that does not count.
    """
    order = _in_starting_order(timers, seed)
    reversed_order = order[::-1]
    # A side's helpers, be they threads or processes, may not run during the other side's turn.
    for timer in order:
        timer.crowd = timer.worker.crowd()
    with _pinned(timers, seed), contextlib.ExitStack() as at_the_end:
        for timer in order:
            if warm:
                timer.take()
                timer.restart(timer.calls)
            at_the_end.callback(_signal, timer.crowd, signal.SIGCONT)
            _signal(timer.crowd, signal.SIGSTOP)
        for number in range(rounds):
            for timer in reversed_order if number % 2 else order:
                _signal(timer.crowd, signal.SIGCONT)
                timer.take()
                _signal(timer.crowd, signal.SIGSTOP)
    # Both sides have to go by the same clock, and the probe cannot see the CPU time of a helper process.
    if any(timer.parallel or len(timer.crowd) > _PROCESSES_OF_A_PLAIN_PROBE for timer in timers):
        for timer in timers:
            timer.parallel = True


@contextlib.contextmanager
def _pinned(timers: Sequence[SliceTimer], seed: int) -> Iterator[None]:
    """Put both sides and upnotch on one core, and pause upnotch's garbage collector, unless a side is parallel."""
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


def _signal(pids: Sequence[int], number: int) -> None:
    for pid in pids:
        with contextlib.suppress(OSError):
            os.kill(pid, number)


def interquartile_mean(values: Sequence[float]) -> float:
    """Return the mean of the middle half of the values."""
    quarter = len(values) // 4
    return fmean(sorted(values)[quarter : len(values) - quarter])


def typical(parent: SliceTimer, candidate: SliceTimer) -> Values:
    """Return each side's nanoseconds for one call in the typical round, which shuts out the machine's stalls."""
    log_ratios = [math.log(new / old) for old, new in zip(parent.per_call(), candidate.per_call(), strict=True)]
    parent_ns = interquartile_mean(parent.per_call())
    return parent_ns, parent_ns * math.exp(interquartile_mean(log_ratios))


def hides_time(parent: SliceTimer, candidate: SliceTimer) -> bool:
    """Whether the candidate's slices, even the luckiest, took much longer by upnotch's clock than by the probe's.

    The probe shares its process with the candidate's code, which could tamper with its clock or work outside its
    timing.
    """
    if len(candidate.slices) < _FEW_SLICES:
        allowed_ns = _HIDDEN_NS_IN_FEW_SLICES
    elif candidate.crowd:
        allowed_ns = _HIDDEN_NS_WITH_HELPERS
    else:
        allowed_ns = _HIDDEN_NS
    hidden_ns = min(candidate.unaccounted) - min(parent.unaccounted)
    return hidden_ns > allowed_ns + _HIDDEN_SHARE * median(timed.whole_ns for timed in candidate.slices)
