"""Puts a batch of cases to the baseline commit and to the candidate, and compares their answers.

This is how upnotch catches a change that is faster because it is wrong. A case is a list of calls into the project, and
an answer is how those calls came out. The baseline commit, at which the run began, sets the standard. A side is the
checkout of one of the two commits, and a replayer is the process that plays cases there.
"""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec import Struct

from upnotch.core.text import some
from upnotch.execution.side import Role
from upnotch.measure.selection import fresh_seed
from upnotch.oracle import dict_order, messages, shrink
from upnotch.oracle.cases import Case, parse_answer
from upnotch.oracle.compare import Mismatch
from upnotch.oracle.confirmation import Confirmer, Suspect
from upnotch.oracle.replayers import PATIENT_SECONDS, Replayers, ask, with_patience

# The derived cases get this much CPU time on each side. The other cases get their limits on top.
_BUDGET_SECONDS = 2
# Where that has reached neither this share of the cases nor this many, a would-be keep gets a second, longer round.
_AMPLE_SHARE = 0.8
_AMPLE_CASES = 1000
SECOND_ROUND_SECONDS = 12
# The cases that the candidate has left unanswered are asked again, with the budget multiplied by this.
_RETRY_BUDGET_FACTOR = 2
# A line starts like this unless its case has hung or was skipped.
_ANSWERED_PREFIX = '{"outcomes"'
_SKIPPED_PREFIX = '{"skipped"'
# A comparison was cut short if it has reached neither this share of its cases nor this many.
_ENOUGH_SHARE = 0.5
_ENOUGH_CASES = 200


class ComparedAnswers(Struct, frozen=True):
    """What came of a comparison that found no wrong answer."""

    # For these benchmarks and functions, the baseline commit gave a steady answer to compare with.
    names: frozenset[str]
    warnings: tuple[str, ...]
    # This says why the comparison shows too little to pass, or is empty.
    cut_short: str = ""
    # These cases deserve a second round, since time ran out before many were asked.
    unasked: tuple[Case, ...] = ()

    def joined(self, later: "ComparedAnswers") -> "ComparedAnswers":
        """Add what came of comparing further cases. The whole is cut short only if both parts are."""
        warnings = tuple(dict.fromkeys(self.warnings + later.warnings))
        return ComparedAnswers(self.names | later.names, warnings, later.cut_short and self.cut_short)


class _Replies(NamedTuple):
    """A case that the baseline commit has answered, with each side's answer as a line of JSON."""

    case: Case
    expected: str
    got: str


class AnswerComparison:
    """One batch of cases, which both sides work on while the caller does something else."""

    def __init__(self, replayers: Replayers, cases: Sequence[Case], seconds: float = _BUDGET_SECONDS) -> None:
        self._replayers = replayers
        self._cases = cases
        self._seed = fresh_seed()
        self._budget_seconds = seconds + sum(case.limit for case in cases if case.origin != "derived")

    def begin(self, in_background: bool) -> None:
        """Start both sides on the cases. In the background, they take only CPU time that nothing else wants."""
        self._replayers.begin_both(self._cases, self._seed, self._budget_seconds, in_background)

    def is_finished(self) -> bool:
        return all(replayer.is_finished() for replayer in self._replayers.pair())

    def finish(self) -> ComparedAnswers:
        """Wait for the answers. Raise `Refusal` for a wrong one, or else return what was compared."""
        replies, skipped = self._replies()
        suspects = []
        sightings = []
        # These differences only warn. They are grouped by `aspect`, which says what sort of difference each is.
        harmless: dict[str, list[Mismatch]] = {}
        for place, (case, expected, got) in enumerate(replies):
            if expected == got:
                continue
            answers = parse_answer(expected), parse_answer(got)
            difference = self._replayers.difference(case, *answers)
            reordered = () if difference or case.is_doubtful else dict_order.reordered(case.steps, *answers)
            if places := frozenset(each.place for each in reordered):
                sightings.append(dict_order.Sighting(place, case, *answers, places))
            if difference and difference.is_wrong:
                suspects.append(Suspect(place, difference))
            elif difference and not case.is_doubtful:
                harmless.setdefault(difference.aspect, []).append(Mismatch(case, difference))
        self._replayers.sides.candidate.transcript.write(
            f"answers: {len(replies)} of {len(self._cases)} inputs asked, {len(suspects)} to confirm"
        )
        answered = [reply.case for reply in replies]
        # The confirmer plays each suspect again, and raises `Refusal` if it is still wrong. It excuses a function as
        # `unsteady` if the baseline commit disagrees with itself, and as `inherited` if the parent commit differs too.
        confirmer = Confirmer(self._replayers)
        confirmer.confirm(answered, suspects)
        if "dict_order" not in self._replayers.sides.candidate.config.oracle.allow:
            confirmer.confirm(answered, self._out_of_steady_order(dict_order.worth_trying(sightings)))
        warnings = [self._warning(new) for new in map(self._not_yet_reported, harmless.values()) if new]
        names = frozenset(case.name for case in answered) - confirmer.unsteady
        warnings += _warnings_on_excused(confirmer)
        is_ample = len(answered) >= min(_AMPLE_CASES, _AMPLE_SHARE * (len(answered) + len(skipped)))
        return ComparedAnswers(names, tuple(warnings), self._cut_short(answered), () if is_ample else tuple(skipped))

    def _cut_short(self, answered: Sequence[Case]) -> str:
        """Say why too few cases were compared, or return "". Those that may well hang are not expected to answer."""
        # Elsewhere a case may take a good part of the budget, so that it is usual to leave many unasked.
        if not self._replayers.recorder.is_compiled:
            return ""
        done, planned = (
            sum(not (case.is_doubtful or case.risky) for case in cases) for cases in (answered, self._cases)
        )
        if done >= min(_ENOUGH_CASES, _ENOUGH_SHARE * planned):
            return ""
        return f"only {done} of {planned} inputs were compared, as the baseline commit hung, crashed or ran out of time"

    def _out_of_steady_order(self, sightings: Sequence[dict_order.Sighting]) -> list[Suspect]:
        """Return the cases with a dict in another order, where no hash seed changes the baseline commit's."""
        if not sightings:
            return []
        replayers = self._replayers
        cases = [with_patience(sighting.case) for sighting in sightings]
        replays = (
            replayers.ask_anew(replayers.sides.reference, cases, fresh_seed()) for _ in range(dict_order.OTHER_SEEDS)
        )
        replayers.ordered_places = dict_order.steady_places(sightings, replays)
        found = ((each.position, replayers.difference(each.case, each.expected, each.got)) for each in sightings)
        return [Suspect(position, difference) for position, difference in found if difference]

    def _replies(self) -> tuple[list[_Replies], list[Case]]:
        """Wait for both sides. Return their answers to the cases that the baseline commit has answered.

        With those come the cases that it had no time for, less the doubtful ones.
        """
        candidate = self._replayers.pair().candidate
        of_reference, of_candidate = self._replayers.lines_of_both()
        expected = {index: line for index, line in enumerate(of_reference) if line.startswith(_ANSWERED_PREFIX)}
        got = dict(enumerate(of_candidate))
        # The candidate may only have been slow, as on a first call that builds a table. That excuses no input.
        sure = (index for index in expected if not self._cases[index].is_doubtful)
        if unanswered := [index for index in sure if not got.get(index, "").startswith(_ANSWERED_PREFIX)]:
            cases = [with_patience(self._cases[index]) for index in unanswered]
            candidate.begin_answers(cases, self._seed, _RETRY_BUDGET_FACTOR * (PATIENT_SECONDS + self._budget_seconds))
            got.update(zip(unanswered, candidate.lines(), strict=False))
        replies = [_Replies(self._cases[index], line, got.get(index, "")) for index, line in expected.items()]
        lines = zip(self._cases, of_reference, strict=False)
        return replies, [case for case, line in lines if line.startswith(_SKIPPED_PREFIX) and not case.is_doubtful]

    def _not_yet_reported(self, mismatches: list[Mismatch]) -> list[Mismatch]:
        """Drop the mismatches that the candidate's parent commit has too.

        The earlier change that brought them in has had the warning. `sides.twin()` is a checkout of the parent commit.
        """
        replayers = self._replayers
        # Where the parent is the baseline commit itself, the parent's checkout serves as the reference.
        is_parent_the_baseline = replayers.sides.reference.role is Role.PARENT
        if is_parent_the_baseline:
            return mismatches
        cases = [with_patience(mismatch.case) for mismatch in mismatches]
        of_baseline = ask(replayers.pair().reference, cases)
        of_parent = replayers.ask_anew(replayers.sides.twin(), cases, self._seed)
        return [
            mismatch
            for mismatch, expected, got in zip(mismatches, of_baseline, of_parent, strict=False)
            if not replayers.difference(mismatch.case, expected, got)
        ]

    def _warning(self, alike: list[Mismatch]) -> str:
        """Return one warning for all differences in one aspect, with the smallest case as its example."""
        smallest = min(alike, key=lambda mismatch: shrink.written_length(mismatch.case.steps))
        return messages.warning(self._replayers, smallest, len(alike))


def _warnings_on_excused(confirmer: Confirmer) -> list[str]:
    """Return the warnings about answers that differ through no fault of the candidate. A "keep" is a kept change."""
    warnings = []
    if confirmer.unsteady:
        warnings.append(f"Unchecked, as the baseline does not agree with itself: {some(sorted(confirmer.unsteady))}.")
    if confirmer.partly_unsteady:
        names = some(sorted(confirmer.partly_unsteady))
        warnings.append(f"Some inputs are unchecked, as the baseline does not agree with itself on them: {names}.")
    if confirmer.inherited:
        warnings.append(
            f"On some inputs, {some(sorted(confirmer.inherited))} answers otherwise than the baseline commit even "
            "without this change. An earlier keep is wrong there, or the answer depends on the checkout's path."
        )
    return warnings
