"""Measures unchanged code against itself, to tell what a verdict can see and how long it takes.

This is for `upnotch doctor`. A pair is one measurement of two checkouts, and its effect is the relative change between
them. With the same code in both, every effect is noise. A guard is a limit on how much worse a benchmark or another
metric may get. A dear measure is one that leaves time for only a few pairs, and its terms have a `plan`.

A KEEP is the verdict that accepts a candidate. `Terms` has the settings of a decision, and a `Tally` has the statistics
of the pairs, with one series for each number. The oracle compares a winner's answers with the old code's. The survey is
what the measure gave at the baseline, when the run began.
"""

import math
import time
from collections.abc import Sequence
from typing import NamedTuple

from upnotch import languages
from upnotch.core.config import AUTO_BUILD
from upnotch.core.text import some
from upnotch.execution.context import Context
from upnotch.execution.side import Sides
from upnotch.judge import pairs
from upnotch.judge.checkouts import holding
from upnotch.judge.examiner import Examiner
from upnotch.judge.job import Job
from upnotch.repo.revision import Revision
from upnotch.verdict import generalization
from upnotch.verdict.decision import Decision, MorePairs
from upnotch.verdict.findings import unreachable
from upnotch.verdict.forecast import Forecast, forecast
from upnotch.verdict.history import History
from upnotch.verdict.plan import Plan
from upnotch.verdict.series import Bound, Pair
from upnotch.verdict.tally import Tally
from upnotch.verdict.terms import Terms

# The noise is found from at least this many pairs.
_FEWEST_PAIRS = 3
# No more pairs than this are taken.
_MOST_PAIRS = 12
# After this time, no further pair is begun, once there are the fewest.
_MOST_SECONDS = 30
# The user is told when gains of this size go unseen, and the noise is the cause.
_NOISY_PCT = 5
# The noise is the cause where the smallest visible gain is this many times `min_effect_pct`.
_TIMES_THE_MINIMUM = 1.5
_ONE_SEED_ADVICE = (
    "With one seed both sides give one value. A change may not share the seed's luck, so the figures go "
    "by the spread between seeds."
)


class Outlook(Forecast, frozen=True):
    """The forecast for this machine, with what a verdict will cost. `doctor` prints it."""

    # This many pairs were taken to find the noise. A dear measure takes none, since its earlier runs tell it.
    pairs: int
    # Whether the measure gives the same value every time, as a size does.
    exact: bool
    # How long a verdict takes that discards the candidate, and how long one that keeps it.
    discard_seconds: float
    keep_seconds: float


class GateSeconds(NamedTuple):
    """The time that the build, the typecheck, the lint and the tests add to a verdict."""

    every_candidate: float
    # A KEEP costs this on top. It runs the whole suite, and the kept commit has to be built as the next parent.
    more_for_keep: float


class _Noise(NamedTuple):
    """How much a pair of unchanged code varies, and what was learned along the way."""

    # The standard deviation of one pair's effect.
    spread: float
    is_exact: bool
    pairs: int
    pair_seconds: float
    oracle_seconds: float
    advice: list[str]


def gate_seconds(context: Context) -> GateSeconds:
    """Return what the gates cost, going by their times at the baseline."""
    gates = context.config.gates
    seconds = context.facts.seconds
    # The automatic build runs only for a change to compiled source.
    building = 0 if gates.build == AUTO_BUILD else seconds.get("build", 0)
    static = seconds.get("typecheck", 0) + seconds.get("lint", 0)
    if gates.quick_test:
        return GateSeconds(building + static + seconds.get("quick_test", 0), building + seconds.get("test", 0))
    return GateSeconds(building + static + seconds.get("test", 0), building)


def outlook(sides: Sides, revision: Revision, history: History | None) -> tuple[Outlook, list[str]]:
    """Return what a verdict on this revision can see and will cost, and advice on how to see more.

    `history` has a dear measure's earlier runs.
    """
    context = sides.context
    terms = pairs.terms_of(context.config, context.facts, history=history)
    noise = _of_earlier_runs(context, terms, terms.plan) if terms.plan else _measured(sides, revision, terms)
    expected = forecast(terms, noise.spread)
    gates = gate_seconds(context)
    # The benchmarks outside the score (`others`) are measured only before a KEEP. Each is taken to cost as much as one
    # in the score (`focus`).
    guarding_seconds = _FEWEST_PAIRS * noise.pair_seconds * len(terms.others) / len(terms.focus)
    discard_seconds = gates.every_candidate + expected.discard_runs * noise.pair_seconds / 2
    keep_seconds = gates.every_candidate + expected.keep_runs * noise.pair_seconds / 2
    keep_seconds += guarding_seconds + gates.more_for_keep + noise.oracle_seconds
    result = Outlook(
        round(expected.noise_pct, 3),
        expected.smallest_gain_pct,
        expected.discard_pairs,
        expected.keep_pairs,
        expected.discard_runs,
        expected.keep_runs,
        noise.pairs,
        noise.is_exact,
        round(discard_seconds, 2),
        round(keep_seconds, 2),
    )
    return result, noise.advice if noise.is_exact else noise.advice + _advice_on_gains(expected, terms)


def _of_earlier_runs(context: Context, terms: Terms, plan: Plan) -> _Noise:
    """Take the noise of a dear measure from the runs that it has had already."""
    facts = context.facts
    # A dear measure has only one benchmark.
    name = terms.focus[0]
    return _Noise(
        spread=plan.noise(facts.survey.values[name]),
        is_exact=name in terms.exact,
        pairs=0,
        # A pair, like a comparison of answers, runs the command once in each of two checkouts.
        pair_seconds=2 * facts.seconds["measure"],
        oracle_seconds=2 * facts.seconds.get("oracle", 0),
        advice=[],
    )


def _measured(sides: Sides, revision: Revision, terms: Terms) -> _Noise:
    """Measure the noise, with the same revision on both sides."""
    with holding(sides.parent, revision), holding(sides.candidate, revision):
        tally, pair_count, pair_seconds = _take_pairs(sides, terms)
        oracle_seconds = _oracle_seconds(sides, revision)
    # Where the oracle can record the benchmarks' calls, it also times a gain again on unseen inputs.
    if languages.kind_of(sides.context.config).records_calls:
        oracle_seconds += generalization.FEWEST_PAIRS * pair_seconds
    spread = _spread(tally.score.effects)
    advice = _advice_on_guards(tally)
    if not spread and not tally.score.exact:
        survey = sides.context.facts.survey
        # The value depends only on the seed, which both sides of a pair share. The baseline's runs had different seeds,
        # so their spread is used. The plan is made only for its formula, so it has 0 pairs and 0 seconds.
        spread = Plan(0, 0, terms.focus[0], History(survey.first_runs)).noise(survey.values[terms.focus[0]])
        advice.append(_ONE_SEED_ADVICE)
    return _Noise(spread, tally.score.exact, pair_count, pair_seconds, oracle_seconds, advice)


def _take_pairs(sides: Sides, terms: Terms) -> tuple[Tally, int, float]:
    """Return the statistics of the pairs, their number, and the mean seconds of one pair."""
    # `until_enough` is called before the first pair and after each, so these times enclose the pairs.
    asked_at: list[float] = []

    def until_enough(taken: Sequence[Pair], _: Terms) -> Decision | MorePairs:
        asked_at.append(time.monotonic())
        if len(taken) < _FEWEST_PAIRS:
            return MorePairs(terms.focus)
        is_out_of_time = asked_at[-1] - asked_at[0] > _MOST_SECONDS
        if len(taken) >= _MOST_PAIRS or is_out_of_time or Tally(taken, terms).score.exact:
            # Any decision ends the measuring. Its reason is not used.
            return Decision("no_significant_improvement")
        return MorePairs(terms.focus)

    _, taken = pairs.measure(sides.parent, sides.candidate, terms, until_enough)
    return Tally(taken, terms), len(taken), (asked_at[-1] - asked_at[0]) / len(taken)


def _spread(effects: Sequence[float]) -> float:
    """Return the root mean square of the effects.

    That is their spread about zero, the true effect, so a bias between the two checkouts counts as noise.
    """
    return math.hypot(*effects) / math.sqrt(len(effects))


def _advice_on_gains(expected: Forecast, terms: Terms) -> list[str]:
    """Say so if the config allows no KEEP at all, or if the noise hides all but large gains."""
    if warnings := unreachable(terms):
        return warnings
    smallest = expected.smallest_gain_pct
    if smallest is not None and smallest <= max(_NOISY_PCT, _TIMES_THE_MINIMUM * (terms.decide.min_effect_pct or 0)):
        return []
    return [
        f"Noise hides small gains. Raise {terms.limit} under [decide], end other work on the machine, or make the "
        "measure steadier: the same work for the same UPNOTCH_SEED, and no network."
    ]


def _advice_on_guards(tally: Tally) -> list[str]:
    """Name the guards that are so noisy that even all the allowed pairs may not clear a winner."""
    names = []
    for series, limit in tally.limits():
        # The score has its own advice. A `Bound` is a fixed `max` or `min`, and no limit on a change.
        if series is tally.score or isinstance(series, Bound):
            continue
        standard_error = _spread(series.effects) / math.sqrt(tally.terms.decide.max_pairs)
        # Two standard errors are about half the width of a 95% interval.
        if 2 * standard_error > limit:
            names.append(series.name)
    if not names:
        return []
    return [
        f"Too noisy for the guard's limit, and so may reject a good change by chance: {some(names)}. "
        "Make that steadier, leave it out, or raise the limit."
    ]


def _oracle_seconds(sides: Sides, revision: Revision) -> float:
    """Return how long it takes to compare the answers, as for a KEEP."""
    started = time.monotonic()
    # The one revision stands for the baseline commit, the parent and the candidate.
    with Examiner(Job(sides.context.config, sides.context.facts, revision, revision, revision), sides) as oracle:
        oracle.compare_answers(())
    return time.monotonic() - started
