"""What the oracle asks of a language: cases, a side's answers to them, their times, and how to write them as source.

A language implements `Recorder`, and returns one from `Language.recorder`. Cases are in the format of
`portable.schema`, and answers in that of `portable.outcomes`.

The oracle checks a candidate change by replaying the calls that benchmarks and tests make into the *scope*, the code
that may be edited. A *step* is one call, a *case* is a list of steps, and a *side* is a checkout that plays them. To
*view* a result is to turn it into data that can be compared.
"""

import math
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

from upnotch.execution.side import Side
from upnotch.measure.worker import Worker
from upnotch.oracle.cases import Case
from upnotch.oracle.portable.outcomes import Answer, Outcome, View
from upnotch.oracle.portable.schema import Step
from upnotch.oracle.recording import RecordedBenchmark, Recording, TypeCheck
from upnotch.verdict.checks import Check


@dataclass(frozen=True)
class CapturedCalls:
    """The calls that one run of the benchmarks and tests has made into the scope."""

    # These are the steps of each benchmark that could be recorded, by its name.
    benchmarks: dict[str, list[Step]] = field(default_factory=dict)
    # This says why each of the other benchmarks could not be recorded.
    unrecorded: dict[str, str] = field(default_factory=dict)
    # These are the cases from the tests, by the name of the last function that each calls.
    tests: dict[str, list[list[Step]]] = field(default_factory=dict)
    # The tests loaded code from these folders of the checkout.
    path: list[str] = field(default_factory=list)
    # These are the string literals in the scope's source, less documentation and error messages.
    literals: list[str] = field(default_factory=list)
    # These are the cases from the user's `oracle.inputs`, by the name of their function. The oracle adds them.
    made: dict[str, list[list[Step]]] = field(default_factory=dict)
    # These are whole tests' calls, of which some change what the project's modules hold.
    sequences: list[list[Step]] = field(default_factory=list)
    # For these benchmarks, the scope has also worked outside the recorded calls.
    partial: list[str] = field(default_factory=list)
    # These are the places where the source of a recorded function checks a type, by the function's name.
    type_checks: dict[str, list[TypeCheck]] = field(default_factory=dict)
    # Whether the source looks for missing values anywhere, which makes them a valid part of a frame or a series.
    expects_gaps: bool = False
    # A compiled language may store here what it needs to generate the program that plays the cases.
    plan: dict[str, Any] = field(default_factory=dict)


class Calibration(NamedTuple):
    """What replaying one benchmark on the baseline commit has shown."""

    # This holds the benchmark's cost, and how its input may vary.
    benchmark: RecordedBenchmark
    # These are the outcomes of two replays in a row.
    first: list[Outcome]
    second: list[Outcome]
    # This says why the benchmark may not be replayed, as in "it writes files". It is empty if it may.
    effect: str


class Memory(NamedTuple):
    """Which benchmarks keep something from one call to the next. A benchmark in doubt is in neither set."""

    # A second call on the same input does far less work than the first.
    remembering: frozenset[str] = frozenset()
    # A second call does exactly the same work.
    forgetting: frozenset[str] = frozenset()


@dataclass(frozen=True)
class TimingJob:
    """The inputs on which one benchmark is timed in one pair, which is one measurement of both sides."""

    name: str
    # This is the recorded case, which serves to warm up.
    steps: list[Step]
    cases: list[list[Step]]
    # Each timed call is first made this many times off the clock.
    repeats: int
    # The results of one case in this many are viewed.
    stride: int
    # The recorded case is played this many times off the clock before each slice.
    warm_ups: int


class Listing(NamedTuple):
    """The calls that show a difference, to be written as code."""

    # These cases are played first, whatever comes of them.
    before: list[list[Step]]
    steps: list[Step]
    # The steps with these indexes raise an error on one side or both.
    raising: set[int]
    # These lines follow the code, as comments.
    notes: list[str]


class Replayer(Protocol):
    """Plays batches of cases on one side. Each batch gets a fresh process, so it sees nothing of an earlier one."""

    def begin_answers(
        self, cases: Sequence[Case], seed: int, budget_seconds: float = math.inf, in_background: bool = False
    ) -> None:
        """Start on a batch, and do not wait for it. Cases may be skipped once the budget of CPU time is spent."""

    def is_finished(self) -> bool:
        """Whether `lines` would return at once."""

    def lines(self) -> list[str]:
        """Wait for the batch, and return each case's answer as a line of JSON. The last ones may be missing.

        An answer that has outcomes starts with that key. Answers stay text until they differ, which few do.
        """


class TimingReplayer(Protocol):
    """Times cases on one side, a slice of a few cases at a time, as `measure.lockstep` asks."""

    @property
    def worker(self) -> Worker:
        """The live process, whose events `begin_timing` describes."""

    def begin_timing(self, jobs: Sequence[TimingJob], seed: int, libraries: Sequence[str]) -> None:
        """Start a fresh process that loads these libraries and then the project. Do not wait for it.

        The worker then sends these events:
        - "loaded": `ns` is the time to load the project, and `whole_ns` that with each job's first call. `ids` names
          the libraries that were loaded on the way.
        - "at", for each job. Each slice then plays the next `calls` cases, or the recorded one if that is 0. Its `text`
          is the JSON of each case's outcomes, and `read_ns` the time that it took to read objects in the results.
        - "exit".
        """

    def wait_until_ready(self) -> None:
        """Wait until the worker's next event is one of those of `begin_timing`."""


class Recorder(Protocol):
    """Records the calls that benchmarks and tests make into the scope, and replays them on a side.

    A `seed` decides whatever the runtime leaves to chance, such as the order of a hash table.
    """

    # This ends the name of a file of the language's source.
    suffix: str
    # Whether a generated program plays the cases, as `oracle/compiled/` describes. Its calls may take nanoseconds.
    is_compiled: bool = False
    # Whether a call may take so little time that it is best timed in a loop, wherever the candidate keeps nothing.
    has_tiny_calls: bool = False
    # Whether `result_replayer` can run a whole benchmark for what it returns.
    has_results: bool = True
    # This many derived inputs show which branches valid inputs take.
    traced_inputs: int = 60

    def obstacle(self, side: Side) -> str:
        """Say why nothing can be recorded on this side, as in "the scope holds no Go code". Return "" if it can."""

    def capture(self, side: Side) -> CapturedCalls:
        """Run each benchmark once, and some tests, on the baseline commit, and return their calls."""

    def calibrate(
        self, side: Side, recording: Recording, cases: Sequence[Case], search_seconds: Mapping[str, float]
    ) -> dict[str, Calibration]:
        """Replay these benchmarks on the baseline commit. Leave out those whose replay does not end.

        For each benchmark in `search_seconds`, spend those seconds looking for the boldest way to vary its input
        that leaves it the same sort of work. `recording` has no benchmarks yet.
        """

    def replayer(self, side: Side, recording: Recording, seed: int) -> AbstractContextManager[Replayer]:
        """Start a replayer on this side."""

    def result_replayer(self, side: Side, seed: int) -> AbstractContextManager[Replayer]:
        """Return a replayer whose cases each name a benchmark, and which answers with what that returns."""

    def timing_replayer(self, side: Side, recording: Recording, seed: int) -> AbstractContextManager[TimingReplayer]:
        """Start a replayer on this side that times cases."""

    def memory(self, side: Side, recording: Recording, cases: Sequence[Case]) -> Memory:
        """Play each benchmark's case twice, and compare the work of the two."""

    def make_inputs(self, side: Side, recording: Recording, cases: Sequence[Case], seed: int) -> list[Answer]:
        """Give each case's last step many new arguments from the user's `oracle.inputs`, on the baseline commit.

        A reply has the new cases under "made", and under "problem" why an input was left out.
        """

    def further_cases(
        self, reference: Side, recording: Recording, diff: str, distances: Mapping[str, int], seed: int
    ) -> list[Case]:
        """Derive the cases on which this language in particular goes wrong.

        `diff` is the candidate's change, and `distances` is what `changed_code` finds for it.
        """
        return []

    def swept_cases(self, recording: Recording, diff: str, seed: int, distances: Mapping[str, int]) -> list[Case]:
        """Derive many more cases, the most telling first, for as long as time lasts. `changed_code` has `distances`."""
        return []

    def untouched(self, reference: Side, candidate: Side, recording: Recording) -> set[str]:
        """Return the benchmarks that can run none of the code in which the two sides differ. In doubt, one can."""
        return set()

    def further_checks(self, reference: Side, candidate: Side, recording: Recording) -> list[Check]:
        """Run the language's own checks on a would-be keep whose answers are right. A failure raises `Refusal`."""
        return []

    def write_call(self, step: Step) -> str:
        """Write a step as one expression."""

    def write_code(self, side: Side, recording: Recording, listing: Listing, for_file: bool) -> list[str]:
        """Return the lines of a program that makes these calls, run from the repository's root. Nothing is cut.

        Code `for_file` is kept outside the repository, and prints its last result.
        """

    def write_view(self, view: View) -> str:
        """Write the view of a value as source, as far as that can be done."""
