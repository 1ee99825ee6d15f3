"""Answers each of the oracle's requests for a JavaScript project. The `Recorder` protocol says what each method does.

A case is a list of recorded calls, and a side is a checkout.
"""

import functools
import itertools
import random
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from upnotch.execution.side import Side
from upnotch.languages.javascript.calls import capture, chance, clues, derived, source
from upnotch.languages.javascript.calls.replayer import NodeReplayer, NodeTimer, Player, Wired
from upnotch.measure.selection import fresh_seed
from upnotch.oracle.cases import Case, parse_answer
from upnotch.oracle.compiled import calibration
from upnotch.oracle.compiled.replayers import on_wire
from upnotch.oracle.portable import variation
from upnotch.oracle.portable.outcomes import Answer, View
from upnotch.oracle.portable.schema import Step
from upnotch.oracle.portable.shape import CaseShape
from upnotch.oracle.recorder import Calibration, CapturedCalls, Listing, Memory, Recorder
from upnotch.oracle.recording import Recording
from upnotch.repo import manifest

_NS_PER_SECOND = 1e9
# Each way to vary an input is tried in a new Node process, so the search may take this many times as long.
_SEARCH_FACTOR = 3
# A user's function may well multiply its seed, and a number is exact only up to 2**53.
_SEEDS = 1_000_000


class JavaScriptRecorder(Recorder):
    suffix = ".mjs"
    has_tiny_calls = True
    has_results = False
    traced_inputs = 800

    def __init__(self) -> None:
        self._caches: set[Path] = set()

    def obstacle(self, side: Side) -> str:
        """A build may make JavaScript of a scope that has none, such as one of templates."""
        has_code = capture.scope_files(side) or side.config.gates.build
        return "" if has_code else "the scope holds no JavaScript or TypeScript"

    def capture(self, side: Side) -> CapturedCalls:
        calls = capture.benchmarks_and_tests(side)
        return chance.with_random_marked(calls, functools.partial(self._ask, side, Recording()))

    def calibrate(
        self, side: Side, recording: Recording, cases: Sequence[Case], search_seconds: Mapping[str, float]
    ) -> dict[str, Calibration]:
        trials = functools.partial(self._ask, side, recording, costs=True)
        vocabulary = set(recording.vocabulary)
        calibrations = {}
        for case, pace in zip(cases, self._ask(side, recording, list(map(on_wire, cases)), task="pace"), strict=True):
            seconds = 0 if pace.get("effect") else _SEARCH_FACTOR * search_seconds.get(case.name, 0)
            if "outcomes" in pace and (found := calibration.calibrate(trials, case, vocabulary, seconds)):
                calibrations[case.name] = _at_pace(found, pace)
        return calibrations

    def replayer(self, side: Side, recording: Recording, seed: int) -> NodeReplayer:
        return NodeReplayer(self._player(side, recording))

    def result_replayer(self, side: Side, seed: int) -> NodeReplayer:
        raise NotImplementedError("A JavaScript benchmark seldom returns anything, so the oracle never asks for that.")

    def timing_replayer(self, side: Side, recording: Recording, seed: int) -> NodeTimer:
        return NodeTimer(self._player(side, recording))

    def memory(self, side: Side, recording: Recording, cases: Sequence[Case]) -> Memory:
        """A candidate may know the recorded input from the start. So it has to forget a new one too."""
        trials = functools.partial(self._ask, side, recording, costs=True)
        vocabulary = set(recording.vocabulary)
        own = calibration.memory(trials, cases, vocabulary)
        varied = [_varied(case, recording) for case in cases if case.name in own.forgetting]
        return own._replace(forgetting=calibration.memory(trials, varied, vocabulary).forgetting)

    def make_inputs(self, side: Side, recording: Recording, cases: Sequence[Case], seed: int) -> list[Answer]:
        lines = self._player(side, recording).play(list(map(on_wire, cases)), seed % _SEEDS, task="make")
        return list(map(parse_answer, lines))

    def further_cases(
        self, reference: Side, recording: Recording, diff: str, distances: Mapping[str, int], seed: int
    ) -> list[Case]:
        found = clues.read(capture.scope_sources(reference), diff, random.Random(seed))
        return derived.choose(recording, found, diff, distances, seed)

    def write_call(self, step: Step) -> str:
        return source.write_call(step)

    def write_code(self, side: Side, recording: Recording, listing: Listing, for_file: bool) -> list[str]:
        return source.write_code(listing, for_file)

    def write_view(self, view: View) -> str:
        return source.write_view(view)

    def _player(self, side: Side, recording: Recording) -> Player:
        cache = side.tool_caches / "replay"
        # An earlier candidate may have written there.
        if cache not in self._caches:
            manifest.remove_folder(cache)
            self._caches.add(cache)
        return Player(side, recording, cache)

    def _ask(self, side: Side, recording: Recording, cases: Sequence[Wired], **options: object) -> list[Answer]:
        """Play the cases in a fresh process, and return an answer for each."""
        lines = self._player(side, recording).play(cases, fresh_seed(), **options)  # type: ignore[arg-type]
        return [*map(parse_answer, lines), *[{"hang": True}] * (len(cases) - len(lines))]


def _at_pace(found: Calibration, pace: Answer) -> Calibration:
    """Return the calibration with the costs of code that V8 has optimised, and with any effect that the calls have."""
    *earlier, last = found.benchmark.steps
    benchmark = replace(
        found.benchmark,
        steps=[*earlier, {**last, "pace": pace["ns"] / _NS_PER_SECOND}],
        seconds=pace["whole_ns"] / _NS_PER_SECOND,
        view_seconds=pace["view_ns"] / _NS_PER_SECOND,
    )
    return found._replace(benchmark=benchmark, effect=pace.get("effect") or found.effect)


def _varied(case: Case, recording: Recording) -> Case:
    """Return the benchmark's case with an unseen input, if it has one."""
    benchmark = recording.benchmarks[case.name]
    shape = CaseShape(case.steps, set(recording.vocabulary))
    unseen = variation.unseen_cases(shape, benchmark.way or (), benchmark.only, fresh_seed(), may_repeat=True)
    return replace(case, steps=next(itertools.chain(unseen, [case.steps])))
