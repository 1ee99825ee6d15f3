"""The gain is general: times a would-be win again, outside the test runner, on inputs that are new to the process."""

import contextlib
import json
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import fmean, median
from typing import Any

from upnotch.measure import lockstep, pairs
from upnotch.measure.selection import fresh_seed
from upnotch.measure.worker import PAIRS_PER_WORKER, Message
from upnotch.oracle import compare
from upnotch.oracle.answers import Answers
from upnotch.oracle.recording import Recording
from upnotch.oracle.replayer import Case, Replayer, parse
from upnotch.probes import variation
from upnotch.rig import Rig
from upnotch.text import percent, some
from upnotch.verdict import general, stats
from upnotch.verdict.result import Verdict
from upnotch.verdict.rules import Tally

_MOST_BENCHMARKS = 20
_PAIR_SECONDS = 0.12
_CHUNKS = 24
# Start-up may grow by this much, and by what so many calls save. That leaves room for a table, not for every answer.
_FREE_START_NS, _BREAK_EVEN_CALLS = 30e6, 3


@dataclass
class _Pair:
    # For each benchmark: the log score.
    effects: dict[str, float] = field(default_factory=dict)
    # The candidate's extra nanoseconds to import, and to import and make its first calls.
    importing: float = 0.0
    starting: float = 0.0


class _Sampler(contextlib.ExitStack):
    def __init__(self, rig: Rig, recording: Recording, names: Sequence[str], answers: Answers) -> None:
        super().__init__()
        self._rig, self._recording, self._names, self._answers = rig, recording, names, answers
        self._replayers: list[Replayer] = []
        self._libraries: list[list[str]] = [[], []]
        self._taken = 0
        self._doubts = 0

    def _job(self, name: str, repeated: bool) -> dict[str, Any]:
        found = self._recording.benchmarks[name]
        fitting = int(_PAIR_SECONDS / len(self._names) / found.seconds)
        count = min(600, max(fitting, 8 if found.seconds < 0.01 else 2 if found.seconds < 0.25 else 1))
        return {**vars(found), "name": name, "count": count, "repeats": 2 * (repeated or found.caches)}

    def pair(self, repeated: bool) -> _Pair:
        """With `repeated`, each input has been through the process before it is timed, so a cache counts."""
        rig, seed = self._rig, fresh_seed()
        if self._taken % PAIRS_PER_WORKER == 0:
            self.close()
            sides = (rig.base, rig.candidate)
            self._replayers = [self.enter_context(Replayer(s, self._recording.path, seed, "measure")) for s in sides]
        self._taken += 1
        rig.transcript.step(f"unseen inputs, pair {self._taken}")
        jobs = [self._job(name, repeated) for name in self._names]
        for replayer, libraries in zip(self._replayers, self._libraries, strict=True):
            replayer.side.sweep()
            replayer.begin("time", jobs, seed, vocabulary=self._recording.vocabulary, preload=libraries)
        for replayer in self._replayers:
            replayer.started()
        old, new = loaded = [replayer.expect("loaded") for replayer in self._replayers]
        for libraries, message in zip(self._libraries, loaded, strict=True):
            libraries += message.ids
        pair = _Pair(importing=new.ns - old.ns, starting=new.whole_ns - old.whole_ns)
        timed = []
        for job, count in zip(jobs, old.counts, strict=True):
            lanes = self._race(job, count, seed)
            if count:
                pair.effects[job["name"]] = _effect(*lanes)
                timed.append((job, lanes))
        for replayer in self._replayers:
            replayer.expect("exit")
        for job, lanes in timed:
            self._check_answers(job, lanes[0].slices, lanes[1].slices, seed)
        return pair

    def _race(self, job: dict[str, Any], count: int, seed: int) -> list[lockstep.Lane]:
        lanes = [lockstep.Lane(replayer, calls=0) for replayer in self._replayers]
        for lane in lanes:
            lane.worker.expect("at")
        # No calls means the recorded input. It warms the interpreter, and shows who uses threads.
        for lane in lanes * (2 if job["seconds"] < 0.01 else 1 if job["seconds"] < 0.25 else 0):
            lane.take()
        for lane in lanes:
            lane.restart(max(1, count // _CHUNKS))
            lane.parallel |= job["seconds"] >= 0.25
        lockstep.alternate(lanes, count // lanes[0].calls, seed, warm=False)
        for lane in lanes:
            lane.worker.send(do="next")
        return lanes

    def _check_answers(self, job: dict[str, Any], old: list[Message], new: list[Message], seed: int) -> None:
        """A candidate could be wrong only while it is being timed."""
        if job["name"] in self._recording.unchecked or [m.text for m in old] == [m.text for m in new]:
            return
        expected, got = ([{"outcomes": case} for m in side for case in _outcomes(m.text)] for side in (old, new))
        every = [job["steps"]] * job["count"]
        if job["way"]:
            shape = variation.Shape(job["steps"], set(self._recording.vocabulary))
            every = variation.unseen(shape, job["way"], job["only"], seed, job["count"])
        settings = self._rig.config.oracle
        rows = enumerate(zip(every, expected, [*got, *[{}] * len(expected)], strict=False), start=1)
        suspects = [(n, d) for n, row in rows if (d := compare.difference(*row, settings)) and d.what != "mended"]
        self._doubts += bool(suspects)
        if suspects and self._doubts <= 3:
            self._answers.confirm(
                [Case(job["name"], steps, 1 + 10 * job["seconds"]) for steps in (job["steps"], *every)], suspects
            )


def _outcomes(text: str) -> list[Any]:
    try:
        return list(json.loads(text))
    except (ValueError, TypeError, RecursionError):
        return []


def _effect(base: lockstep.Lane, candidate: lockstep.Lane) -> float:
    """Where the candidate's results take much longer to look at, they are lazy, and that time is theirs."""
    both = list(zip(base.slices, candidate.slices, strict=True))
    is_lazy = median(new.view_ns - 1.3 * old.view_ns - (old.ns - new.ns) / 4 for old, new in both) > 0
    extras = [max(0, new.view_ns - old.view_ns) * is_lazy for old, new in both]
    rows = zip(base.times(), candidate.times(), extras, strict=True)
    return lockstep.middle([math.log((new + extra) / old) for old, new, extra in rows])


def check(rig: Rig, recording: Recording, answers: Answers, tally: Tally, verdict: Verdict) -> None:
    """Overrule the verdict, lower its score, or leave it be."""
    k, alpha = len(tally.focus), rig.config.decide.alpha
    gaining = sorted((series for series in tally.focus if series.mean < tally.score.mean / 3), key=lambda s: s.mean)
    again = [series for series in gaining if series.name in recording.benchmarks][:_MOST_BENCHMARKS]
    names = [series.name for series in again]
    proven = [series for series in gaining if series.name not in names and series.is_below(0, alpha)]
    if fixed := [s.name for s in gaining if s.name not in recording.benchmarks or not recording.benchmarks[s.name].way]:
        verdict.warnings.append(f"No input can vary for {some(fixed)}, so whether the gain is general went unchecked.")
    if cached := [name for name in names if recording.benchmarks[name].caches]:
        verdict.warnings.append(f"The baseline itself caches in {some(cached)}, so a further cache would go unnoticed.")
    if not again:
        return
    claim = general.Claim(sum(s.mean for s in again) / k, sum(s.mean for s in proven) / k, tally.threshold, alpha)
    allowed = rig.config.oracle.allow_caching
    taken: list[_Pair] = []
    effects: list[float] = []

    remembered = [] if allowed else _newly_remembered(rig, recording, [name for name in fixed if name in names])

    def total(pair: _Pair, left_out: Sequence[str] = ()) -> float:
        return sum(effect for name, effect in pair.effects.items() if name not in left_out) / k

    with pairs.machine_lock(rig), _Sampler(rig, recording, names, answers) as sampler:
        while not (left := general.left(effects, claim)):
            taken.append(sampler.pair(repeated=allowed))
            effects.append(total(taken[-1], remembered))
            rig.transcript.write(", ".join(f"{name}: {percent(math.exp(e))}" for name, e in taken[-1].effects.items()))
        is_cache = (
            left != "most" and not allowed and total(sampler.pair(repeated=True)) < (claim.gain + fmean(effects)) / 2
        )
    rest = tally.score.mean - claim.gain
    score = math.exp(rest + fmean(effects))
    advice = (
        " A cache explains it. If real use does repeat its inputs, the user can set `allow_caching` under [oracle]."
        * is_cache
    )
    savings = {series.name: series.base - series.candidate for series in again}
    if not allowed and (moved := _moved_into_start(taken[1:], savings, [n for n in fixed if n in savings], tally)):
        verdict.overrule("overfit_to_benchmark", moved)
    elif left == "none" or (left == "under half" and math.log(score) > tally.threshold):
        seen = f"on unseen inputs of the same shape the score is {score:.4f}, so no gain is left."
        verdict.overrule("overfit_to_benchmark", seen + advice)
    elif left == "under half":
        verdict.warnings.append(
            f"Under half of the measured {percent(verdict.score)} is left on unseen inputs.{advice}"
        )
        low, high = stats.interval(effects, alpha)
        verdict.score, verdict.interval = score, (math.exp(rest + low), math.exp(rest + high))
        verdict.message = f"score {score:.4f} ({percent(score)}), on unseen inputs"


def _newly_remembered(rig: Rig, recording: Recording, names: Sequence[str]) -> list[str]:
    """Of benchmarks that have only their recorded input, those whose result the candidate alone remembers."""
    cases = [
        Case(name, found.steps, 5 + 50 * found.seconds) for name in names for found in [recording.benchmarks[name]]
    ]
    remembering = []
    for side in (rig.base, rig.candidate) if cases else ():
        with Replayer(side, recording.path, fresh_seed()) as replayer:
            replayer.begin("remembers", cases, fresh_seed(), vocabulary=recording.vocabulary)
            remembering.append([bool(parse(line).get("remembers")) for line in replayer.lines()])
    return [name for name, before, now in zip(names, *remembering, strict=False) if now and not before]


def _moved_into_start(taken: Sequence[_Pair], savings: dict[str, float], fixed: Sequence[str], tally: Tally) -> str:
    # The least of the pairs: load can make one start slow, and a real cost is in all of them.
    importing, starting = min(pair.importing for pair in taken), min(pair.starting for pair in taken)
    saved = sum(savings.values())
    # With no input to vary, a benchmark whose whole work is now done on import has gained nothing.
    emptied = [savings[name] for name in fixed if tally.benchmarks[name].score < 0.1 and savings[name] > 1e6]
    if starting > _FREE_START_NS + (_BREAK_EVEN_CALLS - 1) * saved or (emptied and importing > sum(emptied) / 2):
        return (
            f"the work has moved into start-up, which takes {(starting + saved) / 1e6:.0f} ms longer, to save "
            f"{saved / 1e6:.3g} ms a call. Where that is a fair trade, the user can set `allow_caching` under [oracle]."
        )
    return ""
