"""Gathers what a night's earlier verdicts have measured, so that a dear measure need not measure it again.

A *pair* is one run of a candidate change and one of its parent commit. The parent's runs are *stored*, and later
candidates are compared with them. A kept candidate's runs become the stored runs of the next parent. A machine may
*drift*, so that the same code gives other values than before, and the runs from before the drift are then set aside.
"""

import math
from collections.abc import Sequence
from statistics import median
from typing import NamedTuple

from msgspec import Struct

from upnotch.verdict import spread
from upnotch.verdict.observation import Observation
from upnotch.verdict.series import Pair, Series

# The parent runs again once this many candidates have been judged without it.
_MOST_VERDICTS_UNREFRESHED = 16
# It runs again sooner if this many in a row have lost plainly, since a machine that has slowed down looks like that.
_MOST_PLAIN_LOSSES = 4
# A plain loss is this many standard deviations of a run.
_PLAIN_LOSS_DEVIATIONS = 3


class EarlierVerdict(NamedTuple):
    """The measurements of one candidate."""

    # Whoever asks for the history may know the verdict by this number.
    id: int
    parent: str
    # This is the commit that the candidate has become, if it was kept.
    kept: str | None
    pairs: Sequence[Pair]


class History(Struct, frozen=True):
    """What is known of a dear measure before a verdict begins."""

    # The parent's runs on this machine since the last drift, oldest first.
    stored: list[Observation] = []
    # Whether they may be out of date, so that the parent has to run again before they decide anything.
    is_stale: bool = False
    # The runs of other commits, and those from before a drift. Each group has one commit's runs, without their cases.
    groups: list[list[Observation]] = []
    # How much the effect of one pair has typically varied, where both of its runs have one seed. It is 0 until known.
    paired_noise: float = 0.0
    # The verdicts that have rested only on stored runs, which then turned out to have drifted.
    misjudged: list[int] = []


def recall(
    main: str, higher: bool, first_runs: dict[str, list[Observation]], verdicts: Sequence[EarlierVerdict], parent: str
) -> History:
    """Return the history for a verdict against `parent`.

    `main` names the number in the score, and `higher` says whether it is to rise. `first_runs` has the baseline's runs
    by its commit. The verdicts are in the order in which they were given.
    """
    current = {commit: list(runs) for commit, runs in first_runs.items()}
    groups = list(current.values())
    # These are the verdicts since their parent last ran.
    unrefreshed: dict[str, list[EarlierVerdict]] = {}
    misjudged = []
    for verdict in verdicts:
        fresh_runs = [pair.observations[0] for pair in verdict.pairs if not pair.is_stored]
        for run in fresh_runs:
            earlier = current.get(verdict.parent, [])
            others = [values_of(main, group) for group in groups if group is not earlier]
            has_drifted = spread.has_drifted(values_of(main, earlier), run.values[main], others)
            if has_drifted:
                misjudged += [stale.id for stale in unrefreshed.get(verdict.parent, [])]
            if has_drifted or not earlier:
                current[verdict.parent] = []
                groups.append(current[verdict.parent])
            current[verdict.parent].append(run)
            unrefreshed[verdict.parent] = []
        if not fresh_runs:
            unrefreshed.setdefault(verdict.parent, []).append(verdict)
        if len(verdict.pairs) > 1 or verdict.kept:
            groups.append([pair.observations[1] for pair in verdict.pairs])
        if verdict.kept:
            current[verdict.kept] = groups[-1]

    stored = current.get(parent, [])
    is_stale = _is_stale(main, higher, unrefreshed.get(parent, []), [values_of(main, group) for group in groups])
    without_cases = [[Observation(run.seed, run.values) for run in group] for group in groups if group is not stored]
    return History(stored, is_stale, without_cases, _paired_noise(main, verdicts), misjudged)


def values_of(name: str, runs: Sequence[Observation]) -> list[float]:
    """Return this number in each of the runs that have it."""
    return [run.values[name] for run in runs if name in run.values]


def _is_stale(main: str, higher: bool, unrefreshed: Sequence[EarlierVerdict], groups: Sequence[spread.Group]) -> bool:
    """Whether the parent is due to run again, after these verdicts without it."""
    if len(unrefreshed) >= _MOST_VERDICTS_UNREFRESHED:
        return True
    if len(unrefreshed) < _MOST_PLAIN_LOSSES:
        return False
    latest = [verdict.pairs[0].benchmarks[main] for verdict in unrefreshed[-_MOST_PLAIN_LOSSES:]]
    losses = Series.of(main, latest, higher, exact=False)
    deviation = spread.pooled(spread.on_relative_scale(groups, losses.parent)).deviation
    # A number with no noise does not follow the machine's speed, and every loss in it would count as plain.
    return 0 < deviation < min(losses.effects) / _PLAIN_LOSS_DEVIATIONS


def _paired_noise(main: str, verdicts: Sequence[EarlierVerdict]) -> float:
    """Return the typical standard deviation of a pair's effect, in the verdicts that had several pairs."""
    variances = [
        spread.Spread.of(Series.benchmark(main, verdict.pairs, higher=False, exact=False).effects).variance
        for verdict in verdicts
        if len(verdict.pairs) > 1
    ]
    return math.sqrt(median(variances)) if variances else 0.0
