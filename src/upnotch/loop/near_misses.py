"""Combines near misses, which are changes that each had a real gain but too small a one to keep. No model is asked.

A change is kept only if it beats its parent, the commit that it is measured against, by a least amount. Several near
misses together may do so. They are merged onto the measure commit, which is the last that was kept.

A score is the candidate's cost as a share of its parent's. A lower one is better, and scores multiply. A row is an
experiment's record in the ledger, upnotch's database, and its iteration is its number.
"""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from upnotch.ledger.records import Attempt
from upnotch.repo import merge
from upnotch.runs import detour_steps
from upnotch.runs.candidate import COMBINATION_PREFIX, Candidate, combination_of
from upnotch.runs.session import RunSession

_LATEST_NEAR_MISSES = 20
# A change that has been part of this many losing combinations is assumed to have made them lose, and is left out.
_MOST_LOSSES = 2
# Changes are added until together they should gain this many times what a keep needs.
_WANTED_GAIN_FACTOR = 2
# This is the least gain in percent that a keep needs, where the config sets no `min_effect_pct`.
_DEFAULT_MIN_EFFECT_PCT = 1

# A combination is known by the iterations of the near misses in it.
_Parts = frozenset[int]


def is_near_miss(row: Attempt) -> bool:
    if row.reason != "improvement_below_min_effect":
        return False
    # A step of a detour has an earlier change beneath it, whose gain a combination would count twice.
    step = detour_steps.step_of(row)
    return not (step and step.beneath)


def _parts_of(row: Attempt) -> _Parts:
    """Return the iterations that this row combines. There are none for an agent's change, whatever it is called."""
    iterations, _ = combination_of(row.description)
    # `lane` is the number of the agent that has made the change, and is 0 for a combination.
    return frozenset(() if row.lane else iterations)


class _PastCombinations:
    """What the combinations that have a verdict say about their parts. One has lost if it was not even a near miss."""

    def __init__(self, rows: Sequence[Attempt]) -> None:
        latest_verdicts = {_parts_of(row): row for row in rows if _parts_of(row)}
        self.judged = set(latest_verdicts)
        self._kept: set[int] = set()
        self._lost: list[_Parts] = []
        for parts, row in latest_verdicts.items():
            if row.status == "KEEP":
                self._kept |= parts
            elif not is_near_miss(row):
                self._lost.append(parts)
        self._losses = Counter(iteration for parts in self._lost for iteration in parts)

    def allows(self, parts: _Parts, addition: int) -> bool:
        """Whether the addition is neither kept already nor blamed for losses, and completes no losing combination."""
        if addition in self._kept or self._losses[addition] >= _MOST_LOSSES:
            return False
        extended = parts | {addition}
        return not any(extended.issuperset(lost) for lost in self._lost)


class _Combination(NamedTuple):
    """The measure commit's tree with some near misses merged in, and the score that they should have together."""

    tree: str
    score: float = 1.0
    rows: tuple[Attempt, ...] = ()

    @property
    def parts(self) -> _Parts:
        return frozenset(row.iteration for row in self.rows)

    @property
    def description(self) -> str:
        rows = sorted(self.rows, key=lambda row: row.iteration)
        numbers = ", ".join(str(row.iteration) for row in rows)
        return f"{COMBINATION_PREFIX}{numbers} combined: " + "; ".join(row.description for row in rows)


class NearMisses:
    """Hands out the combinations that are worth a verdict, each once. All agents of one `upnotch run` share it."""

    def __init__(self, session: RunSession) -> None:
        self._session = session
        # These are the near misses around which no combination could be built.
        self._exhausted: set[int] = set()
        # These are the combinations that have been handed out, with a verdict or still without.
        self._offered: set[_Parts] = set()

    def next_combination(self, rows: Sequence[Attempt]) -> Candidate | None:
        """Return a new combination of the latest near misses among these experiments, if one could be kept."""
        near_misses = [row for row in rows if is_near_miss(row) and not _parts_of(row)][-_LATEST_NEAR_MISSES:]
        for row in reversed(near_misses):
            if row.iteration in self._exhausted:
                continue
            others = [other for other in near_misses if other is not row]
            if others and (candidate := self._offer_around(row, others, _PastCombinations(rows))):
                return candidate
            self._exhausted.add(row.iteration)
        return None

    @property
    def _needed_gain(self) -> float:
        """The share by which a keep has to be better than its parent."""
        return (self._session.config.decide.min_effect_pct or _DEFAULT_MIN_EFFECT_PCT) / 100

    def _offer_around(self, first: Attempt, others: Sequence[Attempt], past: _PastCombinations) -> Candidate | None:
        """Return a candidate that combines `first` with others, unless it would gain too little or is not new."""
        combination = self._build_around(first, others, past)
        parts = combination.parts
        gains_enough = combination.score < 1 - self._needed_gain
        if len(parts) < 2 or not gains_enough or parts in past.judged or parts in self._offered:
            return None
        self._offered.add(parts)
        session = self._session
        # A candidate names the folder that it was made in, which the judge searches for hard links. This one was made
        # in none, so it names upnotch's own checkout of the measure commit, whose folder is called "a".
        return Candidate(combination.description, session.run.measure_commit, combination.tree, session.checkouts / "a")

    def _build_around(self, first: Attempt, others: Sequence[Attempt], past: _PastCombinations) -> _Combination:
        """Start with `first`, and add the largest gains that fit, until the whole is new and should gain amply."""
        session = self._session
        combination = self._extended(_Combination(session.git.tree(session.run.measure_commit)), first, past)
        if not combination.rows:
            return combination
        ample_score = 1 - _WANTED_GAIN_FACTOR * self._needed_gain
        for row in sorted(others, key=lambda row: row.score):
            combination = self._extended(combination, row, past)
            if len(combination.rows) > 1 and combination.score < ample_score and combination.parts not in past.judged:
                break
        return combination

    def _extended(self, combination: _Combination, row: Attempt, past: _PastCombinations) -> _Combination:
        """Return the combination with this near miss merged in, or as it is where that does not fit."""
        if not past.allows(combination.parts, row.iteration):
            return combination
        # `judged` gives the files that were really run for a commit: its own, with any edits to protected files, such
        # as tests, undone.
        change = self._session.policy.judged(row.candidate_commit)
        try:
            tree = merge.merge(self._session.git, row.base_commit, combination.tree, change)
        except merge.ConflictError:
            return combination
        # The same change found twice adds nothing, and counts once.
        if tree == combination.tree:
            return combination
        return _Combination(tree, combination.score * row.score, (*combination.rows, row))
