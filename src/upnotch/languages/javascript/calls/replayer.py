"""upnotch's end of `probes/calls/replay.mjs`, which plays and times cases in plain Node.

It speaks the protocol of `oracle/compiled/`. A side is a checkout, and a case is a list of calls into the project.
"""

import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from upnotch.execution.side import Role, Side
from upnotch.languages.javascript import PROBES, START_NODE
from upnotch.languages.javascript.calls.source import modules_of
from upnotch.measure.worker import PinnedWorker, layout_variables
from upnotch.oracle.cases import Case
from upnotch.oracle.compiled import replayers
from upnotch.oracle.portable import schema, variation
from upnotch.oracle.portable.schema import Step
from upnotch.oracle.portable.shape import CaseShape
from upnotch.oracle.recorder import TimingJob
from upnotch.oracle.recording import Recording

_REPLAY = str(PROBES / "calls" / "replay.mjs")
# V8 does not count the calls of a function that it has inlined, so the same work would look like less, as with a cache.
_UNOPTIMISED = ("--no-opt", "--no-maglev")
# After this many cases of one batch have hung or crashed, the rest are skipped.
_MOST_STARTS = 12
# JSON has no infinity, so this stands for no budget at all.
_UNLIMITED_SECONDS = 1e9
# Building and viewing a case takes about half of this, on top of the budget for its calls.
_SECONDS_PER_CASE = 0.0005
# A timing warms up on this many other inputs, as far as they hold no more than so many values.
_MOST_VARIANTS = 16
_MOST_VARIANT_NODES = 10_000
# No call is taken to be quicker than this, with the loop around it.
_SHORTEST_CALL_SECONDS = 5e-8
# If the source has one of these words in a string, it is taken to deal with that key on purpose.
_KEYS_BY_WORD = {"proto": "__proto__", "constructor": "constructor"}

_SKIPPED = '{"skipped": true}'

# This is a case as the probe takes it.
Wired = Mapping[str, Any]


class Player(NamedTuple):
    """Starts the probe on one side."""

    side: Side
    recording: Recording
    # Compiled TypeScript is kept in this folder.
    cache: Path

    def play(
        self,
        cases: Sequence[Wired],
        seed: int,
        meanwhile: Callable[[], None] = lambda: None,
        **options: object,
    ) -> list[str]:
        """Return a line of JSON for each case. The `options` are those of `answers.mjs` and `replayers.play`."""
        settings = self.side.config.oracle
        steps = [step for case in cases for step in case["steps"]]
        request: dict[str, Any] = self.request(steps) | {"task": "answer", "inputs": settings.inputs} | options
        if any("consult" in step for step in steps):
            request["files"].append(settings.accept.rpartition(":")[0])
        if request["task"] == "make":
            request["files"].append(settings.inputs.rpartition(":")[0])
        program = ["node", "--no-warnings", *(_UNOPTIMISED if request.get("costs") else ()), _REPLAY]
        return replayers.play(self.side, program, cases, seed, meanwhile=meanwhile, **request)

    def request(self, steps: Iterable[Step]) -> dict[str, Any]:
        """Return what every request says."""
        return {
            "files": modules_of(step for step in steps if step["name"]),
            "cache": str(self.cache),
            "is_trusted": self.side.role is not Role.CANDIDATE,
            "guarded_keys": [key for word, key in _KEYS_BY_WORD.items() if word in self.recording.vocabulary],
        }


class NodeReplayer(replayers.ThreadedReplayer):
    """The oracle's `Replayer`."""

    def __init__(self, player: Player) -> None:
        super().__init__()
        self._player = player

    def _answers(self, cases: Sequence[Case], seed: int, budget_seconds: float) -> list[str]:
        is_traced = any(case.steps[-1].get("traced") for case in cases)
        lines = [_SKIPPED] * len(cases)
        # A case that changes what the modules hold has a process of its own. One that may well hang goes last.
        alone = [[place] for place, case in enumerate(cases) if case.is_isolated]
        shared = sorted(
            (place for place, case in enumerate(cases) if not case.is_isolated), key=lambda at: cases[at].risky
        )
        for waiting in (*alone, shared):
            for _ in range(_MOST_STARTS):
                if not waiting:
                    break
                batch = [_wired(cases[place]) for place in waiting]
                cpu_seconds = min(budget_seconds + _SECONDS_PER_CASE * len(batch), _UNLIMITED_SECONDS)
                played = self._player.play(batch, seed, self._check, starts=1, costs=is_traced, cpu_seconds=cpu_seconds)
                for place, line in zip(waiting, played, strict=False):
                    lines[place] = line
                # Any that are left come after one that has hung. Its function is spared its other risky cases.
                hung = cases[waiting[len(played) - 1]].name
                waiting = [
                    place for place in waiting[len(played) :] if not (cases[place].risky and cases[place].name == hung)
                ]
        return list(map(replayers.as_trace, lines)) if is_traced else lines


def _wired(case: Case) -> Wired:
    return replayers.on_wire(case) | {"is_recorded": case.origin != "derived"}


class NodeTimer(replayers.ProcessTimer):
    """Times cases in Node."""

    def __init__(self, player: Player) -> None:
        self._player = player

    def begin_timing(self, jobs: Sequence[TimingJob], seed: int, libraries: Sequence[str]) -> None:
        self.__exit__()
        side = self._player.side
        request = self._player.request(step for job in jobs for step in job.steps)
        file = replayers.write_request(side, request | {"mode": "time", "jobs": [self._job(job, seed) for job in jobs]})
        # With no compiler or collector in the background, both sides are optimised at the same point of their work.
        argv = [*START_NODE, "--single-threaded", "--no-warnings", _REPLAY, str(file)]
        self._worker = PinnedWorker(side, argv, layout_variables(seed))

    def wait_until_ready(self) -> None:
        """The probe's first event is "loaded", so there is nothing to wait for."""

    def _job(self, job: TimingJob, seed: int) -> dict[str, Any]:
        timed = [step for step in job.steps if step["timed"]]
        call_seconds = max(job.steps[-1].get("pace", 0), _SHORTEST_CALL_SECONDS * len(timed))
        return {**vars(job), "call_seconds": call_seconds, "variants": self._variants(job, seed)}

    def _variants(self, job: TimingJob, seed: int) -> list[list[Step]]:
        """Return other inputs to warm up on, or V8 would optimise for the recorded one. None has a call to be timed."""
        recording = self._player.recording
        benchmark = recording.benchmarks[job.name]
        if not benchmark.way:
            return []
        count = min(_MOST_VARIANTS, 1 + _MOST_VARIANT_NODES // schema.size(job.steps))
        shape = CaseShape(job.steps, set(recording.vocabulary))
        variants = itertools.islice(variation.unseen_cases(shape, benchmark.way, benchmark.only, seed), count)
        to_be_timed = {call for steps in job.cases for call in _calls(steps, shape)}
        return [steps for steps in variants if to_be_timed.isdisjoint(_calls(steps, shape))]


def _calls(steps: list[Step], shape: CaseShape) -> list[str]:
    """Return a text for each call that stands alone, and one for all that share objects."""
    calls = [
        (repr(schema.call_of(step)), is_lone)
        for step, is_lone in zip(steps, shape.is_lone, strict=False)
        if step["name"]
    ]
    linked = "".join(text for text, is_lone in calls if not is_lone)
    return [text for text, is_lone in calls if is_lone] + ([linked] if linked else [])
