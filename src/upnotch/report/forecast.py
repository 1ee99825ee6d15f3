"""Puts a forecast into words: how small a gain a verdict can tell from noise, and how long it takes.

`baseline` and `doctor` print these words. A verdict decides whether a change to the code is kept. It takes pairs, each
one run of the old code and one of the new, until it can decide. `terms` are the settings by which it decides.
"""

from upnotch.core.text import count, duration
from upnotch.verdict.forecast import Forecast
from upnotch.verdict.terms import Terms


def smallest_gain(forecast: Forecast) -> str:
    """Return a clause on the smallest gain that would be kept reliably."""
    if forecast.smallest_gain_pct is None:
        return "no gain would be kept reliably"
    if forecast.smallest_gain_pct == 0:
        return "any gain is kept"
    return f"a gain of {forecast.smallest_gain_pct:g}% is kept about 9 times in 10"


def long_measure_lines(terms: Terms, forecast: Forecast, run_seconds: float) -> list[str]:
    """Say what a verdict will cost and which gain it can see, for a slow measure whose one run takes `run_seconds`.

    Only a slow measure has `terms.plan`, which fixes the most pairs that a verdict may take.
    """
    assert terms.plan
    most_pairs = terms.plan.pairs
    pair_seconds = 2 * run_seconds
    cost = (
        f"One run takes {duration(run_seconds)}, so a verdict measures for at most {count(most_pairs, 'pair')} "
        f"({duration(most_pairs * pair_seconds)}), and for about {duration(forecast.discard_pairs * pair_seconds)} "
        "where nothing is gained."
    )
    # With no noise, every run of the measure at the baseline gave the same value.
    if not forecast.noise_pct:
        return [cost, f"The runs agreed: {smallest_gain(forecast)}."]
    runs = terms.plan.freedom + 1  # The noise has one degree of freedom less than there were runs.
    # `terms.limit` is the name of the setting that holds the number of pairs down.
    sensitivity = (
        f"Going by {runs} runs, a pair varies by roughly {forecast.noise_pct:.2g}%: {smallest_gain(forecast)}. "
        f"To see less, raise {terms.limit} under [decide], or make the command steadier."
    )
    return [cost, sensitivity]
