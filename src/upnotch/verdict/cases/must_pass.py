"""Decides whether a candidate has made a case worse that `measure.must_pass` names.

Such a case is *watched*. It is *flaky* if its result varies on unchanged code, and one bad result then proves nothing.
So a loss is *broken* once the pairs show it, and until then it is *in doubt*.
"""

import enum
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from upnotch.verdict.cases import shift
from upnotch.verdict.cases.comparison import Comparison
from upnotch.verdict.cases.shift import SLIGHT_RATE, Shift

# One run cannot tell a broken case from a rare flake that no earlier run has shown.
_FEWEST_RUNS = 2
# While more pairs can be had, a refusal waits for firmer evidence than alpha asks for. With none left, a case that was
# worse in every trial needs less, since to keep a broken one is the greater harm.
_WHILE_OPEN = 0.04
_IF_ALWAYS_WORSE = 4


class Stage(enum.Enum):
    """How the verdict stands, apart from the watched cases."""

    # The candidate would be kept, and more pairs can be had.
    OPEN = enum.auto()
    # It would be kept, and no pair is left.
    LAST = enum.auto()
    # It has lost anyway.
    LOST = enum.auto()


class Standing(NamedTuple):
    """The watched cases that are worse, and those that may be."""

    broken: list[str]
    in_doubt: list[str]


def matching(names: Iterable[str], patterns: Sequence[str]) -> list[str]:
    """Return the names that a pattern matches. Brackets also stand for themselves, as in "test[1-*]"."""
    spellings = {spelling for pattern in patterns for spelling in (pattern, pattern.replace("[", "[[]"))}
    return [name for name in names if any(fnmatchcase(name, spelling) for spelling in spellings)]


def standing(cases: Comparison, patterns: Sequence[str], alpha: float, stage: Stage) -> Standing:
    """Sort out the watched cases that look worse than on the parent."""
    watched = matching(cases.names, patterns)
    vanished = set(cases.roster.missing(cases.candidate))
    # Where any case is flaky, a watched one may be too, though it has not shown it yet.
    flaky = max(len(cases.flaky.intersection(watched)), min(len(cases.flaky), 1))
    may_refuse = stage is not Stage.OPEN or len(cases.candidate) >= _FEWEST_RUNS
    found = Standing([], [])
    for name in watched:
        moved = cases.shift(name)
        is_worse = moved.size < 0
        if name in vanished or (is_worse and may_refuse and moved.is_shown(flaky, alpha * _strictness(stage, moved))):
            found.broken.append(name)
        elif (is_worse and (not moved.is_slight or moved.is_shown(flaky, alpha))) or _has_stopped_passing(cases, name):
            found.in_doubt.append(name)
    return found


def _strictness(stage: Stage, moved: Shift) -> float:
    """Return the factor on alpha at which a loss counts as shown."""
    if stage is Stage.OPEN:
        return _WHILE_OPEN
    return _IF_ALWAYS_WORSE if stage is Stage.LAST and moved.is_unanimous else 1


def _has_stopped_passing(cases: Comparison, name: str) -> bool:
    """Whether the candidate has never passed a case that often passes. The parent may just have been unlucky too."""
    before, now = cases.merits(cases.baseline + cases.parent, name), cases.merits(cases.candidate, name)
    return cases.scale.can_fail and bool(now) and 1 not in now and before.count(1) > len(before) * SLIGHT_RATE


def may_have_slid(cases: Comparison, patterns: Sequence[str], alpha: float, is_dear: bool) -> bool:
    """Whether a watched case looks worse than in the baseline's stored runs, as after small losses in several keeps.

    With `is_dear`, a closer look costs so much that it takes firmer grounds.
    """
    for name in matching(cases.names, patterns):
        moved = shift.between(cases.merits(cases.baseline, name), cases.merits(cases.candidate, name))
        if moved.size < 0 and not moved.is_slight and (not is_dear or moved.chance <= alpha):
            return True
    return False


def unmeasured(cases: Comparison, patterns: Sequence[str]) -> list[str]:
    """Return the watched cases that one side has never reported, as where a command draws a sample of its cases."""
    sides = (cases.parent, cases.candidate)
    known = [name for name in matching(cases.names, patterns) if cases.merits(cases.baseline + cases.parent, name)]
    return [name for name in known if not all(cases.merits(runs, name) for runs in sides)]
