"""Keeps the processes that answer cases while one candidate is compared with the baseline commit.

A case is a list of calls into the project. A *replayer* plays batches of cases on one side, which is a checkout, and
reports how the calls came out.

The *baseline commit* is the original code, and the *candidate* is a change that has to give the same answers. The
`Recording` has the calls that the benchmarks and tests make, and a language's `Recorder` starts the replayers.
"""

import contextlib
import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from upnotch.execution.side import Side
from upnotch.measure.selection import fresh_seed
from upnotch.oracle import acceptance, compare, dict_order, stale_caches
from upnotch.oracle.cases import Case, parse_answer
from upnotch.oracle.compare import Difference
from upnotch.oracle.portable.outcomes import Answer
from upnotch.oracle.recorder import Recorder, Replayer
from upnotch.oracle.recording import Recording

# Where a case has to be answered, it gets this long.
PATIENT_SECONDS = 3
# On top of that, it gets this many times its usual limit.
_PATIENT_FACTOR = 5


class ReplaySides(NamedTuple):
    """The checkouts that a comparison of answers needs."""

    # This holds the baseline commit, whose answers are the standard.
    reference: Side
    candidate: Side
    # This returns the *twin*, which is trusted code in another checkout than the reference's. It holds the parent
    # commit. Few comparisons need it, so it is prepared on demand.
    twin: Callable[[], Side]


class ReplayerPair(NamedTuple):
    reference: Replayer
    candidate: Replayer


class Replayers(contextlib.ExitStack):
    """A replayer for the reference and one for the candidate, which end when this context is left."""

    def __init__(self, recorder: Recorder, recording: Recording, sides: ReplaySides) -> None:
        super().__init__()
        self.recorder = recorder
        self.recording = recording
        self.sides = sides
        # The order of a dict counts at these places, where `dict_order` has found the baseline commit's to be steady.
        self.ordered_places: set[str] = set()
        self._pair: ReplayerPair | None = None
        self._standard: acceptance.Standard | None = None
        # This starts the candidate on its cases, where it has to wait for the reference.
        self._begin_candidate: Callable[[], None] | None = None

    def start(self, side: Side, seed: int) -> contextlib.AbstractContextManager[Replayer]:
        return self.recorder.replayer(side, self.recording, seed)

    def pair(self) -> ReplayerPair:
        """Return the two replayers. The first call starts them, with one seed."""
        if self._pair is None:
            seed = fresh_seed()
            reference = self.enter_context(self.start(self.sides.reference, seed))
            candidate = self.enter_context(self.start(self.sides.candidate, seed))
            if self.sides.reference.config.oracle.accept:
                reference = self._standard = acceptance.Standard(reference)
            self._pair = ReplayerPair(reference, self._judged(candidate))
        return self._pair

    def _judged(self, replayer: Replayer) -> Replayer:
        """Return the replayer with the verdicts of `oracle.accept` on its answers, if the user has set that."""
        address = self.sides.reference.config.oracle.accept
        return acceptance.Judged(replayer, self._standard, address) if self._standard else replayer

    def begin_both(self, cases: Sequence[Case], seed: int, budget_seconds: float, in_background: bool = False) -> None:
        """Start the reference on the cases, and the candidate too unless they would share a GPU's memory."""
        reference, candidate = self.pair()
        reference.begin_answers(cases, seed, budget_seconds, in_background)
        self._begin_candidate = functools.partial(candidate.begin_answers, cases, seed, budget_seconds, in_background)
        if not self.sides.candidate.context.gpu_use.count:
            self._begin_candidate()
            self._begin_candidate = None

    def lines_of_both(self) -> tuple[list[str], list[str]]:
        """Wait for the answers to the cases of `begin_both`, and return the reference's and the candidate's."""
        reference, candidate = self.pair()
        expected = list(reference.lines())
        if self._begin_candidate:
            self._begin_candidate()
        return expected, list(candidate.lines())

    def ask_anew(self, side: Side, cases: Sequence[Case], seed: int) -> list[Answer]:
        """Return the answers of `side` to `cases`, from a new replayer that is started with `seed`."""
        with self.start(side, seed) as replayer:
            return ask(replayer if side is self.sides.reference else self._judged(replayer), cases)

    def difference(self, case: Case, expected: Answer, got: Answer) -> Difference | None:
        """Return where two answers to a case first differ, or None. Floats may differ by the user's tolerance."""
        candidate = self.sides.candidate
        # What a script that times itself prints is a log, to which a change may add.
        if candidate.facts.survey.times_itself and not any("printed" in each for each in expected.get("outcomes", ())):
            with contextlib.suppress(LookupError, TypeError):
                got = {**got, "outcomes": [{**outcome, "printed": None} for outcome in got["outcomes"]]}
        found = compare.difference(case.steps, expected, got, candidate.config.oracle)
        found = found or stale_caches.difference(case.steps, expected, got)
        found = found or dict_order.difference(case.steps, expected, got, self.ordered_places)
        return found and replace(found, answers=(expected, got))


def ask(replayer: Replayer, cases: Sequence[Case]) -> list[Answer]:
    """Play the cases in one fresh process, and return an answer for each. A missing answer counts as a hang."""
    replayer.begin_answers(cases, fresh_seed())
    answers = [parse_answer(line) for line in replayer.lines()]
    missing = len(cases) - len(answers)
    return answers + [{"hang": True}] * missing


def with_patience(case: Case) -> Case:
    """Return the case with a limit so long that a slow answer is not taken for a hang."""
    return dataclasses.replace(case, limit=PATIENT_SECONDS + _PATIENT_FACTOR * case.limit)
