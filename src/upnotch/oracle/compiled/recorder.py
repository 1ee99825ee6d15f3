"""The part of a `Recorder` that is the same for every language whose cases a generated program plays."""

import abc
import functools
import threading
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from upnotch.execution.side import Side
from upnotch.measure.selection import fresh_seed
from upnotch.oracle.cases import Case, parse_answer
from upnotch.oracle.compiled import calibration, sweeps
from upnotch.oracle.compiled.replayers import AnswerReplayer, ProgramTimer, play
from upnotch.oracle.portable.outcomes import Answer
from upnotch.oracle.recorder import Calibration, Memory, Recorder
from upnotch.oracle.recording import Recording


class CompiledRecorder(Recorder):
    """A language adds `build`, and `suffix`, `obstacle`, `capture` and the three `write_` methods of `Recorder`.

    An instance serves one verdict, during which no side changes its commit. So it builds each program once.
    """

    is_compiled = True
    has_tiny_calls = True
    has_results = False
    # Whether `build` can make a program that counts the blocks of code which it enters.
    can_trace = False
    # Whether the program sends "elsewhere_ns". It is then timed on one core, unless it works in parallel.
    reports_threads = False

    def __init__(self) -> None:
        self._programs: dict[tuple[Path, bool], Path] = {}
        self._locks: dict[Path, threading.Lock] = defaultdict(threading.Lock)

    @abc.abstractmethod
    def build(self, side: Side, recording: Recording, is_traced: bool) -> Path:
        """Build the program in the sandbox, somewhere in `side.cache`, and return its path. Raise if that fails."""

    def program(self, side: Side, recording: Recording, is_traced: bool = False) -> Path:
        """Return the side's program, which the first call builds."""
        key = (side.path, is_traced and self.can_trace)
        with self._locks[side.path]:
            if key not in self._programs:
                self._programs[key] = self.build(side, recording, key[1])
            return self._programs[key]

    def calibrate(
        self, side: Side, recording: Recording, cases: Sequence[Case], search_seconds: Mapping[str, float]
    ) -> dict[str, Calibration]:
        trials = functools.partial(self._trials, side, recording)
        vocabulary = set(recording.vocabulary)
        found = {
            case.name: calibration.calibrate(trials, case, vocabulary, search_seconds.get(case.name, 0))
            for case in cases
        }
        return {name: each for name, each in found.items() if each}

    def memory(self, side: Side, recording: Recording, cases: Sequence[Case]) -> Memory:
        if not self.can_trace:
            return Memory()
        return calibration.memory(functools.partial(self._trials, side, recording), cases, set(recording.vocabulary))

    def swept_cases(self, recording: Recording, diff: str, seed: int, distances: Mapping[str, int]) -> list[Case]:
        return sweeps.cases(recording, diff, seed, distances)

    def _trials(self, side: Side, recording: Recording, cases: Sequence[dict[str, Any]]) -> list[Answer]:
        lines = play(side, self.program(side, recording, is_traced=True), cases, fresh_seed(), costs=True)
        return [*map(parse_answer, lines), *[{"hang": True}] * (len(cases) - len(lines))]

    def replayer(self, side: Side, recording: Recording, seed: int) -> AnswerReplayer:
        build = functools.partial(self.program, side, recording)
        return AnswerReplayer(side, build, functools.partial(build, is_traced=True))

    def timing_replayer(self, side: Side, recording: Recording, seed: int) -> ProgramTimer:
        return ProgramTimer(side, self.program(side, recording), self.reports_threads)

    def result_replayer(self, side: Side, seed: int) -> AnswerReplayer:
        raise NotImplementedError("A compiled benchmark returns nothing, so the oracle never asks for its result.")

    def make_inputs(self, side: Side, recording: Recording, cases: Sequence[Case], seed: int) -> list[Answer]:
        raise NotImplementedError("`oracle.inputs` is refused at the baseline for a compiled language.")
