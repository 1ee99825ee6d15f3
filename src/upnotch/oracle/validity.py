"""Says on which inputs a different answer counts against a candidate. It is asked only once answers have differed.

Two right programs may differ on an input that is outside the function's domain, or on one that amplifies rounding. Only
the baseline commit, the original code, can tell which those are, so it is traced on the input:

- A *doubtful* input lacks some structure that all recorded inputs have. It counts only if the baseline commit deals
  with that: it raises an error of its own, or takes a branch that no valid input takes.
- No derived input counts on which the baseline commit *gives up*, as when its solver finds a problem infeasible.

`conditioning` deals with rounding.
"""

import dataclasses
import json
import re
from collections.abc import Sequence

from upnotch.oracle import conditioning, derivation
from upnotch.oracle.cases import Case
from upnotch.oracle.portable import schema
from upnotch.oracle.portable.domain import Domain
from upnotch.oracle.portable.outcomes import Answer
from upnotch.oracle.replayers import Replayers, ask, with_patience

# A check comes before the work. After this many calls inside libraries, a new branch reports that the work has failed.
_MOST_LIBRARY_CALLS_OF_A_CHECK = 150
# The branches of valid inputs are taken from this many recorded cases, and from some derived ones.
_RECORDED_TRACED = 8
# A larger recorded case is traced only if there is no other.
_MOST_TRACED_NODES = 5_000
_BLANK = re.compile(r"\b(null|NaN|Infinity)\b")


class Validity:
    """Judges the inputs on which one candidate has differed."""

    def __init__(self, replayers: Replayers) -> None:
        self._replayers = replayers
        self._domains: dict[str, Domain] = {}

    def domain(self, case: Case) -> Domain:
        function = case.steps[-1]["name"]
        if function not in self._domains:
            recording = self._replayers.recording
            self._domains[function] = Domain(derivation.originals_of(recording, function), set(recording.vocabulary))
        return self._domains[function]

    def count(self, cases: Sequence[Case], played: Sequence[Case] = ()) -> list[bool]:
        """Say for each case whether a difference on it counts. `played` has the other cases of the same batch."""
        counts = [True] * len(cases)
        by_function: dict[str, list[int]] = {}
        for place, case in enumerate(cases):
            if case.is_doubtful or self._is_made_up_problem(case):
                by_function.setdefault(case.steps[-1]["name"], []).append(place)
        for function, places in by_function.items():
            recorded = self._trace(self._recorded(function))
            valid = [case for case in played if case.name == function and not case.is_doubtful and not case.risky]
            is_any_doubtful = any(cases[place].is_doubtful for place in places)
            others = self._trace(valid[: self._replayers.recorder.traced_inputs]) if is_any_doubtful else []
            for place, trace in zip(places, self._trace([cases[place] for place in places]), strict=True):
                counts[place] = _is_in_domain(cases[place], trace, recorded, others)
        left = [place for place, does_count in enumerate(counts) if does_count]
        problems = [self._is_made_up_problem(cases[place]) for place in left]
        excused = conditioning.only_rounding(self._replayers, [cases[place] for place in left], problems)
        for place, is_excused in zip(left, excused, strict=True):
            counts[place] = not is_excused
        return counts

    def _is_made_up_problem(self, case: Case) -> bool:
        return case.origin == "derived" and not case.is_sequence and self.domain(case).is_numerical

    def _recorded(self, function: str) -> list[Case]:
        originals = derivation.originals_of(self._replayers.recording, function)
        valid = [steps for steps in originals if not any("raised" in step for step in steps)]
        small = [steps for steps in valid if schema.size(steps) <= _MOST_TRACED_NODES] or valid[:1]
        return [Case(function, steps, schema.recorded_seconds(steps)) for steps in small[:_RECORDED_TRACED]]

    def _trace(self, cases: Sequence[Case]) -> list[Answer]:
        marked = [
            dataclasses.replace(case, steps=[*case.steps[:-1], {**case.steps[-1], "traced": True}]) for case in cases
        ]
        return ask(self._replayers.pair().reference, [with_patience(case) for case in marked]) if cases else []


def _is_in_domain(case: Case, trace: Answer, recorded: list[Answer], others: list[Answer]) -> bool:
    """`recorded` has the traces of recorded inputs, and `others` those of valid derived ones."""
    if "branches" not in trace:
        return not case.is_doubtful
    recorded = [each for each in recorded if "branches" in each]
    if _gives_up(trace, recorded):
        return False
    if _raises(trace):
        return True
    known = {branch for each in (*recorded, *others) for branch in each.get("branches", ())}
    has_own_branch = bool(known) and not known.issuperset(trace["branches"])
    # A solver that has no answer gives None or NaN, which no line of the project's has asked for.
    is_blank = _has_blank(trace) and not any(map(_has_blank, recorded))
    return has_own_branch or not (case.is_doubtful or is_blank)


def _gives_up(trace: Answer, recorded: list[Answer]) -> bool:
    """Whether the baseline commit has caught whatever went wrong, or has left its usual path after a library's work."""
    if trace["catches_all"] and not any(each["catches_all"] for each in recorded):
        return True
    if _raises(trace):
        return bool(trace["library_calls"] > _MOST_LIBRARY_CALLS_OF_A_CHECK)
    known = {branch for each in recorded for branch in each["branches"]}
    calls_before = [calls for branch, calls in trace["branches"].items() if branch not in known]
    usual_lines = set.intersection(*(set(each["lines"]) for each in recorded)) if recorded else set()
    leaves_early = not usual_lines.issubset(trace["lines"])
    return leaves_early and min(calls_before, default=0) > _MOST_LIBRARY_CALLS_OF_A_CHECK


def _raises(trace: Answer) -> bool:
    return any(outcome.get("deliberate") for outcome in trace["outcomes"])


def _has_blank(trace: Answer) -> bool:
    return bool(_BLANK.search(json.dumps([outcome.get("value", 0) for outcome in trace["outcomes"]])))
