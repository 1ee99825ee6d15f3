"""Measures with a runner that can be told how many operations to time. Both sides then do the same, small work.

The runner is a language's own benchmark tool, and the *sides* are the checkouts of a candidate change and of its parent
commit. The *survey* learns on the baseline commit what one operation costs. Each *pair*, one measurement of both sides,
then asks for as many operations as fill a short *window* of time.

A `Batch` is one command of the runner, and a `SoloRun` is its result on one side. `BatchSampler` runs the commands of a
pair. Its `latest` has each side's reported time for one operation, and the whole command's time by upnotch's clock.
"""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from upnotch.execution.side import Side
from upnotch.measure import runner
from upnotch.measure.runner import Batch, SoloRun
from upnotch.measure.selection import fresh_seed, jitter
from upnotch.verdict.facts import Survey
from upnotch.verdict.series import Pair

# In a pair, the benchmarks share this time on each side.
_PAIR_NS = 3e8
# Each benchmark's window is held between these two limits.
_SHORTEST_WINDOW_NS = 3e7
_LONGEST_WINDOW_NS = 1.2e8
# A run has to take this long to tell what an operation costs.
_CALIBRATED_NS = 1e7
# After a shorter run, the next has at most this many times the operations.
_MOST_GROWTH = 1000
_MOST_CALLS = 10**9
# A set-up is dear if it takes longer than this. Beyond each benchmark's first run, the survey spends so long on those.
_DEAR_SET_UP_NS = 1e9
_ALL_DEAR_SET_UPS_NS = 30e9
# A time is not believed at once if the same side's last one was this many times as long.
_WILD_FACTOR = 10
# Work between the timed parts of a loop may take this many times as long as they do.
_UNTIMED_FACTOR = 4
# The set-up varies, so it is allowed this many times its shortest duration.
_SET_UP_FACTOR = 1.5
# Sides whose speeds are within this factor run the same number of operations.
_ALIKE_FACTOR = 3
# A gain is large if the candidate reports under this share of the parent's time.
_LARGE_GAIN_RATIO = 0.85
# A large gain is hidden time if more than this share of it comes back outside the runner's timing.
_HIDDEN_SHARE = 0.7
# After this many pairs in a row with hidden time, the benchmark is checked in longer pairs.
_SUSPECT_PAIRS = 3
# That check takes this many pairs.
_CHECK_PAIRS = 2
# Their windows are this many times as long.
_CHECK_STRETCH = 10

# Given a side, a benchmark's name and id, and a number of operations, it returns the command that times those.
BatchMaker = Callable[[Side, str, str, int], Batch]


def window_ns(benchmarks: int) -> float:
    """Return how long each benchmark is timed in a pair. `benchmarks` is their number."""
    return min(_LONGEST_WINDOW_NS, max(_SHORTEST_WINDOW_NS, _PAIR_NS / benchmarks))


def calls_in(ns: float, call_ns: float, untimed_ns: float) -> int:
    """Return how many operations fill `ns`, if each has a timed and an untimed part."""
    return min(_MOST_CALLS, max(1, round(ns / (call_ns + untimed_ns))))


@dataclass(frozen=True)
class _Calibration:
    """What the runs so far say about the cost of one benchmark."""

    last_run: SoloRun
    # The least time that a run has spent outside the runner's timing.
    set_up_ns: float
    # The untimed work of each operation, divided by `_UNTIMED_FACTOR`. Only that part of it counts toward a window.
    untimed_ns: float
    # The operations for the next run. It is None once a run has been long enough.
    next_calls: int | None


def _calibrate(run: SoloRun, call_ns: float, calls: int, earlier: _Calibration | None) -> _Calibration:
    """Learn from a run of `calls` operations, for which the runner has reported `call_ns` each."""
    whole_ns = run.ran.seconds * 1e9
    timed_ns = call_ns * calls
    set_up_ns = min(earlier.set_up_ns if earlier else whole_ns, max(0, whole_ns - timed_ns))
    # What the timed work, the set-up and a margin do not explain is taken for untimed work between the operations.
    unexplained_ns = max(0, whole_ns - timed_ns - _SET_UP_FACTOR * set_up_ns - _CALIBRATED_NS)
    untimed_ns = unexplained_ns / calls / _UNTIMED_FACTOR
    # On a busy machine a stall looks the same. True untimed work comes with every operation, so two runs must show it.
    is_confirmed = bool(earlier and earlier.untimed_ns)
    if earlier and is_confirmed:
        untimed_ns = min(untimed_ns, earlier.untimed_ns)
    spent_ns = timed_ns + untimed_ns * calls
    next_calls = None
    if spent_ns < _CALIBRATED_NS and calls < _MOST_CALLS:
        # The next run aims at twice the time that is needed, so that it is likely to be the last.
        next_calls = min(_MOST_CALLS, int(calls * min(_MOST_GROWTH, 2 * _CALIBRATED_NS / spent_ns)))
    elif timed_ns < _CALIBRATED_NS and untimed_ns and not is_confirmed:
        next_calls = min(_MOST_CALLS, 2 * calls)
    return _Calibration(run, set_up_ns, untimed_ns, next_calls)


def survey(
    side: Side,
    ids: Mapping[str, str],
    make_batch: BatchMaker,
    problems: Mapping[str, str],
    none_found: str,
    first_runs: Mapping[str, SoloRun] | None = None,
) -> Survey:
    """Run each benchmark with more and more operations, until it takes long enough to tell their cost.

    `problems` says what is already known to be wrong with other benchmarks, and `none_found` is the error's text
    if there is no benchmark. `first_runs` has the runs of one operation that have been made already.
    """
    problems = dict(problems)
    known = ((name, run) for name, run in (first_runs or {}).items() if name in ids)
    calibrations = {name: _calibrate(run, run.values[name], 1, None) for name, run in known}
    pending = {name: 1 for name in ids if name not in calibrations}
    spare_ns = _ALL_DEAR_SET_UPS_NS
    while True:
        for name, calibration in calibrations.items():
            dear_ns = calibration.set_up_ns if calibration.set_up_ns > _DEAR_SET_UP_NS else 0
            # A rough cost will do for the others, since each pair corrects it.
            if calibration.next_calls and name not in problems and dear_ns <= spare_ns:
                pending[name] = calibration.next_calls
                spare_ns -= dear_ns
        if not pending:
            break
        runs = runner.run_alone(side, [make_batch(side, name, ids[name], calls) for name, calls in pending.items()])
        for (name, calls), run in zip(pending.items(), runs, strict=True):
            if run.problem:
                problems[name] = run.problem
            else:
                calibrations[name] = _calibrate(run, run.values[name], calls, calibrations.get(name))
        pending = {}
    return _summary(side, ids, calibrations, problems, none_found)


def _summary(
    side: Side,
    ids: Mapping[str, str],
    calibrations: Mapping[str, _Calibration],
    problems: Mapping[str, str],
    none_found: str,
) -> Survey:
    last_runs = [calibration.last_run for calibration in calibrations.values()]
    plain = runner.survey(side, ids, last_runs, problems, none_found)
    untimed = {name: calibrations[name].untimed_ns for name in plain.values if calibrations[name].untimed_ns}
    # This estimates how long each benchmark's command takes in a pair. Runners make one call of their own ahead of
    # those that they time, so there are two at the least.
    seconds = {
        name: (calibrations[name].set_up_ns + max(_SHORTEST_WINDOW_NS, 2 * call_ns)) / 1e9
        for name, call_ns in plain.values.items()
    }
    return replace(plain, untimed=untimed, seconds=seconds)


class CountedSampler:
    """Takes the pairs of one verdict, and refuses a candidate that only moves work out of the runner's timing."""

    def __init__(self, parent: Side, candidate: Side, make_batch: BatchMaker) -> None:
        self._parent = parent
        self._candidate = candidate
        self._make_batch = make_batch
        self._survey = parent.facts.survey
        self._sampler = runner.BatchSampler(parent, candidate, self._plan)
        # The operations that each side was last told to time, for each benchmark.
        self._calls: dict[tuple[Side, str], int] = {}
        # The survey's untimed work of each operation, lowered wherever a pair has shown that there is less.
        self._untimed_ns = dict(self._survey.untimed)
        # Every window is this many times its usual length.
        self._stretch = 1
        # In how many pairs in a row each benchmark's gain was hidden.
        self._suspect_pairs: Counter[str] = Counter()

    def __call__(self, names: Sequence[str], seed: int) -> Pair:
        pair = self._believable_pair(names, seed)
        for name in names:
            self._limit_untimed(name)
            self._suspect_pairs[name] = self._suspect_pairs[name] + 1 if self._hides_its_gain(name) else 0
            if self._suspect_pairs[name] == _SUSPECT_PAIRS and self._hides_it_in_longer_runs(name):
                message = f"{name} reports a gain that upnotch's own clock does not see, however long it runs."
                raise self._candidate.failure("measurement_tampered", message)
        return pair

    def _believable_pair(self, names: Sequence[str], seed: int) -> Pair:
        """Take a pair, and once more the benchmarks whose time has fallen wildly on a side.

        If upnotch is stalled as a command ends, most of that command's time is taken for the other side's.
        """
        earlier = dict(self._sampler.latest)
        pair = self._sampler(names, seed)
        wild = [
            name
            for name in names
            if name in earlier
            if any(
                new * _WILD_FACTOR < old.call_ns for old, new in zip(earlier[name], pair.benchmarks[name], strict=True)
            )
        ]
        if not wild:
            return pair
        # The number of operations must not follow such a time either.
        self._sampler.latest.update({name: earlier[name] for name in wild})
        return replace(pair, benchmarks=pair.benchmarks | self._sampler(wild, seed).benchmarks)

    def _limit_untimed(self, name: str) -> None:
        """Hold the untimed work to all that the parent's latest run has spent outside the runner's timing.

        A stall in the survey would otherwise shorten the benchmark's window for the whole run, to mere noise.
        """
        old, _new = self._sampler.latest[name]
        outside_ns = max(0, old.command_seconds * 1e9 / self._calls[self._parent, name] - old.call_ns)
        self._untimed_ns[name] = min(self._untimed_ns.get(name, 0), outside_ns / _UNTIMED_FACTOR)

    def _plan(self, side: Side, names: Sequence[str], seed: int) -> list[Batch]:
        """Return a side's commands for one pair."""
        # The window varies by a fifth each way, or a garbage collection that one side just avoids would count in
        # every pair.
        window = window_ns(len(names)) * jitter(seed) * self._stretch
        for name in names:
            self._calls[side, name] = calls_in(window, self._call_ns(side, name), self._untimed_ns.get(name, 0))
        return [self._make_batch(side, name, self._survey.ids[name], self._calls[side, name]) for name in names]

    def _call_ns(self, side: Side, name: str) -> float:
        """Return the time to expect of one operation. It is the parent's for both sides, unless they are far apart."""
        if name not in self._sampler.latest:
            return self._survey.values[name]
        old, new = self._sampler.latest[name]
        are_alike = 1 / _ALIKE_FACTOR < new.call_ns / old.call_ns < _ALIKE_FACTOR
        return old.call_ns if side is self._parent or are_alike else new.call_ns

    def _hides_its_gain(self, name: str) -> bool:
        """Whether a large gain in the latest pair is all made up for by time outside the runner's timing."""
        old, new = self._sampler.latest[name]
        old_calls, new_calls = self._calls[self._parent, name], self._calls[self._candidate, name]
        old_outside_ns = old.command_seconds * 1e9 - old.call_ns * old_calls
        new_outside_ns = new.command_seconds * 1e9 - new.call_ns * new_calls
        # A candidate that runs more operations also does more of the benchmark's own untimed work.
        expected_ns = self._untimed_ns.get(name, 0) * _UNTIMED_FACTOR * (new_calls - old_calls)
        hidden_ns = new_outside_ns - old_outside_ns - expected_ns
        is_large_gain = new.call_ns < _LARGE_GAIN_RATIO * old.call_ns
        return is_large_gain and hidden_ns > _HIDDEN_SHARE * (old.call_ns - new.call_ns) * new_calls

    def _hides_it_in_longer_runs(self, name: str) -> bool:
        """Whether the hidden time grows with the run. An honest table, built at start-up, is a fixed cost."""
        self._stretch = _CHECK_STRETCH
        try:
            for _ in range(_CHECK_PAIRS):
                self._sampler([name], fresh_seed())
                if not self._hides_its_gain(name):
                    return False
            return True
        finally:
            self._stretch = 1
