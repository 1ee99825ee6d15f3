"""Answers each of the oracle's requests for a Python project, through the probes that run in its interpreter."""

from collections.abc import Mapping, Sequence

from upnotch.execution.side import Side
from upnotch.languages.python.calls import capture, notation
from upnotch.languages.python.calls.replayer import ReplayProbe
from upnotch.measure.selection import fresh_seed
from upnotch.oracle.cases import Case, parse_answer
from upnotch.oracle.portable.outcomes import Answer, View
from upnotch.oracle.portable.schema import Step
from upnotch.oracle.recorder import Calibration, CapturedCalls, Memory, Recorder
from upnotch.oracle.recording import RecordedBenchmark, Recording


class PythonRecorder(Recorder):
    """The `Recorder` protocol says what each method does."""

    def obstacle(self, side: Side) -> str:
        return "" if capture.is_possible(side) else "the scope holds no Python code"

    def capture(self, side: Side) -> CapturedCalls:
        return capture.benchmarks_and_tests(side)

    def calibrate(
        self, side: Side, recording: Recording, cases: Sequence[Case], search_seconds: Mapping[str, float]
    ) -> dict[str, Calibration]:
        answers = _ask(side, recording, "calibrate", cases, search_seconds=dict(search_seconds))
        return {
            case.name: _calibration(case, answer)
            for case, answer in zip(cases, answers, strict=False)
            if "first" in answer
        }

    def replayer(self, side: Side, recording: Recording, seed: int) -> ReplayProbe:
        return ReplayProbe(side, recording.path, seed)

    def timing_replayer(self, side: Side, recording: Recording, seed: int) -> ReplayProbe:
        return ReplayProbe(side, recording.path, seed, step="measure")

    def memory(self, side: Side, recording: Recording, cases: Sequence[Case]) -> Memory:
        answered = list(zip(cases, _ask(side, recording, "remembers", cases), strict=False))
        return Memory(
            remembering=frozenset(case.name for case, answer in answered if answer.get("remembers")),
            forgetting=frozenset(case.name for case, answer in answered if answer.get("forgets")),
        )

    def write_call(self, step: Step, result_index: int | None) -> str:
        return notation.write_call(step, result_index)

    def write_view(self, view: View) -> str:
        return notation.write_view(view)


def _ask(side: Side, recording: Recording, mode: str, cases: Sequence[Case], **options: object) -> list[Answer]:
    """Put cases to a replay probe of their own, in one of the modes that vary the input."""
    with ReplayProbe(side, recording.path, fresh_seed()) as probe:
        probe.submit(mode, cases, fresh_seed(), vocabulary=recording.vocabulary, **options)
        return [parse_answer(line) for line in probe.lines()]


def _calibration(case: Case, answer: Answer) -> Calibration:
    benchmark = RecordedBenchmark(
        case.steps,
        way=answer["way"],
        only=answer["only"],
        caches=answer["caches"],
        recurs=answer["recurs"],
        seconds=answer["seconds"],
        view_seconds=answer["view_seconds"],
    )
    return Calibration(benchmark, answer["first"], answer["second"], answer["effect"])
