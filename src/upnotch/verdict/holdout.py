"""Decides whether a candidate is worse on the hold-out, which is data that no experiment is tuned on.

All commits of a run meet the hold-out under the same seeds, so their runs can be paired whenever they were made. A
*loss* is how much worse the candidate is than another commit under one seed.
"""

import enum
import math
from collections.abc import Iterable, Sequence
from statistics import fmean, variance
from typing import NamedTuple

from msgspec import Struct

from upnotch.verdict import stats
from upnotch.verdict.change import Change
from upnotch.verdict.observation import CaseResults

CHECK = "holdout"
# This is all that the agent learns.
REFUSAL = "refused on the hold-out, so the gain does not carry over to other data"
# Two values that differ by less than this share differ only by rounding.
_ROUNDING = 1e-9
# With this many losses, their own spread says something.
_FEWEST_FOR_SPREAD = 3
# The noise of the main measure counts as much as this many further runs of the hold-out.
_PRIOR_FREEDOM = 2


class Scores(Struct, frozen=True):
    """What the hold-out has given for one commit on one machine. It is stored, and never shown to an agent."""

    commit: str
    # The files that ran for that commit.
    tree: str
    machine: str
    # The metric under each seed.
    values: dict[int, float] = {}
    # The cases of the first run.
    cases: CaseResults = {}

    @property
    def mean(self) -> float:
        return fmean(self.values.values())


class Noise(NamedTuple):
    """The variance of one run, with its degrees of freedom. An exact hold-out has none."""

    variance: float = 0.0
    freedom: int = 0


class Effort(NamedTuple):
    """How many runs of the candidate a noisy hold-out gets, and how many confirm a loss on an exact one."""

    fewest: int
    most: int
    to_confirm: int


def effort(is_dear: bool, is_measure_exact: bool) -> Effort:
    """Return the effort for a hold-out. Beside a noisy measure, one that has never varied may only be coarse."""
    if is_dear:
        return Effort(fewest=1, most=3, to_confirm=1 if is_measure_exact else 3)
    return Effort(fewest=3, most=12, to_confirm=2 if is_measure_exact else 5)


class Bar(NamedTuple):
    """How large a loss against another commit has to be."""

    # A loss of this many standard errors is worth a further run.
    suspicious: float
    # This share of `alpha` is divided among the tests, of which there is one after each run.
    alpha_share: float


AGAINST_PARENT = Bar(suspicious=0.5, alpha_share=1)
# The best commit so far owes some of its lead to luck.
AGAINST_BEST = Bar(suspicious=1.5, alpha_share=0.15)


class Outcome(enum.Enum):
    WORSE = enum.auto()
    NOT_SHOWN_WORSE = enum.auto()
    OPEN = enum.auto()


class HoldoutResult(Struct, frozen=True):
    """How the hold-out's figure has moved from one commit to another. It is for people, and never for an agent."""

    name: str
    change: Change
    is_better: bool
    # The number of seeds under which both commits have run.
    runs: int
    # How many cases the hold-out reports, and how many of them have another result.
    cases: int = 0
    changed_cases: int = 0
    # Whether other cases of the same sort could well have shown no change.
    is_within_chance: bool = False


def noise_of(known: Iterable[Scores], prior_variance: float = 0.0) -> Noise:
    """Pool the spread of each commit's runs. The prior, which is the main measure's, counts only if there is some."""
    groups = [list(scores.values.values()) for scores in known]
    spreads = [Noise(variance(values), len(values) - 1) for values in groups if values and _varies(values)]
    if not spreads:
        return Noise()
    if prior_variance:
        spreads.append(Noise(prior_variance, _PRIOR_FREEDOM))
    freedom = sum(spread.freedom for spread in spreads)
    return Noise(sum(spread.variance * spread.freedom for spread in spreads) / freedom, freedom)


def _varies(values: Sequence[float]) -> bool:
    return not math.isclose(min(values), max(values), rel_tol=_ROUNDING)


def loss(old: float, new: float, higher: bool) -> float:
    """Return how much worse `new` is. `higher` says that higher is better."""
    if not _varies([old, new]):
        return 0.0
    return old - new if higher else new - old


def best(known: Iterable[Scores], higher: bool) -> Scores:
    """Return the commit that has done best on the hold-out, and the latest of several."""
    return max(reversed(list(known)), key=lambda scores: scores.mean if higher else -scores.mean)


def decide(losses: Sequence[float], noise: Noise, effort: Effort, alpha: float, bar: Bar) -> Outcome:
    """Say whether these losses show the candidate to be worse, or whether it takes another run to tell."""
    runs = len(losses)
    if not noise.variance:
        if fmean(losses) <= 0:
            return Outcome.NOT_SHOWN_WORSE
        return Outcome.WORSE if runs >= effort.to_confirm else Outcome.OPEN
    if runs < effort.fewest:
        return Outcome.OPEN
    errors = _standard_errors(losses, noise)
    mean = fmean(losses)
    # One wild run, on either side, must not refuse an honest change.
    has_mostly_lost = sum(value > 0 for value in losses) > max(1, runs / 2)
    level = bar.alpha_share * alpha / effort.most
    limits = (error * stats.student_quantile(freedom, level) for error, freedom in errors)
    if has_mostly_lost and mean > min(limits):
        return Outcome.WORSE
    is_suspicious = mean > bar.suspicious * min(error for error, _ in errors)
    return Outcome.OPEN if is_suspicious and runs < effort.most else Outcome.NOT_SHOWN_WORSE


def _standard_errors(differences: Sequence[float], noise: Noise) -> list[tuple[float, int]]:
    """Return each estimate of the mean's standard error, with its degrees of freedom.

    The pooled noise serves from the first run on. The differences' own spread is smaller where a seed moves both
    commits alike, and larger where one of them is noisier than all before it.
    """
    runs = len(differences)
    pooled = math.sqrt(2 * noise.variance / runs)
    if runs < _FEWEST_FOR_SPREAD:
        return [(pooled, noise.freedom)]
    own = stats.standard_error(differences)
    # A coarse score may differ by the same step a few times by chance, which is no proof of a small spread.
    is_telling = runs > _FEWEST_FOR_SPREAD and (_varies(differences) or runs > 2 * _FEWEST_FOR_SPREAD)
    return [(max(pooled, own), noise.freedom), *([(own, runs - 1)] if is_telling else [])]


def result(name: str, unit: str, old: Scores, new: Scores, noise: Noise, higher: bool, alpha: float) -> HoldoutResult:
    """Sum up the move from one commit to another. Runs under the same seed are paired, if there are any."""
    seeds = [seed for seed in old.values if seed in new.values]
    if seeds:
        before = fmean(old.values[seed] for seed in seeds)
        differences = [new.values[seed] - old.values[seed] for seed in seeds]
    else:
        before, differences = old.mean, [new.mean - old.mean]
    after = before + fmean(differences)
    reach = 0.0
    if noise.variance:
        error, freedom = _standard_errors(differences, noise)[-1]
        reach = error * stats.student_quantile(freedom, alpha)
    # A number that has always been positive, such as a loss, does not fall by over 100%.
    floor = 0.0 if min(*old.values.values(), *new.values.values()) > 0 else -math.inf
    moves = _case_moves(old.cases, new.cases)
    return HoldoutResult(
        name,
        Change(before, after, unit, (max(floor, after - reach), after + reach)),
        is_better=loss(before, after, higher) < 0,
        runs=len(differences),
        cases=len(moves),
        changed_cases=sum(move != 0 for move in moves),
        is_within_chance=_is_within_chance(moves, alpha),
    )


def _case_moves(old: CaseResults, new: CaseResults) -> list[float]:
    """Return how far each case has moved that has a number on both sides."""

    def means(cases: CaseResults) -> dict[str, float]:
        numbers = {name: [value for value in trials if value is not None] for name, trials in cases.items()}
        return {name: fmean(values) for name, values in numbers.items() if values}

    before, after = means(old), means(new)
    return [after[name] - value for name, value in before.items() if name in after]


def _is_within_chance(moves: Sequence[float], alpha: float) -> bool:
    """Whether cases have moved both ways, and the balance is one that another draw of cases could well reverse."""
    if not moves or not min(moves) < 0 < max(moves):
        return False
    return stats.student_p(fmean(moves) / stats.standard_error(moves), len(moves) - 1) > alpha
