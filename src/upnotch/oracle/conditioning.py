"""Tells a wrong answer from rounding that an ill-conditioned input has amplified.

The floats of the input are *nudged* in their last digits. If the baseline commit's own answer then moves about as far
as the candidate's lies from it, neither answer is the more right. Answers are compared as *views*: JSON that is a plain
value, or a list that starts with a tag.
"""

import dataclasses
import math
import re
from collections.abc import Sequence

from upnotch.oracle.cases import Case
from upnotch.oracle.editing import is_free
from upnotch.oracle.portable import schema
from upnotch.oracle.portable.outcomes import VIEWED, Answer, View
from upnotch.oracle.portable.schema import Spec
from upnotch.oracle.replayers import Replayers, ask, with_patience
from upnotch.verdict.tolerance import Tolerance

# A nudge is about 50 units in the last place of a double, or 4 of a single.
_DOUBLE_NUDGE = 1e-14
_SINGLE_NUDGE = 5e-7
_SINGLE_TYPE = re.compile(r"[<>]f4|[<>]c8|float32|complex64")
# Another algorithm's rounding may move an answer this many times as far as a nudge does.
_MARGIN = 30
# From this length on, a list of floats is a vector, whose items share the error of its largest.
_SHORTEST_VECTOR = 3


def only_rounding(replayers: Replayers, cases: Sequence[Case], are_problems: Sequence[bool]) -> list[bool]:
    """Say for each case whether the two answers differ by no more than amplified rounding.

    In a derived numerical problem, which `are_problems` marks, that may also be a tie that falls the other way.
    """
    settings = replayers.sides.candidate.config.oracle
    nudged = {place: _nudged(case, 1) for place, case in enumerate(cases)} if settings.rel_tol else {}
    places = [place for place, case in nudged.items() if case.steps != cases[place].steps]
    excused = [False] * len(cases)
    if not places:
        return excused
    triples = [(cases[place], nudged[place], _nudged(cases[place], -1)) for place in places]
    batch = [with_patience(case) for triple in triples for case in triple]
    of_baseline, of_candidate = (ask(replayer, batch) for replayer in replayers.pair())
    for number, place in enumerate(places):
        own = slice(3 * number, 3 * number + 3)
        expected, *moved = map(_views, of_baseline[own])
        differs = list(map(replayers.difference, batch[own], of_baseline[own], of_candidate[own]))
        # Where a nudge makes the two agree, the input was right on a threshold, and the candidate has moved that.
        is_on_threshold = not all(differs[1:]) and not are_problems[place]
        margins = _Margins(Tolerance(settings), are_problems[place])
        is_near = margins.cover(expected, _views(of_candidate[own][0]), moved)
        is_of_views = differs[0] is not None and differs[0].aspect in (*VIEWED, "rejected")
        excused[place] = is_of_views and is_near and not (is_on_threshold and _jumps(expected, moved))
    return excused


def _nudged(case: Case, direction: int) -> Case:
    """Nudge the floats inside the arguments. Equal floats stay equal, so a symmetric matrix stays symmetric."""

    def nudge(spec: Spec, size: float) -> Spec:
        if type(spec) is float:
            # The hash of a tuple of floats is the same in every process. It gives each value a share from -1 to 1.
            return spec * (1 + direction * size * (hash((spec,)) % 2001 / 1000 - 1)) if math.isfinite(spec) else spec
        if type(spec) is not list or not is_free(spec):
            return spec
        if schema.detail(spec) and _SINGLE_TYPE.search(str(schema.detail(spec))):
            size = _SINGLE_NUDGE
        return schema.with_children(spec, [nudge(child, size) for child in schema.children(spec)])

    steps = [
        schema.with_arguments(
            step, [nudge(spec, _DOUBLE_NUDGE) if type(spec) is list else spec for spec in schema.arguments(step)]
        )
        for step in case.steps
    ]
    return dataclasses.replace(case, steps=steps)


def _views(answer: Answer) -> View:
    return [[outcome.get(key) for key in VIEWED] for outcome in answer.get("outcomes", ())]


def _jumps(expected: View, moved: list[View]) -> bool:
    """Whether a nudge has changed an answer at its first digits, as only a threshold or a singularity does."""
    return not all(_is_close(expected, each) for each in moved)


def _is_close(one: View, other: View) -> bool:
    if type(one) is list and type(other) is list:
        return len(one) == len(other) and all(map(_is_close, one, other))
    if type(one) is float and type(other) is float:
        return math.isclose(one, other, rel_tol=1e-3, abs_tol=1e-9)
    return bool(one == other)


@dataclasses.dataclass(frozen=True)
class _Margins:
    tolerance: Tolerance
    # Whether a part that is no float may differ, if a nudge changes it too.
    allows_ties: bool

    def cover(self, expected: View, got: View, moved: list[View], floor: float = 0.0) -> bool:
        """Whether `got` is as near to `expected` as the answers in `moved` are, give or take the margin."""
        if expected == got:
            return True
        if type(expected) is dict and type(got) is dict:
            expected, got, *moved = (_parts(view, list(expected)) for view in (expected, got, *moved))
        if type(expected) is list and type(got) is list and len(expected) == len(got):
            alike = [each for each in moved if type(each) is list and len(each) == len(expected)]
            if len(alike) < len(moved):
                return self.allows_ties
            columns = list(zip(expected, got, *alike, strict=True))
            shifts = [_shift(old, others) for old, _new, *others in columns if type(old) is float]
            floor = max(shifts) if len(shifts) >= _SHORTEST_VECTOR else 0.0
            return all(self.cover(old, new, others, floor) for old, new, *others in columns)
        if type(expected) is float and type(got) in (int, float):
            reach = _MARGIN * max(floor, _shift(expected, moved))
            return self.tolerance.numbers(expected, got) or abs(expected - got) <= reach
        return self.allows_ties and any(each != expected for each in moved)


def _parts(view: View, names: list[str]) -> View:
    return [view.get(name) for name in names] if type(view) is dict else view


def _shift(value: float, moved: list[View]) -> float:
    """Return how far the nudges have moved a float."""
    distances = (abs(each - value) for each in moved if type(each) is float)
    return max((distance for distance in distances if math.isfinite(distance)), default=0.0)
