"""Judges answers by the user's `oracle.accept` in place of equality, for problems with several right answers.

A step is one recorded call, and a case is a list of steps. The reference is the checkout of the baseline commit. A step
that `accept` judges has the key "accept". A replayer knows two more keys:

- With "store", the step's outcome has its result under "stored", in a form that another checkout can load.
- "consult" holds the function's address and such a stored result, if any. The outcome then has the function's verdict
  on the step's own result under "own", and on the stored one under "offered". A verdict is "accepts", "passes" for a
  function that only asserts, "rejects", or the words for an error.
"""

import dataclasses
import json
import math
from collections.abc import Sequence

from upnotch.measure.selection import fresh_seed
from upnotch.oracle.cases import Case, parse_answer
from upnotch.oracle.portable.outcomes import Answer, Outcome
from upnotch.oracle.recorder import Replayer

APPROVALS = ("accepts", "passes")
# `accept` may well solve the problem again, and more slowly. So it gets this long, and this many times a case's limit.
_CONSULT_SECONDS = 10
_CONSULT_FACTOR = 10


def is_judged(case: Case) -> bool:
    return any(step.get("accept") for step in case.steps)


def consult(reference: Replayer, address: str, cases: Sequence[Case], offers: Sequence[dict[int, str]]) -> list[Answer]:
    """Have the reference play the cases and ask `accept`. `offers` has each case's stored results, by step."""
    asked = []
    for case, stored in zip(cases, offers, strict=True):
        steps = [
            {**step, "consult": [address, stored.get(index)]} if step.get("accept") else step
            for index, step in enumerate(case.steps)
        ]
        asked.append(Case(case.name, steps, _CONSULT_SECONDS + _CONSULT_FACTOR * case.limit))
    reference.begin_answers(asked, fresh_seed())
    answers = [parse_answer(line) for line in reference.lines()]
    return answers + [{}] * (len(cases) - len(answers))


def storing(case: Case) -> Case:
    """Return the case with the request to store the results that `accept` judges."""
    steps = [{**step, "store": True} if step.get("accept") else step for step in case.steps]
    return dataclasses.replace(case, steps=steps)


class Standard:
    """The reference's replayer. It keeps its latest answers, so that `accept` is asked only about other ones."""

    def __init__(self, replayer: Replayer) -> None:
        self.replayer = replayer
        self._cases: Sequence[Case] = ()
        # A case's steps are told by their identity. `_cases` keeps them alive.
        self.answers: dict[int, Answer] = {}

    def begin_answers(
        self, cases: Sequence[Case], seed: int, budget_seconds: float = math.inf, in_background: bool = False
    ) -> None:
        self._cases, self.answers = cases, {}
        self.replayer.begin_answers(cases, seed, budget_seconds, in_background)

    def is_finished(self) -> bool:
        return self.replayer.is_finished()

    def lines(self) -> list[str]:
        lines = self.replayer.lines()
        self.answers = {id(case.steps): {} for case in self._cases}
        for case, line in zip(self._cases, lines, strict=False):
            if is_judged(case):
                self.answers[id(case.steps)] = parse_answer(line)
        return lines


class Judged:
    """The replayer of any other checkout. Its answers come with the verdict of `accept`, as `compare` reads it.

    The reference has to be idle when `lines` is called.
    """

    def __init__(self, replayer: Replayer, standard: Standard, address: str) -> None:
        self._replayer = replayer
        self._standard = standard
        self._address = address
        self._cases: Sequence[Case] = ()

    def begin_answers(
        self, cases: Sequence[Case], seed: int, budget_seconds: float = math.inf, in_background: bool = False
    ) -> None:
        self._cases = cases
        self._replayer.begin_answers([storing(case) for case in cases], seed, budget_seconds, in_background)

    def is_finished(self) -> bool:
        return self._replayer.is_finished()

    def lines(self) -> list[str]:
        lines = self._replayer.lines()
        outcomes_by_place: dict[int, list[Outcome]] = {}
        offers: dict[int, dict[int, str]] = {}
        for place, (case, line) in enumerate(zip(self._cases, lines, strict=False)):
            if is_judged(case) and (outcomes := _outcomes(parse_answer(line))):
                outcomes_by_place[place] = outcomes
                stored = {outcome["step"]: outcome.pop("stored") for outcome in outcomes if "stored" in outcome}
                if self._differs(case, outcomes):
                    offers[place] = stored
        cases = [self._cases[place] for place in offers]
        replies = consult(self._standard.replayer, self._address, cases, list(offers.values())) if cases else []
        verdicts = dict(zip(offers, replies, strict=True))
        for place, outcomes in outcomes_by_place.items():
            lines[place] = json.dumps(_with_verdicts(outcomes, verdicts.get(place, {})))
        return lines

    def _differs(self, case: Case, outcomes: list[Outcome]) -> bool:
        """Whether these are not the reference's outcomes. A case that it has left unanswered needs no verdict."""
        expected = self._standard.answers.get(id(case.steps))
        return expected is None or expected.get("outcomes", outcomes) != outcomes


def _outcomes(answer: Answer) -> list[Outcome]:
    """Return the outcomes of an answer that project code could have garbled, or none if it has."""
    outcomes = answer.get("outcomes")
    is_whole = type(outcomes) is list and all(type(each) is dict and type(each.get("step")) is int for each in outcomes)
    return list(outcomes or ()) if is_whole else []


def _with_verdicts(outcomes: list[Outcome], reply: Answer) -> Answer:
    """Return the answer in which each outcome says under "verdict" what `accept` has made of it."""
    consulted = {outcome["step"]: outcome for outcome in _outcomes(reply) if "own" in outcome}
    for outcome in outcomes:
        verdicts = consulted.get(outcome["step"], {})
        if "offered" not in verdicts:
            outcome["verdict"] = "unasked"
        else:
            outcome["verdict"] = "accepts" if verdicts["offered"] == verdicts["own"] else "rejects"
    # Where `accept` does not take the baseline commit's own answer, the input is not one of the problem's.
    is_outside = any(verdicts["own"] not in APPROVALS for verdicts in consulted.values())
    return {"outcomes": outcomes, "outside": is_outside}
