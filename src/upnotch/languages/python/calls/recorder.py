"""Answers each of the oracle's requests for a Python project, through the probes that run in its interpreter.

The oracle checks that a candidate gives the same results, by replaying calls that were recorded at the baseline. A case
is a list of those calls, and an answer says what a replay has found. A side is a checkout, and a probe is a script of
upnotch's that runs there.
"""

from collections.abc import Mapping, Sequence

from upnotch.execution.side import Side
from upnotch.languages.python.calls import capture, notation, script
from upnotch.languages.python.calls.replayer import ReplayProbe
from upnotch.languages.python.calls.result_replayer import ResultReplayer
from upnotch.measure.selection import fresh_seed
from upnotch.oracle.cases import Case, parse_answer
from upnotch.oracle.portable.outcomes import Answer, View
from upnotch.oracle.portable.schema import Step
from upnotch.oracle.recorder import Calibration, CapturedCalls, Listing, Memory, Recorder
from upnotch.oracle.recording import RecordedBenchmark, Recording

# Libraries such as numpy take no seed over 32 bits, and a user's function may well multiply its own.
_SEEDS = 1_000_000


class PythonRecorder(Recorder):
    """Records and replays Python calls. The `Recorder` protocol says in full what each method does."""

    suffix = ".py"

    def obstacle(self, side: Side) -> str:
        """Say why nothing can be recorded on this side, or return ""."""
        return "" if capture.is_possible(side) else "the scope holds no Python code"

    def capture(self, side: Side) -> CapturedCalls:
        """Run the benchmarks and the tests once, and return their calls."""
        return capture.benchmarks_and_tests(side)

    def calibrate(
        self, side: Side, recording: Recording, cases: Sequence[Case], search_seconds: Mapping[str, float]
    ) -> dict[str, Calibration]:
        """Find each benchmark's cost, and how its input may vary.

        A benchmark whose replay hangs is left out: its answer lacks "first", the outcomes of the first replay.

        `search_seconds` has the time that the search for ways to vary the input may take, by benchmark.
        """
        answers = _ask(side, recording, "calibrate", cases, search_seconds=dict(search_seconds))
        return {
            case.name: _calibration(case, answer)
            for case, answer in zip(cases, answers, strict=False)
            if "first" in answer
        }

    def replayer(self, side: Side, recording: Recording, seed: int) -> ReplayProbe:
        """Start a probe that replays cases for their results. `recording.path` has the folders to import from."""
        return ReplayProbe(side, recording.path, seed)

    def result_replayer(self, side: Side, seed: int) -> ResultReplayer:
        """Return what runs whole benchmarks for their results."""
        return ResultReplayer(side, seed)

    def timing_replayer(self, side: Side, recording: Recording, seed: int) -> ReplayProbe:
        """Start a probe that times cases, under the time limit of a measurement."""
        return ReplayProbe(side, recording.path, seed, step="measure")

    def memory(self, side: Side, recording: Recording, cases: Sequence[Case]) -> Memory:
        """Play each case twice, and say which do far less work the second time, and which exactly the same."""
        answered = list(zip(cases, _ask(side, recording, "remembers", cases), strict=False))
        return Memory(
            remembering=frozenset(case.name for case, answer in answered if answer.get("remembers")),
            forgetting=frozenset(case.name for case, answer in answered if answer.get("forgets")),
        )

    def make_inputs(self, side: Side, recording: Recording, cases: Sequence[Case], seed: int) -> list[Answer]:
        """Give each case's last step many new arguments from `oracle.inputs`."""
        return _ask(side, recording, "make", cases, inputs=side.config.oracle.inputs, first_seed=seed % _SEEDS)

    def write_call(self, step: Step) -> str:
        """Write one recorded call as Python."""
        return script.write_call(step)

    def write_code(self, side: Side, recording: Recording, listing: Listing, for_file: bool) -> list[str]:
        """Write recorded calls as a Python script, with its imports."""
        if "benchmark" in listing.steps[-1]:
            return script.write_benchmark(listing, side.config.measure)
        return script.write(listing, side.path, recording.path, for_file)

    def write_view(self, view: View) -> str:
        """Write a view, which describes a result as plain data, as Python for a message."""
        return notation.write_view(view)


def _ask(side: Side, recording: Recording, mode: str, cases: Sequence[Case], **options: object) -> list[Answer]:
    """Return the answers of a new replay probe to `cases`. `mode` is "calibrate", "remembers" or "make"."""
    with ReplayProbe(side, recording.path, fresh_seed()) as probe:
        # The vocabulary has the words of the project's source that may be keywords in an input.
        probe.submit(mode, cases, fresh_seed(), vocabulary=recording.vocabulary, **options)
        return [parse_answer(line) for line in probe.lines()]


def _calibration(case: Case, answer: Answer) -> Calibration:
    """Turn the probe's answer into a `Calibration`. `RecordedBenchmark` explains the fields.

    "way" and "only" say what may vary in the input, and in which argument. "caches" says whether the original code
    remembers its results, and "recurs" whether the input's texts come round again. "first" and "second" are the
    outcomes of two replays. "effect" says why the benchmark may not be replayed, as in "it writes files".
    """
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
