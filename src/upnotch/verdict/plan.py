"""The plan for a verdict on a dear measure, where one run takes minutes: what runs next, and what it has to show.

A *pair* is one run of a candidate change and one of its parent commit. The parent's run may be a stored one, from the
`History` of the night, and the candidate then runs alone. Alpha is the accepted chance of believing a gain that is not
there. `benchmarks/dear_night.py` simulates the nights on which the constants here were chosen.
"""

import math
from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

from msgspec import Struct, field
from msgspec.structs import replace

from upnotch.verdict import spread
from upnotch.verdict.history import History, values_of
from upnotch.verdict.observation import Observation
from upnotch.verdict.series import Pair

# One run cannot tell a better candidate from one that only varies more. Nor can one run stand for the parent.
FEWEST_PAIRS = 2
# Only this many of the parent's latest runs say where it stands, since older ones may have drifted a little.
_LATEST_RUNS = 3
# This many pairs fit into an hour where a run takes five minutes. Where more fit, runs are cheaper and more are spent.
_USUAL_PAIRS = 6
# With the usual pairs, a candidate's first run has to look better by this many standard errors to earn a second.
_FIRST_HURDLE_ERRORS = 1.65
# The hurdle rises from run to run, and reaches this at the last.
_LAST_HURDLE_ERRORS = 2.5
# The test after the second run gets this share of alpha, unless it is the last. A narrow win thus takes a third run.
_SECOND_RUN_SHARE = 0.8
# A fresh run of the parent suggests a drift if it lies this many standard errors from the stored ones.
_SUSPECT_DRIFT_ERRORS = 1.6
# A shared seed is worth a test of its own if it leaves at most this share of the noise.
_PAIRED_NOISE_SHARE = 0.5


class ParentRuns(NamedTuple):
    """The parent's runs, stored and fresh."""

    # Those since the last drift.
    current: list[Observation]
    # The latest of those, which the candidate is compared with.
    latest: list[Observation]
    # The groups of runs that only tell the noise: other commits', and the parent's from before a drift.
    others: list[list[Observation]]


class Plan(Struct, frozen=True):
    """The most pairs that a verdict may take, fixed before the first, and what is known by then."""

    pairs: int
    # The time that all the pairs together may take.
    seconds: float
    # The name of the number in the score.
    main: str
    history: History = field(default_factory=History)
    # Whether the seed has a say in the result, so that two runs with one seed share some of their luck.
    follows_seed: bool = False
    # A short timing follows the load of the moment, so it is compared only within true pairs.
    is_short_timing: bool = False

    def alpha_at(self, pairs: int, alpha: float) -> float:
        """Return the significance level of the test after this many pairs.

        The tests are two-sided and the hurdles end most verdicts early, so all tests together keep an empty change
        less often than `alpha`.
        """
        if pairs == FEWEST_PAIRS < self.pairs:
            return alpha * _SECOND_RUN_SHARE * self._dearness
        return alpha * self._dearness

    def hurdle(self, pairs: int) -> float:
        """Return by how many standard errors the candidate has to look better after this many pairs to get another."""
        first = _FIRST_HURDLE_ERRORS * math.sqrt(self._dearness)
        progress = min(1.0, (pairs - 1) / max(self.pairs - 1, 1))
        return first + (_LAST_HURDLE_ERRORS - first) * progress

    @property
    def _dearness(self) -> float:
        """It is 1 where no more than the usual pairs fit, and falls as more do."""
        return min(1.0, _USUAL_PAIRS / self.pairs)

    def gains_by_pairing(self, level: float) -> bool:
        """Whether two runs with one seed may agree far better than two with different seeds, going by the night."""
        return self.follows_seed and self.history.paired_noise <= _PAIRED_NOISE_SHARE * self.noise(level)

    def parent_runs(self, pairs: Sequence[Pair]) -> ParentRuns:
        """Return the parent's runs, with the fresh ones in these pairs."""
        current, others = list(self.history.stored), list(self.history.groups)
        fresh_runs = [pair.observations[0] for pair in pairs if not pair.is_stored]
        has_drifted = False
        for run in fresh_runs:
            noise = [values_of(self.main, group) for group in others]
            if spread.has_drifted(values_of(self.main, current), run.values[self.main], noise):
                others.append(current)
                current = []
                has_drifted = True
            current.append(run)
        if not has_drifted and self._parent_shares_gain(pairs, fresh_runs):
            return ParentRuns(fresh_runs, fresh_runs, [*others, self.history.stored])
        return ParentRuns(current, current[-max(_LATEST_RUNS, len(pairs)) :], others)

    def _parent_shares_gain(self, pairs: Sequence[Pair], fresh_runs: Sequence[Observation]) -> bool:
        """Whether the parent's fresh runs have moved most of the way from its stored runs to the candidate's.

        While the noise is hardly known, no test can prove a drift. But a KEEP must not rest on one.
        """
        stored = self.history.stored[-_LATEST_RUNS:]
        if not (stored and fresh_runs):
            return False
        groups = [values_of(self.main, runs) for runs in (stored, fresh_runs, [pair.observations[1] for pair in pairs])]
        level = groups[0][-1]
        old, fresh, new = map(fmean, spread.on_relative_scale(groups, level))
        error = self.known_spread(level).deviation * math.sqrt(1 / len(stored) + 1 / len(fresh_runs))
        return abs(fresh - old) > _SUSPECT_DRIFT_ERRORS * error and abs(fresh - new) < abs(fresh - old)

    def stored_run_for(self, pairs: Sequence[Pair]) -> Observation | None:
        """Return the stored run that the candidate's next run is compared with, or None if the parent runs too.

        The candidate gets that run's seed. Its second run always comes with a fresh run of the parent, on a new seed,
        so that no KEEP rests on the state in which the machine once was.
        """
        if self.is_short_timing or self.pairs < FEWEST_PAIRS or (self.history.is_stale and not pairs):
            return None
        if pairs and all(pair.is_stored for pair in pairs):
            return None
        runs = self.parent_runs(pairs)
        used_seeds = {pair.seed for pair in pairs}
        unused = [run for run in runs.latest if run.seed not in used_seeds]
        return unused[-1] if unused and len(runs.current) >= FEWEST_PAIRS else None

    def without_stored_runs(self) -> "Plan":
        """Return the plan for a measurement against another commit. The stored runs then only tell the noise."""
        known = self.history
        return replace(self, history=History(groups=[*known.groups, known.stored], paired_noise=known.paired_noise))

    def known_spread(self, level: float) -> spread.Spread:
        """Return the known spread of one run, relative to `level`, the metric's present value."""
        groups = [values_of(self.main, group) for group in (self.history.stored, *self.history.groups)]
        return spread.pooled(spread.on_relative_scale(groups, level))

    def noise(self, level: float) -> float:
        """Return the standard deviation of one pair's effect. As a difference, it has twice the variance of a run."""
        return math.sqrt(2 * self.known_spread(level).variance)
