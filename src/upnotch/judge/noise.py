"""Measures unchanged code against itself, to tell what a verdict can see and how long it takes."""

import math
import time
from collections.abc import Sequence

from upnotch import languages
from upnotch.core.config import AUTO_BUILD
from upnotch.core.text import some
from upnotch.execution.side import Sides
from upnotch.judge import pairs
from upnotch.judge.checkouts import holding
from upnotch.judge.examiner import Examiner
from upnotch.judge.job import Job
from upnotch.repo.revision import Revision
from upnotch.verdict import generalization
from upnotch.verdict.decision import Decision, MorePairs
from upnotch.verdict.findings import Findings, unreachable
from upnotch.verdict.forecast import Forecast, forecast
from upnotch.verdict.plan import Plan
from upnotch.verdict.series import Bound, Pair
from upnotch.verdict.tally import Tally
from upnotch.verdict.terms import Terms

_FEWEST_PAIRS, _MOST_PAIRS, _SECONDS = 3, 12, 30
_NOISY_PCT = 5


class Outlook(Forecast, frozen=True):
    # The pairs that were taken to find the noise. None are for a long measure, whose earlier runs tell it.
    pairs: int
    exact: bool
    discard_seconds: float
    keep_seconds: float


def gate_seconds(sides: Sides) -> tuple[float, float]:
    """For every candidate, and on top of that for a KEEP, which also builds the next measure commit."""
    seconds, is_split = sides.context.facts.seconds, bool(sides.context.config.gates.quick_test)
    # The automatic build runs only for a change to compiled source.
    building = 0 if sides.context.config.gates.build == AUTO_BUILD else seconds.get("build", 0)
    checking = sum(seconds.get(step, 0) for step in ("typecheck", "lint", "quick_test" if is_split else "test"))
    return building + checking, building + (seconds.get("test", 0) if is_split else 0)


def outlook(sides: Sides, revision: Revision, history: Sequence[Sequence[float]]) -> tuple[Outlook, list[str]]:
    """And advice."""
    terms, survey = (
        pairs.terms_of(sides.context.config, sides.context.facts, history=history),
        sides.context.facts.survey,
    )
    level, exact, advice = survey.values[terms.focus[0]], terms.focus[0] in terms.exact, list[str]()
    taken: list[Pair] = []
    if terms.plan:
        noise, pair = terms.plan.noise(level), 2 * sides.context.facts.seconds["measure"]
        oracle = 2 * sides.context.facts.seconds.get("oracle", 0)
    else:
        with holding(sides.parent, revision), holding(sides.candidate, revision):
            taken, pair = _take(sides, terms)
            tally = Tally(taken, terms)
            oracle = _oracle_seconds(sides, revision) + (
                generalization.FEWEST_PAIRS * pair if languages.kind_of(sides.context.config).records_calls else 0
            )
        noise, exact = _spread(tally.score.effects), tally.score.exact
        advice += _wobbly(tally)
        if not noise and not exact:
            noise = Plan(0, 0, [survey.runs]).noise(level)
            advice.append(
                "With one seed both sides give one value. A change may not share the seed's luck, so the figures go "
                "by the spread between seeds."
            )
    seen = forecast(terms, noise)
    advice += [] if exact else unreachable(terms)
    if not exact and not unreachable(terms) and (seen.smallest_gain_pct or 100) > _NOISY_PCT and _limits(seen, terms):
        advice.append(
            f"Noise hides small gains. Raise {terms.limit} under [decide], end other work on the machine, or make the "
            "measure steadier: the same work for the same UPNOTCH_SEED, and no network."
        )
    always, more = gate_seconds(sides)
    others = _FEWEST_PAIRS * pair * len(terms.others) / len(terms.focus)
    discard, keep = always + seen.discard_pairs * pair, always + seen.keep_pairs * pair + others + more + oracle
    return Outlook(
        round(seen.noise_pct, 3),
        seen.smallest_gain_pct,
        seen.discard_pairs,
        seen.keep_pairs,
        len(taken),
        exact,
        round(discard, 2),
        round(keep, 2),
    ), advice


def _limits(seen: Forecast, terms: Terms) -> bool:
    """Whether it is the noise, and not `min_effect_pct`, that sets the smallest gain."""
    return seen.smallest_gain_pct is None or seen.smallest_gain_pct > 1.5 * (terms.decide.min_effect_pct or 0)


def _take(sides: Sides, terms: Terms) -> tuple[list[Pair], float]:
    """The pairs, and the seconds of one."""
    times: list[float] = []

    def enough(taken: Sequence[Pair], _: Terms) -> Decision | MorePairs:
        times.append(time.monotonic())
        if len(taken) >= _FEWEST_PAIRS and (
            len(taken) >= _MOST_PAIRS or times[-1] - times[0] > _SECONDS or Tally(taken, terms).score.exact
        ):
            return Decision("no_significant_improvement")
        return MorePairs(terms.focus)

    _, taken = pairs.measure(sides.parent, sides.candidate, terms, enough)
    return taken, (times[-1] - times[0]) / len(taken)


def _spread(effects: Sequence[float]) -> float:
    """About zero, the true effect, so that a bias between the two checkouts counts as noise."""
    return math.hypot(*effects) / math.sqrt(len(effects))


def _wobbly(tally: Tally) -> list[str]:
    """Guards so noisy that a winner needs many pairs to clear them."""
    most = tally.terms.decide.max_pairs
    names = [
        series.name
        for series, limit in tally.limits()
        if series is not tally.score and not isinstance(series, Bound)
        if 2 * _spread(series.effects) > limit * most**0.5
    ]
    if not names:
        return []
    return [
        f"Too noisy for the guard's limit, and so may reject a good change by chance: {some(names)}. "
        "Make that steadier, leave it out, or raise the limit."
    ]


def _oracle_seconds(sides: Sides, revision: Revision) -> float:
    """Compare the answers, as for a KEEP."""
    started = time.monotonic()
    with Examiner(Job(sides.context.config, sides.context.facts, revision, revision, revision), sides) as oracle:
        oracle.compare_answers(Findings())
    return time.monotonic() - started
