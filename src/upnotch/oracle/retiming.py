"""Times recorded benchmarks again, outside the test runner, on inputs that are new to each process.

A gain from a cache or a special case vanishes on such inputs. A *pair* is one timing of two sides: the checkout of a
candidate change, and that of its parent commit. They take turns in short *slices*, so that load hits both alike. A
*case* is one input, as a list of calls. An *effect* is the logarithm of the candidate's time over the parent's.

On each side, a *replayer* process plays the cases. Its `worker` exchanges messages with it, and a `SliceTimer` asks it
for slices and keeps their times. A slice's `text` is the JSON of its cases' results, and `read_ns` is the time to read
them.
"""

import contextlib
import itertools
import json
import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from statistics import median

from msgspec import Struct

from upnotch.execution.side import Side
from upnotch.measure import lockstep
from upnotch.measure.lockstep import SliceTimer
from upnotch.measure.selection import fresh_seed
from upnotch.measure.worker import PAIRS_PER_WORKER, Message
from upnotch.oracle import acceptance
from upnotch.oracle.cases import Case
from upnotch.oracle.confirmation import Confirmer, Suspect
from upnotch.oracle.input_pool import LONG_SECONDS, QUICK_SECONDS, InputPool
from upnotch.oracle.portable.compilers import COMPILERS
from upnotch.oracle.portable.outcomes import Answer
from upnotch.oracle.recorder import TimingJob, TimingReplayer
from upnotch.oracle.replayers import Replayers, ask, with_patience
from upnotch.verdict.change import Change
from upnotch.verdict.series import Values

# The inputs of all benchmarks together may hold this many values.
_MOST_POOLED_NODES = 250_000
_SLICES_PER_BENCHMARK = 12
# A repeated input goes through the process this many times before it is timed.
_REPEATS = 2
# Cold CPU caches would swamp a call that is shorter than this.
_TINY_SECONDS = 0.0005
# So the recorded case of such a benchmark is played this many times before each slice.
_TINY_WARM_UPS = 2
# Wrong answers are followed up this many times for one candidate.
_MOST_CONFIRMATIONS = 3
_CASES_FOR_ACCEPT = 8
# A case that is followed up may take this many times its usual seconds.
_CONFIRMATION_LIMIT_FACTOR = 2
_START_UP_PAIR_SECONDS = 0.01
# Lazy results put off their work until they are read. Reading may take this many times as long as the parent's.
_LAZY_READ_FACTOR = 1.3
# This share of the change in the timed work is allowed on top. Results that take longer to read look lazy.
_LAZY_SHARE_OF_CHANGE = 0.25


class RetimedPair(Struct, frozen=True):
    """One measurement of the parent and the candidate on unseen inputs."""

    # These are each side's nanoseconds to load the project, and to load it and make its first calls.
    importing: Values
    starting: Values
    # This has, for each benchmark, the logarithm of the candidate's time over the parent's.
    effects: dict[str, float]
    # This has the effect with the time to read the results, for the benchmarks whose results look lazy.
    lazy_effects: dict[str, float]
    # Whether the candidate has loaded a library that compiles code as it runs, and the parent has not.
    adds_compiler: bool = False


class Retimer(contextlib.ExitStack):
    """Takes pairs for some benchmarks. Its processes end when this context is left."""

    def __init__(self, parent: Side, replayers: Replayers, names: Sequence[str], may_repeat: bool) -> None:
        """`replayers` has the candidate's side and the recording, and serves to confirm a wrong answer."""
        super().__init__()
        self._sides = (parent, replayers.sides.candidate)
        self._transcript = parent.transcript
        self._is_on_gpu = parent.context.gpu_use.is_measured
        self._replayers = replayers
        self._recording = replayers.recording
        self._confirmer = Confirmer(replayers)
        vocabulary = set(self._recording.vocabulary)
        nodes_each = _MOST_POOLED_NODES // len(names)
        self._pools = {
            name: InputPool(
                self._recording.benchmarks[name], vocabulary, nodes_each, self._recording.made_like(name), may_repeat
            )
            for name in names
        }
        # These two lists have an entry for the parent and one for the candidate. The libraries that a side has
        # loaded in one pair are loaded ahead in the next, so that its start-up is the project's own.
        self._processes: list[TimingReplayer] = []
        self._libraries: list[list[str]] = [[], []]
        self._pairs_taken = 0
        self._confirmations = 0

    def take_pair(self, seconds: float, is_repeated: bool, loads_apart: bool = False) -> RetimedPair:
        """Time each side for about `seconds`.

        With `is_repeated`, each input goes through the process before it is timed, so a cache counts as a gain.
        """
        seed = fresh_seed()
        if self._pairs_taken % PAIRS_PER_WORKER == 0:
            self._restart(seed)
        self._pairs_taken += 1
        manner = "each repeated, " if is_repeated else ""
        self._transcript.step(f"unseen inputs, {manner}pair {self._pairs_taken}")
        jobs = self._jobs(seconds, is_repeated)
        (parent_start, candidate_start), timers = self._time(jobs, seed, loads_apart)
        effects = {name: _effect(*both) for name, both in timers.items()}
        self._transcript.write(_as_changes(effects))
        for job in jobs:
            self._check_answers(job, *timers[job.name])
        starts = " -> ".join(f"{report.whole_ns / 1e6:.0f} ms" for report in (parent_start, candidate_start))
        self._transcript.write(f"start-up: {starts}")
        lazy_effects = {name: _lazy_effect(*both) for name, both in timers.items()}
        return RetimedPair(
            importing=(parent_start.ns, candidate_start.ns),
            starting=(parent_start.whole_ns, candidate_start.whole_ns),
            effects=effects,
            lazy_effects={name: effect for name, effect in lazy_effects.items() if effect is not None},
            adds_compiler=any(name in self._libraries[1] and name not in self._libraries[0] for name in COMPILERS),
        )

    def take_start_up(self, is_repeated: bool) -> RetimedPair:
        """Take a short pair in which the sides load one after the other, so that neither waits for the other's core."""
        return self.take_pair(_START_UP_PAIR_SECONDS, is_repeated, loads_apart=True)

    def effects_on_recorded(self, seconds: float) -> dict[str, float]:
        """Return each benchmark's effect on its own input, where the process has seen that before."""
        jobs = [replace(job, cases=[job.steps] * len(job.cases)) for job in self._jobs(seconds, is_repeated=True)]
        _, timers = self._time(jobs, fresh_seed())
        effects = {name: _effect(*both) for name, both in timers.items()}
        self._transcript.write(f"on the recorded inputs: {_as_changes(effects)}")
        return effects

    def _restart(self, seed: int) -> None:
        """End both sides' replayers, and start new ones with `seed`."""
        self.close()
        recorder = self._replayers.recorder
        self._processes = [
            self.enter_context(recorder.timing_replayer(side, self._recording, seed)) for side in self._sides
        ]

    def _jobs(self, seconds: float, is_repeated: bool) -> list[TimingJob]:
        """Return a job for each benchmark that has inputs, in the order of the recording.

        A benchmark that `caches` remembers its results in the original code too, so its inputs are always repeated. The
        results of one case in `stride` are kept for comparison.
        """
        cases = {name: pool.take(seconds / len(self._pools)) for name, pool in self._pools.items()}
        return [
            TimingJob(
                name,
                benchmark.steps,
                cases[name],
                repeats=_REPEATS if is_repeated or benchmark.caches else 0,
                stride=benchmark.stride,
                warm_ups=_TINY_WARM_UPS if benchmark.seconds < _TINY_SECONDS else 0,
            )
            for name, benchmark in self._recording.benchmarks.items()
            if cases.get(name)
        ]

    def _time(
        self, jobs: Sequence[TimingJob], seed: int, loads_apart: bool = False
    ) -> tuple[list[Message], dict[str, list[SliceTimer]]]:
        """Return each side's report of its loading, and each job's timers. The parent's come first.

        On a GPU, the parent's process has ended before the candidate's loads, so that they do not share its memory.
        """
        groups = [[0], [1]] if self._is_on_gpu else [[0, 1]]
        reports: list[Message] = []
        timers: dict[str, list[SliceTimer]] = {job.name: [] for job in jobs}
        for places in groups:
            processes = [self._processes[place] for place in places]
            for loading in [[place] for place in places] if loads_apart else [places]:
                reports += self._load(loading, jobs, seed)
            for job in jobs:
                timers[job.name] += self._race(processes, job, seed)
            for process in processes:
                process.worker.expect("exit")
        return reports, timers

    def _load(self, places: Sequence[int], jobs: Sequence[TimingJob], seed: int) -> list[Message]:
        """Start the sides in these places on the jobs, and return what each reports once it has loaded the project."""
        for place in places:
            # This removes the files that earlier runs have left, which could serve as a cache.
            self._sides[place].sweep()
            self._processes[place].begin_timing(jobs, seed, self._libraries[place])
        for place in places:
            self._processes[place].wait_until_ready()
        reports = [self._processes[place].worker.expect("loaded") for place in places]
        for place, report in zip(places, reports, strict=True):
            # A report's `ids` names the libraries that the side has loaded.
            self._libraries[place] += report.ids
        return reports

    def _race(self, processes: Sequence[TimingReplayer], job: TimingJob, seed: int) -> list[SliceTimer]:
        """Play one job's cases in alternating slices, and return a timer for each process."""
        seconds = self._recording.benchmarks[job.name].seconds
        timers = [SliceTimer(process.worker, calls=0, parallel=self._is_on_gpu) for process in processes]
        # "at" says that the process has reached this job, and waits to be asked for slices.
        for timer in timers:
            timer.worker.expect("at")
        # A slice of no calls plays the recorded input. It warms the interpreter, and shows who uses threads.
        for _ in range(_warm_up_slices(seconds)):
            for timer in timers:
                timer.take()
        cases_per_slice = max(1, len(job.cases) // _SLICES_PER_BENCHMARK)
        for timer in timers:
            timer.restart(cases_per_slice)
            # A long benchmark had no slice to show its threads, so it is timed by the wall clock.
            timer.parallel |= seconds >= LONG_SECONDS
        lockstep.alternate(timers, len(job.cases) // cases_per_slice, seed, warm=False)
        for timer in timers:
            timer.worker.send(do="next")
        return timers

    def _check_answers(self, job: TimingJob, parent: SliceTimer, candidate: SliceTimer) -> None:
        """Compare the answers of the timed calls, since a candidate could be wrong only while it is being timed.

        A case that differs is a `Suspect`. The confirmer plays it again, and refuses the candidate if it is still
        wrong. The benchmarks in `unchecked` have no answers that can be compared.
        """
        if job.name in self._recording.unchecked or self._confirmations >= _MOST_CONFIRMATIONS:
            return
        if [timed.text for timed in parent.slices] == [timed.text for timed in candidate.slices]:
            return
        limit = _CONFIRMATION_LIMIT_FACTOR * self._recording.benchmarks[job.name].seconds
        recorded = Case(job.name, job.steps, limit)
        unseen = [Case(job.name, steps, limit) for steps in job.cases]
        # Derived inputs may not be valid where the user makes the inputs, and those that they make are compared anyway.
        if any(step["name"] in self._recording.made for step in job.steps):
            return
        parent_answers = _answers(parent)
        candidate_answers: Iterable[Answer] = itertools.chain(_answers(candidate), itertools.repeat({}))
        # `oracle.accept` cannot judge inside a timed process, so a few of the cases are played again for it.
        if acceptance.is_judged(recorded):
            if self._pairs_taken > 1:
                return
            batch = [with_patience(case) for case in unseen[:_CASES_FOR_ACCEPT]]
            parent_answers, candidate_answers = (ask(replayer, batch) for replayer in self._replayers.pair())
        suspects = []
        # The recorded case was played first, so it has the place 0.
        for place, replies in enumerate(zip(unseen, parent_answers, candidate_answers, strict=False), start=1):
            difference = self._replayers.difference(*replies)
            if difference and difference.is_wrong:
                suspects.append(Suspect(place, difference))
        if suspects:
            self._confirmations += 1
            self._confirmer.confirm([recorded, *unseen], suspects)


def _as_changes(effects: dict[str, float]) -> str:
    return ", ".join(f"{name}: {Change.of_time(math.exp(effect))}" for name, effect in effects.items())


def _warm_up_slices(seconds_per_case: float) -> int:
    """Return how many untimed slices come first. The slower a case is, the fewer."""
    if seconds_per_case < QUICK_SECONDS:
        return 2
    return 1 if seconds_per_case < LONG_SECONDS else 0


def _answers(timer: SliceTimer) -> list[Answer]:
    """Return one side's answers to the cases that it has timed. A slice that cannot be read has none."""
    answers: list[Answer] = []
    for timed in timer.slices:
        with contextlib.suppress(ValueError, TypeError, RecursionError):
            answers += [{"outcomes": outcomes} for outcomes in json.loads(timed.text)]
    return answers


def _effect(parent: SliceTimer, candidate: SliceTimer) -> float:
    """Return the logarithm of the candidate's time over the parent's, in the typical slice."""
    ratios = [math.log(new / old) for old, new in zip(parent.times(), candidate.times(), strict=True)]
    return lockstep.interquartile_mean(ratios)


def _lazy_effect(parent: SliceTimer, candidate: SliceTimer) -> float | None:
    """If the candidate's results take much longer to read, return the effect with that time charged to it."""
    slices = [(old, new) for old, new in zip(parent.slices, candidate.slices, strict=True) if new.read_ns]
    excess_ns = [
        new.read_ns - _LAZY_READ_FACTOR * old.read_ns - _LAZY_SHARE_OF_CHANGE * abs(old.ns - new.ns)
        for old, new in slices
    ]
    if not slices or median(excess_ns) <= 0:
        return None
    # The candidate is charged what its reading takes beyond the parent's. No time counts as under 1 ns.
    ratios = [math.log(max(new.ns + new.read_ns - old.read_ns, new.ns, 1) / max(old.ns, 1)) for old, new in slices]
    return lockstep.interquartile_mean(ratios)
