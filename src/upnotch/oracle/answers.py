"""The answers are the same: replays recorded and derived calls on the baseline commit and on the candidate."""

import contextlib
import dataclasses
import itertools
import json
from collections import Counter
from collections.abc import Callable, Sequence

from upnotch.core.errors import Refusal
from upnotch.core.text import some
from upnotch.execution.side import Role, Side
from upnotch.languages.python.calls.replayer import ReplayProbe
from upnotch.measure.selection import fresh_seed
from upnotch.oracle import compare, render, shrink
from upnotch.oracle.cases import Case, parse_answer
from upnotch.oracle.compare import Difference
from upnotch.oracle.portable.outcomes import Answer
from upnotch.oracle.portable.schema import Step
from upnotch.oracle.recording import Recording

_BUDGET_SECONDS = 2
_PATIENT_SECONDS = 3
_REPEATS = 4
_ANSWERED = '{"outcomes"'
_MOST_SUSPECTS, _SUSPECTS_PER_FUNCTION = 12, 3
_SHRINK_ROUNDS, _SHRINK_WIDTH = 14, 80


@dataclasses.dataclass
class Replay:
    """What came of a replay that found no wrong answer."""

    # The benchmarks and functions for which the baseline gave a steady answer to compare with.
    compared: set[str]
    warnings: list[str]


class Answers(contextlib.ExitStack):
    def __init__(self, reference: Side, candidate: Side, recording: Recording, twin: Callable[[], Side]) -> None:
        """`reference` holds the baseline commit. `twin` gives trusted code in another checkout."""
        super().__init__()
        self._sides = (reference, candidate)
        self._twin = twin
        self._recording = recording
        self._settings = candidate.config.oracle
        self._replayers: list[ReplayProbe] = []
        self._cases: Sequence[Case] = ()
        self._seed, self._budget = fresh_seed(), 0.0
        self._unsteady: set[str] = set()
        self._inherited: set[str] = set()

    def start(self) -> None:
        seed = fresh_seed()
        self._replayers = [self.enter_context(ReplayProbe(side, self._recording.path, seed)) for side in self._sides]

    def begin(self, cases: Sequence[Case], in_background: bool) -> None:
        self._cases = cases
        self._budget = _BUDGET_SECONDS + sum(case.limit for case in cases if case.name in self._recording.benchmarks)
        for replayer in self._replayers:
            replayer.submit("answers", cases, self._seed, budget=self._budget, nice=19 if in_background else 0)

    def is_finished(self) -> bool:
        return all(replayer.is_finished() for replayer in self._replayers)

    def finish(self) -> Replay:
        """Refuse the candidate, or say what was compared."""
        old, new = (replayer.lines() for replayer in self._replayers)
        asked = [index for index, line in enumerate(old) if line.startswith(_ANSWERED)]
        new += [""] * len(old)
        # The candidate may only have been slow, as on a first call that builds a table. That excuses no input.
        if unanswered := [index for index in asked if not new[index].startswith(_ANSWERED)]:
            patient = [_patient(self._cases[index]) for index in unanswered]
            self._replayers[1].submit("answers", patient, self._seed, budget=2 * (_PATIENT_SECONDS + self._budget))
            for index, line in zip(unanswered, self._replayers[1].lines(), strict=False):
                new[index] = line
        cases = [self._cases[index] for index in asked]
        suspects = []
        remarks: dict[str, list[tuple[Case, Difference]]] = {}
        for index, (case, place) in enumerate(zip(cases, asked, strict=True)):
            if old[place] == new[place]:
                continue
            if found := compare.difference(
                case.steps, parse_answer(old[place]), parse_answer(new[place]), self._settings
            ):
                if found.is_wrong:
                    suspects.append((index, found))
                else:
                    remarks.setdefault(found.what, []).append((case, found))
        self._sides[1].transcript.write(
            f"answers: {len(asked)} of {len(self._cases)} inputs asked, {len(suspects)} to confirm"
        )
        self.confirm(cases, suspects)
        warnings = []
        for alike in filter(None, map(self._own, remarks.values())):
            smallest, difference = min(alike, key=lambda remark: _weight(remark[0].steps))
            warnings.append(render.remark(smallest.steps, difference, len(alike)))
        if self._unsteady:
            warnings.append(f"Unchecked, as the baseline does not agree with itself: {some(sorted(self._unsteady))}.")
        if self._inherited:
            warnings.append(
                f"On some inputs, {some(sorted(self._inherited))} answers otherwise than the baseline commit even "
                "without this change. An earlier keep is wrong there, or the answer depends on the checkout's path."
            )
        return Replay({case.name for case in cases} - self._unsteady, warnings)

    def _own(self, remarks: list[tuple[Case, Difference]]) -> list[tuple[Case, Difference]]:
        """Less those that an earlier keep has had its warning for."""
        if self._sides[0].role is Role.PARENT:
            return remarks
        cases = [_patient(case) for case, _ in remarks]
        with ReplayProbe(self._twin(), self._recording.path, self._seed) as twin:
            both = zip(remarks, self._replayers[0].ask(cases), twin.ask(cases), strict=False)
        return [
            remark for remark, old, kept in both if not compare.difference(remark[0].steps, old, kept, self._settings)
        ]

    def confirm(self, cases: Sequence[Case], suspects: list[tuple[int, Difference]]) -> None:
        """Refuse the candidate if one of the differences repeats where the baseline agrees with itself."""
        tried: Counter[str] = Counter()
        for index, first in sorted(suspects, key=lambda s: (s[1].what == "hang", _weight(cases[s[0]].steps))):
            case = cases[index]
            if tried.total() >= _MOST_SUSPECTS:
                break
            if case.name in self._unsteady or tried[case.name] >= _SUSPECTS_PER_FUNCTION:
                continue
            tried[case.name] += 1
            if found := self._repeats([], case, 1 if first.what == "hang" else _REPEATS):
                raise Refusal("output_mismatch", render.mismatch(*self._shrink(case, found)))
            # A cache with a poor key is wrong only after other calls.
            if tried[case.name] == 1 and case.name not in self._unsteady | self._inherited and first.what != "hang":
                for before in ([other for other in cases[:index] if other.name == case.name], cases[:index]):
                    if before and (found := self._repeats(before, case, 1)):
                        raise Refusal("output_mismatch", render.mismatch(case.steps, found, len(before)))

    def _repeats(self, before: Sequence[Case], case: Case, times: int) -> Difference | None:
        """The baseline is asked before, between and after the candidate, so a clock that ticks shows in it too."""
        if not self._replayers:
            self.start()
        reference, candidate = self._replayers
        cases = [_patient(each) for each in (*before, *[case] * times)]
        rounds = [replayer.ask(cases)[len(before) :] for replayer in (reference, candidate)]
        if not any(compare.difference(case.steps, rounds[0][0], got, self._settings) for got in rounds[1]):
            return None
        rounds += [replayer.ask(cases)[len(before) :] for replayer in (reference, candidate)]
        # With other hash seeds, since the order of a set is no answer.
        for _ in range(2):
            with ReplayProbe(reference.side, self._recording.path, fresh_seed()) as other:
                rounds.append(other.ask(cases)[len(before) :])
        expected = rounds[0][0]
        again = [answer for position in (0, 2, 4, 5) for answer in rounds[position]]
        if any(compare.difference(case.steps, expected, answer, self._settings) for answer in again):
            self._unsteady.add(case.name)
            return None
        for answers in zip(rounds[1], rounds[3], strict=False):
            found = [compare.difference(case.steps, expected, answer, self._settings) for answer in answers]
            if all(difference and difference.is_wrong for difference in found):
                return None if self._twin_differs(cases, expected) else found[0]
        return None

    def _twin_differs(self, cases: Sequence[Case], expected: Answer) -> bool:
        """An answer that depends on the checkout, or that an earlier keep has changed, is no fault of this one."""
        case = cases[-1]
        with ReplayProbe(self._twin(), self._recording.path, fresh_seed()) as twin:
            theirs = twin.ask(cases)[-1]
        found = compare.difference(case.steps, expected, theirs, self._settings)
        if differs := bool(found and found.is_wrong):
            self._inherited.add(case.name)
        return differs

    def _shrink(self, case: Case, found: Difference) -> tuple[list[Step], Difference]:
        best, shown = case, found
        for _ in range(0 if found.what == "hang" else _SHRINK_ROUNDS):
            weight = _weight(best.steps)
            options = (steps for steps in shrink.smaller(best.steps, shown.step) if _weight(steps) < weight)
            width = max(8, min(_SHRINK_WIDTH, 2_000_000 // weight))
            cases = [dataclasses.replace(case, steps=steps) for steps in itertools.islice(options, width)]
            cases.sort(key=lambda option: _weight(option.steps))
            seed = fresh_seed()
            for replayer in self._replayers:
                replayer.submit("answers", cases, seed, budget=1)
            old, new = (map(parse_answer, replayer.lines()) for replayer in self._replayers)
            differences = (
                (option, compare.difference(option.steps, expected, got, self._settings))
                for option, expected, got in zip(cases, old, new, strict=False)
            )
            smaller = next(((c, d) for c, d in differences if d and d.what == found.what), None)
            if not smaller:
                break
            best, shown = smaller
        confirmed = best is not case and self._repeats([], best, 1)
        return (best.steps, confirmed) if confirmed else (case.steps, found)


def _patient(case: Case) -> Case:
    return dataclasses.replace(case, limit=_PATIENT_SECONDS + 5 * case.limit)


def _weight(steps: list[Step]) -> int:
    return len(json.dumps([[step["f"], step["args"], step["kwargs"]] for step in steps]))
