"""Decides whether a candidate makes a benchmark or a guarded metric worse than its limit allows.

A *pair* is one measurement of the candidate change and of its parent commit, and a `Series` follows one number through
the pairs. All values are *effects*, as a rule the logarithms of ratios: above zero the candidate is worse. `best_case`
and `worst_case` lie two standard errors below and above a mean. `focus` has the benchmarks in the score.

Harm is tested at the full significance level, alpha, for every number, with no correction for their count. So harm is
believed sooner than a gain.

`tally.limits()` gives each series with the effect that it may not pass. An `exact` series has no noise. A
`DearSeries` is of a measure that takes minutes, so it has few pairs, and knows its noise from earlier runs.
"""

from collections.abc import Sequence

from msgspec.structs import replace

from upnotch.core.text import some
from upnotch.verdict.dear_series import DearSeries
from upnotch.verdict.decision import FEWEST_TO_RULE_OUT, Decision, MorePairs
from upnotch.verdict.series import Series
from upnotch.verdict.tally import GuardedSeries, Tally

# A benchmark that is this far past its limit in every pair is measured alone.
_BLATANT_EFFECT = 0.25
# That goes on for up to this many pairs.
_BLATANT_PAIRS = 6
# One wild pair in this many is no reason to go on measuring.
_PAIRS_PER_STRAY = 8


def proven(tally: Tally) -> list[Series]:
    """Return the numbers that are significantly worse, and past their limit even in the best case."""
    # A dear measure's parent may just have drifted, and it then takes another run to say where it stands.
    if isinstance(tally.score, DearSeries) and not tally.score.is_settled:
        return []
    return [
        series
        for series, limit in tally.limits()
        # One pair is enough only where the noise is known from earlier runs.
        if (len(series) > 1 or isinstance(series, DearSeries))
        and series.best_case > limit
        and series.is_worse(tally.terms.decide.alpha)
    ]


def blatant(tally: Tally) -> list[str]:
    """Name the benchmarks that were far past their limit in every pair. They will decide, so the others can wait."""
    if len(tally.focus) <= 1:
        return []
    most_pairs = min(_BLATANT_PAIRS, tally.terms.decide.max_pairs)
    return [
        series.name
        for series, limit in tally.limits()
        if series.name in tally.benchmarks
        and len(series) < most_pairs
        and min(series.effects) > limit + _BLATANT_EFFECT
    ]


def settle(tally: Tally, decision: Decision) -> Decision | MorePairs:
    """Hold a decision on the score against the guards: ask for more pairs, overturn it, or let it stand.

    A winner has to clear every limit. A loser gets more pairs only for a number that looks past its limit.
    """
    alpha = tally.terms.decide.alpha
    # "simpler" is the win of a candidate that is no worse, and has less code.
    wins = decision.reason in ("improved", "simpler")
    if wins:
        doubts = [guarded for guarded in tally.limits() if _may_be_past(guarded, alpha)]
    elif tally.terms.plan:
        # No dear run is spent on finding out just how badly a loser has lost.
        return decision
    else:
        doubts = [guarded for guarded in tally.limits() if _looks_past(guarded)]
    if wanted := _benchmarks_to_measure(tally, doubts, wins):
        return MorePairs(wanted)

    # The pairs have run out, so the median decides.
    in_doubt = list(dict.fromkeys(series.name for series, _ in doubts if not series.exact))
    warnings = list(decision.warnings)
    if in_doubt:
        warnings.append(
            f"After {tally.terms.decide.max_pairs} pairs, {some(in_doubt)} could still be on "
            "either side of the guard's limit, so the median decided."
        )
    past = [series for series, limit in doubts if series.median > limit and (wins or series.is_worse(alpha))]
    if past:
        return Decision("guard_regression", past, warnings)
    return replace(decision, warnings=warnings, in_doubt=in_doubt)


def _benchmarks_to_measure(tally: Tally, doubts: Sequence[GuardedSeries], wins: bool) -> Sequence[str]:
    """Return the benchmarks for another pair, or none where no pair is needed or allowed."""
    terms = tally.terms
    unsettled = [series.name for series, _ in doubts if len(series) < terms.decide.max_pairs]
    # A metric counts only in pairs that measure the whole score.
    has_unsettled_metric = any(name not in tally.benchmarks for name in unsettled)
    if has_unsettled_metric and len(tally.score) < terms.decide.max_pairs:
        return terms.focus
    wanted = [name for name in unsettled if name in tally.benchmarks]
    if wins:
        # A winner is also measured on the benchmarks outside the score that no pair has covered yet.
        wanted += [name for name in terms.others if name not in tally.benchmarks]
    return wanted


def _looks_past(guarded: GuardedSeries) -> bool:
    return min(guarded.series.mean, guarded.series.median) > guarded.limit


def _may_be_past(guarded: GuardedSeries, alpha: float) -> bool:
    """Whether the pairs so far have not yet cleared this limit."""
    series, limit = guarded
    if series.exact:
        return series.mean > limit
    if isinstance(series, DearSeries):
        return not series.is_below(limit, alpha)
    if len(series) < FEWEST_TO_RULE_OUT:
        return True
    if not series.worst_case > limit:
        return False
    # The worst case may rest on a wild pair. The limit is then cleared if the mean and all other pairs are within it.
    strays = len(series) // _PAIRS_PER_STRAY
    return strays == 0 or max(series.worst_effect(ignoring=strays), series.mean) > limit
