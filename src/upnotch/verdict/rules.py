"""Decides from the pairs so far, or says which benchmarks need another."""

import math
from collections.abc import Sequence
from dataclasses import replace

from upnotch.core.text import count, some
from upnotch.verdict import plan as plans
from upnotch.verdict import stats
from upnotch.verdict.decision import Decision, MorePairs
from upnotch.verdict.series import Pair, Planned, Series
from upnotch.verdict.tally import ROUNDING, Tally
from upnotch.verdict.terms import Terms

FEWEST_PAIRS = 3
FEWEST_FOR_KEEP = 5
_FRESH_PAIRS = 3
# A significant gain this close to the minimum is not worth more pairs than this: its estimate decides.
_BORDERLINE_PAIRS = 12
# Edits that change nothing move the memory layout, and read a little off in every pair. A gain has to clear that.
_SCORE_BIAS = 0.002
_BENCHMARK_BIAS = 0.01
_BLATANT_EFFECT, _BLATANT_PAIRS = 0.25, 6


def decide(pairs: Sequence[Pair], terms: Terms) -> Decision | MorePairs:
    if not pairs:
        return MorePairs(terms.focus)
    tally = Tally(pairs, terms)
    if tripped := _tripped(tally):
        return Decision("guard_regression", tripped)
    if blatant := _blatant(tally):
        return MorePairs(blatant)
    if terms.has_won:
        return _settle_guards(tally, Decision("improved"))
    if tally.score.exact:
        decision = _exact_gain(tally)
    else:
        decision = _planned_gain(tally, tally.score) if isinstance(tally.score, Planned) else _noisy_gain(tally)
    if decision and decision.reason == "no_significant_improvement" and terms.tie_pct is not None:
        decision = _tie(tally, terms.tie_pct, decision)
    if decision is None:
        return MorePairs(terms.focus)
    return _settle_guards(tally, decision)


def pairs_for_keep(terms: Terms) -> tuple[int, int]:
    """The fewest for a clear win, and for a narrow one."""
    if terms.plan:
        return plans.FEWEST_PAIRS, plans.FEWEST_PAIRS + 1
    clear = max(FEWEST_FOR_KEEP, stats.pairs_needed(terms.decide.alpha / min(2, len(terms.focus))))
    return clear, clear + _FRESH_PAIRS


def _tripped(tally: Tally) -> list[Series]:
    return [
        series
        for series, limit in tally.limits()
        if (len(series) >= 2 or isinstance(series, Planned))
        and series.mean - 2 * series.error > limit
        and series.is_worse(tally.terms.decide.alpha)
    ]


def _blatant(tally: Tally) -> list[str]:
    """The benchmarks that were far past the guard in every pair. They will decide, so the others can wait."""
    most = min(_BLATANT_PAIRS, tally.terms.decide.max_pairs) if len(tally.focus) > 1 else 0
    return [
        series.name
        for series, limit in tally.limits()
        if series.name in tally.benchmarks and len(series) < most and min(series.effects) > limit + _BLATANT_EFFECT
    ]


def _settle_guards(tally: Tally, decision: Decision) -> Decision | MorePairs:
    """A winner has to clear every limit. A loser is measured on only where it looks past one."""
    terms, wins = tally.terms, decision.reason in ("improved", "simpler")
    doubts = [
        (series, limit)
        for series, limit in tally.limits()
        if (_may_be_past(series, limit, terms.decide.alpha) if wins else min(series.mean, series.median) > limit)
    ]
    wanted = [series.name for series, _ in doubts if len(series) < terms.decide.max_pairs]
    if any(name not in tally.benchmarks for name in wanted) and len(tally.score) < terms.decide.max_pairs:
        return MorePairs(terms.focus)
    wanted = [name for name in wanted if name in tally.benchmarks]
    if wanted := wanted + [name for name in terms.others if wins and name not in tally.benchmarks]:
        return MorePairs(wanted)
    decision = replace(decision, in_doubt=list(dict.fromkeys(series.name for series, _ in doubts if not series.exact)))
    if decision.in_doubt:
        decision.warnings.append(
            f"After {terms.decide.max_pairs} pairs, {some(decision.in_doubt)} could still be on "
            "either side of the guard's limit, so the median decided."
        )
    past = [s for s, limit in doubts if s.median > limit and (wins or s.is_worse(terms.decide.alpha))]
    return Decision("guard_regression", past, decision.warnings) if past else decision


def _may_be_past(series: Series, limit: float, alpha: float) -> bool:
    if series.exact:
        return series.mean > limit
    if isinstance(series, Planned):
        return not series.is_below(limit, alpha)
    if len(series) < FEWEST_PAIRS:
        return True
    # One wild pair in eight is no reason to go on.
    nearly_all = sorted(series.effects)[-1 - len(series) // 8]
    return series.mean + 2 * series.error > limit and (len(series) < 8 or max(nearly_all, series.mean) > limit)


def _exact_gain(tally: Tally) -> Decision | None:
    score = tally.score
    # The candidate has to show that it is exact too, and most of all where it claims a gain.
    no_gain = 1 if tally.terms.plan and tally.terms.tie_pct is None else 2
    if len(score) < min(tally.terms.decide.max_pairs, 3 if score.mean < 0 else no_gain):
        return None
    if score.mean < tally.threshold:
        return Decision("improved")
    return Decision("improvement_below_min_effect" if score.mean < 0 else "no_significant_improvement")


def _noisy_gain(tally: Tally) -> Decision | None:
    score, threshold, most = tally.score, tally.threshold, tally.terms.decide.max_pairs
    n = len(score)
    shown = [route for route in tally.routes() if n >= FEWEST_FOR_KEEP and route[0].is_below(*route[1:])]
    if shown and score.mean < threshold:
        if any(_is_clear(tally, *route) or _repeats(tally, *route) for route in shown):
            return Decision("improved")
    elif shown and score.mean < 0:
        borderline = n >= _BORDERLINE_PAIRS and score.median > threshold
        if borderline or n >= most or score.mean - 2 * score.error > threshold:
            return Decision("improvement_below_min_effect")
    elif n >= min(FEWEST_PAIRS, most) and _is_hopeless(tally) and not (n < most and _looks_real(tally)):
        return Decision("no_significant_improvement")
    if n < most:
        return None
    warning = (
        f"Inconclusive after {n} pairs: a gain is neither shown nor ruled out. A larger `max_pairs` may settle it."
    )
    return Decision("no_significant_improvement", warnings=[warning])


def _planned_gain(tally: Tally, score: Planned) -> Decision | None:
    threshold, most, n = tally.threshold, tally.terms.decide.max_pairs, len(score)
    _, bound, alpha = tally.routes()[0]
    shown = score.is_below(bound, alpha)
    if shown and score.mean < threshold:
        # Two pairs may agree by luck. A win is clear only if the noise known from earlier runs cannot explain it.
        clear = score.mean + max(3, stats.student_quantile(score.freedom, alpha)) * score.error < bound
        if clear or (score.part(0, -1).is_below(bound, alpha) and score.effects[-1] < min(bound, threshold / 2)):
            return Decision("improved")
    elif shown and score.mean < 0 and (n >= most or score.mean - 2 * score.error > threshold):
        return Decision("improvement_below_min_effect")
    # In standard errors of the pairs so far: the gain that the last pair would show half of the time.
    visible = score.quantile(most, alpha) * math.sqrt(n / most)

    def out_of_reach(error: float) -> bool:
        return score.mean - 2 * error > min(threshold, -visible * error)

    if score.mean > threshold:
        looks_real = n <= FEWEST_PAIRS and score.mean + 2 * score.error < bound
        ends = out_of_reach(score.error) and not looks_real
    else:
        # Where both sides share the luck of their seed, the earlier runs overstate the noise.
        ends = not shown and n >= FEWEST_PAIRS and out_of_reach(score.error) and out_of_reach(score.own_error)
    if n < most and not ends:
        return None
    warning = (
        f"Inconclusive after {count(n, 'pair')}: at this noise a small gain is neither shown nor ruled out. "
        f"A larger {tally.terms.limit}, or a steadier command, may settle it."
    )
    is_open = score.mean - 2 * score.error < threshold
    return Decision("no_significant_improvement", warnings=[warning] if is_open else [])


def _is_clear(tally: Tally, series: Series, bound: float, alpha: float) -> bool:
    """The opposite of a narrow win: twice as far out as significance asks, and well past the minimum."""
    beyond = tally.score.mean + 2 * tally.score.error < tally.threshold * 1.5
    return beyond and stats.interval(series.effects, alpha)[1] < min(bound, series.mean / 2)


def _repeats(tally: Tally, series: Series, bound: float, alpha: float) -> bool:
    """Whether the gain shows again in the pairs taken after it was first significant."""
    first = next(n for n in range(FEWEST_FOR_KEEP, len(series) + 1) if series.part(0, n).is_below(bound, alpha))
    fresh = series.part(first)
    if len(fresh) < _FRESH_PAIRS or tally.score.part(first).median > tally.threshold / 2:
        return False
    nearly_all = len(fresh) >= 6 and sorted(fresh.effects)[-1 - (len(fresh) - 3) // 6] < bound
    return nearly_all or fresh.mean + (1.65 + 4 / len(fresh)) * fresh.error < bound


def _is_hopeless(tally: Tally) -> bool:
    score, settings = tally.score, tally.terms.decide
    n, best = len(score), score.mean - 2 * score.error
    if best > tally.threshold:
        return True
    if n < 6 or score.median < tally.threshold:
        return False
    if sum(effect > tally.threshold for effect in score.effects) >= n - 1 - (n - 6) // 3:
        return True
    smallest_visible = (
        stats.quantile(settings.max_pairs, settings.alpha) * score.error * math.sqrt(n / settings.max_pairs)
    )
    return best > -smallest_visible


def _looks_real(tally: Tally) -> bool:
    """A small gain gets the pairs to show itself: "the direction was right" is worth knowing."""
    if tally.score.mean >= 0 or len(tally.score) >= _BORDERLINE_PAIRS:
        return False
    return any(s.mean + (2 if s is tally.score else 4) * s.error < bound for s, bound, _ in tally.routes())


def _tie(tally: Tally, tie_pct: float, otherwise: Decision) -> Decision | None:
    score, settings = tally.score, tally.terms.decide
    limit = score.to_effect(tie_pct) + ROUNDING
    enough = score.exact or tally.terms.plan or len(score) >= FEWEST_FOR_KEEP
    if enough and score.is_below(limit, settings.alpha):
        return Decision("simpler")
    return otherwise if score.exact or score.mean - score.error > limit or len(score) >= settings.max_pairs else None
