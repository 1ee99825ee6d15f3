"""Refuses a candidate for a wrong answer, once chance, the clock and the checkout are ruled out as its cause.

A case is a list of calls into the project. When a candidate change has answered one otherwise than the baseline commit,
the case is played again in fresh processes. If the difference repeats, the case is shrunk for the message. The
reference is the checkout of the baseline commit, and the twin is another checkout, which holds the candidate's parent.

`replayers.pair()` has a player of cases for the reference and one for the candidate. `ask` returns their answers from a
fresh process, and `with_patience` gives a case a far longer time limit. A difference's `aspect` says what differs, such
as "value", "raises" or "hang".
"""

import dataclasses
import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from upnotch.core.errors import Refusal
from upnotch.measure.selection import fresh_seed
from upnotch.oracle import messages, shrink, stale_caches
from upnotch.oracle.cases import Case, parse_answer
from upnotch.oracle.compare import Difference, Mismatch
from upnotch.oracle.portable.domain import Domain
from upnotch.oracle.portable.outcomes import Answer
from upnotch.oracle.replayers import Replayers, ask, with_patience
from upnotch.oracle.validity import Validity

# At most this many suspects are played again.
_MOST_SUSPECTS = 12
_MOST_SUSPECTS_PER_FUNCTION = 3
# Up to this many functions with random answers use up none of those places.
_MOST_UNSTEADY = 30
# Before that, the inputs of at most this many suspects are looked into at once.
_MOST_SCREENED = 150
# A suspect is played this many times in a row in each process. A suspect that hangs is played once.
_PLAYS_PER_PROCESS = 4
# The baseline commit also has to agree with itself under this many other seeds.
_OTHER_SEEDS = 2
# Where it has disagreed with itself on one input of a function, it has to agree on another under this many seeds more.
# A set of two items comes out in the same order every second time, and there may be many such inputs.
_SEEDS_AFTER_UNSTEADY = 10
# After the first two of those seeds, at most this many of the function's suspects are looked into further.
_FIRST_SEEDS = 2
_MOST_SUSPECTS_AFTER_UNSTEADY = 16
_MOST_SEQUENCES_FIRST = 2
_MOST_SHRINK_ROUNDS = 14
_SHRINK_ROUND_SECONDS = 1
# A round of shrinking tries as many smaller cases as fit in this many characters of JSON.
_SHRINK_ROUND_CHARACTERS = 2_000_000
# The number of cases in a round is held between these two bounds.
_FEWEST_SHRINK_OPTIONS = 8
_MOST_SHRINK_OPTIONS = 80


class Suspect(NamedTuple):
    """A case to which the candidate has given a wrong answer once."""

    # This is the case's index among those that were played.
    place: int
    difference: Difference


class Confirmer:
    """Plays suspects again, and remembers the functions whose differences were no fault of the candidate."""

    def __init__(self, replayers: Replayers) -> None:
        self._replayers = replayers
        self._validity = Validity(replayers)
        # For these names, the baseline commit does not agree with itself.
        self.unsteady: set[str] = set()
        # For these, it disagrees only on a lesser part of the inputs, and the others have been compared.
        self.partly_unsteady: set[str] = set()
        # For these names, the twin differs too. An earlier kept change has altered the answer, or it depends on the
        # checkout.
        self.inherited: set[str] = set()
        # These are all the suspects of the latest batch.
        self._suspected: list[Mismatch] = []

    def confirm(self, cases: Sequence[Case], suspects: Sequence[Suspect]) -> None:
        """Raise `Refusal` if a suspect's difference repeats. `cases` are all that were played, in their order."""

        def cost(suspect: Suspect) -> tuple[bool, int]:
            """Sort short cases first and hangs last, since a hang uses up its whole time limit."""
            return suspect.difference.aspect == "hang", shrink.written_length(cases[suspect.place].steps)

        self._suspected = [
            Mismatch(cases[place], difference) for place, difference in suspects if not cases[place].is_doubtful
        ]
        tried: Counter[str] = Counter()
        # These are the cases that were still to be tried when their function turned out to be unsteady.
        put_off: list[Case] = []
        for place, difference in self._on_valid_inputs(cases, sorted(suspects, key=cost)):
            case = cases[place]
            if tried.total() >= _MOST_SUSPECTS + min(len(self.unsteady), _MOST_UNSTEADY):
                break
            if case.name in self.unsteady:
                put_off.append(case)
            if case.name in self.unsteady or tried[case.name] >= _MOST_SUSPECTS_PER_FUNCTION:
                continue
            tried[case.name] += 1
            is_hang = difference.aspect == "hang"
            self._refuse_if_wrong_alone(case, plays=1 if is_hang else _PLAYS_PER_PROCESS)
            is_explained = case.name in self.unsteady or case.name in self.inherited
            if tried[case.name] == 1 and not (is_explained or is_hang or case.is_isolated):
                self._refuse_if_wrong_after([other for other in cases[:place] if not other.is_doubtful], case)
        self._confirm_steady_inputs(put_off)
        compared = Counter(case.name for case in cases)
        differing = Counter(cases[suspect.place].name for suspect in suspects)
        self.partly_unsteady |= {name for name in self.unsteady if 0 < 2 * differing[name] < compared[name]}
        self.unsteady -= self.partly_unsteady

    def _confirm_steady_inputs(self, cases: list[Case]) -> None:
        """Raise `Refusal` if one of these suspects of unsteady functions has a steady answer, and that is not given."""
        replayers = self._replayers
        # A hang would use up its long time limit under every seed.
        hanging = [each.case for each in self._suspected if each.difference.aspect == "hang"]
        cases = [case for case in cases if case not in hanging]

        def answers(batch: list[Case]) -> list[Answer]:
            patient = [with_patience(case) for case in batch]
            return replayers.ask_anew(replayers.sides.reference, patient, fresh_seed()) if batch else []

        steady = list(zip(cases, answers(cases), strict=True))
        for seeds_so_far in range(_SEEDS_AFTER_UNSTEADY):
            if seeds_so_far == _FIRST_SEEDS:
                steady = steady[:_MOST_SUSPECTS_AFTER_UNSTEADY]
            again = zip(steady, answers([case for case, _ in steady]), strict=True)
            steady = [(case, first) for (case, first), new in again if not replayers.difference(case, first, new)]
        for case, _ in steady[:_MOST_SUSPECTS_PER_FUNCTION]:
            self._refuse_if_wrong_alone(case, _PLAYS_PER_PROCESS)

    def _on_valid_inputs(self, cases: Sequence[Case], suspects: list[Suspect]) -> Iterator[Suspect]:
        """Yield the suspects whose inputs count, and those with doubtful inputs last.

        The first few are looked into by themselves, since one of them mostly ends in a refusal.
        """
        # No input excuses undefined behaviour.
        yield from (suspect for suspect in suspects if suspect.difference.aspect == "undefined")
        sure = [suspect for suspect in suspects if not cases[suspect.place].is_doubtful]
        doubtful = [suspect for suspect in suspects if cases[suspect.place].is_doubtful]
        for batch in (sure[:_MOST_SUSPECTS_PER_FUNCTION], sure[_MOST_SUSPECTS_PER_FUNCTION:], doubtful):
            chosen = _screened(cases, batch)
            yield from itertools.compress(chosen, self._validity.count([cases[each.place] for each in chosen], cases))

    def _refuse_if_wrong_alone(self, case: Case, plays: int) -> None:
        """Raise `Refusal`, with a shrunk example, if `case` is wrong with no other case played before it."""
        if difference := self._confirmed_difference([], case, plays):
            raise self._refusal(case, self._shrunk(Mismatch(case, difference)))

    def _refuse_if_wrong_after(self, earlier: Sequence[Case], case: Case) -> None:
        """Raise `Refusal` if `case` is wrong after the `earlier` cases, as a cache with a poor key would be.

        The earlier cases of the same function are tried first, and then all of them.
        """
        # A short sequence of calls makes a better message than all that has gone before.
        for sequence in [each.case for each in self._suspected if each.case.is_isolated][:_MOST_SEQUENCES_FIRST]:
            self._refuse_if_wrong_alone(sequence, plays=1)
        earlier = [other for other in earlier if not other.is_isolated]
        of_same_function = [other for other in earlier if other.name == case.name]
        for before in (of_same_function, earlier):
            if before and (difference := self._confirmed_difference(before, case, plays=1)):
                raise self._refusal(case, Mismatch(case, difference), before)

    def _refusal(self, found: Case, smallest: Mismatch, before: Sequence[Case] = ()) -> Refusal:
        function = smallest.case.steps[smallest.difference.step]["name"]
        others = [each for each in self._suspected if each.case.steps[each.difference.step]["name"] == function]
        evidence = messages.Evidence(found, smallest, others, before)
        return Refusal("output_mismatch", messages.refusal(self._replayers, evidence))

    def _confirmed_difference(self, before: Sequence[Case], case: Case, plays: int) -> Difference | None:
        """Play `before` and then the case, in fresh processes. Return the difference if it is the candidate's fault.

        The baseline commit is asked before, between and after the candidate, so a clock that ticks shows in it too.
        """
        replayers = self._replayers
        reference, candidate = replayers.pair()
        batch = [with_patience(each) for each in (*before, *[case] * plays)]
        of_case = slice(len(before), None)
        standard = ask(reference, batch)[of_case]
        expected = standard[0]
        first_try = ask(candidate, batch)[of_case]
        # The first answer may be a rare order that the candidate happens to give. The baseline's later ones show that.
        if not any(replayers.difference(case, expected, answer) for answer in (*first_try, *standard[1:])):
            return None
        standard += ask(reference, batch)[of_case]
        second_try = ask(candidate, batch)[of_case]
        # A seed sets the order of hash tables. An answer that depends on that order, as a set's does, is no standard.
        for _ in range(_OTHER_SEEDS):
            standard += replayers.ask_anew(replayers.sides.reference, batch, fresh_seed())[of_case]
        if any(replayers.difference(case, expected, answer) for answer in standard):
            self.unsteady.add(case.name)
            return None
        # The candidate has to be wrong in both tries, and the twin, which lacks its change, has to be right.
        for first, second in zip(first_try, second_try, strict=False):
            difference = self._wrong(case, expected, first)
            if difference and self._wrong(case, expected, second):
                if self._wrong(case, expected, self._twins_answer(batch)):
                    self.inherited.add(case.name)
                    return None
                return difference
        return None

    def _wrong(self, case: Case, expected: Answer, got: Answer) -> Difference | None:
        """Return the difference between two answers, unless it is one that only warns."""
        difference = self._replayers.difference(case, expected, got)
        return difference if difference and difference.is_wrong else None

    def _twins_answer(self, batch: Sequence[Case]) -> Answer:
        """Return the answer that trusted code in another checkout gives to the last case of a batch."""
        return self._replayers.ask_anew(self._replayers.sides.twin(), batch, fresh_seed())[-1]

    def _shrunk(self, mismatch: Mismatch) -> Mismatch:
        """Return the smallest case that is found and confirmed to be wrong in the same aspect."""
        if mismatch.difference.aspect == "stale":
            steps = stale_caches.one_question(mismatch.case.steps, mismatch.difference.step)
            shorter = dataclasses.replace(mismatch.case, steps=steps)
            confirmed = self._confirmed_difference([], shorter, plays=1)
            return Mismatch(shorter, confirmed) if confirmed else mismatch
        # Where the user makes the inputs, a smaller one might not be valid.
        last_function = mismatch.case.steps[-1]["name"]
        if mismatch.difference.aspect == "hang" or last_function in self._replayers.recording.made:
            return mismatch
        # What makes a doubtful input count might be shrunk away.
        if mismatch.case.is_doubtful:
            return mismatch
        smallest = mismatch
        for _ in range(_MOST_SHRINK_ROUNDS):
            smaller = self._smaller(smallest)
            if not smaller:
                break
            smallest = smaller
        if smallest is mismatch or not all(self._validity.count([smallest.case])):
            return mismatch
        confirmed = self._confirmed_difference([], smallest.case, plays=1)
        return Mismatch(smallest.case, confirmed) if confirmed else mismatch

    def _smaller(self, mismatch: Mismatch) -> Mismatch | None:
        """Put one round of smaller cases to both sides, and return the smallest that differs in the same aspect."""
        options = _smaller_cases(mismatch, self._validity.domain(mismatch.case))
        if not options:
            return None
        self._replayers.begin_both(options, fresh_seed(), _SHRINK_ROUND_SECONDS)
        for option, expected, got in zip(options, *self._replayers.lines_of_both(), strict=False):
            difference = self._replayers.difference(option, parse_answer(expected), parse_answer(got))
            if difference and difference.aspect == mismatch.difference.aspect:
                return Mismatch(option, difference)
        return None


def _screened(cases: Sequence[Case], suspects: list[Suspect]) -> list[Suspect]:
    """Return the suspects to look into, in their order, which is the shortest first.

    The functions take turns at the places, since one with random answers has a suspect for every input.
    """
    seen: Counter[str] = Counter()
    turns = {}
    for place, _difference in suspects:
        turns[place] = seen[cases[place].name]
        seen[cases[place].name] += 1
    places = sorted(turns, key=turns.__getitem__)[: _MOST_SCREENED - _MOST_SUSPECTS]
    # The longest come last, and the benchmarks' own cases are among them.
    chosen = {*places, *(suspect.place for suspect in suspects[-_MOST_SUSPECTS:])}
    return [suspect for suspect in suspects if suspect.place in chosen]


def _smaller_cases(mismatch: Mismatch, domain: Domain) -> list[Case]:
    """Return the cases for one round of shrinking, the smallest first."""
    case = mismatch.case
    length = shrink.written_length(case.steps)
    most = max(_FEWEST_SHRINK_OPTIONS, min(_MOST_SHRINK_OPTIONS, _SHRINK_ROUND_CHARACTERS // length))
    proposed = shrink.smaller_within(domain, case.steps, mismatch.difference.step)
    shorter = itertools.islice((steps for steps in proposed if shrink.written_length(steps) < length), most)
    return [
        dataclasses.replace(case, steps=steps, origin="derived") for steps in sorted(shorter, key=shrink.written_length)
    ]
